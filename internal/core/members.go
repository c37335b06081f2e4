package core

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
)

// This file lists many integrations at once, without letting one that is dead or slow hold up the others.

// A member is one of a session's integrations, in one listing.
type member struct {
	name string
	// call is the member's part of the listing. Its integration is nil if the name is unknown.
	call     *Call
	required bool    // its failure fails the listing
	version  version // of its config and login, so that a change ends an outage; only if it is not required
	request  Request // what it is asked to list
	listed   Result
	err      error
}

// outageKey is the same for listings that succeed and fail together.
func (m *member) outageKey() string { return string(m.request.Method) + " " + m.name }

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
		m, in := &member{name: name, call: c.part(c.config), request: Request{Method: ListTools, Integration: name}}, c.find(name)
		if s.only == nil && (in == nil || in.server != nil && in.server.Disabled || m.call.describe(ctx, in).Hidden) {
			continue // a session that names its integrations gets these too, and hears why they fail
		}
		switch {
		case s.patience > 0: // a lenient session requires none
		case in != nil && in.server != nil:
			// If a service's login cannot be read, nothing says that the user has one.
			m.required = !in.server.Optional && (s.only != nil || !in.needsNoEntry() || m.call.server(ctx, name).err == nil)
		default: // a bad file in a skills directory affects only itself
			m.required = s.only != nil || s.givenGuest(name).named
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

// listAll has every member list at once. It stops at the first required member that fails.
func (s *Session) listAll(ctx context.Context, members []*member) (err error) {
	for _, m := range members {
		if m.err == nil && !m.required {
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
	if err == nil && ctx.Err() != nil {
		return fault.Interrupted(ctx)
	}
	return err
}

// list sets what a member has listed, or its error, and has its server report changes from now on.
// If an optional member fails, it is not tried again for a while.
func (s *Session) list(ctx context.Context, m *member) {
	if server := m.call.server(ctx, m.name); server.err == nil {
		server.client.Watch()
	}
	m.listed, m.err = m.call.useIntegration(ctx, m.request)
	switch isNew := !m.required && ctx.Err() == nil && s.outages.note(m, func() { s.announce(ToolsChanged) }); {
	case isNew && s.canLogInOnPage(m.err): // every new person would add to the log
	case isNew && m.request.Method == ListTools:
		s.warnOfOutage(m, "an integration")
	case isNew && errors.Is(m.err, fault.Protocol): // the listing of its tools reports any other failure
		s.warnOfOutage(m, "a list")
	}
}

// listWithinPatience is list, but stops waiting once the session's patience is over. The member then has
// what it last listed. The listing goes on until its own timeouts, and what it finds is cached and announced.
func (s *Session) listWithinPatience(ctx context.Context, m *member) {
	onward, leave, err := s.core.enter(context.WithoutCancel(ctx))
	if err != nil {
		m.err = err
		return
	}
	patience := s.outages.begin(m, s.patience)
	listed, servedInstead := make(chan member), make(chan Result, 1)
	go func(m member) {
		defer leave()
		s.list(onward, &m)
		s.outages.end(&m)
		select {
		case listed <- m:
		case served := <-servedInstead:
			change := ToolsChanged
			if list, ok := m.request.Method.List(); ok {
				change = list.Change
			}
			if !reflect.DeepEqual(served, m.listed) { // or a slow server would be listed for ever
				s.announce(change)
			}
		}
	}(*m)
	select {
	case *m = <-listed:
		return
	case <-time.After(patience):
	case <-ctx.Done():
	}

	last, lastCall := m.request, m.call.part(m.call.config) // the first call is still in use
	last.lastKnown = true
	if ctx.Err() == nil {
		m.listed, _ = lastCall.useIntegration(ctx, last) // the problem is that it is late
	}
	servedInstead <- m.listed
	m.err = s.adapt(fault.New(fault.Timeout, "%s: its server is slow to start or to answer, and has not listed its tools within %s", m.name, s.patience).
		WithFix(fault.Fix{Command: fault.Command{Lead: "to wait for it, or see why it fails, ", Verb: "tools", Name: m.name, Rest: "; then try again"}}))
	if ctx.Err() == nil && m.request.Method == ListTools {
		lastCall.warnOnce(m.err)
	}
}
