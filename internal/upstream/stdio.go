package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

const (
	// settleTime is how far apart the signs of a session's end may be. The signs are
	// a child's exit, the end of each of its outputs, and a write that fails.
	settleTime = 500 * time.Millisecond
	// stderrLines is how much of a child's standard error a failure shows.
	stderrLines = 10

	emptyFolderHint = `it starts in an empty folder; if it needs files from another, name that as its cwd, or set cwd = "${workdir}" for the current one`
)

// A stdioTransport talks to a child process. It skips lines that are not MCP, and never
// blocks past a deadline.
type stdioTransport struct {
	*Client
	session *session
	process *child.Process

	stopped    chan struct{} // closed once the child is gone
	writing    chan struct{} // a lock that can be waited for with a context
	stdoutDone chan struct{}
	stderrDone chan struct{}
	spoke      atomic.Bool // the child has sent a message

	mu     sync.Mutex
	stderr []string // the last lines, scrubbed
}

func startChild(ctx context.Context, e config.Endpoint) (*child.Process, error) {
	if e.Confine != nil {
		return startConfined(ctx, e)
	}
	dir := e.Dir
	if e.Neutral && files.MkdirAll(dir, files.Private) != nil {
		dir = filepath.VolumeName(dir) + string(filepath.Separator) // a home may be read-only
	}
	return child.Start(child.Command{Path: e.Command, Args: e.Args, Dir: dir, Env: e.Env})
}

func startStdio(ctx context.Context, s *session) (*stdioTransport, error) {
	e := s.client.endpoint
	process, err := startChild(ctx, e)
	if explained, ok := errors.AsType[*fault.Error](err); ok {
		return nil, explained
	} else if err != nil {
		hint := "check its command and cwd, and that the program is installed"
		if strings.Contains(e.Command, " ") && len(e.Args) == 0 {
			hint = "command names only the program; put its arguments in args"
		} else if e.Neutral && !filepath.IsAbs(e.Command) && filepath.Base(e.Command) != e.Command {
			hint = emptyFolderHint
		}
		return nil, fault.New(fault.Transport, "cannot start the server: %s", loggable(e, err.Error())).WithHint("%s", hint)
	}
	s.client.log.Debug("started", "command", loggable(e, e.Command))
	t := &stdioTransport{
		Client: s.client, session: s, process: process, stopped: make(chan struct{}),
		writing: make(chan struct{}, 1), stdoutDone: make(chan struct{}), stderrDone: make(chan struct{}),
	}
	go t.readStdout()
	go t.readStderr()
	go t.supervise()
	return t, nil
}

// supervise ends the session when the child exits, and stops the child when the session ends.
func (t *stdioTransport) supervise() {
	defer close(t.stopped)
	select {
	case <-t.session.ctx.Done():
	case <-t.process.Exited:
	case <-t.stdoutDone:
	}
	// A grandchild may hold the outputs open for ever, so wait only so long.
	settling, cancel := context.WithTimeout(t.session.ctx, settleTime)
	defer cancel()
	for _, done := range []<-chan struct{}{t.process.Exited, t.stdoutDone, t.stderrDone} {
		select {
		case <-done:
		case <-settling.Done():
		}
	}
	select {
	case <-t.process.Exited:
		exited := fault.New(fault.Transport, "the server exited (%s)", t.process.Status())
		if t.endpoint.Neutral && t.endpoint.Confine == nil && !t.spoke.Load() {
			exited.Fix.Advice = emptyFolderHint
		}
		t.session.end(t.withStderr(exited))
	default:
		t.session.end(t.withStderr(fault.New(fault.Transport, "the server closed its output")))
	}
	t.process.Stop(t.stdoutDone)
}

// withStderr adds the end of the child's standard error to err.
func (t *stdioTransport) withStderr(err *fault.Error) *fault.Error {
	t.mu.Lock()
	defer t.mu.Unlock()
	explained := *err
	if c := t.endpoint.Confine; c != nil {
		explained.Fix.Advice = strings.TrimPrefix(explained.Fix.Advice+"; "+confinedHint(c), "; ")
	}
	if len(t.stderr) > 0 {
		explained.Message += "; the end of its stderr:\n" + strings.Join(t.stderr, "\n")
	}
	return &explained
}

func (t *stdioTransport) readStderr() {
	defer close(t.stderrDone)
	r := bufio.NewReaderSize(t.process.Stderr, 64<<10)
	for rest := false; ; {
		line, more, err := r.ReadLine()
		if err != nil {
			return
		}
		if text := loggable(t.endpoint, string(line)); !rest && text != "" {
			t.log.Debug("stderr", "line", text)
			t.mu.Lock()
			t.stderr = append(t.stderr[max(0, len(t.stderr)-stderrLines+1):], text)
			t.mu.Unlock()
		}
		rest = more // of an overlong line, only the start is kept
	}
}

func (t *stdioTransport) readStdout() {
	defer close(t.stdoutDone)
	r := bufio.NewReaderSize(t.process.Stdout, 64<<10)
	for line := []byte(nil); ; {
		piece, more, err := r.ReadLine()
		if err != nil {
			return
		}
		line = append(line, piece...)
		switch {
		case int64(len(line)) > int64(t.endpoint.MaxMessageSize):
			if !t.skip(r, line, more) {
				t.session.end(tooLarge(t.endpoint))
				_, _ = io.Copy(io.Discard, r)
			}
		case more:
			continue
		default:
			for _, msg := range t.decode(line) {
				t.spoke.Store(true)
				t.session.receiveShared(msg)
			}
		}
		line = nil
	}
}

// skip reads the rest of a line that is too long, and reports whether the stream can go on.
func (t *stdioTransport) skip(r *bufio.Reader, read []byte, more bool) bool {
	message := skipOversize(read, t.endpoint, t.session.receiveShared)
	if message == nil {
		return false
	}
	for more {
		read, more, _ = r.ReadLine() // after an error, the caller's next read fails too
		if !message.add(read) {
			return false
		}
	}
	message.finish()
	return true
}

// decode returns no message for a line that is not MCP, such as a banner or a log.
func (t *stdioTransport) decode(line []byte) []jsonrpc.Message {
	isLog := func(msg jsonrpc.Message) bool { a, ok := msg.(*answer); return ok && a.mayBeLog }
	if messages := slices.DeleteFunc(decodeAll(line), isLog); len(messages) > 0 {
		return messages
	}
	// Output without a line break, such as "working...", runs into the message that follows it.
	// A log line that quotes a message has a space or punctuation before it, and is skipped.
	if at := bytes.IndexByte(line, '{'); at > 0 && !strings.ContainsRune(" \t:=>|\"'([", rune(line[at-1])) {
		if msg, err := decodeMessage(line[at:]); err == nil {
			return []jsonrpc.Message{msg}
		}
	}
	if answer := damagedAnswer(line); answer != nil {
		return []jsonrpc.Message{answer}
	}
	t.log.Debug("skipped a line that is not MCP", "line", loggable(t.endpoint, string(line)))
	return nil
}

// send returns when ctx ends, even if the server is not reading. The write goes on, because half
// a message cannot be taken back, and the server may only be busy with another call.
func (t *stdioTransport) send(ctx context.Context, x *exchange) error {
	wanted := ctx
	if x.id == 0 { // the server should get a notification or a reply, however late
		wanted = t.session.ctx
		t.session.strays.noteUnawaited(t.session.lastID.Load())
	}
	written := make(chan error, 1)
	go func() { written <- t.writeLine(wanted, x) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeLine gives up if ctx ends before the write has begun.
func (t *stdioTransport) writeLine(ctx context.Context, x *exchange) error {
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
	case <-ctx.Done():
	}
	if t.session.ctx.Err() != nil {
		return context.Cause(t.session.ctx)
	}
	if ctx.Err() != nil || !x.setSent(true) {
		return context.Canceled
	}
	n, err := t.process.Stdin.Write(append(x.body, '\n'))
	if err == nil {
		return nil
	}
	x.setSent(n >= len(x.body))
	deadline.Sleep(t.session.ctx, 2*settleTime) // supervise may find a better reason
	t.session.end(fault.New(fault.Transport, "the server closed its input"))
	return context.Cause(t.session.ctx)
}

func (t *stdioTransport) close() { <-t.stopped }
