package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/stores/keylock"
)

// A database is a Store that can be down, and the issuer of the login that it holds.
// The issuer ends the login if a refresh token is used twice.
type database struct {
	entries   memoryStore
	locks     atomic.Pointer[keylock.Set]
	down      atomic.Bool
	refreshes atomic.Int32
	onRefresh func()
}

var (
	errDown = errors.New("the database is down")
	acme    = Server{Name: "acme", URL: "https://acme.test/mcp"}
)

func newDatabase(t *testing.T, extra string) *database {
	d := &database{onRefresh: func() {}}
	d.locks.Store(&keylock.Set{})
	_ = d.Save(t.Context(), "mcp:acme", []byte(`{"url":"https://acme.test/mcp","token_endpoint":"https://acme.test/token","refresh_token":"refresh-0"`+extra+`}`))
	return d
}

func (d *database) replica() *OAuth { return &OAuth{Store: d, Transport: d} }

// restart drops every lock, and refuses every request for a time.
func (d *database) restart(outage time.Duration) {
	d.down.Store(true)
	d.locks.Store(&keylock.Set{})
	time.AfterFunc(outage, func() { d.down.Store(false) })
}

func (d *database) Load(ctx context.Context, key string) ([]byte, error) {
	if d.down.Load() {
		return nil, errDown
	}
	return d.entries.Load(ctx, key)
}

func (d *database) Save(ctx context.Context, key string, entry []byte) error {
	if d.down.Load() {
		return errDown
	}
	return d.entries.Save(ctx, key, entry)
}

func (d *database) Lock(ctx context.Context, key string) (func(), error) {
	if d.down.Load() {
		return nil, errDown
	}
	return d.locks.Load().Lock(ctx, key)
}

func (d *database) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if n := d.refreshes.Add(1); r.PostFormValue("refresh_token") == fmt.Sprint("refresh-", n-1) {
		d.onRefresh()
		fmt.Fprintf(w, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":3600}`, n)
	} else {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
	}
	return w.Result(), nil
}

func TestADatabaseRestartLosesNoRefresh(t *testing.T) {
	for name, c := range map[string]struct{ outage, answer time.Duration }{
		"brief": {1500 * time.Millisecond, 0}, "a minute": {60500 * time.Millisecond, 0}, "four minutes": {240500 * time.Millisecond, 0},
		"over before the issuer answers": {time.Second, 25 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDatabase(t, "")
				d.onRefresh = func() { d.restart(c.outage); time.Sleep(c.answer) }
				first, second := d.replica(), d.replica()
				go func() { _, _ = first.Token(t.Context(), acme, Account{}) }()
				synctest.Wait()
				var token Token
				for began := time.Now(); token.Value.IsZero() && time.Since(began) < 5*time.Minute; time.Sleep(100 * time.Millisecond) {
					// A step-up changes the stored text under the unsaved token.
					_ = second.StepUp(t.Context(), acme, Account{}, http.Header{"Www-Authenticate": {`Bearer error="insufficient_scope", scope="more"`}})
					var err error
					token, err = second.Token(t.Context(), acme, Account{})
					if errors.Is(err, fault.NotEnabled) || errors.Is(err, fault.Authorization) {
						t.Fatalf("the login seems lost: %v", err)
					}
				}
				if err := first.Wait(t.Context()); err != nil || token.Value.Reveal() != "access-1" || d.refreshes.Load() != 1 {
					t.Errorf("got %q after %d refreshes: %v", token.Value.Reveal(), d.refreshes.Load(), err)
				}
			})
		})
	}
}

func TestWaitReportsAStoreThatStaysDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDatabase(t, "")
		d.onRefresh = func() { d.down.Store(true) }
		o := d.replica()
		_, err := o.Token(t.Context(), acme, Account{})
		if unsaved := o.Wait(t.Context()); err != nil || unsaved == nil || !strings.Contains(unsaved.Error(), "could not be saved") {
			t.Fatalf("got %v, and then %v", err, unsaved)
		}
		d.down.Store(false)
		err = o.Wait(t.Context())
		if data, _ := d.Load(t.Context(), "mcp:acme"); err != nil || !strings.Contains(string(data), "refresh-1") || strings.Contains(string(data), "begun") {
			t.Errorf("stored %s: %v", data, err)
		}
	})
}

func TestTheMarkOfAKilledProcessEnds(t *testing.T) {
	for age, longest := range map[time.Duration]time.Duration{0: 61 * time.Second, -time.Hour: 61 * time.Second, 2 * time.Minute: 18 * time.Second, time.Hour: 0} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			o := newDatabase(t, `,"refresh_begun_at":"`+began.Add(-age).Format(time.RFC3339)+`"`).replica()
			var err error = errRefreshing
			for errors.Is(err, fault.Timeout) && time.Since(began) < time.Hour {
				_, err = o.Token(t.Context(), acme, Account{})
			}
			if err != nil || time.Since(began) > longest {
				t.Errorf("a mark of age %s held for %s: %v", age, time.Since(began), err)
			}
		})
	}
}

func TestAStoresErrorIsNeverNotLoggedIn(t *testing.T) {
	for _, cause := range []error{errDown, fault.New(fault.NotEnabled, "no database"), fmt.Errorf("no database: %w", fault.NotEnabled)} {
		if err := storeFailed(cause); err == nil || errors.Is(err, fault.NotEnabled) {
			t.Errorf("%v became %#v", cause, err)
		}
	}
}

func TestMemoryFollowsActiveAccounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var o OAuth
		use := func(accounts int) {
			for i := range accounts {
				_, _ = o.Status(t.Context(), acme, Account{Key: strconv.Itoa(i)})
			}
		}
		use(10_000)
		use(10_000)
		for range 12 {
			time.Sleep(time.Minute)
			use(10)
		}
		if kept := len(o.states.all()); kept != 10 {
			t.Errorf("%d accounts are in memory, and 10 are active", kept)
		}
	})
}

type leasingDatabase struct{ *database }

func (leasingDatabase) LocksUntilSaved() {}

func TestAStoreThatLocksUntilSavedGetsNoMark(t *testing.T) {
	d := newDatabase(t, "")
	d.onRefresh = func() {
		if data, _ := d.Load(t.Context(), "mcp:acme"); strings.Contains(string(data), "begun") {
			t.Errorf("a kill now would leave %s", data)
		}
	}
	token, err := (&OAuth{Store: leasingDatabase{d}, Transport: d}).Token(t.Context(), acme, Account{})
	if err != nil || token.Value.Reveal() != "access-1" {
		t.Errorf("got %q: %v", token.Value.Reveal(), err)
	}
}

func TestAnIdleAccountsTokensLeaveMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newDatabase(t, "").replica()
		if _, err := o.Status(t.Context(), acme, Account{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * trimEvery)
		_, _ = o.Status(t.Context(), acme, Account{Key: "another"})
		for _, state := range o.states.all() {
			if state.parsed.entry != nil {
				t.Errorf("%s is still in memory", state.key)
			}
		}
	})
}
