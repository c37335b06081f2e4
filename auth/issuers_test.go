package auth_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// These tests model what the users of real issuers report.

// rewriting lets change edit each successful JSON answer of an endpoint.
func rewriting(change func(answer fields)) oauthtest.Hook {
	return reformatting(func(answer fields) string {
		change(answer)
		text, _ := json.Marshal(answer)
		return string(text)
	})
}

func reformatting(format func(answer fields) string) oauthtest.Hook {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		recorded := httptest.NewRecorder()
		next(recorded, r)
		body := recorded.Body.String()
		if answer := (fields{}); recorded.Code/100 == 2 && json.Unmarshal([]byte(body), &answer) == nil {
			body = format(answer)
		}
		w.WriteHeader(recorded.Code)
		fmt.Fprint(w, body)
	}
}

// refusing answers the requests for which when is true with HTTP 400.
func refusing(code, description string, when func(*http.Request) bool) oauthtest.Hook {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if _ = r.ParseForm(); when(r) {
			oauthtest.Refuse(w, http.StatusBadRequest, code, description)
		} else {
			next(w, r)
		}
	}
}

// refresh checks that a new process can refresh the login.
func (w *world) refresh() {
	w.t.Helper()
	w.EndAccess()
	w.expireIn(-time.Second)
	w.oauth = w.another()
	w.token()
}

func TestEntra(t *testing.T) {
	w := newWorld(t, options{
		Tenant: "/organizations/v2.0", MetadataPath: "/organizations/v2.0/.well-known/openid-configuration",
		NoResource: true, Scope: "api://app/use", Clients: clients{"app": {Method: "none"}},
		Metadata: fields{
			"cloud_instance_name": "microsoftonline.com", "scopes_supported": []string{"api://app/use", "offline_access"},
			methodsField: []string{"client_secret_post"}, "code_challenge_methods_supported": nil, "registration_endpoint": nil,
		},
	})
	named := func(tenant string) string { return strings.Replace(w.ID, "organizations", tenant, 1) }
	from := func(tenant string) func(url.Values) { return func(q url.Values) { q.Set("iss", named(tenant)) } }
	w.Intercept("metadata", rewriting(func(m fields) { m["issuer"] = named("{tenantid}") }))
	w.Intercept("token", refusing("invalid_request", "AADSTS90009: Application is requesting a token for itself. Name the resource by its GUID.",
		func(r *http.Request) bool {
			return r.Form.Has("refresh_token") && r.Form.Get("scope") != "api://app/use offline_access"
		}))
	w.server.ClientID = "app"
	wantFault(t, w.loginError(), fault.Authorization, "invalid_target", "set resource = false")
	w.wantCount("authorize", 1) // without the user's word, a server gets no token that is not bound to it

	w.Intercept("resource_metadata", rewriting(func(m fields) { m["resource"] = "api://app" }))
	wantFault(t, w.loginError(), fault.Authorization, "api://app", "set resource = false")
	w.server.NoResource = true
	for _, w.server.Issuer = range []string{"", w.ID} {
		_, seen, err := w.login(from("1234-abcd"))
		if check(t, err); seen.asked.Has("prompt") || seen.asked.Get("code_challenge_method") != "S256" {
			t.Errorf("asked %v", seen.asked)
		}
		w.refresh()
	}
	_, _, err := w.login(from("a/b"))
	wantFault(t, err, fault.Authorization, "the answer is from")
}

func TestEachWayToRefuseTheResourceNamesTheSetting(t *testing.T) {
	for _, said := range [][2]string{
		{"invalid_request", "AADSTS901002: The 'resource' request parameter is not supported."},
		{"invalid_request", "custom scopes must be assigned to the resource being requested"},
		{"invalid_client", "AADSTS9010010: The resource parameter provided in the request doesn't match with the requested scopes."},
		{"invalid_resource", ""}, {"invalid_request", ""}, {"invalid_grant", ""},
	} {
		w := newWorld(t, options{})
		_, _, err := w.login(func(q url.Values) { q.Set("error", said[0]); q.Set("error_description", said[1]) })
		wantFault(t, err, fault.Authorization, said[0], "set resource = false")
		w.Intercept("token", refusing(said[0], said[1], func(*http.Request) bool { return true }))
		wantFault(t, w.loginError(), fault.Authorization, said[0], "set resource = false")
	}
}

func TestAServerThatIssuesItsOwnTokensNeedsNoResource(t *testing.T) {
	w := loggedIn(t, options{SameOrigin: true, ResourcePath: "-", NoResource: true})
	w.wantCount("authorize", 2)
	w.refresh()
}

func TestARefreshDropsOnlyAResourceParameterThatIsUnwanted(t *testing.T) {
	for said, dropped := range map[string]bool{
		"AADSTS901002: The 'resource' request parameter is not supported.": true,
		"Unknown parameter: resource":                                      true,
		`parameter "resource" not allowed with this grant`:                 true,
		"": false,
		"this resource has been disabled by the administrator":          false,
		"this resource is not allowed":                                  false,
		"The resource parameter provided in the request does not match": false,
	} {
		w := loggedIn(t, options{})
		w.Intercept("token", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.PostFormValue("resource") != "" {
				oauthtest.Refuse(rw, http.StatusBadRequest, "invalid_target", said)
				return
			}
			r.PostForm.Set("resource", w.Resource)
			next(rw, r)
		})
		if dropped {
			w.refresh()
			continue
		}
		w.expireIn(-time.Second)
		wantFault(t, w.tokenError(), fault.Authorization, "invalid_target", "mcprt login")
	}
}

func TestAnOfflineScopeThatTheClientMayNotHave(t *testing.T) {
	w := newWorld(t, options{
		Scope: "read", Clients: clients{"app": {Method: "none", Scope: "read"}}, Metadata: fields{"scopes_supported": []string{"read", "offline_access"}},
	})
	w.server.ClientID = "app"
	if _, seen := w.mustLogin(); seen.asked.Get("scope") != "read" || seen.page.status != http.StatusOK {
		t.Errorf("saw %+v", seen)
	}
	w.server.Scopes = []string{"read", "offline_access"}
	wantFault(t, w.loginError(), fault.Authorization, "invalid_scope")
	w.wantCount("authorize", 3)
}

// Slack's and Atlassian's servers publish their issuer's metadata as their own.
func TestAServerThatCopiesItsIssuersMetadata(t *testing.T) {
	copying := func(change func(m fields, own string)) (*world, *oauthtest.Issuer) {
		w, other := newWorld(t, options{}), oauthtest.Start(t, options{})
		w.Intercept("resource_metadata", rewriting(func(m fields) { m["authorization_servers"] = []string{other.ID} }))
		other.Intercept("metadata", rewriting(func(m fields) {
			for name, value := range m {
				if text, ok := value.(string); ok {
					m[name] = strings.Replace(text, other.ID, w.ID, 1)
				}
			}
			change(m, other.ID)
		}))
		return w, other
	}
	w, other := copying(func(m fields, own string) { m["revocation_endpoint"] = own + "/revoke" })
	w.mustLogin()
	w.refresh()
	_, err := w.oauth.Logout(t.Context(), w.server, me)
	if check(t, err); other.Count("revoke") != 0 {
		t.Error("the issuer's tokens went to the copy's endpoint")
	}

	// Cognito's token endpoint is not on its issuer's origin, so the issuer must confirm it.
	cognito := oauthtest.Start(t, options{})
	w, _ = copying(func(m fields, _ string) { m["issuer"] = cognito.ID })
	wantFault(t, w.loginError(), fault.Authorization, "set issuer")
	cognito.Intercept("metadata", rewriting(func(m fields) { m["token_endpoint"] = w.ID + "/token" }))
	_, _, err = w.login(func(q url.Values) { q.Set("iss", cognito.ID) })
	check(t, err)

	w, _ = copying(func(m fields, own string) { m["token_endpoint"] = own + "/token" })
	wantFault(t, w.loginError(), fault.Authorization, "set issuer")
	w.wantCount("authorize", 0)
}

func TestAtlassiansTenantIsNotInItsName(t *testing.T) {
	w := newWorld(t, options{Tenant: "/tenant"})
	root := strings.TrimSuffix(w.ID, "/tenant")
	w.Intercept("metadata", rewriting(func(m fields) { m["issuer"] = root }))
	status, _, err := w.login(func(q url.Values) { q.Set("iss", root) })
	if check(t, err); status.Issuer != w.ID {
		t.Errorf("the login is bound to %s", status.Issuer)
	}
	w.refresh()
}

func TestTokenAnswersThatDiffer(t *testing.T) {
	slack := func(beside fields) oauthtest.Hook {
		return rewriting(func(answer fields) {
			user := maps.Clone(answer)
			user["token_type"], user["scope"] = "user", "read,write"
			clear(answer)
			maps.Copy(answer, beside)
			answer["ok"], answer["authed_user"] = true, user
		})
	}
	for name, hook := range map[string]oauthtest.Hook{
		"Slack":            slack(nil),
		"Slack with a bot": slack(fields{"access_token": "for-the-bot", "token_type": "bot", "scope": "commands"}),
		"a user's id":      rewriting(func(answer fields) { answer["authed_user"] = fields{"id": "U1"} }),
		"text and lists":   rewriting(func(answer fields) { answer["expires_in"], answer["scope"] = "3600", []string{"read", "write"} }),
		"nulls":            rewriting(func(answer fields) { answer["token_type"], answer["scope"], answer["error"] = nil, nil, nil }),
		"a byte order mark": reformatting(func(answer fields) string {
			text, _ := json.Marshal(answer)
			return "\uFEFF" + string(text)
		}),
		"a form": reformatting(func(answer fields) string {
			form := url.Values{}
			for name, value := range answer {
				form.Set(name, fmt.Sprint(value))
			}
			return form.Encode() + "\n"
		}),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, options{Scope: "read write"})
			w.Intercept("token", hook)
			if status, _ := w.mustLogin(); fmt.Sprint(status.Scopes) != "[read write]" || time.Until(status.Expiry).Round(time.Hour) != time.Hour {
				t.Errorf("got %+v", status)
			}
			w.refresh()
		})
	}
}

func TestSlackRefusesWithHTTP200(t *testing.T) {
	w := loggedIn(t, options{})
	w.Intercept("token", answering(http.StatusOK, `{"ok":false,"error":"invalid_code"}`))
	wantFault(t, w.loginError(), fault.Authorization, "invalid_code")
	w.Intercept("revoke", answering(http.StatusOK, `{"ok":false,"error":"not_authed"}`))
	if result, err := w.oauth.Logout(t.Context(), w.server, me); err != nil || result.Revoked {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestLoginParams(t *testing.T) {
	w := newWorld(t, options{Metadata: fields{"scopes_supported": []string{"offline_access"}}})
	w.server.LoginParams = map[string]string{"audience": "https://api.example/a&b", "prompt": ""}
	if _, seen := w.mustLogin(); seen.asked.Get("audience") != "https://api.example/a&b" || seen.asked.Has("prompt") {
		t.Errorf("asked %v", seen.asked)
	}
	for name := range strings.FieldsSeq("state Redirect_URI code_challenge_method response_type client_id scope resource request_uri") {
		w.server.LoginParams = map[string]string{name: "x"}
		wantFault(t, w.loginError(), fault.Config, "login_params", name)
	}
	w.wantCount("authorize", 1)
}

func TestAuth0sAudience(t *testing.T) {
	w := newWorld(t, options{Clients: clients{"job": {Method: "client_secret_basic", Secret: "job-secret"}}})
	w.Intercept("token", refusing("access_denied", "No audience parameter was provided, and no default audience has been configured",
		func(r *http.Request) bool { return r.Form.Get("audience") == "" }))
	w.server.ClientCredentials, w.server.ClientID, w.server.ClientSecret = true, "job", auth.NewSecret("job-secret")
	wantFault(t, w.tokenError(), fault.Authorization, "login_params = { audience")
	for _, audience := range []string{"first", "second"} {
		w.server.LoginParams = map[string]string{"audience": audience}
		w.token()
	}
	w.wantCount("client_credentials", 2)
}

func TestFigmaAdmitsOnlyApprovedClients(t *testing.T) {
	w := newWorld(t, options{Scope: "read"})
	w.Intercept("register", answering(http.StatusForbidden, "Forbidden"))
	wantFault(t, w.loginError(), fault.Authorization, "approved", "403", "set client_id")
	w.wantCount("register", 1)
}

func TestRegistrationsThatDiffer(t *testing.T) {
	const method = "token_endpoint_auth_method"
	withBody := func(code, text string) oauthtest.Hook {
		return refusing(code, "", func(r *http.Request) bool {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			return strings.Contains(string(body), text)
		})
	}
	for name, c := range map[string]struct {
		methods []string
		hook    oauthtest.Hook
	}{
		"public, but its secret is needed": {[]string{"client_secret_post"}, rewriting(func(m fields) { m[method] = "none" })},
		"public, with a secret to ignore":  {[]string{"none"}, rewriting(func(m fields) { m["client_secret"], m[method] = "needless", "client_secret_post" })},
		"an unknown method":                {[]string{"client_secret_basic"}, rewriting(func(m fields) { m[method] = "client_secret_jwt" })},
		"nulls and blanks": {[]string{"none"}, rewriting(func(m fields) {
			maps.Copy(m, fields{"client_secret": nil, "client_secret_expires_at": nil, method: "", "scope": "", "client_uri": "", "redirect_uris": nil})
		})},
		"no public clients": {[]string{"none", "client_secret_post"}, withBody("invalid_request", `"none"`)},
		"no scopes":         {[]string{"none"}, withBody("invalid_scope", `"scope"`)},
		"only localhost":    {[]string{"none"}, withBody("invalid_redirect_uri", "127.0.0.1")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, options{Scope: "read", Metadata: fields{methodsField: c.methods}})
			w.Intercept("register", c.hook)
			w.mustLogin()
			w.refresh()
			registrations := w.Count("register")
			w.mustLogin()
			w.wantCount("register", registrations)
		})
	}
}

func TestClientMethodsThatAreListedAndNotHonoured(t *testing.T) {
	const secret = "a+b/c="
	basic := func(r *http.Request, password string, withID bool) bool {
		_, got, _ := r.BasicAuth()
		return got == password && r.Form.Has("client_id") == withID
	}
	for name, c := range map[string]struct {
		listed string
		takes  func(*http.Request) bool
	}{
		"only the form":      {"client_secret_basic", func(r *http.Request) bool { return r.Form.Get("client_secret") == secret }},
		"only Basic":         {"client_secret_post", func(r *http.Request) bool { return basic(r, url.QueryEscape(secret), false) }},
		"Basic and the id":   {"client_secret_basic", func(r *http.Request) bool { return basic(r, url.QueryEscape(secret), true) }},
		"Basic, not escaped": {"client_secret_basic", func(r *http.Request) bool { return basic(r, secret, false) }},
		"no public clients":  {"none", func(r *http.Request) bool { return r.Form.Get("client_secret") == secret }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, options{Clients: clients{"app": {Method: "none"}}, Metadata: fields{methodsField: []string{c.listed}}})
			w.server.ClientID, w.server.ClientSecret = "app", auth.NewSecret(secret)
			var refusals atomic.Int32
			w.Intercept("token", func(rw http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				if _ = r.ParseForm(); !c.takes(r) {
					refusals.Add(1)
					oauthtest.Refuse(rw, http.StatusBadRequest, "invalid_request", "Missing client_id")
					return
				}
				r.Header.Del("Authorization")
				r.PostForm.Del("client_secret")
				r.PostForm.Set("client_id", "app")
				next(rw, r)
			})
			w.mustLogin()
			refusals.Store(0)
			if w.refresh(); refusals.Load() != 0 {
				t.Error("the method that worked was forgotten")
			}
		})
	}
}

func TestAWrongSecretDoesNotEndALogin(t *testing.T) {
	w := newWorld(t, options{Clients: clients{"app": {Method: "client_secret_basic", Secret: "app-secret"}}, Metadata: fields{methodsField: nil}})
	w.server.ClientID, w.server.ClientSecret = "app", auth.NewSecret("app-secret")
	w.mustLogin()
	w.expireIn(-time.Second)
	w.Intercept("token", refusing("invalid_grant", "", func(r *http.Request) bool { return r.Header.Get("Authorization") == "" }))
	w.server.ClientSecret = auth.NewSecret("mistyped")
	wantFault(t, w.tokenError(), fault.Authorization, "invalid_client", "check client_id", "run: mcprt login acme")
	w.server.ClientSecret = auth.NewSecret("app-secret")
	w.token()
}

func TestAnIssuerThatDoesNotNameItselfAsPromised(t *testing.T) {
	w := newWorld(t, options{})
	for _, tamper := range []func(url.Values){func(q url.Values) { q.Del("iss") }, func(q url.Values) { q.Set("iss", w.ID+"/") }} {
		w.server.Issuer = ""
		_, _, err := w.login(tamper)
		wantFault(t, err, fault.Authorization, "set issuer")
		w.server.Issuer = w.ID
		_, _, err = w.login(tamper)
		check(t, err)
	}
	_, _, err := w.login(func(q url.Values) { q.Set("iss", w.ID+"/other") })
	wantFault(t, err, fault.Authorization, "the answer is from")
}

// An inProcess answers every request with one text, and opens no socket.
type inProcess string

func (text inProcess) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(text)))}, nil
}

func TestGoogleIsAskedForARefreshTokenInItsOwnWay(t *testing.T) {
	const google = "https://accounts.google.com"
	provider := &auth.OAuth{Transport: inProcess(fmt.Sprintf(`{"issuer":%q,"authorization_endpoint":"%[1]s/auth","token_endpoint":"%[1]s/token"}`, google))}
	server := auth.Server{Name: "mail", URL: "http://127.0.0.1/mcp", Issuer: google, ClientID: "app", Scopes: []string{"mail", "offline_access"}}
	for chosen, want := range map[string]string{"hd": "mail offline consent", "prompt": "mail offline x", "access_type": "mail x consent"} {
		server.LoginParams = map[string]string{chosen: "x"}
		var asked url.Values
		_, err := provider.Login(t.Context(), server, me, &auth.LoginOptions{Visit: func(_ context.Context, address string) error {
			u, _ := url.Parse(address)
			asked = u.Query()
			return errGaveUp
		}})
		if got := asked.Get("scope") + " " + asked.Get("access_type") + " " + asked.Get("prompt"); got != want {
			t.Errorf("with %s: asked for %s, %v", chosen, got, err)
		}
	}
}
