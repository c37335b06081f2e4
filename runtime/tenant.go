package runtime

import (
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/policies"
)

// A Tenant is one customer's own servers and guests. All but its Key is taken as untrusted
// input. The other fields mean what those of [Options] do. It prints and logs as its key alone.
type Tenant struct {
	// Key is stable and not secret. The tenant's logins, state and pins are kept under it.
	Key string
	// Servers each need a URL on the public internet. They cannot have a Command, Args, Dir,
	// Env, InheritEnv, Roots, Results, Tokens, an Assertion or a RedirectURL, nor any timeout
	// or bound above its default.
	Servers []Server
	// Guests and Skills must not be changed afterwards.
	Guests map[string][]byte
	Skills fs.FS
	// Grants can name the tenant's own servers, and those in [Tenants.Grantable].
	Grants map[string]policies.Access
	// Settings and Aliases are for the tenant's own guests.
	Settings map[string]map[string]any
	Aliases  map[string]map[string]string
}

// Format prints the key alone.
func (t Tenant) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "tenant %q", t.Key) }

// LogValue returns the key alone.
func (t Tenant) LogValue() slog.Value { return slog.StringValue(t.Key) }

// Tenants says what every [Tenant] may have. By default that is its own servers on the public
// internet and its own guests, and none of the runtime's.
type Tenants struct {
	// Shared names the runtime's own integrations that tenants have too, with the credentials
	// in their entries. A shared guest reaches only servers that are shared. No tenant can
	// give one of these names to a server or a guest.
	Shared []string
	// Grantable names the shared servers that a tenant may grant to its own guests.
	Grantable []string
	// AllowPrivate lists what a tenant's server or its issuer may be at, beyond the public internet:
	// host names, IP addresses and prefixes such as "10.1.0.0/16", on any port. "*" allows all.
	AllowPrivate []string
	// Transport makes the requests of tenants' servers, which never use [Options.Transport]. The
	// default judges each address as it is dialled, and so refuses to go through a proxy, except to an
	// allowed host. With a Transport of your own, only an IP address in a URL is judged: it is up to
	// that Transport, or its proxy, to refuse names that resolve to private addresses.
	Transport http.RoundTripper
	// Limits bound each of a tenant's own guests.
	Limits policies.Limits
	// MaxServers and MaxGuests bound how many of its own a tenant has. The defaults are 100 and 20.
	MaxServers, MaxGuests int
}

// For returns the runtime as a tenant has it: with the tenant's servers and guests, and those in
// [Tenants.Shared]. It checks the entries, but connects to nothing and compiles nothing.
//
// For is cheap enough for every request, and the runtime keeps no list of tenants. Calls reuse a
// connection and a catalogue while a server's entry is the same, and all tenants share one compiled
// guest for the same bytes. Each is freed after the pool's IdleTimeout. What For returns keeps
// the entries that it was given, so call it again after an edit. It ends with r, and its Close does nothing.
//
// Use [Runtime.As] for the tenant's users. Hooks, providers, stores and the audit log get their keys
// as "@tenant/TENANT/USER", or "@tenant/TENANT" without As, where TENANT is escaped by url.PathEscape.
// Without As, [Runtime.Approvals] and [Runtime.Diff] cover all the tenant's users.
func (r *Runtime) For(t Tenant) (*Runtime, error) {
	given := core.Tenant{Key: t.Key, Guests: t.Guests, Skills: t.Skills, Grants: t.Grants, Settings: t.Settings, Aliases: t.Aliases}
	for _, server := range t.Servers {
		given.Servers = append(given.Servers, server.given())
	}
	session, err := r.session.For(given)
	if err != nil {
		return nil, public(err)
	}
	return &Runtime{r.core, session, func() error { return nil }}, nil
}
