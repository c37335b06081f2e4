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

const (
	methodElicit = "elicitation/create"
	// maxQuestions bounds the questions in one result, and the questions open at once on a session.
	maxQuestions = 16
	// A question past these limits could not be shown whole, and is declined.
	maxQuestionSize, maxQuestionDepth, maxPageURL = 64 << 10, 16, 4096
)

// An Elicitation is a server's question to the user.
type Elicitation struct {
	Server  string
	Message string
	// Schema describes the form to fill in. It is nil if URL is set.
	Schema json.RawMessage
	// URL is a page for the user to visit, or "".
	URL string
}

// An Elicit answers a question with the form's content. An error of the kind
// Denied declines it, and any other error cancels it.
type Elicit func(ctx context.Context, question Elicitation) (json.RawMessage, error)

var (
	declined  = json.RawMessage(`{"action":"decline"}`)
	dismissed = json.RawMessage(`{"action":"cancel"}`)
)

// answer puts a question to the user, and returns the result for the server. The
// time that this takes does not count against the calls that wait for it.
func (c *Client) answer(ctx context.Context, params json.RawMessage, waiting ...*operation) json.RawMessage {
	question, ok := c.question(params)
	newest := waiting[len(waiting)-1]
	log := c.logFor(newest.from)
	if !ok || newest.from.Ask == nil {
		hint := "to answer, run the call on a terminal"
		if !ok {
			hint = "it was malformed or too large; tell the server's makers"
		}
		newest.warnDeclined.Do(func() { log.WarnContext(ctx, "declined a question", "server", c.endpoint.Name, "hint", hint) })
		return declined
	}
	for _, call := range waiting {
		defer call.pause()()
	}
	content, err := newest.from.Ask(ctx, question)
	if err == nil && question.Schema != nil {
		content, err = schema.Parse(question.Schema).Complete(content)
		if err != nil {
			log.WarnContext(ctx, "an answer was not sent, because it does not fit the server's form", "server", c.endpoint.Name)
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

func (c *Client) question(params json.RawMessage) (Elicitation, bool) {
	if len(params) > maxQuestionSize || rawjson.Depth(params) > maxQuestionDepth {
		return Elicitation{}, false
	}
	members, _ := rawjson.Parse(c.endpoint.Redactor.Definition(params))
	q := Elicitation{Server: c.endpoint.Name, Message: rawjson.Text(members.Get("message"))}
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

// pageRequired returns the page that a 2025-11-25 error wants the user to visit
// before the call is made again, or "".
func pageRequired(rpc *jsonrpc.Error, e config.Endpoint) string {
	var data struct{ Elicitations []struct{ URL string } }
	if rpc.Code != mcp.CodeURLElicitationRequired || len(rpc.Data) > maxQuestionSize ||
		json.Unmarshal(e.Redactor.JSON(rpc.Data), &data) != nil || len(data.Elicitations) == 0 || !isPage(data.Elicitations[0].URL) {
		return ""
	}
	return data.Elicitations[0].URL
}

// questions returns the params of each of a 2026-07-28 result's inputRequests.
func (c *Client) questions(requests rawjson.Object) (rawjson.Object, *fault.Error) {
	if len(requests) > maxQuestions {
		return nil, fault.New(fault.ToolError, "the server asked more than %d questions at once", maxQuestions)
	}
	var asked rawjson.Object
	for _, request := range requests {
		members, _ := rawjson.Parse(request.Value)
		if method := rawjson.Text(members.Get("method")); method != methodElicit {
			return nil, fault.New(fault.ToolError, "the server asked for %q, which mcprt does not offer", loggable(c.endpoint, method))
		}
		asked = append(asked, rawjson.Member{Name: request.Name, Value: members.Get("params")})
	}
	return asked, nil
}

// answerAll answers the inputRequests of a 2026-07-28 result.
func (c *Client) answerAll(op *operation, requests rawjson.Object) (json.RawMessage, *fault.Error) {
	answers, problem := c.questions(requests)
	if problem != nil {
		return nil, problem
	}
	for i := range answers {
		answers[i].Value = c.answer(op, answers[i].Value, op)
		if op.Err() != nil {
			return nil, fault.Interrupted(op)
		}
	}
	if len(answers) == 0 {
		return nil, nil
	}
	return answers.JSON(), nil
}
