package python

import (
	"encoding/json"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/schema"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// These bound a docstring's parts, in characters.
const maxDescription, maxArgumentDescription, maxSchema = 8000, 1000, 16 << 10

// A Function is what the Python package makes a tool's function of.
type Function struct {
	// Attribute is the function's name, or "" if the tool has no function.
	Attribute string `json:"attribute"`
	// Doc is safe to show on a terminal.
	Doc string `json:"doc"`
	// Required and Optional are the arguments that can be written as keywords.
	Required   []string        `json:"required,omitempty"`
	Optional   []string        `json:"optional,omitempty"`
	Definition json.RawMessage `json:"definition"`
}

// Functions describes the tools of one integration.
func Functions(tools []host.Tool) []Function {
	all := []Function{}
	for i, attribute := range attributes(tools) {
		all = append(all, describe(tools[i], attribute))
	}
	return all
}

func describe(tool host.Tool, attribute string) Function {
	f := Function{Attribute: attribute, Definition: tool.Definition}
	input := schema.Parse(tool.InputSchema)
	properties, _ := rawjson.Parse(rawjson.At(tool.InputSchema, "properties")) // what is not an object says nothing
	schemas := map[string]json.RawMessage{}
	for _, property := range properties {
		schemas[property.Name] = property.Value
	}
	var lines []string
	isNested := false
	for _, p := range input.Parameters() {
		about, names := p.Type, &f.Optional
		if preset := rawjson.At(schemas[p.Name], "default"); preset != nil {
			about += ", default " + fault.Excerpt(string(preset), 40)
		} else if p.Required {
			about, names = about+", required", &f.Required
		}
		if isIdentifier(p.Name) {
			*names = append(*names, p.Name)
		}
		line := p.Name + " (" + about + ")"
		if description := rawjson.Text(rawjson.At(schemas[p.Name], "description")); description != "" {
			line += ": " + fault.Excerpt(description, maxArgumentDescription)
		}
		lines = append(lines, "    "+terminal.Line(line))
		isNested = isNested || strings.Contains(p.Type, "object") || strings.Contains(p.Type, "…")
	}
	f.Doc = terminal.Escape(fault.Excerpt(strings.TrimSpace(tool.Description), maxDescription))
	if lines != nil {
		f.Doc += "\n\nArgs:\n" + strings.Join(lines, "\n")
	}
	if isNested {
		f.Doc += "\n\nSchema:\n    " + terminal.Escape(string(rawjson.Abridge(tool.InputSchema, maxSchema)))
	}
	f.Doc = strings.TrimLeft(f.Doc, "\n")
	return f
}
