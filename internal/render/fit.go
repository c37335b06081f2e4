package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	textOpen      = `{"type":"text","text":`
	textFrame     = len(textOpen + `""}`)
	structuredKey = `,"structuredContent":`
	ellipsis      = "…"
)

// A response is what a model is given.
type response struct {
	blocks            []block
	structured        string
	failed, truncated bool
	omitted           int
}

func (r response) json() []byte {
	data := []byte(`{"content":[`)
	for i, b := range r.blocks {
		if i > 0 {
			data = append(data, ',')
		}
		if b.meta != "" {
			data = append(data, cmp.Or(b.media, b.meta)...)
		} else {
			data = append(appendQuoted(append(data, textOpen...), b.shown()), b.origin+"}"...)
		}
	}
	data = strconv.AppendBool(append(data, `],"isError":`...), r.failed)
	if r.structured != "" {
		data = append(append(data, structuredKey...), r.structured...)
	}
	if r.truncated {
		data = append(data, `,"truncated":true`...)
	}
	if r.omitted > 0 {
		data = append(data, `,"omittedBlocks":`+strconv.Itoa(r.omitted)...)
	}
	return append(data, '}')
}

// size returns the characters of r.json(), without building what may be large.
func (r response) size() int {
	size := max(0, sizeOf(r.blocks...)-len(","))
	if r.structured != "" {
		size += len(structuredKey) + length(r.structured)
	}
	r.blocks, r.structured = nil, ""
	return size + len(r.json())
}

// sizeOf counts a comma with each block.
func sizeOf(blocks ...block) (size int) {
	for _, b := range blocks {
		size++
		if b.meta != "" {
			size += length(b.meta)
		} else {
			size += textFrame + quotedSize(b.shown()) + length(b.origin)
		}
	}
	return size
}

func (b block) shown() string {
	if b.cut {
		return b.text + ellipsis
	}
	return b.text
}

// whole returns the response that shows all of a selection, whatever the limits.
func (s *selection) whole(structuredAsText bool) response {
	r := response{blocks: s.blocks, structured: s.structured.text, failed: s.failed}
	if structuredAsText && r.structured != "" {
		r.blocks, r.structured = append(slices.Clip(r.blocks), s.structured), ""
	}
	return s.endWithNotices(r)
}

// holds reports whether r has all of the selection, and is within the policy.
func (s *selection) holds(r response) bool {
	return !s.incomplete && !s.withheld && s.skipped == 0 && len(r.blocks) <= s.policy.MaxContentBlocks && r.size() <= s.policy.MaxTextChars
}

// fit makes a truncated response that ends with the notices and marker, if there are any.
func (s *selection) fit(marker string) response {
	r := response{failed: s.failed, truncated: true, omitted: len(s.blocks) + s.skipped}
	if len(s.notices) > 0 { // the notices may take two thirds of the room that the marker leaves
		room := s.policy.MaxTextChars - r.size() - sizeOf(block{text: "\n" + marker})
		marker = strings.TrimSpace(s.noticesWithin(room*2/3) + "\n" + marker)
	}
	slots := s.policy.MaxContentBlocks
	if marker != "" {
		r.blocks, slots = []block{{text: marker}}, max(1, slots-1)
	}
	room := s.policy.MaxTextChars - r.size()
	if room < 0 {
		r.omitted = 0 // at the smallest limits, the marker matters more than the count
		return r
	}

	// The answer may be in the blocks or in the structured content, so the two share the room.
	var preview []block
	need := sizeOf(s.blocks[:min(slots, len(s.blocks))]...)
	switch size := len(structuredKey) + length(s.structured.text); {
	case s.structured.text == "":
	case !s.structured.cut && !s.structuredAsText && s.client == nil && size <= room-min(need, room/4):
		r.structured, room = s.structured.text, room-size
	case slots > 1 || !s.failed || need == 0: // a failure's text comes first
		preview = take([]block{s.structured}, room-min(need, room/2)*min(1, slots-1))
		room, slots = room-sizeOf(preview...), slots-len(preview)
	}
	kept := take(s.blocks[:min(slots, len(s.blocks))], room)
	r.blocks, r.omitted = slices.Concat(kept, preview, r.blocks), r.omitted-len(kept)

	if len(r.blocks) > s.policy.MaxContentBlocks { // one block must hold the marker too
		if first := r.blocks[0]; first.meta == "" {
			marker = first.shown() + "\n" + marker
		} else {
			r.omitted++
		}
		r.blocks = []block{{text: marker}}
	}
	return r
}

// take returns the first blocks that fit in room, the last of them perhaps cut.
func take(blocks []block, room int) []block {
	for i, b := range blocks {
		if size := sizeOf(b); size <= room {
			room -= size
			continue
		}
		if b.origin != "" && length(b.origin) > room/2 { // the text matters more than its name
			b.origin = ""
			return append(blocks[:i:i], take([]block{b}, room)...)
		}
		b.text, b.cut = quotedPrefix(b.text, room-sizeOf(block{cut: true, origin: b.origin})), true
		if b.isJSON {
			b.text = tidy(b.text)
		}
		if b.meta != "" || b.text == "" {
			return blocks[:i]
		}
		return append(blocks[:i:i], b)
	}
	return blocks
}
