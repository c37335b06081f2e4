package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/secret"
	"github.com/mcprt/mcprt/internal/secret/credential"
)

// Resolve expands the entry's placeholders and finds its credentials. The
// error says why the server cannot be used, and what would enable it. Resolve
// does not check whether a login is stored.
func (s *Server) Resolve(env Environment) (Endpoint, error) { return s.resolve(env, false) }

func (s *Server) resolve(env Environment, forLogin bool) (Endpoint, error) {
	if s.Err != nil {
		return Endpoint{}, s.Err
	}
	if s.Disabled {
		return Endpoint{}, fault.New(fault.NotEnabled, "%s: disabled", s.Name).
			WithHint("to enable it, remove enabled = false from its entry in %s", s.File)
	}
	if s.Tenant != "" {
		env = noEnvironment
	}
	r := resolver{server: s, env: env, forLogin: forLogin}
	endpoint := r.endpoint()
	if r.err != nil {
		return Endpoint{}, r.err
	}
	secrets := r.sortSecrets()
	endpoint.Redactor = secret.NewRedactor(secrets.everywhere, secrets.onlyInErrors...)
	endpoint.Digest = digestOf(endpoint.Key(), s.Tuning, secrets.everywhere, secrets.onlyInErrors, endpoint.digest(), s.Tenant, s.AccountHeader != nil)
	return endpoint, nil
}

// A resolver collects the secrets that it meets, and its first error.
type resolver struct {
	server   *Server
	env      Environment
	forLogin bool // the OAuth client is needed even if a bearer token is set
	found    []credential.Match
	inURL    []urlVariable
	err      *fault.Error
	problem  string // what err says, without the file, the server and the key
}

func (r *resolver) endpoint() Endpoint {
	s := r.server
	e := Endpoint{Name: s.Name, Tenant: s.Tenant, Tuning: s.Tuning, KeepAlive: s.KeepAlive, file: s.File, written: s.written}
	if s.URL != "" {
		r.http(&e)
	} else {
		r.stdio(&e)
	}
	e.Roots, e.Filters = r.roots(), s.FiltersIn(r.env)
	r.noteEndpoint(&e)
	e.lineage = digestOf(s.Name, s.File, e.Dir)
	return e
}

func (r *resolver) fail(key, problem, fix string) {
	if r.err == nil {
		r.problem = problem
		r.err = fault.New(fault.Config, "%s: server %s: %s: %s", r.server.File, r.server.Name, key, problem).WithHint("%s", fix)
	}
}

func (r *resolver) http(e *Endpoint) {
	s := r.server
	r.ownVariables()
	e.URL, e.Header = r.expandURL(), http.Header{}
	if problem, fix := checkURL(e.URL, s.AllowInsecureHTTP); problem != "" {
		r.fail("url", problem, fix)
	}
	public, blanked := e.URL, ""
	if u, err := url.Parse(e.URL); err == nil {
		if u.User != nil {
			r.takeUser(e, u)
		}
		r.noteNamedKeys(*u)
		named := r.credentials()
		if withoutURLKeys(e.URL, *u, named) != e.URL {
			e.Credentials = keyInURL
		}
		// An unnamed key may be a tenant's id after all. So it does not turn a login off, and a login is bound to it.
		r.noteUnnamedKeys(*u)
		public, blanked = withoutURLKeys(e.URL, *u, r.credentials()), blankKeys(*u, named)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		value := r.headerValue("headers."+name, r.expand("headers."+name, s.Headers[name]))
		e.Header.Set(name, value)
		if r.note(name, value) {
			e.Credentials = "the " + name + " header"
		}
	}
	// The sign-in gets the address without its keys, since a login is stored under it.
	whole := e.URL
	e.URL = public
	r.signIn(e)
	e.URL, e.Server.Transport, e.Server.Tenant = whole, s.transport, s.Tenant
	if s.AccountHeader != nil {
		e.HeaderEntry, e.Credentials = s, cmp.Or(e.Credentials, "what Server.AccountHeader gives")
	}
	if public != whole {
		e.Server.KeyedURL, e.Server.BlankedURL = auth.NewSecret(whole), auth.NewSecret(blanked)
	}
}

// headerValue drops the space and line ends that a pasted value often has.
func (r *resolver) headerValue(key, value string) string {
	value = strings.TrimSpace(value)
	if strings.ContainsFunc(value, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }) {
		r.fail(key, "the value holds a line break or another control character", "make it one line of text")
	}
	return value
}

// workDirName is the placeholder for the caller's folder. It is not an environment variable.
const workDirName = "workdir"

// placeholder matches ${NAME}, ${env:NAME} and ${NAME:-default}, and "$${",
// which stands for a literal "${".
var placeholder = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

func (r *resolver) expand(key, text string) string {
	return r.expandWith(key, text, func(value string, _, _ int) string { return value })
}

// expandWith has escape fit each variable's value to its placeholder, which is text[start:end].
func (r *resolver) expandWith(key, text string, escape func(value string, start, end int) string) string {
	if r.server.Scope == Builtin || r.server.Scope == Program {
		return text
	}
	if strings.Contains(strings.ReplaceAll(text, "$${", ""), "${input:") {
		r.fail(key, "mcprt does not prompt for ${input:...}", "put the value in a variable, and write ${NAME}")
	}
	var expanded strings.Builder
	from := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		expanded.WriteString(text[from:at[0]] + escape(r.valueOf(key, text[at[0]:at[1]]), at[0], at[1]))
		from = at[1]
	}
	return expanded.String() + text[from:]
}

// valueOf returns what one placeholder stands for.
func (r *resolver) valueOf(key, written string) string {
	if written == "$${" {
		return "${"
	}
	parts := placeholder.FindStringSubmatch(written)
	name := parts[1]
	if name == workDirName {
		return r.env.WorkDir
	}
	value, set := r.env.LookupEnv(name)
	if fallback, ok := strings.CutPrefix(parts[2], ":-"); ok && value == "" {
		value, set = fallback, true
	}
	if !set {
		r.fail(key, "the variable "+name+" is not set", fmt.Sprintf("set %s, or give a default as ${%[1]s:-value}", name))
	}
	r.note(name, value)
	return value
}

func (r *resolver) stdio(e *Endpoint) {
	s := r.server
	e.ownPath = r.expand("env.PATH", placeholder.ReplaceAllStringFunc(s.Env["PATH"], func(match string) string {
		if placeholder.FindStringSubmatch(match)[1] == "PATH" {
			return "$PATH"
		}
		return match
	}))
	e.Confine = r.confinement()
	e.Env = r.childVariables()
	if e.Confine != nil {
		e.Confine.noteNeeds(e.Env)
	}
	e.Command, e.Dir = r.path("command", s.Command), r.env.WorkDir
	for _, arg := range s.Args {
		e.Args = append(e.Args, r.expand("args", arg))
	}
	if dir := r.path("cwd", s.Cwd); filepath.IsAbs(dir) {
		e.Dir = dir
	} else if dir != "" {
		e.Dir = filepath.Join(s.baseDir, dir)
	} else if r.env.ServersDir != "" && !r.belongsToWorkDir() {
		e.Dir, e.Neutral = filepath.Join(r.env.ServersDir, s.Name), true
	}
}

// belongsToWorkDir reports whether the user has chosen the working directory for the
// server. That is so for a program's server, and for a server from a --config file in that
// directory. A server with keep_alive must stay the same process after a cd, so it gets the
// directory only if its command line needs it.
func (r *resolver) belongsToWorkDir() bool {
	s := r.server
	if s.Scope != Extra {
		return s.Scope == Program
	}
	_, inside := files.Within(r.env.WorkDir, s.File)
	return inside && (!s.KeepAlive || launch.HasRelativePath(s.Command, s.Args) || launch.FindsIn(r.env.WorkDir, s.Command, s.Args))
}

func (r *resolver) path(key, text string) string {
	text = r.expand(key, text)
	rest, inHome := files.CutHome(text)
	if !inHome {
		return text
	}
	if r.env.UserHome == "" {
		r.fail(key, "cannot expand ~, since the user has no home directory", "write the whole path, or set HOME")
	}
	return filepath.Join(r.env.UserHome, rest)
}
