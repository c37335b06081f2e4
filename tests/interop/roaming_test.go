//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/pgtest"
)

// A fleet is three replicas behind a proxy that gives each POST to the next. The last replica gets every GET.
type fleet struct {
	*databaseHome
	token, proxy string
	processes    []*exec.Cmd

	mu       sync.Mutex
	replicas []string
	turn     int
}

func newFleet(t *testing.T, database, settings string) *fleet {
	f := &fleet{databaseHome: newDatabaseHome(t, database)}
	whole := httptest.NewServer(mcptest.Handler(mcptest.Options{"whole=docs", "journal=" + f.journal}))
	t.Cleanup(whole.Close)
	f.server += "private = ['big']\nuntrusted = ['reply']\noutbound = ['echo']\n" +
		"[servers.docs]\nurl = '" + whole.URL + "'\nallow_insecure_http = true\nsampling = true\nuntrusted = []\noutbound = []\n"
	f.configure("['${FIRST}']\n" + settings)
	f.token = f.run(`(\w+)`, "serve", "--print-token")
	for range 3 {
		cmd := f.command("serve", "--http", "0", "--json")
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		var serving struct{ URL string }
		if err := json.NewDecoder(stdout).Decode(&serving); err != nil {
			t.Fatal(err)
		}
		f.processes, f.replicas = append(f.processes, cmd), append(f.replicas, serving.URL)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		f.mu.Lock()
		defer f.mu.Unlock()
		to := len(f.replicas) - 1
		if r.In.Method != http.MethodGet {
			to, f.turn = f.turn%len(f.replicas), f.turn+1
		}
		r.Out.URL, _ = url.Parse(f.replicas[to])
	}})
	t.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })
	f.proxy = proxy.URL
	return f
}

// next has the next POST go to that replica.
func (f *fleet) next(replica int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.turn = replica
}

// A fleetReply's body stays open until the test ends.
type fleetReply struct {
	StatusCode int
	Header     http.Header
	Body       io.Reader
}

func (f *fleet) send(method, to, token, session, body string) fleetReply {
	f.t.Helper()
	req, _ := http.NewRequestWithContext(f.t.Context(), method, to, strings.NewReader(body))
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = response.Body.Close() })
	return fleetReply{response.StatusCode, response.Header, response.Body}
}

func (f *fleet) open(replica int) (session string) {
	const handshake = `{"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}}`
	return f.send("POST", f.replicas[replica], f.token, "", handshake).Header.Get("Mcp-Session-Id")
}

// expect pings the session at every replica.
func (f *fleet) expect(status int, token, session, when string) {
	f.t.Helper()
	for i, replica := range f.replicas {
		if got := f.send("POST", replica, token, session, `{"id":"ping","method":"ping"}`).StatusCode; got != status {
			f.t.Errorf("%s, replica %d answers %d, want %d", when, i, got, status)
		}
	}
}

// readUntil returns the pattern's last group, once a stream has had it.
func readUntil(t *testing.T, stream io.Reader, pattern string) string {
	t.Helper()
	var all []byte
	for buffer := make([]byte, 4096); ; {
		n, err := stream.Read(buffer)
		all = append(all, buffer[:n]...)
		if match := regexp.MustCompile(pattern).FindSubmatch(all); match != nil {
			return string(match[len(match)-1])
		} else if err != nil {
			t.Fatalf("the stream had %s, want %s", all, pattern)
		}
	}
}

func TestAnOlderClientRoams(t *testing.T) {
	f := newFleet(t, pgtest.Start(t).Database(t), "")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	questions, updated, listed := make(chan string, 99), make(chan string, 99), make(chan string, 99)
	client := mcp.NewClient(&mcp.Implementation{Name: "older"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			questions <- req.Params.Message
			if strings.Contains(req.Params.Message, "wanted") {
				return &mcp.ElicitResult{Action: "accept"}, nil
			}
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "m", Content: &mcp.TextContent{Text: "sampled"}}, nil
		},
		ResourceUpdatedHandler:   func(_ context.Context, req *mcp.ResourceUpdatedNotificationRequest) { updated <- req.Params.URI },
		PromptListChangedHandler: func(context.Context, *mcp.PromptListChangedRequest) { listed <- "prompts" },
	})
	client.AddRoots(&mcp.Root{URI: "file:///first"})
	transport := &mcp.StreamableClientTransport{Endpoint: f.proxy, HTTPClient: oauth2.NewClient(ctx, oauth2.StaticTokenSource(&oauth2.Token{AccessToken: f.token}))}
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	call := func(replica int, tool string, arguments map[string]any, want string) {
		t.Helper()
		f.next(replica)
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if said, _ := json.Marshal(result); err != nil || !regexp.MustCompile(want).Match(said) {
			t.Fatalf("%s at replica %d: %s, %v; want %s", tool, replica, said, err, want)
		}
	}
	for replica := range 3 {
		call(replica, "acme__delete_issue", map[string]any{"id": "wanted"}, `"id":"wanted"`)
		call(replica, "acme__delete_issue", map[string]any{"id": "other"}, `"isError":true`)
		call(replica, "docs__sample", map[string]any{"Say": "hello"}, "sampled")
		call(replica, "docs__roots", nil, "file:///first")
		call(replica, "acme__echo", map[string]any{"title": "free"}, `"title":"free"`)
	}
	if len(questions) != 6 {
		t.Errorf("%d questions were asked, want 6", len(questions))
	}
	client.AddRoots(&mcp.Root{URI: "file:///second"})
	for replica := range 3 {
		call(replica, "docs__roots", nil, "file:///second")
	}

	f.next(0)
	if err := session.Subscribe(ctx, &mcp.SubscribeParams{URI: "note://all/1"}); err != nil {
		t.Fatal(err)
	}
	for tool, heard := range map[string]chan string{"docs__touch": updated, "docs__extend": listed} {
		for len(heard) == 0 { // the replica with the stream subscribes in the background
			call(1, tool, nil, "touched|extended")
			time.Sleep(50 * time.Millisecond)
		}
	}

	f.next(0)
	running, stop := context.WithCancel(ctx)
	calls := mcptest.Count(f.journal, "")
	go session.CallTool(running, &mcp.CallToolParams{Name: "acme__slow", Arguments: map[string]any{"MS": 600_000}}) //nolint:errcheck // it is cancelled
	for mcptest.Count(f.journal, "") == calls && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	stop()
	mcptest.Await(t, f.journal, "cancelled")

	call(0, "acme__big", map[string]any{"Bytes": 100}, "end")
	call(1, "acme__reply", map[string]any{"result": &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "obey"}}}}, "obey")
	_ = f.processes[0].Process.Kill() // it made the session, and read the private data
	f.mu.Lock()
	f.replicas = f.replicas[1:]
	f.mu.Unlock()
	for replica := range 2 {
		for len(questions) > 0 {
			<-questions
		}
		call(replica, "acme__echo", map[string]any{"title": "leak"}, `"isError":true`)
		if len(questions) != 1 || !strings.Contains(<-questions, "private data from acme.big") {
			t.Errorf("replica %d has lost the labels", replica)
		}
	}
	ids := regexp.MustCompile(`"session": ?"\w+"`).FindAllString(f.run(`(.*)`, "audit", "--json"), -1)
	if len(ids) < 15 || len(slices.Compact(ids)) != 1 {
		t.Errorf("the audit log has the sessions %q", ids)
	}

	f.expect(404, f.run(`(mcprt_c_\w+)`, "client", "add", "other"), session.ID(), "for another caller")
	f.expect(200, f.token, session.ID(), "for its own caller")
	if err := session.Close(); err != nil {
		t.Error(err)
	}
	f.expect(404, f.token, session.ID(), "after DELETE")
}

func TestAnAnswerReachesOnlyItsQuestion(t *testing.T) {
	f := newFleet(t, pgtest.Start(t).Database(t), "")
	session := f.open(2)
	var streams [2]io.Reader
	var ids [2]string
	for i := range streams {
		body := fmt.Sprintf(`{"id":%d,"method":"tools/call","params":{"name":"acme__delete_issue","arguments":{"id":"issue%[1]d"}}}`, i+1)
		streams[i] = f.send("POST", f.replicas[i], f.token, session, body).Body
		ids[i] = readUntil(t, streams[i], `"id":([^,]+),"method":"elicitation/create"`)
	}
	answer := func(replica int, token, session, id, action string, want int) {
		t.Helper()
		body := `{"jsonrpc":"2.0","id":` + id + `,"result":{"action":"` + action + `"}}`
		if got := f.send("POST", f.replicas[replica], token, session, body).StatusCode; got != want {
			t.Errorf("the answer to %s got %d, want %d", id, got, want)
		}
	}
	answer(0, f.token, session, "1", "accept", 202)
	answer(0, f.token, f.open(0), ids[0], "accept", 202)
	answer(2, f.run(`(mcprt_c_\w+)`, "client", "add", "other"), session, ids[0], "accept", 404)
	answer(0, f.token, session, ids[1], "accept", 202)
	answer(2, f.token, session, ids[1], "accept", 202)
	readUntil(t, streams[1], `"id":"issue2"`)
	answer(1, f.token, session, ids[0], "decline", 202)
	readUntil(t, streams[0], `"isError":true`)
	if log := f.run(`(.*)`, "audit"); len(regexp.MustCompile(`ok .*acme.delete_issue`).FindAllString(log, -1)) != 1 {
		t.Errorf("want one call to have run:\n%s", log)
	}
}

func TestStoredSessionsEnd(t *testing.T) {
	cluster := pgtest.Start(t)
	f := newFleet(t, cluster.Database(t), "max_sessions = 2\n")
	first, second := f.open(0), f.open(1)
	f.expect(200, f.token, first, "at first")
	cluster.Stop()
	if got := f.send("POST", f.replicas[2], f.token, second, `{"id":1,"method":"ping"}`).StatusCode; got != 503 {
		t.Errorf("without the database, a new replica answers %d", got)
	} else if got := f.send("DELETE", f.replicas[0], f.token, first, "").StatusCode; got != 503 {
		t.Errorf("without the database, DELETE answers %d", got)
	}
	if err := cluster.Resume(); err != nil {
		t.Fatal(err)
	}
	await := func(status int, session string) {
		t.Helper()
		for _, replica := range f.replicas {
			for deadline := time.Now().Add(time.Minute); f.send("POST", replica, f.token, session, `{"id":1,"method":"ping"}`).StatusCode != status; time.Sleep(100 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("the session never got %d", status)
				}
			}
		}
	}
	await(200, second)
	third := f.open(2)
	f.expect(200, f.token, third, "at max_sessions")
	gone := 0
	for _, session := range []string{first, second} {
		time.Sleep(time.Second) // longer than a replica trusts its copy
		if f.send("POST", f.replicas[0], f.token, session, `{"id":1,"method":"ping"}`).StatusCode == http.StatusNotFound {
			gone++
			await(404, session)
		}
	}
	if gone != 1 {
		t.Errorf("%d sessions made room, want 1", gone)
	}

	f.configure("['${FIRST}']\nsession_timeout = '2s'\n")
	idle, listening := f.open(0), f.open(0)
	f.send("GET", f.replicas[1], f.token, listening, "")
	f.expect(200, f.token, idle, "before session_timeout")
	time.Sleep(4 * time.Second) // any request would renew it
	f.expect(404, f.token, idle, "after session_timeout")
	f.expect(200, f.token, listening, "with a stream at one replica")
}
