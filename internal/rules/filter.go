package rules

import (
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// A Filter is what one entry says of the server's use.
type Filter struct {
	policies.Filter
	Guard policies.Guard
	// OnlyTightens is true of a project's entry for a server that the user has too.
	OnlyTightens bool
	// Inward lists the tools of a built-in service that send nothing to strangers.
	Inward []string
	// File is the config file that the entry is in, or "" if the entry is a program's.
	File string

	book *book // [Filters.Compile] sets it in the first filter
}

// refusal returns a denial by one of f's keys, whose fix is to make a change to f.
func (f Filter) refusal(key, change, format string, args ...any) error {
	denial := fault.New(fault.Denied, format, args...).WithRule(key)
	if f.File == "" {
		return denial.WithProgramHint("to allow it, %s in Options.Servers", change)
	}
	return denial.WithHint("to allow it, %s in %s", change, f.File)
}

// Filters is a set of filters that must all agree.
type Filters []Filter

// CheckTool returns nil if the tool may be called. readOnly is the server's mark on the tool.
func (fs Filters) CheckTool(tool string, readOnly bool) error {
	for _, f := range fs {
		var key string
		switch {
		case Match(f.Exclude, tool):
			key = "exclude"
		case f.Include != nil && !Match(f.Include, tool):
			key = "include"
		case f.ReadOnly && !readOnly:
			key = "read_only"
		default:
			continue
		}
		return f.refusal(key, "change "+key, "tool %q is refused by the server's %s setting", tool, key)
	}
	return nil
}

// CheckResource returns nil if the resource may be read.
func (fs Filters) CheckResource(uri string) error {
	for _, f := range fs {
		if f.narrowsResources() && !matchURI(f.Resources, uri) {
			return f.refusal("resources", "add it to resources", "resource %q is refused, because the server is filtered and no resources pattern allows it", uri)
		}
	}
	return nil
}

// Named returns the filters that name the resources which may be read.
func (fs Filters) Named() Filters {
	return slices.DeleteFunc(slices.Clone(fs), func(f Filter) bool { return f.Resources == nil })
}

// CheckList returns nil unless a filter closes all the server's "resources" or "prompts" without having that key.
func (fs Filters) CheckList(server, key string) error {
	for _, f := range fs {
		if f.narrowsResources() && (key == "resources" && f.Resources == nil || key == "prompts" && f.Prompts == nil) {
			return f.refusal(key, "set "+key+` = ["*"] for `+server, "leaving out the %s of %s, because the server is filtered", key, server)
		}
	}
	return nil
}

// CloseResources reports whether no resource at all may be read.
func (fs Filters) CloseResources() bool {
	return slices.ContainsFunc(fs, func(f Filter) bool { return f.narrowsResources() && len(f.Resources) == 0 })
}

// CheckPrompt returns nil if the prompt may be used.
func (fs Filters) CheckPrompt(prompt string) error {
	for _, f := range fs {
		if (f.Prompts != nil || f.narrowsResources()) && !Match(f.Prompts, prompt) {
			return f.refusal("prompts", "add it to prompts", "prompt %q is refused, because the server is filtered and no prompts pattern allows it", prompt)
		}
	}
	return nil
}

func (f Filter) narrowsResources() bool {
	return f.Include != nil || len(f.Exclude) > 0 || f.ReadOnly || f.Resources != nil
}
