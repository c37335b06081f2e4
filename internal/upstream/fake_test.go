package upstream

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
)

// A fakeRequest is what a hand-written server reads of a message.
type fakeRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ProtocolVersion string
		Capabilities    json.RawMessage
		Name            string
		Arguments       struct{ Say, Later string }
	}
	*http.Request `json:"-"`
}

// result returns the usual answer of a server of the older era, which echoes any revision.
func (r fakeRequest) result() string {
	result := `"error":{"code":-32601,"message":"no such method"}`
	switch r.Method {
	case methodInitialize:
		result = `"result":{"protocolVersion":"` + r.Params.ProtocolVersion + `","capabilities":{"tools":{}},"serverInfo":{"name":"fake","version":"1"}}`
	case methodListTools:
		result = `"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`
	case methodCallTool:
		result = `"result":{"content":[],"structuredContent":{"id":1}}`
	}
	return `{"jsonrpc":"2.0","id":` + string(r.ID) + `,` + result + `}`
}

// A fake is a hand-written Streamable HTTP server with sessions, which it numbers from 1.
type fake struct {
	*fixture
	mu       sync.Mutex
	sessions int
	seen     []string // each POST's method, and the revision that it offers or has in its header
}

// newFake starts a fake. The departure sees each POST first, and reports whether it has answered.
func newFake(t *testing.T, departure func(http.ResponseWriter, fakeRequest) bool) *fake {
	f := &fake{fixture: serve(t, "http")}
	f.http.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := fakeRequest{Request: r}
		if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &req) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.seen = append(f.seen, req.Method+" "+cmp.Or(req.Params.ProtocolVersion, r.Header.Get(revisionHeader), noRevision))
		if req.Method == methodInitialize {
			f.sessions++
			w.Header().Set(sessionHeader, fmt.Sprint(f.sessions))
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case departure(w, req):
		case req.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		default:
			fmt.Fprint(w, req.result())
		}
	})
	return f
}

// reply answers with a status and a body in which <ID> stands for the request's id.
func reply(w http.ResponseWriter, r fakeRequest, status int, body string) bool {
	w.WriteHeader(status)
	fmt.Fprint(w, strings.ReplaceAll(body, "<ID>", string(r.ID)))
	return true
}

func (f *fake) got(times int, prefix string) {
	f.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := strings.Count("\n"+strings.Join(f.seen, "\n"), "\n"+prefix); got != times {
		f.Errorf("the server got %q %d times, want %d: %q", prefix, got, times, f.seen)
	}
}

// beFakeChild is a hand-written stdio server. It answers each notification with onNotification.
// It answers a call with the call's argument say, if there is one, and prints its argument
// later when a call to the tool "release" comes.
func beFakeChild(onNotification string) {
	var held []string
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var req fakeRequest
		_ = json.Unmarshal(lines.Bytes(), &req)
		arguments, withID := req.Params.Arguments, strings.NewReplacer("<ID>", string(req.ID))
		if req.Params.Name == "release" {
			fmt.Println(strings.Join(held, "\n"))
		}
		switch {
		case req.ID == nil:
			fmt.Println(onNotification)
		case arguments.Say != "" || arguments.Later != "":
			fmt.Println(withID.Replace(arguments.Say))
			held = append(held, withID.Replace(arguments.Later))
		default:
			fmt.Println(req.result())
		}
	}
}

func fakeChild(t *testing.T, onNotification string) *fixture {
	f := serve(t, "stdio")
	f.endpoint.Env, f.endpoint.Args = map[string]string{"BE_FAKE": "1"}, []string{onNotification}
	return f
}

// say calls a fake child without a listing first.
func (f *fixture) say(c *Client, now, later string) (string, error) {
	arguments, _ := json.Marshal(map[string]string{"say": now, "later": later})
	result, err := c.CallTool(f.Context(), &Caller{}, &Tool{Name: "echo"}, arguments)
	return string(result.JSON), err
}
