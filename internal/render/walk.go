package render

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A flaw is a reason to treat JSON as text. Under strict_json, its words take the JSON's place.
type flaw string

const (
	duplicated flaw = "[JSON omitted: duplicate keys.]"
	tooDeep    flaw = "[JSON omitted: nested too deeply.]"
	tooWide    flaw = "[JSON omitted: too many keys.]"
	unreadable flaw = "[JSON omitted: not a valid result.]"
)

const space = " \t\r\n"

// tokens yields the tokens of valid JSON with their offsets.
func tokens(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for start, end := 0, 0; start < len(text); start = end {
			switch end++; text[start] {
			case ' ', '\t', '\r', '\n':
				continue
			case '{', '}', '[', ']', ',', ':':
			case '"':
				for ; text[end] != '"'; end++ {
					if text[end] == '\\' {
						end++
					}
				}
				end++
			default:
				for end < len(text) && strings.IndexByte(",]}"+space, text[end]) < 0 {
					end++
				}
			}
			if !yield(start, text[start:end]) {
				return
			}
		}
	}
}

// elements yields those of a valid JSON array.
func elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		depth, start := 0, 0
		for i, token := range tokens(string(array)) {
			c := token[0]
			if depth == 1 && (c == ',' || c == ']') {
				if start > 0 && !yield(array[start:i]) {
					return
				}
				start = 0
			} else if depth == 1 && start == 0 {
				start = i
			}
			switch c {
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
		}
	}
}

func compact(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, token := range tokens(text) {
		out.WriteString(token)
	}
	return out.String()
}

// A digest is the same for values that differ only in spacing, escapes and the
// order of keys. Its seed is secret, so a server cannot aim at a collision.
type digest uint64

var seed = maphash.MakeSeed()

func digestOf(kind byte, text string) digest {
	return mix(digest(kind), digest(maphash.String(seed, text)))
}

func mix(a, b digest) digest { return digest(maphash.Comparable(seed, [2]digest{a, b})) }

// A survey is what [walk] learned of a value.
type survey struct {
	flaw   flaw
	end    int // of what was checked: before the text's end if the nodes ran out
	nodes  int
	whole  digest
	fields []digest // of an object's own members
}

// A frame is an open array or object.
type frame struct {
	object, atKey bool
	keys          []digest
	sum           digest
}

func (f frame) hasDuplicates() bool {
	slices.Sort(f.keys)
	return len(slices.Compact(f.keys)) < len(f.keys)
}

// walk checks up to maxNodes values of valid JSON, without recursion.
func walk(text string, maxDepth, maxNodes int) survey {
	s := survey{end: len(text)}
	var open []frame
	for i, token := range tokens(text) {
		var value digest
		switch c, top := token[0], len(open)-1; {
		case c == ',' || c == ':':
			continue
		case c == '}' || c == ']':
			if open[top].hasDuplicates() {
				return survey{flaw: duplicated, nodes: s.nodes}
			}
			value, open = mix(digest(c), open[top].sum), open[:top]
		case top >= 0 && open[top].atKey:
			f := &open[top]
			f.keys, f.atKey = append(f.keys, digestOf('"', unquote(token))), false
			continue
		case s.nodes >= maxNodes && slices.ContainsFunc(open, frame.hasDuplicates):
			return survey{flaw: duplicated, nodes: s.nodes}
		case s.nodes >= maxNodes:
			return survey{end: i, nodes: s.nodes}
		case c == '{' || c == '[':
			if s.nodes++; len(open) >= maxDepth {
				return survey{flaw: tooDeep, nodes: s.nodes}
			}
			open = append(open, frame{object: c == '{', atKey: c == '{'})
			continue
		case c == '"':
			s.nodes++
			value = digestOf('"', unquote(token))
		default:
			s.nodes++
			value = digestOf('0', token)
		}
		if len(open) == 0 {
			s.whole = value
		} else if f := &open[len(open)-1]; !f.object {
			f.sum = mix(f.sum, value)
		} else if f.sum, f.atKey = f.sum+mix(f.keys[len(f.keys)-1], value), true; len(open) == 1 {
			s.fields = append(s.fields, value)
		}
	}
	return s
}

func unquote(token string) string {
	if !strings.Contains(token, `\`) {
		return token[1 : len(token)-1]
	}
	return rawjson.Text([]byte(token))
}

func length(text string) int { return utf8.RuneCountInString(text) }
