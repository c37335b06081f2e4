package host

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// Requests holds the requests of one run of a module or a script. It records which tools
// ran, since the sandboxed code cannot be trusted to say. Only the run's goroutine calls its methods.
//
// A request that is started is pending until it is collected or cancelled. A finished
// request still counts towards atOnce until then, which bounds what the host holds.
type Requests struct {
	host   Host
	atOnce int

	lastID  int
	pending map[int]*Pending
	queue   []*Pending // pending, and waiting for their turn
	running sync.WaitGroup
	wake    chan struct{} // signalled when a request finishes

	mu       sync.Mutex     // guards the rest, which the goroutines of started requests write
	finished []*Pending     // in the order in which they finished
	sent     [][]fault.Call // for each request in turn, its tool calls; an operation makes several
	notices  []string
	held     int64 // see Held
	grown    int   // see Grown
}

// A Pending is a request that was started. It has its Result or Err once it is collected.
type Pending struct {
	Request
	ID     int
	Result Result
	Err    error

	send   func()
	cancel context.CancelFunc
}

// NewRequests returns the requests of a run that may have atOnce of them under way.
// The caller must call [Requests.End].
func NewRequests(host Host, atOnce int) *Requests {
	return &Requests{host: host, atOnce: atOnce, pending: map[int]*Pending{}, wake: make(chan struct{}, 1)}
}

// Do makes a request, and waits for its result.
func (rs *Requests) Do(ctx context.Context, req Request) (Result, error) {
	return rs.send(ctx, req, rs.register(req))
}

// register counts a request's memory, and returns its index in rs.sent.
func (rs *Requests) register(req Request) int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.held += req.Size
	rs.sent = append(rs.sent, nil)
	return len(rs.sent) - 1
}

// send has the host serve a request, and records what came of it.
func (rs *Requests) send(ctx context.Context, req Request, index int) (Result, error) {
	result, err := rs.host.Do(ctx, req)
	var sent []fault.Call
	if err != nil { // the error of an operation that failed half way names the calls that it made
		failure := fault.From(err, fault.Transport)
		sent = fault.Calls(failure)
		rs.Notice(fault.Notices(failure)...)
	}
	call := fault.Call{Server: req.Server, Tool: req.Name, Outcome: fault.OutcomeOf(err)}
	if renamer, ok := rs.host.(Renamer); ok {
		call.Server = renamer.ServerName(req.Server)
	}
	if result.Failed {
		call.Outcome = fault.Failed
	}
	if req.Method == CallTool && call.Outcome != fault.NotSent && !slices.Contains(sent, call) { // a tool that was passed through is among those
		sent = append([]fault.Call{call}, sent...)
	}
	rs.Notice(result.Notices...)

	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.sent[index], rs.held, rs.grown = sent, rs.held-req.Size, max(rs.grown, result.Grown)
	return result, err
}

// Start makes a request without waiting, and returns its id. Past the limit, the request
// waits for its turn. Whoever collects or cancels the request must release its lease.
func (rs *Requests) Start(ctx context.Context, req Request) int {
	rs.lastID++
	p, index := &Pending{Request: req, ID: rs.lastID}, rs.register(req)
	ctx, p.cancel = context.WithCancel(ctx)
	p.send = func() {
		p.Result, p.Err = rs.send(ctx, p.Request, index)
		p.Arguments = nil // they no longer count as held
		rs.mu.Lock()
		rs.finished = append(rs.finished, p)
		rs.mu.Unlock()
		select {
		case rs.wake <- struct{}{}:
		default:
		}
	}
	rs.pending[p.ID], rs.queue = p, append(rs.queue, p)
	rs.startQueued()
	return p.ID
}

func (rs *Requests) startQueued() {
	for len(rs.queue) > 0 && len(rs.pending)-len(rs.queue) < rs.atOnce {
		rs.running.Go(rs.queue[0].send)
		rs.queue[0], rs.queue = nil, rs.queue[1:]
	}
}

// Collect waits for the first request to finish of those with the given ids, or of all if
// ids is nil. It returns nil if timeout fires or ctx ends first. The turn that it frees is
// given out at the next Start or Collect, so nothing more is sent if the run fails on the result.
func (rs *Requests) Collect(ctx context.Context, ids []int, timeout <-chan time.Time) *Pending {
	rs.startQueued()
	for {
		if p := rs.firstFinished(ids); p != nil {
			return rs.Remove(p.ID)
		}
		select {
		case <-rs.wake:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (rs *Requests) firstFinished(ids []int) *Pending {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.dropUnwanted()
	if i := slices.IndexFunc(rs.finished, func(p *Pending) bool { return ids == nil || slices.Contains(ids, p.ID) }); i >= 0 {
		return rs.finished[i]
	}
	return nil
}

// dropUnwanted frees the results that have been collected or cancelled. rs.mu is held.
func (rs *Requests) dropUnwanted() {
	rs.finished = slices.DeleteFunc(rs.finished, func(p *Pending) bool { return !rs.IsPending(p.ID) })
}

// Remove returns a pending request, or nil, and cancels it if it is still under way. It must
// not be given a request that is waiting for its turn.
func (rs *Requests) Remove(id int) *Pending {
	p := rs.pending[id]
	if p != nil {
		p.cancel()
		delete(rs.pending, id)
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.dropUnwanted()
	return p
}

// IsPending reports whether a request has yet to be collected or cancelled.
func (rs *Requests) IsPending(id int) bool { return rs.pending[id] != nil }

// CountPending returns how many requests are pending.
func (rs *Requests) CountPending() int { return len(rs.pending) }

// Held returns the sum of the sizes of the requests that have no result yet.
func (rs *Requests) Held() int64 {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.held
}

// Grown returns the most bytes that scrubbing has added to one result. A size limit is for one result.
func (rs *Requests) Grown() int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.grown
}

// Notice adds to what the run's caller must be told.
func (rs *Requests) Notice(notices ...string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, notice := range notices {
		if !slices.Contains(rs.notices, notice) {
			rs.notices = append(rs.notices, notice)
		}
	}
}

// End gives the requests under way some time to finish, and then cancels them. Those that
// wait for their turn are never sent. It returns the calls that were sent, and the notices.
func (rs *Requests) End(grace time.Duration) (sent []fault.Call, notices []string) {
	if len(rs.pending) > 0 {
		cancelAll := time.AfterFunc(grace, func() {
			for _, p := range rs.pending {
				p.cancel()
			}
		})
		defer cancelAll.Stop()
	}
	rs.running.Wait()
	for _, p := range rs.pending {
		p.cancel()
		p.Lease.Release()
	}
	return slices.Concat(rs.sent...), rs.notices
}
