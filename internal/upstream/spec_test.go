package upstream

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A posted is what these tests need of a request.
type posted struct {
	ID     json.RawMessage
	Params struct{ Cursor *string }
}

// respond answers each request for method with the result or error member that
// outcome returns.
func (f *fixture) respond(method string, outcome func(posted) string) {
	f.intercept(method, func(w http.ResponseWriter, r *http.Request) {
		var req posted
		_ = json.NewDecoder(r.Body).Decode(&req)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, req.ID, outcome(req))
	})
}

func TestAnEmptyCursor(t *testing.T) {
	const (
		first   = `"result":{"resultType":"complete","tools":[{"name":"a"}],"nextCursor":""}`
		older   = `"result":{"tools":[{"name":"a"}],"nextCursor":""}`
		second  = `"result":{"resultType":"complete","tools":[{"name":"b"}]}`
		refusal = `"error":{"code":-32602,"message":"bad cursor"}`
	)
	for name, c := range map[string]struct {
		first, then string
		tools       int
	}{
		"leads on":                      {first, second, 2},
		"leads back to the start":       {first, first, 1},
		"is refused":                    {first, refusal, 1},
		"ends the list of an older era": {older, second, 1},
	} {
		f := serve(t, "http")
		f.respond(methodListTools, func(req posted) string {
			if req.Params.Cursor == nil {
				return c.first
			}
			return c.then
		})
		if catalog, err := f.client().Catalog(t.Context(), &Caller{}, time.Time{}); err != nil || len(catalog.Tools) != c.tools {
			t.Errorf("one that %s: got %v, %v", name, catalog, err)
		}
	}
}

func TestAListOfAnUnknownResultTypeIsInvalid(t *testing.T) {
	f := serve(t, "http")
	f.respond(methodListTools, func(posted) string { return `"result":{"resultType":"later"}` })
	_, err := f.client().Catalog(t.Context(), &Caller{}, time.Time{})
	f.fails(err, fault.Protocol, false, "malformed")
}

func TestOnlyAServerThatListsAnOlderRevisionGetsTheOlderHandshake(t *testing.T) {
	for supported, tries := range map[string]int{"2099-01-01": 0, olderProtocol: 1} {
		f := serve(t, "http legacy")
		f.intercept("server/discover", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32022,"message":"no","data":{"supported":["`+supported+`"]}}}`, http.StatusBadRequest)
		})
		if _, err := call(t.Context(), f.client(), "echo", `{}`); tries == 0 {
			f.fails(err, fault.Protocol, false, supported)
		} else if err != nil {
			t.Error(err)
		}
		f.saw(tries, "POST initialize")
	}
}

func TestTheSideStreamIsResumedAsTheServerAsks(t *testing.T) {
	const retry = 600 * time.Millisecond
	f := serve(t, "http legacy side")
	var closed atomic.Pointer[time.Time]
	var streams atomic.Int32
	f.intercept("GET ", func(w http.ResponseWriter, r *http.Request) {
		if closed.Load() == nil {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "id: 7\nretry: %d\ndata:\n\nid: 8\ndata: {", retry.Milliseconds())
			closed.Store(new(time.Now()))
			return
		}
		want := map[int32]string{0: "7", 1: ""}[streams.Load()]
		if from, waited := r.Header.Get("Last-Event-ID"), time.Since(*closed.Load()); from != want || waited < retry {
			t.Errorf("resumed from %q after %s", from, waited)
		}
		streams.Add(1)
		w.WriteHeader(http.StatusBadRequest)
	})
	f.works(f.pool(olderProtocol, policies.Pool{})("ann"))
	f.eventually("a refusal to resume is followed by a new stream", func() bool { return streams.Load() == 2 })
}

func TestEveryWayToFrameAnEvent(t *testing.T) {
	for name, frame := range map[string]string{
		"a byte order mark":      "\uFEFF%s\n\n",
		"carriage returns alone": "event: message\r%s\r\r",
		"endless keep-alives":    strings.Repeat(": still here\r\n", 100_000) + "%s\n\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := serve(t, "http")
			f.endpoint.ToolTimeout = 10 * time.Second
			f.intercept(methodCallTool, func(w http.ResponseWriter, r *http.Request) {
				var req posted
				_ = json.NewDecoder(r.Body).Decode(&req)
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintf(w, frame, answerTo(string(req.ID)))
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			})
			if _, err := call(t.Context(), f.client(), "echo", `{}`); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestARelativeEndpointFollowsTheStreamsRedirect(t *testing.T) {
	s := scripted(t)
	s.endpoint.URL, s.opening = s.http.URL+"/old/sse", "event: endpoint\ndata: messages\n\n"
	s.intercept("GET ", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sse" {
			s.stream(w, r)
		} else {
			http.Redirect(w, r, "/sse", http.StatusTemporaryRedirect)
		}
	})
	if err := s.call(s.client()); err != nil {
		t.Error(err)
	}
}

// The stream stays open and silent after the notice, as a child's output would.
func TestASubscriptionThatTheServerCancelsIsOpenedAgain(t *testing.T) {
	f := serve(t, "http growing")
	var listens atomic.Int32
	next := f.http.Config.Handler
	f.intercept(methodListen, func(w http.ResponseWriter, r *http.Request) {
		if listens.Add(1) > 1 {
			next.ServeHTTP(w, r)
			return
		}
		var req posted
		_ = json.NewDecoder(r.Body).Decode(&req)
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s}}`+"\n\n", req.ID)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	c := f.pool(modernProtocol, policies.Pool{})("ann")
	c.Watch()
	f.works(c)
	f.eventually("it subscribes again", func() bool { return listens.Load() == 2 })
}
