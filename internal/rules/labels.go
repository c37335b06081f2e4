package rules

import (
	"fmt"
	"slices"

	"github.com/mcprt/mcprt/policies"
)

// Confirmation returns why a person must agree to a call of the tool, if a confirm pattern matches it.
func (fs Filters) Confirmation(tool string) (Reason, bool) {
	for _, f := range fs {
		for _, pattern := range f.Guard.Confirm {
			if match(pattern, tool) {
				return Reason{fmt.Sprintf("confirm %q", pattern), fmt.Sprintf("the server's confirm setting has %q", pattern)}, true
			}
		}
	}
	return Reason{}, false
}

// Marks are what the check of data flow knows of one request.
type Marks struct{ Private, Untrusted, Outbound bool }

// HasPrivate reports whether any of the server's results is labelled private.
func (fs Filters) HasPrivate() bool {
	return slices.ContainsFunc(fs, func(f Filter) bool { return len(f.Guard.Private) > 0 })
}

// MarksOfTool returns the marks of a call. names has the tool's name, and that of any operation
// of the same server that calls it. isClosed is true if the server marks the tool openWorldHint: false.
func (fs Filters) MarksOfTool(names []string, isClosed bool) Marks {
	matches := func(patterns []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return Match(patterns, name) })
	}
	isUntrusted, isOutbound := !isClosed, !isClosed
	if inward := fs.inward(); inward != nil { // a service's own marks do not say who can write or read there
		isUntrusted, isOutbound = true, !Match(inward, names[0])
	}
	return Marks{
		Private:   fs.label(private, matches, false),
		Untrusted: fs.label(untrusted, matches, isUntrusted),
		Outbound:  fs.label(outbound, matches, isOutbound),
	}
}

// MarksOfContent returns the marks of a resource or a prompt. Either may hold what any tool of
// its server returns, so it has each label that any of them has.
func (fs Filters) MarksOfContent(name string) Marks {
	hasAny := func(patterns []string) bool { return len(patterns) > 0 }
	return Marks{
		Private:   fs.label(private, hasAny, false),
		Untrusted: fs.label(untrusted, hasAny, true),
		Outbound:  fs.label(outbound, func(patterns []string) bool { return Match(patterns, name) }, fs.inward() == nil),
	}
}

func private(g policies.Guard) []string   { return g.Private }
func untrusted(g policies.Guard) []string { return g.Untrusted }
func outbound(g policies.Guard) []string  { return g.Outbound }

// inward returns nil unless the server is a built-in service, whose filter comes first.
func (fs Filters) inward() []string {
	if len(fs) == 0 {
		return nil
	}
	return fs[0].Inward
}

// label reports whether any entry's patterns give a label. The default counts until an entry of the user's own has the key.
func (fs Filters) label(key func(policies.Guard) []string, gives func(patterns []string) bool, byDefault bool) bool {
	for _, f := range fs {
		patterns := key(f.Guard)
		if gives(patterns) {
			return true
		}
		byDefault = byDefault && (patterns == nil || f.OnlyTightens)
	}
	return byDefault
}
