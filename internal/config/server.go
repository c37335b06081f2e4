package config

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// protocols are the MCP revisions that a server can be pinned to.
var protocols = []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

const (
	// TypeSSE is the Type of a server that speaks the HTTP+SSE transport of 2024-11-05.
	TypeSSE = "sse"
	// TypeREST is the Type of an HTTP API that speaks no MCP.
	TypeREST = "rest"
)

// A Server is one entry of [servers], with its placeholders still in it.
type Server struct {
	Name  string
	Scope Scope
	File  string // "" for a built-in
	// Tenant is the account key of the tenant that gave the entry, or "".
	Tenant string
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
	// InheritEnv has patterns for the names of further variables that the command inherits.
	InheritEnv []string
	// Confine is nil unless the entry confines the command.
	Confine *policies.Confinement

	// Roots are the folders that the server is told to work in. If Roots is nil, it is told the caller's.
	Roots []string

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
	// scrubbed from everything, and NotSecrets names the values that are never scrubbed.
	Secrets, NotSecrets []string
	Tuning

	// Only a program can give these.
	AccountHeader AccountHeader
	transport     http.RoundTripper
	tokens        auth.Provider
	privateKey    auth.Secret
	givenResults  *policies.Results

	written     string          // the entry's digest, if a file gave the entry
	confinedBy  *Server         // the user's confined entry, if this one is a project's and replaces it
	reserved    map[string]bool // its config's
	results     resultsTable
	baseDir     string // where a relative Cwd starts
	noOAuth     bool   // it says oauth = false
	overrides   bool   // it has a built-in's name and another URL
	filtersOnly bool   // its one mistake is that it has no address
	isAddition  bool   // it holds only keys of the filter and the guard
}

// Format prints the name alone, since the headers may hold a secret.
func (s Server) Format(f fmt.State, _ rune) { fmt.Fprint(f, "server ", s.Name) }

// digest covers every field that a connection depends on. It leaves out the filters.
func (s *Server) digest() string {
	return digestOf(s.URL, s.Headers, s.OAuth, s.Client, s.Client.Secret.Reveal(), s.BearerTokenEnv, s.TokenCommand,
		s.Command, s.Args, s.Cwd, s.Env, s.InheritEnv, s.Roots, s.Roots == nil, s.Disabled, s.Secrets, s.NotSecrets, s.Tuning, confineDigest(s.Confine))
}

// Tuning is the part of an entry that is used as it is written.
type Tuning struct {
	Type             string // the transport, or "" to detect it
	Protocol         string // the revision of MCP, or "" to negotiate it
	ConnectTimeout   time.Duration
	DiscoveryTimeout time.Duration
	ToolTimeout      time.Duration
	CatalogTTL       time.Duration
	MaxMessageSize   bytesize.Size
	MaxTools         int
	// Sampling lets the server ask the caller's model for text.
	Sampling bool

	// These are true if the entry sets the key. A default gives way to what the server says.
	HasToolTimeout, HasCatalogTTL bool
}

func (t *Tuning) setDefaults() {
	t.HasToolTimeout, t.HasCatalogTTL = t.ToolTimeout != 0, t.CatalogTTL != 0
	t.ConnectTimeout = cmp.Or(t.ConnectTimeout, 30*time.Second)
	t.DiscoveryTimeout = cmp.Or(t.DiscoveryTimeout, 30*time.Second)
	t.ToolTimeout = cmp.Or(t.ToolTimeout, 120*time.Second)
	t.CatalogTTL = cmp.Or(t.CatalogTTL, 300*time.Second)
	t.MaxMessageSize = cmp.Or(t.MaxMessageSize, 32*bytesize.MiB)
	t.MaxTools = cmp.Or(t.MaxTools, 10_000)
}

func decodeServer(name string, t *table, folder Folder, builtin *Server) *Server {
	s := &Server{
		Name: name, Scope: folder.Scope, File: t.doc.path, baseDir: folder.Dir,

		URL:               strings.TrimSpace(t.string("url")),
		Headers:           t.stringMap("headers"),
		BearerTokenEnv:    t.string(t.tokenKey()),
		AllowInsecureHTTP: t.bool("allow_insecure_http", false),

		Command: t.string("command"),
		Args:    t.strings("args"),
		Cwd:     t.string("cwd"),
		Env:     t.stringMap("env"),

		InheritEnv: t.strings("inherit_env"),
		Confine:    decodeConfine(t),

		Roots:    t.strings("roots"),
		Disabled: !t.bool("enabled", true),
		Filters: rules.Filters{{File: t.doc.path, Guard: decodeGuard(t), Filter: policies.Filter{
			Include:   t.patterns("include"),
			Exclude:   t.patterns("exclude"),
			ReadOnly:  t.bool("read_only", false),
			Resources: t.patterns("resources"),
			Prompts:   t.patterns("prompts"),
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
			Sampling:         t.bool("sampling", false),
		},
	}
	s.setDefaults()
	s.decodeSignIn(t)
	s.Optional = !t.bool("required", true)
	s.Description = t.string("description")
	s.KeepAlive = t.bool("keep_alive", launch.HoldsState(s.Command, s.Args))
	s.results = decodeResults(t)
	t.rejectUnknownKeys()
	s.check(t, builtin)
	if folder.Scope == Project {
		// A project's commands run from its root, wherever in it the user stands.
		s.baseDir, s.Cwd = filepath.Dir(folder.Dir), cmp.Or(s.Cwd, ".")
	}
	return s
}

// tokenKey returns the key of bearer_token_env, which has a second name in JSON.
func (t *table) tokenKey() string {
	if t.doc.json && !t.has("bearer_token_env") {
		return "bearerTokenEnvVar"
	}
	return "bearer_token_env"
}
