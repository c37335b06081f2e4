package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A request is one tools/call on its way to a response. A request from [directCall] has no
// MCP session, and asks for no progress.
type request struct {
	*mcp.CallToolRequest
	client   *client
	protocol string
	tool     core.Tool
}

// A call is one run of a tool. It outlasts its request if it waits for the user to answer a question.
type call struct {
	cancel   context.CancelCauseFunc
	progress chan *mcp.ProgressNotificationParams // nil if none was asked for
	ask      func(context.Context, core.Question) (*mcp.ElicitResult, error)
	// A 2026-07-28 client gets a question as a result, and calls again. If the server works that
	// way too, the relay stops the call. Otherwise the call waits, and its question arrives on questions.
	relay     *core.Relay
	questions chan *question

	done     chan struct{}
	response json.RawMessage // nil if the call could not begin
	err      error
}

func (c *client) callTool(ctx context.Context, req *mcp.CallToolRequest) (*rawResult, error) {
	r := &request{CallToolRequest: req, client: c, protocol: req.ProtocolVersion()}
	if string(req.Params.Arguments) == "null" {
		req.Params.Arguments = nil
	}
	if req.Params.Name == readResult {
		return r.readResult(ctx)
	}
	var err error
	r.tool, err = c.session.Load().Find(ctx, req.Params.Name, c.via()...)
	switch {
	case errors.Is(err, fault.NotFound):
		return nil, invalidParams(render.Explain(fault.From(err, fault.NotFound)))
	case err != nil:
		return r.fail(ctx, err)
	case req.Params.RequestState != "":
		return r.resume(ctx)
	}
	return r.start(ctx, state{Pause: core.Pause{Answers: r.answers()}})
}

// isServerTool reports whether the tool is a server's, and not an operation or a tool of code mode.
func (r *request) isServerTool() bool { return !r.tool.Operation && r.tool.Integration != "" }

// start runs the tool, from the beginning or from where its server paused.
func (r *request) start(ctx context.Context, from state) (*rawResult, error) {
	c, g := r.client, r.client.gateway
	if limit := g.settings.Load().MaxRequests; !c.calls.enter(limit) {
		return r.fail(ctx, fault.New(fault.Capacity, "this client has its max_requests of %d calls under way", limit))
	}
	if from.Nonce != "" { // only now, so that an answer which found no room can be sent again
		if err := g.folder.spend(from.Nonce); err != nil {
			c.calls.leave()
			return r.fail(ctx, err)
		}
	}
	k := &call{done: make(chan struct{})}
	var running context.Context
	running, k.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	lifetime := c.sessions.lifetime(c.ctx, r.Session)
	unwatch := context.AfterFunc(lifetime, func() { k.cancel(context.Cause(lifetime)) })
	r.prepareQuestions(k, from.Pause)
	invocation := core.Request{
		Method: core.CallTool, Integration: r.tool.Integration, Name: r.tool.OwnName, Arguments: r.Params.Arguments,
		Ask: k.elicit, Relay: k.relay, Via: c.via(),
	}
	if r.Params.GetProgressToken() != nil {
		k.progress, invocation.Progress = make(chan *mcp.ProgressNotificationParams, 256), k.report
	}

	g.busy.Add(1)
	go func() {
		k.response, k.err = c.session.Load().Respond(running, invocation, core.Reader{Client: r.reader()})
		unwatch()
		k.cancel(nil)
		c.calls.leave()
		g.busy.Add(-1)
		close(k.done)
	}()
	return r.follow(ctx, k)
}

// report must not block, so a client that reads too slowly misses some reports.
func (k *call) report(done, total float64, message string) {
	select {
	case k.progress <- &mcp.ProgressNotificationParams{Progress: done, Total: total, Message: message}:
	default:
	}
}

// follow passes a call's progress on, until the call ends or has a question.
func (r *request) follow(ctx context.Context, k *call) (*rawResult, error) {
	var last *mcp.ProgressNotificationParams
	tell := func(p *mcp.ProgressNotificationParams) {
		// Progress must increase, though each of a guest's calls counts from its own start.
		p.ProgressToken = r.Params.GetProgressToken()
		if p.ProgressToken != nil && (last == nil || p.Progress > last.Progress) {
			last = p
			_ = r.Session.NotifyProgress(ctx, p) // the call does not depend on it
		}
	}
	for {
		select {
		case p := <-k.progress:
			tell(p)
		case q := <-k.questions:
			if result := r.suspend(k, q); result != nil {
				return result, nil
			}
		case <-ctx.Done():
			k.cancel(nil)
			return nil, ctx.Err()
		case <-k.done:
			for len(k.progress) > 0 {
				tell(<-k.progress)
			}
			return r.conclude(ctx, k)
		}
	}
}

func (r *request) conclude(ctx context.Context, k *call) (*rawResult, error) {
	if k.relay != nil {
		if pause, questions := k.relay.Suspended(); len(questions) > 0 {
			result, err := r.inputRequired(state{Pause: pause}, questions)
			if err != nil {
				return r.fail(ctx, fault.AfterCalls(fault.From(err, fault.Config), []fault.Call{{Server: r.tool.Integration, Tool: r.tool.OwnName, Outcome: fault.Unknown}}))
			}
			return result, nil
		}
	}
	if errors.Is(k.err, fault.NotFound) && fault.OutcomeOf(k.err) == fault.NotSent && r.isServerTool() {
		return nil, invalidParams(render.Explain(fault.From(k.err, fault.NotFound))) // the tool has gone since it was listed
	} else if k.response == nil {
		return r.fail(ctx, k.err)
	}
	return r.final(k.response)
}

// fail answers with a result, and not with an error, so that a model can read it.
func (r *request) fail(ctx context.Context, failure error) (*rawResult, error) {
	response, err := r.client.account.Render(ctx, core.Reader{Client: r.reader()}, r.tool.Integration, core.Result{}, failure)
	if err != nil { // the failure may be that the result policy has a mistake, so the default serves
		response, _ = r.reader().Render(policies.Results{}, render.Failure(fault.From(failure, fault.ToolError)))
	}
	return r.final(response)
}

// reader says what the client can take in a result.
func (r *request) reader() *render.Client {
	settings := r.client.gateway.settings.Load()
	reader := &render.Client{Protocol: r.protocol, MaxMediaSize: int(settings.MaxImageSize), Save: r.save}
	if settings.Images {
		reader.MaxMedia = settings.MaxImages
	}
	return reader
}

func (r *request) final(result json.RawMessage) (*rawResult, error) {
	members, err := rawjson.Parse(result)
	return complete(r.protocol, members), err
}
