package render

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// NoticesKey holds the host's own notices in a result's _meta. A program thus gets the
// server's content unchanged. A rendered response ends with the notices.
const NoticesKey = "mcprt/notices"

// WithNotices returns an MCP result that has the notices.
func WithNotices(result json.RawMessage, notices []string) json.RawMessage {
	if len(notices) == 0 {
		return result
	}
	members, _ := rawjson.Parse(result) // the host has checked it
	meta, _ := rawjson.Parse(members.Get("_meta"))
	list, _ := rawjson.Marshal(notices)
	return withMember(members, "_meta", withMember(meta, NoticesKey, list))
}

// withMember sets a member at the object's end, or before an isError that ends it.
func withMember(object rawjson.Object, name string, value json.RawMessage) json.RawMessage {
	object = slices.DeleteFunc(object, func(m rawjson.Member) bool { return m.Name == name })
	at := len(object)
	if at > 0 && object[at-1].Name == "isError" {
		at--
	}
	return slices.Insert(object, at, rawjson.Member{Name: name, Value: value}).JSON()
}

// noticesIn returns the notices in a result's _meta.
func noticesIn(meta json.RawMessage) (notices []string) {
	const most = 32 // a server can write this member too
	if meta != nil {
		members, _ := rawjson.Parse(meta)
		_ = json.Unmarshal(members.Get(NoticesKey), &notices) // anything else is not the host's
	}
	return notices[:min(len(notices), most)]
}

// endWithNotices adds a block of the notices that the selected text does not already show.
func (s *selection) endWithNotices(r response) response {
	var unsaid []string
	for _, notice := range s.notices {
		if !s.failed || !slices.ContainsFunc(s.blocks, func(b block) bool { return strings.Contains(b.text, notice) }) {
			unsaid = append(unsaid, notice)
		}
	}
	if len(unsaid) > 0 {
		r.blocks = append(slices.Clip(r.blocks), block{text: strings.Join(unsaid, "\n")})
	}
	return r
}

// noticesWithin returns the notices as lines, cut to fit in room.
func (s *selection) noticesWithin(room int) string {
	text := strings.Join(s.notices, "\n")
	if quotedSize(text) <= room {
		return text
	}
	text = quotedPrefix(text, room-length(ellipsis))
	if text != "" {
		text += ellipsis
	}
	return text
}
