//go:build unix

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/internal/testbed/oidctest"
)

// A site is two replicas on one home, with a server called acme that needs a login.
type site struct {
	*account
	teamGateway
	replicas [2]*gateway
	turn     atomic.Int32
}

// newSite takes more keys of acme's entry, and more tables.
func newSite(t *testing.T, more string) (*user, *site) {
	a := newAccount(t, oauthtest.Options{}, "modern-only", "--oauth")
	a.configureMore("%s\n[servers.secret]\nurl = %q\noauth = true\nallow_insecure_http = true", more, a.Resource)
	s := &site{account: a, teamGateway: a.serveTeam("groups.eng.allow = ['acme__*']\ngroups.ops.allow = ['secret__*', 'linear__*']")}
	a.reconfigure("client_id = 'mcprt'", "client_id = 'mcprt', client_secret = '"+oidctest.ClientSecret+"'")
	s.replicas = [2]*gateway{s.gateway, a.startHTTP()}
	return a.user, s
}

// RoundTrip stands for a proxy that has no affinity.
func (s *site) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := req.Clone(req.Context())
	if req.URL.Scheme+"://"+req.URL.Host == teamURL {
		replica, _ := url.Parse(s.replicas[s.turn.Add(1)%2].url)
		sent.URL.Scheme, sent.URL.Host = replica.Scheme, replica.Host
	}
	return http.DefaultTransport.RoundTrip(sent)
}

// A browser keeps cookies, and follows no redirect by itself.
type browser struct {
	*user
	client *http.Client
	header http.Header // of the last response
}

func (s *site) newBrowser() *browser {
	jar, _ := cookiejar.New(nil)
	return &browser{user: s.user, client: &http.Client{Transport: s, Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

// request returns the status and the body.
func (b *browser) request(method, address, form string, headers ...string) string {
	b.Helper()
	if strings.HasPrefix(address, "/") {
		address = teamURL + address
	}
	req, err := http.NewRequestWithContext(b.Context(), method, address, strings.NewReader(form))
	b.check(err)
	headers = append([]string{"Accept", "text/html", "Content-Type", "application/x-www-form-urlencoded"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := b.client.Do(req)
	b.check(err)
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	b.header = resp.Header
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

func (b *browser) get(address string) string { return b.request(http.MethodGet, address, "") }

func (b *browser) formToken() string { return b.sees(b.get("/"), `name="csrf" value="(.+?)"`) }

func (b *browser) post(path, form string) string {
	return b.request(http.MethodPost, path, form+"&csrf="+b.formToken(), "Origin", teamURL)
}

// next returns where the last response leads.
func (b *browser) next() string {
	return cmp.Or(b.header.Get("Location"), strings.TrimPrefix(b.header.Get("Refresh"), "0; url="))
}

// beginSignIn returns the address to which the issuer sends the browser back.
func (b *browser) beginSignIn(subject, next string) string {
	b.request(http.MethodPost, "/signin", "next="+url.QueryEscape(next), "Origin", teamURL)
	b.get(b.next() + "&login_hint=" + subject)
	return b.next()
}

func (s *site) signIn(subject string, groups ...string) *browser {
	s.issuer.Enrol(subject, oidctest.Claims{"email": subject + "@acme.example", "groups": groups})
	b := s.newBrowser()
	b.sees(b.get(b.beginSignIn(subject, "/")), "^303")
	return b
}

// consent returns the address to which acme's issuer sends the browser back.
func (b *browser) consent() string {
	b.sees(b.post("/connect", "server=acme"), "^200")
	b.get(b.next())
	return b.next()
}

func (b *browser) connect() { b.sees(b.get(b.consent()), "^303") }

const loginLink = `(https://mcp.acme.example/connect\?server=acme(?:&|\\u0026)for=\w+)`

func (u *user) linkIn(text string) string {
	u.Helper()
	return strings.ReplaceAll(u.sees(text, loginLink), `\u0026`, "&")
}

// endSignInsIn changes how long the sign-ins of the only person have left.
func (u *user) endSignInsIn(left time.Duration) {
	files, _ := filepath.Glob(filepath.Join(u.home, "gateway", "state", "browsers-*", "*.json"))
	record, err := os.ReadFile(files[0])
	u.check(err)
	expires := `"expires":"` + time.Now().Add(left).Format(time.RFC3339)
	u.write(strings.TrimPrefix(files[0], u.home), regexp.MustCompile(`"expires":"[^"]+`).ReplaceAllString(string(record), expires))
}

func TestASignInBelongsToOneBrowserAndEnds(t *testing.T) {
	u, s := newSite(t, "")
	s.issuer.Enrol("ada", oidctest.Claims{"email": "ada@acme.example", "groups": "eng"})
	ada, other := s.newBrowser(), s.newBrowser()
	u.sees(ada.get("/tokens"), `name="next" value="/tokens"`, "!Sign out", "!<script|style=")
	u.sees(fmt.Sprint(ada.header), "default-src 'none'", "frame-ancestors 'none'", "no-store", `Referrer-Policy:\[same-origin`)
	callback := ada.beginSignIn("ada", "/tokens")
	u.sees(other.get(callback), "^400")
	other.beginSignIn("ada", "/")
	u.sees(other.get(callback)+other.get("/"), "^400", "!Sign out")
	ada.get(callback)
	cookie := u.sees(strings.Join(ada.header["Set-Cookie"], "\n"), `(__Host-mcprt-session=[^;]+); Path=/; Max-Age=28800; HttpOnly; Secure; SameSite=Lax`)
	u.sees(ada.next(), "^"+teamURL+"/tokens$")
	u.sees(ada.get("/")+ada.get("/"), "ada@acme.example.*ada@acme.example", "Connect acme", "!secret", "!in no group")

	for _, outside := range []string{"//other.example", "https://other.example", `/\other.example`, ".other.example", "@other.example", "/\r\nX: y"} {
		other.get(other.beginSignIn("ada", outside))
		u.sees(other.next(), "^"+teamURL+"/$")
	}
	refused := s.newBrowser()
	u.sees(refused.get(refused.beginSignIn("ada", "/")+"&error=<b>no"), "^403.*&lt;b&gt;no")

	u.sees(ada.request(http.MethodPost, "/mcp", "{}")+ada.request(http.MethodPost, "/", "{}"), "^401.*401")
	bearer := s.person("ada", "eng")
	u.sees(s.newBrowser().request(http.MethodGet, "/tokens", "", "Authorization", "Bearer "+bearer.token), "!ada@")
	bearer.url = strings.TrimSuffix(bearer.url, "mcp")
	u.sees(bearer.list(), "^200.*read_result")

	u.sees(ada.post("/signout", ""), "^303")
	u.sees(s.newBrowser().request(http.MethodGet, "/", "", "Cookie", cookie), "!ada@")
	u.sees(other.get("/"), "ada@")
	u.endSignInsIn(-time.Second)
	u.sees(other.get("/"), "!ada@")

	u.sees(s.signIn("cy", "sales").get("/"), "in no group", "!Connect acme")
	u.sees(s.signIn("di", "ops").get("/"), "Connect secret", "!Connect acme")
}

func TestAGatewayWithoutAnIssuerHasNoPages(t *testing.T) {
	u := newUser(t)
	b := &browser{user: u, client: http.DefaultClient}
	u.sees(b.get(strings.TrimSuffix(u.serveHTTP().url, "mcp")), "^404.*no pages")
}

func TestNoPageChangesAnythingForAnotherSite(t *testing.T) {
	u, s := newSite(t, "")
	u.configureMore("origins = ['https://app.acme.example']")
	ada, bobsToken := s.signIn("ada", "eng"), s.signIn("bob", "eng").formToken()
	for _, path := range []string{"/signout", "/connect", "/disconnect", "/tokens", "/tokens/revoke", "/approvals"} {
		for _, c := range [][2]string{{teamURL, ""}, {teamURL, bobsToken}, {"https://app.acme.example", ada.formToken()}, {"null", ada.formToken()}, {"", ada.formToken()}} {
			u.sees(ada.request(http.MethodPost, path, "server=acme&label=x&days=1&serial=0&csrf="+c[1], "Origin", c[0]), "^403")
		}
	}
	u.sees(ada.request(http.MethodPost, "/signin", "", "Origin", "https://app.acme.example"), "^403")
	u.sees(ada.request(http.MethodGet, "/tokens", "", "Origin", "https://app.acme.example")+fmt.Sprint(ada.header), "!Access-Control", "!Revoke")
}

func TestALinkConnectsOnlyItsOwnPerson(t *testing.T) {
	u, s := newSite(t, "")
	ada, bob, adas, bobs := s.signIn("ada", "eng"), s.signIn("bob", "eng"), s.person("ada", "eng"), s.person("bob", "eng")
	link := u.linkIn(adas.call("acme__whoami", "{}"))
	u.sees(adas.list(), `"log_in".*"enum":\["acme"\]`)
	for _, said := range []string{adas.rpc("server/discover", ""), adas.call("log_in", `{"server":"acme"}`)} {
		u.sees(u.linkIn(said), regexp.QuoteMeta(link))
	}
	u.sees(adas.call("log_in", `{"server":"secret"}`), "invalid_arguments")
	u.sees(bob.get(link), "^403.*made for someone else", "!Connect acme", "!ada@")
	u.sees(ada.get(link), "^200.*Connect acme")
	u.sees(ada.post("/connect", "server=secret")+ada.post("/disconnect", "server=secret"), "^400.*400")
	if n := s.Count("register") + s.Count("authorize"); n != 0 {
		t.Errorf("the issuer has had %d requests before any login began", n)
	}

	u.sees(bob.get(ada.consent()), "^400.*someone else began it")
	ada.post("/connect", "server=acme")
	bob.get(ada.next()) // Bob consents at an address that Ada began
	u.sees(bob.get(bob.next()), "^400")
	u.sees(adas.call("acme__whoami", "{}")+bobs.call("acme__whoami", "{}"), `!"isError":false`)

	agent := u.newAgent(adas.transport(), oldEra, mcp.ClientOptions{})
	u.sees(agent.tools(), "log_in")
	callback := ada.consent()
	u.sees(ada.get(callback)+ada.get(callback), "^303.*400")
	u.await("word of the login", func() bool { return agent.changes.Load() > 0 })
	u.sees(agent.tools(), "acme__whoami", "!log_in")
	u.sees(s.replicas[1].as(adas.token).call("acme__whoami", "{}")+adas.call("log_in", `{"server":"acme"}`), `"isError":false.*is logged in`)
	u.sees(bobs.call("acme__whoami", "{}"), "not_enabled", loginLink)
	u.sees(ada.get("/calls"), "acme.whoami")
	u.sees(bob.get("/calls"), "!>ok<")

	changes := agent.changes.Load()
	u.sees(ada.post("/disconnect", "server=acme"), "^303")
	u.await("word of the logout", func() bool { return agent.changes.Load() > changes })
	u.sees(adas.call("acme__whoami", "{}"), loginLink)

	ada.connect()
	u.sees(adas.call("acme__whoami", "{}"), `"isError":false`)
	s.EndGrants()
	s.EndAccess()
	u.sees(adas.call("acme__whoami", "{}"), loginLink)
}

func TestAClientIsAskedToOpenTheLink(t *testing.T) {
	u, s := newSite(t, "")
	opens := func(action string, links chan string) mcp.ClientOptions {
		return mcp.ClientOptions{
			Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
			ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				links <- req.Params.URL
				return &mcp.ElicitResult{Action: action}, nil
			},
		}
	}
	links, ada, adas := make(chan string, 8), s.signIn("ada", "eng"), s.person("ada", "eng")
	_, err := u.newAgent(adas.transport(), oldEra, opens("accept", links)).CallTool(t.Context(), &mcp.CallToolParams{Name: "acme__whoami"})
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || refusal.Code != mcp.CodeURLElicitationRequired {
		t.Fatalf("got %v", err)
	}
	u.sees(string(refusal.Data), loginLink, "elicitationId")

	u.sees(u.newAgent(adas.transport(), newEra, opens("decline", links)).call("acme__whoami", "{}"), "not_enabled", loginLink)
	u.sees(<-links, loginLink)

	agent := u.newAgent(adas.transport(), newEra, opens("accept", links))
	for range 2 { // the second time, the login has ended at the issuer
		done := make(chan string, 1)
		go func() {
			result, err := agent.CallTool(t.Context(), &mcp.CallToolParams{Name: "acme__whoami"})
			text, _ := json.Marshal(result)
			done <- fmt.Sprint(string(text), err)
		}()
		select {
		case link := <-links:
			u.sees(ada.get(link), "Connect acme")
		case early := <-done:
			t.Fatalf("no link came before %s", early)
		}
		ada.connect()
		u.sees(<-done, "<nil>$", `!"isError":true`)
		s.EndGrants()
		s.EndAccess()
	}
}

// Without a login, no request goes to the service.
func TestABuiltInServiceLeadsAPersonToItsLink(t *testing.T) {
	u, s := newSite(t, "")
	di := s.person("di", "ops")
	u.sees(di.list(), `"enum":\["linear","secret"\]`)
	u.sees(di.call("linear__list_all_issues", "{}"), `not_enabled.*/connect\?server=linear`)
	u.sees(s.logged(), "!not logged in")
}

func TestAPersonalTokenIsShownOnce(t *testing.T) {
	u, s := newSite(t, "")
	ada, bob := s.signIn("ada", "eng"), s.signIn("bob", "eng")
	const form = "serial=0&days=30&label=<i>laptop"
	token := u.sees(ada.post("/tokens", form), "^200", "&lt;i&gt;laptop", "!<i>", `(mcprt_p_\w+)`)
	u.sees(ada.post("/tokens", form), "^409", "!mcprt_p_", "!Revoke<.*Revoke<")
	u.sees(ada.post("/tokens", "serial=1&days=366&label=x")+ada.post("/tokens", "serial=2&days=1&label="), "^400.*within a year.*400.*label must")
	page := ada.get("/tokens")
	id := u.sees(html.UnescapeString(page), "!mcprt_p_", `"url": "`+teamURL+`/mcp"\n`, "bearer_token_env_var", `name="id" value="(\w+)"`)
	for _, snippet := range regexp.MustCompile(`(?s)<pre tabindex="0">(\{.*?)</pre>`).FindAllStringSubmatch(page, -1) {
		if text := html.UnescapeString(snippet[1]); !json.Valid([]byte(text)) {
			t.Errorf("this is not JSON: %s", text)
		}
	}
	u.sees(bob.post("/tokens/revoke", "id="+id), "^400")
	u.sees(s.as(token).list()+s.replicas[1].as(token).list(), "^200.*200")
	u.sees(ada.post("/tokens/revoke", "id="+id), "^303")
	u.await("the revocation", func() bool {
		return strings.HasPrefix(s.as(token).list(), "401") && strings.HasPrefix(s.replicas[1].as(token).list(), "401")
	})
}

func TestATokenNeedsARecentSignIn(t *testing.T) {
	u, s := newSite(t, "")
	ada := s.signIn("ada", "eng")
	cookie, _, _ := strings.Cut(u.sees(strings.Join(ada.header["Set-Cookie"], "\n"), `(__Host-mcprt-session=.+)`), ";")
	const form = "serial=0&days=30&label=laptop"
	u.endSignInsIn(8*time.Hour - 11*time.Minute)
	u.sees(ada.get("/tokens"), "Sign in again", "!Make token")
	u.sees(ada.post("/tokens", form), "^403", "!mcprt_p_")
	ada.get(ada.beginSignIn("ada", "/tokens"))
	u.sees(ada.post("/tokens", form), "^200.*mcprt_p_")
	u.sees(s.newBrowser().request(http.MethodGet, "/", "", "Cookie", cookie), "!ada@")
}

func TestAPersonAnswersOnlyTheirOwnApprovals(t *testing.T) {
	u, s := newSite(t, "confirm = ['echo']")
	ada, bob, adas := s.signIn("ada", "eng"), s.signIn("bob", "eng"), s.person("ada", "eng")
	ada.connect()
	call := func() string { return adas.rpcWithoutForms("acme__echo", "{\"text\":\"<img src=x>a\u200bb\"}") }
	u.sees(call(), "yet to approve", "on the gateway's page", "!https:|mcprt approve")
	waiting := func() string {
		return u.sees(ada.get("/approvals"), "call acme.echo", `&lt;img src=x&gt;a\\u200bb`, "!<img", `name="id" value="(\w+)"`)
	}
	id := waiting()
	u.sees(bob.get("/approvals")+bob.post("/approvals", "answer=approved&id="+id), "Nothing waits.*400")
	u.sees(ada.post("/approvals", "answer=denied&id="+id)+call(), "^303.*yet to approve")
	u.sees(ada.post("/approvals", "answer=approved&id="+waiting())+call()+call(), `^303.*"isError":false.*yet to approve`)
	if n := mcptest.Count(u.journal, "tools/call echo"); n != 1 {
		t.Errorf("the tool ran %d times", n)
	}
}
