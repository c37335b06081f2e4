package config

import (
	"maps"
	"slices"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/secret/credential"
	"github.com/mcprt/mcprt/policies"
)

// Given is what a program says of a server.
type Given struct {
	Name    string
	Keys    Keys
	Tokens  auth.Provider
	OAuth   *auth.Server
	Results *policies.Results
}

// Keys are those of a [servers] entry, as a program sets them. Their values are used
// as they are, and a zero value counts as absent.
type Keys map[string]any

// Add checks a program's server as it would an entry, and puts it over the others.
func (c *Config) Add(given Given, env Environment) error {
	const place = "Options.Servers"
	name, keys := given.Name, given.Keys
	given.Keys = nil
	if o := given.OAuth; o != nil {
		keys["oauth"], keys["scopes"], keys["issuer"] = true, o.Scopes, o.Issuer
		keys["client_id"], keys["client_secret"], keys["client_credentials"] = o.ClientID, o.ClientSecret.Reveal(), o.ClientCredentials
		keys["key_id"], keys["client_metadata_url"], keys["redirect_url"] = o.KeyID, o.ClientMetadataURL, o.RedirectURL
		given.OAuth = new(*o)
	}
	t := &table{doc: &document{path: place, lines: func() map[string]int { return nil }}, key: []string{name}, values: keys.decoded(), mistakes: new([]*fault.Error)}
	if given.Tokens != nil {
		t.values["oauth"] = false
	}
	if err := CheckName(name); err != nil {
		t.fail("", err.Error(), "rename the server")
	} else if weaker := c.Servers[name]; weaker != nil && weaker.Scope == Program {
		t.fail("", "two servers have this name", "give each its own")
	} else if given.Tokens != nil && given.OAuth != nil {
		t.fail("", "has both Tokens and OAuth", "keep one way to sign in")
	}
	s := decodeServer(name, t, Folder{Scope: Program, Dir: env.WorkDir}, c.builtin[name])
	if given.Tokens != nil && (s.Command != "" || s.hasAuthorizationHeader()) {
		t.fail("", "Tokens clashes with a command or the Authorization header", "keep one way to sign in")
	}
	s.given, s.Filters[0].File = given, ""
	s.checkGiven(t, env)
	if given.Results != nil {
		if err := render.Check(*given.Results); err != nil {
			complaint := fault.From(err, fault.Config)
			t.fail("results", complaint.Message, complaint.Hint())
		}
	}
	c.given = append(c.given, *s)
	if c.layer(s); t.err() != nil {
		return t.err()
	}
	_, err := s.Resolve(env) // it has no variables, so it will never fare better
	return err
}

// AddGiven puts the servers that a program added to earlier over those of c.
func (c *Config) AddGiven(earlier *Config) {
	c.given = earlier.given
	for _, server := range c.given {
		c.layer(&server)
	}
}

// checkGiven finds what a file's entry may leave until its variables are known.
func (s *Server) checkGiven(t *table, env Environment) {
	switch o := s.given.OAuth; {
	case o == nil:
	case s.overrides:
		t.fail("", "a built-in name with another URL cannot use OAuth", "give the server another name")
	case !o.ClientSecret.IsZero() && !o.PrivateKey.IsZero():
		t.fail("", "has both ClientSecret and PrivateKey", "keep one")
	case o.ClientCredentials && o.ClientSecret.IsZero() && o.PrivateKey.IsZero():
		t.fail("", "ClientCredentials needs ClientSecret or PrivateKey", "set one")
	}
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

// decoded returns the values as a file's decoder would have given them.
func (keys Keys) decoded() map[string]any {
	values := map[string]any{}
	for key, value := range keys {
		switch value := value.(type) {
		case []string:
			list := make([]any, len(value))
			for i, text := range value {
				list[i] = text
			}
			if value != nil {
				values[key] = list
			}
		case map[string]string:
			table := map[string]any{}
			for name, text := range value {
				table[name] = text
			}
			values[key] = table
		case time.Duration:
			if value != 0 {
				values[key] = value.String()
			}
		case int:
			if value != 0 {
				values[key] = int64(value)
			}
		default:
			if value != "" {
				values[key] = value
			}
		}
	}
	return values
}
