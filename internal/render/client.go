package render

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// A Client is an MCP client, which stands between a result and its model. Unlike
// a model, a client refuses a block that the protocol does not define, and it may show
// only the blocks, or only the structured content.
type Client struct {
	// Protocol is the revision that it speaks.
	Protocol string
	// TakesOnlyText is true if all but data must be plain text, even if it could pass as it came.
	TakesOnlyText bool
	// ShowsApp is true if the structured content goes to an MCP App, and not to the model.
	ShowsApp bool
	// MaxMedia bounds the images, sounds and binary resources of a response, and MaxMediaSize the bytes
	// of each. Their data does not count against the policy.
	MaxMedia, MaxMediaSize int
	// Save stores a full result, and returns the call that reads it, in at most 31 characters.
	// If Save is nil, the result goes to the policy's directory.
	Save func(content []byte) (call string, err error)
}

// Render is like the package's [Render], but returns a valid MCP result. That result also has what
// is for the client and not for its model: the _meta, and an app's structured content.
func (c Client) Render(ctx context.Context, policy policies.Results, writer policies.ResultWriter, result json.RawMessage) (rendered json.RawMessage, unsaved error) {
	policy = usable(policy)
	policy.OmitStructured = policy.OmitStructured || c.ShowsApp
	s := choose(policy, result, &c)
	r, unsaved := c.respond(ctx, s, writer)
	rendered = r.json()
	add := func(name string, value json.RawMessage) {
		rendered = append(append(append(rendered[:len(rendered)-1], `,"`+name+`":`...), rawjson.Compact(value)...), '}')
	}
	if structured := s.top.Get("structuredContent"); c.ShowsApp && rawjson.IsObject(structured) {
		add("structuredContent", structured)
	}
	if meta := serversMeta(s.top.Get("_meta")); meta != nil {
		add("_meta", meta)
	}
	return rendered, unsaved
}

// serversMeta returns a result's _meta without the members that are about one connection, or nil.
func serversMeta(meta json.RawMessage) json.RawMessage {
	members, _ := rawjson.Parse(meta)
	members = members.Without(NoticesKey, "io.modelcontextprotocol/serverInfo", "progressToken")
	if len(members) == 0 {
		return nil
	}
	return members.JSON()
}

func (c Client) respond(ctx context.Context, s *selection, writer policies.ResultWriter) (_ response, unsaved error) {
	if r, ok := c.intact(s); ok && !c.TakesOnlyText && s.holds(r) {
		return r, nil
	}

	// From here on everything becomes text, so that every client shows the whole preview and the marker.
	s.blocks = slices.DeleteFunc(s.blocks, func(b block) bool { return b.repeat })
	full := *s
	s.blocks = slices.Clone(s.blocks)
	for i, b := range s.blocks {
		s.blocks[i] = b.plain()
	}
	if r := s.whole(true); s.holds(r) {
		return r, nil
	}
	// A screenshot must not be lost to the long text that comes before it.
	slices.SortStableFunc(s.blocks, func(a, b block) int { return min(1, len(b.media)) - min(1, len(a.media)) })
	shown := slices.DeleteFunc(s.fit(notSaved).blocks, func(b block) bool { return b.media == "" }) // no marker is longer
	var marker string
	if c.Save == nil {
		marker, unsaved = save(ctx, &full, len(shown), writer)
	} else {
		marker, unsaved = c.save(&full, len(shown))
	}
	return s.fit(marker), unsaved
}

func (c Client) save(s *selection, shownMedia int) (marker string, _ error) {
	if s.incomplete {
		return notSaved, nil
	}
	content, ok := s.file(shownMedia)
	if !ok {
		return notSaved, nil
	}
	call, err := c.Save(content)
	if err != nil {
		return unavailable, err
	}
	return "[Full MCP result: call " + call + "]", nil
}

// admitMedia returns the block to send for an image, a sound or a binary resource that may pass, or "".
// fields are the members of the block, or of its resource.
func (s *selection) admitMedia(kind string, fields rawjson.Object) string {
	c, mimeType, uri := s.client, rawjson.Text(fields.Get("mimeType")), rawjson.Text(fields.Get("uri"))
	data, before, after := rawjson.Text(fields.Get("data")), `{"type":"`+kind+`","data":"`, "}"
	switch {
	case s.media == c.MaxMedia || len(mimeType) > 128:
		return ""
	case kind == "resource" && uri != "" && len(uri) <= 2048:
		data, before, after = rawjson.Text(fields.Get("blob")), `{"type":"resource","resource":{"uri":`+string(appendQuoted(nil, uri))+`,"blob":"`, "}}"
	case kind != "image" && (kind != "audio" || c.Protocol < "2025-03-26") || mimeType == "":
		return ""
	}
	if size, ok := decodedSize(data); !ok || size > c.MaxMediaSize {
		return ""
	}
	s.media++
	if mimeType != "" {
		after = `,"mimeType":` + string(appendQuoted(nil, mimeType)) + after
	}
	return before + data + `"` + after
}

// decodedSize reports false unless text is padded base64, since a client may refuse
// a whole result if one block has other data.
func decodedSize(text string) (int, bool) {
	digits := strings.TrimSuffix(strings.TrimSuffix(text, "="), "=")
	return len(digits) * 3 / 4, text != "" && len(text)%4 == 0 && !strings.ContainsFunc(digits, func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '/' || r > '9') && r != '+'
	})
}

// intact is the response in which each block that the client can take is as it came.
// It reports false if the client cannot take the structured content, or a text is far too long.
func (c Client) intact(s *selection) (response, bool) {
	r := response{structured: s.structured.text, failed: s.failed}
	if s.incomplete || s.structuredAsText || len(s.blocks) > s.policy.MaxContentBlocks || r.structured != "" && r.structured[0] != '{' && c.Protocol < "2026-07-28" {
		return r, false
	}
	for _, b := range s.blocks {
		switch {
		case len(b.text)/utf8.UTFMax > s.policy.MaxTextChars:
			return r, false
		case b.media != "":
			rest := b.source.Without("data")
			if resource, _ := rawjson.Parse(rest.Get("resource")); resource != nil {
				rest = rest.With("resource", resource.Without("blob").JSON())
			}
			b.meta, b.media = string(rawjson.Compact(rest.JSON())), string(rawjson.Compact(b.source.JSON()))
		case c.takes(b.source):
			b.meta = string(rawjson.Compact(b.source.JSON()))
		default:
			b = b.plain()
		}
		r.blocks = append(r.blocks, b)
	}
	return s.endWithNotices(r), true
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

// plain turns a block into text with no other members, unless it has data that the client gets.
func (b block) plain() block {
	switch {
	case b.origin != "":
		return block{text: b.label() + "\n" + b.text, cut: b.cut}
	case b.meta != "" && b.media == "":
		return block{text: b.meta}
	}
	return b
}

// Page returns a result, within the policy, that holds the start of text. If text does
// not fit, the result ends with the text that next returns for the number of bytes shown.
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
