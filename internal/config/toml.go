package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/BurntSushi/toml"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/pasted"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// quotedValue matches where the library quotes a value, which may be a token
// that lacks its quotes.
var quotedValue = regexp.MustCompile(`"[^" ]{8,}"|\d{8,}`)

func (d *document) parseTOML() error {
	if err := d.checkTOMLBounds(); err != nil {
		return err
	}
	err := toml.Unmarshal(d.text, &d.root)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		where := ""
		if syntax.LastKey != "" {
			where = " near " + syntax.LastKey
		}
		return fault.New(fault.Config, "%s:%d: invalid TOML%s: %s", d.path, syntax.Position.Line, where, quotedValue.ReplaceAllString(syntax.Message, "...")).
			WithHint("%s", pasted.LineHint(d.text, syntax.Position.Line, `correct that line; text goes in "double quotes", or in 'single quotes' if it holds backslashes`))
	} else if err != nil {
		return fault.New(fault.Config, "%s: %w", d.path, err)
	}
	d.lines = sync.OnceValue(func() map[string]int {
		lines := map[string]int{}
		for _, s := range slices.Backward(d.numberedStatements()) {
			for n := range s.key {
				lines[keyID(s.key[:n+1])] = s.line
			}
		}
		return lines
	})
	return nil
}

// numberedStatements puts the number of each [[table]] in the keys, as [table.item] does.
func (d *document) numberedStatements() []statement {
	all, counts := statements(d.text), map[string]int{}
	for i, s := range all {
		var key []string
		for n, part := range s.key {
			key = append(key, part)
			if n == len(s.key)-1 && bytes.HasPrefix(bytes.TrimSpace(d.text[s.start:s.end]), []byte("[[")) {
				counts[keyID(key)]++
			}
			if count := counts[keyID(key)]; count > 0 {
				key = append(key, strconv.Itoa(count))
			}
		}
		all[i].key = key
	}
	return all
}

// tomlAsJSON encodes what the TOML library decoded. A value that JSON lacks, such as inf, becomes null.
func tomlAsJSON(value any) json.RawMessage {
	if table, ok := value.(map[string]any); ok {
		var object rawjson.Object
		for _, key := range slices.Sorted(maps.Keys(table)) {
			object = append(object, rawjson.Member{Name: key, Value: tomlAsJSON(table[key])})
		}
		return object.JSON()
	}
	data, err := rawjson.Marshal(value)
	if err != nil {
		return json.RawMessage("null")
	}
	return data
}

// A statement is a table header or a key with its value. The TOML library
// keeps positions to itself, and messages and edits both need them.
type statement struct {
	key        []string // from the root of the document
	header     bool
	line       int
	start, end int      // whole lines
	comments   []string // within and after the statement
}

// statements splits valid TOML, leaving out blank lines and comments.
func statements(text []byte) []statement {
	var all []statement
	var header []string
	for start, line := 0, 1; start < len(text); {
		end, comments := scanStatement(text, start)
		source := bytes.TrimSpace(text[start:end])
		var discard map[string]any
		if meta, err := toml.Decode(string(source), &discard); err == nil && len(meta.Keys()) > 0 {
			// The keys inside an inline table are listed too, and are longer.
			key := slices.MinFunc(meta.Keys(), func(a, b toml.Key) int { return len(a) - len(b) })
			if source[0] == '[' {
				header = key
			} else {
				key = slices.Concat(header, key)
			}
			all = append(all, statement{key, source[0] == '[', line, start, end, comments})
		}
		line += bytes.Count(text[start:end], []byte("\n"))
		start = end
	}
	return all
}

// scanStatement returns the offset after the first line break that is outside
// every string and bracket, and the comments before that offset.
func scanStatement(text []byte, i int) (end int, comments []string) {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case '"', '\'':
			i = tomlStringEnd(text, i) - 1
		case '#':
			comment, _, _ := bytes.Cut(text[i:], []byte("\n"))
			comments = append(comments, string(bytes.TrimSpace(comment)))
			i += len(comment) - 1
		case '\n':
			if depth == 0 {
				return i + 1, comments
			}
		}
	}
	return len(text), comments
}

func tomlStringEnd(text []byte, start int) int {
	quote := text[start]
	delimiter := []byte{quote, quote, quote}
	if !bytes.HasPrefix(text[start:], delimiter) {
		delimiter = delimiter[:1]
	}
	for i := start + len(delimiter); i < len(text); i++ {
		switch {
		case quote == '"' && text[i] == '\\':
			i++
		case text[i] == '\n' && len(delimiter) == 1: // it was left open
			return i
		case bytes.HasPrefix(text[i:], delimiter):
			i += len(delimiter)
			for len(delimiter) == 3 && i < len(text) && text[i] == quote {
				i++ // a long string may end in quotes of its own
			}
			return i
		}
	}
	return len(text)
}
