package render

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

const (
	parserDepth = 10_000 // rawjson treats deeper JSON as invalid
	maxMembers  = 1024   // of a result or a block, which have a handful
)

// A selection is the content that a policy takes from a result.
type selection struct {
	policy     policies.Results
	client     *Client // or nil
	size       int     // of the result, in bytes
	failed     bool
	incomplete bool // something was lost to strict_json or a processing limit
	withheld   bool // a client is given only a description of some body
	notices    []string

	// blocks holds the blocks that a response has room for. A result may have millions,
	// so the other blocks are only counted, and are read again for the saved file.
	blocks           []block
	counted, skipped int // blocks that take a place in a response, and those not in blocks

	structured       block    // compact; its text is empty if there is none
	structuredAsText bool     // it has a flaw, so a parser might lose or refuse it
	known            []digest // of the structured content and its fields, sorted

	top     rawjson.Object // the result's members
	content []byte         // the array of blocks
	isRead  bool           // content is the contents of a resource
	spent
}

// spent is what one pass over the blocks has used of the limits.
type spent struct{ nodes, chars, media int }

// choose selects the content of a result. client is nil if a model reads the response.
func choose(policy policies.Results, result []byte, client *Client) *selection {
	if !utf8.Valid(result) {
		result = bytes.ToValidUTF8(result, []byte("\uFFFD"))
	}
	s := &selection{policy: policy, client: client, size: len(result)}
	top, f := members(result)
	s.top, s.failed = top, string(top.Get("isError")) == "true"
	s.notices = noticesIn(top.Get("_meta"))
	if f != "" {
		_ = rawjson.Scan(result, func(m rawjson.Member) bool { // isError may be repeated, and any true value counts
			s.failed = s.failed || m.Name == "isError" && string(m.Value) == "true"
			return true
		})
		s.keep(s.flawed(f, result))
		return s
	}
	// Structured content and blocks each get the whole allowance, so that neither
	// keeps the other out of a preview. The result is complete only if their sum is within the allowance.
	nodes, chars := 0, 0
	structured := top.Get("structuredContent")
	if present(structured) && !policy.OmitStructured {
		nodes, chars = s.takeStructured(rawjson.Compact(structured))
	}
	s.content = top.Get("content")
	if !present(s.content) {
		s.content, s.isRead = top.Get("contents"), true
	}
	switch {
	case present(s.content):
		s.eachBlock(s.keep)
	case !present(structured) && slices.ContainsFunc(top, isUnknown):
		s.keep(s.text(block{text: string(result)}))
	}
	if s.nodes+nodes > policy.MaxNodes || s.chars+chars > policy.MaxProcessedChars {
		s.incomplete = true
	}
	return s
}

// isUnknown reports whether a member of a result without content may be its answer.
func isUnknown(m rawjson.Member) bool {
	return present(m.Value) && m.Name != "isError" && m.Name != "_meta" && m.Name != "resultType"
}

func (s *selection) keep(b block) {
	if !b.repeat {
		s.counted++
	}
	s.withheld = s.withheld || b.body != nil && b.media == ""
	switch most := s.policy.MaxContentBlocks; {
	case b.repeat && len(s.blocks) > most: // a client gets repeats only if all blocks fit
	case b.repeat || b.media != "" || s.counted <= most:
		s.blocks = append(s.blocks, b)
	default:
		s.skipped++
	}
}

func present(value []byte) bool { return value != nil && string(value) != "null" }

func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// members splits a result or a block. With a flaw it returns the members before the flaw.
func members(data []byte) (object rawjson.Object, f flaw) {
	seen := map[string]bool{}
	err := rawjson.Scan(data, func(m rawjson.Member) bool {
		if seen[m.Name] {
			f = duplicated
		}
		seen[m.Name], object = true, append(object, m)
		if len(object) > maxMembers {
			f = tooWide
		}
		return f != tooWide
	})
	if err != nil && f == "" {
		f = unreadable
		if rawjson.Depth(data) > parserDepth {
			f = tooDeep
		}
	}
	return object, f
}

// flawed returns the block for a result, or a part of one, that is not as MCP defines it.
func (s *selection) flawed(f flaw, data []byte) block {
	if s.policy.StrictJSON {
		return s.omit(f)
	}
	return s.spend(block{text: string(data), odd: true}, len(data))
}

func (s *selection) omit(f flaw) block {
	s.chars, s.incomplete = s.chars+len(f), true
	return block{text: string(f)}
}

func (s *selection) takeStructured(data []byte) (nodes, chars int) {
	found, text := walk(data, s.policy.MaxDepth, s.policy.MaxNodes), string(data)
	switch {
	case found.flaw != "" && s.policy.StrictJSON:
		s.keep(s.omit(found.flaw))
		return found.nodes, 0
	case found.flaw != "":
		s.structuredAsText, found.end = true, len(text)
	case found.end == len(text):
		found.fields = append(found.fields, found.whole)
		s.known = found.fields
		slices.Sort(s.known)
	}
	s.structured = s.clip(block{text: text, isJSON: !s.structuredAsText}, found.end, s.policy.MaxProcessedChars)
	return found.nodes, length(s.structured.text)
}

// clip cuts b's text at the offset end, and to at most chars characters.
func (s *selection) clip(b block, end, chars int) block {
	if kept := prefix(b.text[:end], chars); len(kept) < len(b.text) {
		b.text, b.cut, s.incomplete = kept, true, true
		if b.isJSON {
			b.text = tidy(kept)
		}
	}
	return b
}

// spend counts a block against the limit on characters, and clips its text.
func (s *selection) spend(b block, end int) block {
	b = s.clip(b, end, s.policy.MaxProcessedChars-s.chars)
	s.chars += length(b.meta) + length(b.text)
	return b
}

// redundant reports whether structured content takes the place of text. structured_only
// spares an embedded resource, which is a document and not a summary of the value.
func (s *selection) redundant(text string, isResource bool) bool {
	known := func(d digest) bool {
		_, found := slices.BinarySearch(s.known, d)
		return found
	}
	switch {
	case s.failed || s.structured.text == "":
		return false
	case s.policy.StructuredOnly && !isResource || text == s.structured.text || known(digestOfText(text)):
		return true
	case s.known == nil:
		return false
	}
	data := []byte(text)
	found := walk(data, s.policy.MaxDepth, s.policy.MaxNodes)
	return found.end == len(data) && known(found.whole) && rawjson.Valid(data)
}

// text finds out whether a block's text is JSON, and holds it to the limits.
func (s *selection) text(b block) block {
	if start := strings.TrimLeft(b.text, " \t\r\n"); start == "" || start[0] != '{' && start[0] != '[' {
		return s.spend(b, len(b.text))
	}
	found, data := survey{flaw: unreadable}, []byte(b.text)
	if rawjson.Valid(data) {
		found = walk(data, s.policy.MaxDepth, s.policy.MaxNodes-s.nodes)
	} else if s.policy.StrictJSON && rawjson.Depth(data) > parserDepth {
		found.flaw = tooDeep
	}
	s.nodes += found.nodes
	switch {
	case found.flaw == "":
		b.isJSON = true
		return s.spend(b, found.end)
	case found.flaw != unreadable && s.policy.StrictJSON:
		return s.omit(found.flaw)
	}
	return s.spend(b, len(b.text))
}
