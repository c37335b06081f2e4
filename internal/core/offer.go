package core

import (
	"context"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// An offer is the tools that one listing of a whole session found, with the names that a model sees.
type offer struct {
	tools    []Tool
	byName   map[string]Tool
	problems []error
	// instructions holds what each integration's server says of itself.
	instructions map[string]string
}

// discover lists the tools of the members that the restrictions leave within reach.
func (s *Session) discover(ctx context.Context, within rules.Restrictions, via []string) (*offer, error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	c.replyTo.Via = via
	if s.codeMode {
		return c.codeOffer(ctx)
	}
	members := c.members(ctx, within)
	for _, m := range members {
		_, m.err = c.resultPolicy(m.name)
		if m.err != nil && m.required {
			return nil, m.err
		}
	}
	if err := s.listAll(ctx, members); err != nil {
		return nil, err
	}
	if s.abilities.Apps {
		for _, m := range members {
			m.listed.Tools = withAppURIs(m.listed.Tools, c.publicURIs(ctx, m.name))
		}
	}
	o, err := newOffer(members)
	if err == nil && c.offersReading(members) {
		o.tools, o.byName[readTool] = append(o.tools, readToolDefinition()), readToolDefinition()
	}
	return o, err
}

// newOffer gives the members' tools their names for a model. If two tools come to one name,
// neither gets it, unless just one of them belongs to a required member.
func newOffer(members []*member) (*offer, error) {
	type claim struct {
		Tool
		required bool
	}
	o, claims := &offer{byName: map[string]Tool{}, instructions: map[string]string{}}, map[string][]claim{}
	var names []string // in the order of their first claims
	for _, m := range members {
		if m.err != nil {
			o.problems = append(o.problems, m.err)
		}
		o.instructions[m.name] = m.listed.About.Instructions
		for _, tool := range m.listed.Tools {
			tool = m.call.forModel(tool)
			if claims[tool.Name] == nil {
				names = append(names, tool.Name)
			}
			claims[tool.Name] = append(claims[tool.Name], claim{tool, m.required})
		}
	}
	for _, name := range names {
		rivals := claims[name]
		if len(rivals) > 1 {
			o.problems = append(o.problems, collision(rivals[0].Tool, rivals[1].Tool))
			rivals = slices.DeleteFunc(rivals, func(c claim) bool { return !c.required })
		}
		if len(rivals) > 1 {
			return nil, collision(rivals[0].Tool, rivals[1].Tool)
		} else if len(rivals) == 1 {
			o.tools, o.byName[name] = append(o.tools, rivals[0].Tool), rivals[0].Tool
		}
	}
	return o, nil
}

// forModel returns a tool with a name and a schema that the model APIs take.
func (c *Call) forModel(tool Tool) Tool {
	tool.Name = policies.ModelName(tool.Integration, tool.OwnName)
	tool.InputSchema = c.session.core.schemas.Mend(tool.InputSchema)
	return tool
}

func collision(a, b Tool) error {
	return fault.New(fault.Config, "%q of %s and %q of %s would both be called %s",
		fault.Excerpt(a.OwnName, 100), a.Integration, fault.Excerpt(b.OwnName, 100), b.Integration, a.Name).
		WithHint("exclude one in its server's filter, deny that name, or rename a server")
}
