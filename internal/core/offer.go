package core

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
)

// An offer is the tools that one listing of a whole session found, with the names that a model sees.
type offer struct {
	tools    []Tool
	byName   map[string]Tool
	problems []error
}

// A member is one of a session's integrations, in one listing.
type member struct {
	name string
	// call is the member's part of the listing. Its integration is nil if the name is unknown.
	call     *Call
	required bool    // its failure fails the listing
	version  version // of its config and login, so that a change ends an outage; only if it is not required
	tools    []Tool
	err      error
}

// memberNames returns the names that the session's integrations may have. Some may be unknown.
func (c *Call) memberNames() []string {
	if c.session.only != nil {
		return c.session.only
	}
	return c.names()
}

// members returns the session's integrations that the restrictions leave within reach.
func (c *Call) members(ctx context.Context, within rules.Restrictions) (members []*member) {
	s := c.session
	for _, name := range c.memberNames() {
		if !within.Reach(name) {
			continue
		}
		m, in := &member{name: name, call: c.part(c.config)}, c.find(name)
		if s.only == nil && (in == nil || in.server != nil && in.server.Disabled || m.call.describe(ctx, in).Hidden) {
			continue // a session that names its integrations gets these too, and hears why they fail
		}
		switch {
		case s.patience > 0: // a lenient session requires none
		case in != nil && in.server != nil:
			m.required = !in.server.Optional
		default: // a bad file in a skills directory affects only itself
			m.required = s.only != nil || s.core.given[name].named
		}
		m.call.integration, members = in, append(members, m)
	}
	return members
}

// enabled returns the names of the members that are ready, as far as can be told without connecting.
func (c *Call) enabled(ctx context.Context) (names []string) {
	for _, m := range c.members(ctx, c.session.restrictions) {
		if in := m.call.integration; in != nil && m.call.check(ctx, in) == nil {
			names = append(names, m.name)
		}
	}
	return names
}

// discover lists every member at once. It stops at the first required member that fails.
func (s *Session) discover(ctx context.Context, within rules.Restrictions, via []string) (*offer, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	c.replyTo.Via = via
	if s.codeMode {
		return c.codeOffer(ctx)
	}
	members := c.members(ctx, within)
	for _, m := range members {
		_, m.err = c.resultPolicy(m.name)
		if m.err != nil && m.required {
			return nil, m.err
		} else if m.err == nil && !m.required {
			m.version = m.call.version(ctx, m.call.integration, nil)
			m.err = s.outages.current(m)
		}
	}

	listing, stop := context.WithCancel(ctx)
	defer stop()
	var all sync.WaitGroup
	var firstFailure sync.Once
	for _, m := range members {
		if m.err != nil {
			continue
		}
		all.Go(func() {
			if s.patience > 0 {
				s.listWithinPatience(listing, m)
			} else {
				s.list(listing, m)
			}
			if m.err != nil && m.required {
				firstFailure.Do(func() { err = m.err; stop() })
			}
		})
	}
	all.Wait()
	if err != nil {
		return nil, err
	} else if ctx.Err() != nil {
		return nil, fault.Interrupted(ctx)
	}
	return newOffer(members)
}

// list sets a member's tools or its error, and has its server report changes from now on.
// If an optional member fails, it is not tried again for a while.
func (s *Session) list(ctx context.Context, m *member) {
	if server := m.call.server(ctx, m.name); server.err == nil {
		server.client.Watch()
	}
	listed, err := m.call.useIntegration(ctx, Request{Method: ListTools, Integration: m.name})
	m.tools, m.err = listed.Tools, err
	if !m.required && ctx.Err() == nil && s.outages.note(m, s.announceChange) {
		s.warn(fault.Wrap(err, fault.Transport, "leaving out an integration"))
	}
}

// listWithinPatience is list, but stops waiting once the session's patience is over. The
// listing then goes on until its own timeouts, and what it finds is cached and announced.
func (s *Session) listWithinPatience(ctx context.Context, m *member) {
	onward, leave, err := s.core.enter(context.WithoutCancel(ctx))
	if err != nil {
		m.err = err
		return
	}
	patience := s.outages.begin(m, s.patience)
	listed, late := make(chan member), make(chan struct{})
	go func(m member) {
		defer leave()
		s.list(onward, &m)
		s.outages.end(m.name)
		select {
		case listed <- m:
		case <-late:
			s.announceChange()
		}
	}(*m)
	select {
	case *m = <-listed:
		return
	case <-time.After(patience):
	case <-ctx.Done():
	}

	close(late)
	m.err = s.adapt(fault.New(fault.Timeout, "%s: its server is slow to start or to answer, and has not listed its tools within %s", m.name, s.patience).
		WithFix(fault.Fix{Command: fault.Command{Lead: "to wait for it, or see why it fails, ", Verb: "tools", Name: m.name, Rest: "; then try again"}}))
	if ctx.Err() == nil {
		m.call.warnOnce(m.err)
	}
	if o := s.offered.Load(); o != nil { // the member keeps the tools that it had
		m.tools = slices.DeleteFunc(slices.Clone(o.tools), func(t Tool) bool { return t.Integration != m.name })
	}
}

// newOffer gives the members' tools their names for a model. If two tools come to one name,
// neither gets it, unless just one of them belongs to a required member.
func newOffer(members []*member) (*offer, error) {
	type claim struct {
		Tool
		required bool
	}
	o, claims := &offer{byName: map[string]Tool{}}, map[string][]claim{}
	var names []string // in the order of their first claims
	for _, m := range members {
		if m.err != nil {
			o.problems = append(o.problems, m.err)
		}
		for _, tool := range m.tools {
			tool = m.call.forModel(tool)
			if claims[tool.Name] == nil {
				names = append(names, tool.Name)
			}
			claims[tool.Name] = append(claims[tool.Name], claim{tool, m.required})
		}
	}
	for _, name := range names {
		rivals := claims[name]
		if len(rivals) > 1 {
			o.problems = append(o.problems, collision(rivals[0].Tool, rivals[1].Tool))
			rivals = slices.DeleteFunc(rivals, func(c claim) bool { return !c.required })
		}
		if len(rivals) > 1 {
			return nil, collision(rivals[0].Tool, rivals[1].Tool)
		} else if len(rivals) == 1 {
			o.tools, o.byName[name] = append(o.tools, rivals[0].Tool), rivals[0].Tool
		}
	}
	return o, nil
}

func collision(a, b Tool) error {
	return fault.New(fault.Config, "%q of %s and %q of %s would both be called %s",
		fault.Excerpt(a.OwnName, 100), a.Integration, fault.Excerpt(b.OwnName, 100), b.Integration, a.Name).
		WithHint("exclude one in its server's filter, deny that name, or rename a server")
}
