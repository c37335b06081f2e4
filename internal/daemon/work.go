package daemon

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// work reads a job, does it, and sends its outcome. If the job cannot be read whole,
// its caller has given up, and nothing runs.
func (s *server) work(conn *net.UnixConn, reader *bufio.Reader) {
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
		out, err = run(ctx, session, screen)
	}
	last := event{Done: true, HasOutput: out != nil}
	if err != nil {
		last.Failure = fault.From(err, fault.Usage)
	}
	return last, out
}
