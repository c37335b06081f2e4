package mcptest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Handler serves Streamable HTTP. Its own options are:
//
//	sse              serve the HTTP+SSE transport of 2024-11-05 instead
//	json             answer with JSON, not with event streams
//	token=T          demand this bearer token
//	oauth            name OAuth metadata in the challenge
//	discover=STATUS  answer server/discover with this status; "silent" never answers
//	call=STATUS      answer tools/call with this status, without running it
//	call=KIND        or with "garbage", "wrong-id", "html", "accepted",
//	                 "empty-stream", "bad-event", "null-id" or "cut-stream"
//	resumable        cut each call's stream, and give the rest to a GET
//	expire=STATUS    lose the session at the first tools/call, and say so with this status
//	side             serve the GET stream; with cut-side, the first ends at once
//	redirect=URL     redirect everything but that URL to it
//
// It answers any other GET with 405, as a server without a side stream does.
func Handler(o Options) http.Handler {
	server := newServer(o)
	var sdk http.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: !o.has("legacy"), JSONResponse: o.has("json"), PropagateRequestCancellation: true,
		DisableLocalhostProtection: true, // tests reach it by name through a proxy
	})
	if o.has("sse") {
		sdk = mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
	}
	var cutStream atomic.Pointer[context.CancelFunc] // ends the newest SSE stream
	var expired, sideCut atomic.Bool
	var rest atomic.Pointer[bytes.Buffer]
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var msg struct {
			Method string
			Params struct{ Name string }
		}
		_ = json.Unmarshal(body, &msg)
		o.note("%s %s %s", r.Method, msg.Method, r.Header.Get("Mcp-Protocol-Version"))

		isCall := msg.Method == "tools/call"
		switch token := o.value("token"); {
		case o.value("redirect") != "" && r.URL.Path != o.value("redirect"):
			http.Redirect(w, r, o.value("redirect"), http.StatusTemporaryRedirect)
		case token != "" && r.Header.Get("Authorization") != "Bearer "+token:
			if o.has("oauth") {
				w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/.well-known/oauth-protected-resource"`)
			}
			http.Error(w, "bad token: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		case r.Method == http.MethodGet && o.has("sse"):
			ctx, cut := context.WithCancel(r.Context())
			defer cut()
			cutStream.Store(&cut)
			sdk.ServeHTTP(w, r.WithContext(ctx))
		case isCall && msg.Params.Name == "crash" && o.has("sse"):
			o.note("tools/call crash") // the tool itself would take this for stdio, and exit
			w.WriteHeader(http.StatusAccepted)
			(*cutStream.Load())()
		case isCall && o.has("resumable"):
			whole := httptest.NewRecorder()
			sdk.ServeHTTP(whole, r)
			rest.Store(whole.Body)
			misbehave(w, r, "cut-stream")
		case r.Header.Get("Last-Event-ID") != "" && o.has("resumable"):
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = rest.Load().WriteTo(w)
		case r.Method == http.MethodGet && o.has("cut-side") && !sideCut.Swap(true):
			misbehave(w, r, "empty-stream")
		case r.Method == http.MethodGet && !o.has("side"):
			w.WriteHeader(http.StatusMethodNotAllowed)
		case msg.Method == "server/discover" && o.value("discover") != "":
			misbehave(w, r, o.value("discover"))
		case isCall && o.value("call") != "":
			misbehave(w, r, o.value("call"))
		case isCall && o.value("expire") != "" && !expired.Swap(true):
			status, _ := strconv.Atoi(o.value("expire"))
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, `{"jsonrpc":"2.0","error":{"code":-32000,"message":"No valid session ID provided"},"id":null}`)
		case isCall && msg.Params.Name == "crash":
			sdk.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			sdk.ServeHTTP(w, r)
		}
	})
}

var badAnswers = map[string]struct{ contentType, body string }{
	"garbage":      {"application/json", `{"jsonrpc":`},
	"wrong-id":     {"application/json", `{"jsonrpc":"2.0","id":"other","result":{}}`},
	"html":         {"text/html", "<h1>Welcome</h1>"},
	"empty-stream": {"text/event-stream", ": hello\n\n"},
	"bad-event":    {"text/event-stream", "data: {\"jsonrpc\":\"2.0\",\"result\":NaN}\n\n"},
	"null-id":      {"text/event-stream", `data: {"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"lost it"}}` + "\n\n"},
	"cut-stream":   {"text/event-stream", "id: 1\nretry: 1\ndata:\n\ndata: {\"jsonrpc\":"},
}

func misbehave(w http.ResponseWriter, r *http.Request, how string) {
	switch answer, isListed := badAnswers[how]; {
	case isListed:
		w.Header().Set("Content-Type", answer.contentType)
		fmt.Fprint(w, answer.body)
	case how == "silent":
		<-r.Context().Done()
	case how == "accepted":
		w.WriteHeader(http.StatusAccepted)
	default:
		status, _ := strconv.Atoi(how)
		w.Header().Set("Retry-After", "7")
		http.Error(w, "no", status)
	}
}
