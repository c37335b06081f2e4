package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"net/url"
	"path"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file gives an older server its roots. Such a server asks for them when it likes, and
// keeps them for the whole session. A 2026-07-28 server asks within a call, as for any question.

const (
	// rootsWait is how long a server gets to ask for roots, once it has reason to.
	rootsWait = time.Second
	// A server gets some time to apply its roots, since nothing says when it has.
	leastSettling, mostSettling = 100 * time.Millisecond, 2 * time.Second
)

// settlingAfter gives a server that was slow to connect, as on a busy machine, more time for its roots.
func settlingAfter(connecting time.Duration) time.Duration {
	return min(max(connecting/5, leastSettling), mostSettling)
}

var noRoots = json.RawMessage(`{"roots":[]}`)

// givenRoots is what one session's server has been told of its roots.
type givenRoots struct {
	started  sync.Once
	settling time.Duration

	mu     sync.Mutex
	asked  bool            // the server has asked, so it has a use for roots
	told   json.RawMessage // the last answer that it was sent, or nil
	toldAt time.Time
	// announced are the roots of the last change that the server was notified of.
	announced json.RawMessage
}

func (r *givenRoots) noteRequest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = true
}

func (r *givenRoots) noteAnswer(roots json.RawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.told, r.toldAt = roots, time.Now()
}

// holds reports whether a condition on r is true.
func (r *givenRoots) holds(condition func() bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return condition()
}

// await polls until a condition on r is true, and reports false if ctx ends first.
func (r *givenRoots) await(ctx context.Context, condition func() bool) bool {
	for !r.holds(condition) {
		if !deadline.Sleep(ctx, 2*time.Millisecond) {
			return false
		}
	}
	return true
}

// entryRoots returns the roots that the server's entry sets, or nil.
func (c *Client) entryRoots() json.RawMessage {
	if c.endpoint.Roots == nil {
		return nil
	}
	var result struct {
		Roots []mcp.Root `json:"roots"`
	}
	for _, root := range c.endpoint.Roots {
		name, _ := url.PathUnescape(path.Base(root)) // a root needs no name
		result.Roots = append(result.Roots, mcp.Root{URI: root, Name: name})
	}
	roots, _ := rawjson.Marshal(result) // plain fields always encode
	return roots
}

// knownRoots returns the roots of a call, or nil if its caller must be asked.
func (op *operation) knownRoots() json.RawMessage {
	if roots := op.client.entryRoots(); roots != nil {
		return roots
	}
	return op.from.Program.Roots
}

// rootsForServer answers the server's request for roots. calls are the calls under way.
func (in *inbox) rootsForServer(ctx context.Context, calls []*operation) json.RawMessage {
	c := in.session.client
	if c.endpoint.Roots != nil {
		return c.entryRoots()
	}
	if roots := c.tenancy.roots(); roots != nil {
		return roots
	}
	var programs []Program
	for _, op := range calls {
		roots, problem := answerFor(ctx, MethodListRoots, nil, op)
		if problem != nil || len(programs) > 0 && !bytes.Equal(roots, programs[0].Roots) {
			return noRoots // no call may run under another's roots
		}
		programs = append(programs, Program{op.from.Program.ID, roots})
	}
	if last := c.lastProgram.Load(); len(calls) == 0 && last != nil {
		programs = append(programs, *last)
	}
	for _, p := range programs {
		c.tenancy.admit(p)
	}
	if roots := c.tenancy.roots(); roots != nil {
		return roots
	}
	return noRoots
}

// giveRoots returns once the server has the roots of the call, if it has a use for them.
// If the server has another program's, the call moves to a session with its own.
func (op *operation) giveRoots() *failure {
	c, s := op.client, op.session
	r := &s.inbox.roots
	if !c.abilities.Roots || s.modern() {
		return nil
	}
	r.started.Do(op.awaitRootsRequest)
	hasAsked := r.holds(func() bool { return r.asked })
	if !hasAsked && c.tenancy.roots() == nil {
		return nil
	}
	roots, problem := answerFor(op, MethodListRoots, nil, op)
	if problem != nil {
		return &failure{Error: problem}
	}
	if !c.tenancy.admit(Program{op.from.Program.ID, roots}) {
		return op.moveTo(c.forRoots(roots))
	} else if !hasAsked {
		return nil
	}
	isChange := false
	isAnswered := r.await(op, func() bool {
		if r.told != nil {
			isChange, r.announced = !bytes.Equal(r.told, roots) && !bytes.Equal(r.announced, roots), roots
		}
		return r.told != nil
	})
	if !isAnswered {
		return &failure{Error: fault.Interrupted(op)}
	}
	return op.awaitRootsTaken(roots, isChange)
}

// moveTo goes on with a session of another client, which has the call's roots.
func (op *operation) moveTo(other *Client) *failure {
	resume := op.Pause() // to connect has a timeout of its own
	s, failed := other.acquire(op, op.from.Lease)
	resume()
	if failed != nil {
		return failed
	}
	op.session.release()
	from := *op.from
	from.Program.Roots = other.tenancy.roots()
	op.client, op.session, op.from = other, s, &from
	return op.giveRoots()
}

// awaitRootsRequest gives a new session's server the time to ask for its roots. A server that asks
// as soon as it is initialized has done so when it answers a ping, or soon after. If the entry has
// roots, the user expects the server to want them, so it gets longer.
func (op *operation) awaitRootsRequest() {
	s := op.session
	wait := rootsWait + s.inbox.roots.settling
	if op.client.endpoint.Roots == nil {
		pinging, cancel := context.WithDeadline(op, s.inbox.opened.Add(rootsWait))
		defer cancel()
		_ = s.sdk.Ping(pinging, nil) // any answer will do
		wait = s.inbox.roots.settling
	}
	ctx, cancel := context.WithDeadline(op, s.inbox.opened.Add(wait))
	defer cancel()
	s.inbox.roots.await(ctx, func() bool { return s.inbox.roots.asked })
}

// awaitRootsTaken waits for the server to take the roots, after telling it of any change.
func (op *operation) awaitRootsTaken(roots json.RawMessage, isChange bool) *failure {
	s := op.session
	r := &s.inbox.roots
	ctx, cancel := context.WithTimeout(op, rootsWait)
	defer cancel()
	if isChange {
		_ = s.notify(ctx, "notifications/roots/list_changed", nil) // the wait shows whether it has arrived
	}
	var toldAt time.Time
	switch {
	case r.await(ctx, func() bool { toldAt = r.toldAt; return bytes.Equal(r.told, roots) }):
		if left := r.settling - time.Since(toldAt); left > 0 {
			_ = s.sdk.Ping(ctx, nil) // the server has then read the roots
			deadline.Sleep(op, left)
		}
	case op.Err() != nil:
	case !s.ranTool.Load(): // it asks only when it starts, and has no state to lose
		return &failure{Error: fault.New(fault.Transport, "the server does not take new roots"), sessionLost: true}
	default: // it would ignore the change if it were reached directly too
		r.noteAnswer(roots)
	}
	return nil
}
