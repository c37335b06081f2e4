package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// maxNesting is how many levels of JSON within JSON are kept valid. Each costs a pass.
const maxNesting = 4

// An isName reports whether a string value is to be treated as a key is. path has the key
// of each object around the value, outermost first, and "" for each array.
type isName func(path []string, value string) bool

// scrub returns data itself if that holds no secret.
func (set *secretSet) scrub(data []byte, names isName) []byte {
	if set.isEmpty() || !set.mayBeIn(string(data)) {
		return data
	}
	return set.json(data, 0, names)
}

// json scrubs the strings of valid JSON. names may be nil.
func (set *secretSet) json(data []byte, depth int, names isName) []byte {
	clean, path := make([]byte, 0, len(data)), []string{""}
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(clean, data...)
		}
		for _, c := range data[:start] {
			if c == '{' || c == '[' {
				path = append(path, "")
			} else if (c == '}' || c == ']') && len(path) > 1 {
				path = path[:len(path)-1]
			}
		}
		end := rawjson.StringEnd(data, start)
		raw, text, secrets := data[start:end], unquote(data[start:end]), set
		if bytes.HasPrefix(bytes.TrimLeft(data[end:], " \t\r\n"), []byte(":")) {
			path[len(path)-1], secrets = text, set.inNames
		} else if names != nil && set.inNames != set && names(path, text) {
			secrets = set.inNames
		}
		clean = append(append(clean, data[:start]...), secrets.token(raw, text, depth)...)
		data = data[end:]
	}
}

// token returns raw, a JSON string that means text, or its scrubbed replacement.
func (set *secretSet) token(raw []byte, text string, depth int) []byte {
	if set.mayBeIn(text) {
		if scrubbed := set.text(text, depth); scrubbed != text {
			raw = rawjson.String(scrubbed)
		}
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	// A secret that was pasted after a backslash has lost its start to an escape, and
	// shows only in the token's own bytes. Those may hold keys.
	inside := string(raw[1 : len(raw)-1])
	if !set.inNames.mayBeIn(inside) {
		return raw
	}
	pieces := strings.Split(set.inNames.replace(inside), redacted)
	for i, piece := range pieces {
		pieces[i] = trimOpenEscape(piece)
	}
	if raw = []byte(`"` + strings.Join(pieces, redacted) + `"`); !json.Valid(raw) {
		return rawjson.String(redacted)
	}
	return raw
}

// text scrubs text that lies within depth levels of JSON, and may hold more JSON.
func (set *secretSet) text(text string, depth int) string {
	if depth >= maxNesting {
		return set.replace(text)
	}
	if strings.IndexAny(strings.TrimSpace(text), "{[") == 0 && rawjson.Valid([]byte(text)) {
		return set.inNames.replace(string(set.json([]byte(text), depth+1, nil))) // a secret may be JSON itself, and span several tokens
	}
	if set.inNames == set { // keys and values are treated alike
		return set.replace(text)
	}
	var clean strings.Builder
	for start, end := nextJSON(text); start < end; start, end = nextJSON(text) {
		clean.WriteString(set.replace(text[:start]))
		clean.Write(set.json([]byte(text[start:end]), depth+1, nil))
		text = text[end:]
	}
	return set.inNames.replace(clean.String() + set.replace(text))
}

// nextJSON returns the bounds of the first JSON object or array in text, or two zeros.
// It passes over one without a string, such as [1].
func nextJSON(text string) (start, end int) {
	for {
		at := strings.IndexAny(text[end:], "{[")
		if at < 0 {
			return 0, 0
		}
		start = end + at
		var value json.RawMessage
		err := json.NewDecoder(strings.NewReader(text[start:])).Decode(&value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			end = start + max(1, int(syntax.Offset)-1)
			continue
		}
		if err != nil { // it runs to the end, and never closes
			return 0, 0
		}
		end = start + len(value)
		if bytes.ContainsRune(value, '"') {
			return start, end
		}
	}
}

func unquote(quoted []byte) string {
	var text string
	if bytes.IndexByte(quoted, '\\') < 0 || json.Unmarshal(quoted, &text) != nil {
		return string(bytes.Trim(quoted, `"`))
	}
	return text
}
