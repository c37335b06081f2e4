package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// An Environment is what a server's entry is resolved against.
type Environment struct {
	LookupEnv func(name string) (string, bool)
	// Names are the variables that a pattern can find. If Names is nil, they are this process's.
	Names    []string
	WorkDir  string
	UserHome string // what a leading ~ stands for
	// ServersDir, unless empty, holds a folder for each stdio server that has no other working directory.
	ServersDir string
	// Home is mcprt's home, and ConfigFile the extra file. Either may be "". A confined server reaches neither.
	Home, ConfigFile string
}

// An Endpoint holds everything that is needed to reach a server, credentials included.
type Endpoint struct {
	Name string

	URL    string
	Header http.Header
	// Credentials says where the credentials in Header came from, or is "".
	Credentials string
	SignIn

	Command string
	Args    []string
	Dir     string
	Env     map[string]string // the child's whole environment
	// Neutral is true if Dir is the server's own folder, which may not exist yet.
	Neutral bool
	// Confine is nil unless the command is confined.
	Confine *Confinement
	ownPath string // what the entry adds to the caller's PATH

	KeepAlive bool
	// Roots are file URLs. If Roots is nil, the server is told the caller's.
	Roots []string
	// Filters are the entry's, with their placeholders expanded. No connection depends on them.
	Filters rules.Filters

	Redactor *secret.Redactor
	Tuning

	// Digest is the same for endpoints that can share a connection.
	Digest        string
	lineage       string
	file, written string // the entry's file and digest
}

// A SignIn says how an endpoint gets tokens that are not in its header.
type SignIn struct {
	Server auth.Server
	// MayLogIn is true if a stored login is to be used, and NeedsLogin if the
	// server is not enabled without one.
	MayLogIn, NeedsLogin bool
	// TokenCommand runs in the endpoint's Dir.
	TokenCommand []string
	// Remedy is for a server that turns out to need credentials, and has no login.
	Remedy fault.Fix

	// Tokens is a program's own provider, or nil. Each client's copy of the endpoint
	// has the provider in use, the Identity of its tokens, and the Account's key.
	Tokens            auth.Provider
	Identity, Account string
}

const keyInURL = "the key in its url"

// RejectionAdvice says what to do when the server rejects the endpoint's Credentials.
func (e Endpoint) RejectionAdvice() string {
	advice := "check that " + e.Credentials + " is right and has not expired"
	if e.Credentials == keyInURL {
		advice += "; to use a login too, set oauth = true in its entry; if that part of the url is no key, list its parameter or variable in not_secrets"
	}
	return advice
}

// Format keeps the credentials out of anything that prints an Endpoint.
func (e Endpoint) Format(f fmt.State, _ rune) { fmt.Fprint(f, "server ", e.Name) }

// Key identifies the address and the credentials, and reveals neither.
func (e Endpoint) Key() string {
	env := comparableVariables(e.Env)
	name := e.Name
	if e.Confine != nil {
		name += " " + confineDigest(&e.Confine.Confinement) + e.Confine.owner
	}
	return digestOf(name, e.URL, e.Header, e.Command, e.Args, e.Dir, env, e.ownPath, e.Roots, e.Roots == nil, e.Type, e.Protocol, e.Identity, e.Account)
}

// Lineage identifies the entry and the folder that an endpoint was made from. Editing the entry does not change it.
func (e Endpoint) Lineage() string { return e.lineage }

func digestOf(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return hex.EncodeToString(sum[:])
}

// IsLocal reports whether the server runs on this machine.
func (e *Endpoint) IsLocal() bool {
	address, err := url.Parse(e.URL)
	return e.Command != "" || err == nil && network.IsLoopback(address.Hostname())
}
