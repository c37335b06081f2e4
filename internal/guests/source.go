package guests

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/policies"
)

// This file runs a guest that is written in TypeScript or JavaScript, in the script engine.

// An EngineFunc returns the compiled script engine.
type EngineFunc func(context.Context) (*sandbox.Module, error)

// inEngine returns the module of a skill that has been bundled. A missing engine is looked for again by each call.
func (g *Guest) inEngine(ctx context.Context, a *attempt) (*sandbox.Module, error) {
	engine, err := g.findEngine(ctx)
	if err != nil {
		return nil, err
	}
	g.loader.mu.Lock()
	defer g.loader.mu.Unlock()
	if a.module == nil {
		a.module, g.skill = a.skill.In(engine), a.skill
	}
	return a.module, nil
}

// runSource runs the skill once. The job's request has the run's lease.
func (g *Guest) runSource(ctx context.Context, module *sandbox.Module, job Job, input []byte) (host.Result, error) {
	name, log := job.Request.Server, cmp.Or(job.Log, g.loader.log)
	var servers []string
	run := script.Job{
		Skill: g.skill, Arguments: input, Globals: g.skill.PossibleServers(), Enabled: func() []string { return servers },
		Lease: job.Request.Lease, Limits: job.Limits, Now: job.Now, Random: job.Random,
	}
	if known, ok := g.manifests.Load(name); ok && job.Host != nil {
		asked := known.(*Manifest).Asked
		servers = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(asked.Servers)), maps.Keys(asked.Resources)))))
		run.Globals, run.Host = servers, interpreter{g.loader, job}
	}
	if name != "crypto" { // a skill need not ask for its own server, but it keeps the web's global unless it does
		run.Globals = append(slices.Clip(run.Globals), name)
	}
	if log.Enabled(ctx, slog.LevelDebug) {
		run.Console = func(text string) { log.Debug("guest says", "text", text) }
	}
	result, err := script.Run(ctx, module, run)
	return result.WithMedia(&render.Attachments{}), err
}

// An interpreter is the host of a skill's code. It has the generic guest make each call through the
// skill's own host, so that the skill gets values as a script does.
type interpreter struct {
	loader *Loader
	skill  Job
}

func (h interpreter) Do(ctx context.Context, req host.Request) (host.Result, error) {
	if req.Method != host.CallTool && req.Method != host.ReadResource {
		return h.skill.Host.Do(ctx, req)
	}
	own, usual := h.skill.Limits, policies.Limits{}.WithDefaults() // the skill's limits may be too tight for the generic guest
	usual.RunTimeout, usual.ComputeTimeout = max(usual.RunTimeout, own.RunTimeout), max(usual.ComputeTimeout, own.ComputeTimeout)
	usual.Memory, usual.OutputSize = max(usual.Memory, own.Memory), max(usual.OutputSize, own.OutputSize)
	job := h.skill
	job.Request, job.Limits, job.Random = req, usual, nil
	return h.loader.Generic().Run(ctx, job)
}

// ServerName implements [host.Renamer].
func (h interpreter) ServerName(name string) string {
	if renamer, ok := h.skill.Host.(host.Renamer); ok {
		return renamer.ServerName(name)
	}
	return name
}
