package upstream

import (
	"log/slog"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/quota"
)

// Via is the key in _meta that lists the gateways which a listing or a tool has come through.
const Via = "mcprt/via"

// A Caller is what one request brings from whoever makes it. Every field may be zero.
type Caller struct {
	// Token is the stored login's token, as it was read at TokenRead. It spares the request
	// a second read of the store.
	Token     auth.Token
	TokenRead time.Time
	// Lease pays for the result's memory.
	Lease *quota.Lease
	// Ask answers the server's questions. Without it they are declined.
	Ask Elicit
	// Progress receives the server's reports until the request ends. It must not block.
	Progress func(done, total float64, message string)
	// Relay lets a tool call stop at a question, and go on from there.
	Relay *Relay
	// Via names the gateways that wait for a listing, so that a gateway can tell that it is
	// being asked by itself.
	Via []string
	// Log gets what concerns this request alone. The default is the pool's log.
	Log *slog.Logger
}

// logFor returns the log for a request, whose caller may be nil. Each record must name the server.
func (c *Client) logFor(from *Caller) *slog.Logger {
	if from != nil && from.Log != nil {
		return from.Log
	}
	return c.pool.opts.Log
}

// canReuseToken reports whether the token that a caller has read may still be sent.
func (c *Client) canReuseToken(from *Caller) bool {
	const longestReuse = 30 * time.Second // so that a long run notices a logout
	rejected, expiry := c.tokenRejected.Load(), from.Token.Expiry
	return !from.Token.Value.IsZero() && time.Since(from.TokenRead) < longestReuse &&
		(expiry.IsZero() || time.Until(expiry) > longestReuse) && (rejected == nil || rejected.Before(from.TokenRead))
}
