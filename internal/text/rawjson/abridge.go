package rawjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sort"
	"unicode/utf8"
)

// Abridge returns valid JSON, compacted, in at most limit bytes. It shortens the longest strings
// first, and each says how much it lacks. So a long text hides none of the values beside it.
// If that is not enough, a long list or object becomes one string that holds the start of its JSON.
func Abridge(data []byte, limit int) json.RawMessage {
	const levels = 4 // each reads its part of the JSON again
	return abridge(Compact(data), limit, levels)
}

// abridge keeps the members of objects apart for that many levels.
func abridge(data []byte, limit, levels int) []byte {
	if len(data) <= limit {
		return data
	}
	var texts []Token
	for token := range Tokens(data) {
		if token.Kind == '"' && token.End-token.Start > shortestCut {
			texts = append(texts, token)
		}
	}
	isOver := func(longest int) bool {
		size := len(data)
		for _, text := range texts {
			size -= max(0, text.End-text.Start-longest)
		}
		return size > limit
	}
	longest := sort.Search(limit+1, isOver) - 1
	if longest < shortestCut {
		if object := abridgeMembers(data, limit, levels); object != nil {
			return object
		}
		return cutString(String(string(data)), max(limit, shortestCut))
	}
	abridged, from := make([]byte, 0, limit), 0
	for _, text := range texts {
		if text.End-text.Start > longest {
			abridged, from = append(append(abridged, data[from:text.Start]...), cutString(data[text.Start:text.End], longest)...), text.End
		}
	}
	return append(abridged, data[from:]...)
}

// abridgeMembers shortens the longest values of an object. It returns nil if data is no object, or has too many members.
func abridgeMembers(data []byte, limit, levels int) []byte {
	object, err := Parse(data)
	if err != nil || levels == 0 {
		return nil
	}
	whole := len(object.JSON())
	longest := sort.Search(limit+1, func(longest int) bool {
		size := whole
		for _, member := range object {
			size -= max(0, len(member.Value)-longest)
		}
		return size > limit
	}) - 1
	if longest < shortestCut {
		return nil
	}
	for i, member := range object {
		object[i].Value = abridge(member.Value, longest, levels-1)
	}
	return object.JSON()
}

// shortestCut leaves room for the start of a string, and for the mark at its end.
const shortestCut = 80

// cutString shortens a JSON string to at most size bytes.
func cutString(quoted []byte, size int) []byte {
	const markSize = len(`… [1234567890 more bytes]"`)
	end := 1
	for end < len(quoted)-1 {
		_, next := utf8.DecodeRune(quoted[end:])
		if quoted[end] == '\\' && quoted[end+1] == 'u' {
			next = len(`\u0000`)
			if half := bytes.ToLower(quoted[end+2 : end+4]); string(half) >= "d8" && string(half) <= "db" && bytes.HasPrefix(quoted[end+next:], []byte(`\u`)) {
				next *= 2 // the two halves of a surrogate pair stay together
			}
		} else if quoted[end] == '\\' {
			next = 2
		}
		if end+next > size-markSize {
			break
		}
		end += next
	}
	return fmt.Appendf(quoted[:end:end], `… [%d more bytes]"`, len(quoted)-1-end)
}
