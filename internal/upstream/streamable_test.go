package upstream

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// idOf reads a request, and returns its id.
func idOf(r *http.Request) string {
	var req posted
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &req)
	return string(req.ID)
}

func writeEvents(w http.ResponseWriter, events string) {
	w.Header().Set("Content-Type", eventStreamType)
	fmt.Fprint(w, events)
	_ = http.NewResponseController(w).Flush()
}

func TestMessagesAreDecodedAsTheSDKDecodesThem(t *testing.T) {
	nested := func(depth int) string {
		return `{"jsonrpc":"2.0","id":1,"result":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}"
	}
	for _, message := range []string{
		`{"jsonrpc":"2.0","id":1,"result":{"a": 1.10}}`, ` {"result":{},"more":1,"id":"a","jsonrpc":"2.0"} `,
		`{"jsonrpc":"2.0","id":1.0,"result":{},"result":[]}`, `{"jsonrpc":"2.0","id":1,"result":{}} done`,
		`{"jsonrpc":"2.0","id":1,"result":{},"error":null}`, `{"jsonrpc":"2.0","id":1,"result":{},"error":{"code":1}}`,
		`{"jsonrpc":"2.0","id":1,"result":{},"method":"ping"}`, `{"jsonrpc":"2.0","id":1}`, `{"jsonrpc":"2.0","id":null,"result":{}}`,
		`{"jsonrpc":"2.0","id":[],"result":{}}`, `{"id":1,"result":{}}`, `{"jsonrpc":"2.0","id":1,"result":{`, nested(maxDepth - 1), nested(maxDepth),
		`{"jsonrpc":"2.0","id":1,"result": {"isError":true,"structuredContent":{"task":{}}} }`, `{"jsonrpc":"2.0","id":1,"result":{"isError":true},"result":{}}`,
		`{"jsonrpc":"2.0","id":1,"result":{"isError":true},"error":null}`, `{"jsonrpc":"2.0","id":1,"result":{"isError":true,}}`,
	} {
		got, err := decodeMessage([]byte(message))
		want, wantErr := jsonrpc.DecodeMessage([]byte(message))
		if response, ok := want.(*jsonrpc.Response); ok {
			a := &answer{Response: *response}
			_ = rawjson.Scan(response.Result, a.head.add)
			want = a
		}
		if !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%.80s: got %.80v, %v; want %.80v, %v", message, fmt.Sprint(got), err, fmt.Sprint(want), wantErr)
		}
	}
}

func TestAStreamIsResumedForAsLongAsItAdvances(t *testing.T) {
	for _, advances := range []bool{true, false} {
		f := serve(t, "http")
		var callID atomic.Value
		var resumes atomic.Int32
		f.intercept(methodCallTool, func(w http.ResponseWriter, r *http.Request) {
			callID.Store(idOf(r))
			writeEvents(w, "id: 0\nretry: 1\n\n")
		})
		f.intercept("GET ", func(w http.ResponseWriter, r *http.Request) {
			switch n := resumes.Add(1); {
			case !advances:
				writeEvents(w, "id: 0\n\n")
			case r.Header.Get("Last-Event-ID") != fmt.Sprint(n-1):
				w.WriteHeader(http.StatusBadRequest)
			case n <= 2*maxResumes:
				writeEvents(w, fmt.Sprintf("id: %d\n\n", n))
			default:
				writeEvents(w, answerTo(callID.Load().(string))+"\n\n")
			}
		})
		_, err := call(t.Context(), f.client(), "echo", `{}`)
		if advances && err != nil {
			t.Error(err)
		} else if !advances {
			f.fails(err, fault.OutcomeUnknown, true, "could not be resumed")
			if resumes.Load() != maxResumes {
				t.Errorf("the stream was resumed %d times", resumes.Load())
			}
		}
	}
}

func TestAnAnswerMayComeOnAnotherCallsStream(t *testing.T) {
	f, ids := serve(t, "http"), make(chan string)
	f.intercept(methodCallTool, func(w http.ResponseWriter, r *http.Request) {
		id := idOf(r)
		select {
		case ids <- id:
			writeEvents(w, ": the other stream has the answer\n")
			<-r.Context().Done()
		case other := <-ids:
			writeEvents(w, answerTo(other)+"\n\n"+answerTo(id)+"\n\n")
		}
	})
	c := f.client()
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() {
			if _, err := call(t.Context(), c, "echo", `{}`); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
}

func TestAnOlderServerIsToldOfACallWhoseStreamWasGivenUp(t *testing.T) {
	f := serve(t, "http legacy call=bad-event")
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.OutcomeUnknown, true, "not JSON-RPC")
	f.await("POST " + methodCancelled)
}

func TestARedirectMayBringNoCredentials(t *testing.T) {
	f := serve(t, "http")
	target := strings.Replace(f.http.URL, "://", "://ada@", 1)
	f.intercept(methodCallTool, http.RedirectHandler(target, http.StatusTemporaryRedirect).ServeHTTP)
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Protocol, false, "does not follow")
}
