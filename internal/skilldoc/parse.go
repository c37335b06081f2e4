// Package skilldoc reads and writes SKILL.md, the file that tells an agent with a
// shell how to use an integration.
package skilldoc

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcprt/mcprt/internal/bytesize"
	"github.com/mcprt/mcprt/internal/textfile"
)

// File is the name of a skill's document, and MaxSize bounds it.
const (
	File    = "SKILL.md"
	MaxSize = 256 * bytesize.KiB
)

// A Doc is what a SKILL.md says. It is as untrusted as its skill.
type Doc struct {
	Description, Body string

	generated bool // by Compose
}

// Parse reads a SKILL.md, whose front matter is optional.
func Parse(data []byte) (Doc, error) {
	data, _, err := textfile.Decode(data)
	if err != nil {
		return Doc{}, err
	}
	front, body := split(strings.ReplaceAll(string(data), "\r\n", "\n"))
	var fields struct {
		Description string
		Metadata    struct{ Generator string }
	}
	if yaml.Unmarshal([]byte(front), &fields) != nil && fields.Description == "" {
		// People write "description: Use it when: …", which agents accept and YAML does not.
		_, rest, _ := strings.Cut("\n"+front, "\ndescription:")
		fields.Description, _, _ = strings.Cut(rest, "\n")
	}
	return Doc{strings.TrimSpace(fields.Description), strings.TrimSpace(body), fields.Metadata.Generator == generator}, nil
}

func split(text string) (front, body string) {
	const fence = "---"
	first, rest, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	if strings.TrimSpace(first) != fence {
		return "", text
	}
	at := 0
	for line := range strings.Lines(rest) {
		if strings.TrimRight(line, " \t\n") == fence {
			return rest[:at], rest[at+len(line):]
		}
		at += len(line)
	}
	return "", text
}
