package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file gives a task to a 2026-07-28 client that takes tasks, where a server has made one of its
// call. The call runs on in this process as any other does, and the client asks after it.

const (
	// maxTasks is how many tasks a client may have. A further call stays a plain call.
	maxTasks = 256
	// taskLifetime is how long a task is kept, from its start.
	taskLifetime = time.Hour
	taskPoll     = 500 * time.Millisecond

	methodGetTask, methodUpdateTask, methodCancelTask = "tasks/get", "tasks/update", "tasks/cancel"
)

type taskParams struct {
	mcp.ParamsBase
	TaskID         string                     `json:"taskId"`
	InputResponses map[string]json.RawMessage `json:"inputResponses"`
}

// addTaskMethods has the SDK decode the requests about tasks, which receive then answers.
func addTaskMethods(server *mcp.Server) {
	unreached := func(context.Context, *mcp.ServerSession, *taskParams) (*rawResult, error) {
		return nil, errors.ErrUnsupported
	}
	for _, method := range []string{methodGetTask, methodUpdateTask, methodCancelTask} {
		_ = mcp.AddReceivingCustomMethod(server, method, unreached) // it fails only for a standard method
	}
}

type tasks struct {
	mu   sync.Mutex
	byID map[string]*task
}

func (t *tasks) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byID)
}

type task struct {
	id      string
	created time.Time

	mu sync.Mutex
	// request and call hold the arguments, so both are nil once the call has ended.
	request   *request
	call      *call
	updated   time.Time
	message   string
	questions map[string]*question // those that are open, by key
	status    string               // "" until it has ended
	outcome   rawjson.Object       // the result or the error
}

func (r *request) takesTasks() bool {
	return r.protocol >= modernProtocol && r.capabilities != nil && r.capabilities.Extensions[core.TasksExtension] != nil
}

// beginTask makes a task of a call, and returns the result that says so. It returns nil if the client has too many.
func (r *request) beginTask(k *call) *rawResult {
	all := &r.client.tasks
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byID) >= maxTasks {
		return nil
	}
	t := &task{id: rand.Text(), request: r, call: k, created: time.Now(), updated: time.Now(), questions: map[string]*question{}}
	all.byID[t.id] = t
	time.AfterFunc(taskLifetime, func() {
		t.cancel()
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.byID, t.id)
	})
	begun := t.describe().With("resultType", rawjson.String("task"))
	go t.follow(k)
	return &rawResult{members: begun}
}

// follow keeps the task's state up to date until its call has ended.
func (t *task) follow(k *call) {
	for asked := 0; ; {
		select {
		case p := <-k.progress:
			t.change(func() { t.message = p.Message })
		case q := <-k.questions:
			asked++
			t.change(func() { t.questions[questionKey+strconv.Itoa(asked)] = q })
		case <-k.done:
			t.end(k)
			t.mu.Lock()
			t.request, t.call, t.questions = nil, nil, nil
			t.mu.Unlock()
			return
		}
	}
}

func (t *task) change(apply func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.status == "" {
		t.updated = time.Now()
		apply()
	}
}

// cancel does nothing to a task that has ended.
func (t *task) cancel() {
	t.change(func() {
		t.status = "cancelled"
		t.call.cancel(nil)
	})
}

// end records the call's outcome. A tool that reports failure has completed.
func (t *task) end(k *call) {
	if k.err != nil && fault.From(k.err, fault.Transport).Result == nil {
		refusal, _ := rawjson.Marshal(protocolError(k.err)) // plain fields always encode
		t.change(func() { t.status, t.outcome = "failed", rawjson.Object{{Name: "error", Value: refusal}} })
		return
	}
	t.change(func() { t.status, t.outcome = "completed", rawjson.Object{{Name: "result", Value: k.response}} })
}

// describe returns the task as tasks/get gives it.
func (t *task) describe() rawjson.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	stamp := func(at time.Time) json.RawMessage { return rawjson.String(at.UTC().Format("2006-01-02T15:04:05.000Z")) }
	members := rawjson.Object{
		{Name: "taskId", Value: rawjson.String(t.id)},
		{Name: "status", Value: rawjson.String(cmp.Or(t.status, "working"))},
		{Name: "createdAt", Value: stamp(t.created)}, {Name: "lastUpdatedAt", Value: stamp(t.updated)},
		{Name: "ttlMs", Value: strconv.AppendInt(nil, taskLifetime.Milliseconds(), 10)},
		{Name: "pollIntervalMs", Value: strconv.AppendInt(nil, taskPoll.Milliseconds(), 10)},
	}
	if t.status != "" {
		return append(members, t.outcome...)
	}
	if t.message != "" {
		members = members.With("statusMessage", rawjson.String(t.message))
	}
	if len(t.questions) == 0 {
		return members
	}
	open := map[string]core.Question{}
	for key, q := range t.questions {
		open[key] = q.Question
	}
	return members.With("status", rawjson.String("input_required")).With("inputRequests", t.request.inputRequests(open))
}

// answer takes a client's answers. It ignores a key that is not open.
func (t *task) answer(responses map[string]json.RawMessage) (malformed error) {
	t.change(func() {
		for key, q := range t.questions {
			answer := responses[key]
			if answer == nil {
				continue
			} else if !isFormOrSample(answer) && rawjson.At(answer, "roots") == nil {
				malformed = invalidParams("an answer in inputResponses has no action, role or roots")
				continue
			}
			q.answer <- answer
			delete(t.questions, key)
		}
	})
	return malformed
}

func (r *request) serveTask(method string, req *mcp.ServerRequest[*taskParams]) (*rawResult, error) {
	p := cmp.Or(req.Params, &taskParams{})
	all := &r.client.tasks
	all.mu.Lock()
	t := all.byID[p.TaskID]
	all.mu.Unlock()
	switch {
	case !r.takesTasks():
		return nil, &jsonrpc.Error{
			Code: mcp.CodeMissingRequiredClientCapabilities, Message: "the client has not declared the tasks extension",
			Data: json.RawMessage(`{"requiredCapabilities":{"extensions":{"` + core.TasksExtension + `":{}}}}`),
		}
	case req.Extra != nil && cmp.Or(req.Extra.Header.Get("Mcp-Name"), p.TaskID) != p.TaskID:
		return nil, &jsonrpc.Error{Code: mcp.CodeHeaderMismatch, Message: "the Mcp-Name header is not the taskId"}
	case t == nil:
		return nil, invalidParams("there is no such task here: it has expired, the gateway has been restarted, or the task is on another replica")
	case method == methodGetTask:
		return complete(r.protocol, t.describe()), nil
	case method == methodUpdateTask:
		return complete(r.protocol, nil), t.answer(p.InputResponses)
	}
	t.cancel()
	return complete(r.protocol, nil), nil
}
