package runtime

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// A member is one integration of a tool set, at one turn.
type member struct {
	name     string
	required bool
	tools    []Tool
	err      error
}

func (s *ToolSet) members() []*member {
	r, names := s.runtime, s.named
	if names == nil {
		names = r.names()
	}
	var members []*member
	for _, name := range names {
		if !r.caller.Reach(name) {
			continue
		}
		in, named := r.find(name), s.named != nil
		if !named && (in == nil || in.server != nil && in.server.Disabled || r.describe(in).Hidden) {
			continue
		}
		// A bad file in a skills directory affects only itself.
		required := named || r.given[name].byName
		if in != nil && in.server != nil {
			required = !in.server.Optional
		}
		members = append(members, &member{name: name, required: required})
	}
	return members
}

// discover lists every member at once, and stops at the first required one that fails.
func (s *ToolSet) discover(ctx context.Context) (*offer, error) {
	if s.misuse != nil {
		return nil, s.misuse
	}
	ctx, leave, err := s.runtime.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	members := s.members()
	for _, m := range members {
		if _, err := s.runtime.ResultPolicy(m.name); err != nil && m.required {
			return nil, err
		} else if m.err = err; err == nil && !m.required {
			m.err = s.outages.current(m.name)
		}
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
			switch m.tools, m.err = s.list(listing, m.name); {
			case m.err != nil && m.required:
				first.Do(func() { err = m.err; stop() })
			case listing.Err() == nil:
				if s.outages.note(m.name, m.err); m.err != nil {
					s.runtime.warn(fault.From(m.err, fault.Transport).In("going on without an optional integration"))
				}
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

// list returns the tools of an integration that the set allows.
func (s *ToolSet) list(ctx context.Context, name string) ([]Tool, error) {
	r := s.runtime
	if server, err := r.server(name); err == nil {
		server.Client.Watch()
	}
	tools, err := r.Tools(ctx, name)
	return slices.DeleteFunc(tools, func(t Tool) bool { return !r.caller.Allow(name, t.Name) }), err
}

// newOffer names the members' tools. A name that two of them come to goes to neither,
// unless just one is of a required member: an optional one must not cost it a tool.
func newOffer(members []*member) (*offer, error) {
	type claim struct {
		target
		offered  Tool
		required bool
	}
	o, claims := &offer{targets: map[string]target{}}, map[string][]claim{}
	var names []string // in the order of their first claims
	for _, m := range members {
		if m.err != nil {
			o.problems = append(o.problems, m.err)
		}
		for _, tool := range m.tools {
			named := forModel(m.name, tool)
			if claims[named.Name] == nil {
				names = append(names, named.Name)
			}
			claims[named.Name] = append(claims[named.Name], claim{target{m.name, tool.Name}, named, m.required})
		}
	}
	for _, name := range names {
		rivals := claims[name]
		if len(rivals) > 1 {
			o.problems = append(o.problems, collision(name, rivals[0].target, rivals[1].target))
			rivals = slices.DeleteFunc(rivals, func(c claim) bool { return !c.required })
		}
		if len(rivals) > 1 {
			return nil, collision(name, rivals[0].target, rivals[1].target)
		} else if len(rivals) == 1 {
			o.tools, o.targets[name] = append(o.tools, rivals[0].offered), rivals[0].target
		}
	}
	return o, nil
}

func collision(name string, a, b target) error {
	return fault.New(fault.Config, "%q of %s and %q of %s would both be called %s", fault.Excerpt(a.tool, 100), a.integration, fault.Excerpt(b.tool, 100), b.integration, name).
		WithHint("exclude one in its server's filter, deny that name, or rename a server")
}

// outages remembers the optional members that have failed, so that a dead server
// does not hold up every turn.
type outages struct {
	mu     sync.Mutex
	byName map[string]outage
}

type outage struct {
	err   error
	pause time.Duration
	until time.Time
}

// current returns a member's last failure, unless it is time to try again.
func (o *outages) current(name string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last := o.byName[name]; time.Now().Before(last.until) {
		return last.err
	}
	return nil
}

// note records how a try has ended.
func (o *outages) note(name string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		delete(o.byName, name)
		return
	}
	pause := min(max(2*o.byName[name].pause, time.Second), 30*time.Second)
	o.byName[name] = outage{err, pause, time.Now().Add(pause)}
}
