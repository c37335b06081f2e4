package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// A Request is one call to a tool.
type Request struct {
	Integration string
	Tool        string
	// Arguments is a JSON object, or nil for none. Its numbers and the order of
	// its keys reach the server unchanged.
	Arguments json.RawMessage
	// Untyped names members of Arguments that a person typed as text. Each is an
	// array of strings, one for each time that it was given, and is sent as the
	// type that the tool's schema calls for.
	Untyped []string
	// SkipValidation sends the arguments without checking them against the schema.
	SkipValidation bool
	// Progress, unless nil, receives the servers' progress reports. It may be
	// called from several goroutines at once, never after Call returns, and must
	// not block. total is 0 if it is unknown.
	Progress func(done, total float64, message string)
}

// checkArguments also spells none as an empty object.
func (req *Request) checkArguments() error {
	switch {
	case len(req.Arguments) == 0:
		req.Arguments = json.RawMessage("{}")
	case !rawjson.IsObject(req.Arguments) || !rawjson.Valid(req.Arguments):
		return fault.New(fault.Usage, "the arguments are not a JSON object")
	case !utf8.Valid(req.Arguments):
		return fault.New(fault.Usage, "the arguments are not UTF-8").WithHint("convert them to it, or write such characters as \\u escapes")
	}
	return nil
}

// Call runs a tool. One that reports failure gives an [*Error] of kind
// [ToolError]. Cancelling ctx cancels the call at the server. A call that may
// have run is never sent again.
func (r *Runtime) Call(ctx context.Context, req Request) (*Result, error) {
	if err := req.checkArguments(); err != nil {
		return nil, err
	}
	return with(ctx, r, req.Integration, true, func(ctx context.Context, v *visit) (*Result, error) {
		tool, arguments, err := v.fit(ctx, req, time.Time{})
		if errors.Is(err, fault.InvalidArguments) && !tool.Operation {
			tool, arguments, err = v.fit(ctx, req, v.gate.Began) // the cached schema may be stale
		}
		if err != nil {
			return nil, err
		}
		if req.Progress != nil {
			v.gate.Progress = func(p upstream.Progress) { req.Progress(p.Done, p.Total, p.Message) }
		}
		v.gate.Rights.Called = tool.Name
		guest, limits := v.guest, v.limits(v.entry.Limits)
		if !tool.Operation && !policies.Match(v.manifest.Handles, tool.Name) {
			guest, limits = v.generic()
		}
		if guest.Preload(limits) && !tool.Operation {
			v.connect()
		}
		return newResult(guest.Call(ctx, v.gate, limits, tool.Name, arguments))
	})
}

// Read reads a resource from an integration's server. The result's value is
// the resource's text, or the array of its contents if any is binary.
func (r *Runtime) Read(ctx context.Context, integration, uri string) (*Result, error) {
	return with(ctx, r, integration, true, func(ctx context.Context, v *visit) (*Result, error) {
		guest, limits := v.generic()
		return newResult(guest.Read(ctx, v.gate, limits, uri))
	})
}

// fit finds the tool, and types and validates the arguments by its schema.
func (v *visit) fit(ctx context.Context, req Request, notBefore time.Time) (Tool, json.RawMessage, error) {
	tool, err := v.tool(ctx, v.gate.Preview, req.Tool, notBefore)
	if err != nil {
		return tool, nil, err
	}
	s := v.runtime.schemas.Parse(tool.InputSchema)
	arguments, err := v.typeArguments(ctx, s, req)
	if err == nil && !req.SkipValidation {
		err = s.Validate(arguments)
	}
	switch {
	case errors.Is(err, schema.ErrUnusable):
		v.gate.Log.Debug("not validating the arguments", "reason", err)
	case err != nil:
		e := fault.Wrap(err, fault.InvalidArguments, tool.Name)
		if e.Hint == "" && e.Kind == fault.InvalidArguments {
			e = e.WithHint("to see what it takes, run: mcprt tools %s %s", v.name, tool.Name)
		}
		return tool, nil, e
	}
	return tool, arguments, nil
}

// typeArguments types the untyped arguments by s or, for those that an operation
// only passes on, by the schema of the server's tool that it extends.
func (v *visit) typeArguments(ctx context.Context, s *schema.Schema, req Request) (json.RawMessage, error) {
	op := v.manifest.Operation(req.Tool)
	passedOn := slices.DeleteFunc(slices.Clone(req.Untyped), s.Declares)
	if op == nil || op.Extends == "" || len(passedOn) == 0 {
		return s.TypeMembers(req.Arguments, req.Untyped)
	}
	inner, err := v.gate.Preview(ctx, v.name, op.Extends, time.Time{})
	if err != nil {
		return nil, err
	}
	arguments, err := v.runtime.schemas.Parse(inner.InputSchema).TypeMembers(req.Arguments, passedOn)
	if err != nil {
		return nil, err
	}
	return s.TypeMembers(arguments, slices.DeleteFunc(slices.Clone(req.Untyped), func(name string) bool { return !s.Declares(name) }))
}
