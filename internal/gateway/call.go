package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/telemetry"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A request is one of a client's requests on its way to a response. A request from
// [client.directCall] has no MCP session, and asks for no progress.
type request struct {
	client       *client
	session      *mcp.ServerSession
	protocol     string
	capabilities *mcp.ClientCapabilities
	view         *view
	conversation *core.Conversation
	program      string // what the calling program calls itself, or ""
	via          []string
	parent       telemetry.Parent
	isUnstreamed bool // its response is one JSON document

	// asked has the method, the name and the arguments.
	asked         core.Request
	progressToken any
	// A 2026-07-28 client sends these two when it goes on with a request that asked questions.
	state   string
	answers map[string]json.RawMessage
	// wasAskedToLogIn is true if the client has answered that question, which is not put twice.
	wasAskedToLogIn bool

	tool core.Tool // zero unless a tool is called
	// fromApp is true if an MCP App has called the tool, so no model reads the result.
	fromApp bool
}

// A call is one run of a request. It outlasts the request if it waits for an answer, or becomes a task.
type call struct {
	cancel   context.CancelCauseFunc
	progress chan *mcp.ProgressNotificationParams // nil if none was asked for
	ask      func(context.Context, core.Question) (json.RawMessage, error)
	// A 2026-07-28 client gets a question as a result, and calls again. If the server works that
	// way too, the relay stops the call. Otherwise the call waits, and its question arrives on questions.
	relay     *core.Relay
	questions chan *question
	// roots is the client's answer about its roots, which holds for all of a script's calls.
	roots       json.RawMessage
	askingRoots sync.Mutex
	// taskBegan gets a value if the server makes a task of the call. It is nil unless the client takes tasks.
	taskBegan chan struct{}

	done     chan struct{}
	response json.RawMessage // nil if the call could not begin
	err      error
}

// caller returns the session that serves the request.
func (r *request) caller() *core.Session { return r.view.session().In(r.conversation, r.program) }

func (r *request) callTool(ctx context.Context) (*rawResult, error) {
	r.awaitLogin(ctx)
	if c := r.client; c.hasNothing() && (r.asked.Name == readResult || c.gateway.opts.Code) {
		return nil, invalidParams("none of your groups allows a tool")
	} else if r.asked.Name == readResult {
		return r.readResult(ctx)
	} else if r.asked.Name == logIn && c.hasPages() {
		return r.logIn(ctx)
	}
	switch err := r.findTool(ctx); {
	case errors.Is(err, fault.NotFound):
		return nil, protocolError(r.client.account.ForCaller(err))
	case err != nil:
		return r.failOrAskToLogIn(ctx, err)
	}
	r.asked.Integration, r.asked.Name = r.tool.Integration, r.tool.OwnName
	return r.run(ctx)
}

// run serves a request that its server may answer with questions.
func (r *request) run(ctx context.Context) (*rawResult, error) {
	if r.state != "" {
		return r.resume(ctx)
	}
	r.awaitLogin(ctx)
	return r.start(ctx, state{Pause: core.Pause{Answers: r.answers}})
}

// goesStraightToServer is false of an operation, and of a tool of mcprt's own.
func (r *request) goesStraightToServer() bool {
	return r.asked.Method != core.CallTool || !r.tool.Operation && r.tool.Integration != ""
}

// start runs the request, from the beginning or from where its server paused.
func (r *request) start(ctx context.Context, from state) (*rawResult, error) {
	c, g := r.client, r.client.gateway
	if isCompletion := r.asked.Method == core.CompletePrompt || r.asked.Method == core.CompleteTemplate; from.Nonce == "" && !isCompletion {
		if err := c.takeFromRate(ctx); err != nil {
			return r.fail(ctx, err)
		}
	}
	if limit := g.settings.Load().MaxRequests; !c.calls.enter(limit) {
		return r.fail(ctx, fault.New(fault.Capacity, "this client has its max_requests of %d calls under way", limit))
	}
	if from.Nonce != "" { // only now, so that an answer which found no room can be sent again
		if err := g.folder.spend(ctx, from.Nonce); err != nil {
			c.calls.leave()
			return r.fail(ctx, err)
		}
	}
	k := &call{done: make(chan struct{})}
	var running context.Context
	running, k.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	lifetime := c.sessions.lifetime(c.ctx, r.session)
	unwatch := context.AfterFunc(lifetime, func() { k.cancel(context.Cause(lifetime)) })
	r.prepareQuestions(k, from.Pause)
	invocation := r.asked
	invocation.Ask, invocation.Relay, invocation.Via, invocation.Script.Saved = c.askWithinRights(k), k.relay, r.via, r.load
	invocation.ProgramID, invocation.Script.BeforeCall = r.programID(), c.takeFromRate
	if r.takesTasks() && r.goesStraightToServer() {
		k.taskBegan = make(chan struct{}, 1)
		invocation.TaskBegan = sync.OnceFunc(func() { k.taskBegan <- struct{}{} })
	}
	if r.progressToken != nil || k.taskBegan != nil {
		k.progress, invocation.Progress = make(chan *mcp.ProgressNotificationParams, 256), k.report
	}

	g.busy.Add(1)
	go func() {
		k.response, k.err = r.caller().Respond(running, invocation, r.reader())
		k.err = c.account.ForCaller(k.err)
		unwatch()
		k.cancel(nil)
		c.calls.leave()
		g.busy.Add(-1)
		close(k.done)
	}()
	return r.follow(ctx, k)
}

// programID tells the programs that share a token apart. Over HTTP and without a session,
// any request may come from another.
func (r *request) programID() string {
	switch {
	case r.client.gateway.allowed.Load() == nil:
		return ""
	case r.session != nil && r.session.ID() != "":
		return r.session.ID()
	}
	return strconv.FormatUint(r.client.sessionless.Add(1), 10)
}

// report must not block, so a client that reads too slowly misses some reports.
func (k *call) report(done, total float64, message string) {
	select {
	case k.progress <- &mcp.ProgressNotificationParams{Progress: done, Total: total, Message: message}:
	default:
	}
}

// follow passes a call's progress on, until the call ends, has a question or becomes a task.
func (r *request) follow(ctx context.Context, k *call) (*rawResult, error) {
	var last *mcp.ProgressNotificationParams
	tell := func(p *mcp.ProgressNotificationParams) {
		// Progress must increase, though each of a guest's calls counts from its own start.
		p.ProgressToken = r.progressToken
		if p.ProgressToken != nil && (last == nil || p.Progress > last.Progress) {
			last = p
			_ = r.session.NotifyProgress(ctx, p) // the call does not depend on it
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
		case <-k.taskBegan:
			if result := r.beginTask(k); result != nil {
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
				return r.fail(ctx, fault.AfterCalls(fault.From(err, fault.Config), []fault.Call{{Server: k.relay.Server, Tool: k.relay.Name, Outcome: fault.Unknown}}))
			}
			return result, nil
		}
	}
	if page, ok := errors.AsType[*core.PageRequired](k.err); ok && r.goesStraightToServer() {
		if refusal := r.pageRequired(page); refusal != nil {
			return nil, refusal
		}
	}
	if r.goesStraightToServer() { // an operation or a script may have done something before its first call
		if result, refusal := r.askToLogIn(ctx, k.err); result != nil || refusal != nil {
			return result, refusal
		}
	}
	switch {
	case k.response == nil, k.err != nil && r.asked.Method != core.CallTool:
		return r.fail(ctx, k.err)
	case errors.Is(k.err, fault.NotFound) && fault.OutcomeOf(k.err) == fault.NotSent && r.goesStraightToServer():
		return nil, protocolError(k.err) // the tool has gone since it was listed
	}
	return r.final(k.response)
}

// fail answers a tool call with a result, and not with an error, so that a model can read it.
func (r *request) fail(ctx context.Context, failure error) (*rawResult, error) {
	failure = r.client.account.ForCaller(failure)
	if r.asked.Method != core.CallTool {
		return nil, r.refusal(failure)
	}
	reader := r.reader()
	response, err := r.client.account.Render(ctx, reader, r.tool.Integration, core.Result{}, failure)
	if err != nil { // the failure may be that the result policy has a mistake, so the default serves
		response, _ = reader.Client.Render(ctx, policies.Results{}, nil, render.Failure(fault.From(failure, fault.ToolError)))
	}
	return r.final(response)
}

// refusal returns the error for any request but a tool call. Each era has its own for a missing resource.
func (r *request) refusal(failure error) error {
	refusal := protocolError(r.client.account.ForCaller(failure))
	if r.asked.Method.NamesResource() && errors.Is(failure, fault.NotFound) {
		refusal.Data = rawjson.Object{{Name: "uri", Value: rawjson.String(r.asked.Name)}}.JSON()
		if r.protocol < modernProtocol {
			refusal.Code = core.CodeOlderNotFound
		}
	}
	return refusal
}

// reader says what the client can take in a result.
func (r *request) reader() core.Reader {
	settings := r.client.gateway.settings.Load()
	client := &render.Client{Protocol: r.protocol, ShowsApp: r.view.abilities.Apps && core.HasApp(r.tool), MaxMediaSize: int(settings.MaxImageSize), Save: r.save}
	if settings.Images {
		client.MaxMedia = settings.MaxImages
	}
	return core.Reader{Client: client, OfSet: true, IsProgram: r.fromApp || r.asked.Method != core.CallTool}
}

func (r *request) final(result json.RawMessage) (*rawResult, error) {
	members, err := rawjson.Parse(result)
	if r.asked.Method == core.ReadResource {
		return cacheable(r.protocol, members), err
	}
	return complete(r.protocol, members), err
}
