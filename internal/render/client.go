package render

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A Client is an MCP client, which stands between a result and its model. Unlike
// a model it refuses a block that the protocol does not define, and it may show
// only the blocks, or only the structured content.
type Client struct {
	// Protocol is the revision that it speaks.
	Protocol string
	// MaxMedia bounds the images and sounds of a response, and MaxMediaSize the bytes
	// of each. Their data does not count against the policy.
	MaxMedia, MaxMediaSize int
	// Save stores a full result, and returns the call that reads it.
	Save func(content []byte) (call string, err error)
}

// Render is like the package's [Render], but returns a valid MCP result, and ignores
// the policy's directory.
func (c Client) Render(policy policies.Results, result json.RawMessage) (rendered json.RawMessage, unsaved error) {
	s := choose(usable(policy), result, true)
	c.admitMedia(s.blocks)
	if r, ok := c.intact(s); ok && s.holds(r) {
		return r.json(), nil
	}

	// From here on all is text, so that every client shows all of it, and the marker.
	s.blocks = slices.DeleteFunc(s.blocks, func(b block) bool { return b.repeat })
	full := *s
	s.blocks = slices.Clone(s.blocks)
	for i, b := range s.blocks {
		s.blocks[i] = b.plain()
	}
	r := response{blocks: slices.Clip(s.blocks), failed: s.failed}
	if s.structured.text != "" {
		r.blocks = append(r.blocks, s.structured)
	}
	if s.holds(r) {
		return r.json(), nil
	}
	// A screenshot must not be lost to the long text that comes before it.
	slices.SortStableFunc(s.blocks, func(a, b block) int { return min(1, len(b.media)) - min(1, len(a.media)) })
	marker, unsaved := c.save(&full)
	return s.fit(marker).json(), unsaved
}

func (s *selection) holds(r response) bool {
	return !s.incomplete && len(r.blocks) <= s.policy.MaxContentBlocks && r.size() <= s.policy.MaxTextChars
}

func (c Client) save(s *selection) (marker string, _ error) {
	if s.incomplete {
		return notSaved, nil
	}
	content, ok := s.file()
	if !ok {
		return notSaved, nil
	}
	call, err := c.Save(content)
	if err != nil {
		return unavailable, err
	}
	return "[Full MCP result: call " + call + "]", nil
}

// admitMedia marks the images and sounds that may pass.
func (c Client) admitMedia(blocks []block) {
	room := c.MaxMedia
	for i, b := range blocks {
		kind, mimeType := rawjson.Text(b.source.Get("type")), rawjson.Text(b.source.Get("mimeType"))
		if room == 0 || kind != "image" && (kind != "audio" || c.Protocol < "2025-03-26") || mimeType == "" || len(mimeType) > 128 {
			continue
		}
		data := rawjson.Text(b.source.Get("data"))
		if size, ok := decodedSize(data); ok && size <= c.MaxMediaSize {
			blocks[i].media = `{"type":"` + kind + `","data":"` + data + `","mimeType":` + string(appendQuoted(nil, mimeType)) + "}"
			room--
		}
	}
}

// decodedSize reports false unless text is padded base64, since a client may refuse
// a whole result for one block that is not.
func decodedSize(text string) (int, bool) {
	digits := strings.TrimSuffix(strings.TrimSuffix(text, "="), "=")
	return len(digits) * 3 / 4, text != "" && len(text)%4 == 0 && !strings.ContainsFunc(digits, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '/' || r > '9') && r != '+'
	})
}

// intact is the response in which each block that the client can take is as it came.
// It reports false if the client cannot take the structured content.
func (c Client) intact(s *selection) (response, bool) {
	r := response{structured: s.structured.text, failed: s.failed}
	if s.incomplete || len(s.blocks) > s.policy.MaxContentBlocks || r.structured != "" && r.structured[0] != '{' && c.Protocol < "2026-07-28" {
		return r, false
	}
	for _, b := range s.blocks {
		switch {
		case b.media != "":
			rest := slices.DeleteFunc(slices.Clone(b.source), func(m rawjson.Member) bool { return m.Name == "data" })
			b.meta, b.media = compact(string(rest.JSON())), compact(string(b.source.JSON()))
		case c.takes(b.source):
			b.meta = compact(string(b.source.JSON()))
		default:
			b = b.plain()
		}
		r.blocks = append(r.blocks, b)
	}
	return r, true
}

// takes reports whether a block is text in some form that the client knows.
func (c Client) takes(source rawjson.Object) bool {
	switch rawjson.Text(source.Get("type")) {
	case "text":
		return isString(source.Get("text"))
	case "resource_link":
		return c.Protocol >= "2025-06-18" && isString(source.Get("uri")) && isString(source.Get("name"))
	case "resource":
		resource, _ := members(source.Get("resource"))
		return isString(resource.Get("uri")) && isString(resource.Get("text"))
	}
	return false
}

// plain turns metadata into text, unless its media passes.
func (b block) plain() block {
	switch {
	case b.meta == "" || b.media != "":
		return b
	case b.text == "":
		return block{text: b.meta}
	}
	return block{text: b.meta + "\n" + b.text, cut: b.cut}
}

// Page returns a result, within the policy, that holds the start of text. If there is
// more, it ends with what next says of the number of bytes that it holds.
func Page(policy policies.Results, text string, next func(used int) string) json.RawMessage {
	room := usable(policy).MaxTextChars - response{blocks: []block{{}}}.size()
	if quotedSize(text) > room {
		shown := quotedPrefix(text, room-quotedSize(next(len(text))))
		if end := strings.LastIndexByte(shown, '\n'); end > len(shown)/2 {
			shown = shown[:end+1]
		}
		text = shown + next(len(shown))
	}
	return response{blocks: []block{{text: text}}}.json()
}
