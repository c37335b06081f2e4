package oauth

import (
	"cmp"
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

// ParseChallenge takes each parameter from the first bearer challenge that has it.
// The metadata's address may also come with another scheme (RFC 9728, section 5.1).
func ParseChallenge(header http.Header) Challenge {
	var code, scope, address, otherAddress string
	for _, line := range header.Values("WWW-Authenticate") {
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{line}) // a bad line must not hide a good one
		for _, c := range challenges {
			if !strings.EqualFold(c.Scheme, "bearer") {
				otherAddress = cmp.Or(otherAddress, c.Params["resource_metadata"])
				continue
			}
			code, scope = cmp.Or(code, c.Params["error"]), cmp.Or(scope, c.Params["scope"])
			address = cmp.Or(address, c.Params["resource_metadata"])
		}
	}
	return Challenge{code, Union(strings.Fields(scope)), cmp.Or(address, otherAddress)}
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
