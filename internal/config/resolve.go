package config

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/fault"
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
	r := resolver{server: s, env: env, forLogin: forLogin}
	endpoint := r.endpoint()
	if r.err != nil {
		return Endpoint{}, r.err
	}
	secrets := r.sortSecrets()
	endpoint.Redactor = secret.NewRedactor(secrets.everywhere, secrets.onlyInErrors...)
	endpoint.Digest = digestOf(endpoint.Key(), s.Tuning, secrets.everywhere, secrets.onlyInErrors, endpoint.SignIn.digest())
	return endpoint, nil
}

// A resolver collects the secrets that it meets, and its first error.
type resolver struct {
	server   *Server
	env      Environment
	forLogin bool // the OAuth client is needed even if a bearer token is set
	found    []credential.Match
	err      *fault.Error
}

func (r *resolver) endpoint() Endpoint {
	s := r.server
	e := Endpoint{Name: s.Name, Tuning: s.Tuning, KeepAlive: s.KeepAlive, file: s.File, written: s.written}
	if s.URL != "" {
		r.http(&e)
	} else {
		r.stdio(&e)
	}
	e.Roots = r.roots()
	r.noteEndpoint(&e)
	e.lineage = digestOf(s.Name, s.File, e.Dir)
	return e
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

// workDirName is the placeholder for the caller's folder. It is not an environment variable.
const workDirName = "workdir"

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
	})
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
	} else if r.env.ServersDir != "" && !r.belongsToWorkDir() {
		e.Dir, e.Neutral = filepath.Join(r.env.ServersDir, s.Name), true
	}
	for _, name := range inherited() {
		if value, ok := r.env.LookupEnv(name); ok {
			e.Env[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		e.Env[name] = r.expand("env."+name, s.Env[name])
	}
	e.ownPath = r.expand("env.PATH", placeholder.ReplaceAllStringFunc(s.Env["PATH"], func(match string) string {
		if placeholder.FindStringSubmatch(match)[1] == "PATH" {
			return "$PATH"
		}
		return match
	}))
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
	within, err := filepath.Rel(r.env.WorkDir, s.File)
	return err == nil && filepath.IsLocal(within) &&
		(!s.KeepAlive || launch.HasRelativePath(s.Command, s.Args) || launch.FindsIn(r.env.WorkDir, s.Command, s.Args))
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
