package core

import (
	"context"

	"github.com/mcprt/mcprt/internal/script"
)

// ToolsByIntegration asks all the session's integrations at once for their tools, under their own names
// and with their own schemas. An integration that is not required and fails is left out, with a warning.
func (s *Session) ToolsByIntegration(ctx context.Context) (all []script.Interface, _ error) {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	members := c.members(ctx, s.restrictions)
	for _, m := range members {
		m.request.Fresh = true
	}
	if err := s.listAll(ctx, members); err != nil {
		return nil, err
	}
	for _, m := range members {
		if m.err == nil || len(m.listed.Tools) > 0 { // a slow server has what it last listed
			all = append(all, script.Interface{Name: m.name, Tools: m.listed.Tools})
		}
	}
	return all, nil
}
