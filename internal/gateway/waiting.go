package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

const (
	// maxWaiting is how many calls of one client may wait for an answer.
	maxWaiting = 64
	// questionKey is the key of a waiting call's question in inputRequests.
	questionKey = "question"
)

// A question is a server's question that a running call waits on.
type question struct {
	core.Question
	answer chan json.RawMessage // has room for one
}

// await hands a question to the request that is following the call, and waits for its answer.
func (k *call) await(ctx context.Context, asked core.Question) (json.RawMessage, error) {
	q := &question{asked, make(chan json.RawMessage, 1)}
	select {
	case k.questions <- q:
	case <-k.done:
		return nil, fault.Cancelled
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// suspend leaves the call waiting, and returns the result that asks q. If the call
// cannot wait, suspend cancels the question and returns nil.
func (r *request) suspend(k *call, q *question) *rawResult {
	id := rand.Text()
	result, err := r.inputRequired(state{Waiting: id}, map[string]core.Question{questionKey: q.Question})
	if err == nil {
		err = r.client.waiting.add(id, k, q)
	}
	if err != nil {
		r.client.gateway.warn(fault.Wrap(err, fault.Config, "cancelled a question about "+q.Server))
		q.dismiss()
		return nil
	}
	return result
}

func (q *question) dismiss() { q.answer <- json.RawMessage(`{"action":"cancel"}`) }

func (r *request) resumeWaiting(ctx context.Context, id string) (*rawResult, error) {
	w := r.client.waiting.take(id)
	if w == nil {
		return r.fail(ctx, fault.AfterSend(fault.New(fault.Transport, "the call that asked this is not waiting here: it has been answered or has expired, "+
			"the gateway has been restarted, or it waits on another replica, which alone can go on with it")))
	}
	if answer := r.answers[questionKey]; answer != nil {
		w.question.answer <- answer
	} else if again := r.suspend(w.call, w.question); again != nil {
		return again, nil
	}
	return r.follow(ctx, w.call)
}

// waitingCalls holds a client's calls that wait for an answer.
type waitingCalls struct {
	mu   sync.Mutex
	byID map[string]*waitingCall
}

type waitingCall struct {
	call     *call
	question *question
	expiry   *time.Timer
}

func (w *waitingCalls) add(id string, k *call, q *question) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.byID) >= maxWaiting {
		return fault.New(fault.Capacity, "the client has %d questions unanswered", maxWaiting).WithHint("answer those, or wait for them to expire")
	}
	timeout := answerTimeout
	if q.Method == core.MethodConfirm {
		timeout = confirmTimeout
	}
	w.byID[id] = &waitingCall{k, q, time.AfterFunc(timeout, func() {
		if w.take(id) != nil {
			q.dismiss()
			k.cancel(nil)
		}
	})}
	return nil
}

// take removes a call and returns it, or nil.
func (w *waitingCalls) take(id string) *waitingCall {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.byID[id]
	if taken != nil {
		delete(w.byID, id)
		taken.expiry.Stop()
	}
	return taken
}
