//go:build unix

package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/gateway/identity"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/internal/testbed/oidctest"
	"github.com/mcprt/mcprt/state"
)

const teamURL = "https://mcp.acme.example"

// A teamGateway is a gateway with an issuer.
type teamGateway struct {
	*gateway
	issuer *oidctest.Issuer
}

// serveTeam takes more keys of [gateway], and its groups.
func (u *user) serveTeam(keys string) teamGateway {
	u.Helper()
	issuer := oidctest.New()
	u.Cleanup(issuer.Close)
	u.configureMore(patient+"public_url = %q\noidc = { issuer = %q, client_id = 'mcprt' }\n%s", teamURL, issuer.URL, keys)
	return teamGateway{u.startHTTP(), issuer}
}

func (t teamGateway) person(subject string, groups ...string) *gateway {
	return t.as(t.issuer.AccessToken(teamURL+"/mcp", subject, groups...))
}

func (g *gateway) challenge() string {
	resp, err := g.open(g.Context(), http.MethodPost, "{}")
	g.check(err)
	defer resp.Body.Close()
	return resp.Header.Get("WWW-Authenticate")
}

func TestATeamsGatewayIsAResourceServer(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	earlier := strings.TrimSpace(u.run("serve", "--print-token"))
	g := u.serveTeam("groups.eng.allow = ['acme__*']")
	const metadata = "/.well-known/oauth-protected-resource"
	u.sees(g.challenge(), `resource_metadata="`+teamURL+metadata+`/mcp"`, "!error")
	u.sees(g.as(earlier).challenge(), `error="invalid_token"`, "resource_metadata")
	u.sees(u.fails("serve", "--print-token"), "no default token", "client add")
	for _, path := range []string{metadata, metadata + "/mcp"} {
		at := g.as("")
		at.url = strings.TrimSuffix(g.url, "/mcp") + path
		u.sees(at.send(http.MethodGet, ""), `^200.*"resource":"`+teamURL+`/mcp","authorization_servers":\["`+g.issuer.URL)
	}

	ada := g.person("ada", "eng")
	g.issuer.Down.Store(true)
	u.sees(ada.list(), "^503")
	g.issuer.Down.Store(false)
	u.await("the issuer's keys", func() bool { return strings.HasPrefix(ada.list(), "200") })
	u.sees(ada.list("Host", "mcp.acme.example", "Origin", teamURL), "acme__echo")
	u.sees(ada.call("acme__echo", "{}")+g.person("bob", "eng").call("acme__echo", "{}"), `"isError":false.*"isError":false`)
	account := u.sees(u.run("audit", "--json", "--identity", "ada@acme.example"), "!bob@", `"identity":"(user:\w+) ada@acme.example"`)
	renamed := g.as(g.issuer.Sign("at+jwt", oidctest.Claims{"aud": teamURL + "/mcp", "sub": "ada", "email": "lovelace@acme.example", "groups": "eng"}))
	u.sees(renamed.call("acme__echo", "{}"), `"isError":false`)
	u.sees(u.run("audit", "--json", "--identity", account), "ada@", "lovelace@", "!bob@")
	journal, _ := os.ReadFile(u.journal)
	u.sees(g.logged()+u.run("audit", "--json")+string(journal), "!"+ada.token[len(ada.token)-40:])
}

func TestMistakesInATeamsSettingsNameTheFix(t *testing.T) {
	u := newUser(t)
	for keys, want := range map[string]string{
		"oidc.issuer = 'https://login.acme.example'": "public_url = ",
		"oidc.client_id = 'mcprt'":                   "issuer = ",
		"oidc.issuer = 'http://login.acme.example'":  "https address",
		"public_url = 'https://acme.example/mcp'":    "without a path",
		"groups.eng.rate = '600'":                    "600/m",
		"groups.eng.deny = ['acme.delete']":          "notes__",
		"groups.eng.denny = []":                      "deny",
	} {
		u.write("config.toml", "[gateway]\n"+keys)
		u.sees(u.fails("client", "list"), want)
	}
}

func TestGroupsGiveRightsAndRates(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	g := u.serveTeam(`[gateway.groups]
"/eng/Platform" = { allow = ["acme__echo", "acme__slow"] }
"Site Reliability" = { allow = ["acme__big"] }
interns = { deny = ["*__slow"] }
metered = { allow = ["acme__echo"], rate = "3/d" }`)
	u.sees(g.person("ada", "/eng/Platform", "Site Reliability", "interns").list(), "acme__echo", "acme__big", "!acme__slow")
	nobody := g.person("ada", "sales")
	u.sees(nobody.list(), `"tools":\[\]`)
	u.sees(nobody.rpc("prompts/list", "")+nobody.rpc("resources/list", "")+nobody.rpc("server/discover", ""), "!acme")
	u.sees(nobody.call("acme__echo", "{}"), "-32602")

	ada := g.person("ada", "/eng/Platform")
	a := u.newAgent(ada.transport(), oldEra, mcp.ClientOptions{})
	u.sees(a.tools(), "acme__slow")
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	u.sees(nobody.send(http.MethodPost, ping, "Mcp-Session-Id", a.ID()), "^404")
	u.sees(g.person("bob", "/eng/Platform").send(http.MethodPost, ping, "Mcp-Session-Id", a.ID()), "^404")
	u.sees(g.person("ada", "/eng/Platform").send(http.MethodPost, ping, "Mcp-Session-Id", a.ID()), "^200")
	u.reconfigure(`, "acme__slow"`, "")
	u.await("word of the narrowing", func() bool { return a.changes.Load() > 0 })
	u.sees(a.tools(), "acme__echo", "!acme__slow")

	replica := teamGateway{u.startHTTP(), g.issuer}
	for _, at := range []teamGateway{g, replica, g} {
		u.sees(at.person("cy", "metered").call("acme__echo", "{}"), `"isError":false`)
	}
	u.sees(replica.person("cy", "metered", "/eng/Platform").call("acme__echo", "{}"), "capacity: .*rate of 3/d calls; try again in")
	u.sees(g.person("di", "metered").call("acme__echo", "{}"), `"isError":false`)

	u.reconfigure("interns = { deny", "interns = { denny")
	u.sees(ada.list(), "^503")
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	u := newUser(t)
	g := u.serveTeam("")
	session := u.sees(g.person("ada").send(http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`), `^200 (\w+)`)
	late := g.as(g.issuer.Sign("at+jwt", oidctest.Claims{"aud": teamURL + "/mcp", "sub": "ada", "exp": time.Now().Unix() - 27}))
	u.sees(late.send(http.MethodGet, "", "Mcp-Session-Id", session), "^(200|401)") // it returns once the stream has ended
	u.sees(late.list(), "^401.*expired")
}

func TestAWaitingCallEndsWithItsCallersRights(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	u.configureMore("confirm = ['echo']")
	g := u.serveTeam("groups.eng.allow = ['acme__echo']")
	a := u.newAgent(g.person("ada", "eng").transport(), oldEra, mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			u.reconfigure("['acme__echo']", "['acme__big']")
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
		},
	})
	u.sees(a.call("acme__echo", "{}"), "rights have changed")
	journal, _ := os.ReadFile(u.journal)
	u.sees(string(journal), "!tools/call")
}

func TestAddedClientsWorkOnEveryReplicaUntilRemoved(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	u.configureMore(patient)
	g, replica := u.serveHTTP(), u.serveHTTP()
	printed, err := u.command("client", "add", "ci").Output()
	u.check(err)
	token := u.sees(string(printed), `^(mcprt_\w+)\n$`)
	u.sees(g.as(token).call("acme__echo", "{}")+replica.as(token).call("acme__echo", "{}"), `"isError":false.*"isError":false`)
	u.sees(u.run("audit", "--json", "--identity", "client:ci"), `"tool":"echo"`)
	u.sees(u.run("client", "list"), "ci +added", "!"+token)
	u.sees(u.fails("client", "add", "ci")+u.fails("client", "add", "x", "--group", "eng")+u.fails("client", "remove", "cj"), "already", `no group named "eng"`, `no client named "cj"`)
	files, _ := filepath.Glob(filepath.Join(u.home, "gateway", "state", "clients-*", "*.json"))
	record, err := os.ReadFile(files[0])
	u.check(err)
	u.sees(string(record), `"version":1`, "!"+token[len(token)-20:])

	u.write(strings.TrimPrefix(files[0], u.home), "damaged")
	u.sees(u.serveHTTP().as(token).list(), "^503")
	u.write(strings.TrimPrefix(files[0], u.home), string(record))

	go replica.as(token).call("acme__slow", `{"ms":600000}`)
	u.awaitJournal("tools/call slow")
	u.run("client", "remove", "ci")
	u.awaitJournal("cancelled")
	u.sees(replica.as(token).list(), "^401")

	groupless := u.sees(u.run("client", "add", "old"), `(mcprt_\w+)`)
	u.configureMore("[gateway.groups.eng]\nallow = ['acme__echo']")
	u.sees(g.as(groupless).list(), `"tools":\[\]`)
	u.sees(u.fails("client", "add", "ci"), "--group")
	u.sees(g.as(u.sees(u.run("client", "add", "ci", "--group", "eng"), `(mcprt_\w+)`)).list(), "acme__echo", "!acme__big")
}

func TestAnAddedClientInheritsNoLogin(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "modern-only", "--oauth")
	g := a.serveHTTP()
	add := func() *gateway { return g.as(a.sees(a.run("client", "add", "ci"), `(mcprt_\w+)`)) }
	ci := add()
	a.gets(0, "client ci alone", "login acme --client ci")
	a.sees(ci.call("acme__whoami", "{}"), redactedToken)
	a.run("client", "remove", "ci")
	a.sees(add().call("acme__whoami", "{}"), `not_enabled: .*run: mcprt login acme --client ci"`)
}

func TestAPersonSeesNothingOfTheMachine(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "modern-only", "--oauth")
	a.configureMore("[servers.gone]\ncommand = '/opt/private/server'\n[servers.unset]\ncommand = '${PRIVATE_UNSET}'\n[servers.dies]\ncommand = '/bin/sh'\nargs = ['-c', 'echo /opt/private >&2']")
	g := a.serveTeam("groups.eng.allow = ['*']")
	ada := g.person("ada", "eng")
	said := ada.call("acme__whoami", "{}") + ada.call("gone__x", "{}") + ada.call("unset__x", "{}") + ada.call("dies__x", "{}") + ada.list() + ada.rpc("resources/read", `"uri":"x://y",`, "Mcp-Name", "x://y")
	a.sees(said, "log in to acme", "!/opt/|PRIVATE_|mcprt login|run: |config.toml|"+a.home)
	a.sees(g.logged(), "/opt/private/server", "PRIVATE_UNSET is not set", "!(?s)PRIVATE_UNSET is not set.*PRIVATE_UNSET is not set")
}

func TestAnOperatorRevokesPersonalTokens(t *testing.T) {
	u := newUser(t)
	u.add("stdio")
	g := u.serveTeam("groups.eng.allow = ['acme__*']")
	settings, err := config.LoadGateway(u.home, "")
	u.check(err)
	pages := identity.New(state.NewFileStore(settings.Directory), http.DefaultTransport, u.check)
	pages.Configure(settings.OIDC, oidctest.ClientID)
	ada, err := pages.SignIn(t.Context(), g.issuer.Sign("JWT", oidctest.Claims{"sub": "ada", "email": "ada@acme.example", "aud": oidctest.ClientID, "nonce": "n", "groups": "eng"}), "n")
	u.check(err)
	secret, _, err := pages.MakeToken(t.Context(), ada.ID, "laptop", time.Hour)
	u.check(err)
	go g.as(secret).call("acme__slow", `{"ms":600000}`)
	u.awaitJournal("tools/call slow")
	u.run("client", "remove", u.sees(u.run("client", "list"), `(user:\S+) +personal +eng .*ada@acme.example \(laptop\)`))
	u.awaitJournal("cancelled")
	u.sees(g.as(secret).list()+g.person("ada", "eng").list(), "^401.*200")
}

func TestMorePeopleThanConnectionsAreServed(t *testing.T) {
	for server, people := range map[string]int{"stdio": 12, "modern-only": 300} {
		t.Run(server, func(t *testing.T) {
			u := newUser(t)
			u.add(server)
			g := u.serveTeam("max_connections = 8\ngroups.eng.allow = ['acme__*']")
			var callers sync.WaitGroup
			for first := range 4 {
				callers.Go(func() {
					for i := first; i < people && !t.Failed(); i += 4 {
						u.sees(g.person(strconv.Itoa(i), "eng").call("acme__echo", "{}"), `"isError":false`)
					}
				})
			}
			callers.Wait()
		})
	}
}
