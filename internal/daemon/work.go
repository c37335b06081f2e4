package daemon

import (
	"bufio"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// work reads a job, does it, and sends its outcome. If the job cannot be read whole,
// its caller has given up, and nothing runs.
func (s *server) work(conn socket, reader *bufio.Reader) {
	decoder := gob.NewDecoder(reader)
	req, run, err := s.read(decoder)
	if err != nil {
		s.log.Warn("cannot read a request", "reason", err)
		return
	}
	_ = conn.SetDeadline(time.Time{})
	s.countJob(1)
	defer s.countJob(-1)

	began := time.Now()
	c := &caller{request: req, events: make(chan *event, maxBacklog), finished: make(chan struct{})}
	ctx, cancel := context.WithCancel(s.jobs)
	defer cancel()
	go c.listen(decoder, cancel) // it ends with the connection

	var last event
	var out any
	go func() {
		defer close(c.finished)
		last, out = s.do(ctx, c, run)
	}()
	writer := bufio.NewWriter(conn)
	encoder := gob.NewEncoder(writer)
	c.forward(func(e *event) {
		if encoder.Encode(e) == nil {
			_ = writer.Flush() // listen notices a caller who has gone
		}
	})
	err = encoder.Encode(last)
	if err == nil && last.HasOutput {
		err = encoder.Encode(out)
	}
	if err == nil {
		err = writer.Flush()
	}

	outcome := "ok"
	if last.Failure != nil {
		outcome = string(last.Failure.Kind)
	}
	s.log.Info("served", "job", req.Job, "outcome", outcome, "took", time.Since(began))
	if err != nil {
		s.log.Warn("cannot send the outcome", "job", req.Job, "reason", err)
	}
}

func (s *server) read(decoder *gob.Decoder) (req request, _ task, _ error) {
	if err := decoder.Decode(&req); err != nil {
		return req, nil, err
	}
	i := slices.IndexFunc(s.opts.Jobs, func(job Handler) bool { return job.name() == req.Job })
	if i < 0 {
		return req, nil, fmt.Errorf("there is no job named %q", req.Job)
	}
	run, err := s.opts.Jobs[i].read(decoder)
	return req, run, err
}

// do runs a task in its caller's workspace, and returns the last event and any output.
func (s *server) do(ctx context.Context, c *caller, run task) (event, any) {
	if c.ConfigFile != "" && stampOf(c.ConfigFile) != c.ConfigStamp {
		return event{Done: true, Refused: true, Failure: fault.New(fault.Config, "the daemon cannot read %s", c.ConfigFile).
			WithHint("give --config the path of an ordinary file")}, nil
	}
	if storageOf(s.home, c.ConfigFile, c.Environ) != s.storage {
		return event{Done: true, Refused: true, Failure: fault.New(fault.Config, "the daemon was started with another database, or other encryption keys").
			WithHint("to replace it, run: mcprt daemon stop && mcprt daemon start")}, nil
	}
	s.callers.Store(c, true)
	defer s.callers.Delete(c)

	c.muted.Store(c.Warned)
	screen := c.screen(ctx)
	session, leave, err := s.core.Session().At(core.Origin{
		WorkDir: c.WorkDir, ConfigFile: c.ConfigFile, Logger: slog.New(&relay{to: c.logOwn}), Ask: screen.Ask,
		Environ: append([]string{}, c.Environ...), // nil would mean the daemon's
	})
	c.muted.Store(false)
	var out any
	if err == nil {
		defer leave()
		out, err = run(ctx, session.ForCommand(), screen)
	}
	last := event{Done: true, HasOutput: out != nil}
	if err != nil {
		last.Failure = fault.From(err, fault.Usage)
	}
	return last, out
}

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
