package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/internal/spell"
	"github.com/mcprt/mcprt/policies"
)

// A ToolSet is the tools of one agent's run, as a model sees them. It holds no
// connection and needs no closing. It is safe for concurrent use.
type ToolSet struct {
	runtime *Runtime // with the set's restrictions
	named   []string // or nil for all
	misuse  error    // a pattern that is not valid, which fails every use
	outages *outages // shared with narrower sets
	latest  atomic.Pointer[offer]
}

// An offer is what one turn's discovery found.
type offer struct {
	tools    []Tool
	targets  map[string]target // by the model's name
	problems []error
}

// A target is a tool under its own names.
type target struct{ integration, tool string }

// ToolSet returns a set of all the integrations that, at each turn, are neither
// hidden nor disabled.
func (r *Runtime) ToolSet() *ToolSet {
	return &ToolSet{runtime: r, outages: &outages{byName: map[string]outage{}}}
}

// ToolSetOf returns a set of the named integrations, and of no others.
func (r *Runtime) ToolSetOf(integrations ...string) *ToolSet {
	s := r.ToolSet()
	s.named = append([]string{}, slices.Compact(slices.Sorted(slices.Values(integrations)))...)
	return s
}

// Narrow returns a set that has only what both s and the restriction allow, such as
// a sub-agent's. s does not change.
func (s *ToolSet) Narrow(restriction policies.Restriction) *ToolSet {
	r := *s.runtime
	narrower := &ToolSet{runtime: &r, named: s.named, misuse: s.misuse, outages: s.outages}
	if s.misuse == nil {
		r.caller, narrower.misuse = r.caller.With(restriction)
	}
	return narrower
}

// Tools returns the tools to offer the model, in a stable order, with names such as
// notes__list_meetings and schemas that are objects. Call it before each turn: it
// asks all servers at once, and only those whose catalogue has expired or changed.
//
// If a required server fails, so does Tools, with that failure's kind. An optional
// one is left out, and tried again after 1, 2, 4, 8, 16 and then 30 seconds. Tools
// whose names collide count as a failure of the kind [Config].
func (s *ToolSet) Tools(ctx context.Context) ([]Tool, error) {
	o, err := s.discover(ctx)
	if err != nil {
		return nil, err
	}
	s.latest.Store(o)
	return slices.Clone(o.tools), nil
}

// Problems says why the last call of [ToolSet.Tools] left something out.
func (s *ToolSet) Problems() []error {
	if o := s.latest.Load(); o != nil {
		return slices.Clone(o.problems)
	}
	return nil
}

// Call runs a tool that the model chose, and returns what the model should read: JSON
// within the result policy, as [Runtime.Render] makes it. If the call fails in any
// way, that JSON says so, and has isError set. An error means that the run cannot go
// on: ctx has ended, the runtime is closed, or the set has yet to be listed
// and [ToolSet.Tools] fails.
func (s *ToolSet) Call(ctx context.Context, name string, arguments json.RawMessage) (json.RawMessage, error) {
	if s.latest.Load() == nil {
		if _, err := s.Tools(ctx); err != nil {
			return nil, err
		}
	}
	o := s.latest.Load()
	t, offered := o.targets[name]
	if !offered {
		name = fault.Excerpt(name, 100)
		return s.runtime.Render(ctx, "", nil, fault.New(fault.NotFound, "there is no tool named %q", name).
			WithHint("%s", spell.Hint(name, slices.Sorted(maps.Keys(o.targets)), "use only the tools that are offered now")))
	}
	if string(arguments) == "null" {
		arguments = nil
	}
	result, err := s.runtime.Call(ctx, Request{Integration: t.integration, Tool: t.tool, Arguments: arguments})
	if err != nil && (ctx.Err() != nil || errors.Is(err, fault.Cancelled) && s.runtime.ctx.Err() != nil) {
		return nil, err
	}
	return s.runtime.Render(ctx, t.integration, result, err)
}

// forModel returns an integration's tool as a model API wants it. Several refuse a
// schema that lacks a type or properties.
func forModel(integration string, tool Tool) Tool {
	tool.Name = policies.ModelName(integration, tool.Name)
	keywords, _ := rawjson.Parse(tool.InputSchema) // what is not an object says nothing
	set := func(name string, value json.RawMessage) {
		keywords = slices.DeleteFunc(keywords, func(m rawjson.Member) bool { return m.Name == name })
		keywords = append(keywords, rawjson.Member{Name: name, Value: value})
		tool.InputSchema = keywords.JSON()
	}
	if rawjson.Text(keywords.Get("type")) != "object" {
		set("type", rawjson.String("object"))
	}
	if !rawjson.IsObject(keywords.Get("properties")) {
		set("properties", json.RawMessage("{}"))
	}
	return tool
}
