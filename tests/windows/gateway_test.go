//go:build wine

package windows

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

func (u *user) connect(transport mcp.Transport) *mcp.ClientSession {
	u.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(u.Context(), transport, nil)
	u.check(err)
	u.Cleanup(func() { _ = session.Close() })
	return session
}

func (u *user) serveStdio() *mcp.ClientSession {
	u.Helper()
	gateway, _ := u.command(mcprt, "serve")
	return u.connect(&mcp.CommandTransport{Command: gateway, TerminateDuration: hangTimeout})
}

func (u *user) callsTool(session *mcp.ClientSession, tool, want string) {
	u.Helper()
	result, err := session.CallTool(u.Context(), &mcp.CallToolParams{Name: tool})
	u.check(err)
	if got, _ := json.Marshal(result.Content); result.IsError || string(got) != `[{"type":"text","text":"`+want+`"}]` {
		u.Errorf("%s: got %s, want %s", tool, got, want)
	}
}

func TestGatewayOnStdio(t *testing.T) {
	u := newUser(t)
	journal, _ := u.journal()
	u.offerNPX()
	u.gets(0, "counter", "add", "counter", "--", "npx", "counting", "orphan", journal)
	session := u.serveStdio()
	listed, err := session.ListTools(t.Context(), nil)
	u.check(err)
	if !slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return tool.Name == "counter__count" }) {
		t.Errorf("counter__count is not among the %d tools", len(listed.Tools))
	}
	u.callsTool(session, "counter__count", "1")
	u.callsTool(session, "counter__count", "2")

	u.gets(0, "later", "add", "later", "--", "standin", "server", "counting")
	u.callsTool(session, "later__count", "1")
	u.check(session.Close())
	u.awaitServerAndChild()
}

func TestGatewayOnHTTP(t *testing.T) {
	u := newUser(t)
	u.gets(0, "counter", "add", "counter", "--", "standin", "server", "counting")
	token := u.gets(0, `^(\S+)\n`, "serve", "--print-token")
	gateway, _ := u.command(mcprt, "serve", "--http", "0", "--json")
	stdout, err := gateway.StdoutPipe()
	u.check(errors.Join(err, gateway.Start()))
	var serving struct{ URL string }
	u.check(json.NewDecoder(stdout).Decode(&serving))

	refusal, err := http.Post(serving.URL, "application/json", strings.NewReader("{}"))
	u.check(err)
	if _ = refusal.Body.Close(); refusal.StatusCode != http.StatusUnauthorized {
		t.Errorf("without a token: %s", refusal.Status)
	}
	client := oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}))
	session := u.connect(&mcp.StreamableClientTransport{Endpoint: serving.URL, HTTPClient: client})
	u.callsTool(session, "counter__count", "1")
	u.callsTool(session, "counter__count", "2")
	u.check(session.Close())

	u.check(gateway.Process.Signal(os.Interrupt)) // Wine makes this a Ctrl-C
	u.check(gateway.Wait())
}

func TestAuditLogRotatesWhileTwoGatewaysHoldIt(t *testing.T) {
	u := newUser(t)
	u.configure(`audit = { max_size = "4KiB", max_files = 3 }` + "\n" + `servers.counter = { command = "standin", args = ["server", "counting"] }`)
	idle, busy := u.serveStdio(), u.serveStdio()
	u.callsTool(idle, "counter__count", "1")
	first := u.read(u.home + `\audit.jsonl`)
	for i := range 60 { // enough to push out the file that the idle gateway holds
		u.callsTool(busy, "counter__count", strconv.Itoa(i+1))
	}
	u.callsTool(idle, "counter__count", "2")
	for _, ending := range []string{"", ".1", ".2"} {
		log := u.read(u.home + `\audit.jsonl` + ending)
		if len(log) > 8<<10 || strings.Contains(log, first) || strings.Contains(log, "pending") || !strings.Contains(log, `"outcome":"ok"`) {
			t.Errorf("audit.jsonl%s is too long or too old, or lacks outcomes:\n%s", ending, log)
		}
	}
}
