package web

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// LoginLink returns the page on which a person can log in to a server. The link grants nothing:
// it names the person only so that the page can turn anyone else away.
func LoginLink(publicURL, person, server string) string {
	return publicURL + "/connect?server=" + url.QueryEscape(server) + "&for=" + url.QueryEscape(person)
}

func (v *visit) accounts() error {
	return v.show(http.StatusOK, "accounts", "Accounts", v.session.Connectable(v.r.Context()))
}

// namedServer returns the server that the request names, if the person may log in to it.
func (v *visit) namedServer() (core.Connectable, error) {
	all, name := v.session.Connectable(v.r.Context()), v.r.FormValue("server")
	if at := slices.IndexFunc(all, func(c core.Connectable) bool { return c.Name == name }); at >= 0 {
		return all[at], nil
	}
	return core.Connectable{}, fault.New(fault.NotFound, "there is no server of that name that you may connect")
}

func (v *visit) offerLogin() error {
	if person := v.r.FormValue("for"); person != "" && person != v.person.ID {
		return v.problem(http.StatusForbidden, "This link was made for someone else",
			"Nothing was connected. If your own agent gave you the link, that agent acts as another person than the one signed in here.")
	}
	server, err := v.namedServer()
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "connect", "Connect "+server.Name, server)
}

func (v *visit) beginLogin() error {
	server, err := v.namedServer()
	if err != nil {
		return err
	}
	// Each server has its own redirect URL, so that one issuer cannot answer for another.
	address, err := v.session.BeginLogin(v.r.Context(), server.Name, v.settings.PublicURL+"/callback?server="+url.QueryEscape(server.Name))
	if err != nil {
		return v.notConnected(http.StatusBadGateway, err)
	}
	return v.leave(address)
}

func (v *visit) finishLogin() error {
	_, _, err := v.session.FinishLogin(v.r.Context(), v.r.URL.Query())
	switch again, asksAgain := errors.AsType[*auth.AskAgainError](err); {
	case asksAgain:
		return v.leave(again.Address)
	case errors.Is(err, fault.NotFound):
		return v.problem(http.StatusBadRequest, "Nothing was connected", "This login has been finished already, or someone else began it. Your accounts are as they were.")
	case err != nil:
		return v.notConnected(http.StatusBadRequest, err)
	}
	return v.changedLogin("connected")
}

// notConnected shows a login's error, which the session has made fit for the person.
func (v *visit) notConnected(status int, err error) error {
	return v.problem(status, "Nothing was connected", err.Error())
}

func (v *visit) logOut() error {
	server, err := v.namedServer()
	if err != nil {
		return err
	}
	result, err := v.session.Logout(v.r.Context(), server.Name)
	switch {
	case err != nil:
		return err
	case result.RevokeErr != nil:
		v.Warn(result.RevokeErr)
		return v.changedLogin("unrevoked")
	}
	return v.changedLogin("disconnected")
}

// changedLogin has every replica look at the person's tools again.
func (v *visit) changedLogin(notice string) error {
	if err := v.Callers.Announce(v.r.Context(), v.person.Account().Key); err != nil {
		v.Warn(err) // the login has changed all the same
	}
	return v.redirect("/?done=" + notice)
}
