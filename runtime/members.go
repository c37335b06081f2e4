package runtime

import (
	"iter"

	"github.com/mcprt/mcprt/policies"
)

// members yields those of the set's integrations that are within reach, by name. One
// that the set names is nil if it does not exist.
func (s *ToolSet) members(r *Runtime, within policies.Restrictions) iter.Seq2[string, *integration] {
	return func(yield func(string, *integration) bool) {
		for _, name := range s.names(r) {
			if !within.Reach(name) {
				continue
			}
			in := r.find(name)
			if s.named == nil && (in == nil || in.server != nil && in.server.Disabled || r.describe(in).Hidden) {
				continue
			}
			if !yield(name, in) {
				return
			}
		}
	}
}

// names returns every name that may be a member's.
func (s *ToolSet) names(r *Runtime) []string {
	if s.named != nil {
		return s.named
	}
	return r.names()
}

// enabled returns the members that are ready, as far as can be told without connecting.
func (s *ToolSet) enabled(r *Runtime) (names []string) {
	for name, in := range s.members(r, r.caller) {
		if in != nil && r.check(in) == nil {
			names = append(names, name)
		}
	}
	return names
}

// requires reports whether a member's failure is the set's. in may be nil.
func (s *ToolSet) requires(r *Runtime, name string, in *integration) bool {
	switch {
	case s.patience > 0:
		return false
	case in != nil && in.server != nil:
		return !in.server.Optional
	}
	return s.named != nil || r.given[name].byName // a bad file in a skills directory affects only itself
}
