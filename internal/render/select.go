package render

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/policies"
)

const (
	parserDepth = 10_000 // past it, rawjson calls JSON invalid
	maxMembers  = 1024   // of a result or a block, which have a handful
)

// A block is text or, if meta is set, stands for a body that no response shows.
type block struct {
	meta   string // a JSON object
	text   string // beside meta, a resource's text, for the saved file
	isJSON bool   // text is an object or an array, or the start of one
	cut    bool   // text is only a start

	// Only a [Client] uses these.
	source rawjson.Object // the block as it came
	repeat bool           // the structured content holds it too
	media  string         // an image or a sound, which is sent in place of meta
}

// A selection is the content that a policy takes from a result.
type selection struct {
	policy     policies.Results
	forClient  bool
	failed     bool
	incomplete bool // something was lost to a flaw or a processing limit
	blocks     []block
	skipped    int   // blocks past the processing limits
	structured block // compact; its text is empty if there is none
	bodyChars  int   // of the resources' text

	known        map[digest]bool // the structured content and its fields
	nodes, chars int             // spent on blocks
}

func choose(policy policies.Results, result []byte, forClient bool) *selection {
	s := &selection{policy: policy, forClient: forClient}
	if !utf8.Valid(result) {
		result = bytes.ToValidUTF8(result, []byte("\uFFFD"))
	}
	top, f := members(result)
	for _, member := range top {
		s.failed = s.failed || member.Name == "isError" && string(member.Value) == "true"
	}
	if f != "" {
		s.omit(f)
		return s
	}
	// Structured content and blocks each get the whole allowance, so that neither
	// keeps the other out of a preview. It is their sum that must be within it.
	nodes, chars := 0, 0
	if value := top.Get("structuredContent"); present(value) && !policy.OmitStructured {
		nodes, chars = s.takeStructured(compact(string(value)))
	}
	if content := top.Get("content"); present(content) {
		s.takeBlocks(content, s.takeBlock)
	} else if contents := top.Get("contents"); present(contents) {
		s.takeBlocks(contents, s.takeContents)
	}
	if s.nodes+nodes > policy.MaxNodes || s.chars+chars > policy.MaxProcessedChars {
		s.incomplete = true
	}
	return s
}

func present(value []byte) bool { return value != nil && string(value) != "null" }

func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// members splits a result or a block. With a flaw it returns those before it.
func members(data []byte) (object rawjson.Object, f flaw) {
	seen := map[string]bool{}
	err := rawjson.Scan(data, func(m rawjson.Member) bool {
		if seen[m.Name] {
			f = duplicated
		}
		if seen[m.Name], object = true, append(object, m); len(object) > maxMembers {
			f = tooWide
		}
		return f != tooWide
	})
	if err != nil && f == "" {
		if f = unreadable; rawjson.Depth(data) > parserDepth {
			f = tooDeep
		}
	}
	return object, f
}

func (s *selection) omit(f flaw) {
	s.blocks, s.incomplete = append(s.blocks, block{text: string(f)}), true
}

func (s *selection) takeStructured(text string) (nodes, chars int) {
	found := walk(text, s.policy.MaxDepth, s.policy.MaxNodes)
	if found.flaw != "" {
		s.omit(found.flaw)
		return found.nodes, 0
	}
	s.structured = s.clip(block{text: text, isJSON: true}, found.end, s.policy.MaxProcessedChars)
	if found.end == len(text) {
		s.known = map[digest]bool{found.whole: true}
		for _, field := range found.fields {
			s.known[field] = true
		}
	}
	return found.nodes, length(s.structured.text)
}

// clip keeps what of b is before end and within chars.
func (s *selection) clip(b block, end, chars int) block {
	if kept := prefix(b.text[:end], chars); len(kept) < len(b.text) {
		b.text, b.cut, s.incomplete = kept, true, true
		if b.isJSON {
			b.text = tidy(kept)
		}
	}
	return b
}

func (s *selection) takeBlocks(array []byte, take func(rawjson.Object)) {
	if array[0] != '[' {
		s.omit(unreadable)
		return
	}
	for element := range elements(array) {
		if s.nodes >= s.policy.MaxNodes || s.chars >= s.policy.MaxProcessedChars {
			s.skipped++
			s.incomplete = true
			continue
		}
		s.nodes++
		if object, f := members(element); f != "" {
			s.omit(f)
			s.chars += len(f)
		} else {
			before := len(s.blocks)
			if take(object); s.forClient && len(s.blocks) > before {
				s.blocks[before].source = object
			}
		}
	}
}

func (s *selection) takeBlock(object rawjson.Object) {
	switch kind, text := rawjson.Text(object.Get("type")), object.Get("text"); {
	case (kind == "text" || kind == "") && isString(text):
		if text := rawjson.Text(text); !s.redundant(text) {
			s.takeText("", text)
		} else if s.forClient && !s.policy.StructuredOnly {
			s.blocks = append(s.blocks, block{text: text, repeat: true})
		}
	case kind == "text":
		s.omit(unreadable)
	case kind == "resource":
		resource, f := members(object.Get("resource"))
		if f != "" {
			s.omit(f)
			return
		}
		body := ""
		if s.policy.Directory != "" || s.forClient {
			body = rawjson.Text(resource.Get("text"))
		}
		s.takeText(metadata(kind, resource), body)
	default:
		s.takeText(metadata(cmp.Or(kind, "unknown"), object), "")
	}
}

// takeContents shows the text of a resource that was read: it is the answer.
func (s *selection) takeContents(object rawjson.Object) {
	if text := object.Get("text"); isString(text) {
		s.takeText("", rawjson.Text(text))
	} else {
		s.takeText(metadata("resource", object), "")
	}
}

// redundant reports whether structured content takes the place of text.
func (s *selection) redundant(text string) bool {
	switch {
	case s.failed || s.structured.text == "":
		return false
	case s.policy.StructuredOnly || text == s.structured.text || s.known[digestOf('"', text)]:
		return true
	case s.known == nil || !rawjson.Valid([]byte(text)):
		return false
	}
	found := walk(text, s.policy.MaxDepth, s.policy.MaxNodes)
	return found.end == len(text) && s.known[found.whole]
}

func (s *selection) takeText(meta, text string) {
	b, end := block{meta: meta, text: text}, len(text)
	if start := strings.TrimLeft(text, space); start != "" && (start[0] == '{' || start[0] == '[') {
		found, data := survey{end: end}, []byte(text)
		if b.isJSON = rawjson.Valid(data); b.isJSON {
			found = walk(text, s.policy.MaxDepth, s.policy.MaxNodes-s.nodes)
		} else if rawjson.Depth(data) > parserDepth {
			found.flaw = tooDeep
		}
		if s.nodes, end = s.nodes+found.nodes, found.end; found.flaw != "" {
			b, end, s.incomplete = block{meta: meta, text: string(found.flaw)}, len(found.flaw), true
		}
	}
	b = s.clip(b, end, s.policy.MaxProcessedChars-s.chars)
	s.blocks, s.chars = append(s.blocks, b), s.chars+length(meta)+length(b.text)
	if meta != "" {
		s.bodyChars += quotedSize(b.text)
	}
}

// metadata describes a block by a few bounded fields and the size of its body.
func metadata(kind string, object rawjson.Object) string {
	data := appendQuoted([]byte(`{"type":`), fault.Excerpt(kind, 64))
	for _, field := range []struct {
		name  string
		limit int
	}{{"uri", 2048}, {"name", 256}, {"mimeType", 128}} {
		if text := rawjson.Text(object.Get(field.name)); text != "" {
			data = appendQuoted(append(data, `,"`+field.name+`":`...), fault.Excerpt(text, field.limit))
		}
	}
	size := len(rawjson.Text(object.Get("text")))
	for _, name := range []string{"data", "blob"} {
		size += len(strings.TrimRight(rawjson.Text(object.Get(name)), "=")) * 3 / 4
	}
	if size > 0 {
		data = append(data, `,"omittedBytes":`+strconv.Itoa(size)...)
	}
	return string(data) + "}"
}
