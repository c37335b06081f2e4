package web

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/records"
)

// This file remembers who is signed in. The cookie is a person's ID, a dot and a secret. The
// store has the secret's hash, so that a sign-out ends every copy of the cookie.

const (
	sessionCookie  = "mcprt-session"
	signInLifetime = 8 * time.Hour
	// recentSignIn is how long after a sign-in a token can be made. Only a sign-in shows that the issuer still knows the person.
	recentSignIn = 10 * time.Minute
	// maxSignIns bounds the browsers of one person. The oldest makes room.
	maxSignIns = 20
)

// A signIn is one browser's. A person's are stored together, under the person's ID.
type signIn struct {
	Hash    string    `json:"sha256"`
	Expires time.Time `json:"expires"`
	// TokenForms counts the forms for a new token that the browser has sent.
	TokenForms int `json:"token_forms"`
}

func (s signIn) isRecent() bool { return time.Until(s.Expires) > signInLifetime-recentSignIn }

var errSignedOut = fault.New(fault.Authorization, "you are not signed in")

// derive returns a value for one purpose, from which the secret cannot be told.
func derive(purpose, secret string) string {
	sum := sha256.Sum256([]byte(purpose + " " + secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func (v *visit) formToken() string { return derive("form", v.secret) }

func (v *visit) signIns() records.Table[[]signIn] {
	return records.Table[[]signIn]{Store: v.Records, Name: "browsers", Version: 1}
}

func unexpired(record *[]signIn) []signIn {
	if record == nil {
		return nil
	}
	return slices.DeleteFunc(*record, func(s signIn) bool { return time.Now().After(s.Expires) })
}

func (v *visit) updateSignIns(person string, change func([]signIn) []signIn) error {
	return v.signIns().Update(v.r.Context(), person, func(record *[]signIn) (*[]signIn, error) {
		if all := change(unexpired(record)); len(all) > 0 {
			return &all, nil
		}
		return nil, nil
	})
}

func (v *visit) isOwn(s signIn) bool { return equal(s.Hash, derive("store", v.secret)) }

// recognize sets who is signed in. If no one is, the error's kind is Authorization.
func (v *visit) recognize() error {
	var id string
	id, v.secret, _ = strings.Cut(v.cookie(sessionCookie), ".")
	if config.CheckName(id) != nil {
		return errSignedOut
	}
	record, err := v.signIns().Load(v.r.Context(), id)
	if err != nil {
		return err
	}
	all := unexpired(record)
	at := slices.IndexFunc(all, v.isOwn)
	if at < 0 {
		return errSignedOut
	}
	v.person, err = v.Callers.Person(v.r.Context(), id)
	if err == nil {
		v.signIn, v.session = all[at], v.SessionOf(v.person.Caller)
	}
	return err
}

// remember signs the browser in, with a new secret. That ends the person's earlier sign-in in this browser.
func (v *visit) remember(person string) error {
	_, v.secret, _ = strings.Cut(v.cookie(sessionCookie), ".")
	secret := rand.Text()
	err := v.updateSignIns(person, func(all []signIn) []signIn {
		all = slices.DeleteFunc(all, v.isOwn)
		return append(all[max(len(all)-maxSignIns+1, 0):], signIn{Hash: derive("store", secret), Expires: time.Now().UTC().Add(signInLifetime)})
	})
	if err == nil {
		v.setCookie(sessionCookie, person+"."+secret, signInLifetime)
	}
	return err
}

func (v *visit) signOut() error {
	if err := v.updateSignIns(v.person.ID, func(all []signIn) []signIn { return slices.DeleteFunc(all, v.isOwn) }); err != nil {
		return err
	}
	v.removeCookie(sessionCookie)
	return v.redirect("/?done=signedout")
}

func (v *visit) isSecure() bool { return strings.HasPrefix(v.settings.PublicURL, "https:") }

// cookieName adds the prefix that keeps other hosts of the domain from setting the cookie.
func (v *visit) cookieName(name string) string {
	if v.isSecure() {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(v.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie uses Lax, since a strict cookie would not come back with an issuer's redirect.
func (v *visit) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: v.isSecure(), SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) removeCookie(name string) { v.setCookie(name, "", -time.Second) }
