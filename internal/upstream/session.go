package upstream

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
)

// A session is one handshake with a server, shared by every call.
type session struct {
	*connection // nil until the handshake is done

	mcp    *mcp.ClientSession
	wire   *wire
	child  *stdioConn  // nil over HTTP
	side   *sideStream // or nil
	stream *sseConn    // nil unless the transport is HTTP+SSE

	// suspect is set when a stdio server was left with an unanswered request.
	// One that serves a request at a time may never answer another.
	suspect atomic.Bool
}

func (s *session) close() {
	if s.side != nil {
		s.side.close()
	}
	s.wire.inbox.close()
	if s.mcp != nil {
		_ = s.mcp.Close()
	}
	if s.child != nil {
		s.child.stop()
	}
	if s.stream != nil {
		s.stream.stop()
	}
}

// lost returns a channel that is closed if the session's one stream ends, or nil.
func (s *session) lost() <-chan struct{} {
	if s.stream == nil {
		return nil
	}
	return s.stream.ended
}

// acquire returns a working session, which the caller must release.
func (c *Client) acquire(ctx context.Context) (*session, *failure) {
	for ctx.Err() == nil {
		conn := c.join()
		if conn == nil {
			return nil, &failure{Error: errClosed}
		}
		select {
		case <-conn.done:
			switch s := conn.session; {
			case s == nil:
				conn.release()
				return nil, new(*conn.failed)
			case !s.suspect.Load() || c.responds(ctx, s):
				return s, nil
			case ctx.Err() == nil:
				conn.retire()
			}
		case <-ctx.Done():
		}
		conn.release()
	}
	return nil, &failure{Error: fault.Interrupted(ctx)}
}

// responds reports whether a suspect server answers anything at all.
func (c *Client) responds(ctx context.Context, s *session) bool {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	var err error
	if s.wire.modern() {
		_, err = s.mcp.Discover(ctx, nil)
	} else {
		err = s.mcp.Ping(ctx, nil)
	}
	if _, answered := errors.AsType[*serverError](err); err != nil && !answered {
		return false
	}
	s.suspect.Store(false)
	return true
}
