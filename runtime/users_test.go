package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// usersAcme starts a server named acme, whose tokens come from a provider.
func usersAcme(t *testing.T, tokens auth.Provider, handler http.Handler) []runtime.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return []runtime.Server{{Name: "acme", URL: server.URL, AllowInsecureHTTP: true, Tokens: tokens}}
}

// usersTokens gives the tokens KEY/token-0, KEY/token-1 and so on.
type usersTokens struct {
	asked func(auth.Account) // or nil

	mu       sync.Mutex
	serial   map[string]int
	rejected []string
}

func (p *usersTokens) current(key string) string { return fmt.Sprint(key, "/token-", p.serial[key]) }

func (p *usersTokens) Token(_ context.Context, _ auth.Server, account auth.Account) (auth.Token, error) {
	if p.asked != nil {
		p.asked(account)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return auth.Token{Value: auth.NewSecret(p.current(account.Key))}, nil
}

func (p *usersTokens) Invalidate(_ context.Context, _ auth.Server, account auth.Account, token auth.Token) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rejected = append(p.rejected, account.Key+" "+token.Value.Reveal())
	if p.serial == nil {
		p.serial = map[string]int{}
	}
	if token.Value.Reveal() == p.current(account.Key) {
		p.serial[account.Key]++
	}
	return nil
}

func usersBearer(h http.Header) (token, owner string) {
	token = strings.TrimPrefix(h.Get("Authorization"), "Bearer ")
	owner, _, _ = strings.Cut(token, "/")
	return token, owner
}

// A usersWorld is the servers of the stress test, and all that they have seen. It is
// also the runtime's transport, where sessions are counted: a server learns late
// that one has ended.
type usersWorld struct {
	t         *testing.T
	transport http.Transport
	tokens    usersTokens
	hosts     map[string]*usersHost // by address

	mu                       sync.Mutex
	expired                  map[string]bool   // by token
	owners                   map[string]string // by session
	runs                     map[string]int    // by call
	sessions                 map[string]string // the addresses of those that are open
	subscriptions            []context.Context
	ran, restarts, lost, top int
}

// A usersHost is one server. The world's mutex guards it.
type usersHost struct {
	*httptest.Server
	protocol string
	handler  http.Handler
	all      []*mcp.Server
}

func (w *usersWorld) start(name, protocol string) runtime.Server {
	h := &usersHost{protocol: protocol}
	w.boot(h)
	h.Server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		token, user := usersBearer(r.Header)
		w.mu.Lock()
		handler, expired, owner := h.handler, w.expired[token], w.owners[r.Header.Get("Mcp-Session-Id")]
		w.mu.Unlock()
		if owner != "" && owner != user {
			w.t.Errorf("the token %s came on the session of %s", token, owner)
		}
		if expired {
			rw.WriteHeader(http.StatusUnauthorized)
		} else {
			handler.ServeHTTP(rw, r)
		}
	}))
	w.hosts[h.Listener.Addr().String()] = h
	w.t.Cleanup(func() {
		h.CloseClientConnections()
		for _, server := range h.all {
			for session := range server.Sessions() {
				_ = session.Close()
			}
		}
		h.Close()
	})
	return runtime.Server{
		Name: name, URL: h.URL, AllowInsecureHTTP: true, Tokens: &w.tokens, Protocol: protocol,
		ConnectTimeout: 2 * time.Minute, DiscoveryTimeout: 2 * time.Minute,
	}
}

// boot gives a host a handler that knows no session.
func (w *usersWorld) boot(h *usersHost) {
	servers := map[string]*mcp.Server{}
	h.handler = mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		_, user := usersBearer(r.Header)
		w.mu.Lock()
		defer w.mu.Unlock()
		if servers[user] == nil {
			servers[user] = w.serverOf(h, user)
			h.all = append(h.all, servers[user])
		}
		return servers[user]
	}, &mcp.StreamableHTTPOptions{Stateless: h.protocol == "2026-07-28", PropagateRequestCancellation: true})
}

// serverOf returns a server whose one tool is named after the user. Now and then
// the tool takes the whole host down, after it has run and before it answers.
func (w *usersWorld) serverOf(h *usersHost, user string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "users", Version: "1"}, &mcp.ServerOptions{
		SupportedProtocolVersions: []string{h.protocol},
		GetSessionID: func() string {
			w.mu.Lock()
			defer w.mu.Unlock()
			id := fmt.Sprint("session-", len(w.owners))
			w.owners[id] = user
			return id
		},
	})
	server.AddTool(&mcp.Tool{Name: user, InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		token, bearer := usersBearer(req.Extra.Header)
		call := string(req.Params.Arguments)
		if bearer != user || !strings.Contains(call, user) {
			w.t.Errorf("the tool of %s got %s with the token %s", user, call, token)
		}
		w.mu.Lock()
		w.runs[call]++
		w.ran++
		w.expired[token] = w.expired[token] || w.ran%4 == 0
		restart := w.ran%150 == 0
		if restart {
			w.restarts++
			for _, host := range w.hosts {
				w.boot(host)
			}
		}
		w.mu.Unlock()
		if restart {
			for _, host := range w.hosts {
				host.CloseClientConnections()
			}
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: bearer + " ran " + call}}}, nil
	})
	return server
}

// RoundTrip counts a session from its first use to its DELETE. A connection that has
// no session counts while it holds a subscription.
func (w *usersWorld) RoundTrip(r *http.Request) (*http.Response, error) {
	id := r.Header.Get("Mcp-Session-Id")
	w.mu.Lock()
	switch _, seen := w.sessions[id]; {
	case r.Method == http.MethodDelete:
		w.sessions[id] = ""
	case id != "" && !seen:
		w.sessions[id] = r.URL.Host
	case r.Header.Get("Mcp-Method") == "subscriptions/listen":
		w.subscriptions = append(w.subscriptions, r.Context())
	}
	w.top = max(w.top, w.open())
	w.mu.Unlock()
	resp, err := w.transport.RoundTrip(r)
	if err == nil && resp.StatusCode == http.StatusNotFound {
		w.mu.Lock()
		w.lost++
		w.mu.Unlock()
	}
	return resp, err
}

func (w *usersWorld) open() int {
	w.subscriptions = slices.DeleteFunc(w.subscriptions, func(ctx context.Context) bool { return ctx.Err() != nil })
	n := len(w.subscriptions)
	for address := range maps.Values(w.sessions) {
		if address != "" {
			n++
		}
	}
	return n
}

func TestTwoHundredUsersOnSixtyFourConnections(t *testing.T) {
	const users, callsEach, connections = 200, 3, 64
	w := &usersWorld{
		t: t, hosts: map[string]*usersHost{}, transport: http.Transport{MaxIdleConnsPerHost: connections},
		expired: map[string]bool{}, owners: map[string]string{}, runs: map[string]int{}, sessions: map[string]string{},
	}
	t.Cleanup(w.transport.CloseIdleConnections)
	rt := embed(t, &runtime.Options{
		Servers: []runtime.Server{w.start("older", "2025-11-25"), w.start("modern", "2026-07-28")}, Transport: w,
		Pool: policies.Pool{MaxWait: 2 * time.Minute, ShutdownTimeout: time.Minute},
	})

	var outcomes sync.Map // the error of each call
	var all sync.WaitGroup
	for n := range users {
		all.Go(func() {
			user, server := fmt.Sprintf("user%03d", n), []string{"older", "modern"}[n%2]
			as := rt.As(auth.Account{Key: user})
			set := as.ToolSetOf(server)
			for i := range callsEach {
				if tools, err := set.Tools(t.Context()); err != nil && !errors.Is(err, runtime.Transport) {
					t.Errorf("%s has no tools: %v", user, err)
				} else if err == nil && (len(tools) != 1 || tools[0].Name != server+"__"+user) {
					t.Errorf("%s was offered %v", user, tools)
				}
				call := fmt.Sprintf(`{"id":"%s-%d"}`, user, i)
				result, err := as.Call(t.Context(), runtime.Request{Integration: server, Tool: user, Arguments: []byte(call)})
				if outcomes.Store(call, err); err == nil && result.Text != user+" ran "+call {
					t.Errorf("%s was answered %q", call, result.Text)
				}
			}
		})
	}
	all.Wait()
	check(t, rt.Close())

	w.mu.Lock()
	defer w.mu.Unlock()
	succeeded, unknown := 0, 0
	for call, outcome := range outcomes.Range {
		e, _ := outcome.(*runtime.Error)
		switch runs := w.runs[call.(string)]; {
		case outcome == nil && runs == 1:
			succeeded++
		case e != nil && e.Kind == runtime.OutcomeUnknown && e.MayHaveRun && runs <= 1:
			unknown++
		case e != nil && e.Kind == runtime.Transport && !e.MayHaveRun && runs == 0:
		default:
			t.Errorf("%s ran %d times, and gave %#v", call, runs, outcome)
		}
	}
	for _, rejection := range w.tokens.rejected {
		if key, token, _ := strings.Cut(rejection, " "); !strings.HasPrefix(token, key+"/") || !w.expired[token] {
			t.Errorf("%s was told to replace %s", key, token)
		}
	}
	t.Logf("%d calls succeeded and %d had an unknown outcome; %d restarts, %d requests on lost sessions, %d rejected tokens; at most %d sessions",
		succeeded, unknown, w.restarts, w.lost, len(w.tokens.rejected), w.top)
	if succeeded <= users*callsEach/2 {
		t.Error("most calls failed")
	}
	if unknown == 0 || w.restarts < 2 || w.lost == 0 || len(w.tokens.rejected) == 0 {
		t.Error("too little went wrong to prove anything")
	}
	if w.top > connections || w.top < connections/2 || w.open() != 0 {
		t.Errorf("%d sessions were open at once, and %d still are", w.top, w.open())
	}
}

func TestAProviderGetsTheAccountsLatestValue(t *testing.T) {
	var got atomic.Value
	tokens := &usersTokens{asked: func(account auth.Account) { got.Store(fmt.Sprint(account.Key, " ", account.Value)) }}
	rt := embed(t, &runtime.Options{Servers: usersAcme(t, tokens, mcptest.Handler(nil))})
	for _, value := range []string{"first", "second"} {
		if check(t, echo(t.Context(), rt.As(auth.Account{Key: "ann", Value: value}))); got.Load() != "ann "+value {
			t.Errorf("got %v, want %s", got.Load(), value)
		}
	}
}

func TestARejectedTokenIsInvalidatedAndRetriedOnce(t *testing.T) {
	tokens, next := &usersTokens{}, mcptest.Handler(nil)
	sent := make(chan string, 100)
	servers := usersAcme(t, tokens, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token, _ := usersBearer(r.Header); r.Header.Get("Mcp-Method") == "tools/call" {
			if sent <- token; token != "ann/token-1" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
		}
		next.ServeHTTP(w, r)
	}))
	servers[0].Protocol = "2026-07-28"
	rt := embed(t, &runtime.Options{Servers: servers})
	check(t, echo(t.Context(), rt.As(auth.Account{Key: "ann"})))
	err := echo(t.Context(), rt.As(auth.Account{Key: "bob"}))
	if e, ok := errors.AsType[*runtime.Error](err); !ok || e.Kind != runtime.Authorization || e.MayHaveRun {
		t.Errorf("with two bad tokens: %#v", err)
	}
	var got []string
	for len(sent) > 0 {
		got = append(got, <-sent)
	}
	if !slices.Equal(got, []string{"ann/token-0", "ann/token-1", "bob/token-0", "bob/token-1"}) ||
		!slices.Equal(tokens.rejected, []string{"ann ann/token-0", "bob bob/token-0"}) {
		t.Errorf("sent %q, and invalidated %q", got, tokens.rejected)
	}
}

func TestAccountsHaveSeparateLogins(t *testing.T) {
	var last atomic.Value
	next := mcptest.Handler(nil)
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(r.Header.Get("Authorization"))
		next.ServeHTTP(w, r)
	})})
	rt := embed(t, &runtime.Options{Servers: []runtime.Server{{Name: "acme", URL: issuer.Resource, AllowInsecureHTTP: true, OAuth: &auth.Server{}}}})
	ann, bob := rt.As(auth.Account{Key: "ann"}), rt.As(auth.Account{Key: "bob"})
	loggedOut := func(who string, as *runtime.Runtime) {
		t.Helper()
		if err := echo(t.Context(), as); !errors.Is(err, runtime.NotEnabled) {
			t.Errorf("%s, without a login: %v", who, err)
		}
	}
	_, err := ann.Login(t.Context(), "acme", approve)
	check(t, err, echo(t.Context(), ann))
	anns := last.Load()
	loggedOut("bob", bob)
	loggedOut("no account", rt)
	_, err = bob.Login(t.Context(), "acme", approve)
	if check(t, err, echo(t.Context(), bob)); last.Load() == anns {
		t.Error("both sent the same token")
	}
	_, err = ann.Logout(t.Context(), "acme")
	check(t, err, echo(t.Context(), bob))
	loggedOut("ann", ann)
}

func TestTheAuditIdentityIsTheAccountsKey(t *testing.T) {
	var callers []string
	rt := embed(t, &runtime.Options{
		Servers: usersAcme(t, nil, mcptest.Handler(nil)), Identity: "service",
		Audit: func(_ context.Context, entry runtime.AuditEntry) (func(runtime.AuditEntry), error) {
			if entry.Action == "call" {
				callers = append(callers, entry.Identity)
			}
			return func(runtime.AuditEntry) {}, nil
		},
	})
	check(t, echo(t.Context(), rt.As(auth.Account{Key: "ann"})), echo(t.Context(), rt), echo(t.Context(), rt.As(auth.Account{Key: "bob"})))
	if !slices.Equal(callers, []string{"ann", "service", "bob"}) {
		t.Errorf("got %q", callers)
	}
}

func TestCloseTimesOutAndCanBeCalledAgain(t *testing.T) {
	stuck, release := make(chan struct{}), make(chan struct{})
	hang := sync.OnceFunc(func() { close(stuck); <-release })
	rt := embed(t, &runtime.Options{
		Servers: usersAcme(t, &usersTokens{asked: func(auth.Account) { hang() }}, mcptest.Handler(nil)),
		Pool:    policies.Pool{ShutdownTimeout: 50 * time.Millisecond},
	})
	called := make(chan error)
	go func() { called <- echo(t.Context(), rt) }()
	<-stuck
	if err := rt.Close(); !errors.Is(err, runtime.Timeout) {
		t.Errorf("with a provider that hangs: %v", err)
	}
	if err := <-called; !errors.Is(err, runtime.Cancelled) {
		t.Errorf("the call gave %v", err)
	}
	close(release)
	err := rt.Close()
	for deadline := time.Now().Add(time.Minute); errors.Is(err, runtime.Timeout) && time.Now().Before(deadline); {
		err = rt.Close()
	}
	check(t, err)
}
