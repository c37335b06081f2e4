package runtime

import (
	"context"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rank"
)

// Search returns the tools whose integration, name or description has any of the
// query's words, best first: at most limit of them, or all if that is 0. It lists
// them as [ToolSet.Tools] does.
func (s *ToolSet) Search(ctx context.Context, query string, limit int) ([]Tool, error) {
	if strings.TrimSpace(query) == "" || limit < 0 {
		return nil, fault.New(fault.Usage, "a search needs some words, and a limit that is not negative")
	}
	tools, err := s.Tools(ctx)
	texts := make([]rank.Tool, len(tools))
	for i, tool := range tools {
		texts[i] = rank.Tool{Integration: tool.Integration, Name: tool.OwnName, Description: tool.Description}
	}
	var found []Tool
	for _, i := range rank.Best(query, texts) {
		if found = append(found, tools[i]); len(found) == limit {
			break
		}
	}
	return found, err
}
