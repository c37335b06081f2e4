package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/testbed/oidctest"
	"github.com/mcprt/mcprt/state"
)

func TestAClaimCountsOnlyUnderItsExactName(t *testing.T) {
	inTeam(t, func(t team, d *Directory) {
		t.gets(d, t.Sign("at+jwt", oidctest.Claims{"sub": "ada", "Aud": audience}), "another audience")
		t.gets(d, t.Sign("at+jwt", oidctest.Claims{"sub": "ada", "aud": audience, "exp": nil, "EXP": 9e9}), "no expiry")
		t.gets(d, t.Sign("at+jwt", oidctest.Claims{"Sub": "ada", "aud": audience}), "no subject")
	})
}

// FuzzClaims checks that a signed token admits its holder only by the claims that have the exact names.
func FuzzClaims(f *testing.F) {
	f.Add(`{"aud":["a","b"],"sub":"ada","name":"A\nB","realm":{"roles":["x",1,"x"]},"nbf":1}`)
	f.Add(`{"aud":"b","aue":"a","sub":"ada","realm.roles":"x"}`)
	f.Add(`{"aud":"a","sub":"ada","exp":1,"exq":9e9}`)
	issuer := oidctest.New()
	defer issuer.Close()
	d := New(state.NewMemoryStore(), &http.Transport{DisableKeepAlives: true}, func(error) {})
	d.Configure(&config.OIDC{Issuer: issuer.URL, Audience: "a", GroupsClaim: "realm.roles"}, oidctest.ClientID)
	f.Fuzz(func(t *testing.T, text string) {
		var said oidctest.Claims
		if json.Unmarshal([]byte(text), &said) != nil {
			return
		}
		caller, err := d.Identify(t.Context(), issuer.Sign("at+jwt", said))
		if err != nil {
			if !errors.Is(err, fault.Authorization) {
				t.Errorf("%s gave %v", text, err)
			}
			return
		}
		audiences, _ := said["aud"].([]any)
		expiry, hasExpiry := said["exp"].(float64)
		if said["aud"] != "a" && !slices.Contains(audiences, "a") || hasExpiry && expiry < 1e9 || said["sub"] == nil || strings.ContainsFunc(caller.Name, unicode.IsControl) {
			t.Errorf("%s is admitted as %q", text, caller.Name)
		}
		for _, group := range caller.Groups {
			if !strings.Contains(fmt.Sprint(said["realm"], said["realm.roles"]), group) {
				t.Errorf("%s gives the group %q", text, group)
			}
		}
	})
}
