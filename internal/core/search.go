package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rank"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// This file has the text that [Session.Search] finds tools by, and what to show when it finds little.

// searchTexts takes tools from the last [Session.Offer].
func (s *Session) searchTexts(ctx context.Context, tools []Tool) []rank.Tool {
	texts, about := make([]rank.Tool, len(tools)), ""
	for i, tool := range tools {
		if i == 0 || tool.Integration != tools[i-1].Integration {
			about = s.purpose(ctx, tool.Integration)
		}
		texts[i] = searchText(tool)
		texts[i].About = about
	}
	return texts
}

func searchText(tool Tool) rank.Tool {
	definition, _ := rawjson.Parse(tool.Definition) // what is not an object says nothing
	title := cmp.Or(rawjson.Text(definition.Get("title")), rawjson.Text(rawjson.At(definition.Get("annotations"), "title")))
	properties, _ := rawjson.Parse(rawjson.At(tool.InputSchema, "properties"))
	var arguments []string
	for _, property := range properties {
		arguments = append(arguments, property.Name, rawjson.Text(rawjson.At(property.Value, "description")))
	}
	return rank.Tool{Integration: tool.Integration, Name: tool.OwnName, Description: title + " " + tool.Description, Arguments: strings.Join(arguments, " ")}
}

// purpose returns an integration's description, and then its server's instructions from the last [Session.Offer].
func (s *Session) purpose(ctx context.Context, integration string) string {
	ctx, c, end, err := s.begin(ctx)
	if err != nil {
		return ""
	}
	defer end()
	c.integration = c.find(integration)
	if c.integration == nil {
		return ""
	}
	doc, _, _ := c.document(ctx) // the listing has reported any failure
	return strings.TrimSpace(doc.Description + " " + s.offered.Load().instructions[integration])
}

// Summaries returns a line on each integration of the last [Session.Search], unless the first
// tool that it found answers the query well. name returns what a line calls an integration.
func (s *Session) Summaries(ctx context.Context, query string, found []Tool, name func(integration string) string) string {
	const room, mostLines, longestLine = 6000, 60, 900 // characters are shared equally among the lines
	o := s.offered.Load()
	if o == nil || len(found) > 0 && rank.Answers(query, searchText(found[0])) {
		return ""
	}
	var integrations []string
	tools := map[string][]string{}
	for _, tool := range slices.Concat(found, o.tools) { // the likeliest integrations come first
		if tool.Integration != "" && !slices.Contains(integrations, tool.Integration) {
			integrations = append(integrations, tool.Integration)
		}
	}
	if len(integrations) == 0 {
		return ""
	}
	for _, tool := range o.tools {
		tools[tool.Integration] = append(tools[tool.Integration], tool.OwnName)
	}
	shown := integrations[:min(len(integrations), mostLines)]
	share := min(room/len(shown), longestLine)
	lines := []string{"If no tool above fits, these are the integrations, each in its own words:"}
	if len(found) == 0 {
		lines[0] = "These are the integrations, each in its own words:"
	}
	for _, integration := range shown {
		purpose := fault.Excerpt(terminal.Line(s.purpose(ctx, integration)), share/4)
		names := fault.Excerpt(terminal.Line(strings.Join(tools[integration], ", ")), share*3/4)
		lines = append(lines, "- "+name(integration)+": "+strings.TrimSpace(fmt.Sprintf("%s Tools (%d): %s", purpose, len(tools[integration]), names)))
	}
	if more := len(integrations) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	return strings.Join(lines, "\n")
}
