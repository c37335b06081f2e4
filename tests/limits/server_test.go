//go:build limits && linux

package limits

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"time"
)

// A server answers with streams, so that it can send more than it could hold.
type server struct {
	// tools is the items of its list. The default is one, named tool.
	tools string
	// cursor, unless empty, leads to the list's next page.
	cursor string
	// result gives that of a call. The default is the text "done".
	result func() io.Reader
	// slow is the method that it takes delay over.
	slow  string
	delay time.Duration
	// events has it answer a call with server-sent events.
	events bool
}

type request struct {
	ID     json.RawMessage
	Method string
}

func textResult(n int) func() io.Reader {
	return func() io.Reader { return stream(`{"content":[{"type":"text","text":"`, "a", n, `"}]}`) }
}

func (s server) answer(req request) io.Reader {
	var result io.Reader = strings.NewReader(`{"content":[{"type":"text","text":"done"}]}`)
	switch {
	case req.Method == "initialize":
		result = strings.NewReader(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"acme","version":"1"}}`)
	case req.Method == "tools/list" && s.cursor != "":
		result = strings.NewReader(`{"tools":[` + s.tools + `],"nextCursor":"` + s.cursor + `"}`)
	case req.Method == "tools/list":
		result = strings.NewReader(`{"tools":[` + cmp.Or(s.tools, `{"name":"tool","inputSchema":{"type":"object"}}`) + "]}")
	case req.Method == "resources/read":
		result = strings.NewReader(`{"contents":[]}`)
	case s.result != nil:
		result = s.result()
	}
	return io.MultiReader(strings.NewReader(`{"jsonrpc":"2.0","id":`+string(req.ID)+`,"result":`), result, strings.NewReader("}\n"))
}

func (s server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req request
	body, _ := io.ReadAll(r.Body) // one that is cut short has no id
	if _ = json.Unmarshal(body, &req); r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	} else if req.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if req.Method == s.slow {
		select {
		case <-time.After(s.delay):
		case <-r.Context().Done():
		}
	}
	answer := s.answer(req)
	if w.Header().Set("Content-Type", "application/json"); s.events {
		w.Header().Set("Content-Type", "text/event-stream")
		answer = io.MultiReader(strings.NewReader("data: "), answer, strings.NewReader("\n"))
	}
	_, _ = io.Copy(w, answer) // the client may have had enough
}

// unusableTools is a server with n tools, each of which costs a warning. Their names start with prefix.
func unusableTools(prefix string, n int) server {
	return server{tools: numbered(`{"name":"`+prefix+`%04d","inputSchema":{"x-mcp-header":1}}`, n, ",")}
}

// lingering is a server whose tool takes n milliseconds. It closes reached when that begins.
func (u *user) lingering(n int, reached chan<- struct{}) server {
	return server{result: func() io.Reader {
		close(reached)
		u.sleep(n)
		return textResult(3)()
	}}
}

// serve configures a handler on loopback as the server acme, with more lines after its entry.
func (u *user) serve(handler http.Handler, more string) {
	listener := httptest.NewServer(handler)
	u.Cleanup(listener.Close)
	u.configure("[servers.acme]\nurl = '%s'\nallow_insecure_http = true\nprotocol = '2025-11-25'\n%s", listener.URL, more)
}

// serveUnpinned leaves mcprt to find out how the handler speaks.
func (u *user) serveUnpinned(handler http.Handler) {
	listener := httptest.NewServer(handler)
	u.Cleanup(listener.Close)
	u.configure("[servers.acme]\nurl = '%s'\nallow_insecure_http = true", listener.URL)
}

// entries returns those of n servers at one address, named s0, s1 and so on.
func entries(url string, n int) string {
	return numbered("[servers.s%d]\nurl = '"+url+"'\nallow_insecure_http = true\nprotocol = '2025-11-25'", n, "\n")
}

// stdioServer is the argument that makes the test's own program a server, whose
// result has as many bytes as the next one says.
const stdioServer = "stdio-server"

func serveStdio(size string) {
	n, _ := strconv.Atoi(size)
	for requests := json.NewDecoder(os.Stdin); ; {
		var req request
		if requests.Decode(&req) != nil {
			return
		} else if req.ID != nil {
			_, _ = io.Copy(os.Stdout, server{result: textResult(n)}.answer(req)) // the client may have had enough
		}
	}
}

// withIssuer puts a server behind its own issuer, whose token comes after some
// spaces, and whose metadata after some redirects.
func withIssuer(spaces, redirects int) http.Handler {
	const metadata = "/.well-known/oauth-authorization-server"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := "http://" + r.Host
		hops, _ := strconv.Atoi(r.URL.RawQuery)
		switch w.Header().Set("Content-Type", "application/json"); {
		case r.URL.Path == "/.well-known/oauth-protected-resource":
			fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%[1]q]}`, origin)
		case r.URL.Path == metadata && hops < redirects:
			http.Redirect(w, r, metadata+"?"+strconv.Itoa(hops+1), http.StatusTemporaryRedirect)
		case r.URL.Path == metadata:
			fmt.Fprintf(w, `{"issuer":%q,"token_endpoint":"%[1]s/token","authorization_endpoint":"%[1]s/authorize","code_challenge_methods_supported":["S256"]}`, origin)
		case r.URL.Path == "/token":
			_, _ = io.Copy(w, stream("", " ", spaces, `{"access_token":"an-access-token","token_type":"Bearer"}`)) // the client may have had enough
		case r.URL.Path != "/":
			http.NotFound(w, r)
		case r.Header.Get("Authorization") == "":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			server{}.ServeHTTP(w, r)
		}
	})
}
