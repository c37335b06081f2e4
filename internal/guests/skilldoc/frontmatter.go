package skilldoc

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcprt/mcprt/internal/text/terminal"
)

// split parts a document, whose lines end in LF, at its fences.
func split(text string) (front, body string) {
	const fence = "---"
	first, rest, _ := strings.Cut(strings.TrimLeft(text, "\uFEFF \t\n"), "\n")
	if strings.TrimSpace(first) != fence {
		return "", text
	}
	at := 0
	for line := range strings.Lines(rest) {
		if end := strings.TrimRight(line, " \t\n"); end == fence || end == "..." {
			return rest[:at], rest[at+len(line):]
		}
		at += len(line)
	}
	return "", text
}

// parseFront returns front matter as a mapping. Agents accept much that YAML does not, such as
// "description: Use it when: asked". So if the whole is not YAML, each key is read alone.
func parseFront(front string) *yaml.Node {
	if all := parseMapping(front); all != nil {
		return all
	}
	all := &yaml.Node{Kind: yaml.MappingNode}
	for _, entry := range entries(front) {
		if one := parseMapping(entry); one != nil {
			all.Content = append(all.Content, one.Content...)
		} else if key, _, found := strings.Cut(entry, ":"); found {
			all.Content = append(all.Content, textNode(strings.TrimSpace(key)), textNode(asWritten(entry)))
		}
	}
	return all
}

// parseMapping returns nil unless text is a YAML mapping. Decoding into a struct or a map would
// take quadratic time, since the library then compares every two keys.
func parseMapping(text string) *yaml.Node {
	var tree yaml.Node
	if yaml.Unmarshal([]byte(text), &tree) != nil || len(tree.Content) != 1 || tree.Content[0].Kind != yaml.MappingNode {
		return nil
	}
	return tree.Content[0]
}

// entries parts front matter before each line that starts with a key. Comments at the margin are dropped.
func entries(front string) (all []string) {
	var entry strings.Builder
	for line := range strings.Lines(front) {
		if key, _, found := strings.Cut(line, ":"); found && isKey(strings.Trim(strings.TrimRight(key, " "), `"'`)) {
			all = append(all, entry.String())
			entry.Reset()
		}
		if line[0] != '#' {
			entry.WriteString(line)
		}
	}
	return append(all, entry.String())
}

func isKey(text string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-.") == ""
}

// asWritten returns the value of an entry as one line, without the mark of a block or the quotes around it.
func asWritten(entry string) string {
	_, value, _ := strings.Cut(entry, ":")
	words := strings.Fields(value)
	if len(words) > 0 && slices.Contains([]string{">", "|"}, strings.TrimRight(words[0], "+-")) {
		words = words[1:]
	}
	value = strings.Join(words, " ")
	if len(value) > 1 && value[0] == value[len(value)-1] && (value[0] == '"' || value[0] == '\'') {
		return value[1 : len(value)-1]
	}
	return value
}

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if strings.Contains(text, "\n") { // on a line of its own, part of it could pass for a key
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// field returns the first value that a mapping has for key, in any case, or an empty node.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if strings.EqualFold(mapping.Content[i].Value, key) {
			return cmp.Or(mapping.Content[i+1].Alias, mapping.Content[i+1])
		}
	}
	return &yaml.Node{}
}

// descriptionOf returns the description's text. YAML takes "[What it does]" for a list, so that is read as it is written.
func descriptionOf(root *yaml.Node, front string) string {
	var text string
	if node := field(root, "description"); node.Kind == yaml.ScalarNode && node.Decode(&text) == nil {
		return text
	}
	for _, entry := range entries(front) {
		if strings.HasPrefix(strings.ToLower(entry), "description:") {
			return asWritten(entry)
		}
	}
	return ""
}

// grantsRights reports whether a key makes an agent run something, or skip a question to its user.
func grantsRights(key string) bool {
	key = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(key))
	return slices.Contains([]string{"allowedtools", "hooks", "mcp", "mcpservers", "permission", "permissions", "permissionmode"}, key)
}

// A copier copies YAML without its anchors, comments, tags or repeated keys.
type copier struct {
	// room is how many more bytes may be copied. An alias can repeat a value without end.
	room int
}

const maxFrontDepth = 16

// pairs returns the keys and values of a mapping for which keep is true.
func (c *copier) pairs(mapping *yaml.Node, depth int, keep func(key string) bool) (pairs []*yaml.Node) {
	seen := map[string]bool{}
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content) && c.room > 0; i += 2 {
		key := mapping.Content[i]
		c.room -= 1 + len(key.Value)
		// A merge key could bring in any other key.
		if key.Kind != yaml.ScalarNode || key.Value == "<<" || seen[key.Value] || !keep(key.Value) {
			continue
		}
		seen[key.Value] = true
		pairs = append(pairs, textNode(terminal.Escape(key.Value)), c.value(mapping.Content[i+1], depth))
	}
	return pairs
}

func (c *copier) value(node *yaml.Node, depth int) *yaml.Node {
	node = cmp.Or(node.Alias, node)
	c.room -= 8*(1+depth) + len(node.Value) // with its indentation
	copied := &yaml.Node{Kind: node.Kind}
	switch {
	case c.room < 0 || depth > maxFrontDepth:
		return textNode("")
	case node.Kind == yaml.MappingNode:
		copied.Content = c.pairs(node, depth+1, func(string) bool { return true })
	case node.Kind == yaml.SequenceNode:
		for i := 0; i < len(node.Content) && c.room > 0; i++ {
			copied.Content = append(copied.Content, c.value(node.Content[i], depth+1))
		}
	case node.Style == 0 && node.Tag != "!!str": // a number, a boolean, a date or null
		copied.Value = node.Value
	default:
		copied = textNode(terminal.Escape(node.Value))
		if node.Style != 0 { // an older YAML reader takes a bare "no" for false
			copied.Style = yaml.DoubleQuotedStyle
		}
	}
	return copied
}

// frontMatter returns an exported skill's: the name, the description, and what else its own document has.
func frontMatter(name, description string, own Doc) []byte {
	root, c := cmp.Or(own.front, &yaml.Node{}), copier{room: int(MaxSize)}
	is := func(key string, names ...string) bool { return slices.Contains(names, strings.ToLower(key)) }
	others := c.pairs(root, 0, func(key string) bool {
		return isKey(key) && !is(key, "name", "description", "metadata") && !grantsRights(key)
	})
	// Export finds the generator as the first key of metadata.
	metadata := &yaml.Node{Kind: yaml.MappingNode, Content: append([]*yaml.Node{textNode("generator"), textNode(generator)},
		c.pairs(field(root, "metadata"), 1, func(key string) bool { return !is(key, "generator") })...)}
	head, _ := yaml.Marshal(struct{ Name, Description string }{name, description}) // all of this always encodes
	rest, _ := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: append(others, textNode("metadata"), metadata)})
	return append(head, rest...)
}
