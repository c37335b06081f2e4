package guests

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mcprt/mcprt/hostfuncs"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/quota"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// message builds a request to a native guest's handle.
func message(kind, integration string, more ...rawjson.Member) []byte {
	head := rawjson.Object{{Name: "type", Value: rawjson.String(kind)}, {Name: "integration", Value: rawjson.String(integration)}}
	return append(head, more...).JSON()
}

// Call runs one of the guest's tools, with the rights that gate gives it.
func (g *Guest) Call(ctx context.Context, gate *hostfuncs.Gate, limits policies.Limits, tool string, arguments json.RawMessage) (hostfuncs.Output, error) {
	module, err := g.compile(ctx, limits)
	if err != nil {
		return hostfuncs.Output{}, err
	}
	if !module.Extism {
		arguments = message("call", gate.Rights.Integration,
			rawjson.Member{Name: "tool", Value: rawjson.String(tool)}, rawjson.Member{Name: "arguments", Value: arguments})
	}
	return g.run(ctx, gate, limits, tool, arguments)
}

// Read has the built-in guest read a resource.
func (g *Guest) Read(ctx context.Context, gate *hostfuncs.Gate, limits policies.Limits, uri string) (hostfuncs.Output, error) {
	return g.run(ctx, gate, limits, "", message("read", gate.Rights.Integration, rawjson.Member{Name: "uri", Value: rawjson.String(uri)}))
}

// run runs the guest once. entry matters only to an Extism guest, and a nil
// gate gives no permissions.
func (g *Guest) run(ctx context.Context, gate *hostfuncs.Gate, limits policies.Limits, entry string, input []byte) (hostfuncs.Output, error) {
	module, err := g.compile(ctx, limits)
	if err != nil {
		return hostfuncs.Output{}, err
	}
	caller := ""
	if gate != nil {
		gate.SHA256, caller = g.SHA256, gate.Identity
	}
	lease, err := g.loader.Quota.Admit(ctx, caller)
	if err != nil {
		return hostfuncs.Output{}, err
	}
	defer lease.Release()
	ctx, cancel := context.WithTimeoutCause(quota.With(ctx, lease), limits.RunTimeout,
		fault.New(fault.Limit, "the run took longer than its run_timeout of %s", limits.RunTimeout))
	defer cancel()

	began, log := time.Now(), g.loader.log
	host := hostfuncs.NewRun(gate, limits, log)
	ret, err := module.Run(ctx, sandbox.Invocation{Entry: entry, Input: input, Host: host.Serve, Setup: host.Setup, Log: host, Limits: limits, Leeway: host.Leeway})
	if err == nil && module.Extism {
		host.Returned(ret.Code, ret.Output, ret.Error)
	}
	log.Debug("ran a guest", "sha256", g.SHA256[:12], "took", time.Since(began))
	out, err := host.Finish(err)
	lease.Hand(out.Size()) // to any script that has yet to collect the answer
	return out, err
}
