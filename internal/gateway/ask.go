package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file passes a server's questions on, in one of three ways.
//
// A client with a session is sent a request. A 2026-07-28 client is sent a result that
// asks it to call again, with our state. If the server paused in the same way, our
// state holds the server's state, and any replica can resume the call. Otherwise the
// call keeps running in this process, and waits: see waiting.go.

const (
	methodElicit = "elicitation/create"
	// answerTimeout is how long a state is good for, and how long a call waits for an answer.
	answerTimeout = 10 * time.Minute
)

// elicit puts a server's question to the client whose call it is.
func (k *call) elicit(ctx context.Context, q core.Question) (json.RawMessage, error) {
	switch answer, err := k.ask(ctx, q); {
	case err != nil:
		return nil, err
	case answer.Action == "decline":
		return nil, fault.Denied
	case answer.Action != "accept":
		return nil, fault.Cancelled
	case len(answer.Content) == 0:
		return nil, nil
	default:
		return rawjson.Marshal(answer.Content)
	}
}

// prepareQuestions says how the client is to be asked.
func (r *request) prepareQuestions(k *call, from core.Pause) {
	modern := r.protocol >= modernProtocol
	if modern {
		k.questions = make(chan *question)
	}
	if modern && r.isServerTool() {
		k.relay = &core.Relay{Server: r.tool.Integration, Tool: r.tool.OwnName, From: from, CanAsk: r.canAsk}
	}
	k.ask = func(ctx context.Context, q core.Question) (*mcp.ElicitResult, error) {
		switch {
		case !r.canAsk(q):
			return nil, fault.Denied
		case modern:
			return k.await(ctx, q)
		}
		// Session.Elicit would discard the answer to a form that its own validator cannot read.
		result, err := r.client.send(ctx, methodElicit, &mcp.ServerRequest[*mcp.ElicitParams]{Session: r.Session, Params: r.params(q)})
		if answer, ok := result.(*mcp.ElicitResult); ok {
			return answer, err
		}
		return nil, errors.Join(err, fault.Cancelled)
	}
}

func (r *request) canAsk(q core.Question) bool {
	switch capabilities := r.ClientCapabilities(); {
	case capabilities == nil || capabilities.Elicitation == nil:
		return false
	case q.URL != "":
		return capabilities.Elicitation.URL != nil
	default: // to name neither mode is to offer forms
		return capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil
	}
}

func (r *request) params(q core.Question) *mcp.ElicitParams {
	if q.URL == "" {
		form, _ := rawjson.Parse(q.Schema)
		if form.Get("properties") == nil { // clients require this member
			form = withMember(form, "properties", json.RawMessage("{}"))
		}
		return &mcp.ElicitParams{Mode: "form", Message: q.Message, RequestedSchema: form.JSON()}
	}
	params := &mcp.ElicitParams{Mode: "url", Message: q.Message, URL: q.URL}
	if r.protocol < modernProtocol {
		params.ElicitationID = rand.Text()
	}
	return params
}

// answers returns the answers that came with the request, by key.
func (r *request) answers() map[string]json.RawMessage {
	if len(r.Params.InputResponses) == 0 {
		return nil
	}
	answers := map[string]json.RawMessage{}
	for key, response := range r.Params.InputResponses {
		if answer, ok := response.(*mcp.ElicitResult); ok {
			answers[key], _ = rawjson.Marshal(answer) // it was JSON
		}
	}
	return answers
}

// inputRequired returns the result that asks a 2026-07-28 client to answer, and call again.
func (r *request) inputRequired(s state, questions map[string]core.Question) (*rawResult, error) {
	sealed, err := r.seal(s)
	if err != nil {
		return nil, err
	}
	var requests rawjson.Object
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		params, _ := rawjson.Marshal(r.params(questions[key])) // the core has read it
		asked := rawjson.Object{{Name: "method", Value: rawjson.String(methodElicit)}, {Name: "params", Value: params}}
		requests = append(requests, rawjson.Member{Name: key, Value: asked.JSON()})
	}
	return &rawResult{members: rawjson.Object{
		{Name: "resultType", Value: rawjson.String("input_required")},
		{Name: "inputRequests", Value: requests.JSON()},
		{Name: "requestState", Value: rawjson.String(sealed)},
	}}, nil
}

// resume goes on with a call that asked for answers.
func (r *request) resume(ctx context.Context) (*rawResult, error) {
	s, err := r.unseal(r.Params.RequestState)
	switch {
	case errors.Is(err, errForeignState) || r.protocol < modernProtocol:
		return nil, invalidParams(errForeignState.Error())
	case err != nil:
		return r.fail(ctx, err)
	case s.Waiting != "":
		return r.resumeWaiting(ctx, s.Waiting)
	}
	answers := map[string]json.RawMessage{}
	maps.Copy(answers, r.answers())
	maps.Copy(answers, s.Pause.Answers)
	s.Pause.Answers = answers
	return r.start(ctx, s)
}
