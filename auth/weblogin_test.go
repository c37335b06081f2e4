package auth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// callback is never requested: the tests take the query from the issuer's redirect.
const callback = "https://app.test/callback?server=acme"

var alice, bob = auth.Account{Key: "alice"}, auth.Account{Key: "bob"}

// A oneLockStore has a single lock for all its keys, like a pool of one connection.
// A caller that takes a second lock never gets it.
type oneLockStore struct {
	entries sync.Map
	held    chan struct{}
}

func (s *oneLockStore) Load(_ context.Context, key string) ([]byte, error) {
	entry, _ := s.entries.Load(key)
	data, _ := entry.([]byte)
	return data, nil
}

func (s *oneLockStore) Save(_ context.Context, key string, entry []byte) error {
	s.entries.Store(key, entry)
	return nil
}

func (s *oneLockStore) Lock(ctx context.Context, _ string) (func(), error) {
	select {
	case s.held <- struct{}{}:
		return func() { <-s.held }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A site is a web service, each of whose steps runs on a new replica.
type site struct {
	*world
	store *oneLockStore
}

func newSite(t *testing.T, o options) site {
	return site{newWorld(t, o), &oneLockStore{held: make(chan struct{}, 1)}}
}

func (s site) replica() *auth.OAuth { return &auth.OAuth{Store: s.store} }

func (s site) begin(account auth.Account) string {
	s.t.Helper()
	address, err := s.replica().BeginLogin(s.t.Context(), s.server, account, callback)
	check(s.t, err)
	return address
}

func queryOf(address string) url.Values {
	u, _ := url.Parse(address)
	return u.Query()
}

func (s site) consent(address string) url.Values {
	s.t.Helper()
	back, err := approve(address)
	check(s.t, err)
	return queryOf(back)
}

func (s site) finish(account auth.Account, query url.Values) error {
	_, _, err := s.replica().FinishLogin(s.t.Context(), func(string) (auth.Server, error) { return s.server, nil }, account, query)
	return err
}

func (s site) connect(account auth.Account) {
	s.t.Helper()
	check(s.t, s.finish(account, s.consent(s.begin(account))))
}

// refresh replaces the account's token, and returns the new token.
func (s site) refresh(account auth.Account) auth.Token {
	s.t.Helper()
	o, ctx := s.replica(), s.t.Context()
	old, err := o.Token(ctx, s.server, account)
	check(s.t, errors.Join(err, o.Invalidate(ctx, s.server, account, old)))
	token, err := o.Token(ctx, s.server, account)
	if check(s.t, err); token.Value.Equal(old.Value) || !s.Accepts(token.Value.Reveal()) {
		s.t.Fatal("the token was not refreshed")
	}
	return token
}

func (s site) wantNoLogin(account auth.Account) {
	s.t.Helper()
	_, err := s.replica().Status(s.t.Context(), s.server, account)
	wantFault(s.t, err, fault.NotEnabled)
}

// backdate moves a time in every record under a prefix into the past.
func (s site) backdate(prefix, field string) {
	for key, value := range s.store.entries.Range {
		if strings.HasPrefix(key.(string), prefix) {
			s.store.entries.Store(key, []byte(strings.ReplaceAll(string(value.([]byte)), `"`+field+`":"20`, `"`+field+`":"19`)))
		}
	}
}

func TestTwoStepsWithEachKindOfClient(t *testing.T) {
	const document = "https://app.test/client.json"
	for name, c := range map[string]struct {
		options       options
		set           func(*auth.Server)
		registrations int
	}{
		"public":       {options{}, func(*auth.Server) {}, 1},
		"confidential": {options{Metadata: fields{methodsField: []string{"client_secret_basic"}}}, func(*auth.Server) {}, 1},
		"DPoP":         {options{DPoP: true}, func(*auth.Server) {}, 1},
		"configured": {
			options{Clients: clients{"app": {Method: "client_secret_post", Secret: "the-apps-secret", RedirectURI: callback}}},
			func(s *auth.Server) { s.ClientID, s.ClientSecret = "app", auth.NewSecret("the-apps-secret") }, 0,
		},
		"document": {
			options{Clients: clients{document: {Method: "none", RedirectURI: callback}}, Metadata: fields{"client_id_metadata_document_supported": true}},
			func(s *auth.Server) { s.ClientMetadataURL = document }, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.options)
			c.set(&s.server)
			address := s.begin(alice)
			if pending, _ := s.store.Load(t.Context(), "pending:alice"); strings.Contains(string(pending), "the-apps-secret") || strings.Contains(string(pending), queryOf(address).Get("state")) {
				t.Errorf("stored %s", pending)
			}
			check(t, s.finish(alice, s.consent(address)))
			s.connect(bob)
			if s.refresh(alice).Identity == s.refresh(bob).Identity {
				t.Error("two accounts have one login")
			}
			s.wantCount("register", c.registrations)
		})
	}
}

func TestOneUsersLinkConnectsNoOtherAccount(t *testing.T) {
	s := newSite(t, options{})
	s.begin(bob)
	answer := s.consent(s.begin(alice))
	for _, other := range []auth.Account{bob, me} {
		err, unknown := s.finish(other, answer), s.finish(other, url.Values{"state": {"unknown"}})
		if wantFault(t, err, fault.NotFound); err.Error() != unknown.Error() {
			t.Errorf("%q tells more than %q", err, unknown)
		}
		s.wantNoLogin(other)
	}
	s.wantNoLogin(alice)
	s.wantCount("authorization_code", 0)
	check(t, s.finish(alice, answer))
}

func TestAPendingLoginWorksOnce(t *testing.T) {
	s := newSite(t, options{})
	firstTab, secondTab := s.consent(s.begin(alice)), s.consent(s.begin(alice))
	var finished atomic.Int32
	var replicas sync.WaitGroup
	for range 8 {
		replicas.Go(func() {
			if err := s.finish(alice, firstTab); err == nil {
				finished.Add(1)
			} else if !errors.Is(err, fault.NotFound) {
				t.Error(err)
			}
		})
	}
	if replicas.Wait(); finished.Load() != 1 {
		t.Errorf("%d replicas finished one login", finished.Load())
	}
	s.refresh(alice)
	check(t, s.finish(alice, secondTab))
	wantFault(t, s.finish(alice, secondTab), fault.NotFound, "answered already")
	s.refresh(alice)
	if left, _ := s.store.Load(t.Context(), "pending:alice"); left != nil {
		t.Errorf("left %s", left)
	}
	s.wantCount("register", 1)
}

func TestAPendingLoginIsBound(t *testing.T) {
	for name, c := range map[string]struct {
		change func(s *site, answer url.Values)
		kind   fault.Kind
		says   string
	}{
		"url":      {func(s *site, _ url.Values) { s.server.URL += "/other" }, fault.Authorization, "has changed"},
		"client":   {func(s *site, _ url.Values) { s.server.ClientID = "other" }, fault.Authorization, "has changed"},
		"redirect": {func(_ *site, q url.Values) { q.Set("server", "other") }, fault.Authorization, "another redirect URL"},
		"issuer":   {func(_ *site, q url.Values) { q.Set("iss", "https://other.test") }, fault.Authorization, "the answer is from"},
		"no iss":   {func(_ *site, q url.Values) { q.Del("iss") }, fault.Authorization, "does not name its issuer"},
		"refusal":  {func(_ *site, q url.Values) { q.Set("error", "access_denied") }, fault.Authorization, "access_denied"},
		"no state": {func(_ *site, q url.Values) { q.Del("state") }, fault.NotFound, "no login"},
		"time":     {func(s *site, _ url.Values) { s.backdate("pending:", "expires_at") }, fault.Timeout, "15 minutes"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, options{})
			answer := s.consent(s.begin(alice))
			c.change(&s, answer)
			wantFault(t, s.finish(alice, answer), c.kind, c.says)
			s.wantNoLogin(alice)
			s.wantCount("token", 0)
		})
	}
}

func TestPendingLoginsAreBounded(t *testing.T) {
	s := newSite(t, options{})
	count := func() int {
		data, _ := s.store.Load(t.Context(), "pending:alice")
		return strings.Count(string(data), "code_verifier")
	}
	oldest := s.consent(s.begin(alice))
	for range 20 {
		s.begin(alice)
	}
	wantFault(t, s.finish(alice, oldest), fault.NotFound)
	full := count()
	s.backdate("pending:", "expires_at")
	if s.begin(alice); full != 16 || count() != 1 {
		t.Errorf("%d logins waited, and %d after those expired", full, count())
	}
}

func TestAHundredUsersShareOneRegistration(t *testing.T) {
	s := newSite(t, options{})
	for round := 1; round <= 2; round++ {
		var users sync.WaitGroup
		for i := range 100 {
			users.Go(func() {
				if _, err := s.replica().BeginLogin(t.Context(), s.server, auth.Account{Key: strconv.Itoa(i)}, callback); err != nil {
					t.Error(err)
				}
			})
		}
		users.Wait()
		s.wantCount("register", round)
		s.ForgetClients()
	}
}

func TestNoUserCanEndTheRegistration(t *testing.T) {
	s := newSite(t, options{})
	s.connect(alice)
	for _, code := range []string{"invalid_client", "unauthorized_client", "invalid_redirect_uri", "invalid_scope"} {
		answer := s.consent(s.begin(bob))
		answer.Set("error", code)
		wantFault(t, s.finish(bob, answer), fault.Authorization, code)
	}
	s.begin(bob) // and abandons it
	s.connect(bob)
	_, err := s.replica().Logout(t.Context(), s.server, bob)
	check(t, err)
	s.connect(bob)
	s.refresh(alice)
	s.wantCount("register", 1)
}

func TestANewRegistrationBreaksNoEarlierLogin(t *testing.T) {
	s := newSite(t, options{Metadata: fields{methodsField: []string{"client_secret_basic"}}})
	s.Intercept("register", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		answer := httptest.NewRecorder()
		next(answer, r)
		fmt.Fprintf(w, `{"client_secret_expires_at":%d,%s`, time.Now().Add(time.Hour).Unix(), answer.Body.String()[1:])
	})
	s.connect(alice)
	waiting := s.consent(s.begin(me))
	s.wantCount("register", 1)
	s.backdate("registration:", "made_at")
	s.connect(bob)
	s.wantCount("register", 2)
	check(t, s.finish(me, waiting))
	s.refresh(alice)
	s.refresh(bob)
}

func TestAnIssuerThatSaysLittleOfItsClients(t *testing.T) {
	refusing := func(code string, grants ...string) oauthtest.Hook {
		return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if len(grants) == 0 || r.PostFormValue("grant_type") == grants[0] {
				oauthtest.Refuse(w, http.StatusBadRequest, code, "")
			} else {
				next(w, r)
			}
		}
	}
	s := newSite(t, options{})
	s.Intercept("token", refusing("unauthorized_client", "refresh_token")) // the client is known, and may not refresh
	s.connect(alice)
	s.connect(bob)
	s.wantCount("register", 1)

	s.ForgetClients()
	s.Intercept("token", refusing("invalid_grant")) // only the login page tells
	if _, err := approve(s.begin(alice)); err == nil {
		t.Fatal("the page took a forgotten client")
	}
	address := s.begin(alice)
	s.Intercept("token", nil)
	check(t, s.finish(alice, s.consent(address)))
	s.wantCount("register", 2)

	s.Intercept("authorize", answering(http.StatusBadRequest, "browsers only"))
	for range 5 {
		s.begin(bob)
	}
	s.wantCount("register", 3)
}

func TestServersOfOneNameHaveTheirOwnRegistrations(t *testing.T) {
	one, other := newSite(t, options{}), newSite(t, options{})
	other.store = one.store
	for range 2 {
		one.connect(alice)
		other.connect(bob)
	}
	one.wantCount("register", 1)
	other.wantCount("register", 1)
}

func TestAStepUpInTwoSteps(t *testing.T) {
	s := newSite(t, options{Scope: "read", LimitScopes: true})
	for _, account := range []auth.Account{alice, bob} {
		s.connect(account)
		needsWrite := http.Header{"Www-Authenticate": {`Bearer error="insufficient_scope", scope="write"`}}
		wantFault(t, s.replica().StepUp(t.Context(), s.server, account, needsWrite), fault.Authorization)
		s.connect(account)
		status, err := s.replica().Status(t.Context(), s.server, account)
		if check(t, err); strings.Join(status.Scopes, " ") != "read write" {
			t.Errorf("granted %v", status.Scopes)
		}
	}
	s.wantCount("register", 2)
}

func TestTwoStepsAskAgainForLess(t *testing.T) {
	s := newSite(t, options{
		SameOrigin: true, ResourcePath: "-", NoResource: true, Scope: "read", Metadata: fields{"scopes_supported": []string{"read", "offline_access"}},
		Clients: clients{"app": {Method: "none", RedirectURI: callback, Scope: "read"}},
	})
	s.server.ClientID = "app"
	address := s.begin(alice)
	for range 2 {
		err := s.finish(alice, s.consent(address))
		again, ok := errors.AsType[*auth.AskAgainError](err)
		if !ok {
			t.Fatalf("got %v", err)
		}
		address = again.Address
	}
	check(t, s.finish(alice, s.consent(address)))
	s.refresh(alice)
}

func TestWhatCannotBeginInTwoSteps(t *testing.T) {
	s := newSite(t, options{})
	for _, redirect := range []string{"", "/callback", "http://app.test/", "https://u:p@app.test/", "https://app.test/#", "app:/callback", "https://app.test/?state=x"} {
		_, err := s.replica().BeginLogin(t.Context(), s.server, alice, redirect)
		wantFault(t, err, fault.Usage, "redirect URL")
	}
	s.wantCount("resource", 0)
	s.store.entries.Store("pending:alice", []byte(`{"version":2,"value":7}`))
	_, err := s.replica().BeginLogin(t.Context(), s.server, alice, "http://localhost:8080/callback")
	wantFault(t, err, fault.Config, "upgrade")
	s.server.ClientCredentials = true
	_, err = s.replica().BeginLogin(t.Context(), s.server, alice, callback)
	wantFault(t, err, fault.Usage, "no login")
}
