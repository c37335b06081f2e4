package runtime

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/policies"
)

// A Script is JavaScript that calls integrations, as docs/scripts.md describes.
type Script struct {
	// Source is the body of an async function.
	Source string
	// Name is what errors call the source. The default is "script".
	Name string
	// Console, unless nil, receives each message that the script prints, which is
	// untrusted. It is called on the goroutine of Run, and holds the script up.
	Console func(text string)
	// Progress is that of each [Request] that the script makes.
	Progress func(done, total float64, message string)
}

// Run runs a script in the sandbox, from a clean state, and returns its value: a string
// as Text, and anything else as JSON. It connects only to what the script calls, and
// each call is held to the set as by [ToolSet.Invoke]. None is under way once it returns.
//
// A call's error that the script does not catch keeps its kind, and any other exception
// is a [ToolError]. The message gives the line, and ends with the calls that had run.
func (s *ToolSet) Run(ctx context.Context, in Script) (*Result, error) {
	if s.misuse != nil {
		return nil, s.misuse
	}
	ctx, leave, err := s.runtime.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	r := s.runtime.now()
	limits, raise, err := r.scriptLimits()
	if err != nil {
		return nil, err
	}
	module, err := r.guests.Engine(ctx, r.readEngine)
	if err != nil {
		return nil, r.advise(err)
	}
	lease, err := r.guests.Quota.Admit(ctx, r.callerName())
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	value, err := script.Run(quota.With(ctx, lease), module, script.Job{
		Name: cmp.Or(in.Name, "script"), Source: in.Source, Console: in.Console, Limits: limits, RaiseLimit: raise,
		Integrations: &scriptView{s.plain(), r, in.Progress},
	})
	if err != nil {
		return nil, err
	}
	return newResult(hostfuncs.Output{JSON: value.JSON, Text: value.Text, Calls: value.Calls, Notices: value.Notices}, nil)
}

// scripting is what the options say of scripts.
type scripting struct {
	engine []byte           // verified, or nil for the home's
	limits *policies.Limits // or nil for the config's
}

func newScripting(opts *Options) (s scripting, err error) {
	if opts.Engine != nil {
		s.engine = bytes.Clone(opts.Engine)
		if err := engine.Verify(s.engine); err != nil {
			return s, fault.Wrap(err, fault.Config, "Options.Engine").WithHint("take that file from the npm package")
		}
	}
	if opts.ScriptLimits != nil {
		s.limits, err = new(*opts.ScriptLimits), checkLimits("Options.ScriptLimits", *opts.ScriptLimits)
	}
	return s, err
}

// scriptLimits also returns the hint for passing one.
func (r *Runtime) scriptLimits() (_ policies.Limits, raise string, _ error) {
	if given := r.scripting.limits; given != nil || len(r.folders) == 0 && r.source.configFile == "" {
		return cmp.Or(given, &policies.Limits{}).WithDefaults(), "to allow more, raise that limit in Options.ScriptLimits", nil
	}
	limits, err := r.config.ScriptLimits()
	return limits.WithDefaults(), "to allow more, raise that limit under [scripts] in the config", err
}

func (r *Runtime) readEngine() ([]byte, error) {
	switch home := r.source.places.Home; {
	case r.scripting.engine != nil:
		return r.scripting.engine, nil
	case home != "":
		return engine.Load(home)
	}
	return nil, fault.New(fault.Config, "there is no script engine").
		WithHint("set Options.Engine to the quickjs.wasm of the npm package %s, or use a home in which `mcprt engine install` has run", engine.Package)
}

// A scriptView is a set as one script reaches it. Each of its calls is made under
// the config as it then is, so a right that is withdrawn is gone at once.
type scriptView struct {
	set      *ToolSet
	began    *Runtime
	progress func(done, total float64, message string)
}

func (v *scriptView) Names() []string { return v.set.names(v.began) }

func (v *scriptView) Enabled() []string { return v.set.enabled(v.began) }

func (v *scriptView) Tools(ctx context.Context, integration string) ([]script.Tool, error) {
	r := v.set.runtime.now()
	if err := v.set.checkList(ctx, r, integration); err != nil {
		return nil, err
	}
	tools, err := allowedTools(ctx, r, integration)
	return forScripts(tools), err
}

func forScripts(tools []Tool) []script.Tool {
	described := make([]script.Tool, len(tools))
	for i, t := range tools {
		described[i] = script.Tool{Integration: t.Integration, Name: t.OwnName, Description: t.Description, ReadOnly: t.ReadOnly, Definition: t.Definition}
	}
	return described
}

func (v *scriptView) Call(ctx context.Context, integration, tool string, arguments json.RawMessage, raw bool) (script.Value, error) {
	result, err := v.set.invoke(ctx, v.set.runtime, Request{Integration: integration, Tool: tool, Arguments: arguments, Progress: v.progress})
	switch {
	case err != nil:
		return script.Value{}, err
	case raw:
		return script.Value{JSON: result.MCP(), Notices: result.notices}, nil
	}
	value := script.Value{JSON: result.JSON, Text: result.Text, Notices: result.notices}
	// The notes themselves stay out, since only what a script returns may reach its caller.
	if len(result.Notes) > len(result.notices) {
		value.Notices = append(slices.Clip(value.Notices), fault.Call{Server: integration, Tool: tool}.Name()+
			" sent more than the value that the script got; {raw: true} after its arguments gives all of it")
	}
	return value, nil
}
