// Package runtime calls the tools of MCP servers through sandboxed guests.
//
// [Open] returns a [Runtime], built from [Options] alone or from an mcprt home. An
// application needs only one. For an agent's run, [Runtime.ToolSet] gives tools that
// are ready for a model, and turns the model's calls into text that it can read. For
// code, [Runtime.Tools] says what there is, and [Runtime.Call] runs a [Request] and
// returns a [Result]. [Runtime.As] does any of that on behalf of one of many users.
// Every error is an [*Error], whose [Kind] works with errors.Is.
//
// Each call uses the config, the skills and the logins as they are when it begins. A
// file that has become unusable leaves its last good version in place, with a warning.
//
// Each call runs in a WebAssembly guest, which starts from a clean state and sees
// neither credentials nor the network. What it asks of servers is recorded, as
// [AuditEntry] values. Two runtimes in one process share nothing.
package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/oauth/awake"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// A Runtime holds connections and compiled guests. It is safe for concurrent use.
type Runtime struct {
	*shared
	*setup // nil but in what now and At return
	source *source
	env    config.Environment
	log    *slog.Logger

	account auth.Account
	caller  policies.Restrictions // a ToolSet's

	isAccount   bool   // it came from As
	isWorkspace bool   // from At
	closeView   func() // what Close does for either of those, and nil for the one from Open
}

// shared is what all accounts and workspaces have in common.
type shared struct {
	demoCommand []string

	given     map[string]givenGuest
	limits    map[string]policies.Limits
	pool      *upstream.Pool
	oauth     *auth.OAuth
	guests    *guests.Loader
	schemas   schema.Cache
	identity  string
	maxMemory policies.Size // 0 for the config's
	differs   differences
	auditing  auditing
	listeners listeners
	scripting scripting
	approve   func(context.Context, policies.Call) error
	// releases free what Open made in place of an option that was left out.
	releases []func()

	results      *policies.Results     // or nil for the config's
	resultWriter policies.ResultWriter // or nil for files

	ctx    context.Context // ends with Close
	cancel context.CancelFunc
	calls  sync.WaitGroup

	shutdownTimeout time.Duration
	closed          chan struct{}
	closeErr        error // set before closed is closed

	entering sync.Mutex // keeps a call from beginning as Close does
}

// As returns the runtime as one user has it. Accounts with different keys never
// share a connection, a catalogue or a login, and the key names the caller in the
// audit log. A token provider gets the account that was last given for its key.
// With an empty key every use fails, lest users without an id pass for one another.
//
// As costs next to nothing. What it returns ends with r, and its Close does nothing.
func (r *Runtime) As(account auth.Account) *Runtime {
	as := *r
	as.account, as.isAccount, as.closeView = account, true, func() {}
	return &as
}

// Close cancels the calls under way, ends the connections, and returns once every
// child process is gone and every refreshed token is saved. If that takes longer
// than the pool's ShutdownTimeout, the error's kind is [Timeout] and the work goes
// on; call Close again to wait for it.
func (r *Runtime) Close() error {
	if r.closeView != nil {
		r.closeView()
		return nil
	}
	r.entering.Lock()
	if r.ctx.Err() == nil {
		r.cancel()
		go r.shutDown()
	}
	r.entering.Unlock()
	late, cancel := awake.WithTimeout(context.Background(), r.shutdownTimeout, nil) // a refresh may be waiting out a Ctrl-Z
	defer cancel()
	select {
	case <-r.closed:
		return r.closeErr
	case <-late.Done():
		return fault.New(fault.Timeout, "the runtime is still closing after %s", r.shutdownTimeout).
			WithHint("look for a server or a hook that does not stop; call Close again to wait, or raise Options.Pool.ShutdownTimeout")
	}
}

func (s *shared) shutDown() {
	defer close(s.closed)
	s.pool.Close()
	s.calls.Wait()
	// An issuer may already have spent the old refresh token, so this is worth a wait.
	saving, cancel := awake.WithTimeout(context.Background(), time.Minute, context.DeadlineExceeded)
	defer cancel()
	unsaved := s.oauth.Wait(saving)
	s.auditing.close()
	for _, release := range s.releases {
		release()
	}
	s.closeErr = errors.Join(unsaved, s.guests.Close())
}

// Format keeps credentials out of anything that prints a Runtime.
func (r *Runtime) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "mcprt runtime") }

func (r *Runtime) warn(problems ...error) {
	for _, err := range problems {
		e := fault.From(err, fault.Config)
		r.log.Warn(e.Message, "hint", r.reword(e.Hint))
	}
}

func (r *Runtime) checkAccount() error {
	if r.isAccount && r.account.Key == "" {
		return fault.New(fault.Usage, "the account has no key").WithHint("give Runtime.As a key that is this user's alone")
	}
	return nil
}

// enter registers a call, and returns a context that Close cancels.
func (r *Runtime) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if err := r.checkAccount(); err != nil {
		return nil, nil, err
	}
	r.entering.Lock()
	defer r.entering.Unlock()
	if r.ctx.Err() != nil {
		return nil, nil, fault.New(fault.Cancelled, "the runtime is closed")
	}
	r.calls.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(r.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
		r.calls.Done()
	}, nil
}
