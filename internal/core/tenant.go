package core

import (
	"cmp"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream/network"
	"github.com/mcprt/mcprt/policies"
)

// The core keeps no table of tenants. A tenant's entries live in its sessions, and all that outlasts
// a session is found by content or by the account's key, which holds the tenant's.

// tenantPrefix starts the key of each account of a tenant, and of no other account.
const tenantPrefix = "@tenant/"

// Tenants is what the program allows every tenant. runtime.Tenants documents the fields.
type Tenants struct {
	Shared, Grantable, AllowPrivate []string
	Transport                       http.RoundTripper
	Limits                          policies.Limits
	MaxServers, MaxGuests           int
}

// A Tenant is one customer's untrusted entries. runtime.Tenant documents the fields.
type Tenant struct {
	Key      string
	Servers  []config.Given
	Guests   map[string][]byte
	Skills   fs.FS
	Grants   map[string]policies.Access
	Settings map[string]map[string]any
	Aliases  map[string]map[string]string
}

// A tenant is a Tenant that has been checked.
type tenant struct {
	// key is the key of its own account. Those of its users start with that and a slash.
	key      string
	servers  map[string]*config.Server
	guests   map[string]givenGuest
	settings map[string]config.GuestSettings
	aliases  map[string]map[string]string

	latest atomic.Pointer[snapshot]
}

// allowTenants checks Options.Tenants, and makes the transport of tenants' servers.
func (c *Core) allowTenants() (err error) {
	t := &c.opts.Tenants
	t.Shared, t.Grantable = slices.Clone(t.Shared), slices.Clone(t.Grantable)
	if isNegative(t.Limits) {
		return negativeLimit("Options.Tenants.Limits")
	} else if t.MaxServers < 0 || t.MaxGuests < 0 {
		return negativeLimit("Options.Tenants")
	}
	t.MaxServers, t.MaxGuests = cmp.Or(t.MaxServers, 100), cmp.Or(t.MaxGuests, 20)
	for _, name := range t.Shared {
		if c.session.newCall().find(name) == nil {
			return fault.New(fault.Config, "Options.Tenants.Shared has %q, which is no integration", name).WithHint("correct the name, or remove it")
		}
	}
	for _, name := range t.Grantable {
		if !c.shares(name) {
			return fault.New(fault.Config, "Options.Tenants.Grantable has %q, which is not shared", name).WithHint("add it to Options.Tenants.Shared too")
		}
	}
	if c.public, err = network.NewPublic(t.AllowPrivate, t.Transport); err != nil {
		return fault.Wrap(err, fault.Config, "Options.Tenants.AllowPrivate").WithHint(`write it as "mcp.corp.example", "10.1.2.3" or "10.1.0.0/16"`)
	}
	closeOwn := c.closeTransport
	c.closeTransport = func() {
		closeOwn()
		c.public.CloseIdleConnections()
	}
	return nil
}

func (c *Core) shares(name string) bool { return slices.Contains(c.opts.Tenants.Shared, name) }

// For returns the session as a tenant has it. An account of s becomes one of the tenant's.
func (s *Session) For(given Tenant) (*Session, error) {
	switch {
	case s.misuse != nil:
		return nil, s.misuse
	case s.tenant != nil || s.workspace.isForOneRequest():
		return nil, fault.New(fault.Usage, "a tenant cannot be within a tenant or a workspace").WithProgramHint("call For on the runtime that Open returned")
	case given.Key == "":
		return nil, fault.New(fault.Usage, "the tenant has no key").WithProgramHint("set Tenant.Key to a key that is this tenant's alone")
	}
	t, err := s.checkTenant(given)
	if err != nil {
		return nil, inTenantsTerms(fault.From(err, fault.Config))
	}
	s.core.pool.Expect(tenantPrefix) // so the first tenant leaves room for the next
	return s.derive(func(to *terms) {
		to.tenant, to.account.Key, to.outages, to.conversation = t, t.accountKey(to.account.Key), newOutages(), nil
		to.log = to.log.With("tenant", given.Key)
	}), nil
}

func (s *Session) checkTenant(given Tenant) (_ *tenant, err error) {
	t := &tenant{key: tenantPrefix + url.PathEscape(given.Key), settings: map[string]config.GuestSettings{}, aliases: map[string]map[string]string{}}
	opts := Options{Guests: given.Guests, Skills: given.Skills, Grants: given.Grants, Aliases: given.Aliases}
	allowed := &s.core.opts.Tenants
	if err := cmp.Or(opts.check(), checkCount(len(given.Servers), allowed.MaxServers, "servers", "MaxServers")); err != nil {
		return nil, err
	}
	if t.servers, err = s.currentConfig().TenantServers(t.key, given.Servers, s.core.public); err != nil {
		return nil, err
	}
	if t.guests, err = s.readGuests("Tenant", opts); err != nil {
		return nil, err
	}
	if err := checkCount(len(t.guests), allowed.MaxGuests, "guests", "MaxGuests"); err != nil {
		return nil, err
	}
	for _, name := range t.names() {
		if s.core.shares(name) {
			return nil, fault.New(fault.Config, "the name %q is taken by an integration that all tenants have", name).WithHint("choose another name")
		}
	}
	for name, guest := range t.guests {
		for _, p := range rules.Permissions(guest.grant) {
			if p.Server != name && t.servers[p.Server] == nil && !slices.Contains(allowed.Grantable, p.Server) {
				return nil, fault.New(fault.Config, "Tenant.Grants[%q] names %q, which is not a server that the tenant may grant", name, fault.Excerpt(p.Server, 100)).
					WithProgramHint("name one of Tenant.Servers, or of Options.Tenants.Grantable")
			}
		}
		guest.loan = &guests.Loan{Skill: guest.skill, Idle: s.core.opts.Pool.WithDefaults().IdleTimeout}
		t.guests[name] = guest
	}
	for name, aliases := range given.Aliases {
		t.aliases[name] = maps.Clone(aliases)
		if err := t.checkGuest("Aliases", name); err != nil {
			return nil, err
		}
	}
	for name, values := range given.Settings {
		t.settings[name], err = config.GivenSettings(name, values)
		if err := cmp.Or(t.checkGuest("Settings", name), err); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func checkCount(count, most int, what, option string) error {
	if count > most {
		return fault.New(fault.Config, "the tenant has %d %s, and may have %d", count, what, most).WithProgramHint("remove some, or raise Options.Tenants.%s", option)
	}
	return nil
}

func (t *tenant) checkGuest(field, name string) error {
	if t.guests[name].skill == nil {
		return fault.New(fault.Config, "Tenant.%s[%q] is for none of the tenant's guests", field, name).WithHint("correct the name, or remove the entry")
	}
	return nil
}

// tenantsFields renames the options that a tenant has fields for.
var tenantsFields = strings.NewReplacer("Options.Servers", "Tenant.Servers", "Options.Guests", "Tenant.Guests",
	"Options.Grants", "Tenant.Grants", "Options.Settings", "Tenant.Settings", "Options.Aliases", "Tenant.Aliases",
	"set its Server.Tokens to a provider", "set its Server.Header or Server.AccountHeader")

// inTenantsTerms returns an error about a tenant's own entries, in which they have their own names.
func inTenantsTerms(err *fault.Error) *fault.Error {
	e := *err
	e.Fix.ForProgram = tenantsFields.Replace(e.Fix.ForProgram)
	if e.Kind == fault.Config {
		e.Message = tenantsFields.Replace(e.Message)
	}
	return &e
}

// accountKey returns the key under which everything of one of the tenant's users is kept. user is "" for the tenant itself.
func (t *tenant) accountKey(user string) string {
	if user == "" {
		return t.key
	}
	return t.key + "/" + user
}

// isTenant reports whether the session is a tenant's, and of none of its users.
func (s *Session) isTenant() bool { return s.tenant != nil && s.account.Key == s.tenant.key }

// isTenants reports whether a name is left to the session's tenant. Nothing of the program's then goes by that name.
func (s *Session) isTenants(name string) bool { return s.tenant != nil && !s.core.shares(name) }

// names returns the names of the tenant's own integrations, some of them twice.
func (t *tenant) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(t.servers)), maps.Keys(t.guests))
}

// find returns one of the tenant's own integrations, or nil. in has its name and its server.
func (t *tenant) find(in *integration, limits policies.Limits) *integration {
	guest := t.guests[in.name]
	if in.server == nil && guest.skill == nil {
		return nil
	}
	in.skill, in.loan, in.folder.Scope = guest.skill, guest.loan, config.Program
	in.entry = config.Integration{Limits: limits, Aliases: t.aliases[in.name], Settings: config.NoSettings("", in.name)}
	in.entry.Grant.Access = guest.grant
	if settings, ok := t.settings[in.name]; ok {
		in.entry.Settings = settings
	}
	return in
}

// withoutOwnServers returns a shared guest's grant, less the names that the tenant has given to its
// own servers. The program meant its own by those names.
func (t *tenant) withoutOwnServers(grant policies.Access) policies.Access {
	grant = rules.Union(grant)
	for name := range t.servers {
		delete(grant.Servers, name)
		delete(grant.Resources, name)
	}
	return grant
}

// view returns the snapshot that the tenant has of the program's.
func (t *tenant) view(base *snapshot, shared []string) *snapshot {
	if last := t.latest.Load(); last != nil && last.base == base {
		return last
	}
	view := &snapshot{Config: base.ForTenant(t.servers, shared), base: base, folders: base.folders, audit: base.audit, auditsArguments: base.auditsArguments}
	view.checksFlow = base.checksFlow // a shared guest's state may hold what a server that is not shared has said
	for _, entry := range t.servers {
		view.checksFlow = view.checksFlow || entry.Filters.HasPrivate()
	}
	t.latest.Store(view)
	return view
}

// configOf returns the snapshot that holds what has been worked out for a name. For what is shared, that is the program's.
func (c *Call) configOf(name string) *snapshot {
	if c.config.base == nil || c.session.isTenants(name) {
		return c.config
	}
	return c.config.base
}

// transportOf returns the transport for a name that may have no entry any more, or nil for the program's.
func (s *Session) transportOf(name string) http.RoundTripper {
	if s.isTenants(name) {
		return s.core.public
	}
	return nil
}

// checkOwnKey refuses a key by which one of the program's own users would pass for a tenant's.
func checkOwnKey(key string) error {
	if strings.HasPrefix(key, tenantPrefix) {
		return fault.New(fault.Usage, "the account's key starts with %s", strconv.Quote(tenantPrefix)).WithProgramHint("such keys are those of tenants: use Runtime.For, or another key")
	}
	return nil
}
