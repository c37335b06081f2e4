package runtime

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A member is one integration of a tool set, at one turn.
type member struct {
	name     string
	required bool
	version  version // only if it is not required, to tell one outage from another
	tools    []Tool
	err      error
}

// discover lists every member at once, and stops at the first required one that fails.
func (s *ToolSet) discover(ctx context.Context, within policies.Restrictions) (*offer, error) {
	if s.misuse != nil {
		return nil, s.misuse
	}
	ctx, leave, err := s.runtime.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	r := s.runtime.now()
	if s.code {
		return s.codeOffer(r)
	}
	var members []*member
	for name, in := range s.members(r, within) {
		m := &member{name: name, required: s.requires(r, name, in)}
		if _, m.err = r.ResultPolicy(name); m.err != nil && m.required {
			return nil, m.err
		} else if m.err == nil && !m.required {
			m.version = r.version(in)
			m.err = s.outages.current(m)
		}
		members = append(members, m)
	}

	listing, stop := context.WithCancel(ctx)
	defer stop()
	var all sync.WaitGroup
	var first sync.Once
	for _, m := range members {
		if m.err != nil {
			continue
		}
		all.Go(func() {
			switch {
			case s.patience > 0:
				s.listPatiently(listing, r, m)
			case m.required:
				if m.tools, m.err = list(listing, r, m.name); m.err != nil {
					first.Do(func() { err = m.err; stop() })
				}
			default:
				m.tools, m.err = s.listOptional(listing, r, m)
			}
		})
	}
	if all.Wait(); err != nil {
		return nil, err
	} else if ctx.Err() != nil {
		return nil, fault.Interrupted(ctx)
	}
	return newOffer(members)
}

// list is allowedTools for a member, whose server is then to report its changes.
func list(ctx context.Context, r *Runtime, name string) ([]Tool, error) {
	if server, err := r.server(name); err == nil {
		server.Client.Watch()
	}
	return allowedTools(ctx, r, name)
}

// allowedTools returns the tools of an integration that r's caller is allowed.
func allowedTools(ctx context.Context, r *Runtime, name string) ([]Tool, error) {
	tools, err := r.Tools(ctx, name)
	return slices.DeleteFunc(tools, func(t Tool) bool { return !r.caller.Allow(name, t.Name) }), err
}

// listOptional is list for a member that may fail, and is then given a rest.
func (s *ToolSet) listOptional(ctx context.Context, r *Runtime, m *member) ([]Tool, error) {
	tools, err := list(ctx, r, m.name)
	if ctx.Err() == nil && s.outages.note(m, err, func() { r.listeners.tell(r.account.Key) }) {
		r.warn(fault.Wrap(err, fault.Transport, "leaving out an integration"))
	}
	return tools, err
}

// listPatiently leaves a listing to itself once the set's patience is over. It ends
// by its own timeouts, and what it finds is cached.
func (s *ToolSet) listPatiently(ctx context.Context, r *Runtime, m *member) {
	onward, leave, err := r.enter(context.WithoutCancel(ctx))
	if m.err = err; err != nil {
		return
	}
	patience := s.outages.begin(m, s.patience)
	listed, late := make(chan member), make(chan struct{})
	go func(m member) {
		defer leave()
		m.tools, m.err = s.listOptional(onward, r, &m)
		s.outages.end(m.name)
		select {
		case listed <- m:
		case <-late:
			r.listeners.tell(r.account.Key)
		}
	}(*m)
	select {
	case *m = <-listed:
		return
	case <-time.After(patience):
	case <-ctx.Done():
	}
	close(late)
	m.err = r.advise(fault.New(fault.Timeout, "%s: its server is slow to start or to answer, and has not listed its tools within %s", m.name, s.patience).
		WithHint("to wait for it, or see why it fails, run: mcprt tools %s; then try again", m.name))
	if ctx.Err() == nil {
		r.warnOnce(m.err)
	}
	if o := s.latest.Load(); o != nil {
		m.tools = slices.DeleteFunc(slices.Clone(o.tools), func(t Tool) bool { return t.Integration != m.name })
	}
}

// newOffer names the members' tools. A name that two of them come to goes to neither,
// unless just one is of a required member: an optional one must not cost it a tool.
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
			tool = forModel(tool)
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
