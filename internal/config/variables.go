package config

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/wordlist"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// This file decides which variables a stdio server gets, and which an entry's placeholders see.

// basicVariables lists the variables that every stdio server inherits.
func basicVariables() []string {
	if runtime.GOOS == "windows" {
		return strings.Fields("APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES " +
			"SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE WINDIR")
	}
	return strings.Fields("HOME LOGNAME PATH SHELL TERM USER")
}

// A server from a config file inherits these too, so that it can reach the network. None of them
// turns off the checking of certificates.
const (
	// proxyVariables are inherited in lower case too.
	proxyVariables = network.ProxyVariables + " NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_NOPROXY PIP_PROXY"
	// authorityVariables hold paths.
	authorityVariables = network.AuthorityVariables + " NPM_CONFIG_CAFILE PIP_CERT GIT_SSL_CAINFO AWS_CA_BUNDLE DENO_CERT GRPC_DEFAULT_SSL_ROOTS_FILE_PATH NIX_SSL_CERT_FILE"
	networkSwitches    = "NODE_USE_ENV_PROXY NODE_USE_SYSTEM_CA UV_NATIVE_TLS UV_SYSTEM_CERTS DENO_TLS_CA_STORE"
)

func isAmong(name, list string) bool {
	return wordlist.Has(list, strings.ToUpper(name))
}

// sameVariable returns a test for another spelling of name. On Windows, Path is PATH.
func sameVariable(name string) func(other string) bool {
	return func(other string) bool {
		return name == other || runtime.GOOS == "windows" && strings.EqualFold(name, other)
	}
}

// ownVariables expands the entry's env. From then on, the entry's other placeholders see those
// variables before the caller's. The basic variables stay the caller's, so that ${HOME} is the user's home.
func (r *resolver) ownVariables() map[string]string {
	own := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(r.server.Env)) {
		own[name] = r.expand("env."+name, r.server.Env[name])
	}
	callers := r.env.LookupEnv
	r.env.LookupEnv = func(name string) (string, bool) {
		if value, ok := own[name]; ok && !slices.ContainsFunc(basicVariables(), sameVariable(name)) {
			return value, true
		}
		return callers(name)
	}
	return own
}

// childVariables returns the whole environment of a stdio server.
func (r *resolver) childVariables() map[string]string {
	env := map[string]string{}
	for _, name := range slices.Concat(basicVariables(), r.server.networkVariables(), r.server.InheritedNames(r.env)) {
		if value, ok := r.env.LookupEnv(name); ok {
			env[name] = value
		}
	}
	for name, value := range env {
		if isAmong(name, authorityVariables) && value != "" { // the server runs in another folder
			env[name] = absolutePaths(r.env.WorkDir, value)
		}
	}
	for name, value := range r.ownVariables() {
		maps.DeleteFunc(env, func(inherited, _ string) bool { return sameVariable(name)(inherited) })
		env[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.Contains(env[name], "@") && isAmong(name, proxyVariables) {
			r.noteProxyPassword(name, env[name])
		}
	}
	return env
}

// networkVariables lists the proxy and certificate variables that the server inherits. If the entry
// sets one, no other spelling of it is inherited, because programs differ in which they prefer.
func (s *Server) networkVariables() []string {
	if s.Scope == Program {
		return nil
	}
	names := strings.Fields(proxyVariables + " " + authorityVariables + " " + networkSwitches)
	if runtime.GOOS != "windows" {
		names = append(names, strings.Fields(strings.ToLower(proxyVariables)+" npm_config_cafile")...)
	}
	for own := range s.Env {
		names = slices.DeleteFunc(names, func(name string) bool { return strings.EqualFold(name, own) })
	}
	return names
}

func (r *resolver) noteProxyPassword(name, address string) {
	if proxy := network.ParseProxy(address); proxy != nil {
		password, _ := proxy.User.Password()
		r.noteSecret(name, password)
	}
}

func absolutePaths(dir, list string) string {
	paths := filepath.SplitList(list)
	for i, path := range paths {
		if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
			paths[i] = filepath.Join(dir, path)
		}
	}
	return strings.Join(paths, string(filepath.ListSeparator))
}

// InheritedNames returns the names that inherit_env stands for in env, in order. A name that is
// written out is among them even if the variable is not set. No pattern finds a secret of the gateway's.
func (s *Server) InheritedNames(env Environment) (names []string) {
	for _, pattern := range s.InheritEnv {
		if IsVariableName(pattern) {
			names = append(names, pattern)
			continue
		}
		for _, name := range env.names() {
			// The shell's own variables would be wrong for the server, and change with each cd.
			if matchesVariable(pattern, name) && !isAmong(name, "PWD OLDPWD SHLVL _") && !s.isReserved(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func matchesVariable(pattern, name string) bool {
	if runtime.GOOS == "windows" {
		pattern, name = strings.ToUpper(pattern), strings.ToUpper(name)
	}
	return rules.Match([]string{pattern}, name)
}

func (env Environment) names() (names []string) {
	if env.Names != nil {
		return env.Names
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// comparableVariables returns a server's environment without what differs between a user's windows.
func comparableVariables(env map[string]string) map[string]string {
	env = maps.Clone(env)
	for _, name := range []string{"PATH", "SHELL", "TERM"} {
		delete(env, name)
	}
	for upper := range strings.FieldsSeq(network.ProxyVariables) {
		lower := strings.ToLower(upper)
		if value := env[lower]; value != "" && (env[upper] == "" || env[upper] == value) {
			env[upper] = value
			delete(env, lower)
		}
	}
	return env
}
