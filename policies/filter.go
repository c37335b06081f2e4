package policies

import "github.com/mcprt/mcprt/internal/fault"

// A Filter narrows what a server offers, for every caller and every guest. The
// zero Filter allows everything.
type Filter struct {
	// Include, unless nil, lists the only tools allowed.
	Include []string
	// Exclude lists tools that are refused even if included.
	Exclude []string
	// ReadOnly allows only tools that the server marks read-only.
	ReadOnly bool
	// Resources lists the URIs that may be read. If it is nil, all may be read
	// unless the filter narrows the tools, since a resource often holds what a
	// filtered tool would return.
	Resources []string

	source string
}

// WrittenIn returns f with the place that its refusals should name.
func WrittenIn(source string, f Filter) Filter {
	f.source = source
	return f
}

// Filters is a set of filters that must all agree.
type Filters []Filter

// CheckTool returns nil if the tool may be called. readOnly is what the server
// says of it.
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
		return fault.New(fault.Denied, "tool %q is refused by the server's %s setting", tool, key).
			WithHint("to allow it, change %s in %s", key, f.source)
	}
	return nil
}

// CheckResource returns nil if the resource may be read.
func (fs Filters) CheckResource(uri string) error {
	for _, f := range fs {
		narrowed := f.Include != nil || len(f.Exclude) > 0 || f.ReadOnly || f.Resources != nil
		if narrowed && !matchURI(f.Resources, uri) {
			return fault.New(fault.Denied, "resource %q is refused, because the server is filtered and no resources pattern allows it", uri).
				WithHint("to allow it, add it to resources in %s", f.source)
		}
	}
	return nil
}
