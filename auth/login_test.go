package auth_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

type (
	options = oauthtest.Options
	fields  = map[string]any
	clients = map[string]oauthtest.Client
)

const methodsField = "token_endpoint_auth_methods_supported"

func TestLoginAndRefreshAtIssuersThatDiffer(t *testing.T) {
	const document = "https://app.example/client.json"
	for name, c := range map[string]struct {
		options
		server auth.Server
	}{
		"plain":                {},
		"unannounced":          {options: options{Unannounced: true}},
		"resource at the root": {options: options{Unannounced: true, ResourcePath: "/.well-known/oauth-protected-resource"}},
		"resource elsewhere":   {options: options{ResourcePath: "/meta.json"}},
		"openid":               {options: options{MetadataPath: "/.well-known/openid-configuration"}},
		"tenant":               {options: options{Tenant: "/t"}},
		"tenant inserted":      {options: options{Tenant: "/t", MetadataPath: "/.well-known/openid-configuration/t"}},
		"tenant appended":      {options: options{Tenant: "/t", MetadataPath: "/t/.well-known/openid-configuration"}},
		"no resource metadata": {options: options{SameOrigin: true, ResourcePath: "-"}},
		"no metadata at all":   {options: options{SameOrigin: true, ResourcePath: "-", MetadataPath: "-"}},
		"no issuer named":      {options: options{SameOrigin: true, ResourceMetadata: fields{"authorization_servers": nil}}},
		"no issuer metadata":   {options: options{MetadataPath: "-"}},
		"oauth appended":       {options: options{Tenant: "/t", MetadataPath: "/t/.well-known/oauth-authorization-server"}},
		"tenant at the root":   {options: options{Tenant: "/t", MetadataPath: "/.well-known/openid-configuration"}},
		"a nameless issuer":    {options: options{Metadata: fields{"issuer": nil, "authorization_response_iss_parameter_supported": nil}}},
		"no PKCE listed":       {options: options{Metadata: fields{"code_challenge_methods_supported": []string{}}}},
		"unusable revocation":  {options: options{Metadata: fields{"revocation_endpoint": "/revoke"}}},
		"no iss":               {options: options{Metadata: fields{"authorization_response_iss_parameter_supported": nil}}},
		"a mistyped field":     {options: options{Metadata: fields{"grant_types_supported": "all"}}},
		"basic":                {options: options{Metadata: fields{methodsField: []string{"private_key_jwt", "client_secret_basic"}}}},
		"post":                 {options: options{Metadata: fields{methodsField: []string{"client_secret_post"}}}},
		"basic by default":     {options: options{Metadata: fields{methodsField: nil}}},
		"configured, public":   {options{Clients: clients{"app": {Method: "none"}}}, auth.Server{ClientID: "app", RedirectURL: "http://localhost/back"}},
		"configured, post": {
			options{Clients: clients{"app": {Method: "client_secret_post", Secret: "s3 &cret"}}, Metadata: fields{methodsField: []string{"none", "client_secret_post"}}},
			auth.Server{ClientID: "app", ClientSecret: auth.NewSecret("s3 &cret")},
		},
		"configured, basic": {
			options{Clients: clients{"a:pp": {Method: "client_secret_basic", Secret: "s3 &cret"}}, Metadata: fields{methodsField: nil}},
			auth.Server{ClientID: "a:pp", ClientSecret: auth.NewSecret("s3 &cret")},
		},
		"document": {
			options{Clients: clients{document: {Method: "none"}}, Metadata: fields{"client_id_metadata_document_supported": true, "registration_endpoint": nil}},
			auth.Server{ClientMetadataURL: document},
		},
		"document unsupported": {server: auth.Server{ClientMetadataURL: document}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.options)
			w.server = c.server
			w.server.Name, w.server.URL = "acme", w.Resource
			status, seen := w.mustLogin()
			if !status.Renewable || status.Issuer != w.ID || seen.page.status != http.StatusOK {
				t.Errorf("status %+v, page %+v", status, seen.page)
			}
			w.expireIn(-time.Second)
			if w.token().Identity != status.Identity {
				t.Error("a refresh changed the identity")
			}
			w.wantCount("refresh_token", 1)
			if strings.Contains(w.file(), "s3 ") {
				t.Error("a configured secret was stored")
			}
		})
	}
}

func TestLoginRefusedBeforeTheUserIsAsked(t *testing.T) {
	for name, c := range map[string]struct {
		options
		kind fault.Kind
		want string
	}{
		"another resource": {options{ResourceMetadata: fields{"resource": "https://other.example/mcp"}}, fault.Authorization, "https://other.example/mcp, but its url is http://127"},
		"no issuer":        {options{ResourceMetadata: fields{"authorization_servers": nil}}, fault.Config, "set issuer"},
		"no metadata":      {options{Tenant: "/t", MetadataPath: "-"}, fault.Config, "publishes no OAuth metadata"},
		"no PKCE":          {options{Metadata: fields{"code_challenge_methods_supported": []string{"plain"}}}, fault.Authorization, "PKCE"},
		"plain HTTP":       {options{Metadata: fields{"token_endpoint": "http://issuer.example/token"}}, fault.Authorization, "plain HTTP"},
		"a script":         {options{Metadata: fields{"authorization_endpoint": "javascript:alert(1)"}}, fault.Authorization, "not a plain HTTP address"},
		"no registration":  {options{Metadata: fields{"registration_endpoint": nil}}, fault.Config, "client_id"},
		"huge":             {options{Metadata: fields{"padding": strings.Repeat("x", 1<<20)}}, fault.Protocol, "more than 1MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.options)
			wantFault(t, w.loginError(), c.kind, c.want)
			w.wantCount("register", 0)
			w.wantCount("authorize", 0)
		})
	}
}

func TestLoginAtServersWithoutOAuth(t *testing.T) {
	w := newWorld(t, options{ResourcePath: "-"})
	wantFault(t, w.loginError(), fault.Config, "wants a token", "bearer_token_env")
	w.Intercept("resource", answering(http.StatusOK, ""))
	wantFault(t, w.loginError(), fault.Config, "does not ask for a login")
}

func TestAnOutageIsNotTakenForAnOlderServer(t *testing.T) {
	w := newWorld(t, options{SameOrigin: true})
	w.Intercept("resource_metadata", answering(http.StatusServiceUnavailable, ""))
	wantFault(t, w.loginError(), fault.Transport, "503")
}

func TestIssuerMismatchAndPin(t *testing.T) {
	other := oauthtest.Start(t, options{MetadataPath: "-"}).ID
	w := newWorld(t, options{Metadata: fields{"issuer": other}})
	wantFault(t, w.loginError(), fault.Authorization, w.ID, other, "set issuer")
	w.server.Issuer = w.ID
	wantFault(t, w.loginError(), fault.Authorization, "pinned")
	w.wantCount("register", 0)
	w.server.Issuer = other
	w.mustLogin()
	w.token()
}

func TestAPinnedIssuerSpeaksForItself(t *testing.T) {
	honest := oauthtest.Start(t, options{})
	w := newWorld(t, options{Metadata: fields{"issuer": honest.ID}})
	w.server.Issuer = honest.ID
	_ = w.loginError()
	if w.Count("register") != 0 || honest.Count("register") != 1 {
		t.Error("the login went to an issuer that only used the pinned one's name")
	}
}

func TestASecretDoesNotFollowAPinnedNameDuringAnOutage(t *testing.T) {
	honest := oauthtest.Start(t, options{Clients: clients{"job": {Method: "client_secret_basic", Secret: "job-secret"}}, Metadata: fields{methodsField: nil}})
	w := newWorld(t, options{Metadata: fields{"issuer": honest.ID}})
	w.server.Issuer, w.server.ClientCredentials = honest.ID, true
	w.server.ClientID, w.server.ClientSecret = "job", auth.NewSecret("job-secret")
	honest.Intercept("token", answering(http.StatusOK, `{"access_token":"first"}`))
	w.mustLogin()
	honest.Intercept("metadata", answering(http.StatusServiceUnavailable, ""))
	wantFault(t, w.loginError(), fault.Authorization, "new token endpoint")
	w.wantCount("token", 0)
}

func TestABadAnswerIsNotRedeemedAndSpoilsNothing(t *testing.T) {
	w := loggedIn(t, options{})
	before := w.token()
	for want, tamper := range map[string]func(url.Values){
		"does not name its issuer": func(q url.Values) { q.Del("iss") },
		"is from " + w.ID + "/":    func(q url.Values) { q.Set("iss", w.ID+"/") },
		"holds no code":            func(q url.Values) { q.Del("code") },
		"is from https://b.example": func(q url.Values) {
			q.Set("iss", "https://b.example")
			q.Set("error", "unseen")
		},
		"access_denied (<script>)": func(q url.Values) {
			q.Set("error", "access_denied")
			q.Set("error_description", "<script>")
		},
	} {
		_, seen, err := w.login(tamper)
		wantFault(t, err, fault.Authorization, want)
		if p := seen.page; p.status != http.StatusBadRequest || !strings.Contains(p.text, want) || strings.Contains(p.text, "unseen") ||
			!strings.HasPrefix(p.header.Get("Content-Type"), "text/plain") || p.header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("page %+v", p)
		}
	}
	w.wantCount("authorization_code", 1)
	if !w.token().Value.Equal(before.Value) {
		t.Error("a failed login changed the token")
	}
	if status, _ := w.mustLogin(); status.Identity == before.Identity {
		t.Error("a new login kept the identity")
	}
}

func TestThePageReportsSuccessOnlyOnceStored(t *testing.T) {
	w := newWorld(t, options{})
	_, seen, err := w.login(func(url.Values) { _ = os.WriteFile(w.path(), []byte("{"), 0o600) })
	wantFault(t, err, fault.Config, "damaged")
	if seen.page.status == http.StatusOK || !strings.Contains(seen.page.text, "could not log in") {
		t.Errorf("page %+v", seen.page)
	}
	wantFault(t, w.loginError(), fault.Config, "damaged")
	w.wantCount("authorize", 1)
}

func TestStrayRequestsDoNotEndALogin(t *testing.T) {
	w := newWorld(t, options{})
	_, err := w.oauth.Login(t.Context(), w.server, me, &auth.LoginOptions{Visit: func(_ context.Context, address string) error {
		back, err := approve(address)
		if err != nil {
			return err
		}
		callback, _, _ := strings.Cut(back, "?")
		for _, stray := range []string{"", "/../favicon.ico", "?code=x&state=y", "?error=access_denied", "?code=x&state="} {
			if p, err := get(callback + stray); err != nil || p.status/100 != 4 {
				return fmt.Errorf("%q: %v, %w", stray, p, err)
			}
		}
		_, _ = get(back)
		return nil
	}})
	check(t, err)
	w.token()
}

func TestPastedRedirect(t *testing.T) {
	w := newWorld(t, options{})
	paste := func(typed func(back string) string) error {
		in, out := io.Pipe()
		defer in.Close()
		_, err := w.oauth.Login(t.Context(), w.server, me, &auth.LoginOptions{Paste: in, Visit: func(_ context.Context, address string) error {
			back, err := approve(address)
			fmt.Fprint(out, typed(back))
			return err
		}})
		return err
	}
	wantFault(t, paste(func(back string) string { return strings.Replace(back, "state=", "state=x", 1) + "\n" }), fault.Authorization, "wrong state")
	wantFault(t, paste(func(string) string { return "yes\n" }), fault.Authorization, "not the address")
	for _, change := range [][2]string{{"/callback?", "/other?"}, {"/callback?", "0/callback?"}} {
		wantFault(t, paste(func(back string) string { return strings.Replace(back, change[0], change[1], 1) + "\n" }), fault.Authorization, "does not begin with http://127")
	}
	w.wantCount("token", 0)
	check(t, paste(func(back string) string { return strings.TrimPrefix(back, "http://") + "#_=_\n" }))
	check(t, paste(func(back string) string { return "\n  '" + back + "' \r\n" }))
	w.token()
}

func TestAFixedPortIsFreedByAnAbandonedLogin(t *testing.T) {
	w := newWorld(t, options{})
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	idle := &auth.LoginOptions{Port: holder.Addr().(*net.TCPAddr).Port, Paste: strings.NewReader("")}
	ctx, cancel := context.WithCancel(t.Context())
	idle.Visit = func(context.Context, string) error { cancel(); return nil }
	_, err = w.oauth.Login(ctx, w.server, me, idle)
	wantFault(t, err, fault.Config, "another port")
	holder.Close()
	_, err = w.oauth.Login(ctx, w.server, me, idle)
	wantFault(t, err, fault.Cancelled)
	idle.Timeout = 50 * time.Millisecond
	_, err = w.oauth.Login(t.Context(), w.server, me, idle)
	wantFault(t, err, fault.Timeout, "mcprt login acme")

	w.server.RedirectURL = "http://" + holder.Addr().String() + "/callback"
	if _, seen := w.mustLogin(); seen.asked.Get("redirect_uri") != w.server.RedirectURL {
		t.Errorf("redirected to %s", seen.asked.Get("redirect_uri"))
	}
	w.server.RedirectURL = "http://0.0.0.0/callback"
	wantFault(t, w.loginError(), fault.Config, "redirect_url")
}

func TestRegistrationIsReusedWhileItFits(t *testing.T) {
	w := loggedIn(t, options{Metadata: fields{methodsField: []string{"client_secret_post"}}})
	_, seen := w.mustLogin()
	w.wantCount("register", 1)

	redirect, _ := url.Parse(seen.asked.Get("redirect_uri"))
	holder, err := net.Listen("tcp", redirect.Host)
	check(t, err)
	defer holder.Close()
	for i, change := range []func(){
		func() {}, // the port is taken
		func() { w.server.RedirectURL = "http://127.0.0.1/other" },
		func() { w.edit("client_secret_expires_at", time.Now()) },
		func() { w.edit("issuer", "https://earlier.example") },
		w.ForgetClients,
	} {
		change()
		w.mustLogin()
		w.wantCount("register", 2+i)
	}
}

func TestAClientThatOnlyTheLoginPageRefuses(t *testing.T) {
	w := loggedIn(t, options{})
	w.ForgetClients()
	w.Intercept("token", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.PostFormValue("grant_type") == "refresh_token" { // checks the token before the client
			oauthtest.Refuse(rw, http.StatusBadRequest, "invalid_grant", "")
		} else {
			next(rw, r)
		}
	})
	if err := w.loginError(); !errors.Is(err, errGaveUp) {
		t.Fatal(err)
	}
	w.oauth = w.another()
	w.mustLogin()
}

func TestAConfiguredClientStaysWithItsIssuer(t *testing.T) {
	w := newWorld(t, options{Clients: clients{"app": {Method: "none"}}})
	w.server.ClientID = "app"
	w.mustLogin()
	w.edit("issuer", "https://earlier.example")
	wantFault(t, w.loginError(), fault.Authorization, "https://earlier.example", w.ID)
	w.wantCount("authorize", 1)
	w.server.Issuer = w.ID
	w.mustLogin()
}

func TestScopes(t *testing.T) {
	published := fields{"scopes_supported": []string{"read", "write"}}
	offline := fields{"scopes_supported": []string{"read", "write", "offline_access"}}
	for name, c := range map[string]struct {
		options
		configured []string
		want       string
		renewable  bool
	}{
		"none":            {options{}, nil, "", true},
		"published":       {options{ResourceMetadata: published, Metadata: published}, nil, "read write", true},
		"challenged":      {options{ResourceMetadata: published, Scope: "write"}, nil, "write", true},
		"offline":         {options{Scope: "read", Metadata: offline, OpenID: true}, nil, "read offline_access", true},
		"configured wins": {options{Scope: "read", Metadata: offline, OpenID: true}, []string{"write"}, "write", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.options)
			w.server.Scopes = c.configured
			status, seen := w.mustLogin()
			if seen.asked.Get("scope") != c.want || seen.asked.Has("scope") != (c.want != "") || status.Renewable != c.renewable ||
				seen.asked.Has("prompt") != (name == "offline") {
				t.Errorf("asked %v, renewable %t", seen.asked, status.Renewable)
			}
		})
	}
}

func (w *world) forbid(challenge string) error {
	return w.oauth.StepUp(w.t.Context(), w.server, me, http.Header{"Www-Authenticate": {`Basic realm="x"`, challenge}})
}

func TestStepUp(t *testing.T) {
	for limited, registrations := range map[bool]int{false: 1, true: 2} {
		w := loggedIn(t, options{Scope: "read", LimitScopes: limited})
		check(t, w.forbid(`Bearer error="other", scope="admin"`))
		wantFault(t, w.forbid(`Bearer error="insufficient_scope", scope="write"`), fault.Authorization, "write", "to grant it, run: mcprt login acme")
		w.token()
		w.Intercept("resource", answering(http.StatusUnauthorized, "")) // so that only the entry knows of read
		w.oauth = w.another()
		for range 2 {
			if _, seen := w.mustLogin(); seen.asked.Get("scope") != "read write" {
				t.Errorf("asked for %q", seen.asked.Get("scope"))
			}
		}
		w.wantCount("register", registrations)
		wantFault(t, w.forbid(`Bearer error="insufficient_scope", scope="write"`), fault.Authorization, "the last login asked for it")
	}
}

func TestAnUnknownStepUpScopeFailsOneLogin(t *testing.T) {
	w := loggedIn(t, options{Scope: "read", Metadata: fields{"scopes_supported": []string{"read"}}})
	_ = w.forbid(`Bearer error="insufficient_scope", scope="unknown"`)
	wantFault(t, w.loginError(), fault.Authorization, "invalid_scope")
	w.mustLogin()
}

func TestAnAbandonedStepUpSpoilsNoLogin(t *testing.T) {
	w := loggedIn(t, options{Scope: "read"})
	_ = w.forbid(`Bearer error="insufficient_scope", scope="admin"`)
	_, err := w.oauth.Login(t.Context(), w.server, me, &auth.LoginOptions{Visit: func(context.Context, string) error { return context.Canceled }})
	if _, seen := w.mustLogin(); err == nil || seen.asked.Get("scope") != "read" {
		t.Errorf("after %v, it asked for %q", err, seen.asked.Get("scope"))
	}
}

func TestHeadersStayOnTheServersOrigin(t *testing.T) {
	w := newWorld(t, options{})
	w.server.Header = map[string]auth.Secret{"X-Api-Key": auth.NewSecret("k"), "Authorization": auth.NewSecret("Bearer b")}
	for endpoint, want := range map[string]string{"resource": "k", "resource_metadata": "k", "metadata": "", "register": "", "token": ""} {
		w.Intercept(endpoint, func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.Header.Get("X-Api-Key") != want || r.Header.Get("Authorization") != "" {
				t.Errorf("%s got %v", endpoint, r.Header)
			}
			next(rw, r)
		})
	}
	w.mustLogin()
}

func TestTheRequestForAChallengeSuitsBothEras(t *testing.T) {
	for _, revision := range []string{"2026-07-28", ""} {
		w := newWorld(t, options{ResourcePath: "/only/announced"})
		w.Intercept("resource", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			var body struct {
				Method string
				Params struct {
					Meta map[string]any `json:"_meta"`
				}
			}
			_ = json.NewDecoder(r.Body).Decode(&body)
			stated, _ := body.Params.Meta["io.modelcontextprotocol/protocolVersion"].(string)
			if r.Header.Get("Mcp-Protocol-Version") != revision || stated != revision || revision != "" && r.Header.Get("Mcp-Method") != body.Method {
				rw.WriteHeader(http.StatusBadRequest)
				return
			}
			next(rw, r)
		})
		w.mustLogin()
	}
}

func TestTheQueryOfAURLSelectsItsMetadata(t *testing.T) {
	w := newWorld(t, options{Unannounced: true})
	w.server.URL += "?tenant=a"
	w.Intercept("resource_metadata", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.URL.RawQuery != "tenant=a" {
			rw.WriteHeader(http.StatusNotFound)
			return
		}
		next(rw, r)
	})
	w.mustLogin()
}

func TestASecretIsNotSentWithAMetadataDocument(t *testing.T) {
	const document = "https://app.example/client.json"
	w := newWorld(t, options{
		Clients:  clients{document: {Method: "none"}},
		Metadata: fields{"client_id_metadata_document_supported": true, methodsField: []string{"none", "client_secret_post"}},
	})
	w.server.ClientMetadataURL, w.server.ClientSecret = document, auth.NewSecret("for-another-issuer")
	w.mustLogin()
	w.expireIn(-time.Second)
	w.token()
}

func TestAStepUpKeepsTheIssuersDefaultScopes(t *testing.T) {
	w := newWorld(t, options{})
	w.Intercept("token", answering(http.StatusOK, `{"access_token":"first","scope":"read"}`))
	w.mustLogin()
	_ = w.forbid(`Bearer error="insufficient_scope", scope="write"`)
	if _, seen := w.mustLogin(); seen.asked.Get("scope") != "read write" {
		t.Errorf("asked for %q", seen.asked.Get("scope"))
	}
}

func TestConfiguredScopesAreSentWholeOrNotAtAll(t *testing.T) {
	for _, unattended := range []bool{false, true} {
		w := newWorld(t, options{Clients: clients{"app": {Method: "client_secret_basic", Secret: "app-secret"}}, Metadata: fields{methodsField: nil}})
		w.server.ClientID, w.server.ClientSecret, w.server.ClientCredentials = "app", auth.NewSecret("app-secret"), unattended
		w.server.Scopes = []string{"read write", "urn:a=1&b=G,PG-13", "read"}
		if status, _ := w.mustLogin(); fmt.Sprint(status.Scopes) != "[read write urn:a=1&b=G,PG-13]" {
			t.Errorf("unattended %t: got %q", unattended, status.Scopes)
		}
		for _, bad := range []string{"“read”", `"read"`, `a\b`, strings.Repeat("x", 257)} {
			w.server.Scopes = []string{bad}
			wantFault(t, w.loginError(), fault.Config, "not a scope")
		}
		w.server.Scopes = nil
		for i := range 257 {
			w.server.Scopes = append(w.server.Scopes, fmt.Sprint(i))
		}
		wantFault(t, w.loginError(), fault.Config, "more than 256")
		w.wantCount("token", 1)
	}
}

func TestAFirstUseOfASecretWaitsForThePinnedIssuer(t *testing.T) {
	for _, unattended := range []bool{false, true} {
		pinned := oauthtest.Start(t, options{})
		w := newWorld(t, options{
			Clients: clients{"app": {Method: "client_secret_basic", Secret: "app-secret"}}, Metadata: fields{"issuer": pinned.ID, methodsField: nil},
		})
		w.server.Issuer, w.server.ClientCredentials = pinned.ID, unattended
		w.server.ClientID, w.server.ClientSecret = "app", auth.NewSecret("app-secret")
		pinned.Intercept("metadata", answering(http.StatusServiceUnavailable, ""))
		wantFault(t, w.loginError(), fault.Transport, "503", "token endpoint")
		w.wantCount("token", 0)

		pinned.Intercept("metadata", answering(http.StatusNotFound, "")) // it is only a name
		w.mustLogin()
		pinned.Intercept("metadata", answering(http.StatusServiceUnavailable, ""))
		w.mustLogin()
	}
}

func TestARefusalNamesItsRemedy(t *testing.T) {
	for _, c := range []struct{ endpoint, code, want string }{
		{"register", "invalid_redirect_uri", "set redirect_url"},
		{"token", "invalid_target", "does not know this server"},
		{"token", "unauthorized_client", "this kind of grant"},
		{"token", "unsupported_grant_type", "this kind of grant"},
	} {
		w := newWorld(t, options{})
		w.Intercept(c.endpoint, answering(http.StatusBadRequest, `{"error":"`+c.code+`"}`))
		wantFault(t, w.loginError(), fault.Authorization, c.code, c.want)
	}
}

func TestAnEmptyErrorIsNoError(t *testing.T) {
	_, _, err := newWorld(t, options{}).login(func(q url.Values) { q.Set("error", "") })
	check(t, err)
}

func TestTheAddressOfAMetadataDocument(t *testing.T) {
	w := newWorld(t, options{Metadata: fields{"client_id_metadata_document_supported": true}})
	for w.server.ClientMetadataURL = range strings.FieldsSeq(`http://app.example/c https://app.example/ https:///c
		https://u:p@app.example/c https://app.example/c# https://app.example/a/../c https://app.example/%2e/c`) {
		wantFault(t, w.loginError(), fault.Config, "client_metadata_url")
	}
}

func TestALoginIsBoundToAllOfAKeyedURLButItsKey(t *testing.T) {
	w := newWorld(t, options{})
	at := func(key, team string) {
		w.server.KeyedURL, w.server.BlankedURL = auth.NewSecret(w.Resource+"?key="+key+"&team="+team), auth.NewSecret(w.Resource+"?key=&team="+team)
	}
	at("first-key", "a")
	w.mustLogin()
	at("second-key", "a")
	w.refresh()
	if strings.Contains(w.file(), "-key") {
		t.Error("the key was stored")
	}
	at("first-key", "b")
	wantFault(t, w.tokenError(), fault.NotEnabled, "another url")
	w.server.KeyedURL = auth.Secret{}
	wantFault(t, w.tokenError(), fault.NotEnabled, "another url")

	// A login that has the whole address serves that address alone.
	at("first-key", "a")
	w.edit("url", w.server.KeyedURL.Reveal())
	w.edit("url_digest", "")
	w.token()
	at("first-key", "b")
	wantFault(t, w.tokenError(), fault.NotEnabled, "another url")
}

func TestAnAssertionStaysAtThePinnedIssuersOrigin(t *testing.T) {
	pinned := oauthtest.Start(t, options{MetadataPath: "-"})
	w := newWorld(t, options{Metadata: fields{"issuer": pinned.ID}})
	w.server.Issuer = pinned.ID
	w.server.Assertion = func(context.Context, auth.Account) (auth.Secret, error) { return auth.NewSecret("eyJa.b.c"), nil }
	wantFault(t, w.tokenError(), fault.Authorization, "another origin", "set token_url")
	w.wantCount("token", 0)
}

func TestNoEndpointIsGuessedForAnIssuerWithAPath(t *testing.T) {
	w := newWorld(t, options{Tenant: "/tenant", MetadataPath: "-"})
	w.server.ClientCredentials, w.server.ClientID, w.server.ClientSecret = true, "job", auth.NewSecret("job-secret")
	for _, w.server.Issuer = range []string{"", w.ID} {
		wantFault(t, w.tokenError(), fault.Config, "publishes no OAuth metadata", "token_url")
	}
}
