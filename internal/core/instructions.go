package core

import (
	"context"
	"slices"

	"github.com/mcprt/mcprt/internal/script"
	"github.com/mcprt/mcprt/internal/text/instructions"
	"github.com/mcprt/mcprt/internal/text/modelname"
	"github.com/mcprt/mcprt/internal/upstream"
)

// lastAbout returns what the integration's server said of itself when it last listed
// anything. It is zero if the server has never done so. Resources that its filters close do not count,
// nor do instructions that its pins withhold. No server is contacted.
func (c *Call) lastAbout(ctx context.Context, in *integration) upstream.About {
	about, _ := c.knownAbout(ctx, in)
	if about.Instructions != "" {
		about.Instructions = c.allowedInstructions(ctx, in.name)
	}
	return about
}

// knownAbout is lastAbout, whatever the pins withhold. It reports false for a usable server that has yet to say anything. in may be nil.
func (c *Call) knownAbout(ctx context.Context, in *integration) (_ upstream.About, known bool) {
	about, known := c.declared(ctx, in)
	about.HasResources = about.HasResources && !in.server.Filters.CloseResources()
	return about, known
}

// declared is knownAbout, whatever the filters close.
func (c *Call) declared(ctx context.Context, in *integration) (_ upstream.About, known bool) {
	if in == nil || in.server == nil {
		return upstream.About{}, true
	}
	s := c.server(ctx, in.name)
	if s.err != nil {
		return upstream.About{}, true
	}
	return s.client.LastAbout()
}

// Instructions returns what the session's servers last said of themselves, as text for
// a model, or "". No server is contacted.
func (s *Session) Instructions(ctx context.Context) string {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return ""
	}
	defer end()
	var all []instructions.Of
	for _, m := range c.members(ctx, s.restrictions) {
		all = append(all, instructions.Of{Server: m.name, Text: m.call.lastAbout(ctx, m.call.integration).Instructions})
	}
	if s.codeMode {
		return instructions.Quote(all, instructions.InFull, script.Reference)
	}
	return instructions.Quote(all, instructions.InFull, func(server string) string { return "the tools " + modelname.Prefix(server) + "*" })
}

// InstructionsFor returns the instructions of the servers of some tools from the last [Session.Offer].
func (s *Session) InstructionsFor(tools []Tool) (all []instructions.Of) {
	for _, tool := range tools {
		said := instructions.Of{Server: tool.Integration, Text: s.offered.Load().instructions[tool.Integration]}
		if said.Text != "" && !slices.Contains(all, said) {
			all = append(all, said)
		}
	}
	return all
}
