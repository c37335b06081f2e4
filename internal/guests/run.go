package guests

import (
	"cmp"
	"context"
	"log/slog"
	"time"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/abi"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/quota/deadline"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A Job is one run of a guest.
type Job struct {
	// Request is what the guest is asked. Its Server is the integration's name, and its
	// Lease is that of the script that asks, or nil.
	Request host.Request
	// Host serves the guest's own requests. If Host is nil, the guest has no permissions.
	Host host.Host
	// Caller is the name by which cores and memory are shared.
	Caller string
	Limits policies.Limits
	// Log gets what the guest prints. The default is the loader's log.
	Log *slog.Logger
	// Now, unless nil, gives the guest the time of day.
	Now func() time.Time
	// Random, unless nil, fills a buffer with the guest's random bytes.
	Random func([]byte)
}

// Run has the guest call a tool or read a resource, from a clean state.
func (g *Guest) Run(ctx context.Context, job Job) (host.Result, error) {
	module, err := g.compile(ctx, job.Limits)
	if err != nil {
		return host.Result{}, err
	}
	req := job.Request
	var input []byte
	switch {
	case req.Method == host.ReadResource:
		input = message("read", req.Server, rawjson.Member{Name: "uri", Value: rawjson.String(req.Name)})
	case module.Extism:
		input = extismInput(req.Arguments)
	default:
		input = message("call", req.Server, rawjson.Member{Name: "tool", Value: rawjson.String(req.Name)}, rawjson.Member{Name: "arguments", Value: req.Arguments})
	}
	return g.run(ctx, module, job, input)
}

// message builds a request to a native guest's handle.
func message(kind, integration string, more ...rawjson.Member) []byte {
	head := rawjson.Object{{Name: "type", Value: rawjson.String(kind)}, {Name: "integration", Value: rawjson.String(integration)}}
	return append(head, more...).JSON()
}

// run runs the module once. An Extism module starts at the export that the request names.
func (g *Guest) run(ctx context.Context, module *sandbox.Module, job Job, input []byte) (host.Result, error) {
	lease, err := g.loader.Quota.Admit(ctx, job.Caller, job.Request.Lease)
	if err != nil {
		return host.Result{}, err
	}
	defer lease.Release()
	job.Request.Lease = lease
	if g.Source != nil {
		result, err := g.runSource(ctx, module, job, input)
		lease.Hand(result.Size())
		return result, err
	}
	timeout := job.Limits.RunTimeout
	limited := deadline.New(ctx, timeout, func() error { return fault.New(fault.Limit, "the run took longer than its run_timeout of %s", timeout) })
	defer limited.Stop()

	began, log := time.Now(), cmp.Or(job.Log, g.loader.log)
	run := abi.NewRun(job.Host, job.Request, job.Limits, log)
	config := extismConfig{host: job.Host}
	ret, err := module.Run(limited, sandbox.Invocation{
		Entry: job.Request.Name, Input: input, Host: run.Serve, Setup: run.Setup, Log: run, Limits: job.Limits, Lease: lease, Leeway: run.Leeway,
		Config: config.get, Now: job.Now, Random: job.Random,
	})
	if err == nil && module.Extism {
		run.Returned(ret.Code, ret.Output, ret.Error)
	}
	log.Debug("ran a guest", "sha256", g.SHA256[:12], "took", time.Since(began))
	result, err := run.Finish(err)
	if module.Extism && err != nil {
		err = fault.WithNotices(fault.From(err, fault.GuestFault), config.withheld(module.Imports))
	} else if module.Extism && !utf8.Valid(ret.Output) {
		result.Notices = append(result.Notices, "the plugin's output is not text, so the bytes that are not UTF-8 were replaced")
	}
	lease.Hand(result.Size()) // to any script that has yet to collect the result
	return result, err
}
