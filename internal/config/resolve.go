package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// An Environment is what a server's entry is resolved against.
type Environment struct {
	LookupEnv func(name string) (string, bool)
	WorkDir   string
	UserHome  string // what a leading ~ stands for
}

// An Endpoint is all that it takes to reach a server, credentials included.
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

	Redactor *policies.Redactor
	Tuning

	// Digest is the same for endpoints that can share a connection.
	Digest        string
	file, written string // the entry's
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
	Remedy string

	// Tokens is a program's own provider, or nil. Each client's copy of the endpoint
	// has the provider in use, the Identity of its tokens, and the Account's key.
	Tokens            auth.Provider
	Identity, Account string
}

// Format keeps the credentials out of anything that prints an Endpoint.
func (e Endpoint) Format(f fmt.State, _ rune) { fmt.Fprint(f, "server ", e.Name) }

// Key identifies the address and the credentials, and reveals neither.
func (e Endpoint) Key() string {
	env := maps.Clone(e.Env)
	delete(env, "TERM") // differs between a user's windows
	return digestOf(e.Name, e.URL, e.Header, e.Command, e.Args, e.Dir, env, e.Type, e.Protocol, e.Identity, e.Account)
}

func digestOf(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return hex.EncodeToString(sum[:])
}

// Resolve expands the entry's placeholders and finds its credentials. The
// error says why the server cannot be used, and what would enable it. Whether
// there is a login is not looked into.
func (s *Server) Resolve(env Environment) (Endpoint, error) { return s.resolve(env, false) }

func (s *Server) resolve(env Environment, forLogin bool) (Endpoint, error) {
	if s.Err != nil {
		return Endpoint{}, s.Err
	}
	if s.Disabled {
		return Endpoint{}, fault.New(fault.NotEnabled, "%s: disabled", s.Name).
			WithHint("to enable it, remove enabled = false from its entry in %s", s.File)
	}
	r := resolver{server: s, env: env, forLogin: forLogin}
	endpoint := Endpoint{Name: s.Name, Tuning: s.Tuning, file: s.File, written: s.written}
	if s.URL != "" {
		r.http(&endpoint)
	} else {
		r.stdio(&endpoint)
	}
	if r.err != nil {
		return Endpoint{}, r.err
	}
	endpoint.Redactor = policies.NewRedactor(r.secrets)
	o := endpoint.Server
	endpoint.Digest = digestOf(endpoint.Key(), s.Tuning, r.secrets, endpoint.TokenCommand, endpoint.MayLogIn,
		o.Scopes, o.Issuer, o.ClientID, o.PrivateKey.Reveal(), o.KeyID, o.ClientMetadataURL, o.ClientCredentials)
	return endpoint, nil
}

// A resolver collects the secrets that it meets, and its first error.
type resolver struct {
	server   *Server
	env      Environment
	forLogin bool // so the client is needed even if a bearer token is set
	secrets  []string
	err      *fault.Error
}

func (r *resolver) fail(key, problem, fix string) {
	if r.err == nil {
		r.err = fault.New(fault.Config, "%s: server %s: %s: %s", r.server.File, r.server.Name, key, problem).WithHint("%s", fix)
	}
}

func (r *resolver) http(e *Endpoint) {
	s := r.server
	e.URL, e.Header = r.expand("url", s.URL), http.Header{}
	if problem, fix := checkURL(e.URL, s.AllowInsecureHTTP); problem != "" {
		r.fail("url", problem, fix)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		value := r.headerValue("headers."+name, r.expand("headers."+name, s.Headers[name]))
		e.Header.Set(name, value)
		if r.note(name, value) {
			e.Credentials = "the " + name + " header"
		}
	}
	r.signIn(e)
}

// headerValue drops the space and line ends that a pasted value often has.
func (r *resolver) headerValue(key, value string) string {
	value = strings.TrimSpace(value)
	if strings.ContainsFunc(value, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }) {
		r.fail(key, "the value holds a line break or another control character", "make it one line of text")
	}
	return value
}

func (r *resolver) stdio(e *Endpoint) {
	s := r.server
	e.Command, e.Dir, e.Env = r.path("command", s.Command), r.env.WorkDir, map[string]string{}
	for _, arg := range s.Args {
		e.Args = append(e.Args, r.expand("args", arg))
	}
	if dir := r.path("cwd", s.Cwd); filepath.IsAbs(dir) {
		e.Dir = dir
	} else if dir != "" {
		e.Dir = filepath.Join(s.baseDir, dir)
	}
	for _, name := range inherited() {
		if value, ok := r.env.LookupEnv(name); ok {
			e.Env[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		e.Env[name] = r.expand("env."+name, s.Env[name])
		r.note(name, e.Env[name])
	}
}

// inherited lists the variables that a stdio server gets without asking.
func inherited() []string {
	if runtime.GOOS == "windows" {
		return strings.Fields("APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE")
	}
	return strings.Fields("HOME LOGNAME PATH SHELL TERM USER")
}

func (r *resolver) path(key, text string) string {
	text = r.expand(key, text)
	if text == "~" || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, `~\`) {
		return filepath.Join(r.env.UserHome, text[1:])
	}
	return text
}

// note records value as a secret if name marks it as one, and reports that.
func (r *resolver) note(name, value string) bool {
	listed := slices.ContainsFunc(r.server.Secrets, func(s string) bool { return strings.EqualFold(s, name) })
	if !listed && !policies.IsCredentialName(name) {
		return false
	}
	r.secrets = append(r.secrets, value)
	if words := strings.Fields(value); len(words) == 2 {
		r.secrets = append(r.secrets, words[1]) // as in "Bearer TOKEN"
	}
	for line := range strings.Lines(value) { // a child's stderr is scrubbed line by line
		r.secrets = append(r.secrets, strings.TrimSpace(line))
	}
	return true
}

// placeholder matches ${NAME}, ${env:NAME} and ${NAME:-default}, and "$${",
// which stands for a literal "${".
var placeholder = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

func (r *resolver) expand(key, text string) string {
	if r.server.Scope == Builtin || r.server.Scope == Program {
		return text
	}
	if strings.Contains(strings.ReplaceAll(text, "$${", ""), "${input:") {
		r.fail(key, "mcprt does not prompt for ${input:...}", "put the value in a variable, and write ${NAME}")
	}
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		parts := placeholder.FindStringSubmatch(match)
		name := parts[1]
		value, set := r.env.LookupEnv(name)
		if fallback, ok := strings.CutPrefix(parts[2], ":-"); ok && value == "" {
			return fallback
		}
		if !set {
			r.fail(key, "the variable "+name+" is not set", fmt.Sprintf("set %s, or give a default as ${%[1]s:-value}", name))
		}
		r.note(name, value)
		return value
	})
}
