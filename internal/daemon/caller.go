package daemon

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// maxBacklog bounds the events that wait for a caller who is not reading. Logs and
// progress past it are dropped, since they come from connections that others use too.
const maxBacklog = 4096

// A caller is the daemon's side of one job.
type caller struct {
	request
	events   chan *event
	finished chan struct{} // closed when the job has its outcome
	muted    atomic.Bool
	servers  sync.Map // the names of those that the job uses

	mu        sync.Mutex
	lastID    int
	questions map[int]chan reply
}

func newCaller(req request) *caller {
	return &caller{request: req, events: make(chan *event, maxBacklog), finished: make(chan struct{}), questions: map[int]chan reply{}}
}

// forward sends the events, until the job has finished and none is left.
func (c *caller) forward(send func(*event)) {
	for {
		select {
		case e := <-c.events:
			if send(e); e.Console != nil {
				close(e.Console.sent)
			}
		case <-c.finished:
			for range len(c.events) {
				send(<-c.events)
			}
			return
		}
	}
}

// listen reads the replies. A caller who hangs up, or dies, cancels the job.
func (c *caller) listen(decoder *gob.Decoder, cancel context.CancelFunc) {
	defer cancel()
	for {
		var r reply
		if decoder.Decode(&r) != nil || r.Cancel {
			return
		}
		c.mu.Lock()
		if waiting := c.questions[r.ID]; waiting != nil {
			waiting <- r
			delete(c.questions, r.ID)
		}
		c.mu.Unlock()
	}
}

// offer queues an event if there is room.
func (c *caller) offer(e *event) {
	select {
	case c.events <- e:
	default:
	}
}

// screen returns the caller's, for the job that has ctx.
func (c *caller) screen(ctx context.Context) (screen Screen) {
	if c.ShowsProgress {
		screen.Progress = func(done, total float64, message string) { c.offer(&event{Progress: &progress{done, total, message}}) }
	}
	if c.ShowsConsole {
		screen.Console = func(text string) { c.print(ctx, text) }
	}
	if c.CanAsk {
		screen.ask = c.ask
	}
	return screen
}

// print holds the job up, as a full pipe would, so its text is never dropped and
// crowds no warning out.
func (c *caller) print(ctx context.Context, text string) {
	line := &console{text, make(chan struct{})}
	select {
	case c.events <- &event{Console: line}:
	case <-ctx.Done():
	}
	select {
	case <-line.sent:
	case <-ctx.Done():
	}
}

var errDismissed = errors.New("the question was not answered")

// ask puts a server's question to the caller's user.
func (c *caller) ask(ctx context.Context, question core.Question) (json.RawMessage, error) {
	answered := make(chan reply, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.questions[id] = answered
	c.mu.Unlock()
	select {
	case c.events <- &event{ID: id, Question: &question}:
		defer c.offer(&event{ID: id}) // failing that, the end of the job withdraws it
	case <-ctx.Done():
		return nil, errDismissed
	}
	select {
	case r := <-answered:
		if r.Declined {
			return nil, fault.Denied
		} else if !r.Dismissed {
			return r.Content, nil
		}
	case <-ctx.Done():
	case <-c.finished:
	}
	return nil, errDismissed
}
