package render

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A block is one piece of content. It is text, or if meta is set, a description of data that is not shown.
type block struct {
	meta   string // a JSON object
	text   string
	origin string // the JSON members that name the resource which held text, each after a comma
	isJSON bool   // text is an object or an array, or the start of one
	odd    bool   // text is a block that MCP does not define, as it came
	cut    bool   // text has been cut short

	// Only a [Client] uses these.
	source rawjson.Object // the block as it came
	repeat bool           // the structured content holds it too
	media  string         // a block with data, which is sent in place of meta
	body   []byte         // the JSON of a block whose data meta leaves out
}

// eachBlock visits the blocks that the policy takes, in order.
func (s *selection) eachBlock(visit func(block)) {
	s.spent = spent{}
	if s.content[0] != '[' {
		visit(s.flawed(unreadable, s.content))
		return
	}
	several := false // a read with one part needs no name for it
	if s.isRead {
		count := 0
		for range rawjson.Elements(s.content) {
			count++
		}
		several = count > 1
	}
	for element := range rawjson.Elements(s.content) {
		if s.nodes >= s.policy.MaxNodes || s.chars >= s.policy.MaxProcessedChars {
			s.skipped++
			s.incomplete = true
			continue
		}
		s.nodes++
		switch object, f := members(element); {
		case f != "":
			visit(s.flawed(f, element))
		case s.isRead:
			visit(s.readPart(object, several))
		default:
			if b, taken := s.toolBlock(element, object); taken {
				visit(b)
			}
		}
	}
}

// toolBlock interprets one block of a tool's content, and reports whether the policy takes it.
func (s *selection) toolBlock(data []byte, object rawjson.Object) (b block, taken bool) {
	kind, fields := rawjson.Text(object.Get("type")), object
	if kind == "resource" {
		var f flaw
		fields, f = members(object.Get("resource"))
		if f != "" {
			return s.flawed(f, data), true
		}
	}
	hasData := isString(fields.Get("data")) || isString(fields.Get("blob"))
	switch text := fields.Get("text"); {
	case isString(text) && (kind == "text" || kind == "" || kind == "resource"):
		b.text = rawjson.Text(text)
		if kind == "resource" {
			b.origin = names(fields)
		}
		b.repeat = s.redundant(b.text, kind == "resource")
		if !b.repeat {
			b = s.text(b)
		} else if s.client == nil || s.policy.StructuredOnly {
			return b, false
		}
	case kind == "text":
		return s.flawed(unreadable, data), true
	case kind == "resource_link" && s.client != nil: // a client gets the link in full
		b.text = string(rawjson.Compact(data))
		b = s.spend(b, len(b.text))
	case hasData || kind == "resource_link":
		b = s.spend(block{meta: metadata(cmp.Or(kind, "unknown"), fields)}, 0)
	default:
		return s.spend(block{text: string(data), odd: true}, len(data)), true
	}
	if s.client != nil {
		b.source = object
		if b.meta != "" {
			b.body, b.media = data, s.admitMedia(kind, fields)
		}
	}
	return b, true
}

// readPart interprets one of the contents of a resource that was read.
func (s *selection) readPart(object rawjson.Object, named bool) block {
	text := object.Get("text")
	if !isString(text) && s.client != nil && isString(object.Get("blob")) {
		content := asContent(object)
		b, _ := s.toolBlock(content.JSON(), content)
		return b
	} else if !isString(text) {
		return s.spend(block{meta: metadata("resource", object)}, 0)
	}
	b := block{text: rawjson.Text(text)}
	if named {
		b.origin = names(object)
	}
	return s.text(b)
}

// names returns the bounded members that say what a block is, each after a comma.
func names(object rawjson.Object) string {
	var data []byte
	for _, field := range []struct {
		name  string
		limit int
	}{{"uri", 2048}, {"name", 256}, {"title", 256}, {"description", 1024}, {"mimeType", 128}} {
		if text := rawjson.Text(object.Get(field.name)); text != "" {
			data = appendQuoted(append(data, `,"`+field.name+`":`...), fault.Excerpt(text, field.limit))
		}
	}
	return string(data)
}

// metadata describes a block by its names and the size of its body.
func metadata(kind string, object rawjson.Object) string {
	data := append(appendQuoted([]byte(`{"type":`), fault.Excerpt(kind, 64)), names(object)...)
	size := len(rawjson.Text(object.Get("text")))
	for _, name := range []string{"data", "blob"} {
		size += len(strings.TrimRight(rawjson.Text(object.Get(name)), "=")) * 3 / 4
	}
	if size > 0 {
		data = append(data, `,"omittedBytes":`+strconv.Itoa(size)...)
	}
	return string(data) + "}"
}

// label says what a block is, for a heading.
func (b block) label() string {
	if b.origin != "" {
		return `{"type":"resource"` + b.origin + "}"
	}
	return cmp.Or(b.meta, "text")
}
