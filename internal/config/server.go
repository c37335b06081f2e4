package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// protocols are the MCP revisions that a server can be pinned to.
var protocols = []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// TypeSSE is the Type of a server that speaks the HTTP+SSE transport of 2024-11-05.
const TypeSSE = "sse"

// A Server is one entry of [servers], with its placeholders still in it.
type Server struct {
	Name  string
	Scope Scope
	File  string // "" for a built-in
	// Err is the entry's first mistake. If it is set, the entry is unusable.
	Err error

	URL               string
	Headers           map[string]string
	OAuth             bool
	Client            Client
	BearerTokenEnv    string
	TokenCommand      []string
	AllowInsecureHTTP bool

	Command string
	Args    []string
	Cwd     string
	Env     map[string]string

	// Description tells agents what the server is for.
	Description string
	Disabled    bool
	// KeepAlive asks commands to reach the server through the daemon.
	KeepAlive bool
	// Optional is true if an agent's run goes on without the server.
	Optional bool
	// Filters holds the entry's own filter and those of the entries it replaced.
	Filters rules.Filters
	// Secrets names the headers, variables, flags and parameters whose values are
	// scrubbed from everything, and NotSecrets those whose values never are.
	Secrets, NotSecrets []string
	Tuning

	given       Given  // if a program gave the entry
	written     string // its digest, if a file gave it
	results     resultsTable
	baseDir     string // where a relative Cwd starts
	noOAuth     bool   // it says oauth = false
	overrides   bool   // it has a built-in's name and another URL
	filtersOnly bool   // its one mistake is that it has no address
}

// Format keeps what may be written in its headers out of anything that prints a Server.
func (s Server) Format(f fmt.State, _ rune) { fmt.Fprint(f, "server ", s.Name) }

// digest covers all that a connection depends on, and so not the filters.
func (s *Server) digest() string {
	return digestOf(s.URL, s.Headers, s.OAuth, s.Client, s.Client.Secret.Reveal(), s.BearerTokenEnv, s.TokenCommand,
		s.Command, s.Args, s.Cwd, s.Env, s.Disabled, s.Secrets, s.NotSecrets, s.Tuning)
}

// Tuning is the part of an entry that is used as it is written.
type Tuning struct {
	Type             string // the transport, or "" to find out
	Protocol         string // "" to find out
	ConnectTimeout   time.Duration
	DiscoveryTimeout time.Duration
	ToolTimeout      time.Duration
	CatalogTTL       time.Duration
	MaxMessageSize   bytesize.Size
	MaxTools         int
}

func (t *Tuning) setDefaults() {
	t.ConnectTimeout = cmp.Or(t.ConnectTimeout, 30*time.Second)
	t.DiscoveryTimeout = cmp.Or(t.DiscoveryTimeout, 30*time.Second)
	t.ToolTimeout = cmp.Or(t.ToolTimeout, 120*time.Second)
	t.CatalogTTL = cmp.Or(t.CatalogTTL, 300*time.Second)
	t.MaxMessageSize = cmp.Or(t.MaxMessageSize, 32*bytesize.MiB)
	t.MaxTools = cmp.Or(t.MaxTools, 10_000)
}

func decodeServer(name string, t *table, folder Folder, builtin *Server) *Server {
	tokenKey := "bearer_token_env"
	if t.doc.json && !t.has(tokenKey) {
		tokenKey = "bearerTokenEnvVar"
	}
	s := &Server{
		Name: name, Scope: folder.Scope, File: t.doc.path, baseDir: folder.Dir,

		URL:               strings.TrimSpace(t.string("url")),
		Headers:           t.stringMap("headers"),
		BearerTokenEnv:    t.string(tokenKey),
		AllowInsecureHTTP: t.bool("allow_insecure_http", false),

		Command: t.string("command"),
		Args:    t.strings("args"),
		Cwd:     t.string("cwd"),
		Env:     t.stringMap("env"),

		Disabled: !t.bool("enabled", true),
		Filters: rules.Filters{{File: t.doc.path, Filter: policies.Filter{
			Include:   t.patterns("include"),
			Exclude:   t.patterns("exclude"),
			ReadOnly:  t.bool("read_only", false),
			Resources: t.patterns("resources"),
		}}},
		Secrets:    t.strings("secrets"),
		NotSecrets: t.strings("not_secrets"),
		Tuning: Tuning{
			Type:             t.string("type"),
			Protocol:         t.string("protocol"),
			ConnectTimeout:   t.duration("connect_timeout"),
			DiscoveryTimeout: t.duration("discovery_timeout"),
			ToolTimeout:      t.duration("tool_timeout"),
			CatalogTTL:       t.duration("catalog_ttl"),
			MaxMessageSize:   t.size("max_message_size"),
			MaxTools:         t.count("max_tools"),
		},
	}
	s.setDefaults()
	s.decodeSignIn(t)
	s.Optional = !t.bool("required", true)
	s.Description = t.string("description")
	s.KeepAlive = t.bool("keep_alive", folder.Scope != Program && launch.HoldsState(s.Command, s.Args))
	s.results = decodeResults(t, folder)
	t.rejectUnknownKeys()
	s.checkSecrets(t)

	if folder.Scope == Project {
		// A project's commands run from its root, wherever in it the user stands.
		s.baseDir, s.Cwd = filepath.Dir(folder.Dir), cmp.Or(s.Cwd, ".")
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
		s.checkHTTP(t, tokenKey)
	case s.Command != "":
		s.checkStdio(t, tokenKey)
	default:
		s.filtersOnly = t.err() == nil
		t.fail("", "has neither url nor command", "add url for an HTTP server, or command for a local one")
	}
	s.Err = t.err()
	return s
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
	if !s.overrides && !s.noOAuth && s.BearerTokenEnv == "" && s.TokenCommand == nil && !s.hasAuthorizationHeader() {
		s.OAuth = s.OAuth || builtin.OAuth
	}
}

func (s *Server) hasAuthorizationHeader() bool {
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
	transportHeader = regexp.MustCompile(`(?i)^(host|content-length|transfer-encoding|accept-encoding|connection|last-event-id|mcp-(session-id|protocol-version|method|name))$`)
)

// ValidHeaderName reports whether HTTP allows name as a header's.
func ValidHeaderName(name string) bool { return headerName.MatchString(name) }

func (s *Server) checkHTTP(t *table, tokenKey string) {
	if s.Type == TypeSSE && s.Protocol == protocols[0] {
		t.fail("protocol", s.Protocol+" has no SSE transport", "remove protocol or type")
	} else if !slices.Contains([]string{"", TypeSSE, "http", "streamable-http", "streamable_http", "streamableHttp"}, s.Type) {
		t.fail("type", fmt.Sprintf("%q does not go with url", s.Type), `write "http" or "sse", or leave it out`)
	}
	rejectKeys(t, "command", "args", "cwd", "env")
	if !placeholder.MatchString(s.URL) {
		if problem, fix := checkURL(s.URL, s.AllowInsecureHTTP); problem != "" {
			t.fail("url", problem, fix)
		}
	}
	// The value is not echoed: the usual mistake is to paste the token itself.
	if s.BearerTokenEnv != "" && !variableName.MatchString(s.BearerTokenEnv) || looksLikeToken(s.BearerTokenEnv) {
		t.fail(tokenKey, "not the name of a variable", "write the bare name of the variable that holds the token, such as ACME_TOKEN")
	}
	if s.BearerTokenEnv != "" && s.hasAuthorizationHeader() {
		t.fail(tokenKey, "clashes with the Authorization header", "remove one of the two")
	}
	s.checkSignIn(t)
	for name := range s.Headers {
		if !ValidHeaderName(name) {
			t.fail("headers", "holds a name that HTTP does not allow", "use letters, digits and hyphens, with the value apart from the name")
		} else if transportHeader.MatchString(name) {
			t.fail("headers", name+" is set by mcprt itself", "remove that header")
		}
	}
}

// looksLikeToken knows the long random tail of keys such as lin_api_... and ghp_....
func looksLikeToken(name string) bool {
	tail := name[strings.LastIndexByte(name, '_')+1:]
	return len(tail) >= 20 && strings.ContainsAny(tail, "0123456789") && tail != strings.ToUpper(tail)
}

func (s *Server) checkStdio(t *table, tokenKey string) {
	if s.Type != "" && s.Type != "stdio" {
		t.fail("type", fmt.Sprintf("%q does not go with command", s.Type), `write "stdio", or leave it out`)
	}
	rejectKeys(t, "url", append([]string{"headers", "oauth", tokenKey, "token_command", "allow_insecure_http"}, clientKeys...)...)
	for name := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			t.fail("env", "holds an invalid variable name", "give each variable a name without =")
		}
	}
}

// rejectKeys refuses the keys that only go with the other kind of address.
// Empty values are let through, since tools that generate config write them.
func rejectKeys(t *table, address string, keys ...string) {
	for _, key := range keys {
		if !slices.Contains([]string{"<nil>", "", "false", "[]", "map[]"}, fmt.Sprint(t.values[t.spelling(key)])) {
			t.fail(key, "applies only to a server with "+address, "remove it")
		}
	}
}
