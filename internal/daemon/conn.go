package daemon

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
)

const (
	greetingTimeout = 5 * time.Second
	maxGreeting     = 16 << 10
)

// ErrAbsent means that no daemon is running, or that it is on its way out.
var ErrAbsent = fault.New(fault.Transport, "the daemon is not running")

// A socket is one end of a connection: a Unix socket, or on Windows a named pipe.
type socket interface {
	io.ReadWriteCloser
	syscall.Conn
	SetDeadline(time.Time) error
}

// A Conn is a connection to a daemon of this user's. It serves one job, listing or stop,
// and the caller must close it.
type Conn struct {
	greeting
	folder Folder
	socket socket
	reader *bufio.Reader
}

// Dial connects to the daemon, whatever its version, and sends it nothing. If there
// is no socket, that costs one system call.
func (f Folder) Dial(ctx context.Context) (*Conn, error) {
	if _, err := os.Lstat(f.socket()); err != nil {
		return nil, ErrAbsent
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	socket, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{folder: f, socket: socket}
	err = checkPeer(socket)
	if err == nil {
		err = c.readGreeting(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) readGreeting(ctx context.Context) error {
	defer c.limit(ctx, greetingTimeout)()
	c.reader = bufio.NewReaderSize(c.socket, maxGreeting)
	line, err := c.reader.ReadSlice('\n')
	switch {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return c.folder.stuck("has not answered", greetingTimeout)
	case err != nil && len(line) == 0:
		return ErrAbsent
	case json.Unmarshal(line, &c.greeting) != nil || c.Build == "":
		return fault.New(fault.Protocol, "what listens on %s is no mcprt daemon", c.folder.socket()).WithHint("remove that file")
	}
	return nil
}

func (f Folder) stuck(how string, after time.Duration) error {
	return fault.New(fault.Timeout, "the daemon %s in %s", how, after).
		WithHint("if it is stuck, end the process that %s names last", f.Log())
}

// limit makes reads and writes fail after a time or once ctx ends, until lift is called.
func (c *Conn) limit(ctx context.Context, timeout time.Duration) (lift func()) {
	_ = c.socket.SetDeadline(time.Now().Add(timeout))
	stop := context.AfterFunc(ctx, c.Close)
	return func() {
		stop()
		_ = c.socket.SetDeadline(time.Time{})
	}
}

// Close hangs up, which cancels any job.
func (c *Conn) Close() { _ = c.socket.Close() }

// Usable returns nil if the daemon would answer as this process would itself, and
// otherwise the reason why this process must not send it a job.
func (c *Conn) Usable() error {
	const restart = "to replace it, run: mcprt daemon stop && mcprt daemon start"
	switch {
	case c.Stopping:
		return ErrAbsent
	case c.Version != version.String():
		return fault.New(fault.Config, "the daemon is version %s, and this is %s", c.Version, version.String()).WithHint(restart)
	case c.Build != version.Build():
		return fault.New(fault.Config, "the daemon is another build of version %s", c.Version).WithHint(restart)
	}
	own := settings()
	both := maps.Clone(own)
	maps.Copy(both, c.Settings)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return own[name] == c.Settings[name] })
	if len(names) > 0 {
		return fault.New(fault.Config, "the daemon was started with another %s", strings.Join(names, " and ")).WithHint(restart)
	}
	return nil
}

// Connections returns the daemon's connections to servers, or none if it does not answer.
func (c *Conn) Connections(ctx context.Context) []core.Connection {
	defer c.limit(ctx, greetingTimeout)()
	kept := []core.Connection{}
	if _, err := c.socket.Write([]byte{wantList}); err == nil {
		_ = json.NewDecoder(c.reader).Decode(&kept) // another version may hang up instead
	}
	return kept
}

// Stop ends the daemon, and returns once its children are gone.
func (c *Conn) Stop(ctx context.Context) error {
	const timeout = stopGrace + closeTimeout + greetingTimeout
	defer c.limit(ctx, timeout)()
	_, err := c.socket.Write([]byte{wantStop})
	if err == nil {
		_, err = io.Copy(io.Discard, c.reader)
	}
	switch {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return c.folder.stuck("has not stopped", timeout)
	}
	return nil // however it hung up, it has ended
}

// Start runs command in the background, and returns a connection once a daemon
// answers. started is false if another process started that daemon first.
//
// The command must call [Folder.Serve], and print an error as --json does.
func (f Folder) Start(ctx context.Context, command []string) (conn *Conn, started bool, err error) {
	for range 3 { // a daemon that started first may have been stopped since
		conn, started, err = f.start(ctx, command)
		if !errors.Is(err, ErrRunning.Kind) {
			break
		}
	}
	return conn, started, err
}

func (f Folder) start(ctx context.Context, command []string) (_ *Conn, started bool, _ error) {
	if err := f.create(); err != nil {
		return nil, false, err
	}
	var output bytes.Buffer
	cmd, err := startDetached(func() *exec.Cmd {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout = f.neutralDir(), environment(f.home), &output
		return cmd
	})
	if err != nil {
		return nil, false, fault.New(fault.Config, "cannot start the daemon: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	// If another daemon answers, wait for ours to exit. Otherwise ours might take over after a stop.
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, 100*time.Millisecond) {
		select {
		case ended := <-exited:
			conn, err := f.Dial(ctx)
			if errors.Is(err, ErrAbsent) || err == nil && conn.Stopping {
				err = f.failedStart(output.Bytes(), ended)
			}
			if err != nil && conn != nil {
				conn.Close()
			}
			return conn, false, err
		case <-ctx.Done():
			return nil, false, fault.Interrupted(ctx)
		case <-time.After(pause):
		}
		if conn, err := f.Dial(ctx); err == nil && conn.PID == cmd.Process.Pid {
			return conn, true, nil
		} else if err == nil {
			conn.Close()
		} else if !errors.Is(err, ErrAbsent) && ctx.Err() == nil {
			_ = cmd.Process.Kill() // nobody could reach it
			return nil, false, err
		}
	}
}

// neutralDir is a working directory that keeps no disk from being unmounted, and that
// is in no project.
func (f Folder) neutralDir() string {
	return filepath.VolumeName(f.home) + string(filepath.Separator)
}

func (f Folder) failedStart(output []byte, ended error) error {
	var report struct {
		Error struct{ Kind, Message, Hint string }
	}
	if json.Unmarshal(output, &report) == nil && report.Error.Kind != "" {
		return fault.New(fault.Kind(report.Error.Kind), "%s", report.Error.Message).WithHint("%s", report.Error.Hint)
	}
	if ended == nil {
		ended = errors.New("it was stopped")
	}
	return fault.New(fault.Transport, "the daemon ended as it started: %w", ended).WithHint("see %s", f.Log())
}
