package identity

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oidctest"
	"github.com/mcprt/mcprt/state"
)

const audience = "https://mcp.acme.example/mcp"

// A countedStore counts its reads and writes, and fails while it is down.
type countedStore struct {
	state.Store
	uses atomic.Int64
	down atomic.Bool
}

func (s *countedStore) Load(ctx context.Context, owner state.Owner, key string) ([]byte, error) {
	if s.uses.Add(1); s.down.Load() {
		return nil, errors.New("down")
	}
	return s.Store.Load(ctx, owner, key)
}

func (s *countedStore) Update(ctx context.Context, owner state.Owner, key string, change func([]byte) ([]byte, error)) error {
	s.uses.Add(1)
	return s.Store.Update(ctx, owner, key, change)
}

// A team is an issuer and a store, under a clock that the test moves.
type team struct {
	*testing.T
	*oidctest.Issuer
	store *countedStore
}

func inTeam(t *testing.T, test func(team, *Directory)) {
	issuer := oidctest.New()
	defer issuer.Close()
	synctest.Test(t, func(t *testing.T) {
		tm := team{t, issuer, &countedStore{Store: state.NewMemoryStore()}}
		test(tm, tm.replica("groups"))
		time.Sleep(fetchGap) // for a fetch that is planned
		synctest.Wait()
	})
}

func (t team) replica(groupsClaim string) *Directory {
	d := New(t.store, &http.Transport{DisableKeepAlives: true}, func(error) {})
	d.Configure(&config.OIDC{Issuer: t.URL, Audience: audience, GroupsClaim: groupsClaim, GroupsTTL: 7 * 24 * time.Hour}, oidctest.ClientID)
	return d
}

// gets checks the groups of a token's holder, or a part of its refusal, or that it is "unavailable".
func (t team) gets(d *Directory, token, want string) {
	t.Helper()
	caller, err := d.Identify(t.Context(), token)
	got := "unavailable"
	if err == nil {
		got = fmt.Sprint(caller.Groups)
	} else if errors.Is(err, fault.Authorization) {
		got = err.Error()
	}
	if !strings.Contains(got, want) {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func (t team) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t team) signIn(d *Directory, subject string, groups ...string) *Caller {
	t.Helper()
	person, err := d.SignIn(t.Context(), t.Sign("JWT", oidctest.Claims{"sub": subject, "aud": oidctest.ClientID, "nonce": "n", "groups": groups}), "n")
	t.check(err)
	return person
}

func TestAccessTokensAreChecked(t *testing.T) {
	inTeam(t, func(t team, d *Directory) {
		now := time.Now().Unix()
		for _, c := range []struct {
			claim string
			value any
			want  string
		}{
			{"aud", []string{"other", audience}, "[eng]"}, {"aud", "other", "another audience"}, {"aud", nil, "another audience"},
			{"iss", t.URL + "/", "another issuer"}, {"sub", nil, "no subject"}, {"sub", 7, "malformed"}, {"exp", nil, "no expiry"},
			{"exp", now - 10, "[eng]"}, {"exp", now - 31, "expired"}, {"nbf", now + 10, "[eng]"}, {"nbf", now + 31, "not valid yet"},
			{"aud", []string{oidctest.ClientID, audience}, "ID token"}, {"typ", "ID", "ID token"}, {"cnf", oidctest.Claims{}, "bound"},
		} {
			claims := oidctest.Claims{"sub": "ada", "aud": audience, "groups": "eng"}
			claims[c.claim] = c.value
			t.gets(d, t.Sign("JWT", claims), c.want)
		}

		good := t.AccessToken(audience, "ada", "eng")
		parts, other := strings.Split(good, "."), strings.Split(t.AccessToken(audience, "ada", "admin"), ".")
		t.gets(d, parts[0]+"."+other[1]+"."+parts[2], "not signed by")
		t.gets(d, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))+"."+parts[1]+".", "public key")
		signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, nil)
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		signed, _ := signer.Sign(payload)
		shared, _ := signed.CompactSerialize()
		t.gets(d, shared, "public key")

		t.gets(d, good, "[eng]")
		before := t.store.uses.Load()
		if t.gets(d, good, "[eng]"); t.store.uses.Load() != before {
			t.Error("a token in use was checked again")
		}
		time.Sleep(time.Hour + leeway + time.Second)
		t.gets(d, good, "expired")
	})
}

func TestGroupsAreReadAsIssuersWriteThem(t *testing.T) {
	inTeam(t, func(t team, _ *Directory) {
		token := t.Sign("at+jwt", oidctest.Claims{
			"sub": "ada", "aud": audience, "one": "Site Reliability", "https://acme.example/groups": []any{"/eng/Platform", 7},
			"realm_access": oidctest.Claims{"roles": []string{"b", "a", "b"}}, "resource_access": oidctest.Claims{"mcp.acme": oidctest.Claims{"roles": "r"}},
		})
		for claim, want := range map[string]string{
			"one": "[Site Reliability]", "https://acme.example/groups": "[/eng/Platform]", "realm_access.roles": "[a b]", "resource_access.mcp.acme.roles": "[r]", "absent": "[]",
		} {
			t.gets(t.replica(claim), token, want)
		}
	})
}

func TestKeysAreFollowed(t *testing.T) {
	stranger := oidctest.New()
	defer stranger.Close()
	inTeam(t, func(t team, d *Directory) {
		first := t.AccessToken(audience, "ada", "eng")
		t.Down.Store(true)
		t.gets(d, first, "unavailable")
		t.Down.Store(false)
		time.Sleep(fetchGap)
		t.gets(d, first, "[eng]")
		t.Rotate()
		second := t.AccessToken(audience, "bob", "ops")
		t.gets(d, second, "[ops]")

		before := t.KeyFetches.Load()
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				stranger.Rotate()
				t.gets(d, stranger.Sign("at+jwt", oidctest.Claims{"iss": t.URL, "sub": "eve", "aud": audience}), "not signed by")
			})
		}
		if callers.Wait(); t.KeyFetches.Load()-before > 1 {
			t.Errorf("unknown keys caused %d fetches", t.KeyFetches.Load()-before)
		}

		t.Down.Store(true)
		time.Sleep(2 * staleAge)
		t.gets(d, first, "[eng]")
		t.gets(d, t.AccessToken(audience, "new", "eng"), "[eng]")
		t.Down.Store(false)
		t.Withdraw()
		time.Sleep(refreshAge + time.Second)
		t.gets(d, second, "[ops]")
		synctest.Wait()
		t.gets(d, first, "not signed by")
	})
}

func TestPersonalTokensFollowTheirOwner(t *testing.T) {
	inTeam(t, func(t team, d *Directory) {
		other, ada := t.replica("groups"), t.signIn(d, "ada", "eng", "ops")
		older := t.AccessToken(audience, "ada", "eng", "ops")
		secret, made, err := d.MakeToken(t.Context(), ada.ID, "laptop", 30*24*time.Hour)
		t.check(err)
		if holder, err := other.Identify(t.Context(), secret); err != nil || holder.Account().Key != ada.Account().Key {
			t.Fatalf("the token is of %v, %v", holder, err)
		}
		t.gets(d, secret+"A", "not one")
		stored, _ := t.store.Records(t.Context(), state.Owner{Integration: "people", Source: state.Guard})
		if len(stored) != 1 || strings.Contains(string(stored[0]), secret[len(secret)-20:]) {
			t.Errorf("stored: %s", stored)
		}

		time.Sleep(5 * time.Second)
		t.gets(d, t.AccessToken(audience, "ada", "eng"), "[eng]")
		t.gets(d, older, "[eng ops]")
		if changed := other.Poll(t.Context()); !slices.Equal(changed, []string{ada.Account().Key}) {
			t.Errorf("changed: %q", changed)
		}
		t.gets(other, secret, "[eng]")

		t.store.down.Store(true)
		other.Poll(t.Context())
		t.gets(other, secret, "unavailable")
		t.store.down.Store(false)

		time.Sleep(8 * 24 * time.Hour)
		t.gets(d, secret, "signed in")
		t.signIn(d, "ada", "eng")
		t.gets(other, secret, "[eng]")
		if err := d.RevokeToken(t.Context(), t.signIn(d, "bob").ID, made.ID); !errors.Is(err, fault.NotFound) {
			t.Errorf("another person's revocation: %v", err)
		}
		t.check(d.RevokeToken(t.Context(), ada.ID, made.ID))
		other.Poll(t.Context())
		t.gets(other, secret, "not one")

		for range maxTokens {
			secret, _, err = d.MakeToken(t.Context(), ada.ID, "brief", time.Minute)
			t.check(err)
		}
		if _, _, err := d.MakeToken(t.Context(), ada.ID, "more", time.Minute); !errors.Is(err, fault.Limit) {
			t.Errorf("one too many: %v", err)
		}
		time.Sleep(2 * time.Minute)
		t.gets(d, secret, "expired")
	})
}

func TestACodeFlowSignsAPersonIn(t *testing.T) {
	tm := team{t, oidctest.New(), &countedStore{Store: state.NewMemoryStore()}}
	defer tm.Close()
	d := tm.replica("groups")
	tm.Enrol("ada", oidctest.Claims{"email": "ada@acme.example", "groups": []string{"eng"}})
	at, err := d.Endpoints(t.Context())
	tm.check(err)
	app := oauth2.Config{ClientID: oidctest.ClientID, ClientSecret: oidctest.ClientSecret, RedirectURL: tm.URL + "/back", Endpoint: oauth2.Endpoint{AuthURL: at.Authorization, TokenURL: at.Token}}
	verifier := oauth2.GenerateVerifier()
	resp, err := http.Get(app.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier)) + "&" + url.Values{"nonce": {"n"}, "login_hint": {"ada"}}.Encode())
	tm.check(err)
	defer resp.Body.Close()
	tokens, err := app.Exchange(t.Context(), resp.Request.URL.Query().Get("code"), oauth2.VerifierOption(verifier))
	tm.check(err)
	id := tokens.Extra("id_token").(string)
	for _, bad := range [][2]string{{id, "other"}, {id, ""}, {tokens.AccessToken, "n"}} {
		if _, err := d.SignIn(t.Context(), bad[0], bad[1]); !errors.Is(err, fault.Authorization) {
			t.Errorf("with the nonce %q: %v", bad[1], err)
		}
	}
	if person, err := d.SignIn(t.Context(), id, "n"); err != nil || person.Name != "ada@acme.example" {
		t.Errorf("%v, %v", person, err)
	}
	tm.gets(d, id, "ID token")
}

func TestARateHoldsAcrossReplicas(t *testing.T) {
	inTeam(t, func(t team, d *Directory) {
		rate, meters := config.Rate{Calls: 600, Per: time.Minute}, []*Meter{d.NewMeter("a"), d.NewMeter("a"), d.NewMeter("a")}
		for range 2 {
			admitted, before := 0, t.store.uses.Load()
			for i := range 3000 {
				if meters[i%3].Take(t.Context(), rate) == nil {
					admitted++
				}
			}
			if uses := t.store.uses.Load() - before; admitted < 600 || admitted > 600+2*60 || uses > 12 {
				t.Errorf("%d calls passed, with %d uses of the store", admitted, uses)
			}
			time.Sleep(time.Minute)
		}

		admitted := 0
		for range 200 { // a caller who is dropped between calls
			meter := d.NewMeter("b")
			for range 2 {
				if meter.Take(t.Context(), config.Rate{Calls: 100, Per: time.Hour}) == nil {
					admitted++
				}
			}
			t.check(meter.Close(t.Context()))
		}
		if admitted != 100 {
			t.Errorf("%d calls passed", admitted)
		}
	})
}

func TestCountsOfEndedPeriodsAreSwept(t *testing.T) {
	inTeam(t, func(t team, d *Directory) {
		daily := config.Rate{Calls: 1, Per: 24 * time.Hour}
		t.check(d.NewMeter("a").Take(t.Context(), config.Rate{Calls: 1, Per: time.Minute}))
		t.check(d.NewMeter("b").Take(t.Context(), daily))
		time.Sleep(10 * time.Minute)
		d.SweepRates(t.Context())
		left, err := d.rates.All(t.Context())
		if over := d.NewMeter("b").Take(t.Context(), daily); err != nil || len(left) != 1 || !errors.Is(over, fault.Capacity) {
			t.Errorf("%d counts are left (%v), and a call over the daily rate got %v", len(left), err, over)
		}
	})
}
