package render

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Value is what a script gets of a result. If JSON is nil, Text is the value.
type Value struct {
	JSON json.RawMessage
	Text string
}

// A saved page is laid out for reading, so it does not show exactly what the value was. A key says how to get
// the value back. Its first byte is a form. The first two forms are followed by a copy of the value,
// which is needed only if no other form gives the value.
const (
	formCopiedJSON = iota
	formCopiedText
	formJSON // the structured content, or else the first block
	formText // the first block; the options below are added to this form

	withNewline, withUnwrapping, withAllBlocks = 1, 2, 4
	forms                                      = formText + 8
)

// key returns the key with which [restore] gets the value from a page. It returns nil if there is no value.
func (v Value) key(page []byte) []byte {
	switch {
	case v.JSON != nil:
		if bytes.Equal(readJSON(string(page)), rawjson.Compact(v.JSON)) {
			return []byte{formJSON}
		}
		return append([]byte{formCopiedJSON}, v.JSON...)
	case v.Text == "":
		return nil
	}
	for options := range forms - formText {
		if (options&withNewline != 0) == strings.HasSuffix(v.Text, "\n") && readText(string(page), options) == v.Text {
			return []byte{byte(formText + options)}
		}
	}
	return append([]byte{formCopiedText}, v.Text...)
}

// restore returns the value of a page. It reports false if there is none, or the page has been damaged.
func restore(page, key []byte) (v Value, ok bool) {
	switch {
	case len(key) == 0 || key[0] >= forms:
		return v, false
	case key[0] == formCopiedJSON:
		v.JSON = key[1:]
	case key[0] == formCopiedText:
		v.Text = string(key[1:])
	case key[0] == formJSON:
		v.JSON = readJSON(string(page))
	default:
		v.Text = readText(string(page), int(key[0]-formText))
	}
	return v, v.Text != "" || rawjson.Valid(v.JSON)
}

// readJSON relies on JSON having no line end within a token, so that each one there came from wrapping.
func readJSON(page string) json.RawMessage {
	const structured = "--- structuredContent ---\n"
	if at := strings.LastIndex(page, "\n"+structured); at >= 0 {
		page = page[at+1:]
	}
	_, body, _ := strings.Cut(page, "\n")
	body, _, _ = strings.Cut(body, "\n--- ")
	data := []byte(strings.ReplaceAll(body, "\n", ""))
	if !rawjson.Valid(data) {
		return nil
	}
	return rawjson.Compact(data)
}

func readText(page string, options int) string {
	var text strings.Builder
	_, body, _ := strings.Cut(page, "\n")
	for line := range strings.Lines(body) {
		isBlock := strings.HasPrefix(line, "--- block ") && strings.HasSuffix(line, " ---\n")
		if line == "--- notices ---\n" || line == "--- structuredContent ---\n" || isBlock && options&withAllBlocks == 0 {
			break
		} else if options&withUnwrapping != 0 && len(line) > lineChars && length(line) == lineChars+1 {
			line = strings.TrimSuffix(line, "\n")
		}
		if !isBlock {
			text.WriteString(line)
		}
	}
	if options&withNewline != 0 {
		return text.String()
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// keyMark stands between a page and its key. It is never in UTF-8.
const keyMark = "\xff"

// WithKey returns a page, followed by what [ValueOf] needs to return v.
func (v Value) WithKey(page []byte) []byte {
	key := v.key(page)
	return append(append(page, keyMark...), key...)
}

// PageOf returns the page in the result of [Value.WithKey].
func PageOf(saved []byte) []byte {
	page, _, _ := bytes.Cut(saved, []byte(keyMark))
	return page
}

// ValueOf returns the value in the result of [Value.WithKey]. It reports false if there is none.
func ValueOf(saved []byte) (Value, bool) {
	page, key, _ := bytes.Cut(saved, []byte(keyMark))
	return restore(page, key)
}
