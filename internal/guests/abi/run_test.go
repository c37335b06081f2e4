package abi

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A conversation plays a guest's side of the ABI against a real server.
type conversation struct {
	*testing.T
	*Run
	journal string
}

func converse(t *testing.T) *conversation {
	t.Helper()
	journal, log := filepath.Join(t.TempDir(), "journal"), slog.New(slog.DiscardHandler)
	server := httptest.NewServer(mcptest.Handler(mcptest.Options{"journal=" + journal}))
	t.Cleanup(server.Close)
	endpoint, err := (&config.Server{Name: "acme", URL: server.URL, AllowInsecureHTTP: true, Tuning: config.Tuning{
		ConnectTimeout: time.Minute, DiscoveryTimeout: time.Minute, ToolTimeout: time.Minute, CatalogTTL: time.Hour,
		MaxMessageSize: bytesize.MiB, MaxTools: 100,
	}}).Resolve(config.Environment{})
	if err != nil {
		t.Fatal(err)
	}
	pool := upstream.NewPool(upstream.Options{Transport: server.Client().Transport, Log: log})
	t.Cleanup(pool.Close)
	client := pool.Client(&endpoint, upstream.User{})
	gate := gateTo(oneServer{client: client}, log)
	limits := policies.Limits{Calls: 10, ConcurrentCalls: 2, OutputSize: 100, Memory: bytesize.MiB}
	return &conversation{t, NewRun(gate, host.Request{Server: "acme"}, limits, log), journal}
}

func gateTo(servers hostfuncs.Upstream, log *slog.Logger) *hostfuncs.Gate {
	return &hostfuncs.Gate{
		Upstream: servers, Rights: rules.Rights{Integration: "acme"}, Log: log,
		Audit: func(context.Context, audit.Entry) (func(audit.Entry), error) { return nil, nil },
	}
}

// oneServer answers to every name. Without a client, it reports each name and is offline.
type oneServer struct {
	client  *upstream.Client
	reached func(name string)
}

func (s oneServer) Filters(_ context.Context, req host.Request) (rules.Filters, error) {
	if s.client == nil {
		s.reached(req.Server)
		return nil, fault.New(fault.Transport, "offline")
	}
	return nil, nil
}

func (oneServer) List(context.Context, host.Request, upstream.List) (upstream.Page, error) {
	return upstream.Page{}, nil
}

func (s oneServer) Catalog(ctx context.Context, _ host.Request) (*upstream.Catalog, error) {
	return s.client.Catalog(ctx, &upstream.Caller{}, time.Time{})
}

func (s oneServer) Send(ctx context.Context, req host.Request, tool *upstream.Tool) (upstream.Result, error) {
	return s.client.CallTool(ctx, &upstream.Caller{}, tool, req.Arguments)
}

// says makes a request, and checks how its reply begins.
func (c *conversation) says(function, request, want string) {
	c.Helper()
	pieces, err := c.Serve(c.Context(), function, []byte(request), nil)
	reply := bytes.Join(pieces, nil)
	if err != nil || !strings.HasPrefix(string(reply), want) {
		c.Errorf("%s %s\n got %s, %v\nwant %s", function, request, reply, err, want)
	}
}

func (c *conversation) await(prefix string) {
	c.Helper()
	mcptest.Await(c, c.journal, prefix)
}

const (
	invalid = `{"error":{"kind":"invalid_arguments"`
	slow    = `{"tool":"slow","arguments":{"ms":600000}}`
)

func TestCallsThatRunAtOnce(t *testing.T) {
	c := converse(t)
	c.says(wait, `{}`, invalid)
	c.says(start, slow, `{"result":1}`)
	c.says(start, `{"server":"other","tool":"echo"}`, `{"result":2}`)
	c.says(start, slow, `{"error":{"kind":"capacity"`)
	c.says(wait, `{"ids":[1],"timeout_ms":20}`, `{"result":null}`)
	c.says(wait, ``, `{"id":2,"error":{"kind":"denied"`)
	c.says(wait, `{"ids":[2]}`, invalid)
	c.says(start, `{"tool":"echo"}`, `{"result":3}`)
	c.says(wait, `{"ids":[1,3]}`, `{"id":3,"result":{`)
	c.await("tools/call slow")
	c.says(cancel, `{"id":1}`, `{"result":null}`)
	c.await("cancelled")
	c.says(cancel, `{"id":1}`, invalid)
	if _, err := c.Finish(nil); !errors.Is(err, fault.GuestFault) {
		t.Errorf("with no answer: %v", err)
	}
}

func TestCallsLeftPendingAreCancelledAndAdmitted(t *testing.T) {
	c := converse(t)
	c.says(start, slow, `{"result":1}`)
	c.await("tools/call slow")
	c.says(outputError, `{"kind":"invalid_arguments","message":"no","may_have_run":false}`, ``)
	if _, err := c.Finish(nil); !errors.Is(err, fault.InvalidArguments) || !fault.From(err, "").MayHaveRun {
		t.Errorf("got %#v", err)
	}
	c.await("cancelled")
}

func TestMalformedRequestsAreValues(t *testing.T) {
	c := converse(t)
	for _, request := range []string{``, `nonsense`, `[]`, `{"tool":7}`, `{"tool":"echo","arguments":[]}`, `{"tool":"` + strings.Repeat("x", maxName+1) + `"}`} {
		c.says(callTool, request, invalid)
	}
	c.says(readResource, `{}`, invalid)
	c.says(listTools, `{"server":"a = [], b"}`, invalid)
	c.says(wait, `{"timeout_ms":-1}`, invalid)
	if seen := mcptest.Count(c.journal, "POST"); seen > 0 {
		t.Errorf("%d requests reached the server", seen)
	}
}

func TestABadAnswerFailsTheRun(t *testing.T) {
	for _, tc := range []struct {
		function, message string
		kind              fault.Kind
	}{
		{outputJSON, ``, fault.GuestFault},
		{outputResult, `[]`, fault.GuestFault},
		{outputError, `oops`, fault.GuestFault},
		{outputNote, strings.Repeat("x", 100), fault.Limit},
	} {
		c := converse(t)
		c.says(outputText, "fine", "")
		_, err := c.Serve(t.Context(), tc.function, []byte(tc.message), nil)
		if _, err = c.Finish(err); !errors.Is(err, tc.kind) {
			t.Errorf("%s %q: %v", tc.function, tc.message, err)
		}
	}
}

func TestWhatTheHostHoldsForAGuestIsBounded(t *testing.T) {
	c := converse(t)
	large := `{"tool":"slow","arguments":{"ms":600000,"pad":"` + strings.Repeat("x", 200<<10) + `"}}`
	c.says(start, large, `{"result":1}`)
	c.says(start, large, `{"error":{"kind":"limit"`)
	c.says(start, slow, `{"result":2}`)
	if _, err := c.Serve(t.Context(), outputText, make([]byte, 1<<20), nil); !errors.Is(err, fault.Limit) {
		t.Errorf("an answer beside the request: %v", err)
	}
	_, _ = c.Finish(nil)
}

func TestAnAnswerIsChargedForAllThatItTakes(t *testing.T) {
	quoted := func(text string, n int) string { return `"` + strings.Repeat(text, n) + `"` }
	for name, tc := range map[string]struct {
		messages []string
		kind     fault.Kind
	}{
		"plain JSON":                {messages: []string{quoted("a", 900<<10)}},
		"the same, many times":      {messages: slices.Repeat([]string{quoted("a", 900<<10)}, 9)},
		"JSON that must be escaped": {[]string{quoted("\xFF", 200<<10)}, fault.Limit},
		"longer each time":          {[]string{quoted("a", 700<<10), quoted("a", 701<<10), quoted("a", 702<<10), "0"}, fault.Limit},
	} {
		c := converse(t)
		var err error
		for _, message := range tc.messages {
			if err == nil {
				_, err = c.Serve(t.Context(), outputJSON, []byte(message), nil)
			}
		}
		if _, err = c.Finish(err); (err == nil) != (tc.kind == "") || err != nil && !errors.Is(err, tc.kind) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALongErrorIsCut(t *testing.T) {
	c := converse(t)
	c.says(outputError, `{"message":"`+strings.Repeat(`\u00e9`, 300<<10)+`"}`, ``)
	if _, err := c.Finish(nil); !errors.Is(err, fault.ToolError) || !strings.HasSuffix(err.Error(), "éé…") {
		t.Errorf("got %.100v", err)
	}
}

func TestACrashKeepsWhatTheGuestReported(t *testing.T) {
	c := converse(t)
	c.says(outputError, `{"kind":"not_found","message":"panicked at lib.rs:3:\nno luck"}`, ``)
	_, err := c.Finish(fault.New(fault.GuestFault, "the guest crashed"))
	if !errors.Is(err, fault.GuestFault) || err.Error() != "the guest crashed, after reporting: panicked at lib.rs:3:\nno luck" {
		t.Errorf("got %#v", err)
	}
}

func TestMessagesAreUTF8(t *testing.T) {
	c := converse(t)
	c.says(callTool, "{\"tool\":\"echo\",\"arguments\":{\"title\":\"caf\xE9\"}}", invalid)
	if reply := bytes.Join(c.reply("", []byte("\"caf\xE9\""), nil), nil); string(reply) != "{\"result\":\"caf\uFFFD\"}" {
		t.Errorf("a server's result became %q", reply)
	}
	c.says(outputJSON, "\"caf\xE9\"", "")
	c.says(outputResult, "{\"\xE9\":1}", "")
	c.says(outputNote, "\xE9", "")
	out, err := c.Finish(nil)
	if got := string(out.JSON) + string(out.Whole) + strings.Join(out.Notes, ""); err != nil || got != "\"caf\uFFFD\"{\"\uFFFD\":1}\uFFFD" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAValueIsCheckedUnlessItIsTheStructuredContent(t *testing.T) {
	const structured = `{"n":1}`
	for value, wellFormed := range map[string]bool{structured: true, `{"n":2}`: true, `{"n":1]`: false, `{"n":1`: false} {
		c := converse(t)
		pieces, _ := c.Serve(t.Context(), callTool, []byte(`{"tool":"echo","arguments":`+structured+`}`), nil)
		c.says(outputJSON, structured, "")
		if !c.answer.value.passedOn {
			t.Errorf("the structured content of %s was copied", pieces[1])
		}
		c.says(outputJSON, value, "")
		result, err := c.Finish(nil)
		if wellFormed != (err == nil) || wellFormed && string(result.JSON) != value || !bytes.Contains(pieces[1], []byte(`"structuredContent":`+structured)) {
			t.Errorf("%s gave %s, %v, and the server's result is %s", value, result.JSON, err, pieces[1])
		}
	}
}

func TestAResultThatWasPassedOnIsNotWrittenOver(t *testing.T) {
	c := converse(t)
	pieces, _ := c.Serve(t.Context(), callTool, []byte(`{"tool":"echo"}`), nil)
	given := string(pieces[1])
	c.says(outputResult, given, "")
	c.says(outputResult, "{"+strings.Repeat("x", len(given)-1), "")
	c.says(outputText, "", "")
	if _, err := c.Finish(nil); !errors.Is(err, fault.GuestFault) || string(pieces[1]) != given {
		t.Errorf("got %v, and the server's result is %s", err, pieces[1])
	}
}
