package mcptest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A task ends at a set time, once all its questions are answered.
type task struct {
	ends      time.Time
	questions map[string]any
	outcome   map[string]any
}

type taskParams struct {
	mcp.ParamsBase
	TaskID         string         `json:"taskId"`
	InputResponses map[string]any `json:"inputResponses"`
}

type taskStore struct {
	options Options
	mu      sync.Mutex
	byID    map[string]*task
}

// AddTasks adds the tools that the official suite's task scenarios call. With the option
// legacy, the tasks have the form of 2025-11-25, and ask no questions.
func AddTasks(server *mcp.Server, o Options) {
	store := &taskStore{options: o, byID: map[string]*task{}}
	add(server, mcp.Tool{Name: "greet", Description: "Answers at once."}, func(_ context.Context, _ *mcp.CallToolRequest, args struct{ Name string }) *mcp.CallToolResult {
		return text("Hello, %s!", args.Name)
	})
	done := map[string]any{"status": "completed", "result": text("computed")}
	form := map[string]any{"method": "elicitation/create", "params": map[string]any{"message": "Sure?", "requestedSchema": anyObject}}
	kinds := map[string]task{
		"slow_compute":        {outcome: done},
		"failing_job":         {outcome: map[string]any{"status": "completed", "result": failure("it failed")}},
		"protocol_error_job":  {outcome: map[string]any{"status": "failed", "error": &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "it crashed"}}},
		"confirm_delete":      {outcome: done, questions: map[string]any{"a": form}},
		"multi_input":         {outcome: done, questions: map[string]any{"a": form, "b": form}},
		"test_tool_with_task": {outcome: done},
	}
	for name := range kinds {
		add(server, mcp.Tool{Name: name, Description: "Runs as a task."}, func(context.Context, *mcp.CallToolRequest, none) *mcp.CallToolResult {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"user_name": &mcp.ElicitParams{Message: "Who?", RequestedSchema: anyObject}}}
		})
	}
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			call, ok := req.(*mcp.CallToolRequest)
			if !ok || kinds[call.Params.Name].outcome == nil || call.Params.Name == "test_tool_with_task" && call.Params.InputResponses == nil {
				return next(ctx, method, req)
			}
			return store.begin(kinds[call.Params.Name], call.Params), nil
		}
	})
	for _, method := range []string{"tasks/get", "tasks/update", "tasks/cancel", "tasks/result"} {
		_ = mcp.AddReceivingCustomMethod(server, method, func(_ context.Context, _ *mcp.ServerSession, p *taskParams) (*verbatim, error) {
			return store.serve(method, p)
		})
	}
}

func asResult(value any) *verbatim {
	raw, _ := json.Marshal(value)
	return &verbatim{raw: raw}
}

func (s *taskStore) begin(t task, call *mcp.CallToolParamsRaw) *verbatim {
	var args struct{ Seconds float64 }
	_ = json.Unmarshal(call.Arguments, &args)
	t.ends, t.questions = time.Now().Add(time.Duration(args.Seconds*float64(time.Second))), maps.Clone(t.questions)
	if call.InputResponses != nil {
		t.outcome = map[string]any{"status": "completed", "result": jsonText(call.InputResponses)}
	}
	id := rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[id] = &t
	if s.options.has("legacy") {
		return asResult(map[string]any{"task": map[string]any{"taskId": id, "status": "working"}})
	}
	return asResult(map[string]any{"resultType": "task", "taskId": id, "status": "working"})
}

func (s *taskStore) serve(method string, p *taskParams) (*verbatim, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.byID[p.TaskID]
	if t == nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such task"}
	}
	state := map[string]any{"taskId": p.TaskID, "status": "working", "statusMessage": "thinking", "pollInterval": 20}
	switch {
	case method == "tasks/cancel":
		t.ends, t.questions, t.outcome = time.Now(), nil, map[string]any{"status": "cancelled"}
	case method == "tasks/update":
		maps.DeleteFunc(t.questions, func(key string, _ any) bool { return p.InputResponses[key] != nil })
	case method == "tasks/result" && t.outcome["error"] != nil:
		return nil, t.outcome["error"].(error)
	case method == "tasks/result":
		return asResult(t.outcome["result"]), nil
	case len(t.questions) > 0:
		state["status"], state["inputRequests"] = "input_required", t.questions
	case time.Now().Before(t.ends):
	case s.options.has("legacy"):
		state["status"], state["statusMessage"] = t.outcome["status"], ""
	default:
		maps.Copy(state, t.outcome)
	}
	return asResult(state), nil
}
