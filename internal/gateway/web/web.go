// Package web serves the pages on which a gateway's people connect their accounts, make
// personal tokens, answer approvals and see their calls. Any replica can answer any request.
package web

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/gateway/identity"
	"github.com/mcprt/mcprt/state"
)

// A Site is the pages of one gateway. Every field must be set.
type Site struct {
	Callers *identity.Directory
	// Records holds the sign-ins.
	Records     state.Store
	SessionOf   func(*identity.Caller) *core.Session
	RecentCalls func(ctx context.Context, identity string, limit int) ([]audit.Entry, error)
	LookupEnv   func(name string) (string, bool)
	// Transport reaches the company's issuer.
	Transport http.RoundTripper
	// Endpoint is the path of the MCP endpoint.
	Endpoint string
	Warn     func(error)
}

// A visit is one request for a page.
type visit struct {
	*Site
	w        http.ResponseWriter
	r        *http.Request
	settings *config.Gateway

	// These are zero unless someone is signed in.
	person  identity.Holder
	signIn  signIn
	secret  string // of the cookie
	session *core.Session
}

// A route is the handler of a page. It is an [http.Handler] only so that a ServeMux can find it.
type route struct {
	http.Handler
	serve    func(*visit) error
	isPublic bool
}

var routes = sync.OnceValue(func() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, r := range map[string]route{
		"GET /style.css":       {serve: (*visit).stylesheet, isPublic: true},
		"POST /signin":         {serve: (*visit).beginSignIn, isPublic: true},
		"GET /signin/callback": {serve: (*visit).finishSignIn, isPublic: true},
		"POST /signout":        {serve: (*visit).signOut},
		"GET /{$}":             {serve: (*visit).accounts},
		"GET /connect":         {serve: (*visit).offerLogin},
		"POST /connect":        {serve: (*visit).beginLogin},
		"GET /callback":        {serve: (*visit).finishLogin},
		"POST /disconnect":     {serve: (*visit).logOut},
		"GET /tokens":          {serve: (*visit).tokens},
		"POST /tokens":         {serve: (*visit).makeToken},
		"POST /tokens/revoke":  {serve: (*visit).revokeToken},
		"GET /approvals":       {serve: (*visit).approvals},
		"POST /approvals":      {serve: (*visit).answer},
		"GET /calls":           {serve: (*visit).calls},
	} {
		mux.Handle(pattern, r)
	}
	return mux
})

// Takes reports whether a request is for a page. MCP clients may use / too, so only a browser gets the home page.
func Takes(r *http.Request) bool {
	if r.URL.Path == "/" && (!strings.Contains(r.Header.Get("Accept"), "text/html") || r.Header.Get("Mcp-Session-Id") != "") {
		return false
	}
	handler, _ := routes().Handler(r)
	_, found := handler.(route)
	return found
}

const maxFormSize = 16 << 10

// Serve answers a request that [Takes] is true of. readable is false while the settings in the files have a mistake.
func (s *Site) Serve(w http.ResponseWriter, r *http.Request, settings *config.Gateway, readable bool) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	header.Set("Referrer-Policy", "same-origin") // under no-referrer, a form's Origin would be null
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if settings.OIDC == nil {
		http.Error(w, "This is an MCP gateway. It has no pages, since its config has no [gateway.oidc]. Give an MCP client the path "+s.Endpoint+".", http.StatusNotFound)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
	v := &visit{Site: s, w: w, r: r, settings: settings}
	if err := v.dispatch(readable); err != nil {
		v.fail(err)
	}
}

func (v *visit) dispatch(readable bool) error {
	handler, _ := routes().Handler(v.r)
	page, isChange := handler.(route), v.r.Method == http.MethodPost
	switch {
	case isChange && v.r.Header.Get("Origin") != v.settings.PublicURL:
		return v.problem(http.StatusForbidden, "Nothing was changed", "The form did not come from "+v.settings.PublicURL+". Open the gateway there, and try again.")
	case page.isPublic:
		return page.serve(v)
	case !readable: // the broken edit may have been meant to take a right away
		return v.unavailable()
	}
	switch err := v.recognize(); {
	case errors.Is(err, fault.Authorization):
		return v.askToSignIn()
	case err != nil:
		return err
	case isChange && !equal(v.r.PostFormValue("csrf"), v.formToken()):
		return v.problem(http.StatusForbidden, "Nothing was changed", "The form is from an earlier sign-in. Open the page again.")
	}
	return page.serve(v)
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// isAboutRequest is false of a failure of the gateway, whose text may name its machine or its database.
func isAboutRequest(e *fault.Error) bool {
	return slices.Contains([]fault.Kind{fault.Usage, fault.Limit, fault.NotFound, fault.Authorization}, e.Kind)
}

func (v *visit) fail(err error) {
	// These fail only if a template has a mistake.
	if e := fault.From(err, fault.Config); isAboutRequest(e) {
		_ = v.problem(http.StatusBadRequest, "That did not work", sentence(e.Message))
	} else if v.r.Context().Err() == nil {
		v.Warn(fault.In(e, "cannot serve a page"))
		_ = v.unavailable()
	}
}

func (v *visit) unavailable() error {
	return v.problem(http.StatusServiceUnavailable, "The gateway has a problem", "Try again in a moment. The gateway's operator can find the cause in its log.")
}

// redirect goes to a page of the gateway. path must start with a slash.
func (v *visit) redirect(path string) error {
	v.w.Header().Set("Location", v.settings.PublicURL+path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// leave goes to an issuer. It uses no redirect, since Chromium holds each redirect after a form
// to form-action, and an issuer may send the browser on to any other.
func (v *visit) leave(address string) error {
	v.w.Header().Set("Refresh", "0; url="+address)
	return v.show(http.StatusOK, "leave", "One moment", address)
}
