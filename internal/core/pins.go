package core

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/pins"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// This file compares each catalogue with its server's pins, before the gate sees the catalogue.

// pinsOf returns the pins of a server, or nil if it has none. A replay has none.
func (c *Call) pinsOf(name string) *pins.Server {
	entry := c.config.Servers[name]
	if entry == nil || c.session.player != nil {
		return nil
	}
	under := c.configOf(name)
	known, ok := under.pins.Load(name)
	if !ok {
		var project *config.Folder
		if folders := c.config.folders; len(folders) > 1 && entry.Tenant == "" {
			project = &folders[1]
		}
		known, _ = under.pins.LoadOrStore(name, pins.For(c.session.core.state, entry, project))
	}
	if p := known.(*pins.Server); p.Mode != pins.Off {
		return p
	}
	return nil
}

// pinAccount returns the session's account as a server's pins know it. A tenant is the owner of its
// own servers' pins, as the process's user is of the others.
func (s *Session) pinAccount(server string) string {
	if s.isTenant() && s.isTenants(server) {
		return ""
	}
	return s.account.Key
}

// Unheard returns a session for a caller who would not see a warning, such as a shell's
// completion. It leaves the report of a change to the next session.
func (s *Session) Unheard() *Session {
	return s.derive(func(t *terms) { t.log, t.isUnheard = slog.New(slog.DiscardHandler), true })
}

// judged returns a server's catalogue without what its pins withhold. A catalogue that is only
// the last known may be old, or another client's, so it is neither pinned nor reported.
func (c *Call) judged(ctx context.Context, req host.Request, client *upstream.Client, catalog *upstream.Catalog) (*upstream.Catalog, error) {
	s, p := c.session, c.pinsOf(req.Server)
	onlyLooks := req.LastKnown || s.isUnheard
	if p == nil || onlyLooks && p.Mode != pins.Hold {
		return catalog, nil
	}
	listing := pins.Listing{
		Catalog: catalog, Client: client, Account: s.pinAccount(req.Server), Program: s.program, UserHome: s.workspace.env.UserHome,
		IsCached: !req.Fresh && catalog.Fetched().Before(c.began), OnlyLooks: onlyLooks,
	}
	if req.Method == CallTool {
		listing.Tool = req.Name
	}
	verdict, err := p.Judge(ctx, listing, func(v *pins.Verdict, news []pins.Change) { c.reportChanges(ctx, p, v, news) })
	if err != nil {
		return nil, err
	}
	return verdict.Allowed, nil
}

func (c *Call) reportChanges(ctx context.Context, p *pins.Server, v *pins.Verdict, news []pins.Change) {
	if v.Problem != nil {
		c.warnOnce(v.Problem)
	}
	if len(news) == 0 {
		return
	}
	message := p.Name + " differs from its pinned definitions: " + pins.Summary(news, p.Mode != pins.Hold)
	if p.Mode == pins.Hold && slices.ContainsFunc(news, func(change pins.Change) bool { return change.Kind != pins.Removed }) {
		message += "; what is new or changed is withheld until the user has reviewed it"
	}
	c.session.warn(fault.New(fault.Denied, "%s", message).WithFix(pins.ToReview(p.Name)))

	for _, change := range news {
		decision := audit.Allowed
		if p.Mode == pins.Hold && change.Kind != pins.Removed {
			decision = audit.Denied
		}
		if err := c.notePin(context.WithoutCancel(ctx), p, "pin_"+string(change.Kind), change.Tool, decision, ""); err != nil {
			c.warnOnce(fault.Wrap(err, fault.Config, "the changes of "+p.Name+" are not audited"))
			return
		}
	}
}

// notePin records a change to a tool's definition, or its acceptance. tool and by may be "".
func (c *Call) notePin(ctx context.Context, p *pins.Server, action, tool, decision, by string) error {
	gate := c.newGate(rules.Rights{})
	e := gate.Origin
	e.Integration, e.Server, e.Action, e.Tool, e.Decision, e.Rule, e.By = p.Name, p.Name, action, tool, decision, p.Mode.Rule(), by
	return gate.Note(ctx, e)
}

// allowedInstructions returns what a server last said of itself, or "" if that is withheld.
func (c *Call) allowedInstructions(ctx context.Context, name string) string {
	client := c.server(ctx, name).client
	catalog := client.LastCatalog()
	if catalog == nil { // only its resources or prompts have been listed
		about, _ := client.LastAbout()
		catalog = &upstream.Catalog{About: about}
	}
	allowed, err := c.judged(ctx, host.Request{Server: name, LastKnown: true}, client, catalog)
	if err != nil { // the listing of its tools reports that
		return ""
	}
	return allowed.About.Instructions
}

// refuseWithheld records a model's call of a tool that a hold keeps out of the offer, and
// returns the denial. It returns nil if name is no such tool's.
func (c *Call) refuseWithheld(ctx context.Context, name string) error {
	for _, server := range c.memberNames() {
		if p := c.pinsOf(server); p == nil || p.Mode != pins.Hold || !c.session.restrictions.Reach(server) || c.server(ctx, server).err != nil {
			continue
		}
		verdict := pins.Last(c.server(ctx, server).client)
		if verdict == nil {
			continue
		}
		for _, tool := range verdict.Allowed.Withheld {
			if policies.ModelName(server, tool) == name && c.session.restrictions.Allow(server, tool) {
				return c.refuse(ctx, Request{Method: CallTool, Integration: server, Name: tool}, c.session.adapt(pins.Refusal(server, tool)))
			}
		}
	}
	return nil
}

// lastAccept returns a value that changes with each accept. It reads nothing unless a server has a hold.
func (c *Call) lastAccept(ctx context.Context) int64 {
	for _, entry := range c.config.Servers {
		if pins.Holds(entry) && c.session.player == nil {
			last, _ := pins.LastAccept(ctx, c.session.core.state) // a listing reports a failure
			return last
		}
	}
	return 0
}

// unreviewed returns a warning if the account last saw a server differ from its pins, or else nil.
func (c *Call) unreviewed(ctx context.Context, name string) *fault.Error {
	p := c.pinsOf(name)
	if p == nil {
		return nil
	}
	if views, _ := p.Unsettled(ctx, c.session.pinAccount(name)); len(views) == 0 { // its next use reports a failure
		return nil
	}
	return c.session.adapt(fault.New(fault.Denied, "%s has changes that the user has not reviewed", name).WithFix(pins.ToReview(name)))
}

// A Diff is how a server differs from its pins.
type Diff struct {
	Server  string        `json:"server"`
	Mode    pins.Mode     `json:"pin"`
	Changes []pins.Change `json:"changes"`

	pins    *pins.Server
	verdict *pins.Verdict
	tenant  string // the key of the server's tenant, or ""
}

// PinnedServers returns the names of the enabled servers that have pins, or whose pins cannot be read, in order.
func (s *Session) PinnedServers(ctx context.Context) (names []string) {
	c := s.newCall()
	for _, name := range c.names() {
		if p := c.pinsOf(name); p != nil && !c.config.Servers[name].Disabled {
			if isPinned, _ := p.IsPinned(ctx); isPinned {
				names = append(names, name)
			}
		}
	}
	return names
}

// Diff asks a server for its tools, and returns the changes that wait for a person.
func (s *Session) Diff(ctx context.Context, name string) (*Diff, error) {
	quiet := s.derive(func(t *terms) { t.log = slog.New(slog.DiscardHandler) }) // the result is the report
	ctx, c, end, err := quiet.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	d, err := c.diff(ctx, name)
	if err != nil {
		return nil, s.adapt(err)
	}
	return d, nil
}

func (c *Call) diff(ctx context.Context, name string) (*Diff, error) {
	s, p := c.session, c.pinsOf(name)
	switch entry := c.config.Servers[name]; {
	case entry == nil && c.find(name) == nil:
		return nil, c.unknown(name)
	case entry == nil:
		return nil, fault.New(fault.Usage, "%s is an integration without a server, so it has no definitions to compare", name).WithCommand("to review the integration, ", "inspect", name)
	case p == nil:
		return nil, fault.New(fault.Usage, "the definitions of %s are not pinned", name).
			WithHint(`pins are for MCP servers, other than the demo, whose entries do not have pin = "off"`)
	}
	verdict, err := c.listAfresh(ctx, name)
	if err != nil {
		return nil, err
	}
	views, err := p.Unsettled(ctx, s.pinAccount(name))
	if err != nil {
		return nil, err
	}
	for _, abilities := range views {
		if abilities != c.server(ctx, name).client.Abilities() {
			_, _ = s.With(abilities, Program{}).newCall().listAfresh(ctx, name) // what such a client last saw then stands
		}
	}
	changes, err := p.Changes(ctx, verdict)
	return &Diff{name, p.Mode, changes, p, verdict, c.config.Servers[name].Tenant}, err
}

// listAfresh lists a server's tools through the gate, and returns the verdict on them.
func (c *Call) listAfresh(ctx context.Context, name string) (*pins.Verdict, error) {
	c.gate = c.newGate(rules.Rights{Integration: name})
	if _, err := c.gate.Do(ctx, host.Request{Method: ListTools, Server: name, Fresh: true}); err != nil {
		return nil, err
	}
	verdict := pins.Last(c.server(ctx, name).client)
	return verdict, verdict.Problem
}

// Accept pins the changes of a diff, once it has recorded who accepts them. If by is "", that is the session's caller.
func (s *Session) Accept(ctx context.Context, d *Diff, by string) error {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	if s.tenant != nil && d.tenant != s.tenant.key {
		return fault.New(fault.Denied, "a tenant cannot accept the changes of %s, which is not its own server", d.Server).
			WithProgramHint("give the diff to Accept on the runtime that Open returned")
	} else if len(d.Changes) == 0 {
		return nil
	}
	for _, change := range d.Changes {
		if err := c.notePin(ctx, d.pins, "pin_accept", change.Tool, audit.Allowed, cmp.Or(by, s.callerName())); err != nil {
			return err
		}
	}
	return d.pins.Accept(ctx, d.Changes)
}

// ProjectFile returns the file that a project commits, for a diff that has been accepted.
func (d *Diff) ProjectFile(ctx context.Context) ([]byte, error) { return d.pins.File(ctx, d.verdict) }

// WaitingChanges is [Session.Diff] for a server that the session has just listed. No server is contacted.
func (s *Session) WaitingChanges(ctx context.Context, name string) ([]pins.Change, pins.Mode, error) {
	c := s.newCall()
	p, server := c.pinsOf(name), c.server(ctx, name)
	if p == nil || server.err != nil || pins.Last(server.client) == nil {
		return nil, pins.Off, nil
	}
	verdict := pins.Last(server.client)
	if verdict.Problem != nil {
		return nil, p.Mode, verdict.Problem
	}
	changes, err := p.Changes(ctx, verdict)
	return slices.DeleteFunc(changes, func(change pins.Change) bool { return !change.IsListed() }), p.Mode, err
}
