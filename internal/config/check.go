package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/secret/credential"
)

// check fills in what a built-in supplies, checks the entry's fields against each other,
// and sets Err. It serves a file's entry and a program's server alike, and uses t only to
// record mistakes. builtin is the built-in server of the same name, or nil.
func (s *Server) check(t *table, builtin *Server) {
	if slices.ContainsFunc(s.NotSecrets, func(name string) bool { return credential.HasName(s.Secrets, name) }) {
		t.fail("not_secrets", "holds a name that secrets holds too", "remove the name from one of the two")
	}
	if builtin != nil {
		s.inherit(builtin)
	}
	if s.Protocol != "" && !slices.Contains(protocols, s.Protocol) {
		t.fail("protocol", fmt.Sprintf("%q is not a known revision of MCP", s.Protocol), "use one of "+strings.Join(protocols, ", "))
	}
	switch {
	case s.URL != "" && s.Command != "":
		t.fail("", "has both url and command", "keep one: url for an HTTP server, command for a local one")
	case s.URL != "":
		s.checkHTTP(t)
	case s.Command != "":
		s.checkStdio(t)
	default:
		s.filtersOnly = t.err() == nil
		t.fail("", "has neither url nor command", "add url for an HTTP server, or command for a local one")
	}
	s.Err = t.err()
}

// inherit fills in a built-in's address, so that an entry need only hold the
// filter or the token variable that the user wants to add.
func (s *Server) inherit(builtin *Server) {
	if s.URL == "" && s.Command == "" {
		s.URL, s.Command = builtin.URL, builtin.Command
		if s.Args == nil {
			s.Args = builtin.Args
		}
	}
	s.overrides = builtin.OAuth && s.URL != builtin.URL
	if !s.overrides && !s.noOAuth && s.BearerTokenEnv == "" && s.TokenCommand == nil && !s.HasAuthorizationHeader() {
		s.OAuth = s.OAuth || builtin.OAuth
	}
}

// HasAuthorizationHeader reports whether Headers has Authorization, in any case.
func (s *Server) HasAuthorizationHeader() bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return false
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	headerName   = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	// transportHeader matches the headers that HTTP and MCP set themselves.
	transportHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(host|content-length|transfer-encoding|accept-encoding|connection|last-event-id|mcp-(session-id|protocol-version|method|name))$`)
	})
)

// IsVariableName reports whether a placeholder can name the variable.
func IsVariableName(name string) bool { return variableName.MatchString(name) }

// ValidHeaderName reports whether HTTP allows name as a header's.
func ValidHeaderName(name string) bool { return headerName.MatchString(name) }

func (s *Server) checkHTTP(t *table) {
	s.OAuth = s.OAuth || !s.noOAuth && s.Client.isSet()
	if s.Type == TypeSSE && s.Protocol == protocols[0] {
		t.fail("protocol", s.Protocol+" has no SSE transport", "remove protocol or type")
	} else if !slices.Contains([]string{"", TypeSSE, TypeREST, "http", "streamable-http", "streamable_http", "streamableHttp"}, s.Type) {
		t.fail("type", fmt.Sprintf("%q does not go with url", s.Type), `write "http" or "sse" for MCP, or "rest" for any other API, or leave it out`)
	}
	if s.Type == TypeREST {
		rejectKeys(t, "MCP", []keyUse{{"protocol", s.Protocol != ""}, {"sampling", s.Sampling}, {"roots", len(s.Roots) > 0}})
	}
	rejectKeys(t, "command", []keyUse{
		{"args", len(s.Args) > 0}, {"cwd", s.Cwd != ""}, {"inherit_env", len(s.InheritEnv) > 0}, {"confine", s.Confine != nil},
		{"env", len(s.Env) > 0 && s.Scope == Program}, // in a file, it serves the entry's placeholders
	})
	if problem, fix := s.checkWrittenURL(); problem != "" {
		t.fail("url", problem, fix)
	}
	if !placeholder.MatchString(s.URL) {
		if problem, fix := checkURL(s.URL, s.AllowInsecureHTTP); problem != "" {
			t.fail("url", problem, fix)
		}
	}
	// The value is not echoed: the usual mistake is to paste the token itself.
	if s.BearerTokenEnv != "" && !variableName.MatchString(s.BearerTokenEnv) || looksLikeToken(s.BearerTokenEnv) {
		t.fail(t.tokenKey(), "not the name of a variable", "write the bare name of the variable that holds the token, such as ACME_TOKEN")
	}
	if s.BearerTokenEnv != "" && s.HasAuthorizationHeader() {
		t.fail(t.tokenKey(), "clashes with the Authorization header", "remove one of the two")
	}
	s.checkSignIn(t)
	for name := range s.Headers {
		if !ValidHeaderName(name) {
			t.fail("headers", "holds a name that HTTP does not allow", "use letters, digits and hyphens, with the value apart from the name")
		} else if transportHeader().MatchString(name) {
			t.fail("headers", name+" is set by mcprt itself", "remove that header")
		}
	}
}

// looksLikeToken recognizes the long random tail of keys such as lin_api_... and ghp_....
func looksLikeToken(name string) bool {
	tail := name[strings.LastIndexByte(name, '_')+1:]
	return len(tail) >= 20 && strings.ContainsAny(tail, "0123456789") && tail != strings.ToUpper(tail)
}

func (s *Server) checkStdio(t *table) {
	if s.Type != "" && s.Type != "stdio" {
		t.fail("type", fmt.Sprintf("%q does not go with command", s.Type), `write "stdio", or leave it out`)
	}
	rejectKeys(t, "url", []keyUse{
		{"headers", len(s.Headers) > 0}, {"oauth", s.OAuth}, {t.tokenKey(), s.BearerTokenEnv != ""},
		{"token_command", len(s.TokenCommand) > 0}, {"allow_insecure_http", s.AllowInsecureHTTP},
	})
	rejectKeys(t, "url", s.Client.keys())
	for name := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			t.fail("env", "holds an invalid variable name", "give each variable a name without =")
		}
	}
	// A pattern with = is not echoed: the usual mistake is to write the value too.
	if slices.ContainsFunc(s.InheritEnv, func(pattern string) bool { return pattern == "" || strings.ContainsAny(pattern, "=$, \x00") }) {
		t.fail("inherit_env", "holds what is not a variable's name or a pattern", `list bare names, such as ["AWS_*", "KUBECONFIG"]; a value goes in env`)
	} else {
		t.checkPatterns("inherit_env", s.InheritEnv)
	}
}

// A keyUse says whether an entry gives a key a value. An empty value does not count,
// since tools that generate config write empty values.
type keyUse struct {
	key  string
	used bool
}

// rejectKeys refuses the keys that only go with the other kind of address.
func rejectKeys(t *table, address string, keys []keyUse) {
	for _, use := range keys {
		if use.used {
			t.fail(use.key, "applies only to a server with "+address, "remove it")
		}
	}
}
