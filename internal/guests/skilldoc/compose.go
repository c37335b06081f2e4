package skilldoc

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// generator marks the files that Export may replace.
const generator = "mcprt"

// The format's limits.
const maxName, maxDescription = 64, 1024

// A Skill is a SKILL.md for one integration.
type Skill struct {
	// Name is the skill's folder. It is the integration's name, unless the format forbids that name.
	Name        string `json:"name"`
	Integration string `json:"integration"`
	// Description is one line, and may be untrusted.
	Description string `json:"description"`
	// NotEnabled says what to tell the user when a call fails with that kind.
	NotEnabled string `json:"not_enabled"`
	// Markdown is the whole file.
	Markdown string `json:"markdown"`
}

// Compose returns an integration's skill: its own document, and then the generic document,
// in which NAME stands for the integration.
func Compose(integration string, own, generic Doc, notEnabled string) Skill {
	named := strings.NewReplacer("NAME", integration).Replace
	s := Skill{
		Name: folderName(integration), Integration: integration, NotEnabled: notEnabled,
		Description: fault.Excerpt(terminal.Line(cmp.Or(strings.TrimSpace(own.Description), named(generic.Description))), maxDescription-1),
	}
	front, _ := yaml.Marshal(struct { // strings always encode
		Name, Description string
		Metadata          map[string]string
	}{s.Name, s.Description, map[string]string{"generator": generator}})
	s.Markdown = fmt.Sprintf("---\n%s---\n\n%s\n\n%s\n\n## If it is not enabled\n\nExit 3 is `not_enabled`, or rejected credentials. %s\n",
		front, terminal.Escape(cmp.Or(own.Body, "# "+integration)), named(generic.Body), notEnabled)
	return s
}

// folderName allows no underscore, and no hyphen that is doubled or last. A name that
// has to change ends in a digest, so that it stays apart from the others.
func folderName(integration string) string {
	name := strings.Join(strings.FieldsFunc(integration, func(c rune) bool { return c == '_' || c == '-' }), "-")
	if name == integration {
		return name
	}
	sum := sha256.Sum256([]byte(integration))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:min(len(name), maxName-5)], "-"), sum[:2])
}

// Prompt returns a section for a system prompt, or "" if there are no skills.
func Prompt(skills []Skill) string {
	const maxLine = 300
	if len(skills) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(`## Integrations

Use these services from the shell, with mcprt. Their servers define the tools, so discover before you call:

    mcprt search WORDS               find tools in all of them
    mcprt tools NAME [TOOL]          list one's tools, or show a tool's schema
    mcprt call NAME TOOL key=value   call it; stdout has the value
    mcprt skills show NAME           read more about one

Exit 7 means that the tool may have run: check before you repeat it. Logins and grants are the user's to give.

`)
	for _, s := range skills {
		fmt.Fprintf(&text, "- %s: %s\n  On not_enabled (exit 3): %s\n", s.Integration, fault.Excerpt(s.Description, maxLine), s.NotEnabled)
	}
	return text.String()
}
