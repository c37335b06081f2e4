package upstream

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/upstream/child"
)

const (
	// settleTime is how long the signs of a connection's end may trail each other:
	// a child's exit, the ends of its outputs, and a write that fails.
	settleTime = 500 * time.Millisecond
	// stderrLines is how much of a child's standard error a failure shows.
	stderrLines = 10

	neutralHint = `it starts in an empty folder; if it needs files from another, name that as its cwd, or set cwd = "${workdir}" for the current one`
)

// A stdioConn is an mcp.Connection to a child process. Unlike the SDK's, it
// skips lines that are not MCP, and never blocks past a deadline.
type stdioConn struct {
	feed
	endpoint config.Endpoint
	log      *slog.Logger
	process  *child.Process

	writing    chan struct{} // a lock that can be waited for with a context
	stdoutDone chan struct{}
	stderrDone chan struct{}
	spoke      atomic.Bool // it has sent a message

	mu     sync.Mutex
	stderr []string // the last lines, scrubbed
}

func startStdio(e config.Endpoint, log *slog.Logger) (*stdioConn, error) {
	dir := e.Dir
	if e.Neutral && os.MkdirAll(dir, 0o700) != nil {
		dir = filepath.VolumeName(dir) + string(filepath.Separator) // a home may be read-only
	}
	process, err := child.Start(child.Command{Path: e.Command, Args: e.Args, Dir: dir, Env: e.Env})
	if err != nil {
		hint := "check its command and cwd, and that the program is installed"
		if strings.Contains(e.Command, " ") && len(e.Args) == 0 {
			hint = "command names only the program; put its arguments in args"
		} else if e.Neutral && !filepath.IsAbs(e.Command) && filepath.Base(e.Command) != e.Command {
			hint = neutralHint
		}
		return nil, fault.New(fault.Transport, "cannot start the server: %s", loggable(e, err.Error())).WithHint("%s", hint)
	}
	log.Debug("started", "command", loggable(e, e.Command))
	c := &stdioConn{
		feed: newFeed(), endpoint: e, log: log, process: process,
		writing: make(chan struct{}, 1), stdoutDone: make(chan struct{}), stderrDone: make(chan struct{}),
	}
	go c.readStdout()
	go c.readStderr()
	go c.supervise()
	return c, nil
}

// supervise ends the connection when the child ends, and the other way round.
func (c *stdioConn) supervise() {
	defer close(c.stopped)
	select {
	case <-c.ctx.Done():
	case <-c.process.Exited:
	case <-c.stdoutDone:
	}
	// A grandchild may hold the outputs open for ever, so wait only so long.
	settling, cancel := context.WithTimeout(c.ctx, settleTime)
	defer cancel()
	for _, done := range []<-chan struct{}{c.process.Exited, c.stdoutDone, c.stderrDone} {
		select {
		case <-done:
		case <-settling.Done():
		}
	}
	select {
	case <-c.process.Exited:
		exited := fault.New(fault.Transport, "the server exited (%s)", c.process.Status())
		if c.endpoint.Neutral && !c.spoke.Load() {
			exited.Fix.Advice = neutralHint
		}
		c.fail(c.withStderr(exited))
	default:
		c.fail(c.withStderr(fault.New(fault.Transport, "the server closed its output")))
	}
	c.process.Stop(c.stdoutDone)
}

// withStderr adds the end of the child's standard error to err.
func (c *stdioConn) withStderr(err *fault.Error) *fault.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	explained := *err
	if len(c.stderr) > 0 {
		explained.Message += "; the end of its stderr:\n" + strings.Join(c.stderr, "\n")
	}
	return &explained
}

func (c *stdioConn) readStderr() {
	defer close(c.stderrDone)
	r := bufio.NewReaderSize(c.process.Stderr, 64<<10)
	for rest := false; ; {
		line, more, err := r.ReadLine()
		if err != nil {
			return
		}
		if text := loggable(c.endpoint, string(line)); !rest && text != "" {
			c.log.Debug("stderr", "line", text)
			c.mu.Lock()
			c.stderr = append(c.stderr[max(0, len(c.stderr)-stderrLines+1):], text)
			c.mu.Unlock()
		}
		rest = more // of an overlong line, only the start is kept
	}
}

func (c *stdioConn) readStdout() {
	defer close(c.stdoutDone)
	r := bufio.NewReaderSize(c.process.Stdout, 64<<10)
	for line := []byte(nil); ; {
		piece, more, err := r.ReadLine()
		if err != nil {
			return
		}
		switch line = append(line, piece...); {
		case int64(len(line)) > int64(c.endpoint.MaxMessageSize):
			if !c.skip(r, line, more) {
				c.fail(tooLarge(c.endpoint))
				_, _ = io.Copy(io.Discard, r)
			}
		case more:
			continue
		default:
			if msg := c.decode(line); msg != nil {
				c.spoke.Store(true)
				c.deliver(msg)
			}
		}
		line = nil
	}
}

// skip reads the rest of a line that is too long, and reports whether the stream can go on.
func (c *stdioConn) skip(r *bufio.Reader, read []byte, more bool) bool {
	message := skipOversize(read, c.endpoint, c.deliver)
	if message == nil {
		return false
	}
	for more {
		read, more, _ = r.ReadLine() // the next read fails too
		if !message.add(read) {
			return false
		}
	}
	message.finish()
	return true
}

// decode returns nil for a line that is not MCP, such as a banner or a log.
func (c *stdioConn) decode(line []byte) jsonrpc.Message {
	line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	msg, err := jsonrpc.DecodeMessage(line)
	if err == nil {
		return msg
	}
	// Output without a line break, such as "working...", runs into the answer. A
	// log line that quotes a message sets it off, and must not be taken for one.
	if at := bytes.IndexByte(line, '{'); at > 0 && !strings.ContainsRune(" \t:=>|\"'([", rune(line[at-1])) {
		if msg, err := jsonrpc.DecodeMessage(line[at:]); err == nil {
			return msg
		}
	}
	if answer := damagedAnswer(line); answer != nil {
		return answer
	}
	c.log.Debug("skipped a line that is not MCP", "line", loggable(c.endpoint, string(line)))
	return nil
}

// Write returns when ctx ends, even if the server is not reading. Half a message cannot be
// taken back, and the server may only be busy with another call, so the write goes on.
func (c *stdioConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	// A notice or an answer is owed to the server, however late it comes.
	wanted := c.ctx
	if request, ok := msg.(*jsonrpc.Request); ok && request.IsCall() {
		wanted = ctx
	}
	written := make(chan error, 1)
	go func() { written <- c.writeLine(wanted, data) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeLine gives up if ctx ends before it has begun.
func (c *stdioConn) writeLine(ctx context.Context, data []byte) error {
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
	}
	x := exchangeOf(ctx)
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if ctx.Err() != nil || !x.setSent(true) {
		return context.Canceled
	}
	n, err := c.process.Stdin.Write(append(data, '\n'))
	if err == nil {
		return nil
	}
	x.setSent(n >= len(data))
	sleep(c.ctx, 2*settleTime) // supervise may find a better reason
	c.fail(fault.New(fault.Transport, "the server closed its input"))
	return context.Cause(c.ctx)
}
