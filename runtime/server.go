package runtime

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/policies"
)

// A Server is an MCP server or a REST API that a program names in [Options.Servers]. It needs a
// Name, and a URL or a Command. Its fields mean what the keys of a [servers] entry
// do, and errors name them by those keys, but no variable in them is expanded. It
// prints and logs as its name alone.
type Server struct {
	// Name is 1 to 64 of a-z, 0-9, - and _. With "linear" or "notion", the
	// built-in guest serves it, and URL defaults to the service's.
	Name string

	// URL is an HTTP address, without a user name or password. A key in its query is a secret.
	URL string
	// Type is "http" for Streamable HTTP, or "sse" for the older HTTP+SSE transport.
	// The default is to find out. With "rest", URL is an HTTP API that speaks no MCP. Its
	// tools are then get, post, put, patch and delete, which reach only the paths under URL.
	Type string
	// AllowInsecureHTTP lets URL start with http:, for development.
	AllowInsecureHTTP bool
	// Header is sent with every request, for every account.
	Header map[string]string
	// Tokens gives each account's bearer token.
	Tokens auth.Provider
	// OAuth has the runtime get the tokens itself: see [Runtime.Login]. Its Name,
	// URL, Header and REST are ignored.
	OAuth *auth.Server

	// Command runs a stdio server, which has all the program's rights unless Confine is
	// set. Each account gets a process of its own.
	Command string
	Args    []string
	// Dir is its working directory. The default is [Options.WorkDir].
	Dir string
	// Env is added to the few variables that it inherits, such as PATH and HOME.
	Env map[string]string
	// InheritEnv has patterns for further variables to inherit, such as "AWS_*". Unlike
	// a config's server, it gets no proxy or certificate variable that is not listed here.
	InheritEnv []string
	// Confine holds the command to some folders, with the network on or off. A relative path
	// starts at [Options.WorkDir]. The program needs no other code for this.
	Confine *policies.Confinement

	// Roots are the folders that the server is told to work in, as paths or file URLs.
	Roots []string

	// Secrets names the headers, variables, flags and parameters that hold a credential
	// where their names do not say so, or one as plain as a word. Their values are
	// removed from results too, not only from errors and logs.
	Secrets []string
	// NotSecrets names the headers, variables, flags and parameters that only look
	// as if they held a credential. Their values are never removed.
	NotSecrets []string
	// Filter selects tools by the server's own names for them.
	Filter policies.Filter
	// Guard adds confirmations, rules, pins and labels to those of the config.
	Guard policies.Guard
	// Optional lets a [ToolSet] go on without the server while it fails.
	Optional bool
	// Results takes the place of [Options.Results] for this server, in all its fields.
	Results *policies.Results

	// Protocol pins a revision of MCP, such as "2025-06-18".
	Protocol string
	// The defaults of these are 30, 30, 120 and 300 seconds.
	ConnectTimeout, DiscoveryTimeout, ToolTimeout, CatalogTTL time.Duration
	// MaxMessageSize is in bytes. The default is 32 MiB.
	MaxMessageSize int
	// MaxTools bounds the server's catalogue. The default is 10,000.
	MaxTools int
}

// Format prints the name alone.
func (s Server) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "server ", s.Name) }

// LogValue returns the name alone.
func (s Server) LogValue() slog.Value { return slog.StringValue(s.Name) }

// MarshalJSON returns the name alone, which is how slog shows a list of servers.
func (s Server) MarshalJSON() ([]byte, error) { return json.Marshal(s.Name) }

func (s Server) given() config.Given {
	entry := config.Server{
		URL: s.URL, AllowInsecureHTTP: s.AllowInsecureHTTP, Headers: s.Header,
		Command: s.Command, Args: s.Args, Cwd: s.Dir, Env: s.Env, InheritEnv: slices.Clone(s.InheritEnv), Roots: s.Roots,
		Secrets: s.Secrets, NotSecrets: s.NotSecrets, Optional: s.Optional,
		Tuning: config.Tuning{
			Type: s.Type, Protocol: s.Protocol, MaxMessageSize: policies.Size(s.MaxMessageSize), MaxTools: s.MaxTools,
			ConnectTimeout: s.ConnectTimeout, DiscoveryTimeout: s.DiscoveryTimeout, ToolTimeout: s.ToolTimeout, CatalogTTL: s.CatalogTTL,
		},
	}
	if c := s.Confine; c != nil {
		entry.Confine = &policies.Confinement{Read: slices.Clone(c.Read), Write: slices.Clone(c.Write), Network: c.Network}
	}
	return config.Given{Name: s.Name, Entry: entry, Filter: s.Filter, Guard: s.Guard, Tokens: s.Tokens, OAuth: s.OAuth, Results: s.Results}
}
