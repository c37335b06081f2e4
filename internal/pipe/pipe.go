// Package pipe serves the Python package, which runs mcprt as its child and speaks lines of JSON
// with it. No credential is sent either way. wire.go has the protocol.
package pipe

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
)

// client is what the audit log calls the program.
const client = "python"

type server struct {
	core *core.Core
	out  *Output
	log  *slog.Logger

	// sessions has a session for each tool set by its id, and the program's own under 0. Only [server.accept] uses it.
	sessions map[uint64]*core.Session
	running  sync.WaitGroup
	cancels  sync.Map // by id, the context.CancelFunc of each request that is under way

	lastQuestion atomic.Uint64
	questions    sync.Map // by number, the channel for the answer to each open question
}

// Serve serves requests until in or ctx ends. It then cancels those under way, and ends the servers.
// It returns only a failure to do that. The program is sent any other error.
func Serve(ctx context.Context, in io.Reader, out *Output, opts core.Options) error {
	s := &server{out: out, log: opts.Logger, sessions: map[uint64]*core.Session{}}
	opts.Keep = func(string, string) bool { return true } // a notebook may leave its browser idle for hours
	opts.Yields = func(string) bool { return true }
	opts.Elicit = s.decline
	var err error
	s.core, err = core.Open(opts)
	if err != nil {
		out.fail(0, err)
		return nil
	}
	if err := s.read(ctx, in); err != nil && !errors.Is(err, io.EOF) {
		out.fail(0, err)
	}
	s.running.Wait() // first, so that the servers hear of each cancellation
	return s.core.Close()
}

// read returns an error if it can read no further request.
func (s *server) read(ctx context.Context, in io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines, ended := make(chan []byte), make(chan error, 1)
	go func() {
		for reader := bufio.NewReaderSize(in, 64<<10); ; {
			line, err := readLine(reader, maxRequest)
			if err != nil {
				ended <- err
				return
			}
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ended:
			return err
		case line := <-lines:
			switch req, err := parseRequest(line); {
			case err == nil:
				s.accept(ctx, req)
			case req.ID == 0:
				return err
			default:
				s.out.fail(req.ID, err)
			}
		}
	}
}

// accept does not block. So a request can be cancelled by the very next line.
func (s *server) accept(ctx context.Context, req request) {
	switch req.Method {
	case "cancel":
		if cancel, ok := s.cancels.Load(req.ID); ok {
			cancel.(context.CancelFunc)()
		}
	case "answer":
		s.answer(req)
	case "forget": // the id is a tool set's
		delete(s.sessions, req.ID)
	default:
		s.start(ctx, req)
	}
}

func (s *server) start(ctx context.Context, req request) {
	serve := methods[req.Method]
	if serve == nil {
		s.out.fail(req.ID, fault.New(fault.Usage, "there is no method named %q", fault.Excerpt(req.Method, 100)))
		return
	}
	c := &call{server: s, request: req, session: s.sessionFor(req)}
	ctx, cancel := context.WithCancel(ctx)
	s.cancels.Store(req.ID, cancel)
	s.running.Go(func() {
		defer cancel()
		value, err := serve(c, ctx)
		s.cancels.Delete(req.ID)
		if err != nil {
			s.out.fail(req.ID, err)
		} else {
			s.out.send(req.ID, member("value", value), member("notes", c.notes))
		}
	})
}

func (s *server) sessionFor(req request) *core.Session {
	var id uint64
	if req.Set != nil {
		id = req.Set.ID
	}
	if s.sessions[id] == nil {
		s.sessions[id] = req.Set.derive(s.core.Session().ForProgram(client, req.Session))
	}
	return s.sessions[id]
}
