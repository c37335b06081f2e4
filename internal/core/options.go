package core

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/approvals"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/script/engine"
	"github.com/mcprt/mcprt/internal/telemetry"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/state"
)

// Options configures a [Core]. runtime.Options documents the fields that have no comment here.
type Options struct {
	Servers        []config.Given
	Guests         map[string][]byte
	Skills         fs.FS
	Grants         map[string]policies.Access
	Limits         map[string]policies.Limits
	Settings       map[string]map[string]any
	Aliases        map[string]map[string]string
	State          state.Store
	Engine         []byte
	ScriptLimits   *policies.Limits
	Tenants        Tenants
	Pool           policies.Pool
	Keep           func(account, roots string) bool
	MaxMemory      policies.Size
	Approve        func(context.Context, policies.Call) error
	BeforeRun      func(context.Context, policies.Run) error
	Home           string
	UseHome        bool
	CacheDir       string
	WorkDir        string
	ServersDir     string
	ConfigFile     string
	DemoCommand    []string
	LookupEnv      func(name string) (string, bool)
	Transport      http.RoundTripper
	Store          auth.Store
	Elicit         Ask
	Logger         *slog.Logger
	Identity       string
	Audit          audit.Sink
	AuditArguments bool
	Results        *policies.Results
	ResultWriter   policies.ResultWriter

	// LoginLink, unless nil, returns the page on which a gateway's person logs in to a server, or "" if there are no pages.
	LoginLink func(account auth.Account, server string) string
	// Confirm, unless nil, is asked in place of the session's user.
	Confirm func(context.Context, approvals.Question) error
	// Yields, unless nil, reports whether an account's kept child process may be ended when the pool is full.
	Yields func(account string) bool
	// Observer, unless nil, is told of each call, denial and request to a server.
	Observer *telemetry.Observer
	// IdleConnections is how many idle connections the default transport keeps to each host.
	IdleConnections int
	// FetchEngine lets npm download a missing engine into the home. Only the command sets it,
	// since a program that embeds mcprt has not asked for npm to be run.
	FetchEngine bool
}

// settled returns the options with their defaults, and without memory that the caller may change.
func (o Options) settled() (_ Options, err error) {
	o.Servers = slices.Clone(o.Servers)
	o.DemoCommand, o.Limits, o.Engine = slices.Clone(o.DemoCommand), maps.Clone(o.Limits), bytes.Clone(o.Engine)
	o.Logger, o.Results = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), o.absolute(o.Results)
	o.Aliases = maps.Clone(o.Aliases)
	for name, aliases := range o.Aliases {
		o.Aliases[name] = maps.Clone(aliases)
	}
	if o.ScriptLimits != nil {
		o.ScriptLimits = new(*o.ScriptLimits)
	}
	if o.LookupEnv == nil {
		o.LookupEnv = os.LookupEnv
	}
	if o.Identity == "" {
		o.Identity = userName()
	}
	for _, path := range []*string{&o.ConfigFile, &o.ServersDir} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	if err != nil {
		return o, fault.From(err, fault.Config)
	}
	return o, o.check()
}

// check finds the mistakes that can be seen without the config.
func (o Options) check() error {
	if p := o.Pool; p.MaxConnections < 0 || min(p.MaxWait, p.IdleTimeout, p.ShutdownTimeout) < 0 {
		return negativeLimit("Options.Pool")
	}
	if o.MaxMemory != 0 && o.MaxMemory < quota.MinMemory {
		return fault.New(fault.Config, "Options.MaxMemory is under %s", quota.MinMemory).WithHint("give more bytes, or zero for the default")
	}
	for name, limits := range o.Limits {
		if isNegative(limits) {
			return negativeLimit(fmt.Sprintf("Options.Limits[%q]", name))
		}
	}
	if o.ScriptLimits != nil && isNegative(*o.ScriptLimits) {
		return negativeLimit("Options.ScriptLimits")
	}
	for name, grant := range o.Grants {
		for _, p := range rules.Permissions(grant) {
			if err := rules.CheckPattern(p.Pattern); err != nil {
				return fault.Wrap(err, fault.Config, fmt.Sprintf("Options.Grants[%q]", name))
			}
		}
	}
	for name, aliases := range o.Aliases {
		for alias, server := range aliases {
			if err := cmp.Or(config.CheckName(alias), config.CheckName(server)); err != nil {
				return fault.Wrap(err, fault.Config, fmt.Sprintf("Options.Aliases[%q]", name)).WithHint("map the guest's name for a server to yours")
			}
		}
	}
	if o.Engine != nil {
		if err := engine.Verify(o.Engine); err != nil {
			return fault.Wrap(err, fault.Config, "Options.Engine").WithHint("take that file from the npm package")
		}
	}
	return nil
}

func isNegative(l policies.Limits) bool {
	return min(l.ComputeTimeout, l.RunTimeout) < 0 || min(l.Memory, l.OutputSize, l.ModuleSize, l.StateSize) < 0 || min(l.Calls, l.ConcurrentCalls) < 0
}

func negativeLimit(field string) error {
	return fault.New(fault.Config, "%s holds a negative limit", field).WithHint("give a value above zero, or zero for the default")
}

// absolute returns a copy of a result policy, or nil. Its directory is made absolute, since a
// model reads the file from elsewhere. A program's own writer gets the directory as it was given.
func (o Options) absolute(policy *policies.Results) *policies.Results {
	if policy == nil {
		return nil
	}
	p := *policy
	if o.ResultWriter == nil && p.Directory != "" && !filepath.IsAbs(p.Directory) {
		if dir, err := filepath.Abs(filepath.Join(o.WorkDir, p.Directory)); err == nil {
			p.Directory = dir
		}
	}
	return &p
}
