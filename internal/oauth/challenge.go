package oauth

import (
	"context"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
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
