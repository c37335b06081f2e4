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
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// This file gives an older server its roots. Such a server asks for them when it likes, and
// keeps them for the whole session. A 2026-07-28 server asks within a call, as for any question.

const (
	// rootsWait is how long a server gets to ask for roots, once it has reason to.
	rootsWait = time.Second
	// rootsSettling is how long a server gets to apply its roots. Nothing says when it has.
	rootsSettling = 100 * time.Millisecond
)

var noRoots = json.RawMessage(`{"roots":[]}`)

// givenRoots is what one session's server has been told of its roots.
type givenRoots struct {
	started sync.Once

	mu       sync.Mutex
	asked    bool            // the server has asked, so it has a use for roots
	told     json.RawMessage // the last answer that it was sent, or nil
	toldAt   time.Time
	expected json.RawMessage // the roots of the calls that are under way, or that last were
	calls    int
}

func (r *givenRoots) noteRequest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = true
}

func (r *givenRoots) noteCallEnded() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls--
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
		if !sleep(ctx, 2*time.Millisecond) {
			return false
		}
	}
	return true
}

// noteRoots remembers a caller's roots, for a server that asks while no call is under way.
func (c *Client) noteRoots(roots json.RawMessage) {
	if roots != nil {
		c.roots.Store(&roots)
	}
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
	return op.from.Roots
}

// rootsForServer answers the server's request for roots. calls are the calls under way.
func (in *inbox) rootsForServer(ctx context.Context, calls []*operation) json.RawMessage {
	c, r := in.session.client, &in.roots
	r.mu.Lock()
	expected := r.expected
	r.mu.Unlock()
	switch last := c.roots.Load(); {
	case c.endpoint.Roots != nil:
		return c.entryRoots()
	case expected != nil:
		return expected
	case len(calls) > 0:
		if roots, problem := answerFor(ctx, MethodListRoots, nil, calls...); problem == nil {
			return roots
		}
	case last != nil:
		return *last
	}
	return noRoots
}

// giveRoots returns once the server has the roots of the call, if it has a use for them.
// No call with other roots is sent until done is called.
func (op *operation) giveRoots() (done func(), _ *failure) {
	s := op.session
	r := &s.inbox.roots
	if !op.client.abilities.Roots || s.modern() {
		return func() {}, nil
	}
	r.started.Do(op.awaitRootsRequest)
	if !r.holds(func() bool { return r.asked }) {
		return func() {}, nil
	}
	roots, problem := answerFor(op, MethodListRoots, nil, op)
	if problem != nil {
		return nil, &failure{Error: problem}
	}
	op.client.noteRoots(roots)
	isChange := false
	entered := r.await(op, func() bool {
		if r.told == nil || r.calls > 0 && !bytes.Equal(r.expected, roots) {
			return false
		}
		isChange = !bytes.Equal(r.told, roots) && !bytes.Equal(r.expected, roots)
		r.expected = roots
		r.calls++
		return true
	})
	if !entered {
		return nil, &failure{Error: fault.Interrupted(op)}
	}
	if failed := op.awaitRootsTaken(roots, isChange); failed != nil {
		r.noteCallEnded()
		return nil, failed
	}
	return r.noteCallEnded, nil
}

// awaitRootsRequest gives a new session's server the time to ask for its roots. A server that asks
// as soon as it is initialized has done so when it answers a ping, or soon after. If the entry has
// roots, the user expects the server to want them, so it gets longer.
func (op *operation) awaitRootsRequest() {
	s, wait := op.session, rootsWait
	if op.client.endpoint.Roots == nil {
		pinging, cancel := context.WithDeadline(op, s.inbox.opened.Add(rootsWait))
		defer cancel()
		_ = s.sdk.Ping(pinging, nil) // any answer will do
		wait = rootsSettling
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
		if left := rootsSettling - time.Since(toldAt); left > 0 {
			_ = s.sdk.Ping(ctx, nil) // the server has then read the roots
			sleep(op, left)
		}
	case op.Err() != nil:
	case !s.ranTool.Load(): // it asks only when it starts, and has no state to lose
		return &failure{Error: fault.New(fault.Transport, "the server does not take new roots"), sessionLost: true}
	default: // it would ignore the change if it were reached directly too
		r.noteAnswer(roots)
	}
	return nil
}
