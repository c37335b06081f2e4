package script

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
)

// grace is how long the calls under way get to finish once a script has failed. To
// cancel a call is to lose the knowledge of whether it ran.
const grace = 2 * time.Second

// A call is one request of a script's.
type call struct {
	id    int
	label string // "" if it runs no tool
	size  int64
	do    func(context.Context) (Value, error)

	value   Value
	err     error
	outcome outcome
}

// An outcome is what is known of whether a tool ran.
type outcome string

const (
	notSent outcome = ""
	ran     outcome = "ran"
	failed  outcome = "failed"
	unknown outcome = "may have run"
)

// forget drops all of a finished call but what is needed to account for it.
func (c *call) forget() { c.do, c.value, c.err = nil, Value{}, nil }

// calls are those of one run, whose goroutine alone uses them. A finished call
// keeps its place until it is collected, which bounds what the host holds.
type calls struct {
	ctx      context.Context
	cancel   context.CancelFunc
	all      []*call
	started  int // how many of all, since they start in order
	active   int
	most     int
	held     int64 // bytes of the requests that have yet to be collected
	finished chan *call
}

func newCalls(ctx context.Context, atOnce int) *calls {
	cs := &calls{most: atOnce, finished: make(chan *call)}
	cs.ctx, cs.cancel = context.WithCancel(ctx)
	return cs
}

// add starts a call, or queues it, and returns its id.
func (cs *calls) add(label string, size int, do func(context.Context) (Value, error)) int {
	c := &call{id: len(cs.all) + 1, label: label, size: int64(size), do: do}
	cs.all, cs.held = append(cs.all, c), cs.held+c.size
	cs.startQueued()
	return c.id
}

func (cs *calls) startQueued() {
	for ; cs.active < cs.most && cs.started < len(cs.all); cs.started++ {
		c := cs.all[cs.started]
		cs.active++
		go func() {
			c.value, c.err = c.do(cs.ctx)
			c.outcome = outcomeOf(c.err)
			cs.finished <- c
		}()
	}
}

func outcomeOf(err error) outcome {
	if err == nil {
		return ran
	}
	switch e := fault.From(err, fault.Transport); {
	case !e.MayHaveRun:
		return notSent
	case e.Kind == fault.ToolError:
		return failed
	}
	return unknown
}

// next collects a finished call, or returns nil. The place that it frees is filled
// only when the script asks again, so nothing more is sent if the script fails on it.
func (cs *calls) next(ctx context.Context, timeout <-chan time.Time) *call {
	cs.startQueued()
	select {
	case c := <-cs.finished:
		cs.active, cs.held = cs.active-1, cs.held-c.size
		return c
	case <-timeout:
	case <-ctx.Done():
	}
	return nil
}

// end drops the queue, and returns once no call is under way.
func (cs *calls) end() {
	defer cs.cancel()
	defer time.AfterFunc(grace, cs.cancel).Stop()
	for ; cs.active > 0; cs.active-- {
		<-cs.finished
	}
}

// account adds what had run to a failure, as its last line. The lines that the
// script may have written are indented, so that none can pass for that one.
func (cs *calls) account(failure *fault.Error) *fault.Error {
	const mostListed = 20
	var kinds []string
	counts := map[string]int{}
	for _, c := range cs.all {
		kind := c.label
		switch {
		case c.label == "" || c.outcome == notSent:
			continue
		case c.outcome != ran:
			kind += " (" + string(c.outcome) + ")"
		}
		if counts[kind]++; counts[kind] == 1 {
			kinds = append(kinds, kind)
		}
	}
	e := *failure
	e.Message = strings.Join(strings.FieldsFunc(e.Message, isLineEnd), "\n  ")
	if len(kinds) == 0 {
		e.Message += "\nno call had run"
		return &e
	}
	listed := slices.Clone(kinds[:min(len(kinds), mostListed)])
	for i, kind := range listed {
		if counts[kind] > 1 {
			listed[i] = fmt.Sprintf("%d × %s", counts[kind], kind)
		}
	}
	if more := len(kinds) - len(listed); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more in the audit log", more))
	}
	e.Message += "\ncalls that had run: " + strings.Join(listed, ", ")
	return fault.AfterSend(&e)
}

func isLineEnd(r rune) bool { return strings.ContainsRune("\n\r\v\f\u0085\u2028\u2029", r) }
