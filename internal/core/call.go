package core

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// A Call is one request, and all that has been resolved for it. Each thing is resolved
// once, and is then used by every step of the call.
type Call struct {
	id string
	// parent is the script or the listing that this call is a part of, or nil.
	parent       *Call
	session      *Session
	conversation *Conversation
	config       *snapshot
	began        time.Time
	// replyTo says where the servers' questions, progress reports and log lines go.
	replyTo upstream.Caller
	// lease is the memory of the script that made the call, or nil.
	lease *quota.Lease
	// scriptDigest is the SHA-256 of the script that this call runs, or "".
	scriptDigest string

	// askedURI is the resource that the call is about, as the caller spelled it, or "".
	askedURI string
	// soleHolder is what [Call.soleResourceHolder] has found, or nil.
	soleHolder *string

	// useIntegration sets these, as it finds them.
	integration *integration
	guest       *guests.Guest
	manifest    *guests.Manifest
	gate        *hostfuncs.Gate
	toolName    string // "" unless the tool that is called exists

	serversMu sync.Mutex
	servers   map[string]*server // by name
}

// Respond checks the result policy, serves a request, and renders its outcome for a reader.
// failure is the request's own error, which the response reports too. The response is nil
// only if the request could not begin.
func (s *Session) Respond(ctx context.Context, req Request, to Reader) (response json.RawMessage, failure error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	req, failure = c.route(ctx, req)
	policy, err := c.resultPolicy(req.Integration) // a mistake in it must come to light before a tool has run
	if err != nil {
		return nil, err
	}
	var result Result
	if failure == nil {
		result, failure = c.do(ctx, req)
	}
	return c.render(ctx, to, req.Integration, policy, result, failure), failure
}

// Do serves a request as [Session.Respond] does, but returns the result whole.
func (s *Session) Do(ctx context.Context, req Request) (Result, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer end()
	req, err = c.route(ctx, req)
	if err != nil {
		return Result{}, err
	}
	return c.do(ctx, req)
}

// begin starts a call, with a context that closing the core cancels. The caller must call end.
func (s *Session) begin(ctx context.Context) (_ context.Context, _ *Call, end func(), _ error) {
	if s.misuse != nil {
		return nil, nil, nil, s.misuse
	}
	ctx, end, err := s.core.enter(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	return ctx, s.newCall(), end, nil
}

// newCall returns a call under the config as it now is.
func (s *Session) newCall() *Call {
	c := &Call{id: s.core.newCallID(), session: s, conversation: s.conversation, config: s.currentConfig(), began: time.Now(), replyTo: upstream.Caller{Ask: s.ask, Program: s.program, Log: s.log}}
	if c.conversation == nil {
		c.conversation = &Conversation{id: c.id, flow: s.core.labels.NewSession()}
	}
	return c
}

// part returns a call that is a part of c, under the given config.
func (c *Call) part(config *snapshot) *Call {
	s := c.session
	return &Call{id: s.core.newCallID(), parent: c, session: s, conversation: c.conversation, config: config, began: time.Now(), replyTo: c.replyTo}
}

// do serves a request of any kind.
func (c *Call) do(ctx context.Context, req Request) (Result, error) {
	c.replyTo.Progress, c.replyTo.Relay, c.replyTo.Via, c.replyTo.TaskBegan = req.Progress, req.Relay, req.Via, req.TaskBegan
	c.replyTo.Allowance = req.Allowance
	if req.Ask != nil {
		c.replyTo.Ask = req.Ask
	}
	c.replyTo.Program.ID = cmp.Or(req.ProgramID, c.replyTo.Program.ID)
	switch {
	case req.Method == RunScript:
		return c.runScript(ctx, req.Script)
	case c.session.codeMode && req.Method.IsAboutTools():
		return c.runCodeTool(ctx, req)
	}
	return c.useIntegration(ctx, req)
}

// useIntegration serves a request to one integration.
func (c *Call) useIntegration(ctx context.Context, req Request) (Result, error) {
	return c.observed(ctx, req, c.admitAndRun)
}

func (c *Call) admitAndRun(ctx context.Context, req Request) (Result, error) {
	if err := c.admit(ctx, req); err != nil {
		return Result{}, err
	}
	if err := req.checkArguments(); err != nil {
		return Result{}, err
	}
	if err := c.findUsable(ctx, req.Integration); err != nil {
		return Result{}, err
	}
	defer c.releaseGuest()
	result, err := c.runIntegration(ctx, req)
	if err != nil {
		return Result{}, c.explain(err)
	}
	return result, nil
}

// runIntegration opens the integration's gate, and has a guest serve the request through it.
func (c *Call) runIntegration(ctx context.Context, req Request) (Result, error) {
	in := c.integration
	if err := c.loadGuest(ctx); err != nil {
		return Result{}, err
	}
	c.gate = c.newGate(rules.Rights{
		Integration: in.name, Asked: in.entry.Aliases.Asked(c.manifest.Asked, in.name), Granted: in.entry.Grant.Access, Grant: in.grantCommand(),
	})
	c.gate.Origin.SHA256 = c.guest.SHA256

	if req.Method == CallTool && in.skill == nil {
		c.guest.StartLoading(in.guestLimits()) // while the server lists its tools
	}
	asked := host.Request{Method: req.Method, Server: in.name, Name: req.Name, Cursor: req.cursor, Fresh: req.Fresh, LastKnown: req.lastKnown, Lease: c.lease}
	switch req.Method {
	case CallTool:
		return c.callTool(ctx, asked, req)
	case ListTools:
		listed, err := c.listTools(ctx, asked)
		listed.About = c.lastAbout(ctx, in)
		return listed, err
	case DescribeTool:
		tool, err := c.findTool(ctx, asked)
		return Result{Tools: []Tool{tool}}, err
	case ReadResource:
		return c.runGuest(ctx, asked, false)
	case ListResources, ListTemplates, ListPrompts:
		return c.listItems(ctx, asked, req.onePage)
	}
	if in.server == nil {
		return Result{}, fault.New(fault.NotFound, "%s has no server, and so no resources or prompts", in.name)
	}
	asked.Arguments = req.Arguments
	return c.gate.Do(ctx, asked) // a guest has nothing to interpret in the answer
}

func (c *Call) callTool(ctx context.Context, asked host.Request, req Request) (Result, error) {
	if c.isClosedToCaller(asked.Name) {
		return Result{}, c.gate.Refuse(ctx, asked, c.session.restrictions.CheckTool(asked.Server, asked.Name, false))
	}
	asked.Arguments = req.Arguments // for the record of a refusal
	tool, arguments, err := c.resolveTool(ctx, asked, req)
	if errors.Is(err, fault.InvalidArguments) && !tool.Operation {
		asked.Fresh = true // the cached schema may be stale
		tool, arguments, err = c.resolveTool(ctx, asked, req)
	}
	c.toolName = tool.Name
	if err != nil {
		return Result{}, err
	}
	asked.Arguments = arguments
	c.gate.Rights.Called, c.gate.Rights.ReadOnly = tool.Name, tool.Operation && tool.ReadOnly
	if !tool.Operation {
		return c.runGuest(ctx, asked, rules.Match(c.manifest.Handles, tool.Name))
	}
	c.gate.Origin.Operation = tool.Name
	end, err := c.gate.Begin(ctx, policies.Run{Integration: asked.Server, Operation: tool.Name, Arguments: arguments}, c.session.core.opts.BeforeRun)
	if err != nil {
		return Result{}, err
	}
	result, err := c.runGuest(ctx, asked, true)
	end(err)
	return result, err
}

// runGuest runs the integration's own guest if that handles the request, and otherwise the
// generic guest.
func (c *Call) runGuest(ctx context.Context, asked host.Request, handled bool) (Result, error) {
	in, loader := c.integration, c.session.core.guests
	guest, limits := c.guest, in.guestLimits()
	var guestHost host.Host = c.gate
	switch {
	case in.skill == nil && handled:
		guest = loader.Operations()
	case handled:
		own, err := c.newSkillHost(ctx, limits)
		if err != nil {
			return Result{}, err
		}
		guestHost = own
	case in.skill != nil: // a skill's limits may be too tight for the generic guest
		guest, limits = loader.Generic(), in.withDefaults(policies.Limits{})
	}
	if guest.StartLoading(limits) && asked.Method == CallTool && (in.skill == nil || c.manifest.Operation(asked.Name) == nil) {
		c.connect(ctx) // while the guest compiles
	}
	c.gate.Origin.SHA256 = guest.SHA256
	limits.RunTimeout = max(limits.RunTimeout, c.replyTo.Allowance)
	return guest.Run(ctx, guests.Job{
		Request: asked, Host: guestHost, Caller: c.session.callerName(), Limits: limits, Log: c.session.log,
		Now: c.session.clock(in.name), Random: c.random(in.name, asked),
	})
}

// newGate returns the gate through which a guest with these rights makes its requests.
func (c *Call) newGate(rights rules.Rights) *hostfuncs.Gate {
	s := c.session
	gate := &hostfuncs.Gate{
		Upstream: c.upstream(), Caller: caller{c}, Account: s.account.Key, Rights: rights, Restrictions: s.restrictions,
		ListsAppTools: s.abilities.Apps, RefusesAppTools: !s.abilities.Apps && c.isFromModel(),
		Approve: s.core.opts.Approve, Flow: c.flow(), Audit: c.config.audit, RecordsArguments: c.config.auditsArguments, Log: s.log,
		Origin: audit.Entry{Identity: s.callerName(), Client: s.client, Session: c.conversation.id, Call: c.id, Script: c.scriptDigest},
	}
	if s.core.opts.Observer != nil {
		gate.Denied = c.denied
	}
	if c.parent != nil && c.parent.scriptDigest != "" {
		gate.Origin.Script, gate.Origin.Parent = c.parent.scriptDigest, c.parent.id
	}
	return gate
}
