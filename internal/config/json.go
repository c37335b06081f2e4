package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/pasted"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// repeated stands for the value of a key that an object holds twice.
type repeated struct{}

var hujsonPosition = regexp.MustCompile(`^hujson: line (\d+), column \d+: `)

// parseJSON reads JSON that may hold comments and trailing commas.
func (d *document) parseJSON() error {
	lines := map[string]int{}
	d.lines = func() map[string]int { return lines }
	tree, err := d.syntaxTree()
	if err != nil || tree.Value == nil {
		return err
	}
	walker := jsonWalker{doc: d, lines: lines, line: 1}
	d.root, _ = walker.value(nil, 0, tree).(map[string]any)
	return walker.err
}

// syntaxTree returns an object, or the zero Value if the text has only space and comments.
func (d *document) syntaxTree() (hujson.Value, error) {
	if empty, err := d.checkJSONDepth(); empty || err != nil {
		return hujson.Value{}, err
	}
	tree, err := parseHuJSON(d.text)
	if err != nil {
		message := hujsonPosition.ReplaceAllString(err.Error(), "$1: invalid JSON: ")
		if before, _, found := strings.Cut(message, "invalid literal"); found {
			message = before + "invalid value" // the literal is not shown, since it may be a token that lacks its quotes
		}
		hint := `correct that line; text goes in "double quotes", with each backslash doubled`
		if bytes.HasPrefix(bytes.TrimSpace(d.text), []byte(`"`)) {
			hint = "put { before all of it, and } after"
		} else if !strings.HasPrefix(strings.ToLower(filepath.Ext(d.path)), ".json") {
			hint += "; if the file is TOML, end its name in .toml"
		}
		var line int
		_, _ = fmt.Sscanf(message, "%d:", &line) // without a line number, the general hint is used
		return tree, fault.New(fault.Config, "%s:%s", d.path, message).WithHint("%s", pasted.LineHint(d.text, line, hint))
	}
	if tree.Value.Kind() != '{' {
		return tree, fault.New(fault.Config, "%s: not a JSON object", d.path).WithHint(`write {"mcpServers": {...}}`)
	}
	return tree, nil
}

// checkJSONDepth checks how deeply the text nests, and reports whether the text has only space
// and comments. It skips comments, since a quote in a comment would hide the brackets after it.
func (d *document) checkJSONDepth() (empty bool, _ error) {
	text, empty := d.text, true
	for i, depth := 0, 0; i < len(text); i++ {
		if size := commentSize(text[i:]); size > 0 {
			i += size - 1
			continue
		}
		switch text[i] {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			i = rawjson.StringEnd(text, i) - 1
		case '{', '[':
			depth++
			if depth > maxDepth {
				return false, d.beyondBounds(extent{depth: depth}, i)
			}
		case '}', ']':
			depth--
		}
		empty = false
	}
	return empty, nil
}

// commentSize returns the length of the comment that text starts with, or 0.
func commentSize(text []byte) int {
	end := "\n"
	if bytes.HasPrefix(text, []byte("/*")) {
		end = "*/"
	} else if !bytes.HasPrefix(text, []byte("//")) {
		return 0
	}
	_, rest, _ := bytes.Cut(text[2:], []byte(end))
	return len(text) - len(rest)
}

// parseHuJSON is hujson.Parse, but lets the text end in a line comment.
func parseHuJSON(text []byte) (hujson.Value, error) {
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(slices.Clip(text), '\n')
	}
	return hujson.Parse(text)
}

// A jsonWalker turns a syntax tree into the values that the TOML library would
// give, but with a json.Number for a float. It notes the line of each key.
type jsonWalker struct {
	doc          *document
	lines        map[string]int
	offset, line int
	err          error // set if a key is too long
}

func (w *jsonWalker) value(key []string, keySize int, v hujson.Value) any {
	switch v := v.Value.(type) {
	case *hujson.Object:
		object := map[string]any{}
		for _, member := range v.Members {
			name := memberName(member)
			key, keySize := append(slices.Clip(key), name), keySize+len(name)
			if keySize > maxKeySize && w.err == nil {
				w.err = w.doc.beyondBounds(extent{keySize: keySize}, member.Name.StartOffset)
			}
			if w.err != nil {
				return nil
			}
			w.noteLine(key, member.Name.StartOffset)
			if _, twice := object[name]; twice {
				object[name] = repeated{}
			} else {
				object[name] = w.value(key, keySize, member.Value)
			}
		}
		return object
	case *hujson.Array:
		list := []any{}
		for i, element := range v.Elements {
			key := key
			if element.Value.Kind() == '{' && len(key) == 3 && key[2] == "rules" {
				key = append(slices.Clip(key), strconv.Itoa(i+1)) // as in [table.item]
				w.noteLine(key, element.StartOffset)
			}
			list = append(list, w.value(key, keySize, element))
		}
		return list
	case hujson.Literal:
		switch v.Kind() {
		case '"':
			return v.String()
		case 't', 'f':
			return v.Bool()
		case '0':
			if n, err := strconv.ParseInt(string(v), 10, 64); err == nil {
				return n
			}
			return json.Number(v) // a float would round it
		}
	}
	return nil
}

func (w *jsonWalker) noteLine(key []string, offset int) {
	w.line += bytes.Count(w.doc.text[w.offset:offset], []byte("\n"))
	w.offset = offset
	w.lines[keyID(key)] = w.line
}

func memberName(member hujson.ObjectMember) string {
	name, _ := member.Name.Value.(hujson.Literal)
	return name.String()
}
