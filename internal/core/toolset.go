package core

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rank"
	"github.com/mcprt/mcprt/internal/text/spell"
	"github.com/mcprt/mcprt/policies"
)

// This file is a session as a model sees it: one set of tools, with names such as notes__list.

// Offer returns the tools to offer a model, in a stable order. It asks all servers at once.
// It fails if a required server does. via names any gateways that wait for the listing.
func (s *Session) Offer(ctx context.Context, via ...string) ([]Tool, error) {
	o, err := s.discover(ctx, s.restrictions, via)
	if err != nil {
		return nil, err
	}
	s.offered.Store(o)
	s.found.Clear()
	return slices.Clone(o.tools), nil
}

// Problems says why the last [Session.Offer] left something out.
func (s *Session) Problems() []error {
	if o := s.offered.Load(); o != nil {
		return slices.Clone(o.problems)
	}
	return nil
}

// CallForModel runs the tool that a model has chosen, and returns what the model should read, as
// runtime.ToolSet.Call documents. If asBlocks is set, the response is MCP content that keeps its media.
func (s *Session) CallForModel(ctx context.Context, name string, arguments json.RawMessage, asBlocks bool) (json.RawMessage, error) {
	to := Reader{OfSet: true}
	if asBlocks {
		to.Client = &render.Client{Protocol: "2026-07-28", TakesOnlyText: true, MaxMedia: 8, MaxMediaSize: 5 << 20}
	}
	tool, refusal, err := s.Offered(ctx, name)
	if err != nil {
		return nil, err
	} else if refusal != nil {
		return s.Render(ctx, to, "", Result{}, refusal)
	}
	if string(arguments) == "null" {
		arguments = nil
	}
	response, failure := s.Respond(ctx, Request{Method: CallTool, Integration: tool.Integration, Name: tool.OwnName, Arguments: arguments}, to)
	isPutOff := errors.Is(failure, ErrPending) && !errors.Is(failure, ErrUnasked)
	if response == nil || isPutOff || failure != nil && (ctx.Err() != nil || s.core.IsClosed()) {
		return nil, failure
	}
	return response, nil
}

// Offered returns the tool that had a model's name in the last [Session.Offer], and makes
// an offer first if there has been none. If no tool had the name, refusal is what the model
// should read, and it has been recorded.
func (s *Session) Offered(ctx context.Context, name string) (_ Tool, refusal, err error) {
	if s.offered.Load() == nil {
		if _, err := s.Offer(ctx); err != nil {
			return Tool{}, nil, err
		}
	}
	o := s.offered.Load()
	tool, ok := o.byName[name]
	if !ok && s.isReadTool(name) {
		return readToolDefinition(), nil, nil
	} else if !ok {
		return Tool{}, s.refuseUnoffered(ctx, o, name), nil
	}
	return tool, nil, nil
}

// Find returns the tool that a model has called by name. A name that the session does not
// offer is recorded as a denied call.
func (s *Session) Find(ctx context.Context, name string, via ...string) (Tool, error) {
	tool, o, err := s.lookUp(ctx, name, via)
	if o != nil {
		return Tool{}, s.refuseUnoffered(ctx, o, name)
	}
	return tool, err
}

// Peek is [Session.Find] for a call that may yet be turned away. It records nothing, and
// returns the zero Tool if it finds none.
func (s *Session) Peek(ctx context.Context, name string, via ...string) Tool {
	tool, _, _ := s.lookUp(ctx, name, via)
	return tool
}

// A foundTool is remembered for foundLifetime, because a listing takes time in step with
// the size of a catalogue.
type foundTool struct {
	Tool
	at time.Time
}

const foundLifetime = 5 * time.Second

// lookUp finds a tool by a model's name. Unless it knows the tool, it lists the integrations
// that the name could belong to. If those lack the tool, it returns their offer.
func (s *Session) lookUp(ctx context.Context, name string, via []string) (_ Tool, lacking *offer, _ error) {
	if o := s.offered.Load(); o != nil && o.byName[name].Name != "" {
		return o.byName[name], nil, nil
	} else if s.isReadTool(name) {
		return readToolDefinition(), nil, nil
	}
	if f, ok := s.found.Load(name); ok && time.Since(f.(foundTool).at) < foundLifetime {
		return f.(foundTool).Tool, nil, nil
	}
	onlyName := policies.Restriction{Allow: []string{}}
	if !strings.ContainsAny(name, `*?[\`) { // the name must not pass for a pattern
		onlyName.Allow = []string{name}
	}
	within := append(slices.Clip(s.restrictions), onlyName)
	o, err := s.Lenient(forever).discover(ctx, within, via)
	if err != nil {
		return Tool{}, nil, err
	}
	if tool, ok := o.byName[name]; ok {
		s.found.Store(name, foundTool{tool, time.Now()})
		return tool, nil, nil
	}
	if len(o.problems) > 0 { // the problems may only be that other names collide
		if own, err := s.Narrow(onlyName).Lenient(forever).discover(ctx, within, via); err == nil && len(own.problems) > 0 {
			return Tool{}, nil, own.problems[0]
		}
	}
	return Tool{}, o, nil
}

// refuseUnoffered records a model's call of a name that an offer lacks. The model is told
// the same whether a rule keeps the tool out or the tool does not exist. Only a hold is named.
func (s *Session) refuseUnoffered(ctx context.Context, o *offer, name string) error {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return err
	}
	defer end()
	if denial := c.refuseWithheld(ctx, name); denial != nil {
		return denial
	}
	req := Request{Method: CallTool, Name: name}
	if integration, tool, qualified := strings.Cut(name, "__"); qualified {
		req.Integration, req.Name = integration, tool
	}
	name = fault.Excerpt(name, 100)
	return c.refuse(ctx, req, fault.New(fault.NotFound, "there is no tool named %q", name).
		WithHint("%s", spell.Hint(name, slices.Sorted(maps.Keys(o.byName)), "use only the tools that are offered now")))
}

// Search returns the offered tools that match the query, best first: at most limit of
// them, or all if limit is 0.
func (s *Session) Search(ctx context.Context, query string, limit int, via ...string) (found []Tool, _ error) {
	if strings.TrimSpace(query) == "" || limit < 0 {
		return nil, fault.New(fault.Usage, "a search needs some words, and a limit that is not negative")
	}
	tools, err := s.Offer(ctx, via...)
	if !s.codeMode {
		tools = slices.DeleteFunc(tools, func(tool Tool) bool { return tool.Integration == "" })
	}
	for _, i := range rank.Best(query, s.searchTexts(ctx, tools)) {
		found = append(found, tools[i])
		if len(found) == limit {
			break
		}
	}
	return found, err
}
