package upstream

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/secret"
)

func TestOldServersAreFoundOutOnceAndRemembered(t *testing.T) {
	for words, starts := range map[string]int{
		"stdio legacy discover=exit": 2, "stdio legacy discover=silent": 1, "stdio legacy discover=hang": 2,
		"http legacy discover=400": 0, "http legacy discover=silent": 0,
	} {
		each(t, []string{words}, func(f *fixture) {
			f.works(f.client())
			f.saw(starts, "started")
			f.works(f.client())
			if f.http == nil {
				f.saw(1, "fault")
			} else {
				f.saw(1, "POST server/discover")
				f.saw(2, "POST notifications/initialized 2025-11-25")
				f.saw(2, "POST tools/call 2025-11-25")
				f.saw(2, "GET") // its 405 is final, and harms no call
			}
		})
	}
}

func TestAPassingErrorIsNotRemembered(t *testing.T) {
	f := serve(t, "http legacy discover=503")
	f.works(f.client())
	f.works(f.client())
	f.saw(2, "POST server/discover")
}

func TestAnUpgradedServerIsNoticed(t *testing.T) {
	each(t, []string{"http modern-only", "stdio modern-only"}, func(f *fixture) {
		c := f.client()
		c.era.Store(era{Found: time.Now()})
		f.works(c)
	})
}

func TestASlowStarterIsNotTakenForAnOldServer(t *testing.T) {
	t.Parallel()
	f := serve(t, "stdio start=2500ms")
	f.works(f.client())
	f.saw(1, "started")
	f.saw(0, "initialize")
}

func TestAPinnedProtocol(t *testing.T) {
	f := serve(t, "http legacy")
	f.endpoint.Protocol = "2025-06-18"
	f.works(f.client())
	f.saw(0, "POST server/discover")
	f.saw(1, "POST tools/call 2025-06-18")

	f.endpoint.Protocol = modernProtocol
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Protocol, false, "")
	f.saw(1, "POST initialize")
}

func TestConnectAndDiscoveryTimeouts(t *testing.T) {
	each(t, []string{"stdio start=1h"}, func(f *fixture) {
		f.endpoint.ConnectTimeout = 200 * time.Millisecond
		_, err := call(f.Context(), f.client(), "echo", `{}`)
		f.fails(err, fault.Timeout, false, "connect_timeout of 200ms")
	})
	each(t, []string{"http slow-list", "stdio slow-list"}, func(f *fixture) {
		f.endpoint.DiscoveryTimeout = 200 * time.Millisecond
		_, err := call(f.Context(), f.client(), "echo", `{}`)
		f.fails(err, fault.Timeout, false, "discovery_timeout of 200ms")
	})
}

func TestChattyAndDyingChildren(t *testing.T) {
	f := serve(t, "stdio chatty")
	f.works(f.client())

	f = serve(t, "stdio call=dots")
	f.works(f.client())

	f = serve(t, "stdio die")
	f.endpoint.Env["DB_TOKEN"], f.endpoint.Redactor = "secret-value", secret.NewRedactor([]string{"secret-value"})
	_, err := call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Transport, false, "(exit status 9); the end of its stderr:\nstarting\nfatal: no database; token [REDACTED]")

	f.endpoint.Command = "no-such-program"
	_, err = call(t.Context(), f.client(), "echo", `{}`)
	f.fails(err, fault.Transport, false, "that the program is installed")
}

func TestAChildsHiccupCostsOneCall(t *testing.T) {
	for words, text := range map[string]string{
		"stdio call=hang":        "tool_timeout",
		"stdio legacy call=hang": "tool_timeout",
		"stdio call=garbage":     "not valid JSON-RPC",
		"stdio call=exit orphan": "exit status 1", // while a grandchild holds its output open
		"stdio deaf":             "tool_timeout",  // in the middle of the write
	} {
		each(t, []string{words}, func(f *fixture) {
			f.endpoint.ToolTimeout = 2 * time.Second
			c := f.client()
			_, err := call(f.Context(), c, "echo", `{"title":"`+strings.Repeat("x", 200_000)+`"}`)
			f.fails(err, fault.OutcomeUnknown, true, text)
			f.works(c)
			f.saw(1, "tools/call")
		})
	}
}

func TestAChildThatDiedWhileIdleIsRestarted(t *testing.T) {
	f := serve(t, "stdio")
	c := f.client()
	f.works(c)
	child := c.current.session.child
	_ = child.process.Stdin.Close()
	<-child.process.Exited
	f.works(c)
	f.saw(2, "started")
}

func TestCatalogIsPagedAndCached(t *testing.T) {
	f := serve(t, "http")
	began := time.Now()
	lists := func(c *Client, notBefore time.Time, times int) {
		t.Helper()
		if catalog, err := c.Catalog(t.Context(), &Caller{}, notBefore); err != nil || len(catalog.Tools) != 9 || !catalog.Find("echo").ReadOnly {
			t.Fatalf("got %v, %v", catalog, err)
		}
		f.saw(times, "tools/list first")
		f.saw(times, "tools/list next")
	}
	c := f.client()
	lists(c, time.Time{}, 1)
	lists(c, began, 1)
	lists(f.client(), time.Time{}, 1) // from disk
	lists(c, time.Now(), 2)

	_, err := call(t.Context(), c, "gone", `{}`)
	f.fails(err, fault.InvalidArguments, true, "unknown tool")
	lists(c, time.Time{}, 3)

	if err := os.Truncate(string(c.catalog.disk), 40); err != nil {
		t.Fatal(err)
	}
	lists(f.client(), time.Time{}, 4)

	f.endpoint.CatalogTTL = time.Nanosecond
	lists(f.client(), time.Time{}, 5)
}

func TestEndlessCatalogues(t *testing.T) {
	each(t, []string{"http stuck-cursor", "http empty-pages"}, func(f *fixture) {
		_, err := f.client().Catalog(f.Context(), &Caller{}, time.Time{})
		f.fails(err, fault.Protocol, false, "never ends")
	})
	f := serve(t, "http")
	f.endpoint.MaxTools = 8
	_, err := f.client().Catalog(t.Context(), &Caller{}, time.Time{})
	f.fails(err, fault.Limit, false, "max_tools of 8")
}

func TestUnusableToolsCountTowardsMaxTools(t *testing.T) {
	const rest = `","inputSchema":{"x-mcp-header":"A"}}`
	f := serve(t, "http")
	f.respond(methodListTools, func(posted) string {
		return `"result":{"tools":[{"name":"a` + rest + `,{"name":"b` + rest + `,{"name":"c"}]}`
	})
	f.endpoint.MaxTools = 2
	_, err := f.client().Catalog(t.Context(), &Caller{}, time.Time{})
	f.fails(err, fault.Limit, false, "max_tools of 2")

	f.endpoint.MaxTools = 3
	if catalog, err := f.client().Catalog(t.Context(), &Caller{}, time.Time{}); err != nil || len(catalog.Tools) != 1 || catalog.Find("a") != nil {
		t.Errorf("got %v, %v", catalog, err)
	}
}

func TestAChildMayStartWithAByteOrderMark(t *testing.T) {
	if (&stdioTransport{}).decode([]byte("\uFEFF"+`{"jsonrpc":"2.0","id":1,"result":{}}`)) == nil {
		t.Error("the message was skipped")
	}
}
