package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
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

// answerTimeout is how long a state is good for, and how long a call waits for the answer to a
// server's question. confirmTimeout is how long it waits for a confirmation, in case its client has gone.
const answerTimeout, confirmTimeout = 10 * time.Minute, time.Hour

// isForPerson reports whether a question goes to the client as an elicitation.
func isForPerson(q core.Question) bool {
	return q.Method == core.MethodElicit || q.Method == core.MethodConfirm
}

// answer puts a server's question to the client whose call it is.
func (k *call) answer(ctx context.Context, q core.Question) (_ json.RawMessage, err error) {
	if q.Method != core.MethodListRoots {
		return k.askClient(ctx, q)
	}
	k.askingRoots.Lock()
	defer k.askingRoots.Unlock()
	if k.roots == nil {
		k.roots, err = k.askClient(ctx, q)
	}
	return k.roots, err
}

func (k *call) askClient(ctx context.Context, q core.Question) (json.RawMessage, error) {
	answer, err := k.ask(ctx, q)
	switch action := actionOf(answer); {
	case err != nil:
		return nil, err
	case !isForPerson(q) && action == "":
		return answer, nil
	case isForPerson(q) && action == "accept":
		if content := rawjson.At(answer, "content"); !isEmpty(content) {
			return content, nil
		}
		return nil, nil
	case isForPerson(q) && action == "decline":
		return nil, fault.Denied
	}
	return nil, fault.Cancelled
}

// actionOf returns "" unless the answer is to an elicitation.
func actionOf(answer json.RawMessage) string { return rawjson.Text(rawjson.At(answer, "action")) }

// prepareQuestions says how the client is to be asked.
func (r *request) prepareQuestions(k *call, from core.Pause) {
	modern := r.protocol >= modernProtocol
	if modern {
		k.questions = make(chan *question)
	}
	if modern && r.goesStraightToServer() {
		k.relay = &core.Relay{Server: r.asked.Integration, Name: r.asked.Name, From: from, CanAsk: r.canAsk}
	}
	k.ask = func(ctx context.Context, q core.Question) (json.RawMessage, error) {
		switch {
		case !r.canAsk(q) && q.Method == core.MethodConfirm: // that is not the user's no
			return nil, fault.Cancelled
		case !r.canAsk(q):
			return nil, fault.Denied
		case modern:
			return k.await(ctx, q)
		}
		// Session.Elicit would discard the answer to a form that its own validator cannot read.
		decoded, err := r.client.send(ctx, methodOf(q), &mcp.ServerRequest[*rawParams]{Session: r.session, Params: &rawParams{json: r.params(q)}})
		if err != nil {
			return nil, err
		}
		return unwrapAnswer(decoded), nil
	}
}

func (r *request) canAsk(q core.Question) bool {
	switch capabilities := r.capabilities; {
	case r.protocol >= modernProtocol && (r.asked.Method == core.CompletePrompt || r.asked.Method == core.CompleteTemplate):
		return false // a completion cannot be resumed
	case r.protocol < modernProtocol && r.isUnstreamed: // the question would not leave before the result
		return false
	case !isForPerson(q): // the server has been offered only what the client has
		return true
	case capabilities == nil || capabilities.Elicitation == nil:
		return false
	case q.URL != "":
		return capabilities.Elicitation.URL != nil
	default: // to name neither mode is to offer forms
		return capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil
	}
}

func methodOf(q core.Question) string {
	if isForPerson(q) {
		return core.MethodElicit
	}
	return q.Method
}

// params returns the params of the request that puts a question to the client.
func (r *request) params(q core.Question) json.RawMessage {
	if !isForPerson(q) {
		return q.Params
	}
	params := &mcp.ElicitParams{Mode: "url", Message: q.Message, URL: q.URL}
	if q.URL == "" {
		form, _ := rawjson.Parse(q.Schema)
		if q.Method == core.MethodConfirm {
			form = form.With("type", rawjson.String("object"))
		}
		if form.Get("properties") == nil { // clients require this member
			form = form.With("properties", json.RawMessage("{}"))
		}
		params.Mode, params.RequestedSchema = "form", form.JSON()
	} else if r.protocol < modernProtocol {
		params.ElicitationID = rand.Text()
	}
	encoded, _ := rawjson.Marshal(params) // the core has read it
	return encoded
}

// pageRequired returns the error that has an older client open a page and call again, or nil if it cannot.
func (r *request) pageRequired(page *core.PageRequired) error {
	q := core.Question{Method: core.MethodElicit, Message: page.Message, URL: page.URL}
	if r.protocol >= modernProtocol || !r.canAsk(q) {
		return nil
	}
	data := rawjson.Object{{Name: "elicitations", Value: rawjson.Array([]json.RawMessage{r.params(q)})}}
	return &jsonrpc.Error{Code: mcp.CodeURLElicitationRequired, Message: page.Message, Data: data.JSON()}
}

// inputRequests returns questions as a 2026-07-28 client gets them.
func (r *request) inputRequests(questions map[string]core.Question) json.RawMessage {
	var requests rawjson.Object
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		q := questions[key]
		asked := rawjson.Object{{Name: "method", Value: rawjson.String(methodOf(q))}, {Name: "params", Value: r.params(q)}}
		requests = append(requests, rawjson.Member{Name: key, Value: asked.JSON()})
	}
	return requests.JSON()
}

// inputRequired returns the result that asks a 2026-07-28 client to answer, and call again.
func (r *request) inputRequired(s state, questions map[string]core.Question) (*rawResult, error) {
	sealed, err := r.seal(s)
	if err != nil {
		return nil, err
	}
	return &rawResult{members: rawjson.Object{
		{Name: "resultType", Value: rawjson.String("input_required")},
		{Name: "inputRequests", Value: r.inputRequests(questions)},
		{Name: "requestState", Value: rawjson.String(sealed)},
	}}, nil
}

// resume goes on with a call that asked for answers.
func (r *request) resume(ctx context.Context) (*rawResult, error) {
	s, err := r.unseal(r.state)
	switch {
	case errors.Is(err, errForeignState) || r.protocol < modernProtocol:
		return nil, invalidParams(errForeignState.Error())
	case err != nil:
		return r.fail(ctx, err)
	case s.Waiting != "":
		return r.resumeWaiting(ctx, s.Waiting)
	case s.isLate(): // a confirmation, before which nothing has run, is put again
		return r.start(ctx, state{})
	}
	answers := map[string]json.RawMessage{}
	maps.Copy(answers, r.answers)
	maps.Copy(answers, s.Pause.Answers)
	s.Pause.Answers = answers
	return r.start(ctx, s)
}
