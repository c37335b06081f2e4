//go:build unix

package e2e

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// This file holds what the serve_*_test.go files share.

const oldEra, newEra = "2025-11-25", "2026-07-28"

// A gateway is mcprt serve --http, as the holder of one token reaches it.
type gateway struct {
	*user
	cmd             *exec.Cmd
	url, token, log string
}

// serveHTTP starts a gateway on a free port, with the default token.
func (u *user) serveHTTP(args ...string) *gateway {
	u.Helper()
	g := u.startHTTP(args...)
	token, err := u.command("serve", "--print-token").Output()
	u.check(err)
	g.token = strings.TrimSpace(string(token))
	return g
}

// startHTTP is serveHTTP without a token.
func (u *user) startHTTP(args ...string) *gateway {
	u.Helper()
	g := &gateway{user: u, cmd: u.command(append([]string{"serve", "--http", "0", "--json"}, args...)...)}
	log, err := os.CreateTemp(u.dir, "log")
	u.check(err)
	defer log.Close()
	g.cmd.Stderr, g.log = log, log.Name()
	stdout, err := g.cmd.StdoutPipe()
	u.check(err)
	u.check(g.cmd.Start())
	u.Cleanup(func() {
		if _ = g.cmd.Wait(); u.Failed() { // the test's context has ended it
			u.Log(g.logged())
		}
	})
	var serving struct{ URL string }
	u.check(json.NewDecoder(stdout).Decode(&serving))
	g.url = serving.URL
	return g
}

func (g *gateway) logged() string {
	text, _ := os.ReadFile(g.log)
	return string(text)
}

func (g *gateway) as(token string) *gateway {
	other := *g
	other.token = token
	return &other
}

// configureMore adds to the home's config.
func (u *user) configureMore(format string, args ...any) {
	u.Helper()
	old, _ := os.ReadFile(filepath.Join(u.home, "config.toml"))
	u.write("config.toml", string(old)+"\n"+fmt.Sprintf(format, args...)+"\n")
}

// reconfigure replaces a piece of the home's config.
func (u *user) reconfigure(old, replacement string) {
	u.Helper()
	text, err := os.ReadFile(filepath.Join(u.home, "config.toml"))
	u.check(err)
	u.write("config.toml", strings.Replace(string(text), old, replacement, 1))
}

// patient keeps a busy machine from making a server late.
const patient = "[gateway]\nlist_timeout = '1m'\n"

// open sends a request. Headers are names and values in turn.
func (g *gateway) open(ctx context.Context, method, body string, headers ...string) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, method, g.url, strings.NewReader(body))
	headers = append([]string{"Authorization", "Bearer " + g.token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return http.DefaultClient.Do(req)
}

// send returns the status, any session's id, and the body.
func (g *gateway) send(method, body string, headers ...string) string {
	resp, err := g.open(g.Context(), method, body, headers...)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s %s", resp.StatusCode, resp.Header.Get("Mcp-Session-Id"), text)
}

// modernRequest returns a 2026-07-28 request, whose members each end in a comma, from a client that takes forms.
func modernRequest(id int, method, members string) string {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s%s}}`, id, method, members, meta)
}

// rpc sends such a request.
func (g *gateway) rpc(method, members string, headers ...string) string {
	return g.send(http.MethodPost, modernRequest(1, method, members),
		append(headers, "Mcp-Protocol-Version", newEra, "Mcp-Method", method)...)
}

func (g *gateway) list(headers ...string) string { return g.rpc("tools/list", "", headers...) }

func (g *gateway) call(tool, arguments string, members ...string) string {
	return g.rpc("tools/call", `"name":"`+tool+`","arguments":`+arguments+","+strings.Join(members, ""), "Mcp-Name", tool)
}

// sees checks text against patterns, of which those that start with ! must not match.
// It returns the last group of the last match.
func (u *user) sees(text string, patterns ...string) (group string) {
	u.Helper()
	for _, pattern := range patterns {
		pattern, absent := strings.CutPrefix(pattern, "!")
		match := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(text)
		if (match == nil) != absent {
			u.Fatalf("want a match of %s to be %t, in:\n%.3000s", pattern, !absent, text)
		} else if match != nil {
			group = match[len(match)-1]
		}
	}
	return group
}

// An agent is the SDK's client.
type agent struct {
	*user
	*mcp.ClientSession
	changes, reports atomic.Int32
}

func (u *user) newAgent(transport mcp.Transport, era string, opts mcp.ClientOptions) *agent {
	u.Helper()
	a := &agent{user: u}
	opts.ToolListChangedHandler = func(context.Context, *mcp.ToolListChangedRequest) { a.changes.Add(1) }
	opts.ProgressNotificationHandler = func(context.Context, *mcp.ProgressNotificationClientRequest) { a.reports.Add(1) }
	var err error
	a.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &opts).Connect(u.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: era})
	u.check(err)
	u.Cleanup(func() { _ = a.Close() })
	if got := a.InitializeResult().ProtocolVersion; got != era {
		u.Fatalf("the protocol is %s, want %s", got, era)
	}
	return a
}

// RoundTrip adds the token.
func (g *gateway) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+g.token)
	return http.DefaultTransport.RoundTrip(req)
}

func (g *gateway) transport() mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: g.url, HTTPClient: &http.Client{Transport: g}, MaxRetries: -1}
}

// reachGateway starts one, over "stdio" or "http".
func (u *user) reachGateway(over string) mcp.Transport {
	if over == "stdio" {
		return &mcp.CommandTransport{Command: u.command("serve")}
	}
	return u.serveHTTP().transport()
}

func (a *agent) tools() (names string) {
	a.Helper()
	result, err := a.ListTools(a.Context(), nil)
	a.check(err)
	for _, tool := range result.Tools {
		names += tool.Name + " "
	}
	return names
}

func (a *agent) call(tool, arguments string) string {
	a.Helper()
	result, err := a.CallTool(a.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	a.check(err)
	text, _ := json.Marshal(result)
	return strings.ReplaceAll(string(text), `\"`, `"`)
}

// A pipedGateway is mcprt serve, line by line.
type pipedGateway struct {
	*user
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func (u *user) servePiped(args ...string) *pipedGateway {
	p := &pipedGateway{user: u, cmd: u.command(append([]string{"serve"}, args...)...)}
	p.input, _ = p.cmd.StdinPipe()
	output, _ := p.cmd.StdoutPipe()
	p.output = bufio.NewReader(output)
	u.check(p.cmd.Start())
	return p
}

func (p *pipedGateway) exchange(line string) string {
	p.Helper()
	p.tell(line)
	answer, err := p.output.ReadString('\n')
	p.check(err)
	return answer
}

const initializeRequest = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`

func (g *gateway) terminate() { g.check(g.cmd.Process.Signal(syscall.SIGTERM)) }
