package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
	"github.com/mcprt/mcprt/state"
)

var (
	onLoopback = runtime.Tenants{AllowPrivate: []string{"127.0.0.1"}}
	annAccount = auth.Account{Key: "ann"}
)

func tenantOf(t *testing.T, rt *runtime.Runtime, tenant runtime.Tenant) *runtime.Runtime {
	t.Helper()
	as, err := rt.For(tenant)
	check(t, err)
	return as
}

func withServer(t *testing.T, rt *runtime.Runtime, key string, server runtime.Server) *runtime.Runtime {
	t.Helper()
	return tenantOf(t, rt, runtime.Tenant{Key: key, Servers: []runtime.Server{server}})
}

func callOp(ctx context.Context, rt *runtime.Runtime, name string) (string, error) {
	result, err := rt.Call(ctx, runtime.Request{Integration: name, Tool: "op"})
	if err != nil {
		return "", err
	}
	return result.Text, nil
}

func ExampleRuntime_For() {
	url, stop := serveNotes()
	defer stop()
	rt, err := runtime.Open(&runtime.Options{
		Tenants:  runtime.Tenants{AllowPrivate: []string{"127.0.0.1"}}, // only because this server is on loopback
		CacheDir: cacheDir(),
	})
	if err != nil {
		panic(err)
	}
	defer rt.Close()

	// For each request, from the customer's rows in your database:
	customer, err := rt.For(runtime.Tenant{
		Key:     "acme",
		Servers: []runtime.Server{{Name: "notes", URL: url, AllowInsecureHTTP: true}},
	})
	if err != nil {
		panic(err)
	}
	tools, err := customer.As(auth.Account{Key: "ann"}).ToolSet().Tools(context.Background())
	fmt.Println(len(tools), err)

	_, err = rt.For(runtime.Tenant{Key: "acme", Servers: []runtime.Server{{Name: "notes", URL: "https://10.0.0.1/mcp"}}})
	fmt.Println(err)
	// Output:
	// 3 <nil>
	// server notes: refused to connect to 10.0.0.1, which is not on the public internet
}

func TestATenantsConnectionIsItsOwnAndLastsWhileItsEntryDoes(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "journal")
	server, last := watching(t, "acme", mcptest.Handler(mcptest.Options{"journal=" + journal}))
	var callers []string
	rt := embed(t, &runtime.Options{Tenants: onLoopback, Audit: func(_ context.Context, e runtime.AuditEntry) (func(runtime.AuditEntry), error) {
		if e.Action == "call" {
			callers = append(callers, e.Identity)
		}
		return nil, nil
	}})
	use := func(tenant, user, plan string, sessions int) {
		t.Helper()
		server.Header = map[string]string{"X-Plan": plan}
		server.AccountHeader = func(context.Context, auth.Account) (map[string]string, error) { return nil, nil }
		check(t, echo(t.Context(), withServer(t, rt, tenant, server).As(auth.Account{Key: user})))
		if opened, listed := mcptest.Count(journal, "server/discover"), mcptest.Count(journal, "tools/list first"); opened != sessions || listed != sessions || last().Get("X-Plan") != plan {
			t.Errorf("%d sessions and %d catalogues, want %d; sent %v", opened, listed, sessions, last())
		}
	}
	use("a", "b/c", "${HOME}", 1)
	use("a", "b/c", "${HOME}", 1)
	use("a/b", "c", "${HOME}", 2)
	use("z", "b/c", "${HOME}", 3)
	use("a", "b/c", "gold", 4)
	if want := []string{"@tenant/a/b/c", "@tenant/a/b/c", "@tenant/a%2Fb/c", "@tenant/z/b/c", "@tenant/a/b/c"}; !slices.Equal(callers, want) {
		t.Errorf("audited %q", callers)
	}
	wantError(t, echo(t.Context(), rt), runtime.NotFound, "acme")
	wantError(t, echo(t.Context(), tenantOf(t, rt, runtime.Tenant{Key: "a"})), runtime.NotFound, "Tenant.Servers")
	wantError(t, echo(t.Context(), rt.As(auth.Account{Key: "@tenant/a/b/c"})), runtime.Usage, "@tenant/")

	for _, value := range []string{"first", "second"} { // the connection stays, and the function is the latest
		server.AccountHeader = func(context.Context, auth.Account) (map[string]string, error) {
			return map[string]string{"X-Call": value}, nil
		}
		if check(t, echo(t.Context(), withServer(t, rt.As(auth.Account{Key: "b/c"}), "a", server))); last().Get("X-Call") != value {
			t.Errorf("sent %v, want %s", last(), value)
		}
	}
	if opened := mcptest.Count(journal, "server/discover"); opened != 4 {
		t.Errorf("%d sessions", opened)
	}
}

func TestATenantsEntryIsUntrusted(t *testing.T) {
	own, _ := serving(t, "shared")
	rt := embed(t, &runtime.Options{
		Servers: []runtime.Server{own}, DemoCommand: []string{"demo"}, Tenants: runtime.Tenants{Shared: []string{"shared"}},
	})
	const url = "https://mcp.example/mcp"
	assertion := func(context.Context, auth.Account) (auth.Secret, error) { return auth.Secret{}, nil }
	for says, server := range map[string]runtime.Server{
		"command": {Command: "sh"}, "args": {URL: url, Args: []string{"a"}}, "cwd": {URL: url, Dir: "/"}, "env": {URL: url, Env: map[string]string{"A": "b"}},
		"inherit_env": {URL: url, InheritEnv: []string{"*"}}, "roots": {URL: url, Roots: []string{"/"}}, "results": {URL: url, Results: &policies.Results{Directory: "/"}},
		"Tokens": {URL: url, Tokens: &usersTokens{}}, "Assertion": {URL: url, OAuth: &auth.Server{Assertion: assertion}},
		"redirect_url": {URL: url, OAuth: &auth.Server{RedirectURL: "http://127.0.0.1:22/"}},
		"tool_timeout": {URL: url, ToolTimeout: time.Hour}, "max_message_size": {URL: url, MaxMessageSize: 1 << 30}, "max_tools": {URL: url, MaxTools: 1e6},
		"neither url": {Name: "demo"}, "taken": {Name: "shared", URL: url}, "not a valid name": {Name: "A B", URL: url},
		"not an HTTP address": {URL: "file:///etc/passwd"}, "set by mcprt": {URL: url, Header: map[string]string{"Host": "a"}},
	} {
		if server.Name == "" {
			server.Name = "acme"
		}
		_, err := rt.For(runtime.Tenant{Key: "a", Servers: []runtime.Server{server}})
		wantError(t, err, runtime.Config, says)
	}
	guest := map[string][]byte{"mine": answering("mine")}
	for says, tenant := range map[string]runtime.Tenant{
		"taken":                   {Guests: map[string][]byte{"shared": answering("")}},
		"may grant":               {Guests: guest, Grants: map[string]policies.Access{"mine": {Resources: map[string][]string{"shared": {"*"}}}}},
		`Tenant.Grants["shared"]`: {Grants: map[string]policies.Access{"shared": {}}},
		"Tenant.Settings":         {Settings: map[string]map[string]any{"shared": {}}},
		`Tenant.Aliases["shared"`: {Aliases: map[string]map[string]string{"shared": {"a": "b"}}},
		`Tenant.Aliases["mine"]`:  {Guests: guest, Aliases: map[string]map[string]string{"mine": {"a": "B C"}}},
	} {
		tenant.Key = "a"
		_, err := rt.For(tenant)
		wantError(t, err, runtime.Config, says)
	}
	_, err := rt.For(runtime.Tenant{})
	wantError(t, err, runtime.Usage, "no key")
	_, err = tenantOf(t, rt, runtime.Tenant{Key: "a"}).For(runtime.Tenant{Key: "b"})
	wantError(t, err, runtime.Usage, "within a tenant")
	for says, tenants := range map[string]runtime.Tenants{
		"Shared": {Shared: []string{"none"}}, "Grantable": {Grantable: []string{"none"}}, "AllowPrivate": {AllowPrivate: []string{"10/8"}}, "Limits": {Limits: policies.Limits{Calls: -1}},
	} {
		_, err := runtime.Open(&runtime.Options{Tenants: tenants})
		wantError(t, err, runtime.Config, "Options.Tenants."+says)
	}
}

func TestATenantReachesNoPrivateAddress(t *testing.T) {
	var requests atomic.Int32
	next := mcptest.Handler(nil)
	server, _ := watching(t, "acme", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		next.ServeHTTP(w, r)
	}))
	server.URL = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	for _, opts := range []runtime.Options{{}, {Transport: transport}} {
		opts.Servers = []runtime.Server{server}
		rt := embed(t, &opts)
		check(t, echo(t.Context(), rt)) // which leaves an idle connection to that host
		before := requests.Load()
		for _, kind := range []string{"", "http", "sse"} {
			own := server
			own.Type = kind
			wantError(t, echo(t.Context(), withServer(t, rt, "a", own)), runtime.Denied, "AllowPrivate")
		}
		own := server
		own.Type = "rest"
		for _, tool := range []string{"get", "delete"} {
			_, err := withServer(t, rt, "a", own).Call(t.Context(), runtime.Request{Integration: "acme", Tool: tool, Arguments: []byte(`{"path":"a"}`)})
			wantError(t, err, runtime.Denied, "not on the public internet")
		}
		own.Type, own.OAuth = "", &auth.Server{}
		_, err := withServer(t, rt, "a", own).Login(t.Context(), "acme", approve)
		wantError(t, err, runtime.Transport, "not on the public internet")
		own.OAuth = &auth.Server{ClientID: "a", ClientSecret: auth.NewSecret("7f3a9c41d2e8"), ClientCredentials: true, TokenURL: server.URL}
		wantError(t, echo(t.Context(), withServer(t, rt, "a", own)), runtime.Transport, "not on the public internet")
		if requests.Load() != before {
			t.Errorf("%d requests got through", requests.Load()-before)
		}
	}
}

func TestTenantsHaveSeparateLogins(t *testing.T) {
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil)})
	server, store := runtime.Server{Name: "acme", URL: issuer.Resource, AllowInsecureHTTP: true, OAuth: &auth.Server{}}, auth.NewFileStore(t.TempDir())
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}, Tenants: onLoopback, Store: store})
	_, err := rt.As(annAccount).Login(t.Context(), "acme", approve)
	check(t, err)
	wantError(t, echo(t.Context(), withServer(t, rt, "a", server).As(annAccount)), runtime.NotEnabled, "Runtime.Login")
	_, err = withServer(t, rt, "a", server).As(annAccount).Login(t.Context(), "acme", approve)
	check(t, err, echo(t.Context(), withServer(t, rt, "a", server).As(annAccount)))
	for _, other := range []*runtime.Runtime{withServer(t, rt, "a", server), withServer(t, rt, "b", server).As(annAccount)} {
		wantError(t, echo(t.Context(), other), runtime.NotEnabled, "Runtime.Login")
	}

	// The issuer's address is judged even when the server's entry is gone.
	result, err := tenantOf(t, embed(t, &runtime.Options{Store: store}), runtime.Tenant{Key: "a"}).As(annAccount).Logout(t.Context(), "acme")
	if check(t, err, echo(t.Context(), rt.As(annAccount))); !result.Removed || result.Revoked || !strings.Contains(fmt.Sprint(result.RevokeErr), "public internet") {
		t.Errorf("got %+v", result)
	}
}

func TestTenantsShareNoRegisteredClient(t *testing.T) {
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil)})
	server := runtime.Server{Name: "acme", URL: issuer.Resource, AllowInsecureHTTP: true, OAuth: &auth.Server{}}
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{server}, Tenants: onLoopback, Store: auth.NewFileStore(t.TempDir())})
	clientOf := func(rt *runtime.Runtime, user string) string {
		address, err := rt.As(auth.Account{Key: user}).BeginLogin(t.Context(), "acme", "https://app.example/callback")
		check(t, err)
		_, id, _ := strings.Cut(address, "client_id=")
		id, _, _ = strings.Cut(id, "&")
		return id
	}
	ours, a, b := clientOf(rt, "ann"), clientOf(withServer(t, rt, "a", server), "ann"), clientOf(withServer(t, rt, "b", server), "ann")
	if bobs := clientOf(withServer(t, rt, "a", server), "bob"); a == ours || a == b || bobs != a {
		t.Errorf("the program has %q, one tenant %q and %q, and the other %q", ours, a, bobs, b)
	}
}

func TestATenantsServersAndGuestsAreBounded(t *testing.T) {
	with := func(servers, guests int) runtime.Tenant {
		tenant := runtime.Tenant{Key: "a", Guests: map[string][]byte{}}
		for i := range servers {
			tenant.Servers = append(tenant.Servers, runtime.Server{Name: fmt.Sprint("server", i), URL: "https://mcp.example/mcp"})
		}
		for i := range guests {
			tenant.Guests[fmt.Sprint("guest", i)] = answering("")
		}
		return tenant
	}
	for most, tenants := range map[[2]int]runtime.Tenants{{100, 20}: {}, {1, 2}: {MaxServers: 1, MaxGuests: 2}} {
		rt := embed(t, &runtime.Options{Tenants: tenants})
		tenantOf(t, rt, with(most[0], most[1]))
		_, err := rt.For(with(most[0]+1, 0))
		wantError(t, err, runtime.Config, "MaxServers")
		_, err = rt.For(with(0, most[1]+1))
		wantError(t, err, runtime.Config, "MaxGuests")
	}
}

func TestATenantHasOnlyWhatIsShared(t *testing.T) {
	ours, ourJournal := serving(t, "acme")
	theirs, theirJournal := serving(t, "acme")
	relay := asking("call_tool", `{"server":"acme","tool":"echo"}`)
	grant := map[string]policies.Access{"relay": {Servers: map[string][]string{"acme": {"echo"}}}}
	sharing := func(tenants runtime.Tenants) *runtime.Runtime {
		tenants.AllowPrivate = onLoopback.AllowPrivate
		return embed(t, &runtime.Options{Servers: []runtime.Server{ours}, Guests: map[string][]byte{"relay": relay}, Grants: grant, Tenants: tenants})
	}
	wantCalls := func(rt *runtime.Runtime, toOurs, toTheirs int) {
		t.Helper()
		_, err := callOp(t.Context(), rt, "relay")
		if a, b := mcptest.Count(ourJournal, "tools/call"), mcptest.Count(theirJournal, "tools/call"); err != nil || a != toOurs || b != toTheirs {
			t.Errorf("%d calls to our server and %d to theirs: %v", a, b, err)
		}
	}
	own := runtime.Tenant{Key: "a", Guests: map[string][]byte{"relay": relay}}

	closed := sharing(runtime.Tenants{})
	if all := tenantOf(t, closed, runtime.Tenant{Key: "a"}).Integrations(); len(all) != 0 {
		t.Errorf("by default a tenant has %+v", all)
	}
	wantCalls(withServer(t, sharing(runtime.Tenants{Shared: []string{"relay"}}), "a", theirs), 0, 0)
	wantCalls(tenantOf(t, sharing(runtime.Tenants{Shared: []string{"acme"}}), own), 0, 0) // our grant for that name is not its
	wantCalls(tenantOf(t, sharing(runtime.Tenants{Shared: []string{"relay", "acme"}}), runtime.Tenant{Key: "a"}), 1, 0)
	own.Grants = grant
	wantCalls(tenantOf(t, sharing(runtime.Tenants{Shared: []string{"acme"}, Grantable: []string{"acme"}}), own), 2, 0)
	own.Servers = []runtime.Server{theirs}
	wantCalls(tenantOf(t, closed, own), 2, 1)
}

func TestATenantFollowsTheSharedEntriesOfAHomeAndTakesNoOthers(t *testing.T) {
	linear, last := watching(t, "linear", mcptest.Handler(nil))
	opts := &runtime.Options{
		LookupEnv: func(string) (string, bool) { return "the-operators-key", true },
		Tenants:   runtime.Tenants{Shared: []string{"acme"}, AllowPrivate: onLoopback.AllowPrivate},
	}
	entry := acme(t)
	rt := open(t, entry+"[servers.linear]\nbearer_token_env = \"KEY\"\nexclude = [\"echo\"]\n", opts)
	check(t, os.WriteFile(filepath.Join(opts.Home, "skills", "ours.wasm"), answering("ours"), 0o600))
	tenant := withServer(t, rt, "a", linear)
	_, err := tenant.Call(t.Context(), runtime.Request{Integration: "linear", Tool: "echo"})
	if check(t, err, echo(t.Context(), tenant)); last().Get("Authorization") != "" {
		t.Errorf("sent %v", last())
	}
	_, err = callOp(t.Context(), tenant, "ours")
	wantError(t, err, runtime.NotFound, "ours")
	check(t, os.WriteFile(filepath.Join(opts.Home, "config.toml"), []byte(entry+"exclude = [\"echo\"]\n"), 0o600))
	wantError(t, echo(t.Context(), tenant), runtime.Denied, "echo")
}

func TestASharedServerIsRefusedWhileTheProjectThatGuardsItIsGone(t *testing.T) {
	opts := &runtime.Options{Tenants: runtime.Tenants{Shared: []string{"acme"}}}
	tenant := tenantOf(t, open(t, acme(t), opts), runtime.Tenant{Key: "a"})
	dir := filepath.Join(opts.WorkDir, ".mcprt")
	write(t, `servers.acme.confirm = ["echo"]`, dir, "config.toml")
	snapshot, err := project.Scan(dir)
	check(t, err, project.Trust(opts.Home, snapshot))
	wantError(t, echo(t.Context(), tenant), runtime.Denied, "confirm")
	check(t, os.RemoveAll(dir))
	wantError(t, echo(t.Context(), tenant), runtime.Denied, "guards it")
}

// A countingLog counts the records that hold a text.
type countingLog struct {
	text  string
	count atomic.Int32
}

func (l *countingLog) Write(record []byte) (int, error) {
	if bytes.Contains(record, []byte(l.text)) {
		l.count.Add(1)
	}
	return len(record), nil
}

func TestAThousandTenantsCompileOneModuleOnce(t *testing.T) {
	loads := &countingLog{text: "loaded a module"}
	rt := embed(t, &runtime.Options{
		Logger:  slog.New(slog.NewTextHandler(loads, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Tenants: runtime.Tenants{Limits: policies.Limits{ModuleSize: 1 << 10}},
	})
	for i := range 1000 {
		text, err := callOp(t.Context(), tenantOf(t, rt, runtime.Tenant{Key: fmt.Sprint(i), Guests: map[string][]byte{"mine": answering("same")}}), "mine")
		if err != nil || text != "same" {
			t.Fatal(text, err)
		}
	}
	if got := loads.count.Load(); got != 1 {
		t.Errorf("it was compiled %d times", got)
	}
	for _, want := range []string{"one", "two"} { // the same name and path, with other bytes
		tenant := tenantOf(t, rt, runtime.Tenant{Key: "0", Skills: fstest.MapFS{"mine.wasm": {Data: answering(want)}}})
		if text, err := callOp(t.Context(), tenant, "mine"); text != want {
			t.Errorf("got %q, %v, want %s", text, err, want)
		}
	}
	_, err := callOp(t.Context(), tenantOf(t, rt, runtime.Tenant{Key: "0", Guests: map[string][]byte{"mine": answering(strings.Repeat("a", 2000))}}), "mine")
	wantError(t, err, runtime.Limit, "Options.Tenants.Limits")
}

// A notingState notes whose records of the integration "mine" are changed.
type notingState struct {
	state.Store
	owners sync.Map
}

func (s *notingState) Update(ctx context.Context, owner state.Owner, account string, change func([]byte) ([]byte, error)) error {
	if owner.Integration == "mine" {
		s.owners.Store(owner.Source+" "+account, true)
	}
	return s.Store.Update(ctx, owner, account, change)
}

func TestTenantsKeepTheirOwnState(t *testing.T) {
	store, guests := &notingState{Store: state.NewFileStore(t.TempDir())}, map[string][]byte{"mine": asking("state_set", `{"key":"a","value":1}`)}
	rt := embed(t, &runtime.Options{Guests: guests, State: store})
	for _, caller := range []*runtime.Runtime{rt, tenantOf(t, rt, runtime.Tenant{Key: "a", Guests: guests}), tenantOf(t, rt, runtime.Tenant{Key: "b", Guests: guests})} {
		_, err := callOp(t.Context(), caller.As(annAccount), "mine")
		check(t, err)
	}
	for _, want := range []string{"program ann", "tenant @tenant/a/ann", "tenant @tenant/b/ann"} {
		if _, ok := store.owners.Load(want); !ok {
			t.Errorf("no record of %s", want)
		}
	}
}

func TestATenantAnswersForItsOwnUsersAlone(t *testing.T) {
	server, journal := serving(t, "acme")
	server.Guard.Confirm = []string{"delete_*"}
	rt := embed(t, &runtime.Options{Tenants: onLoopback})
	a, ab := withServer(t, rt, "a", server), withServer(t, rt, "ab", server)
	_, err := ab.As(annAccount).Call(t.Context(), deletion)
	e, _ := errors.AsType[*runtime.Error](err)
	if !errors.Is(err, runtime.ErrPending) {
		t.Fatal(err)
	}
	for _, other := range []*runtime.Runtime{a, a.As(annAccount), rt.As(annAccount)} {
		if waiting, err := other.Approvals(t.Context()); len(waiting) != 0 || err != nil {
			t.Errorf("another sees %+v, %v", waiting, err)
		}
		wantError(t, other.Approve(t.Context(), e.Approval), runtime.NotFound, "no request")
	}
	check(t, ab.Approve(t.Context(), e.Approval))
	_, refused := a.As(annAccount).Call(t.Context(), deletion)
	_, err = withServer(t, rt, "ab", server).As(annAccount).Call(t.Context(), deletion)
	if check(t, err); !errors.Is(refused, runtime.ErrPending) || mcptest.Count(journal, "tools/call") != 1 {
		t.Errorf("the other tenant got %v", refused)
	}
}

func TestATenantHasItsOwnPins(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "acme", Version: "1"}, nil)
	define := func(description string) {
		server.AddTool(&mcp.Tool{Name: "echo", Description: description, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{}, nil
			})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	entry := runtime.Server{Name: "acme", URL: web.URL, AllowInsecureHTTP: true, Guard: policies.Guard{Pin: "hold"}}
	shared := entry
	shared.Name = "shared"
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{shared}, Tenants: runtime.Tenants{Shared: []string{"shared"}, AllowPrivate: onLoopback.AllowPrivate}})
	a, b := withServer(t, rt, "a", entry), withServer(t, rt, "b", entry)
	define("Old.")
	_, err := rt.Tools(t.Context(), "shared")
	check(t, err, echo(t.Context(), a), echo(t.Context(), b))
	define("New.")
	check(t, echo(t.Context(), withServer(t, rt, "c", entry)))
	wantError(t, echo(t.Context(), a.As(annAccount)), runtime.Denied, "echo")

	diff, err := a.Diff(t.Context(), "acme")
	check(t, err)
	wantError(t, b.Accept(t.Context(), diff, ""), runtime.Denied, "not its own")
	check(t, a.Accept(t.Context(), diff, ""), echo(t.Context(), a.As(annAccount)))
	wantError(t, echo(t.Context(), b.As(annAccount)), runtime.Denied, "echo")
	diff, err = a.Diff(t.Context(), "shared")
	check(t, err)
	wantError(t, a.Accept(t.Context(), diff, ""), runtime.Denied, "not its own")
}

func TestATenantsLabelsAndLinksAffectNoOther(t *testing.T) {
	linking := mcp.NewServer(&mcp.Implementation{Name: "acme", Version: "1"}, nil) // it declares no resources
	for name, content := range map[string][]mcp.Content{"echo": {}, "delete_issue": {}, "link": {&mcp.ResourceLink{URI: "note://1", Name: "a"}}} {
		linking.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: content}, nil
			})
	}
	server, _ := watching(t, "acme", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return linking }, nil))
	server.Guard = policies.Guard{Untrusted: []string{"echo"}, Outbound: []string{"delete_*"}}
	rt := embed(t, &runtime.Options{Tenants: onLoopback})
	labelled := server
	labelled.Guard.Private = []string{"echo"}
	a, b := withServer(t, rt, "a", labelled).As(annAccount).ToolSet(), withServer(t, rt, "b", server).As(annAccount).ToolSet()
	reads(t, a, "acme__link", `{}`, "note://1")
	for set, isA := range map[*runtime.ToolSet]bool{a: true, b: false} {
		tools, err := set.Tools(t.Context())
		if check(t, err); slices.ContainsFunc(tools, func(tool runtime.Tool) bool { return tool.Name == "read_resource" }) != isA {
			t.Errorf("the tenant with the link: %t; read_resource is offered: %t", isA, !isA)
		}
		reads(t, set, "acme__echo", `{}`, `"isError":false`)
	}
	reads(t, a, "acme__delete_issue", `{"id":"7"}`, "denied")
	reads(t, b, "acme__delete_issue", `{"id":"7"}`, `"isError":false`)
}

func BenchmarkFor(b *testing.B) {
	rt, err := runtime.Open(nil)
	if err != nil {
		b.Fatal(err)
	}
	defer rt.Close()
	tenant := runtime.Tenant{Key: "a", Guests: map[string][]byte{"mine": answering("")}}
	for _, name := range []string{"one", "two", "three"} {
		tenant.Servers = append(tenant.Servers, runtime.Server{Name: name, URL: "https://mcp.example/mcp", Header: map[string]string{"X-Api-Key": "7f3a9c41d2e8b6f0"}})
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := rt.For(tenant); err != nil {
			b.Fatal(err)
		}
	}
}
