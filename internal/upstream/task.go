package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file follows a task to its end, so that its caller sees a plain call.

// The bounds on the time between two polls, whatever the server asks for.
const shortestPoll, usualPoll, longestPoll = 20 * time.Millisecond, 500 * time.Millisecond, 5 * time.Second

// A taskState is what a server says of a task, in either era.
type taskState struct {
	TaskID, Status, StatusMessage string
	PollInterval, PollIntervalMs  float64
	// A 2026-07-28 server gives these three in place of an answer to tasks/result.
	Result, InputRequests json.RawMessage
	Error                 *jsonrpc.Error
}

func readTask(result json.RawMessage) (state taskState) {
	if nested := rawjson.At(result, "task"); rawjson.IsObject(nested) {
		result = nested
	}
	_ = json.Unmarshal(result, &state) // a field of the wrong type counts as absent
	return state
}

// A task is a tool call that the server has yet to finish.
type task struct {
	*operation
	session *session
	id      string

	polls   float64
	asked   map[string]bool // the keys of the questions that have been put to the caller
	answers sync.WaitGroup
}

// followTask returns the result of the task that a call has begun. If it gives up, it cancels the task.
func (op *operation) followTask(call request, begun *answer) (*answer, *failure) {
	state := readTask(begun.Result)
	t := &task{operation: op, session: op.session, id: state.TaskID, asked: map[string]bool{}}
	if t.id == "" {
		return nil, &failure{Error: fault.AfterSend(fault.New(fault.Protocol, "the server started a task, and did not say which"))}
	}
	// The call counts as under way until the task ends, so it still gets its progress and its questions.
	x := &exchange{request: call, id: numberOf(begun.ID), sent: true, done: make(chan struct{})}
	close(x.done)
	t.session.track(x)
	defer t.session.untrack(x)
	if op.from.TaskBegan != nil {
		op.from.TaskBegan()
	}

	asking, withdraw := context.WithCancelCause(op)
	a, failed := t.poll(asking, withdraw, state)
	withdraw(nil)
	t.answers.Wait()
	if failed == nil {
		return a, nil
	}
	t.session.users.Go(func() { // as a user of the session, so that a process which exits at once still sends it
		ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
		defer cancel()
		_, _ = t.session.send(ctx, request{method: "tasks/cancel", params: params{TaskID: t.id}, from: &Caller{}})
	})
	return nil, &failure{Error: fault.AfterSend(failed.Error)}
}

// poll asks after the task until it has ended. abort ends ctx if a question cannot be answered.
func (t *task) poll(ctx context.Context, abort context.CancelCauseFunc, state taskState) (*answer, *failure) {
	const mostMisses = 3 // polls in a row that fail in a way that may pass
	pause := shortestPoll
	for misses := 0; ; {
		if !deadline.Sleep(ctx, pause) {
			return nil, &failure{Error: fault.Interrupted(ctx)}
		}
		switch a, failed := t.ask(ctx, "tasks/get", nil); {
		case failed == nil:
			state, misses = readTask(a.Result), 0
		case failed.Kind.Retryable() && misses < mostMisses:
			misses++
			continue
		default:
			if ctx.Err() == nil { // whatever the reason, the task's outcome is unknown
				failed.Error = fault.New(fault.Transport, "cannot follow the server's task: %s", failed.Message).WithFix(failed.Fix)
			}
			return nil, failed
		}
		pause = cmp.Or(time.Duration(min(cmp.Or(state.PollIntervalMs, state.PollInterval), float64(longestPoll.Milliseconds())))*time.Millisecond, usualPoll)
		pause = max(min(pause, t.Timeout/2), shortestPoll)

		switch {
		case state.Status == "working":
			t.report(state.StatusMessage)
		case state.Status == "input_required" && t.session.modern():
			t.answerNew(ctx, abort, state.InputRequests)
		default:
			return t.result(ctx, state)
		}
	}
}

// ask sends one of the task's own requests.
func (t *task) ask(ctx context.Context, method string, responses json.RawMessage) (*answer, *failure) {
	return t.session.send(ctx, request{method: method, params: params{TaskID: t.id, InputResponses: responses}, from: t.from, call: t.operation})
}

// report passes the task's status on as progress. The numbers are small, so that they stay
// below any that the server reports itself.
func (t *task) report(status string) {
	const step = 0.001
	t.polls++
	if t.from.Progress != nil {
		t.from.Progress(t.polls*step, 0, loggable(t.client.endpoint, status))
	}
}

// answerNew puts the task's new questions to the caller, all at once, and sends each answer as it comes.
func (t *task) answerNew(ctx context.Context, abort context.CancelCauseFunc, inputRequests json.RawMessage) {
	requests, _ := rawjson.Parse(inputRequests)
	for _, request := range requests {
		if t.asked[request.Name] {
			continue
		}
		t.asked[request.Name] = true
		if len(requests) > maxQuestions || len(t.asked) > maxQuestions*maxRounds {
			abort(errTooManyQuestions)
			return
		}
		t.answers.Go(func() {
			method, params := methodAndParams(request.Value)
			answer, problem := answerFor(ctx, method, params, t.operation)
			if problem != nil {
				abort(problem)
			} else if _, failed := t.ask(ctx, "tasks/update", rawjson.Object{{Name: request.Name, Value: answer}}.JSON()); failed != nil {
				abort(failed.Error)
			}
		})
	}
}

// result returns the outcome of a task that is no longer working. An older server that
// needs input asks its questions while tasks/result waits.
func (t *task) result(ctx context.Context, state taskState) (*answer, *failure) {
	e := t.client.endpoint
	ended := &failure{Error: fault.New(fault.ToolError, "the server's task has ended as %q", loggable(e, state.Status))}
	if state.StatusMessage != "" {
		ended.Message += ": " + loggable(e, state.StatusMessage)
	}
	a := &answer{Response: jsonrpc.Response{Result: state.Result}}
	switch {
	case state.Error != nil:
		return nil, &failure{Error: fault.New(fault.ToolError, "%s", classifyRPC(state.Error, e).Message)}
	case rawjson.IsObject(state.Result):
	case state.Status == "cancelled" || t.session.modern():
		return nil, ended
	default:
		var failed *failure
		a, failed = t.awaitResult(ctx)
		if failed != nil && state.Status == "failed" && state.StatusMessage != "" {
			return nil, ended
		} else if failed != nil {
			return nil, failed
		}
	}
	a = &answer{Response: jsonrpc.Response{Result: withoutTaskID(a.Result)}, scrubbed: a.scrubbed} // the reader still holds the one received
	_ = rawjson.Scan(a.Result, a.head.add)
	return a, nil
}

// awaitResult asks an older server for the result. That takes as long as the task still does,
// so the polls go on, to show that the task is alive.
func (t *task) awaitResult(ctx context.Context) (*answer, *failure) {
	polling, stop := context.WithCancel(ctx)
	defer stop()
	t.answers.Go(func() {
		for deadline.Sleep(polling, min(longestPoll, t.Timeout/2)) {
			if a, failed := t.ask(polling, "tasks/get", nil); failed == nil && readTask(a.Result).Status == "working" {
				t.report(readTask(a.Result).StatusMessage)
			}
		}
	})
	return t.ask(ctx, "tasks/result", nil)
}

// withoutTaskID removes the mention of a task that the caller has never heard of.
func withoutTaskID(result json.RawMessage) json.RawMessage {
	const related = "io.modelcontextprotocol/related-task"
	members, _ := rawjson.Parse(result)
	switch meta, _ := rawjson.Parse(members.Get("_meta")); {
	case meta.Get(related) == nil:
		return result
	case len(meta) == 1:
		return members.Without("_meta").JSON()
	default:
		return members.With("_meta", meta.Without(related).JSON()).JSON()
	}
}
