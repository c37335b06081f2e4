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
	"github.com/mcprt/mcprt/internal/stores"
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
	// maxConnections is above the core's default, because closing a connection to make
	// room loses its server's state.
	maxConnections = 256
)

// Options configures a daemon.
type Options struct {
	// IdleTimeout is how long the daemon, and each of its connections, lasts unused.
	IdleTimeout time.Duration
	// ServersDir and DemoCommand are as in [core.Options].
	ServersDir  string
	DemoCommand []string
	Jobs        []Handler
}

type server struct {
	opts    Options
	core    *core.Core
	home    string
	storage string // what [storageOf] gave at the start
	log     *slog.Logger
	callers sync.Map // the set of callers whose jobs are under way

	stop     context.CancelCauseFunc
	jobs     context.Context // ends stopGrace after the daemon begins to stop
	admitted sync.WaitGroup  // the clients that were greeted before it began to stop
	gone     context.Context // ends when only the clients' connections are left to close

	mu            sync.Mutex
	greeting      greeting
	admittedCount int // how many clients admitted is waiting for
	used          time.Time
}

var errStopped = fault.New(fault.Transport, "the daemon was stopped")

// Serve is the daemon. It returns once it has been stopped, by a client or by ctx, or is idle or
// out of reach, and its children are gone. If another daemon is running, the error is [ErrRunning].
func (f Folder) Serve(ctx context.Context, opts Options) error {
	s := &server{opts: opts, greeting: greeting{
		Status: Status{PID: os.Getpid(), Version: version.String(), Started: time.Now().UTC().Truncate(time.Second), IdleTimeout: opts.IdleTimeout.String()},
		Build:  version.Build(), Settings: settings(),
	}}
	// The connections close last, so that a client that waits for the end can start a new daemon.
	var connections sync.WaitGroup
	defer connections.Wait()
	var hangUp context.CancelFunc
	s.gone, hangUp = context.WithCancel(context.Background())
	defer hangUp()

	live, err := f.lockFiles(ctx)
	if err != nil {
		return err
	}
	defer live.close()
	s.log = slog.New(slog.NewTextHandler(live.log, nil))
	stored := stores.Open(f.home, "")
	defer func() {
		if err := stored.Close(); err != nil {
			s.log.Error(err.Error())
		}
	}()
	s.home, s.storage = f.home, storageOf(f.home, "", os.Environ())
	logins, state, audit := stored.ForCore()
	s.core, err = core.Open(core.Options{
		Store: logins, State: state, Audit: audit,
		Home: f.home, WorkDir: f.neutralDir(), ServersDir: opts.ServersDir, DemoCommand: opts.DemoCommand, FetchEngine: true,
		Logger: slog.New(&relay{to: s.route}),
		Pool:   policies.Pool{MaxConnections: maxConnections, IdleTimeout: opts.IdleTimeout, ShutdownTimeout: closeTimeout},
	})
	if err != nil {
		return err
	}
	if err := live.listen(); err != nil {
		return errors.Join(err, s.core.Close())
	}
	s.log.Info("started", "pid", os.Getpid(), "version", version.String())

	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	var endJobs context.CancelCauseFunc
	s.jobs, endJobs = context.WithCancelCause(context.Background())
	defer endJobs(nil)
	s.used = time.Now()
	connections.Go(func() { s.accept(live.listener, &connections) })

	s.log.Info("stopping", "reason", s.watch(ctx, live))
	defer time.AfterFunc(stopGrace, func() { endJobs(errStopped) }).Stop()
	s.admitted.Wait()
	err = s.core.Close()
	if err != nil {
		s.log.Error(err.Error())
	}
	s.log.Info("stopped", "pid", os.Getpid())
	return err
}

// watch waits for a reason to stop. No client is admitted after it returns.
func (s *server) watch(ctx context.Context, live *liveFiles) error {
	ticker := time.NewTicker(min(watchInterval, s.opts.IdleTimeout))
	defer ticker.Stop()
	for {
		var reason error
		select {
		case <-ctx.Done():
			reason = context.Cause(ctx)
		case <-ticker.C:
			reason = live.check()
		}
		s.mu.Lock()
		if reason == nil && s.admittedCount == 0 && time.Since(s.used) >= s.opts.IdleTimeout {
			reason = errors.New("it was idle")
		}
		s.greeting.Stopping = reason != nil
		s.mu.Unlock()
		if reason != nil {
			return reason
		}
	}
}

func (s *server) accept(listener *listener, connections *sync.WaitGroup) {
	for {
		conn, err := listener.accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as a lack of descriptors, which may pass
			s.log.Warn("cannot accept a connection", "reason", err)
			time.Sleep(watchInterval)
		default:
			connections.Go(func() { s.serve(conn) })
		}
	}
}

func (s *server) serve(conn socket) {
	defer conn.Close()
	defer context.AfterFunc(s.gone, func() { _ = conn.Close() })()
	if err := checkPeer(conn); err != nil {
		s.log.Warn("refused a connection", "reason", err)
		return
	}
	if s.serveClient(conn) == wantStop {
		s.stop(errors.New("it was told to"))
		<-s.gone.Done()
	}
}

// serveClient greets a client, does any job that it sends, and returns its first byte.
func (s *server) serveClient(conn socket) (want byte) {
	hello, release := s.admit()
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
	want, _ = reader.ReadByte()
	if want == wantJob && !hello.Stopping {
		s.work(conn, reader)
	} else if want == wantList {
		_ = json.NewEncoder(conn).Encode(s.core.Connections()) // the client may have gone
	}
	return want
}

// admit returns the greeting for a new client. Unless the greeting says Stopping, the
// daemon keeps running until release is called.
func (s *server) admit() (_ greeting, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.greeting.Stopping {
		return s.greeting, func() {}
	}
	s.admittedCount++
	s.admitted.Add(1)
	return s.greeting, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.admittedCount--
		s.admitted.Done()
	}
}

// countJob notes that a job has begun, with 1, or ended, with -1.
func (s *server) countJob(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greeting.Calls += change
	s.used = time.Now()
}
