package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/policies"
)

// Given is a server that a program names. No placeholder in it is expanded, and a zero
// field means the default.
type Given struct {
	Name string
	// Entry has the fields that a file's entry could set, except for the filter, the guard and the sign-in.
	Entry   Server
	Filter  policies.Filter
	Guard   policies.Guard
	Tokens  auth.Provider
	OAuth   *auth.Server
	Results *policies.Results
}

// Add checks a program's server as it would a file's entry, and puts it over the other servers.
func (c *Config) Add(given Given, env Environment) error {
	return c.add(given.table("Options.Servers"), given, env)
}

// table returns a table for the server's mistakes. place is the field that the server was given in.
func (g Given) table(place string) *table {
	return &table{doc: &document{path: place}, key: []string{g.Name}, mistakes: new([]*fault.Error)}
}

func (c *Config) add(t *table, given Given, env Environment) error {
	if err := CheckName(given.Name); err != nil {
		t.fail("", err.Error(), "rename the server")
	} else if weaker := c.Servers[given.Name]; weaker != nil && weaker.Scope == Program {
		t.fail("", "two servers have this name", "give each its own")
	} else if given.Tokens != nil && given.OAuth != nil {
		t.fail("", "has both Tokens and OAuth", "keep one way to sign in")
	}
	s := given.server(t)
	s.File, s.baseDir = t.doc.path, env.WorkDir
	s.check(t, c.builtin[s.Name])
	given.checkProgramFields(t, s)
	if s.AccountHeader == nil { // which may give any name
		s.checkSecretNames(t, env)
	}
	if given.Results != nil {
		if err := render.Check(*given.Results); err != nil {
			t.failWith("results", err)
		}
	}
	c.given = append(c.given, *s)
	c.layer(s)
	if err := t.err(); err != nil {
		return err
	}
	_, err := s.Resolve(env) // the server has no variables, so an error now would recur on every call
	return err
}

// AddGiven puts the servers that a program added to earlier over the servers of c.
func (c *Config) AddGiven(earlier *Config) {
	c.given = earlier.given
	for _, server := range c.given {
		c.layer(&server)
	}
}

// server returns the entry, with copies of the program's maps and slices. It records in t
// each value that a file's getter would refuse.
func (g Given) server(t *table) *Server {
	s := g.Entry
	s.Name, s.Scope, s.URL = g.Name, Program, strings.TrimSpace(s.URL)
	s.Headers, s.Env = maps.Clone(s.Headers), maps.Clone(s.Env)
	s.Args, s.Secrets, s.NotSecrets = slices.Clone(s.Args), slices.Clone(s.Secrets), slices.Clone(s.NotSecrets)
	s.Roots = slices.Clone(s.Roots)
	s.Filters = rules.Filters{{Guard: checkGuard(t, g.Guard), Filter: policies.Filter{
		Include:   t.checkPatterns("include", slices.Clone(g.Filter.Include)),
		Exclude:   t.checkPatterns("exclude", slices.Clone(g.Filter.Exclude)),
		ReadOnly:  g.Filter.ReadOnly,
		Resources: t.checkPatterns("resources", slices.Clone(g.Filter.Resources)),
		Prompts:   t.checkPatterns("prompts", slices.Clone(g.Filter.Prompts)),
	}}}
	s.setDefaults()
	t.checkDuration("connect_timeout", s.ConnectTimeout, s.ConnectTimeout.String())
	t.checkDuration("discovery_timeout", s.DiscoveryTimeout, s.DiscoveryTimeout.String())
	t.checkDuration("tool_timeout", s.ToolTimeout, s.ToolTimeout.String())
	t.checkDuration("catalog_ttl", s.CatalogTTL, s.CatalogTTL.String())
	t.checkSize("max_message_size", s.MaxMessageSize, fmt.Sprintf("%dB", int64(s.MaxMessageSize)))
	t.checkCount("max_tools", int64(s.MaxTools))

	s.tokens, s.givenResults, s.noOAuth = g.Tokens, g.Results, g.Tokens != nil
	if o := g.OAuth; o != nil {
		s.OAuth, s.privateKey = true, o.PrivateKey
		s.Client = Client{
			Scopes: slices.Clone(o.Scopes), Issuer: o.Issuer, ID: o.ClientID, Secret: o.ClientSecret, KeyID: o.KeyID,
			MetadataURL: o.ClientMetadataURL, RedirectURL: o.RedirectURL, Credentials: o.ClientCredentials || o.Assertion != nil,
			AuthorizationURL: o.AuthorizationURL, TokenURL: o.TokenURL,
			NoResource: o.NoResource, LoginParams: maps.Clone(o.LoginParams), assertion: o.Assertion,
			IDPIssuer: o.IdentityProvider.Issuer, IDPClientID: o.IdentityProvider.ClientID, idpSecret: o.IdentityProvider.ClientSecret,
		}
	}
	return &s
}

// checkProgramFields checks Tokens and OAuth against each other and the rest of s.
func (g Given) checkProgramFields(t *table, s *Server) {
	switch o := g.OAuth; {
	case g.Tokens != nil && (s.Command != "" || s.HasAuthorizationHeader()):
		t.fail("", "Tokens clashes with a command or the Authorization header", "keep one way to sign in")
	case s.AccountHeader != nil && s.Command != "":
		t.fail("", "AccountHeader applies only to a server with url", "remove it")
	case o == nil:
	case s.overrides:
		t.fail("", "a built-in name with another URL cannot use OAuth", "give the server another name")
	case !o.ClientSecret.IsZero() && !o.PrivateKey.IsZero():
		t.fail("", "has both ClientSecret and PrivateKey", "keep one")
	case o.ClientCredentials && o.Assertion == nil && o.ClientSecret.IsZero() && o.PrivateKey.IsZero():
		t.fail("", "ClientCredentials needs ClientSecret or PrivateKey", "set one")
	}
}

// checkSecretNames checks that each name in Secrets and NotSecrets is in use. A file's
// entry is not checked in this way, since a variable may supply a name later.
func (s *Server) checkSecretNames(t *table, env Environment) {
	r := resolver{server: s, env: env}
	r.endpoint()
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.Headers)), maps.Keys(s.Env))
	for _, m := range r.found {
		names = append(names, m.Names...)
	}
	for key, list := range map[string][]string{"secrets": s.Secrets, "not_secrets": s.NotSecrets} {
		if slices.ContainsFunc(list, func(name string) bool { return !credential.HasName(names, name) }) {
			t.fail(key, "holds what is not the name of a header, a variable, a flag or a parameter", "list names, not values")
		}
	}
}
