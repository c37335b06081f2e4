package config

import (
	"fmt"
	"maps"
	"net/url"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/network"
)

// noEnvironment is what a tenant's entry is resolved against.
var noEnvironment = Environment{LookupEnv: func(string) (string, bool) { return "", false }, Names: []string{}}

// TenantServers checks a tenant's servers, and returns their entries by name. They take nothing
// from the entries of c, other than a built-in service's address and labels. All their
// requests go through transport.
func (c *Config) TenantServers(tenant string, servers []Given, transport *network.Public) (map[string]*Server, error) {
	services := maps.Clone(c.builtin)
	delete(services, Demo) // it is a command
	own := &Config{Servers: maps.Clone(services), builtin: services}
	for _, given := range servers {
		t := given.table("Tenant.Servers")
		if given.checkTenants(t); t.err() != nil {
			return nil, t.err()
		}
		given.Entry.Tenant, given.Entry.transport = tenant, transport
		if err := own.add(t, given, noEnvironment); err != nil {
			return nil, err
		}
		if address, err := url.Parse(own.Servers[given.Name].URL); err != nil {
			return nil, err
		} else if err := transport.Check(address.Hostname()); err != nil {
			return nil, fault.In(fault.From(err, fault.Denied), "server "+given.Name)
		}
	}
	maps.DeleteFunc(own.Servers, func(_ string, s *Server) bool { return s.Scope == Builtin })
	return own.Servers, nil
}

// checkTenants records what a tenant may not have: anything of this machine or of the program,
// and any limit above the default.
func (g Given) checkTenants(t *table) {
	s, o := g.Entry, g.OAuth
	for _, use := range []keyUse{
		{"command", s.Command != ""}, {"args", len(s.Args) > 0}, {"cwd", s.Cwd != ""}, {"env", len(s.Env) > 0},
		{"inherit_env", len(s.InheritEnv) > 0}, {"roots", len(s.Roots) > 0}, {"results", g.Results != nil},
		{"redirect_url", o != nil && o.RedirectURL != ""},
	} {
		if use.used {
			t.fail(use.key, "a tenant's server cannot have it", "remove it; a tenant's server is a url, and uses nothing on this machine")
		}
	}
	if g.Tokens != nil || o != nil && o.Assertion != nil {
		t.fail("", "a tenant's server cannot have Tokens or an Assertion, since the tenant chooses where they would be sent",
			"use a login, or give the tenant's own credentials in Header or AccountHeader")
	}
	var most Tuning
	most.setDefaults()
	for _, limit := range []struct {
		key    string
		isOver bool
		most   any
	}{
		{"connect_timeout", s.ConnectTimeout > most.ConnectTimeout, most.ConnectTimeout},
		{"discovery_timeout", s.DiscoveryTimeout > most.DiscoveryTimeout, most.DiscoveryTimeout},
		{"tool_timeout", s.ToolTimeout > most.ToolTimeout, most.ToolTimeout},
		{"catalog_ttl", s.CatalogTTL > most.CatalogTTL, most.CatalogTTL},
		{"max_message_size", s.MaxMessageSize > most.MaxMessageSize, most.MaxMessageSize},
		{"max_tools", s.MaxTools > most.MaxTools, most.MaxTools},
	} {
		if limit.isOver {
			t.fail(limit.key, "a tenant cannot raise it", fmt.Sprint("give at most ", limit.most))
		}
	}
}

// ForTenant returns c with a tenant's own servers, and with only the shared ones of c.
func (c *Config) ForTenant(own map[string]*Server, shared []string) *Config {
	view := *c
	view.Servers = maps.Clone(own)
	for _, name := range shared {
		if entry := c.Servers[name]; entry != nil {
			view.Servers[name] = entry
		}
	}
	return &view
}
