package web

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/gateway/identity"
)

type tokensPage struct {
	// Secret is a token that has just been made, or "".
	Secret, Problem string
	Tokens          []identity.Token
	// MayMake is false if the person must first sign in again.
	MayMake bool
	// Serial is the number of the form for a new token.
	Serial, MaxLabel int
	Address          string
	Snippets         []snippet
}

func (v *visit) tokens() error { return v.showTokens(http.StatusOK, tokensPage{}) }

func (v *visit) showTokens(status int, page tokensPage) error {
	page.Tokens, page.Serial, page.MaxLabel = v.person.Tokens, v.signIn.TokenForms, identity.MaxLabel
	page.MayMake, page.Address = v.signIn.isRecent(), v.settings.PublicURL+v.Endpoint
	page.Snippets = snippets(page.Address)
	return v.show(status, "tokens", "Clients and tokens", page)
}

// spendForm reports whether the form for a new token comes for the first time. A reload sends it again.
func (v *visit) spendForm() (isFirst bool, _ error) {
	err := v.updateSignIns(v.person.ID, func(all []signIn) []signIn {
		at := slices.IndexFunc(all, v.isOwn)
		isFirst = at >= 0 && v.r.PostFormValue("serial") == strconv.Itoa(all[at].TokenForms)
		if isFirst {
			all[at].TokenForms++
			v.signIn = all[at]
		}
		return all
	})
	return isFirst, err
}

func (v *visit) makeToken() error {
	if !v.signIn.isRecent() {
		return v.showTokens(http.StatusForbidden, tokensPage{Problem: "No token was made. Sign in again first."})
	}
	if isFirst, err := v.spendForm(); err != nil {
		return err
	} else if !isFirst {
		return v.showTokens(http.StatusConflict, tokensPage{Problem: "That form has been used, so no token was made. If you did not copy a token, revoke it and make another."})
	}
	days, err := strconv.ParseUint(v.r.PostFormValue("days"), 10, 16)
	if err != nil {
		return v.showTokens(http.StatusBadRequest, tokensPage{Problem: "Choose when the token expires."})
	}
	secret, made, err := v.Callers.MakeToken(v.r.Context(), v.person.ID, v.r.PostFormValue("label"), time.Duration(days)*24*time.Hour)
	if err == nil {
		v.person.Tokens = append(v.person.Tokens, made)
		return v.showTokens(http.StatusOK, tokensPage{Secret: secret})
	} else if e := fault.From(err, fault.Config); isAboutRequest(e) {
		return v.showTokens(http.StatusBadRequest, tokensPage{Problem: sentence(e.Message)})
	}
	return err
}

func (v *visit) revokeToken() error {
	if err := v.Callers.RevokeToken(v.r.Context(), v.person.ID, v.r.PostFormValue("id")); err != nil {
		return err
	}
	return v.redirect("/tokens?done=revoked")
}
