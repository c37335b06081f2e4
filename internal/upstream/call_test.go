package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/schema/paramheader"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

func TestResultsStayRaw(t *testing.T) {
	const result = `{"z":1,"content":[{"type":"hologram","n":1.10}],"structuredContent":{"b":9007199254740993,"a":"<","b":2}}`
	each(t, everyTransport, func(f *fixture) {
		if got, err := call(f.Context(), f.client(), "reply", `{"result":`+result+`}`); err != nil || got != result {
			f.Errorf("got %s, %v", got, err)
		}
	})
}

func TestManyCallersShareOneConnectionAndOneListing(t *testing.T) {
	each(t, everyTransport, func(f *fixture) {
		c := f.client()
		var callers sync.WaitGroup
		for i := range 32 {
			callers.Go(func() {
				arguments := fmt.Sprintf(`{"id":%d}`, i)
				if got, err := call(f.Context(), c, "echo", arguments); err != nil || !strings.Contains(got, arguments) {
					f.Errorf("caller %d got %s, %v", i, got, err)
				}
			})
		}
		callers.Wait()
		f.saw(1, "tools/list first")
		if f.http == nil {
			f.saw(1, "started")
		} else {
			f.saw(1, "POST server/discover")
		}
	})
}

func TestADroppedCallRunsOnceAndSpoilsNothing(t *testing.T) {
	each(t, everyTransport, func(f *fixture) {
		f.endpoint.Header = http.Header{"Idempotency-Key": {"net/http would replay this"}}
		c := f.client()
		f.works(c)
		_, err := call(f.Context(), c, "crash", `{}`)
		f.fails(err, fault.OutcomeUnknown, true, map[bool]string{true: "exit status 3); the end of its stderr:\nfatal: out of luck", false: "connection failed"}[f.http == nil])
		f.works(c)
		f.saw(1, "tools/call crash")
	})
}

func TestATimeoutCancelsAtTheServer(t *testing.T) {
	each(t, everyTransport, func(f *fixture) {
		f.endpoint.ToolTimeout = time.Second
		c := f.client()
		_, err := call(f.Context(), c, "slow", `{"ms":60000}`)
		f.fails(err, fault.OutcomeUnknown, true, "tool_timeout of 1s")
		f.await("cancelled")
		f.works(c)
		f.saw(1, "tools/call slow")
		if f.http == nil {
			f.saw(1, "started") // a server that still answers keeps its state
		}
	})
}

func TestProgressAndACancellationThatSurvivesAQuickExit(t *testing.T) {
	each(t, []string{"http", "http legacy", "http sse", "stdio", "stdio legacy"}, func(f *fixture) {
		c := f.client()
		ctx, cancel := context.WithCancel(f.Context())
		defer cancel()
		var got Progress
		report := func(done, total float64, message string) { got = Progress{done, total, message}; cancel() }
		_, err := c.CallTool(ctx, &Caller{Progress: report}, &Tool{Name: "slow"}, json.RawMessage(`{"ms":60000}`))
		c.pool.Close()
		f.fails(err, fault.Cancelled, true, "cancelled")
		f.await("cancelled")
		if got.Done != 1 || got.Total != 4 || got.Message == "" {
			f.Errorf("progress = %+v", got)
		}
	})
}

func TestCloseEndsCallsUnderWay(t *testing.T) {
	each(t, everyTransport, func(f *fixture) {
		c, ended := f.client(), make(chan error)
		go func() {
			_, err := call(f.Context(), c, "slow", `{"ms":600000}`)
			ended <- err
		}()
		f.await("tools/call slow")
		c.pool.Close()
		f.fails(<-ended, fault.Cancelled, true, "")
		_, err := c.ReadResource(f.Context(), &Caller{}, "test://docs/guide")
		f.fails(err, fault.Cancelled, false, "closed")
	})
}

func TestTheMessageLimit(t *testing.T) {
	each(t, everyTransport, func(f *fixture) {
		c := f.client()
		if got, err := call(f.Context(), c, "big", `{"bytes":850000}`); err != nil || !strings.Contains(got, `\"end\"]`) {
			f.Errorf("under the limit: %d bytes, %v", len(got), err)
		}
		_, err := call(f.Context(), c, "big", `{"bytes":3000000}`)
		f.fails(err, fault.Limit, true, "max_message_size of 1MiB")
		f.works(c)
		f.saw(2, "tools/call big")
	})
}

func TestBadAnswersFailOneCallAtOnce(t *testing.T) {
	for words, want := range map[string]struct {
		kind fault.Kind
		ran  bool
		text string
	}{
		"call=302":          {fault.Protocol, false, "does not say where to"},
		"call=403":          {fault.Authorization, false, "HTTP 403"},
		"call=413":          {fault.Protocol, false, "HTTP 413"},
		"call=429":          {fault.Capacity, false, "Retry-After: 7"},
		"call=408":          {fault.Timeout, false, "HTTP 408"},
		"call=499":          {fault.OutcomeUnknown, true, "HTTP 499"},
		"call=bad-event":    {fault.OutcomeUnknown, true, "not JSON-RPC"},
		"call=null-id":      {fault.ToolError, true, "lost it"},
		"call=cut-stream":   {fault.OutcomeUnknown, true, "could not be resumed"},
		"call=502":          {fault.OutcomeUnknown, true, "HTTP 502"},
		"call=garbage":      {fault.OutcomeUnknown, true, "not a JSON-RPC answer"},
		"call=wrong-id":     {fault.OutcomeUnknown, true, "not a JSON-RPC answer"},
		"call=html":         {fault.OutcomeUnknown, true, "text/html"},
		"call=accepted":     {fault.OutcomeUnknown, true, "HTTP 202"},
		"call=empty-stream": {fault.OutcomeUnknown, true, "acme: the connection failed: request terminated without response"},
	} {
		each(t, []string{"http " + words, "http legacy " + words}, func(f *fixture) {
			c := f.client()
			_, err := call(f.Context(), c, "echo", `{}`)
			f.fails(err, want.kind, want.ran, want.text)
			if _, err := c.ReadResource(f.Context(), &Caller{}, "test://docs/guide"); err != nil {
				f.Errorf("the next request: %v", err)
			}
			f.saw(1, "POST tools/call")
			f.saw(1, "POST server/discover") // the session, and any other call on it, lived on
		})
	}
}

func TestABrokenStreamIsResumed(t *testing.T) {
	f := serve(t, "http legacy resumable")
	f.works(f.client())
	f.saw(2, "GET") // the other is the side stream
	f.saw(1, "tools/call echo")
}

func TestResultsThatAreNotAnswers(t *testing.T) {
	f := serve(t, "http")
	c := f.client()
	for result, text := range map[string]string{
		`{"task":{"taskId":"1"}}`:         "cannot follow the server's task",
		`{"resultType":"later"}`:          "unknown type",
		`[]`:                              "not a JSON object",
		`{"resultType":"input_required"}`: "putting the request off",
	} {
		_, err := call(t.Context(), c, "reply", `{"result":`+result+`}`)
		f.fails(err, fault.OutcomeUnknown, true, text)
	}
	_, err := call(t.Context(), c, "reply", `{"result":{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}}`)
	f.fails(err, fault.ToolError, true, `asked for "roots/list"`)
	if got, err := call(t.Context(), c, "two_rounds", `{}`); err != nil || !strings.Contains(got, "resumed from half way") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnExpiredSessionIsReopened(t *testing.T) {
	each(t, []string{"http legacy expire=404", "http legacy expire=400"}, func(f *fixture) {
		f.works(f.client())
		f.saw(2, "initialize")
		f.saw(1, "tools/call echo")
	})
}

func TestAServerThatIsDownHasRunNothing(t *testing.T) {
	f := serve(t, "http")
	c := f.client()
	f.works(c)
	f.http.Close()
	c.pool.opts.Transport.(*network.Transport).CloseIdleConnections()
	_, err := call(t.Context(), c, "echo", `{}`)
	f.fails(err, fault.Transport, false, "refused")
}

func TestCredentialsGoOnlyToTheServersOrigin(t *testing.T) {
	other := serve(t, "http")
	f := serve(t, "http redirect="+other.http.URL)
	f.endpoint.Header = http.Header{"X-Api-Key": {"secret-value"}}
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Protocol, false, "redirects to "+other.http.URL)
	other.saw(0, "POST")

	f = serve(t, "http redirect=/moved token=secret-value")
	f.endpoint.Header = http.Header{"Authorization": {"Bearer secret-value"}}
	f.works(f.client())
	f.saw(1, "tools/call echo")
}

func TestA401NamesTheRemedyAndNoToken(t *testing.T) {
	f := serve(t, "http token=right")
	f.endpoint.Remedy.Advice = "set bearer_token_env"
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.NotEnabled, false, "set bearer_token_env")

	f.endpoint.Header, f.endpoint.Credentials = http.Header{"Authorization": {"Bearer wrong-token"}}, "the token in T"
	f.endpoint.Redactor = secret.NewRedactor([]string{"wrong-token"})
	_, err = call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Authorization, false, "Bearer [REDACTED]) / check that the token in T")

	f = serve(t, "http token=right oauth")
	f.endpoint.MayLogIn = true
	_, err = call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.NotEnabled, false, "mcprt login acme")
}

func TestArgumentsAreMirroredInHeaders(t *testing.T) {
	f := serve(t, "http") // the SDK's server checks the headers against the body
	c := f.client()
	for _, region := range []string{`"eu"`, `" Zürich\n"`, `"=?base64?x?="`, `null`} {
		if _, err := call(t.Context(), c, "routed", `{"region":`+region+`}`); err != nil {
			t.Errorf("region %s: %v", region, err)
		}
	}
	stale := &Tool{Name: "routed"}
	if _, err := c.CallTool(t.Context(), &Caller{}, stale, json.RawMessage(`{"region":"us"}`)); err != nil {
		t.Errorf("with a stale schema: %v", err)
	}
	f.saw(1, `tools/call routed {"region":"us"}`)

	for _, schema := range []string{
		`{"x-mcp-header":"A"}`,
		`{"properties":{"a":{"type":"number","x-mcp-header":"A"}}}`,
		`{"properties":{"a":{"type":"string","x-mcp-header":"A\r\nB"}}}`,
		`{"anyOf":[{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}]}`,
		`{"properties":{"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}}}`,
	} {
		if _, err := paramheader.Find(json.RawMessage(schema)); err == nil {
			t.Errorf("accepted %s", schema)
		}
	}
}

func TestHeadersSurviveNumbersThatNoFloatHolds(t *testing.T) {
	f := serve(t, "http")
	// The SDK's server cannot decode such a call, so this one answers with what it got.
	f.intercept("tools/call", func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			ID     json.RawMessage
			Params struct{ Arguments json.RawMessage }
		}
		_ = json.NewDecoder(r.Body).Decode(&call)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"name":%q,"arguments":%s}}`, call.ID, r.Header.Get("Mcp-Name"), call.Params.Arguments)
	})
	c := f.client()
	for tool, header := range map[string]string{"echo": "echo", "café": "=?base64?Y2Fmw6k=?="} {
		if got, err := call(t.Context(), c, tool, `{"n":1e999}`); err != nil || got != `{"name":"`+header+`","arguments":{"n":1e999}}` {
			t.Errorf("%s: got %s, %v", tool, got, err)
		}
	}

	schema := `{"properties":{"n":{"maximum":1e999},"a":{"type":"string","x-mcp-header":"A"}}}`
	if bindings, err := paramheader.Find(json.RawMessage(schema)); err != nil || len(bindings) != 1 {
		t.Errorf("got %v, %v", bindings, err)
	}
}
