package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// names leaves out read_resource, which has tests of its own.
func names(tools []runtime.Tool) string {
	var all []string
	for _, tool := range tools {
		if tool.Name != "read_resource" {
			all = append(all, tool.Name)
		}
	}
	return strings.Join(all, " ")
}

func offers(t *testing.T, set *runtime.ToolSet, want string) {
	t.Helper()
	if tools, err := set.Tools(t.Context()); err != nil || names(tools) != want {
		t.Errorf("got %q, %v; want %q", names(tools), err, want)
	}
}

// reads checks what a model would read for a call.
func reads(t *testing.T, set *runtime.ToolSet, name, arguments, pattern string) {
	t.Helper()
	response, err := set.Call(t.Context(), name, json.RawMessage(arguments))
	if err != nil || !json.Valid(response) || !regexp.MustCompile(pattern).Match(response) {
		t.Errorf("%s: got %.500s, %v; want %s", name, response, err, pattern)
	}
}

// listing returns a server with tools of the given names, and no others.
func listing(t *testing.T, name string, tools ...string) runtime.Server {
	var entries []string
	for _, tool := range tools {
		entries = append(entries, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, tool))
	}
	file := filepath.Join(t.TempDir(), "tools.json")
	check(t, os.WriteFile(file, []byte("["+strings.Join(entries, ",")+"]"), 0o600))
	server, _ := serving(t, name, "extra="+file)
	server.Filter.Include = tools
	return server
}

func TestAModelGetsNamesAndSchemasThatItCanUse(t *testing.T) {
	long := strings.Repeat("x", 80)
	server := listing(t, "notes", "List.Meetings", "2fa", long)
	set := embed(t, &runtime.Options{Servers: []runtime.Server{server}}).ToolSet()
	offers(t, set, "notes__list_meetings notes__mcp_2fa "+policies.ModelName("notes", long))
	offers(t, set.Narrow(policies.Restriction{Deny: []string{"notes__List.Meetings", "notes__2*", "*xx"}}), "")
	tools, _ := set.Tools(t.Context())
	for _, tool := range tools {
		if reads(t, set, tool.Name, `{"id":9007199254740993}`, `"structuredContent":\{"id":9007199254740993\}`); string(tool.InputSchema) != `{"type":"object","properties":{}}` {
			t.Errorf("%s takes %s", tool.Name, tool.InputSchema)
		}
	}
}

func TestNamesThatCollide(t *testing.T) {
	twins, rival := listing(t, "acme", "a.b", "a_b", "c"), listing(t, "acme_", "c", "d")
	rival.Optional = true
	set := embed(t, &runtime.Options{Servers: []runtime.Server{twins, rival}}).ToolSet()
	_, err := set.Tools(t.Context())
	wantError(t, err, runtime.Config, `"a.b" of acme and "a_b" of acme would both be called acme__a_b`)

	set = set.Narrow(policies.Restriction{Deny: []string{"acme__a_b"}})
	offers(t, set, "acme__c acme__d")
	wantError(t, errors.Join(set.Problems()...), runtime.Config, `"c" of acme_`)
}

func TestFiltersTakeTheServersNamesAndRestrictionsTheModels(t *testing.T) {
	server, journal := serving(t, "acme")
	server.Filter = policies.Filter{Include: []string{"echo", "delete_*", "r*"}, Exclude: []string{"routed"}}
	unreachable, untouched := serving(t, "other", "discover=500")
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server, unreachable}})
	all := rt.ToolSet()
	agent := all.Narrow(policies.Restriction{Allow: []string{"acme__*"}})
	sub := agent.Narrow(policies.Restriction{Allow: []string{"*"}, Deny: []string{"ACME__delete_*"}})
	offers(t, sub, "acme__echo acme__reply")
	offers(t, sub.Narrow(policies.Restriction{ReadOnly: true}), "acme__echo")
	offers(t, sub.Narrow(policies.Restriction{Allow: []string{"acme__delete_issue", "acme__reply"}}), "acme__reply")
	offers(t, sub.Narrow(policies.Restriction{Allow: []string{}}), "")
	offers(t, rt.ToolSetOf(), "")
	offers(t, agent, "acme__delete_issue acme__echo acme__reply")
	reads(t, sub, "acme__delete_issue", `{"id":"1"}`, `not_found: .*"isError":true`)
	if mcptest.Count(journal, "tools/call") != 0 || mcptest.Count(untouched, "POST") != 0 {
		t.Error("a request was sent that the restrictions rule out")
	}

	_, err := all.Narrow(policies.Restriction{Deny: []string{"["}}).Narrow(policies.Restriction{}).Call(t.Context(), "acme__echo", nil)
	wantError(t, err, runtime.Config, "not a valid pattern")
	for _, mistyped := range []string{"delete_issue", "delete_*", "acme.delete_*", "acme/a__b", ""} {
		_, err = all.Narrow(policies.Restriction{Deny: []string{mistyped}}).Tools(t.Context())
		wantError(t, err, runtime.Config, "does not start with an integration")
	}
}

func TestRestrictionsReachAGuestsOwnRequests(t *testing.T) {
	server, _ := serving(t, "acme")
	grant := policies.Access{Servers: map[string][]string{"acme": {"*"}}}
	var last runtime.AuditEntry
	rt := embed(t, &runtime.Options{
		Servers: []runtime.Server{server},
		Guests: map[string][]byte{
			"writer": asking("call_tool", `{"server":"acme","tool":"delete_issue","arguments":{"id":"1"}}`),
			"reader": asking("read_resource", `{"server":"acme","uri":"test://docs/guide"}`),
		},
		Grants: map[string]policies.Access{"writer": grant, "reader": grant},
		Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
			last = e
			return nil, nil
		},
	})
	for _, tc := range []struct {
		policies.Restriction
		want string
	}{
		{policies.Restriction{Allow: []string{"*__op"}}, "allowed"},
		{policies.Restriction{Deny: []string{"other__*"}}, "allowed"},
		{policies.Restriction{Deny: []string{"acme__delete_issue"}}, "denied"},
		{policies.Restriction{Deny: []string{"*delete*"}}, "denied"},
		{policies.Restriction{ReadOnly: true}, "denied"},
	} {
		for _, guest := range []string{"writer", "reader"} {
			last = runtime.AuditEntry{}
			if reads(t, rt.ToolSetOf(guest).Narrow(tc.Restriction), guest+"__op", `{}`, `"isError":false`); last.Decision != tc.want {
				t.Errorf("%s under %+v: %+v", guest, tc.Restriction, last)
			}
		}
	}
}

func TestARequiredServerFailsTheRunWithItsKind(t *testing.T) {
	for status, kind := range map[int]runtime.Kind{403: runtime.Authorization, 429: runtime.Capacity, 503: runtime.Transport, 404: runtime.Protocol} {
		failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(failing.Close)
		silent, _ := serving(t, "silent", "slow-list") // which is not waited for
		silent.DiscoveryTimeout = time.Hour
		_, err := embed(t, &runtime.Options{Servers: []runtime.Server{{Name: "acme", URL: failing.URL, AllowInsecureHTTP: true}, silent}}).ToolSet().Tools(t.Context())
		wantError(t, err, kind, "acme")
	}
}

func TestAnOptionalServerDropsOutAndComesBack(t *testing.T) {
	var up atomic.Bool
	var asked atomic.Int32
	handler := mcptest.Handler(nil)
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1); up.Load() {
			handler.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(flaky.Close)
	config := acme(t) + fmt.Sprintf("include = ['echo']\n[servers.flaky]\nurl = %q\nallow_insecure_http = true\nrequired = false\ninclude = ['echo']\n", flaky.URL) +
		"[servers.off]\ncommand = 'x'\nenabled = false"
	set := open(t, config, &runtime.Options{}).ToolSet() // the built-ins are not logged in
	began := time.Now()
	offers(t, set, "acme__echo")
	wantError(t, errors.Join(set.Problems()...), runtime.Transport, "flaky")

	up.Store(true)
	for before := asked.Load(); asked.Load() == before && time.Since(began) < time.Minute; time.Sleep(50 * time.Millisecond) {
		_, err := set.Tools(t.Context())
		check(t, err)
	}
	if offers(t, set, "acme__echo flaky__echo"); len(set.Problems()) > 0 || time.Since(began) < time.Second {
		t.Errorf("after %s: %v", time.Since(began), set.Problems())
	}
}

func TestServersAreListedAtOnce(t *testing.T) {
	var servers []runtime.Server
	var arrived sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		arrived.Add(1)
		arrive, handler := sync.OnceFunc(arrived.Done), mcptest.Handler(nil)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			arrive()
			arrived.Wait()
			handler.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		t.Cleanup(arrive)
		servers = append(servers, runtime.Server{Name: name, URL: server.URL, AllowInsecureHTTP: true, Filter: policies.Filter{Include: []string{"echo"}}})
	}
	offers(t, embed(t, &runtime.Options{Servers: servers}).ToolSet(), "a__echo b__echo c__echo")
}

func TestACatalogueLastsUntilItExpires(t *testing.T) {
	for ttl, want := range map[time.Duration]int{0: 1, time.Nanosecond: 3} {
		server, journal := serving(t, "acme")
		server.CatalogTTL, server.Filter.Include = ttl, []string{"echo"}
		rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}})
		for range 3 {
			offers(t, rt.ToolSet(), "acme__echo")
		}
		if lists, sessions := mcptest.Count(journal, "tools/list first"), mcptest.Count(journal, "server/discover"); lists != want || sessions != 1 {
			t.Errorf("with a TTL of %s, three runs made %d lists and %d sessions", ttl, lists, sessions)
		}
	}
}

func TestALaterTurnHasTheToolsThatAServerAnnounced(t *testing.T) {
	for _, stateless := range []bool{true, false} {
		tools := mcp.NewServer(&mcp.Implementation{Name: "changing"}, nil)
		add := func(name string) {
			mcp.AddTool(tools, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, struct{}, error) {
				return nil, struct{}{}, nil
			})
		}
		add("first")
		server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: stateless}))
		t.Cleanup(server.Close)
		set := embed(t, &runtime.Options{Servers: []runtime.Server{{Name: "acme", URL: server.URL, AllowInsecureHTTP: true}}}).ToolSet()
		offers(t, set, "acme__first")
		for listed, began := []runtime.Tool{}, time.Now(); len(listed) < 2 && time.Since(began) < time.Minute; time.Sleep(50 * time.Millisecond) {
			add("second") // again, in case the stream was slow to open
			listed, _ = set.Tools(t.Context())
		}
		reads(t, set, "acme__second", ``, `"isError":false`)
	}
}

func TestAFailureIsAResultThatTheModelCanRead(t *testing.T) {
	server, journal := serving(t, "acme")
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}})
	set := rt.ToolSet()
	for _, tc := range [][3]string{
		{"acme__reply", `{"result":{"content":[{"type":"text","text":"no such issue"}],"structuredContent":{"code":7},"isError":true}}`, `no such issue`},
		{"acme__delete_issue", `{}`, `invalid_arguments: [^\\]*\\"id\\"[^\\]*"}]`},
		{"acme__echo", `{"id":`, `usage: .*not a JSON object`},
		{"acme__ecko", `{}`, `not_found: .*did you mean \\"acme__echo`},
		{"acme__crash", `null`, `outcome_unknown: .*may have run`},
	} {
		reads(t, set, tc[0], tc[1], tc[2]+`.*"isError":true`)
	}
	if calls := mcptest.Count(journal, "tools/call crash"); calls != 1 {
		t.Errorf("the call that broke was sent %d times", calls)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := set.Call(ctx, "acme__echo", nil)
	wantError(t, err, runtime.Cancelled, "")
	check(t, rt.Close())
	_, err = set.Call(t.Context(), "acme__echo", nil)
	wantError(t, err, runtime.Cancelled, "closed")
}

func TestAHintForAModelLeavesTheFixToTheUser(t *testing.T) {
	rt := open(t, "", &runtime.Options{})
	result, err := rt.Call(t.Context(), runtime.Request{Integration: "notion", Tool: "notion-search"})
	response, err := rt.Render(t.Context(), "notion", result, err)
	if check(t, err); !regexp.MustCompile(`not_enabled: .*ask the user to .*log in to notion`).Match(response) {
		t.Errorf("got %s", response)
	}
}

type savingTo func(path string, content []byte) error

func (save savingTo) WriteResult(_ context.Context, path string, content []byte) error {
	return save(path, content)
}

func TestEachServerHasItsOwnResultPolicy(t *testing.T) {
	tight, journal := serving(t, "tight")
	loose, _ := serving(t, "loose")
	tight.Results = &policies.Results{MaxTextChars: 400, Directory: "/workspace"}
	var saved []string
	set := embed(t, &runtime.Options{Servers: []runtime.Server{tight, loose}, ResultWriter: savingTo(func(path string, _ []byte) error {
		if saved = append(saved, path); len(saved) > 1 {
			return errors.New("the disk is full")
		}
		return nil
	})}).ToolSet()
	reads(t, set, "loose__big", `{"bytes":5000}`, `end[\\"\]}]+,"isError":false}$`)
	reads(t, set, "loose__big", `{"bytes":60000}`, `"truncated":true`)
	reads(t, set, "tight__big", `{"bytes":5000}`, `^.{0,400}$`)
	reads(t, set, "tight__big", `{"bytes":5000}`, `\[Full MCP result unavailable\.\]`)
	if len(saved) != 2 || slices.IndexFunc(saved, regexp.MustCompile(`workspace.[0-9a-f-]{36}\.txt$`).MatchString) != 0 || mcptest.Count(journal, "tools/call") != 2 {
		t.Errorf("%d calls saved %q", mcptest.Count(journal, "tools/call"), saved)
	}
}

func TestFindListsOnlyTheIntegrationThatItNeeds(t *testing.T) {
	other, journal := serving(t, "other")
	set := embed(t, &runtime.Options{Servers: []runtime.Server{listing(t, "notes", "List.Meetings"), other}}).ToolSet()
	tool, err := set.Find(t.Context(), "notes__list_meetings")
	if err != nil || tool.Integration != "notes" || tool.OwnName != "List.Meetings" {
		t.Errorf("got %+v, %v", tool, err)
	}
	_, err = set.Find(t.Context(), "notes__list_meeting")
	if wantError(t, err, runtime.NotFound, "notes__list_meetings"); mcptest.Count(journal, "POST") != 0 {
		t.Error("the other server was contacted")
	}
}

func TestFindBlamesAClashOnlyOnItsOwnName(t *testing.T) {
	set := embed(t, &runtime.Options{Servers: []runtime.Server{listing(t, "notes", "a.b", "a_b", "get")}}).ToolSet()
	_, err := set.Find(t.Context(), "notes__a_b")
	wantError(t, err, runtime.Config, "would both be called")
	_, err = set.Find(t.Context(), "notes__got")
	wantError(t, err, runtime.NotFound, "notes__get")
}

func TestFindTakesNoNameForAPattern(t *testing.T) {
	server, journal := serving(t, "notes")
	_, err := embed(t, &runtime.Options{Servers: []runtime.Server{server}}).ToolSet().Find(t.Context(), "*")
	if wantError(t, err, runtime.NotFound, "no tool"); mcptest.Count(journal, "POST") != 0 {
		t.Error("the server was contacted")
	}
}

func TestFindCostsNoMoreInALargeCatalogue(t *testing.T) {
	names := make([]string, 500)
	for i := range names {
		names[i] = "tool" + strconv.Itoa(i)
	}
	set := embed(t, &runtime.Options{Servers: []runtime.Server{listing(t, "notes", names...)}}).ToolSet()
	allocations := testing.AllocsPerRun(10, func() {
		if _, err := set.Find(t.Context(), "notes__tool7"); err != nil {
			t.Error(err)
		}
	})
	if allocations > 500 {
		t.Errorf("to find one tool of 500 again took %.0f allocations", allocations)
	}
}

func TestInvokeStaysWithinTheSet(t *testing.T) {
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{listing(t, "notes", "get", "drop"), listing(t, "other", "get")}})
	set := rt.ToolSetOf("notes").Narrow(policies.Restriction{Allow: []string{"*__get"}})
	invoke := func(integration, tool string) error {
		_, err := set.Invoke(t.Context(), runtime.Request{Integration: integration, Tool: tool})
		return err
	}
	check(t, invoke("notes", "get"))
	wantError(t, invoke("notes", "drop"), runtime.Denied, "notes__drop")
	wantError(t, invoke("other", "get"), runtime.NotFound, "other")
}

func TestSearchRanksAcrossIntegrations(t *testing.T) {
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{
		listing(t, "bugs", "get_issue", "list_issues", "list_teams"), listing(t, "wiki", "listPages", "delete"),
	}})
	found, err := rt.ToolSet().Narrow(policies.Restriction{Deny: []string{"*_teams"}}).Search(t.Context(), "list the issues", 0)
	if check(t, err); names(found) != "bugs__list_issues bugs__get_issue wiki__listpages" {
		t.Errorf("got %s", names(found))
	}
}
