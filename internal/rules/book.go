package rules

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mcprt/mcprt/internal/guard/target"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A book is the rules of one server, compiled. A project's rules come last.
type book struct {
	rules  []*rule
	isREST bool

	mu    sync.RWMutex
	plans map[string]*plan // by tool
}

// Callers choose the names of tools, so the plans that a book keeps are bounded.
const maxPlans, maxPlannedName = 1024, 256

type rule struct {
	policies.Rule
	label        string // such as "rule 2 of files"
	file         string
	onlyTightens bool
	conditions   []condition
	set          rawjson.Object
	err          error // the rule's mistake, which refuses every call that the rule is about
}

type condition struct {
	argument string
	optional bool
	tests    []test
	field    *field // it is set in a plan's copy
}

// A plan is the part of a book that is about one tool.
type plan struct {
	steps  []step
	set    rawjson.Object
	root   *field
	fields int
	isREST bool
	// projectSets is true if a project fixes a value. The value could be a recipient, so no rule vouches for the call.
	projectSets bool
}

type step struct {
	*rule
	conditions []condition
	vouches    bool // the rule is the user's destination, and its fixed values are in force
}

// Compile returns a copy of fs whose rules are ready to judge a server's calls. The copy must not be changed.
func (fs Filters) Compile(server string, space target.Space) Filters {
	if !fs.haveRules() {
		return fs
	}
	fs = slices.Clone(fs)
	fs[0].book = fs.compile(server, space)
	return fs
}

func (fs Filters) haveRules() bool {
	for i := range fs {
		if len(fs[i].Guard.Rules) > 0 {
			return true
		}
	}
	return false
}

func (fs Filters) compile(server string, space target.Space) *book {
	b := &book{plans: map[string]*plan{}, isREST: space == target.REST}
	for _, ofProject := range []bool{false, true} {
		for _, f := range fs {
			for i := 0; f.OnlyTightens == ofProject && i < len(f.Guard.Rules); i++ {
				b.rules = append(b.rules, compileRule(f, i, server, space))
			}
		}
	}
	return b
}

func compileRule(f Filter, index int, server string, space target.Space) *rule {
	r := &rule{Rule: f.Guard.Rules[index], file: f.File, onlyTightens: f.OnlyTightens}
	r.label = fmt.Sprintf("rule %d of %s", index+1, server)
	if r.Name != "" {
		r.label += fmt.Sprintf(" (%q)", r.Name)
	}
	if f.OnlyTightens {
		r.label = "the project's " + r.label
	}
	for _, argument := range slices.Sorted(maps.Keys(r.Require)) {
		tests, _, err := compileCondition(r.Require[argument], space)
		if err != nil {
			r.err = err
		}
		r.conditions = append(r.conditions, condition{argument: argument, optional: r.Require[argument].Optional, tests: tests})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Set)) {
		data, err := rawjson.Marshal(r.Set[name])
		if err != nil {
			r.err = err
			continue
		}
		r.set = append(r.set, rawjson.Member{Name: name, Value: data})
	}
	return r
}

// plan returns nil if no rule is about the tool.
func (fs Filters) plan(tool string) *plan {
	if !fs.haveRules() {
		return nil
	}
	b := fs[0].book
	if b == nil { // rules that were never compiled must still hold
		b = fs.compile("the server", target.Disk)
	}
	b.mu.RLock()
	p, ok := b.plans[tool]
	b.mu.RUnlock()
	if ok {
		return p
	}
	p = b.newPlan(tool)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.plans) >= maxPlans {
		clear(b.plans)
	}
	if len(tool) <= maxPlannedName {
		b.plans[tool] = p
	}
	return p
}

func (b *book) newPlan(tool string) *plan {
	p := &plan{root: &field{}, fields: 1, isREST: b.isREST}
	for _, r := range b.rules {
		if !Match(r.Tools, tool) {
			continue
		}
		s := step{rule: r, conditions: slices.Clone(r.conditions), vouches: r.Destination && !r.onlyTightens}
		for i := range s.conditions {
			c := &s.conditions[i]
			c.field = p.field(r, splitArgument(c.argument)...)
			c.field.isJudged = true
		}
		for _, member := range r.set {
			if earlier := p.fixed(member.Name); earlier != nil { // the first value stays
				s.vouches = s.vouches && bytes.Equal(earlier, member.Value)
				continue
			}
			p.field(r, member.Name)
			p.set, p.projectSets = append(p.set, member), p.projectSets || r.onlyTightens
		}
		p.steps = append(p.steps, s)
	}
	if p.steps == nil {
		return nil
	}
	return p
}

// fixed returns the value that is set for a key in any case, or nil.
func (p *plan) fixed(key string) []byte {
	for _, member := range p.set {
		if fold(member.Name) == fold(key) {
			return member.Value
		}
	}
	return nil
}

// field returns the field at the end of the keys, and adds it if it is new.
func (p *plan) field(r *rule, keys ...string) *field {
	f := p.root
	for _, key := range keys {
		if f.children == nil {
			f.children = map[string][]*field{}
		}
		siblings := f.children[fold(key)]
		if at := slices.IndexFunc(siblings, func(sibling *field) bool { return sibling.key == key }); at >= 0 {
			f = siblings[at]
			continue
		}
		child := &field{key: key, id: p.fields, parent: f, rule: r}
		f.children[fold(key)] = append(siblings, child)
		f = child
		p.fields++
	}
	return f
}
