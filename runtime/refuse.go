package runtime

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
)

// This file holds what a tool set refuses by name. Such a request comes to no guest, so
// it is taken to the gate only to be recorded.

// checkCall returns nil if the set lets a call through, and otherwise records why not.
func (s *ToolSet) checkCall(ctx context.Context, r *Runtime, integration, tool string) error {
	err := s.checkMember(r, integration)
	if err == nil && !r.caller.Allow(integration, tool) {
		err = fault.New(fault.Denied, "the caller may not use %s", policies.ModelName(integration, tool))
	}
	return r.refuse(ctx, audit.Call, integration, tool, err)
}

// checkList is checkCall for a listing.
func (s *ToolSet) checkList(ctx context.Context, r *Runtime, integration string) error {
	err := s.checkMember(r, integration)
	if err == nil && !r.caller.Reach(integration) {
		err = fault.New(fault.Denied, "the caller may not use %s", integration)
	}
	return r.refuse(ctx, audit.List, integration, "", err)
}

func (s *ToolSet) checkMember(r *Runtime, name string) error {
	if s.named != nil && !slices.Contains(s.named, name) || s.named == nil && name == config.Demo && r.find(config.Demo).isHiddenDemo() {
		return fault.New(fault.NotFound, "there is no integration named %q", fault.Excerpt(name, 100)).
			WithHint("%s", spell.Hint(name, s.enabled(r), ""))
	}
	return nil
}

// refuseUnoffered records a model's call of a name that o lacks. Whether a rule keeps the
// tool out or there is none, the model is told the same.
func (r *Runtime) refuseUnoffered(ctx context.Context, o *offer, name string) error {
	integration, tool, qualified := strings.Cut(name, "__")
	if !qualified {
		integration, tool = "", name
	}
	name = fault.Excerpt(name, 100)
	return r.refuse(ctx, audit.Call, integration, tool, fault.New(fault.NotFound, "there is no tool named %q", name).
		WithHint("%s", spell.Hint(name, slices.Sorted(maps.Keys(o.byName)), "use only the tools that are offered now")))
}

// refuse records a refusal, and returns the error to report. It returns nil for nil.
func (r *Runtime) refuse(ctx context.Context, action, integration, tool string, refusal error) error {
	if refusal == nil {
		return nil
	}
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return r.now().newGate(policies.Rights{Integration: integration}).Refuse(ctx, action, tool, refusal)
}
