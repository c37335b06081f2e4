package render

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A flaw is a reason to treat JSON as text. Under strict_json, the flaw's text is shown in place of the JSON.
type flaw string

const (
	duplicated flaw = "[JSON omitted: duplicate keys.]"
	tooDeep    flaw = "[JSON omitted: nested too deeply.]"
	tooWide    flaw = "[JSON omitted: too many keys.]"
	unreadable flaw = "[JSON omitted: not a valid result.]"
)

// A digest is the same for values that differ only in spacing, escapes and the
// order of keys. Its seed is secret, so a server cannot aim at a collision.
type digest uint64

var seed = maphash.MakeSeed()

func digestOfText(text string) digest { return digest(maphash.String(seed, text)) }

// digestOfScalar takes a string, a number or a literal, as JSON writes it.
func digestOfScalar(token []byte) digest {
	switch {
	case token[0] != '"':
		return mix('0', digest(maphash.Bytes(seed, token))) // so that 1 differs from "1"
	case bytes.IndexByte(token, '\\') < 0:
		return digest(maphash.Bytes(seed, token[1:len(token)-1]))
	}
	return digestOfText(rawjson.Text(token))
}

func mix(a, b digest) digest { return digest(maphash.Comparable(seed, [2]digest{a, b})) }

// A survey is what [walk] learned about a JSON value.
type survey struct {
	flaw   flaw
	end    int      // the offset where checking stopped, which is early if maxNodes was reached
	nodes  int      // how many values were checked
	whole  digest   // the digest of the value
	fields []digest // the digests of its members' values, if it is an object
}

// A container is an array or an object whose end has not been reached.
type container struct {
	isObject bool
	keys     []digest
	sum      digest // the digest of its content so far
}

func (c container) hasDuplicates() bool {
	slices.Sort(c.keys)
	return len(slices.Compact(c.keys)) < len(c.keys)
}

// walk checks up to maxNodes values of JSON, without recursion. It does not report invalid JSON.
func walk(data []byte, maxDepth, maxNodes int) survey {
	s := survey{end: len(data)}
	var open []container
	for token := range rawjson.Tokens(data) {
		var value digest
		switch top := len(open) - 1; {
		case token.Kind == '}' || token.Kind == ']':
			if open[top].hasDuplicates() {
				return survey{flaw: duplicated, nodes: s.nodes}
			}
			value, open = mix(digest(token.Kind), open[top].sum), open[:top]
		case token.IsName:
			open[top].keys = append(open[top].keys, digestOfScalar(data[token.Start:token.End]))
			continue
		case s.nodes >= maxNodes && slices.ContainsFunc(open, container.hasDuplicates):
			return survey{flaw: duplicated, nodes: s.nodes}
		case s.nodes >= maxNodes:
			return survey{end: token.Start, nodes: s.nodes}
		case token.Kind == '{' || token.Kind == '[':
			s.nodes++
			if len(open) >= maxDepth {
				return survey{flaw: tooDeep, nodes: s.nodes}
			}
			open = append(open, container{isObject: token.Kind == '{'})
			continue
		default:
			s.nodes++
			value = digestOfScalar(data[token.Start:token.End])
		}
		if len(open) == 0 {
			s.whole = value
		} else if parent := &open[len(open)-1]; parent.isObject {
			parent.sum += mix(parent.keys[len(parent.keys)-1], value) // a sum ignores the order of keys
		} else {
			parent.sum = mix(parent.sum, value)
		}
		if len(open) == 1 && open[0].isObject {
			s.fields = append(s.fields, value)
		}
	}
	return s
}
