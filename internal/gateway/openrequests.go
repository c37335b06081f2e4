package gateway

import (
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// openRequests holds the requests on stdio that have yet to be answered.
type openRequests struct {
	mu   sync.Mutex
	byID map[jsonrpc.ID]*openRequest
}

type openRequest struct {
	batch        *batch // or nil
	subscription bool   // its answer ends the subscription
	cancelled    bool   // so it must get no answer
}

// A batch gathers the answers that leave as one line. 2025-03-26 requires that.
type batch struct {
	answers []json.RawMessage
	waiting int
}

// note records a message that has arrived. in is its batch, or nil. It returns false
// for a request whose id is in use.
func (o *openRequests) note(msg jsonrpc.Message, in *batch) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch req, ok := msg.(*jsonrpc.Request); {
	case !ok:
	case req.IsCall() && o.byID[req.ID] != nil:
		return false
	case req.IsCall():
		if o.byID == nil {
			o.byID = map[jsonrpc.ID]*openRequest{}
		}
		o.byID[req.ID] = &openRequest{batch: in, subscription: req.Method == methodListen}
		if in != nil {
			in.waiting++
		}
	case req.Method == methodCancelled:
		var params mcp.CancelledParams
		_ = json.Unmarshal(req.Params, &params) // without an id it cancels nothing
		if id, _ := jsonrpc.MakeID(params.RequestID); o.byID[id] != nil {
			o.byID[id].cancelled = true
		}
	}
	return true
}

// noteUnwanted records a request whose answer the client must not get.
func (o *openRequests) noteUnwanted(req *jsonrpc.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byID[req.ID] = &openRequest{cancelled: true} // another request has been noted, so there is a map
}

// finish removes the request that response answers. It returns the line to write now,
// or nil, and whether that line ends a subscription.
func (o *openRequests) finish(response *jsonrpc.Response, answer json.RawMessage) (line json.RawMessage, endsSubscription bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	open := o.byID[response.ID]
	if open == nil {
		return answer, false
	}
	delete(o.byID, response.ID)
	if open.cancelled {
		answer = nil
	}
	if open.batch == nil {
		return answer, open.subscription && !open.cancelled && response.Error == nil
	}
	open.batch.waiting--
	open.batch.add(answer)
	return open.batch.line(), false // no revision has both batches and subscriptions
}

// anyWaiting reports whether the client still waits for an answer.
func (o *openRequests) anyWaiting(countSubscriptions bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, open := range o.byID {
		if !open.cancelled && (countSubscriptions || !open.subscription) {
			return true
		}
	}
	return false
}

// add ignores nil.
func (b *batch) add(answer json.RawMessage) {
	if answer != nil {
		b.answers = append(b.answers, answer)
	}
}

// line returns the answers once all are there, or nil.
func (b *batch) line() json.RawMessage {
	if b.waiting > 0 || len(b.answers) == 0 {
		return nil
	}
	return rawjson.Array(b.answers)
}
