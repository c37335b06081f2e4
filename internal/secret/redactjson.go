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

// An isName reports whether a string value should be scrubbed like a key. path has the key
// of each object around the value, outermost first, and "" for each array.
type isName func(path []string, value string) bool

// scrub returns data without secrets. It makes no copy if data holds none.
func (set *secretSet) scrub(data []byte, names isName) []byte {
	if set.isEmpty() || !set.mayBeInData(data) {
		return data
	}
	return set.json(data, 0, names)
}

// mayBeInData is mayBeIn for a whole message, most of which it need not look at.
func (set *secretSet) mayBeInData(data []byte) bool {
	if len(set.words) > 0 { // a word may be too short for the sieve
		return set.mayBeIn(string(data))
	}
	for suspects := range set.sieve.suspects(data) {
		if set.mayBeIn(string(suspects)) {
			return true
		}
	}
	return false
}

// json scrubs the strings of valid JSON. names may be nil.
func (set *secretSet) json(data []byte, depth int, names isName) []byte {
	clean, path, done := make([]byte, 0, len(data)), []string{""}, 0
	for token := range rawjson.Tokens(data) {
		raw := data[token.Start:token.End]
		switch token.Kind {
		case '{', '[':
			path = append(path, "")
		case '}', ']':
			path = path[:len(path)-1]
		case '"':
			text, secrets := unquote(raw), set
			if token.IsName {
				path[len(path)-1], secrets = text, set.inNames
			} else if names != nil && set.inNames != set && names(path, text) {
				secrets = set.inNames
			}
			raw = secrets.token(raw, text, depth)
		}
		clean, done = append(append(clean, data[done:token.Start]...), raw...), token.End
	}
	// Only space is left of valid JSON. Whatever follows a fault must be scrubbed too.
	return append(clean, set.replace(string(data[done:]))...)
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
	// shows only in the token's raw bytes. The raw bytes may hold keys of nested JSON.
	inside := string(raw[1 : len(raw)-1])
	if !set.inNames.mayBeIn(inside) {
		return raw
	}
	pieces := strings.Split(set.inNames.replace(inside), redacted)
	for i, piece := range pieces {
		pieces[i] = trimOpenEscape(piece)
	}
	raw = []byte(`"` + strings.Join(pieces, redacted) + `"`)
	if !json.Valid(raw) {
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
// It skips JSON that holds no string, such as [1].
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

// unquote keeps the invalid UTF-8 of a string without escapes, since a secret may hold some.
func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	return rawjson.Text(quoted)
}
