package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"

	"go.opentelemetry.io/otel/trace"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/telemetry"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/state"
)

// Options configures a [Runtime]. A nil *Options means all the defaults.
//
// Without Home or UseHome, the runtime has no files: it reads no config, keeps logins
// and state in memory, and has only the audit log and the cache that it is given.
type Options struct {
	// Servers are added to those of the config. One with the same name is replaced,
	// though its filters still apply.
	Servers []Server
	// Guests are WebAssembly modules or TypeScript files, by the name of their
	// integration. They must not be changed afterwards.
	Guests map[string][]byte
	// Skills holds more, laid out as a skills directory: NAME.wasm, NAME.ts, or a folder
	// NAME with either in it. One that is named like a built-in needs an entry in Grants.
	// They must be at its root, so an embed.FS usually needs fs.Sub.
	Skills fs.FS
	// Grants let those guests call servers other than the one of their own name, or
	// narrow that one. No grant in a config file applies to them.
	Grants map[string]policies.Access
	// Limits bound an integration's guest, in place of those in the config.
	Limits map[string]policies.Limits
	// Settings are given to an integration's guest, in place of those in the config. Each
	// value is encoded as JSON, and no placeholder in it is expanded. They are checked
	// against the guest's manifest when it is called.
	Settings map[string]map[string]any
	// Aliases map a guest's names for servers to the names that those have here, in place
	// of the aliases in the config. Grants, like everything else, use the names here.
	Aliases map[string]map[string]string
	// State keeps what guests store between calls, for each integration and account, and the
	// guard's approvals, pins and labels. The default is the home's state folder.
	State state.Store
	// Engine is the quickjs.wasm of the npm package quickjs-wasi 3.7.1, in which scripts
	// run. Any other bytes are refused. The default is the one installed in the home.
	Engine []byte
	// ScriptLimits takes the place of the config's [scripts] tables. Its ModuleSize is not used.
	ScriptLimits *policies.Limits
	// Tenants says what the tenants of [Runtime.For] may have.
	Tenants Tenants
	// Pool bounds the connections.
	Pool policies.Pool
	// Keep reports whether an account's stdio servers and sessions, once they have run a
	// tool, should outlast Pool.IdleTimeout, so that they keep their state. It is asked
	// again from time to time, and must neither block nor use the runtime. By default none do.
	Keep func(account string) bool
	// MaxMemory bounds the sum of guests' memory and results under way, in place of the
	// config's max_memory. Past it, calls wait. It is at least 16 MiB. The default is 2 GiB,
	// or a quarter of the machine's or the cgroup's memory if that is less.
	MaxMemory policies.Size
	// Approve sees each tool call and resource read that the rules allow, a guest's
	// too, before it is sent. An error refuses it with the kind [Denied], and its text
	// is shown to the guest and the model. Approve may be called from several
	// goroutines at once, and must return when ctx ends. Its time counts toward
	// no timeout. While it is set, arguments with a repeated key or a
	// parameter in the wrong case are refused, since the server might read another value.
	Approve func(ctx context.Context, call policies.Call) error
	// BeforeRun is like Approve, for an integration's own operation or a script, before any of it runs.
	BeforeRun func(ctx context.Context, run policies.Run) error
	// Confirm asks a person about a call that needs their yes: see [policies.Guard]. nil lets the call be
	// sent, and the error [Denied] refuses it. Any other error, such as [ErrPending], leaves the call
	// for [Runtime.Approve], as a nil Confirm does. It is called as Approve is.
	Confirm func(ctx context.Context, question policies.Confirmation) error

	// Home holds the config, the skills, the logins, the audit log and the cache.
	Home string
	// UseHome makes the mcprt command's home the default: $MCPRT_HOME, or else ~/.mcprt.
	UseHome bool
	// CacheDir keeps compiled guests and catalogues between processes, and must be
	// writable only by their user. The default is the home's cache.
	CacheDir string
	// WorkDir is where the search for a project starts, and where stdio servers
	// run unless their entry says otherwise. The default is the current directory.
	WorkDir string
	// ServersDir, unless empty, keeps the config's stdio servers out of WorkDir, from which
	// many would load code. One without a cwd then runs in a folder of its name in ServersDir.
	// Those in Servers, or in a ConfigFile that is within WorkDir, still run in WorkDir.
	ServersDir string
	// ConfigFile is read after the home's and the project's config: as TOML if
	// its name ends in .toml, and otherwise as "mcpServers" JSON.
	ConfigFile string
	// DemoCommand runs the built-in "demo" server, such as {"mcprt", "demo-server"}.
	// By default there is none.
	DemoCommand []string
	// LookupEnv supplies the variables that config refers to, and those that
	// stdio servers inherit. The default is os.LookupEnv.
	LookupEnv func(name string) (string, bool)
	// Transport makes every HTTP request, to servers and to their issuers, other than a tenant's.
	// The default honours HTTPS_PROXY and trusts the system's certificate authorities.
	Transport http.RoundTripper
	// Store keeps the logins. A call on an open connection reads it at most once, with the
	// call's context. The default is the home's auth.json.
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
	// TracerProvider gets a span for each call, script and request to a server, under the span of
	// the call's context. No span holds an argument, a URI, a result or an error's text. By default
	// there are no spans, whatever the global provider is. Either way, servers are sent the
	// current span as traceparent.
	TracerProvider trace.TracerProvider
	// Identity names the caller in the audit log, unless [Runtime.As] has. The default
	// is the name of the user who runs the process.
	Identity string
	// Audit records each decision on a request to a server, in place of the
	// home's audit.jsonl. It is called before the request is sent, from any
	// goroutine, and an error refuses the request. finish may be nil; if not, it is
	// called once with the final entry. An entry that is not "pending" is final already.
	Audit func(ctx context.Context, entry AuditEntry) (finish func(AuditEntry), err error)
	// AuditArguments has the entries keep arguments and scripts' text, as arguments = true under [audit] does.
	AuditArguments bool
	// Results takes the place of the config's top-level [results] tables in
	// [Runtime.Render]. A server's own table still overrides it, key by key.
	Results *policies.Results
	// ResultWriter stores the results that do not fit, and needs a policy with a
	// directory. The default writes private files, and starts a relative directory
	// at WorkDir.
	ResultWriter policies.ResultWriter
}

func (o *Options) internal() core.Options {
	opts := core.Options{
		Guests: o.Guests, Skills: o.Skills, Grants: o.Grants, Limits: o.Limits, Engine: o.Engine, ScriptLimits: o.ScriptLimits,
		Settings: o.Settings, Aliases: o.Aliases, State: o.State, BeforeRun: o.BeforeRun, Confirm: o.confirm(), AuditArguments: o.AuditArguments,
		Pool: o.Pool, MaxMemory: o.MaxMemory, Approve: o.Approve, Home: o.Home, UseHome: o.UseHome, CacheDir: o.CacheDir,
		WorkDir: o.WorkDir, ServersDir: o.ServersDir, ConfigFile: o.ConfigFile, DemoCommand: o.DemoCommand, LookupEnv: o.LookupEnv,
		Transport: o.Transport, Store: o.Store, Logger: o.Logger, Identity: o.Identity, Audit: o.auditSink(), Results: o.Results, ResultWriter: o.ResultWriter,
	}
	if o.TracerProvider != nil {
		opts.Observer = &telemetry.Observer{Tracer: telemetry.TracerOf(o.TracerProvider)}
	}
	opts.Tenants = core.Tenants(o.Tenants)
	for _, server := range o.Servers {
		opts.Servers = append(opts.Servers, server.given())
	}
	if keep := o.Keep; keep != nil {
		opts.Keep = func(account, _ string) bool { return keep(account) }
	}
	if elicit := o.Elicit; elicit != nil {
		opts.Elicit = func(ctx context.Context, question core.Question) (json.RawMessage, error) {
			answer, err := elicit(ctx, Elicitation{question.Server, question.Message, question.Schema, question.URL})
			if errors.Is(err, Denied) {
				return nil, fault.Denied
			}
			return answer, err
		}
	}
	return opts
}

// An Elicitation is a server's question to the user. All but its Server is untrusted.
type Elicitation struct {
	// Server is the server's name in the config.
	Server  string
	Message string
	// Schema is the JSON Schema of a flat form, or nil if URL is set.
	Schema json.RawMessage
	// URL is an HTTP page that the user is asked to visit, or "".
	URL string
}
