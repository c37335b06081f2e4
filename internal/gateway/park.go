package gateway

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

const (
	// maxParked is for each client.
	maxParked = 64
	// parkedKey names a parked call's one question.
	parkedKey = "question"
)

// A question is one that a live call waits on.
type question struct {
	core.Question
	answer chan *mcp.ElicitResult // has room for one
}

// await hands a question to whichever request attends the call, and waits for its answer.
func (k *call) await(ctx context.Context, asked core.Question) (*mcp.ElicitResult, error) {
	q := &question{asked, make(chan *mcp.ElicitResult, 1)}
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

// park returns the result that asks q. If the call cannot be parked, it cancels the
// question and returns nil.
func (r *request) park(k *call, q *question) *rawResult {
	id := rand.Text()
	result, err := r.inputRequired(state{Parked: id}, map[string]core.Question{parkedKey: q.Question})
	if err == nil {
		err = r.client.parked.add(id, k, q)
	}
	if err != nil {
		r.client.gateway.warn(fault.Wrap(err, fault.Config, "cancelled a question from "+q.Server))
		q.dismiss()
		return nil
	}
	return result
}

func (q *question) dismiss() { q.answer <- &mcp.ElicitResult{Action: "cancel"} }

func (r *request) unpark(ctx context.Context, id string) (*rawResult, error) {
	p := r.client.parked.take(id)
	if p == nil {
		return r.fail(ctx, fault.AfterSend(fault.New(fault.Transport, "the call that asked this is not waiting here: it has been answered, "+
			"the gateway has been restarted, or it waits on another replica, which alone can go on with it")))
	}
	if answer, ok := r.Params.InputResponses[parkedKey].(*mcp.ElicitResult); ok {
		p.question.answer <- answer
	} else if again := r.park(p.call, p.question); again != nil {
		return again, nil
	}
	return r.attend(ctx, p.call)
}

// parking holds a client's calls that wait for an answer.
type parking struct {
	mu   sync.Mutex
	byID map[string]*parked
}

type parked struct {
	call     *call
	question *question
	expiry   *time.Timer
}

func (p *parking) add(id string, k *call, q *question) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.byID) >= maxParked {
		return fault.New(fault.Capacity, "the client has %d questions unanswered", maxParked).WithHint("answer those, or wait for them to expire")
	}
	if p.byID == nil {
		p.byID = map[string]*parked{}
	}
	p.byID[id] = &parked{k, q, time.AfterFunc(answerTimeout, func() {
		if p.take(id) != nil {
			q.dismiss()
			k.cancel(nil)
		}
	})}
	return nil
}

// take removes a call and returns it, or nil.
func (p *parking) take(id string) *parked {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.byID[id]
	if taken != nil {
		delete(p.byID, id)
		taken.expiry.Stop()
	}
	return taken
}
