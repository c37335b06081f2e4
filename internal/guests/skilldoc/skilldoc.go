// Package skilldoc reads and writes SKILL.md, the file that tells an agent with a
// shell how to use an integration, and the files that go with it.
package skilldoc

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/instructions"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// File is the name of a skill's document, and MaxSize bounds it.
const (
	File    = "SKILL.md"
	MaxSize = 256 * bytesize.KiB
)

// A Doc is what a SKILL.md says. It is as untrusted as its skill.
type Doc struct {
	Description, Body string
	// These two are for a generic document. NotEnabled says how a call shows that it lacks credentials,
	// if not by an exit code. NameIsTaken keeps the skill's folder from having the integration's name.
	NotEnabled  string
	NameIsTaken bool

	front *yaml.Node // a mapping, or nil
}

// Parse reads a SKILL.md, whose front matter is optional.
func Parse(data []byte) (Doc, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return Doc{}, err
	}
	front, body := split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	root := parseFront(front)
	return Doc{Description: strings.TrimSpace(descriptionOf(root, front)), Body: strings.TrimSpace(body), front: root}, nil
}

// Withheld returns the keys of the front matter that [Compose] leaves out, since they would give the skill rights in an agent.
func (d Doc) Withheld() (keys []string) {
	for i := 0; d.front != nil && i < len(d.front.Content); i += 2 {
		if key := d.front.Content[i].Value; grantsRights(key) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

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
	// Instructions are what its server last said of its tools, or "". They are untrusted.
	Instructions string `json:"instructions,omitempty"`
	// NotEnabled says what to tell the user when a call fails with that kind.
	NotEnabled string `json:"not_enabled"`
	// Markdown is the whole file.
	Markdown string `json:"markdown"`
}

// Compose returns an integration's skill: its own document, and then the generic document,
// in which NAME stands for the integration.
func Compose(integration string, own, generic Doc, serverSays, notEnabled string) Skill {
	named := strings.NewReplacer("NAME", integration).Replace
	s := Skill{
		Name: folderName(integration), Integration: integration, Instructions: serverSays, NotEnabled: notEnabled,
		Description: fault.Excerpt(terminal.Line(cmp.Or(strings.TrimSpace(own.Description), named(generic.Description))), maxDescription-1),
	}
	if generic.NameIsTaken {
		s.Name = nameWithDigest(integration)
	}
	s.Markdown = fmt.Sprintf("---\n%s---\n\n%s\n\n%s\n\n## If it is not enabled\n\n%s %s\n",
		frontMatter(s.Name, s.Description, own), terminal.Escape(cmp.Or(own.Body, "# "+integration)), named(generic.Body),
		cmp.Or(generic.NotEnabled, "Exit 3 is `not_enabled`, or rejected credentials."), notEnabled)
	if serverSays != "" {
		s.Markdown += "\n## From its server\n\n" + quote([]Skill{s}, instructions.InFull) + "\n"
	}
	return s
}

func quote(skills []Skill, room int) string {
	var all []instructions.Of
	for _, s := range skills {
		all = append(all, instructions.Of{Server: s.Integration, Text: s.Instructions})
	}
	return instructions.Quote(all, room, terminal.Line)
}

// folderName allows no underscore, and no hyphen that is doubled or last. A name that
// has to change ends in a digest, so that it stays apart from the others.
func folderName(integration string) string {
	if hyphenated(integration) == integration {
		return integration
	}
	return nameWithDigest(integration)
}

func hyphenated(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(c rune) bool { return c == '_' || c == '-' }), "-")
}

func nameWithDigest(integration string) string {
	name, sum := hyphenated(integration), sha256.Sum256([]byte(integration))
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

Use these services from the shell, with mcprt. Their tools may change, so discover before you call:

    mcprt search WORDS               find tools in all of them
    mcprt tools NAME [TOOL]          list one's tools, or show a tool's schema
    mcprt call NAME TOOL key=value   call it; stdout has the value
    mcprt skills show NAME           read more about one

Exit 7 means that the tool may have run: check before you repeat it. Logins and grants are the user's to give.

`)
	for _, s := range skills {
		fmt.Fprintf(&text, "- %s: %s\n  On not_enabled (exit 3): %s\n", s.Integration, fault.Excerpt(s.Description, maxLine), s.NotEnabled)
	}
	if said := quote(skills, instructions.InBrief); said != "" {
		text.WriteString("\n" + said + "\n")
	}
	return text.String()
}
