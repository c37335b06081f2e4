package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
)

// A request is one tools/call on its way to an answer. One that is answered directly
// has no Session, and asks for no progress.
type request struct {
	*mcp.CallToolRequest
	client   *client
	protocol string
	tool     runtime.Tool
	policy   policies.Results
}

// A call is one run of a tool. It outlasts its request if it is parked.
type call struct {
	cancel   context.CancelCauseFunc
	progress chan *mcp.ProgressNotificationParams // nil if none was asked for
	ask      func(context.Context, runtime.Elicitation) (*mcp.ElicitResult, error)
	// For a 2026-07-28 client, a question either stops the relay or comes here.
	relay     *upstream.Relay
	questions chan *question

	done   chan struct{}
	result *runtime.Result
	err    error
}

type callKey struct{}

func (c *client) callTool(ctx context.Context, req *mcp.CallToolRequest) (*rawResult, error) {
	r := &request{CallToolRequest: req, client: c, protocol: req.ProtocolVersion()}
	if string(req.Params.Arguments) == "null" {
		req.Params.Arguments = nil
	}
	if req.Params.Name == readResult {
		return r.readResult()
	}
	var err error
	if r.tool, err = c.find(ctx, req.Params.Name); errors.Is(err, fault.NotFound) {
		return nil, invalidParams(render.Explain(fault.From(err, fault.NotFound)))
	}
	if err == nil {
		r.policy, err = c.runtime.ResultPolicy(r.tool.Integration) // before a tool has run
		ctx = files.WithRefreshed(ctx)                             // that has seen the config as it now is
	}
	switch {
	case err != nil:
		return r.fail(err)
	case req.Params.RequestState != "":
		return r.resume(ctx)
	}
	return r.start(ctx, state{Pause: upstream.Pause{Answers: r.answers()}})
}

// isServers reports whether the tool is a server's, and not an operation or a code set's.
func (r *request) isServers() bool { return !r.tool.Operation && r.tool.Integration != "" }

// A found is a tool that the HTTP front has looked up already.
type found struct {
	name string
	tool runtime.Tool
	err  error
}

type foundKey struct{}

func (c *client) find(ctx context.Context, name string) (runtime.Tool, error) {
	if f, ok := ctx.Value(foundKey{}).(found); ok && f.name == name {
		return f.tool, f.err
	}
	return c.tools.Load().Find(c.withVia(ctx), name)
}

// start runs the tool, from the beginning or from where its server paused.
func (r *request) start(ctx context.Context, from state) (*rawResult, error) {
	c, g := r.client, r.client.gateway
	if limit := g.settings.Load().MaxRequests; !c.calls.enter(limit) {
		return r.fail(fault.New(fault.Capacity, "this client has its max_requests of %d calls under way", limit))
	}
	if from.Nonce != "" { // only now, so that an answer which found no room can be sent again
		if err := g.folder.spend(from.Nonce); err != nil {
			c.calls.leave()
			return r.fail(err)
		}
	}
	k := &call{done: make(chan struct{})}
	var running context.Context
	running, k.cancel = context.WithCancelCause(context.WithValue(c.withVia(context.WithoutCancel(ctx)), callKey{}, k))
	lifetime := c.sessions.lifetime(c.ctx, r.Session)
	unwatch := context.AfterFunc(lifetime, func() { k.cancel(context.Cause(lifetime)) })
	if r.prepareQuestions(k, from.Pause); k.relay != nil {
		running = upstream.WithRelay(running, k.relay)
	}
	invocation := runtime.Request{Integration: r.tool.Integration, Tool: r.tool.OwnName, Arguments: r.Params.Arguments}
	if r.Params.GetProgressToken() != nil {
		k.progress, invocation.Progress = make(chan *mcp.ProgressNotificationParams, 256), k.report
	}

	g.busy.Add(1)
	g.crew.run(func() {
		k.result, k.err = c.tools.Load().Invoke(running, invocation)
		unwatch()
		k.cancel(nil)
		c.calls.leave()
		g.busy.Add(-1)
		close(k.done)
	})
	return r.attend(ctx, k)
}

// report must not block, so a client that reads too slowly misses some reports.
func (k *call) report(done, total float64, message string) {
	select {
	case k.progress <- &mcp.ProgressNotificationParams{Progress: done, Total: total, Message: message}:
	default:
	}
}

// attend passes a call's progress on, until it ends or has a question.
func (r *request) attend(ctx context.Context, k *call) (*rawResult, error) {
	var last *mcp.ProgressNotificationParams
	tell := func(p *mcp.ProgressNotificationParams) {
		// Progress must increase, though each of a guest's calls counts from its own start.
		if p.ProgressToken = r.Params.GetProgressToken(); p.ProgressToken != nil && (last == nil || p.Progress > last.Progress) {
			last = p
			_ = r.Session.NotifyProgress(ctx, p) // the call does not depend on it
		}
	}
	for {
		select {
		case p := <-k.progress:
			tell(p)
		case q := <-k.questions:
			if result := r.park(k, q); result != nil {
				return result, nil
			}
		case <-ctx.Done():
			k.cancel(nil)
			return nil, ctx.Err()
		case <-k.done:
			for len(k.progress) > 0 {
				tell(<-k.progress)
			}
			return r.conclude(k)
		}
	}
}

func (r *request) conclude(k *call) (*rawResult, error) {
	if k.relay != nil {
		if pause, questions := k.relay.Suspended(); len(questions) > 0 {
			result, err := r.inputRequired(state{Pause: pause}, questions)
			if err != nil {
				return r.fail(fault.AfterCalls(fault.From(err, fault.Config), []fault.Call{{Server: r.tool.Integration, Tool: r.tool.OwnName, Outcome: fault.Unknown}}))
			}
			return result, nil
		}
	}
	if k.err == nil {
		return r.respond(k.result.MCP())
	}
	if e := fault.From(k.err, fault.ToolError); e.Kind == fault.NotFound && !e.MayHaveRun && r.isServers() {
		return nil, invalidParams(render.Explain(e)) // it has gone since it was listed
	}
	return r.fail(k.err)
}

// fail answers with a result, and not with an error, so that a model can read it.
func (r *request) fail(err error) (*rawResult, error) {
	return r.respond(render.Failure(fault.From(err, fault.ToolError)))
}

// respond fits a result to the policy.
func (r *request) respond(whole json.RawMessage) (*rawResult, error) {
	g := r.client.gateway
	settings := g.settings.Load()
	to := render.Client{Protocol: r.protocol, MaxMediaSize: int(settings.MaxImageSize), Save: r.save}
	if settings.Images {
		to.MaxMedia = settings.MaxImages
	}
	rendered, unsaved := to.Render(r.policy, whole)
	if unsaved != nil {
		g.warn(unsaved)
	}
	return r.final(rendered)
}

func (r *request) final(result json.RawMessage) (*rawResult, error) {
	members, err := rawjson.Parse(result)
	return complete(r.protocol, members), err
}
