package render

import (
	"testing"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

func TestMediaIsTakenFromAnywhereInAValue(t *testing.T) {
	const taken = `{"type":"image","data":"[attachment 1]","mimeType":"image/png"}`
	for _, c := range [][3]string{
		{image("AAAA"), taken, "[" + image("AAAA") + "]"},
		{`{"n":1.10,"shots":[[],` + image("AAAA") + `]}`, `{"n":1.10,"shots":[[],` + taken + `]}`, "[" + image("AAAA") + "]"},
		{`[{"uri":"a:b","mimeType":"image/png","blob":"AAAA"}]`, `[{"uri":"a:b","mimeType":"image/png","blob":"[attachment 1]"}]`, "[" + image("AAAA") + "]"},
		{`{"type":"file","mimeType":"a/b","data":"x"}`, `{"type":"file","mimeType":"a/b","data":"x"}`, "[]"},
		{`"mimeType"`, `"mimeType"`, "[]"},
	} {
		if rest, media := TakeMedia([]byte(c[0])); string(rest) != c[1] || string(rawjson.Array(media)) != c[2] {
			t.Errorf("%s gave %s and %s", c[0], rest, media)
		}
	}
}
