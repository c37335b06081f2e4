package core

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/recording"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/policies"
)

// A Script is JavaScript or TypeScript that calls integrations.
type Script struct {
	// Name is what errors call the Source. The default is "script".
	Name, Source string
	// Arguments and Untyped are as in a [Request]. The script reads them as args.
	Arguments json.RawMessage
	Untyped   []string
	// Saved, unless nil, returns what the Save of a [Reader]'s client was given for the script's caller.
	Saved func(id string) ([]byte, error)
	// BeforeCall, unless nil, may refuse each of the script's requests that is not a listing.
	BeforeCall func(context.Context) error
	// Console, unless nil, receives each message that the script prints.
	Console func(text string)
}

// runScript runs a script in the sandbox. None of its calls is under way once it returns.
func (c *Call) runScript(ctx context.Context, in Script) (Result, error) {
	return c.observed(ctx, Request{Method: RunScript, Script: in}, c.admitAndRunScript)
}

func (c *Call) admitAndRunScript(ctx context.Context, req Request) (_ Result, err error) {
	s, in := c.session, req.Script
	limits, raise, err := c.scriptLimits()
	if err != nil {
		return Result{}, err
	}
	limits.RunTimeout = max(limits.RunTimeout, c.replyTo.Allowance)
	arguments, err := c.scriptArguments(in)
	if err != nil {
		return Result{}, err
	}
	module, err := s.scriptEngine(ctx)
	if err != nil {
		return Result{}, s.adapt(err)
	}
	digest := sha256.Sum256([]byte(in.Source))
	c.scriptDigest = hex.EncodeToString(digest[:])
	end, err := c.newGate(rules.Rights{}).Begin(ctx, policies.Run{Script: in.Source, Arguments: arguments}, s.core.opts.BeforeRun)
	if err != nil {
		return Result{}, err
	}
	defer func() { end(err) }()
	lease, err := s.core.guests.Quota.Admit(ctx, s.callerName(), nil)
	if err != nil {
		return Result{}, err
	}
	defer lease.Release()
	return script.Run(ctx, module, script.Job{
		Name: cmp.Or(in.Name, "script"), Source: in.Source, Console: in.Console, Limits: limits, RaiseLimit: raise, Lease: lease,
		Arguments: arguments, Parsers: s.core.guests.Parsers, Now: s.clock(recording.Script), Saved: func(marker string) (Result, error) { return c.loadSaved(ctx, marker, in.Saved) },
		Random: c.random(recording.Script, host.Request{}), Host: scriptHost{c, in.BeforeCall}, Globals: c.memberNames(), Enabled: func() []string { return c.enabled(ctx) },
	})
}

// scriptArguments types a script's arguments as those of a tool whose schema says nothing.
func (c *Call) scriptArguments(in Script) (json.RawMessage, error) {
	req := Request{Arguments: in.Arguments}
	if err := req.checkArguments(); err != nil || len(in.Untyped) == 0 {
		return req.Arguments, err
	}
	return c.session.core.schemas.Parse(json.RawMessage(`{"type":"object"}`)).TypeMembers(req.Arguments, in.Untyped)
}

// A scriptHost makes each of a script's requests a call of its own. That call has the
// config as it then is, so a right that is withdrawn is gone at once.
type scriptHost struct {
	script *Call
	before func(context.Context) error
}

func (h scriptHost) Do(ctx context.Context, req host.Request) (Result, error) {
	if h.before != nil && (req.Method == CallTool || req.Method == ReadResource || req.Method == GetPrompt) {
		if err := h.before(ctx); err != nil {
			return Result{}, h.script.session.ForCaller(err)
		}
	}
	c := h.script.part(h.script.session.currentConfig())
	c.lease = req.Lease
	routed, err := c.route(ctx, Request{Method: req.Method, Integration: req.Server, Name: req.Name, Arguments: req.Arguments})
	if err != nil {
		return Result{}, err
	}
	result, err := c.useIntegration(ctx, routed)
	return result, withLoginInMessage(err)
}

// scriptLimits returns a script's limits, and the fix for passing one of them.
func (c *Call) scriptLimits() (policies.Limits, fault.Fix, error) {
	given := c.session.core.opts.ScriptLimits
	if given != nil || len(c.config.folders) == 0 && c.session.workspace.configFile == "" {
		return cmp.Or(given, &policies.Limits{}).WithDefaults(), fault.Fix{ForProgram: "to allow more, raise that limit in Options.ScriptLimits"}, nil
	}
	limits, err := c.config.ScriptLimits()
	return limits.WithDefaults(), fault.Fix{Advice: "to allow more, raise that limit under [scripts] in the config"}, err
}
