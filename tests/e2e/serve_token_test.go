//go:build unix

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAReplacedTokenLosesItsSessions(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	old := u.serveHTTP()
	session := u.sees(old.send(http.MethodPost, initializeRequest), `^200 (\S+)`)
	stream, err := old.open(u.Context(), http.MethodGet, "", "Mcp-Session-Id", session)
	u.check(err)
	defer stream.Body.Close()

	g := old.as(strings.TrimSpace(u.run("serve", "--replace-token")))
	u.sees(u.run("serve", "--print-token"), g.token, "!"+old.token)
	_, _ = io.Copy(io.Discard, stream.Body) // it returns once the gateway has ended the stream
	u.sees(old.list(), "^401")
	u.sees(g.call("acme__echo", "{}"), `"isError":false`)
	u.sees(g.send(http.MethodGet, "", "Mcp-Session-Id", session), "^404")

	u.env = []string{"MCPRT_GATEWAY_TOKEN=made-up-token"}
	u.sees(u.fails("serve", "--replace-token"), `the one in \$MCPRT_GATEWAY_TOKEN`)
}
