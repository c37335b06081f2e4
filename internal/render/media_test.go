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
		var media Attachments
		if rest := media.Take([]byte(c[0])); string(rest) != c[1] || string(rawjson.Array(media.Blocks)) != c[2] {
			t.Errorf("%s gave %s and %s", c[0], rest, media.Blocks)
		}
	}
}

func TestMediaIsTakenFromAText(t *testing.T) {
	var media Attachments
	const indented = "{\n \"type\": \"image\",\n \"data\": \"AAAA\",\n \"mimeType\": \"image/png\"\n}"
	got := media.TakeFromText("a {b} [" + image("AAAA") + "] { \"n\": 1 } " + indented + " {")
	const taken = `{"type":"image","data":"[attachment 1]","mimeType":"image/png"}`
	if want := "a {b} [" + taken + `] { "n": 1 } ` + taken + " {"; got != want || len(media.Blocks) != 1 {
		t.Errorf("got %s and %s", got, media.Blocks)
	}
	for _, cut := range []string{"", "AAAA...", "iVBORw0KGgoA", "/9j/4AAQ"} {
		if got := media.TakeFromText(image(cut)); got != image(cut) {
			t.Errorf("data that was cut short gave %s", got)
		}
	}
}
