package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// What a server may ask of its client.
const (
	MethodElicit    = "elicitation/create"
	MethodSample    = "sampling/createMessage"
	MethodListRoots = "roots/list"
)

// MethodConfirm is that of the question by which mcprt itself asks if a call may be sent. It has only a Message.
const MethodConfirm = "confirm"

const (
	// maxQuestions bounds the questions in one result, and the questions open at once on a session.
	maxQuestions = 16
	// An elicitation past these limits could not be shown whole, and is declined.
	maxQuestionSize, maxQuestionDepth, maxPageURL = 64 << 10, 16, 4096
)

// A Question is what a server asks of a caller. It is an elicitation unless the caller
// has other [Abilities].
type Question struct {
	Server, Method string

	// These three are an elicitation's. Schema describes the form to fill in. If it is
	// nil, URL is a page for the user to visit.
	Message string
	Schema  json.RawMessage
	URL     string

	// Params are those of any other question.
	Params json.RawMessage
}

// An Ask answers an elicitation with the form's content, and any other question with its
// MCP result. An error of the kind Denied declines an elicitation, and any other error cancels it.
type Ask func(ctx context.Context, question Question) (json.RawMessage, error)

var (
	declined  = json.RawMessage(`{"action":"decline"}`)
	dismissed = json.RawMessage(`{"action":"cancel"}`)
)

// answerFor puts a question to the caller of the newest call, and returns the result for the server.
// The time that this takes does not count against the calls that wait for it.
func answerFor(ctx context.Context, method string, params json.RawMessage, waiting ...*operation) (json.RawMessage, *fault.Error) {
	op := waiting[len(waiting)-1]
	question, answer, problem := op.readQuestion(method, params)
	if answer != nil || problem != nil {
		return answer, problem
	}
	if problem := op.admit(ctx, question); problem != nil {
		return nil, problem
	}
	for _, call := range waiting {
		defer call.Pause()()
	}
	answer, err := op.from.Ask(ctx, question)
	switch {
	case method == MethodElicit:
		return op.elicitResult(ctx, question, answer, err), nil
	case err != nil:
		return nil, fault.New(fault.ToolError, "the server asked for %s, and the client did not give it: %s", method, fault.Excerpt(err.Error(), maxQuoted))
	}
	return answer, nil
}

// readQuestion returns the question in a server's request. If the caller need not or cannot
// be asked, it returns the answer or the refusal instead.
func (op *operation) readQuestion(method string, params json.RawMessage) (_ Question, answer json.RawMessage, refusal *fault.Error) {
	c := op.client
	question := Question{Server: c.endpoint.Name, Method: method, Params: json.RawMessage("{}")}
	switch {
	case !c.abilities.has(method):
		return question, nil, c.notOffered(method)
	case method == MethodListRoots:
		return question, op.knownRoots(), nil
	case method == MethodSample:
		// To a gateway's client, the context of "this server" is that of all the gateway's servers.
		members, _ := rawjson.Parse(c.endpoint.Redactor.Result(params))
		question.Params = members.Without("includeContext", "task", "_meta").JSON()
		return question, nil, nil
	}
	question, ok := c.elicitation(params)
	if ok && op.from.Ask != nil {
		return question, nil, nil
	}
	hint := "to answer, run the call on a terminal"
	if !ok {
		hint = "it was malformed or too large; tell the server's makers"
	}
	op.warnDeclined.Do(func() {
		c.logFor(op.from).WarnContext(op, "declined a question", "server", c.endpoint.Name, "hint", hint)
	})
	return question, declined, nil
}

// admit lets the caller refuse a request for sampling.
func (op *operation) admit(ctx context.Context, question Question) *fault.Error {
	if question.Method != MethodSample || op.from.MaySample == nil {
		return nil
	}
	if err := op.from.MaySample(ctx); err != nil {
		return fault.From(err, fault.Denied)
	}
	return nil
}

// notOffered explains why a server cannot have what it has asked for.
func (c *Client) notOffered(method string) *fault.Error {
	problem := fault.New(fault.ToolError, "the server asked for %q, which mcprt does not offer", loggable(c.endpoint, method))
	switch method {
	case MethodListRoots:
		problem.Message += " unless the server's entry or the gateway's client has roots"
	case MethodSample:
		problem.Message += " unless the server's entry has sampling = true, and the gateway's client offers it"
	}
	return problem
}

// elicitResult makes the server's result of what Ask has returned.
func (op *operation) elicitResult(ctx context.Context, question Question, content json.RawMessage, err error) json.RawMessage {
	if err == nil && question.Schema != nil {
		content, err = schema.Parse(question.Schema).Complete(content)
		if err != nil {
			op.client.logFor(op.from).WarnContext(ctx, "an answer was not sent, because it does not fit the server's form", "server", question.Server)
		}
	}
	switch {
	case errors.Is(err, fault.Denied):
		return declined
	case err != nil:
		return dismissed
	case question.Schema == nil:
		return json.RawMessage(`{"action":"accept"}`)
	}
	return rawjson.Object{{Name: "action", Value: rawjson.String("accept")}, {Name: "content", Value: content}}.JSON()
}

func (c *Client) elicitation(params json.RawMessage) (Question, bool) {
	if len(params) > maxQuestionSize || rawjson.Depth(params) > maxQuestionDepth {
		return Question{}, false
	}
	members, _ := rawjson.Parse(c.endpoint.Redactor.Definition(params))
	q := Question{Server: c.endpoint.Name, Method: MethodElicit, Message: rawjson.Text(members.Get("message"))}
	switch rawjson.Text(members.Get("mode")) {
	case "", "form":
		q.Schema = members.Get("requestedSchema")
		if !rawjson.IsObject(q.Schema) {
			q.Schema = json.RawMessage(`{"type":"object"}`)
		}
		return q, members != nil
	case "url":
		q.URL = rawjson.Text(members.Get("url"))
		return q, isPage(q.URL)
	}
	return q, false
}

func isPage(address string) bool {
	page, err := url.Parse(address)
	return err == nil && len(address) <= maxPageURL && page.Hostname() != "" && (page.Scheme == "https" || page.Scheme == "http")
}

// A PageRequired is the cause of the error from a 2025-11-25 server that wants the user to visit
// a page before the call is made again.
type PageRequired struct{ Message, URL string }

func (p *PageRequired) Error() string { return p.Message }

// pageRequired returns the page that an error wants the user to visit, or "".
func pageRequired(rpc *jsonrpc.Error, e config.Endpoint) string {
	var data struct{ Elicitations []struct{ URL string } }
	if rpc.Code != mcp.CodeURLElicitationRequired || len(rpc.Data) > maxQuestionSize ||
		json.Unmarshal(e.Redactor.JSON(rpc.Data), &data) != nil || len(data.Elicitations) == 0 || !isPage(data.Elicitations[0].URL) {
		return ""
	}
	return data.Elicitations[0].URL
}

// methodAndParams takes apart one of a 2026-07-28 result's inputRequests.
func methodAndParams(request json.RawMessage) (string, json.RawMessage) {
	members, _ := rawjson.Parse(request)
	return rawjson.Text(members.Get("method")), members.Get("params")
}

var errTooManyQuestions = fault.New(fault.ToolError, "the server asked more than %d questions at once", maxQuestions)

// answerAll answers the inputRequests of a 2026-07-28 result.
func (op *operation) answerAll(requests rawjson.Object) (json.RawMessage, *fault.Error) {
	if len(requests) > maxQuestions {
		return nil, errTooManyQuestions
	}
	for _, request := range requests { // nobody should fill in a form for a call that must fail
		if method, _ := methodAndParams(request.Value); !op.client.abilities.has(method) {
			return nil, op.client.notOffered(method)
		}
	}
	var answers rawjson.Object
	for _, request := range requests {
		method, params := methodAndParams(request.Value)
		answer, problem := answerFor(op, method, params, op)
		if op.Err() != nil {
			return nil, fault.Interrupted(op)
		} else if problem != nil {
			return nil, problem
		}
		answers = append(answers, rawjson.Member{Name: request.Name, Value: answer})
	}
	if len(answers) == 0 {
		return nil, nil
	}
	return answers.JSON(), nil
}
