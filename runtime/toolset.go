package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A ToolSet is the tools of one agent's run, as a model sees them. It holds no
// connection and needs no closing. It is safe for concurrent use.
type ToolSet struct {
	selection
	latest atomic.Pointer[offer]
	finds  sync.Map // by name, since latest
}

// A selection is what a set passes on to those that are made from it.
type selection struct {
	runtime  *Runtime      // with the set's restrictions
	named    []string      // or nil for all
	misuse   error         // a pattern that is not valid, which fails every use
	patience time.Duration // 0 unless it is lenient
	code     bool          // it offers search and run in place of its tools
	outages  *outages
}

// An offer is what one turn's discovery found.
type offer struct {
	tools    []Tool
	byName   map[string]Tool
	problems []error
}

// ToolSet returns a set of all the integrations that, at each turn, are neither
// hidden nor disabled.
func (r *Runtime) ToolSet() *ToolSet {
	return &ToolSet{selection: selection{runtime: r, outages: &outages{byName: map[string]outage{}, listing: map[string]*listings{}}}}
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
	narrower := &ToolSet{selection: s.selection}
	if narrower.runtime = &r; s.misuse == nil {
		r.caller, narrower.misuse = r.caller.With(restriction)
	}
	return narrower
}

// Lenient returns a set in which no integration is required, and that waits no longer
// than patience for any. One that is late keeps the tools that it had, goes on being
// listed, and is then announced by [Runtime.Changes]. s does not change.
func (s *ToolSet) Lenient(patience time.Duration) *ToolSet {
	lenient := &ToolSet{selection: s.selection}
	lenient.patience = max(patience, 1)
	return lenient
}

// Tools returns the tools to offer the model, in a stable order, with names such as
// notes__list_meetings and schemas that are objects. Call it before each turn: it
// asks all servers at once, and only those whose catalogue has expired or changed.
//
// If a required server fails, so does Tools, with that failure's kind. An optional
// one is left out, and tried again after 1, 2, 4, 8, 16 and then 30 seconds. Tools
// whose names collide count as a failure of the kind [Config].
func (s *ToolSet) Tools(ctx context.Context) ([]Tool, error) {
	o, err := s.discover(ctx, s.runtime.caller)
	if err != nil {
		return nil, err
	}
	s.latest.Store(o)
	s.finds.Clear()
	return slices.Clone(o.tools), nil
}

// Problems says why the last call of [ToolSet.Tools] left something out.
func (s *ToolSet) Problems() []error {
	if o := s.latest.Load(); o != nil {
		return slices.Clone(o.problems)
	}
	return nil
}

// A find is a tool that Find had to list, which it remembers for a moment: to list
// takes time in step with the size of a catalogue.
type find struct {
	tool Tool
	at   time.Time
}

const findLifetime = 5 * time.Second

// Find returns the tool that has a model's name. Unless the last call of [ToolSet.Tools]
// had it, or it was found in the last few seconds, Find lists the integrations that it
// could belong to, and no others. It is for a name that a model has called, so one that
// the set does not offer goes in the audit log as a denied call.
func (s *ToolSet) Find(ctx context.Context, name string) (Tool, error) {
	if o := s.latest.Load(); o != nil && o.byName[name].Name != "" {
		return o.byName[name], nil
	} else if f, ok := s.finds.Load(name); ok && time.Since(f.(find).at) < findLifetime {
		return f.(find).tool, nil
	}
	only := policies.Restriction{Allow: []string{}}
	if !strings.ContainsAny(name, `*?[\`) { // it must not pass for a pattern
		only.Allow = []string{name}
	}
	within := append(slices.Clip(s.runtime.caller), only)
	o, err := s.Lenient(forever).discover(ctx, within)
	if err != nil {
		return Tool{}, err
	} else if tool, ok := o.byName[name]; ok {
		s.finds.Store(name, find{tool, time.Now()})
		return tool, nil
	}
	if len(o.problems) > 0 { // which may be only that other names collide
		if own, err := s.Narrow(only).Lenient(forever).discover(ctx, within); err == nil && len(own.problems) > 0 {
			return Tool{}, own.problems[0]
		}
	}
	return Tool{}, s.runtime.refuseUnoffered(ctx, o, name)
}

// Invoke is [Runtime.Call] within the set: it refuses and records what the set does not
// have, and holds the guest's own calls to the set's restrictions.
func (s *ToolSet) Invoke(ctx context.Context, req Request) (*Result, error) {
	if files.Refreshed(ctx) { // by the gateway, which has asked for the result policy
		return s.invoke(ctx, s.runtime.asLastSeen(), req)
	}
	return s.invoke(ctx, s.runtime, req)
}

// invoke takes the set's runtime, which may have a setup already.
func (s *ToolSet) invoke(ctx context.Context, r *Runtime, req Request) (*Result, error) {
	if s.misuse != nil {
		return nil, s.misuse
	}
	if s.code {
		return s.invokeCode(ctx, req)
	}
	r = r.now()
	if err := s.checkCall(ctx, r, req.Integration, req.Tool); err != nil {
		return nil, err
	}
	return r.Call(ctx, req)
}

// Call runs a tool that the model chose, and returns what the model should read: JSON
// within the result policy, as [Runtime.Render] makes it. If the call fails in any
// way, that JSON says so, and has isError set. An error means that the run cannot go
// on: ctx has ended, the runtime is closed, the config's result policy has a mistake,
// or the set has yet to be listed and [ToolSet.Tools] fails.
func (s *ToolSet) Call(ctx context.Context, name string, arguments json.RawMessage) (json.RawMessage, error) {
	if s.latest.Load() == nil {
		if _, err := s.Tools(ctx); err != nil {
			return nil, err
		}
	}
	o, r := s.latest.Load(), s.runtime.now()
	tool, offered := o.byName[name]
	if !offered {
		return r.Render(ctx, "", nil, r.refuseUnoffered(ctx, o, name))
	}
	if _, err := r.ResultPolicy(tool.Integration); err != nil { // before a tool has run
		return nil, err
	}
	if string(arguments) == "null" {
		arguments = nil
	}
	result, err := s.invoke(ctx, r, Request{Integration: tool.Integration, Tool: tool.OwnName, Arguments: arguments})
	if err != nil && (ctx.Err() != nil || errors.Is(err, fault.Cancelled) && r.ctx.Err() != nil) {
		return nil, err
	}
	return r.Render(ctx, tool.Integration, result, err)
}

// forModel returns an integration's tool as a model API wants it. Several refuse a
// schema that lacks a type or properties.
func forModel(tool Tool) Tool {
	tool.Name = policies.ModelName(tool.Integration, tool.OwnName)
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
