// Package runtime calls the tools of MCP servers through sandboxed guests.
//
// [Open] reads an mcprt home and returns a [Runtime]. [Runtime.Integrations]
// and [Runtime.Tools] say what there is; [Runtime.Call] runs a [Request] and
// returns a [Result]. Every error is an [*Error], whose [Kind] works with
// errors.Is. [Runtime.Login] signs in to a server once, after which its tokens are
// refreshed as needed. [Runtime.Render] fits a result to a model's context.
//
// Each call runs in a WebAssembly guest, which starts from a clean state and sees
// neither credentials nor the network. What it asks of servers is recorded, as
// [AuditEntry] values. Two runtimes in one process share nothing.
package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/project"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/upstream"
	"github.com/mcprt/mcprt/policies"
)

// Options configures a [Runtime]. A nil *Options means all the defaults.
type Options struct {
	// Home holds the config, the skills and the cache. The default is
	// $MCPRT_HOME, or else ~/.mcprt.
	Home string
	// WorkDir is where the search for a project starts, and where stdio servers
	// run unless their entry says otherwise. The default is the current directory.
	WorkDir string
	// ConfigFile is read after the home's and the project's config: as TOML if
	// its name ends in .toml, and otherwise as "mcpServers" JSON.
	ConfigFile string
	// DemoCommand runs the built-in "demo" server, such as {"mcprt", "demo-server"}.
	// By default there is none.
	DemoCommand []string
	// LookupEnv supplies the variables that config refers to, and those that
	// stdio servers inherit. The default is os.LookupEnv.
	LookupEnv func(name string) (string, bool)
	// Transport makes every HTTP request, to servers and to their issuers. The default honours HTTPS_PROXY and
	// trusts the system's certificate authorities.
	Transport http.RoundTripper
	// Store keeps the logins. The default is the home's auth.json.
	Store auth.Store
	// Elicit answers a question that a server asks during a call. For a form it
	// returns the fields as a JSON object, to which the defaults are added; for a URL,
	// nil once the user agrees to go there. The error [Denied] declines, and any other
	// cancels. It may be called from several goroutines at once, and must return when
	// ctx ends. Its time counts toward run_timeout, not tool_timeout. By default every
	// question is declined.
	Elicit func(ctx context.Context, question Elicitation) (json.RawMessage, error)
	// Logger gets notices at the warning level, word of a slow step at the info
	// level, and a trace without secrets or argument values at the debug level.
	// By default all are dropped.
	Logger *slog.Logger
	// Identity names the caller in the audit log. The default is the name of the
	// account that runs the process.
	Identity string
	// Audit records each decision on a request to a server, in place of the
	// home's audit.jsonl. It is called before the request is sent, from any
	// goroutine, and an error refuses the request. finish may be nil; if not, it is
	// called once with the final entry. An entry that is not "pending" is final already.
	Audit func(ctx context.Context, entry AuditEntry) (finish func(AuditEntry), err error)
	// Results takes the place of the config's top-level [results] tables in
	// [Runtime.Render]. A server's own table still overrides it, key by key.
	Results *policies.Results
	// ResultWriter stores the results that do not fit, if the policy has a
	// directory. The default writes private files.
	ResultWriter policies.ResultWriter
}

// An Elicitation is a server's question to the user. It has these fields, and all
// but the first are untrusted:
//
//	Server  string          the server's name in the config
//	Message string
//	Schema  json.RawMessage the JSON Schema of a flat form, or nil if URL is set
//	URL     string          an HTTP page that the user is asked to visit, or ""
type Elicitation = upstream.Elicitation

// A Runtime holds connections and compiled guests. It is safe for concurrent use.
type Runtime struct {
	config   *config.Config
	folders  []config.Folder // weakest first
	env      config.Environment
	upstream upstream.Options
	oauth    *auth.OAuth
	guests   *guests.Loader
	schemas  schema.Cache
	log      *slog.Logger
	identity string
	audit    audit.Sink
	auditLog *audit.Log // unused if Options.Audit is set
	// closeIdle frees the default transport. One that was passed in is not ours.
	closeIdle func()

	results      *policies.Results     // or nil for the config's
	resultWriter policies.ResultWriter // or nil for files

	ctx    context.Context // ends with Close
	cancel context.CancelFunc
	calls  sync.WaitGroup

	mu       sync.Mutex
	clients  map[string]*upstream.Client // by resolved config and credentials
	resolved map[string]*resolution      // by name
}

// Open reads the configuration. It connects to nothing and compiles nothing
// until a call needs it. The caller must call [Runtime.Close].
func Open(opts *Options) (*Runtime, error) {
	if opts == nil {
		opts = &Options{}
	}
	places, err := project.Locate(opts.Home, opts.WorkDir)
	if err != nil {
		return nil, err
	}
	r := &Runtime{
		folders:   []config.Folder{places.HomeFolder()},
		env:       config.Environment{LookupEnv: opts.LookupEnv, WorkDir: places.WorkDir, UserHome: places.UserHome},
		log:       cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		closeIdle: func() {},
		identity:  opts.Identity,
		audit:     opts.Audit,
		clients:   map[string]*upstream.Client{},
		resolved:  map[string]*resolution{},
	}
	if r.env.LookupEnv == nil {
		r.env.LookupEnv = os.LookupEnv
	}
	if r.resultWriter = opts.ResultWriter; opts.Results != nil {
		r.results = new(*opts.Results)
		if err := render.Check(*r.results); err != nil {
			return nil, fault.From(err, fault.Config).In("Options.Results")
		}
	}
	if places.Project != "" {
		if trusted, err := project.Trusted(places.Home, places.Project); err != nil {
			r.warn(err)
		} else {
			r.folders = append(r.folders, trusted.Folder())
		}
	}
	r.config, err = config.Load(config.Builtins(integrations.Services(), opts.DemoCommand), r.folders, opts.ConfigFile)
	if err != nil {
		return nil, err
	}
	for _, warning := range r.config.Warnings {
		r.warn(warning)
	}

	if r.identity == "" {
		r.identity = userName()
	}
	if r.auditLog = (&audit.Log{Settings: r.config.Audit(places.Home)}); r.audit == nil {
		r.audit = fileSink(r.auditLog)
	}

	cache := filepath.Join(places.Home, "cache")
	r.upstream = upstream.Options{Transport: opts.Transport, CacheDir: filepath.Join(cache, "servers"), Elicit: opts.Elicit, Log: r.log}
	if opts.Transport == nil {
		transport := upstream.NewTransport()
		r.upstream.Transport, r.closeIdle = transport, transport.CloseIdleConnections
	}
	if r.oauth = (&auth.OAuth{Store: opts.Store, Transport: r.upstream.Transport}); opts.Store == nil {
		r.oauth.Store = auth.NewFileStore(places.Home)
	}
	r.guests = guests.NewLoader(filepath.Join(cache, "guests"), r.log)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

func (r *Runtime) warn(err error) {
	e := fault.From(err, fault.Config)
	r.log.Warn(e.Message, "hint", e.Hint)
}

// Close cancels the calls under way, ends the connections, and returns once
// every child process is gone and every refreshed token is saved. It may be
// called more than once.
func (r *Runtime) Close() error {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.calls.Wait()

	var closing sync.WaitGroup
	r.mu.Lock()
	for _, client := range r.clients {
		closing.Go(client.Close)
	}
	r.mu.Unlock()
	closing.Wait()
	// An issuer may already have spent the old refresh token, so this is worth a wait.
	saving, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	unsaved := r.oauth.Wait(saving)
	r.closeIdle()
	r.auditLog.Close()
	return errors.Join(unsaved, r.guests.Close())
}

// String keeps credentials out of anything that prints a Runtime.
func (r *Runtime) String() string { return "mcprt runtime in " + r.folders[0].Dir }

// enter registers a call, and returns a context that Close cancels.
func (r *Runtime) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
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
