package core

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// An Integration is what `mcprt list` shows of an integration. runtime.Integration documents the fields that have no comment here.
type Integration struct {
	Name      string       `json:"name"`
	Status    string       `json:"status"`
	Source    string       `json:"source"`
	Server    string       `json:"server"`
	Guest     string       `json:"guest"`
	Hidden    bool         `json:"hidden"`
	KeepAlive bool         `json:"keep_alive"`
	Problem   *fault.Error `json:"problem,omitempty"`
	// Confine is what its server is confined to, with the paths expanded, or nil.
	Confine *policies.Confinement `json:"confine,omitempty"`
}

// Integrations lists every integration by name. It neither connects nor compiles.
func (s *Session) Integrations(ctx context.Context) (list []Integration) {
	c := s.newCall()
	for _, name := range c.names() {
		if in := c.find(name); in != nil {
			list = append(list, c.describeFully(ctx, in))
		}
	}
	return list
}

// IntegrationNamed returns one of [Session.Integrations], or the zero Integration if none has that name.
func (s *Session) IntegrationNamed(ctx context.Context, name string) Integration {
	c := s.newCall()
	if in := c.find(name); in != nil {
		return c.describeFully(ctx, in)
	}
	return Integration{}
}

// describeFully adds what a listing of tools has no need of.
func (c *Call) describeFully(ctx context.Context, in *integration) Integration {
	d := c.describe(ctx, in)
	if d.Problem == nil {
		d.Problem = c.unreviewed(ctx, in.name)
	}
	if in.server != nil {
		if e, err := c.endpoint(in.server); err == nil && e.Confine != nil { // a failure is the integration's problem
			d.Confine = &e.Confine.Confinement
		}
	}
	return d
}

func (c *Call) describe(ctx context.Context, in *integration) Integration {
	d := Integration{Name: in.name, Status: "ready", Source: string(in.folder.Scope), Guest: "generic"}
	warning := in.ungranted // what is wrong, though the integration works
	err := c.check(ctx, in)
	if in.skill != nil {
		d.Guest = in.skill.Path
	} else if in.isService {
		d.Guest = "built-in"
	}
	if err == nil && in.skill != nil && in.skill.Read == nil {
		err = cmp.Or(in.skill.Err, guests.Glance(in.skill.Path, in.guestLimits().ModuleSize))
		if err != nil && c.hasLastWorking(in) {
			warning, err = keepingLastWorking(in.name, err), nil
		}
	}
	if entry := in.server; entry != nil {
		if entry.Err == nil { // a URL that was refused may hold a password
			address, _, _ := strings.Cut(entry.MaskedURL(), "?")
			d.Server = cmp.Or(address, entry.Command)
		}
		if err == nil {
			err = c.server(ctx, in.name).err
		}
		d.Source, d.KeepAlive = string(entry.Scope), entry.KeepAlive
		d.Hidden = in.needsNoEntry() && errors.Is(err, fault.NotEnabled) && !c.session.canLogInOnPage(err) || in.isHiddenDemo()
	}

	switch {
	case err == nil && warning == nil:
		return d
	case err == nil:
		d.Problem = c.session.adapt(warning)
		return d
	case !errors.Is(err, fault.NotEnabled):
		d.Status = "error"
	case in.server.Disabled:
		d.Status = "disabled"
	default:
		d.Status = "needs_credentials"
	}
	if in.ungranted != nil {
		c.warnOnce(in.ungranted)
	}
	d.Problem = c.session.adapt(err)
	return d
}

// KeepsAlive reports whether the config has keep_alive for an integration's own server, or
// for a server that it was granted. With "" it does so for any server. It reads no credentials.
func (s *Session) KeepsAlive(integration string) bool {
	c := s.newCall()
	for name, entry := range c.config.Servers {
		if !entry.KeepAlive || entry.Disabled {
			continue
		}
		if integration == "" || integration == name {
			return true
		}
		in := c.find(integration)
		if in != nil && slices.ContainsFunc(rules.Permissions(in.entry.Grant.Access), func(p rules.Permission) bool { return p.Server == name }) {
			return true
		}
	}
	return false
}
