// Package runtime calls the tools of MCP servers through sandboxed guests.
//
// [Open] returns a [Runtime], built from [Options] alone or from an mcprt home. An
// application needs only one. For an agent's run, [Runtime.ToolSet] gives tools that
// are ready for a model, and turns the model's calls into text that it can read. For
// code, [Runtime.Tools] says what there is, and [Runtime.Call] runs a [Request] and
// returns a [Result]. [Runtime.As] does any of that on behalf of one of many users, and
// [Runtime.For] with a customer's own servers and guests.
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
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/core"
)

// A Runtime holds connections and compiled guests. It is safe for concurrent use.
type Runtime struct {
	core    *core.Core
	session *core.Session
	close   func() error
}

// Open checks the options and reads the configuration. It connects to nothing and
// compiles nothing until a call needs it. The caller must call [Runtime.Close].
func Open(opts *Options) (*Runtime, error) {
	c, err := core.Open(cmp.Or(opts, &Options{}).internal())
	if err != nil {
		return nil, public(err)
	}
	return &Runtime{c, c.Session(), c.Close}, nil
}

// Close cancels the calls under way, ends the connections, and returns once every
// child process is gone and every refreshed token is saved. If that takes longer
// than the pool's ShutdownTimeout, the error's kind is [Timeout] and the work goes
// on; call Close again to wait for it.
func (r *Runtime) Close() error { return public(r.close()) }

// Format keeps credentials out of anything that prints a Runtime.
func (r *Runtime) Format(f fmt.State, verb rune) { r.core.Format(f, verb) }

// As returns the runtime as one user has it. Accounts with different keys never
// share a connection, a catalogue or a login, and the key names the caller in the
// audit log. A token provider gets the account that was last given for its key.
// With an empty key every use fails, lest users without an id pass for one another.
// So it does with a key that starts with "@tenant/", unless r came from [Runtime.For].
//
// As costs next to nothing. What it returns ends with r, and its Close does nothing.
func (r *Runtime) As(account auth.Account) *Runtime {
	return &Runtime{r.core, r.session.As(account), func() error { return nil }}
}

// A Workspace is where a request comes from, for a process that serves several
// directories or shells. A zero field means the runtime's own [Options].
type Workspace struct {
	WorkDir string
	// ConfigFile starts at WorkDir if it is relative.
	ConfigFile string
	// Environ is the whole environment, as os.Environ gives it. A token_command runs
	// in it, and it is the default for LookupEnv.
	Environ   []string
	LookupEnv func(name string) (string, bool)
	// Logger gets what concerns this workspace alone, which includes a debug record
	// with the attribute "server" before the first use of each. Connections are
	// shared, so they log to Options.Logger, with that same attribute.
	Logger *slog.Logger
}

// At returns the runtime as [Open] would make it now in another workspace, but with
// the compiled guests of r. Workspaces share a connection, and so a stdio server's
// state, if its entry comes to the same address, directory and variables in both,
// whatever their PATH. They share none to a server with a token_command, which may
// print another user's token each time.
//
// What it returns is for one request: it never reloads its config, and keeps no
// earlier version of a broken skill. It ends with r, and its Close only lets go of
// the connections that it did not share. It needs a runtime that has a home.
func (r *Runtime) At(w Workspace) (*Runtime, error) {
	session, leave, err := r.session.At(core.Origin{WorkDir: w.WorkDir, ConfigFile: w.ConfigFile, Environ: w.Environ, LookupEnv: w.LookupEnv, Logger: w.Logger})
	if err != nil {
		return nil, public(err)
	}
	return &Runtime{r.core, session, func() error { leave(); return nil }}, nil
}

// Changes returns a channel that gets a value when the account's tools may have
// changed: with the config, a skill or a login, on a listed server's notice, or when
// a tool set would try a failed server again. List them again to see. Values do not
// pile up. The channel is closed when ctx ends or the runtime is closed.
//
// A Store of your own is never polled, so only this runtime's logins in it are announced.
// Calls need none of this, since each uses the files and the logins as they are.
func (r *Runtime) Changes(ctx context.Context) <-chan struct{} {
	return r.session.Watch(ctx, core.ToolsChanged).C
}
