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

// maxBacklog bounds the events that wait for a caller who is not reading. Further logs and
// progress are dropped, since to wait would block connections that other callers share.
const maxBacklog = 4096

// A caller is the daemon's side of one job.
type caller struct {
	request
	events   chan *event
	finished chan struct{} // closed when the job has its outcome
	muted    atomic.Bool
	servers  sync.Map // the names of the servers that the job uses

	lastID    atomic.Int64
	questions sync.Map // by id, the channel for each open question's reply
}

// forward sends the events, until the job has finished and none is left.
func (c *caller) forward(send func(*event)) {
	for {
		select {
		case e := <-c.events:
			send(e)
			if e.Console != nil {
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
		if waiting, open := c.questions.LoadAndDelete(r.ID); open {
			waiting.(chan reply) <- r
		}
	}
}

// offer queues an event if there is room.
func (c *caller) offer(e *event) {
	select {
	case c.events <- e:
	default:
	}
}

// screen returns a Screen that sends to the caller.
func (c *caller) screen(ctx context.Context) (screen Screen) {
	if c.ShowsProgress {
		screen.Progress = func(done, total float64, message string) { c.offer(&event{Progress: &progress{done, total, message}}) }
	}
	if c.ShowsConsole {
		screen.Console = func(text string) { c.print(ctx, text) }
	}
	if c.CanAsk {
		screen.Ask = c.ask
	}
	return screen
}

// print blocks until text is sent. So text is never dropped, and never fills the queue.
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
	id, answered := int(c.lastID.Add(1)), make(chan reply, 1)
	c.questions.Store(id, answered)
	select {
	case c.events <- &event{ID: id, Question: &question}:
		defer c.offer(&event{ID: id}) // withdraws the question, as the end of the job also does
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
