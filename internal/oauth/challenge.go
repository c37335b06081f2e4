package oauth

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcprt/mcprt/internal/secret"
)

// A Challenge is what a server's WWW-Authenticate header says of bearer tokens.
type Challenge struct {
	Error       string
	Scopes      []string
	MetadataURL string
}

// ParseChallenge returns the first bearer challenge, or the zero Challenge.
func ParseChallenge(header http.Header) Challenge {
	for _, line := range header.Values("WWW-Authenticate") {
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{line}) // a bad line must not hide a good one
		for _, c := range challenges {
			if strings.EqualFold(c.Scheme, "bearer") {
				return Challenge{c.Params["error"], Union(strings.Fields(c.Params["scope"])), c.Params["resource_metadata"]}
			}
		}
	}
	return Challenge{}
}

// probe makes a harmless request without a token, to be challenged. It lists
// tools, since some servers let anyone initialize.
func (a *Agent) probe(ctx context.Context) (*response, error) {
	const revision = "2026-07-28"
	r := request{
		method: http.MethodPost, url: a.Server.String(), headOnly: true,
		header: http.Header{
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Mcp-Protocol-Version": {revision}, "Mcp-Method": {"tools/list"},
		},
		body: `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{` +
			`"io.modelcontextprotocol/protocolVersion":"` + revision + `","io.modelcontextprotocol/clientCapabilities":{}}}}`,
	}
	resp, err := a.send(ctx, r)
	if err == nil && resp.status == http.StatusBadRequest { // an older server may check the revision before the token
		r.header.Del("Mcp-Protocol-Version")
		r.body = `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}`
		resp, err = a.send(ctx, r)
	}
	if err != nil || resp.status != http.StatusNotFound && resp.status != http.StatusMethodNotAllowed {
		return resp, err
	}
	// A server with the old SSE transport takes only a GET here.
	r.method, r.body, r.header = http.MethodGet, "", http.Header{"Accept": {"text/event-stream"}}
	if second, err := a.send(ctx, r); err == nil {
		return second, nil
	}
	return resp, nil
}

// What a server names as scopes gets stored and shown, so it is bounded.
const (
	maxScopes      = 256
	maxScopeLength = 256
)

// Union returns the well-formed scopes of all the lists, in order, each once.
func Union(lists ...[]string) []string {
	var union []string
	for _, scope := range slices.Concat(lists...) {
		if len(union) < maxScopes && len(scope) <= maxScopeLength && IsWord(scope) && !slices.Contains(union, scope) {
			union = append(union, scope)
		}
	}
	return union
}

// WithoutSecrets is Union for scopes from someone who may have put a token among
// them. Scopes are shown to the user.
func WithoutSecrets(scopes []string, secrets []secret.Text) []string {
	return Union(slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool {
		return slices.ContainsFunc(secrets, func(s secret.Text) bool {
			return len(s.Reveal()) >= 8 && strings.Contains(scope, s.Reveal()) // a shorter one would match by chance
		})
	}))
}

// IsWord reports whether text is one run of visible ASCII, as a scope or a bearer
// token must be.
func IsWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
