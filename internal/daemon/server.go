package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/release/version"
	"github.com/mcprt/mcprt/policies"
)

const (
	// stopGrace is how long jobs may go on once the daemon is told to stop.
	stopGrace = 10 * time.Second
	// closeTimeout is long, since to exit before a refreshed token is saved would lose
	// the login.
	closeTimeout = 2 * time.Minute
	// watchInterval is how often the daemon looks whether it is still wanted.
	watchInterval = 500 * time.Millisecond
	// maxConnections is above the runtime's default, because making room for one more
	// costs some server its state.
	maxConnections = 256
)

// Options configures a daemon.
type Options struct {
	// IdleTimeout is how long the daemon, and each of its connections, lasts unused.
	IdleTimeout time.Duration
	// ServersDir and DemoCommand are those of [core.Options].
	ServersDir  string
	DemoCommand []string
	Jobs        []Handler
}

type server struct {
	opts    Options
	core    *core.Core
	log     *slog.Logger
	callers sync.Map // the set of those whose jobs are under way

	stop     context.CancelCauseFunc
	jobs     context.Context // ends when they have had their time
	attended sync.WaitGroup  // those who were promised that their job would be taken
	gone     context.Context // ends when nothing but the connections is left

	mu       sync.Mutex
	greeting greeting
	promised int // counts what attended does
	used     time.Time
}

var errStopped = fault.New(fault.Transport, "the daemon was stopped")

// Serve is the daemon. It returns once it has been stopped, by a client or by ctx, or
// is idle or out of reach, and its children are gone. If another is running, the
// error is [ErrRunning].
func (f Folder) Serve(ctx context.Context, opts Options) error {
	s := &server{opts: opts, greeting: greeting{
		Status: Status{PID: os.Getpid(), Version: version.String(), Started: time.Now().UTC().Truncate(time.Second), IdleTimeout: opts.IdleTimeout.String()},
		Build:  version.Build(), Settings: settings(),
	}}
	// This is undone last, so that whoever waits for the end finds the place free.
	var connections sync.WaitGroup
	defer connections.Wait()
	var hangUp context.CancelFunc
	s.gone, hangUp = context.WithCancel(context.Background())
	defer hangUp()

	post, err := f.occupy(ctx)
	if err != nil {
		return err
	}
	defer post.leave()
	s.log = slog.New(slog.NewTextHandler(post.log, nil))
	s.core, err = core.Open(core.Options{
		Home: f.home, WorkDir: f.neutralDir(), ServersDir: opts.ServersDir, DemoCommand: opts.DemoCommand,
		Logger: slog.New(&relay{to: s.route}),
		Pool:   policies.Pool{MaxConnections: maxConnections, IdleTimeout: opts.IdleTimeout, ShutdownTimeout: closeTimeout},
	})
	if err != nil {
		return err
	}
	if err := post.listen(); err != nil {
		return errors.Join(err, s.core.Close())
	}
	s.log.Info("started", "pid", os.Getpid(), "version", version.String())

	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	var endJobs context.CancelCauseFunc
	s.jobs, endJobs = context.WithCancelCause(context.Background())
	defer endJobs(nil)
	s.used = time.Now()
	connections.Go(func() { s.accept(post.listener, &connections) })

	s.log.Info("stopping", "reason", s.watch(ctx, post))
	defer time.AfterFunc(stopGrace, func() { endJobs(errStopped) }).Stop()
	s.attended.Wait()
	if err = s.core.Close(); err != nil {
		s.log.Error(err.Error())
	}
	s.log.Info("stopped", "pid", os.Getpid())
	return err
}

// watch waits for a reason to stop. No job is promised after it returns.
func (s *server) watch(ctx context.Context, post *post) error {
	ticker := time.NewTicker(min(watchInterval, s.opts.IdleTimeout))
	defer ticker.Stop()
	for {
		var reason error
		select {
		case <-ctx.Done():
			reason = context.Cause(ctx)
		case <-ticker.C:
			reason = post.check()
		}
		s.mu.Lock()
		if reason == nil && s.promised == 0 && time.Since(s.used) >= s.opts.IdleTimeout {
			reason = errors.New("it was idle")
		}
		s.greeting.Stopping = reason != nil
		s.mu.Unlock()
		if reason != nil {
			return reason
		}
	}
}

func (s *server) accept(listener *net.UnixListener, connections *sync.WaitGroup) {
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as a want of descriptors, which may pass
			s.log.Warn("cannot accept a connection", "reason", err)
			time.Sleep(watchInterval)
		default:
			connections.Go(func() { s.serve(conn) })
		}
	}
}

func (s *server) serve(conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(s.gone, func() { _ = conn.Close() })()
	if err := checkPeer(conn); err != nil {
		s.log.Warn("refused a connection", "reason", err)
		return
	}
	if s.attend(conn) == wantStop {
		s.stop(errors.New("it was told to"))
		<-s.gone.Done()
	}
}

// attend greets a client, does its job if it has one, and returns what it wanted.
func (s *server) attend(conn *net.UnixConn) (want byte) {
	hello, release := s.promise()
	defer release()
	_ = conn.SetDeadline(time.Now().Add(sendTimeout))
	if !hello.Stopping { // a client that has been suspended must not hold up the end
		defer context.AfterFunc(s.jobs, func() {
			select {
			case <-time.After(cancelTimeout):
				_ = conn.Close()
			case <-s.gone.Done():
			}
		})()
	}
	if json.NewEncoder(conn).Encode(hello) != nil {
		return 0
	}
	reader := bufio.NewReader(conn)
	if want, _ = reader.ReadByte(); want == wantJob && !hello.Stopping {
		s.work(conn, reader)
	} else if want == wantList {
		_ = json.NewEncoder(conn).Encode(s.core.Connections()) // the client may have gone
	}
	return want
}

// promise returns a greeting. Unless that says that it is stopping, the daemon stays
// until release is called.
func (s *server) promise() (_ greeting, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.greeting.Stopping {
		return s.greeting, func() {}
	}
	s.promised++
	s.attended.Add(1)
	return s.greeting, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.promised--
		s.attended.Done()
	}
}

// count notes that a job has begun, with 1, or ended, with -1.
func (s *server) count(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greeting.Calls += change
	s.used = time.Now()
}
