package gateway

import (
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A ledger holds the requests on stdio that have yet to be answered.
type ledger struct {
	mu   sync.Mutex
	owed map[jsonrpc.ID]*debt
}

type debt struct {
	batch        *batch // or nil
	subscription bool   // its answer is its end
	cancelled    bool   // so it must get no answer
}

// A batch gathers the answers that leave as one line. 2025-03-26 requires that.
type batch struct {
	answers []json.RawMessage
	waiting int
}

// note records a message that has come, in a batch or else with nil. It returns false
// for a request whose id is in use.
func (l *ledger) note(msg jsonrpc.Message, in *batch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch req, ok := msg.(*jsonrpc.Request); {
	case !ok:
	case req.IsCall() && l.owed[req.ID] != nil:
		return false
	case req.IsCall():
		if l.owed == nil {
			l.owed = map[jsonrpc.ID]*debt{}
		}
		if l.owed[req.ID] = (&debt{batch: in, subscription: req.Method == methodListen}); in != nil {
			in.waiting++
		}
	case req.Method == methodCancelled:
		var params mcp.CancelledParams
		_ = json.Unmarshal(req.Params, &params) // without an id it cancels nothing
		if id, _ := jsonrpc.MakeID(params.RequestID); l.owed[id] != nil {
			l.owed[id].cancelled = true
		}
	}
	return true
}

// settle returns the line that an answer calls for now, or nil, and whether that line
// is the closing result of a subscription.
func (l *ledger) settle(response *jsonrpc.Response, answer json.RawMessage) (line json.RawMessage, endsSubscription bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.owed[response.ID]
	if d == nil {
		return answer, false
	}
	if delete(l.owed, response.ID); d.cancelled {
		answer = nil
	}
	if d.batch == nil {
		return answer, d.subscription && !d.cancelled && response.Error == nil
	}
	d.batch.waiting--
	d.batch.add(answer)
	return d.batch.line(), false // no revision has both batches and subscriptions
}

// owes reports whether the client still waits for an answer.
func (l *ledger) owes(countSubscriptions bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range l.owed {
		if !d.cancelled && (countSubscriptions || !d.subscription) {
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
