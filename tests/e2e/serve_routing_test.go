//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A linker is a server whose tool give returns a link to any URI, and which answers every read.
type linker struct {
	*mcp.Server
	asked sync.Map // the URIs that it was asked to read
}

// addLinker adds a linker that lists the URIs and templates. With none, it declares no resources.
func (u *user) addLinker(name, keys string, listed ...string) *linker {
	l, opts := &linker{}, &mcp.ServerOptions{}
	if len(listed) > 0 {
		opts.SubscribeHandler = func(context.Context, *mcp.SubscribeRequest) error { return nil }
		opts.UnsubscribeHandler = func(context.Context, *mcp.UnsubscribeRequest) error { return nil }
	}
	l.Server = mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, opts)
	for _, uri := range listed {
		if strings.Contains(uri, "{") {
			l.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: uri, Name: "t"}, nil)
		} else {
			l.AddResource(&mcp.Resource{URI: uri, Name: "r"}, nil)
		}
	}
	mcp.AddTool(l.Server, &mcp.Tool{Name: "give"}, func(_ context.Context, _ *mcp.CallToolRequest, args struct{ URI string }) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ResourceLink{URI: args.URI, Name: "link"}}}, nil, nil
	})
	l.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			read, ok := req.(*mcp.ReadResourceRequest)
			if !ok {
				return next(ctx, method, req)
			}
			l.asked.Store(read.Params.URI, true)
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: read.Params.URI, Text: name + " answers"}}}, nil
		}
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return l.Server }, nil))
	u.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	u.configureMore("[servers.%s]\nurl = %q\nallow_insecure_http = true\nprotocol = %q\n%s", name, server.URL, oldEra, keys)
	return l
}

// link returns the form in which the client gets a linker's link.
func (a *agent) link(server, uri string) string {
	a.Helper()
	return a.sees(a.call(server+"__give", `{"URI":"`+uri+`"}`), `"uri":"([^"]+)"`)
}

func TestAURIGoesToNoServerThatNeverGaveIt(t *testing.T) {
	const private = "https://files.example/report?sig=PRIVATE"
	u := newUser(t)
	u.addLinker("links", "")
	docs := u.addLinker("docs", "", "note://a", "https://docs.example/a")
	u.addLinker("shut", "exclude = ['x']", "shut://doc")
	u.configureMore(patient)
	a := u.newAgent(u.reachGateway("stdio"), oldEra, mcp.ClientOptions{})
	a.tools()
	u.sees(a.read(private), "error: .*no server is known")
	u.sees(a.call("read_resource", `{"uri":"`+a.link("links", private)+`"}`), "links answers")
	u.sees(a.read(a.link("links", "file:///tmp/private")), "links answers")
	u.sees(a.read("shut://private/doc"), "error: .*denied")
	u.sees(a.read("other://private"), "error: .*no server is known")
	docs.asked.Range(func(uri, _ any) bool {
		t.Errorf("docs was sent %s", uri)
		return true
	})
	u.sees(a.read(a.link("links", "https://docs.example/a")), "docs answers")
	for _, uri := range []string{"note://unlisted", "docs://unlisted", a.link("docs", "odd://given")} {
		u.sees(a.read(uri), "docs answers")
	}
}

func TestTheOnlyServerGetsAnyURIButAStrangersWebLink(t *testing.T) {
	u := newUser(t)
	u.addLinker("links", "")
	u.configureMore(patient)
	a := u.newAgent(u.reachGateway("stdio"), oldEra, mcp.ClientOptions{})
	u.sees(a.tools(), "!read_resource")
	u.sees(a.read("any://thing"), "links answers")
	u.sees(a.read("HTTPS://files.example/x"), "error: .*no server is known")
	u.sees(a.read(a.link("links", "https://files.example/x")), "links answers")
	u.await("a notice of the new tool", func() bool { return a.changes.Load() > 0 })
	u.sees(a.tools(), "read_resource")
}

func TestURIsDoNotDependOnAListingOfTools(t *testing.T) {
	u := newUser(t)
	u.addLinker("links", "")
	u.addLinker("docs", "", "note://a")
	u.configureMore(patient)
	a := u.newAgent(u.reachGateway("stdio"), oldEra, mcp.ClientOptions{})
	u.sees(a.resources(), "^note://a $")
	u.sees(a.read("ui://unlisted"), "docs answers")
}

func TestWebAndFileLinksStayUsable(t *testing.T) {
	u := newUser(t)
	u.addLinker("one", "", "note://a", "file:///readme", "https://one.example/doc/{id}")
	u.addLinker("two", "", "note://a", "file:///readme")
	u.configureMore(patient)
	a := u.newAgent(u.reachGateway("stdio"), newEra, mcp.ClientOptions{})
	for _, c := range [][3]string{
		{"one", "https://code.example/pull/1", ""},
		{"two", "https://code.example/pull/2", ""},
		{"one", "file:///tmp/x.png", ""},
		{"two", "file:///tmp/x.png", "mcprt://two/"}, // the same path on another machine
		{"one", "file:///readme", "mcprt://one/"},
		{"one", "https://one.example/doc/7", "mcprt://one/"},
	} {
		if got := a.link(c[0], c[1]); got != c[2]+c[1] {
			t.Errorf("%s of %s became %s", c[1], c[0], got)
		}
		u.sees(a.read(c[2]+c[1]), c[0]+" answers")
	}
}

func TestNoticesPassOnlyWhatMayBeRead(t *testing.T) {
	u := newUser(t)
	u.env = []string{"BOB=bob-token"}
	part := u.addLinker("part", "resources = ['a://doc', 'a://doc/open']", "a://doc")
	other := u.addLinker("other", "", "b://doc")
	u.configureMore(patient + "[gateway.clients.bob]\ntoken_env = 'BOB'\nallow = ['part__*', 'other__*']")
	var told sync.Map
	a := u.newAgent(u.serveHTTP().as("bob-token").transport(), oldEra, mcp.ClientOptions{
		ResourceUpdatedHandler: func(_ context.Context, req *mcp.ResourceUpdatedNotificationRequest) { told.Store(req.Params.URI, true) },
	})
	// The SDK reports a URI only to those who have subscribed to exactly that, so _meta carries the part's URI.
	for _, l := range []*linker{part, other} {
		l.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if p, ok := req.GetParams().(*mcp.ResourceUpdatedNotificationParams); ok {
					p.URI = p.Meta["part"].(string)
				}
				return next(ctx, method, req)
			}
		})
	}
	report := func(l *linker, uri, part string) bool {
		u.check(l.ResourceUpdated(u.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri, Meta: mcp.Meta{"part": uri + part}}))
		_, arrived := told.Load(uri + part)
		return arrived
	}
	u.check(a.Subscribe(u.Context(), &mcp.SubscribeParams{URI: "a://doc"}))
	u.check(a.Subscribe(u.Context(), &mcp.SubscribeParams{URI: "b://doc"}))
	u.await("a notice", func() bool { return report(part, "a://doc", "") })
	report(part, "a://doc", "/secret")
	u.await("a later notice", func() bool { return report(part, "a://doc", "/open") })

	u.await("the other's notice", func() bool { return report(other, "b://doc", "") })
	u.reconfigure("'other__*'", "'other__give'")
	u.await("the edit", func() bool { return strings.Contains(a.read("mcprt://other/b://doc"), "closed") })
	report(other, "b://doc", "/secret")
	for range 3 {
		told.Delete("a://doc")
		u.await("a later notice", func() bool { return report(part, "a://doc", "") })
	}
	for _, uri := range []string{"a://doc/secret", "b://doc/secret"} {
		if _, arrived := told.Load(uri); arrived {
			t.Errorf("the client was told of %s", uri)
		}
	}
}

// addModern adds a 2026-07-28 server. answer returns the members of a list's result, or "" to refuse the cursor.
func (u *user) addModern(name string, answer func(method string, cursor *string) string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     json.RawMessage
			Method string
			Params struct{ Cursor *string }
		}
		_ = json.NewDecoder(r.Body).Decode(&req)
		members := `"supportedVersions":["` + newEra + `"],"capabilities":{"tools":{},"resources":{}}`
		if req.Method != "server/discover" {
			members = answer(req.Method, req.Params.Cursor)
		}
		w.Header().Set("Content-Type", "application/json")
		if members == "" {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"bad cursor"}}`, req.ID)
			return
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","ttlMs":0,"cacheScope":"private",%s}}`, req.ID, members)
	}))
	u.Cleanup(server.Close)
	u.configureMore("[servers.%s]\nurl = %q\nallow_insecure_http = true", name, server.URL)
}

func TestAnEmptyCursorEndsAListOnlyIfTheServerMeansThat(t *testing.T) {
	const first = `"resources":[{"uri":"x://1","name":"r"}],"nextCursor":"more"`
	for name, c := range map[string][2]string{
		"goes on":     {`"resources":[{"uri":"x://3","name":"r"}]`, "x://3 "},
		"refuses":     {"", ""},
		"starts over": {first, ""},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.addModern("acme", func(method string, cursor *string) string {
				switch {
				case method != "resources/list":
					return `"resourceTemplates":[]`
				case cursor == nil:
					return first
				case *cursor == "more":
					return `"resources":[{"uri":"x://2","name":"r"}],"nextCursor":""`
				}
				return c[0]
			})
			u.configureMore(patient)
			u.sees(u.newAgent(u.reachGateway("stdio"), oldEra, mcp.ClientOptions{}).resources(), "^x://1 x://2 "+c[1]+"$")
			if printed, want := u.run("resources", "acme"), strings.Count("x://1 x://2 "+c[1], "x://"); strings.Count(printed, "x://") != want {
				t.Errorf("want %d resources in:\n%s", want, printed)
			}
		})
	}
}

func TestALateListingThatFindsNothingNewStartsNoOther(t *testing.T) {
	u := newUser(t)
	var slow atomic.Bool
	var listings atomic.Int32
	release := make(chan struct{})
	defer close(release)
	u.addModern("acme", func(string, *string) string {
		if slow.Load() {
			listings.Add(1)
			<-release
		}
		return `"tools":[{"name":"one","inputSchema":{"type":"object"}}]`
	})
	u.configureMore("[gateway]\nlist_timeout = '50ms'")
	a := u.newAgent(u.reachGateway("stdio"), oldEra, mcp.ClientOptions{})
	u.await("the tool", func() bool { return strings.Contains(a.tools(), "acme__one") })
	slow.Store(true)
	u.sees(a.tools(), "acme__one")
	for range 10 { // a command takes longer than the gateway would to list again
		select {
		case release <- struct{}{}:
		default:
		}
		u.run("list")
		u.run("list")
	}
	if n := listings.Load(); n > 2 {
		t.Errorf("an idle gateway has listed the tools %d times", n)
	}
}

func TestAnAllowedToolsAppCanBeRead(t *testing.T) {
	u := newUser(t)
	u.addNamed("part", "http whole=part", "exclude = ['touch']")
	u.addNamed("denied", "http whole=denied", "")
	u.addNamed("hidden", "http whole=hidden", "exclude = ['show']")
	u.addNamed("named", "http whole=named", "resources = ['note://*']")
	u.configureMore(patient)
	a := u.newAgent(u.serveHTTP("--deny", "denied.touch").transport(), oldEra,
		mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{Extensions: map[string]any{"io.modelcontextprotocol/ui": map[string]any{}}}})
	for _, name := range []string{"part", "denied"} {
		u.sees(a.read(u.sees(shown(a.ListTools(u.Context(), nil)), `"resourceUri":"(ui://mcprt/`+name+`/view)"`)), name+" has ui://view")
		u.sees(a.read("ui://mcprt/"+name+"/other")+a.read("mcprt://"+name+"/note://all/1"), "denied: .*denied: ")
	}
	u.sees(a.read("ui://mcprt/hidden/view")+a.read("ui://mcprt/named/view"), "denied: .*denied: ")
}

func TestReadOnlyKeepsResourcesAndPromptsAndWhatIsClosedIsLogged(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"open", "shut", "denied"} {
		u.addNamed(name, "http whole="+name, map[string]string{"shut": "exclude = ['touch']"}[name])
	}
	u.run("tools", "denied")
	u.configureMore(patient)
	g := u.serveHTTP("--read-only", "--deny", "denied.touch")
	a := u.newAgent(g.transport(), oldEra, mcp.ClientOptions{})
	u.sees(a.resources()+shown(a.ListPrompts(u.Context(), nil)), "note://all/1.*open__Greet", "!shut|denied")
	u.sees(a.read("note://all/1")+a.prompt("open__Greet"), "open has.*open greets")
	u.sees(g.logged(), `resources of shut.*set resources = `, `prompts of shut.*set prompts = `, `prompts of denied.*denied__\*`, "!of open")
}
