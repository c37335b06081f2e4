package rawjson

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

// tokens returns those of valid JSON, with numbers as they are written, and how deeply they nest.
func tokens(data []byte) (all []json.Token, deepest int) {
	decoder, depth := json.NewDecoder(bytes.NewReader(data)), 0
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		switch {
		case err != nil:
			return all, deepest
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
		all, deepest = append(all, token), max(deepest, depth)
	}
}

// FuzzRoundTrip holds all that is built on the scanner to encoding/json.
func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{
		`{"z":9007199254740993,"a<":1.10,"z":{"k":["\u00e9[[\"["]}}`, ` { "\ud800" : [ ] , "\\" : "\\" } `, `"é\u2028"`, "\x7f\x00", "{\"\xff\xfe\":1}",
		` [ 1 , "a , b" , { "c" : [ ] } ] `, "\"\\ud800\\u0041\\ud83d\\ude00\xff\\udc00\"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if quoted := String(string(data)); !json.Valid(quoted) || Text(quoted) != string(bytes.Runes(data)) {
			t.Errorf("String(%q) = %s", data, quoted)
		}
		if !json.Valid(data) {
			return
		}
		want, depth := tokens(data)
		if Depth(data) != depth {
			t.Errorf("Depth(%q) = %d, want %d", data, Depth(data), depth)
		}
		var compact bytes.Buffer
		if _ = json.Compact(&compact, data); !bytes.Equal(Compact(data), compact.Bytes()) {
			t.Errorf("Compact(%q) = %q", data, Compact(data))
		}
		var text string
		if json.Unmarshal(data, &text) == nil && Text(compact.Bytes()) != text {
			t.Errorf("Text(%q) = %q, want %q", data, Text(compact.Bytes()), text)
		}
		var elements []json.RawMessage
		_ = json.Unmarshal(data, &elements) // any other value has none
		if got := slices.Collect(Elements(data)); !slices.EqualFunc(got, elements, func(a []byte, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Errorf("Elements(%q) = %q", data, got)
		}
		if members, err := Parse(data); err == nil {
			if got, _ := tokens(members.JSON()); !slices.Equal(got, want) {
				t.Errorf("%q became %q", data, members.JSON())
			}
		}
	})
}
