// Package skilldoc reads and writes SKILL.md, the file that tells an agent with a
// shell how to use an integration.
package skilldoc

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcprt/mcprt/internal/files/textfile"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// File is the name of a skill's document, and MaxSize bounds it.
const (
	File    = "SKILL.md"
	MaxSize = 256 * bytesize.KiB
)

// A Doc is what a SKILL.md says. It is as untrusted as its skill.
type Doc struct {
	Description, Body string

	name, generator string // from the front matter; Export recognizes its own files by these
}

// Parse reads a SKILL.md, whose front matter is optional.
func Parse(data []byte) (Doc, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return Doc{}, err
	}
	front, body := split(strings.ReplaceAll(string(data), "\r\n", "\n"))
	// Decoding into a struct would take quadratic time, since the library then compares every two keys.
	var tree yaml.Node
	root := &tree
	if yaml.Unmarshal([]byte(front), &tree) == nil && len(tree.Content) == 1 {
		root = tree.Content[0]
	}
	var description string
	if node := field(root, "description"); node.Kind != yaml.ScalarNode || node.Decode(&description) != nil {
		// People write "description: Use it when: …", which agents accept and YAML does not.
		_, rest, _ := strings.Cut("\n"+front, "\ndescription:")
		description, _, _ = strings.Cut(rest, "\n")
	}
	doc := Doc{Description: strings.TrimSpace(description), Body: strings.TrimSpace(body)}
	doc.generator = field(field(root, "metadata"), "generator").Value
	if doc.generator != "" {
		doc.name = field(root, "name").Value
	}
	return doc, nil
}

// field returns the first value that a mapping has for key, or an empty node.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return cmp.Or(mapping.Content[i+1].Alias, mapping.Content[i+1])
		}
	}
	return &yaml.Node{}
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
