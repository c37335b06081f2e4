package rules

import (
	"encoding/json"
	"fmt"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Reason is why a person must agree to a call.
type Reason struct {
	// Rule names what asks for it, in a few words, for the audit log.
	Rule string
	// Text is a sentence for the person, without a capital or a full stop.
	Text string
}

// A Verdict is what a server's rules say of one call.
type Verdict struct {
	// Applies is true if any rule is about the tool.
	Applies bool
	// Arguments are what the server is to get, with the values that the rules set.
	Arguments json.RawMessage
	// Denial, unless nil, refuses the call. It names the rule.
	Denial error
	// Reasons come from the rules that the call breaks, and that leave the decision to a person.
	Reasons []Reason
	// Destination names a rule that the call meets, and that vouches for where the call's data goes. It may be "".
	Destination string
}

// Judge applies the rules to a call, whose arguments are a valid JSON object.
// For a server on this machine, an under condition reads the disk to follow links.
func (fs Filters) Judge(tool string, arguments json.RawMessage) Verdict {
	p := fs.plan(tool)
	if p == nil {
		return Verdict{Arguments: arguments}
	}
	object, err := rawjson.Parse(arguments)
	if err != nil {
		return p.steps[0].deny(tool, arguments, "the arguments must be a JSON object")
	}
	for _, member := range p.set {
		arguments, object = withMember(arguments, member), withValue(object, member)
	}
	all := make(findings, p.fields)
	if f := all.collect(p.root, object); f != nil && all[f.id].members > maxMembers {
		return f.rule.deny(tool, arguments, fmt.Sprintf("the key %q may have at most %d values", f.key, maxMembers))
	} else if f != nil { // a person could not tell what the server would get either
		return f.rule.deny(tool, arguments, fmt.Sprintf("the key %q must be given at most once, and in that spelling", f.key))
	}
	if name, by := p.strayParameter(object); by != nil {
		return by.deny(tool, arguments, fmt.Sprintf("the parameter %q must be given in query, and not in path", name))
	}
	verdict, isAnyBroken := Verdict{Applies: true, Arguments: arguments}, false
	for i := range p.steps {
		s := &p.steps[i]
		if s.err != nil {
			return s.deny(tool, arguments, "the rule has a mistake: "+s.err.Error())
		}
		problem, sawValue := p.check(s, all)
		switch {
		case problem != "" && s.Otherwise == "allow":
			isAnyBroken = true
		case problem != "" && s.Otherwise != "confirm":
			return s.deny(tool, arguments, problem)
		case problem != "":
			verdict.Reasons = append(verdict.Reasons, Reason{s.label, "the call breaks " + s.label + ": " + problem})
		case s.vouches && verdict.Destination == "" && (sawValue || len(s.set) > 0):
			verdict.Destination = s.label
		}
	}
	if isAnyBroken || verdict.Reasons != nil || p.projectSets { // one rule may be about "to", and the broken rule about "cc"
		verdict.Destination = ""
	}
	return verdict
}

// Fixed returns the names of the tool's parameters whose values the rules set.
func (fs Filters) Fixed(tool string) (names []string) {
	if p := fs.plan(tool); p != nil {
		for _, member := range p.set {
			names = append(names, member.Name)
		}
	}
	return names
}

// withValue is [withMember] for a parsed object, which it changes. Unlike Object.With, it keeps a repeated key.
func withValue(object rawjson.Object, member rawjson.Member) rawjson.Object {
	for i := range object {
		if object[i].Name == member.Name {
			object[i] = member
			return object
		}
	}
	return append(object, member)
}

// check says how a call breaks a rule, or returns "". sawValue is false if all that the rule judges is absent.
func (p *plan) check(s *step, all findings) (problem string, sawValue bool) {
	for i := range s.conditions {
		c := &s.conditions[i]
		if missing, misshapen := all.lacks(c.field); misshapen || missing && !c.optional {
			return p.describe(c, "is missing, and must be "+c.tests[0].want), false
		}
		values := all[c.field.id].values
		for j := range values {
			for _, t := range c.tests {
				if !t.passes(&values[j]) {
					return p.describe(c, "must be "+t.want), false
				}
			}
		}
		sawValue = sawValue || len(values) > 0
	}
	return "", sawValue
}

// describe quotes no value. For a fixed argument it also leaves out what is required, which could give the value away.
func (p *plan) describe(c *condition, problem string) string {
	if p.fixed(splitArgument(c.argument)[0]) != nil {
		problem = "has a fixed value that the rule does not allow"
	}
	return fmt.Sprintf("argument %q %s", c.argument, problem)
}

func (r *rule) deny(tool string, arguments json.RawMessage, problem string) Verdict {
	written := Filter{File: r.file}
	if r.Source != nil {
		written.File = r.Source.String()
	}
	denial := written.refusal(r.label, "change that rule", "this call to %q is refused by %s: %s", tool, r.label, problem)
	return Verdict{Applies: true, Arguments: arguments, Denial: denial}
}
