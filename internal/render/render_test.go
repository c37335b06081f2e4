package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

type policy = policies.Results

type recorder struct {
	paths   []string
	content string
	err     error
}

func (r *recorder) WriteResult(_ context.Context, path string, content []byte) error {
	r.paths, r.content = append(r.paths, path), string(content)
	return r.err
}

func text(s string) string { return `{"type":"text","text":` + string(rawjson.String(s)) + `}` }

// result is also a rendered response, if rest starts with isError.
func result(rest string, blocks ...string) string {
	return `{"content":[` + strings.Join(blocks, ",") + `]` + rest + `}`
}

func resource(s string) string {
	return `{"type":"resource","resource":{"uri":"n:1","text":` + string(rawjson.String(s)) + `}}`
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func issues(count int) string {
	var list []string
	for i := range count {
		issue := fmt.Sprintf(`{"id":"ENG-%d"`, i)
		for field := range 30 {
			issue += fmt.Sprintf(`,"f%d":{"id":9007199254740993,"name":"a name"}`, field)
		}
		list = append(list, issue+"}")
	}
	return `{"issues":[` + strings.Join(list, ",") + `]}`
}

const (
	fine       = `,"isError":false`
	cut        = fine + `,"truncated":true`
	structured = `,"structuredContent":`
	limitMark  = "[MCP processing limit exceeded; full result not saved.]"
)

func TestSelection(t *testing.T) {
	const value = `{"z":9007199254740993,"a":[1.50,2],"body":"é"}`
	const with = structured + value
	const image, meta = `{"type":"image","data":"AAAAAA==","mimeType":"image/png"}`, `{"type":"image","mimeType":"image/png","omittedBytes":4}`
	twice, deep, bad := text(string(duplicated)), text(string(tooDeep)), text(string(unreadable))
	for _, c := range []struct {
		name     string
		policy   policy
		in, want string
	}{
		{"empty", policy{}, ` { } `, result(fine)},
		{"raw numbers and order", policy{}, `{"structuredContent": { "z": 1e999, "a": -0 }}`, result(fine + structured + `{"z":1e999,"a":-0}`)},
		{"repeats", policy{}, result(with, text(value), text(`{"body":"\u00e9", "a":[1.50,2],"z":9007199254740993}`), text("é"), text("[1.50, 2]"), text("9007199254740993")), result(fine + with)},
		{"news", policy{}, result(with, text("body"), text("[2,1.50]"), text("2"), text("9007199254740992")), result(fine+with, text("body"), text("[2,1.50]"), text("2"), text("9007199254740992"))},
		{"structured only", policy{StructuredOnly: true}, result(with, text("news"), image), result(fine+with, meta)},
		{"structured only, with none", policy{StructuredOnly: true}, result(structured+"null", text("news")), result(fine, text("news"))},
		{"failure", policy{StructuredOnly: true}, result(with+`,"isError":true`, text(value)), result(`,"isError":true`+with, text(value))},
		{"no structured", policy{OmitStructured: true}, result(with, text(value)), result(fine, text(value))},
		{"audio", policy{}, result("", `{"type":"audio","data":"AAAA"}`), result(fine, `{"type":"audio","omittedBytes":3}`)},
		{"resource", policy{Directory: "d"}, result("", `{"type":"resource","resource":{"uri":"n:1","text":"body"}}`), result(fine, `{"type":"text","text":"body","uri":"n:1"}`)},
		{"resources beside structured", policy{StructuredOnly: true}, result(with, resource("body"), resource("é")), result(fine+with, `{"type":"text","text":"body","uri":"n:1"}`)},
		{"a long resource", policy{MaxTextChars: 128}, result("", resource(strings.Repeat("a", 99))), result(cut, `{"type":"text","text":"`+strings.Repeat("a", 24)+`…","uri":"n:1"}`)},
		{"a blob", policy{}, result("", `{"type":"resource","resource":{"uri":"n:1","blob":"AAAA"}}`), result(fine, `{"type":"resource","uri":"n:1","omittedBytes":3}`)},
		{"an unknown block", policy{}, result("", `{"type":"table","rows":[1]}`), result(fine, text(`{"type":"table","rows":[1]}`))},
		{"an unknown result", policy{}, `{"toolResult":1}`, result(fine, text(`{"toolResult":1}`))},
		{"duplicates pass", policy{}, result("", text(`{"a":1,"a":2}`), `{"text":"a","text":"b"}`, "1"), result(fine, text(`{"a":1,"a":2}`), text(`{"text":"a","text":"b"}`), text("1"))},
		{"duplicates in structured pass", policy{}, result(structured+`{"a":1,"a":2}`, text("a"), text(`{"a":1,"a":2}`)), result(fine, text("a"), text(`{"a":1,"a":2}`))},
		{"duplicates in the result pass", policy{}, `{"isError":false,"isError":true}`, result(`,"isError":true`, text(`{"isError":false,"isError":true}`))},
		{"depth passes", policy{}, result(structured+nested(70), text(nested(20_000))), result(fine, text(nested(20_000)), text(nested(70)))},
		{"link", policy{}, result("", `{"type":"resource_link","uri":"n:1","name":"`+strings.Repeat("n", 300)+`"}`), result(fine, `{"type":"resource_link","uri":"n:1","name":"`+strings.Repeat("n", 256)+`…"}`)},
		{"read", policy{}, `{"contents":[{"uri":"n:1","text":"body"},{"uri":"n:2","blob":"AAAA"}]}`, result(fine, `{"type":"text","text":"body","uri":"n:1"}`, `{"type":"resource","uri":"n:2","omittedBytes":3}`)},
		{"blocks", policy{MaxContentBlocks: 2}, result("", text("a"), image, text("c")), result(cut+`,"omittedBlocks":1`, text("a"), meta)},
		{"exactly the limit", policy{MaxTextChars: 128}, result("", text(strings.Repeat("😀", 73))), result(fine, text(strings.Repeat("😀", 73)))},
		{"one more", policy{MaxTextChars: 128}, result("", text(strings.Repeat("😀", 74))), result(cut, text(strings.Repeat("😀", 36)+"…"))},
		{"not UTF-8", policy{}, result("", `{"text":"a`+"\xff"+`"}`), result(fine, text("a\uFFFD"))},
		{"not JSON", policy{StrictJSON: true}, `{"content":[`, result(cut, bad)},
		{"too many keys", policy{StrictJSON: true}, result(strings.Repeat(`,"a":0`, maxMembers)), result(cut, text(string(tooWide)))},
		{"marker before count", policy{StrictJSON: true, MaxTextChars: 128, Directory: "d"}, result("", "1"), result(cut, text(limitMark))},
		{"odd blocks", policy{StrictJSON: true}, result("", "1", `{"type":"text"}`, text("a")), result(cut, bad, bad, text("a"))},
		{"duplicate in the result", policy{StrictJSON: true}, `{"isError":false,"isError":true}`, result(`,"isError":true,"truncated":true`, twice)},
		{"duplicate in a block", policy{StrictJSON: true}, result("", `{"text":"a","text":"b"}`), result(cut, twice)},
		{"duplicate in structured", policy{StrictJSON: true, StructuredOnly: true}, result(structured+`{"x":[{"a":1,"\u0061":2}]}`, text("a")), result(cut, twice, text("a"))},
		{"duplicate in text", policy{StrictJSON: true}, result("", text(` {"a":1,"a":2}`)), result(cut, twice)},
		{"duplicate, with storage", policy{StrictJSON: true, Directory: "d"}, result("", text(`{"a":1,"a":2}`)), result(cut, twice, text(limitMark))},
		{"text that only looks like JSON", policy{StrictJSON: true}, result("", text(`{"a":1,"a":2} said`)), result(fine, text(`{"a":1,"a":2} said`))},
		{"at the depth", policy{StrictJSON: true, MaxDepth: 3}, result("", text(nested(3))), result(fine, text(nested(3)))},
		{"past the depth", policy{StrictJSON: true, MaxDepth: 3}, result(structured+nested(4), text(nested(4))), result(cut, deep, deep)},
		{"abyss in text", policy{StrictJSON: true}, result("", text(nested(1<<20))), result(cut, deep)},
		{"abyss in structured", policy{StrictJSON: true}, result(structured + nested(1<<20)), result(cut, deep)},
		{"past the nodes", policy{MaxNodes: 3, Directory: "d"}, result(structured+"[1,2,3]", text("a")), result(cut, text("a"), text("[1,2,…"), text(limitMark))},
		{"past the characters", policy{MaxProcessedChars: 3, Directory: "d"}, result("", text("ééééé"), text("b")), result(cut+`,"omittedBlocks":1`, text("ééé…"), text(limitMark))},
		{"no half number", policy{MaxProcessedChars: 6}, result("", text("[1,23456]")), result(cut, text("[1,…"))},
		{"no half escape", policy{MaxProcessedChars: 11}, result("", text(`["a\ud83d\ude00"]`)), result(cut, text(`["a…`))},
		{"past the saved characters", policy{MaxSavedChars: 9, MaxContentBlocks: 1, Directory: "d"}, result("", text("a"), text("b")), result(cut+`,"omittedBlocks":1`, text("a\n"+limitMark))},
	} {
		t.Run(c.name, func(t *testing.T) {
			var w recorder
			if got, err := Render(t.Context(), c.policy, &w, []byte(c.in)); string(got) != c.want || err != nil || w.paths != nil {
				t.Errorf("got  %s\nwant %s\nerror %v, saved %v", got, c.want, err, w.paths)
			}
		})
	}
}

func TestPreviews(t *testing.T) {
	list, long := issues(250), strings.Repeat("word ", 20_000)
	for _, c := range []struct {
		name   string
		policy policy
		in     string
		want   []string
	}{
		{"structured", policy{}, result(structured+list, text("a note")), []string{"a note", "ENG-20"}},
		{"text", policy{}, result(structured+`{"id":7}`, text(long)), []string{long[:50_000], structured + `{"id":7}`}},
		{"both", policy{}, result(structured+list, text(long)), []string{long[:20_000], "ENG-10"}},
		{"a failure in one block", policy{MaxContentBlocks: 1}, result(`,"isError":true`+structured+list, text("why")), []string{"why"}},
		{"a list past the limits", policy{MaxNodes: 4096, Directory: "d"}, result("", text(list)), []string{"ENG-20", limitMark}},
		{"text past the limits", policy{MaxProcessedChars: 8 << 20, Directory: "d"}, result("", text(strings.Repeat(long, 90))), []string{long[:50_000], limitMark}},
		{"default blocks", policy{}, result("", strings.Repeat(text("a")+",", 39)+text("a")), []string{`"omittedBlocks":8`}},
	} {
		got := verify(t, c.policy, []byte(c.in))
		for _, want := range append(c.want, `"truncated":true`) {
			if !strings.Contains(got, want) {
				t.Errorf("%s: no %.60q in %.200s", c.name, want, got)
			}
		}
	}
}

func TestSaving(t *testing.T) {
	name := regexp.MustCompile(`^/r/[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}\.txt$`)
	page, list := strings.Repeat("a line\n", 9000), issues(250)
	for _, c := range []struct {
		name             string
		policy           policy
		in, want, absent string
	}{
		{"page", policy{}, result("", text(page)), page, `\n`},
		{"long line", policy{}, result("", text(strings.Repeat("é", 60_000))), "\n" + strings.Repeat("é", 4096) + "\né", "…"},
		{"page in JSON", policy{}, result("", text(`{"page":`+string(rawjson.String(page))+`}`)), "\na line\\n\na line\\n\n", `\\n`},
		{"issues, with a wide margin", policy{}, result(structured+issues(2500), text(issues(2500))), "\"id\": \"ENG-2499\",\n", "block 1"},
		{"no structured", policy{OmitStructured: true}, result(structured+`{"hidden":1}`, text(list)), "\"id\": 9007199254740993,\n", "hidden"},
		{"blocks", policy{MaxContentBlocks: 2}, result("", text("a"), `{"type":"image","data":"QUJD"}`, text("last\x00")), "last\\u0000\n", "QUJD"},
		{"resource", policy{}, result("", resource(page)), `"uri":"n:1"} ---` + "\n" + page, `\n`},
		{"duplicates", policy{MaxContentBlocks: 2}, result(structured+`{"b":1,"b":2}`, text("a"), text(`{"a":1,"a":2}`)), "{\"a\":1,\"a\":2}\n--- structuredContent ---\n{\"b\":1,\"b\":2}\n", "omitted"},
		{"no room to indent", policy{MaxSavedChars: len(list) + 999}, result("", text(list)), `{"id":"ENG-249",`, ": 9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var w recorder
			c.policy.Directory = "/r"
			got, err := Render(t.Context(), c.policy, &w, []byte(c.in))
			if err != nil || len(w.paths) != 1 || !name.MatchString(w.paths[0]) {
				t.Fatalf("error %v, saved %v", err, w.paths)
			}
			if !strings.Contains(string(got), text(`[Full MCP result: "`+w.paths[0]+`"]`)) || utf8.RuneCount(got) > 51_200 {
				t.Errorf("response of %d bytes: %.200s", len(got), got)
			}
			if !strings.Contains(w.content, c.want) || strings.Contains(w.content, c.absent) {
				t.Errorf("saved %.300s", w.content)
			}
		})
	}
}

func TestAnyLargeResultIsSavedInProportion(t *testing.T) {
	const count = 1<<20 + 1
	for name, in := range map[string]string{
		"values far in": result(structured + strings.Repeat("[", 40) + strings.Repeat("1,", count) + `"last"` + strings.Repeat("]", 40)),
		"odd blocks":    result("", strings.Repeat("1,", count)+text("last")),
		"blocks":        result("", strings.Repeat(text("")+",", count/8)+text("last")),
	} {
		var w recorder
		if _, err := Render(t.Context(), policy{Directory: "d"}, &w, []byte(in)); err != nil || !strings.Contains(w.content, "last") || len(w.content) > 2*len(in) {
			t.Errorf("%s: saved %d bytes for %d: %v", name, len(w.content), len(in), err)
		}
	}
}

func TestFailedWrite(t *testing.T) {
	w := recorder{err: errors.New("disk full")}
	got, err := Render(t.Context(), policy{Directory: "d", MaxContentBlocks: 2}, &w, []byte(result("", text("a"), text("b"), text("c"))))
	want := result(cut+`,"omittedBlocks":2`, text("a"), text("[Full MCP result unavailable.]"))
	if string(got) != want || !errors.Is(err, w.err) || len(w.paths) != 1 {
		t.Errorf("got %s, %v after %d writes", got, err, len(w.paths))
	}
}

func TestCheck(t *testing.T) {
	for want, p := range map[string]policy{
		"max_content_blocks is": {MaxContentBlocks: -1}, "max_text_chars is n": {MaxTextChars: -1},
		"max_depth": {MaxDepth: -1}, "max_nodes": {MaxNodes: -1},
		"max_processed_chars": {MaxProcessedChars: -1}, "max_saved_chars": {MaxSavedChars: -1},
		"is 127":          {MaxTextChars: 127},
		"structured_only": {OmitStructured: true, StructuredOnly: true},
		"needs 162":       {MaxTextChars: 161, Directory: "é"},
		"needs 165":       {MaxTextChars: 162, Directory: `"`},
		"UTF-8":           {Directory: "\xff"},
	} {
		e, ok := errors.AsType[*fault.Error](Check(p))
		if !ok || e.Kind != fault.Config || e.Hint() == "" || !strings.Contains(e.Message, want) {
			t.Errorf("%+v: got %v, want %q", p, e, want)
		}
		if got, _ := Render(t.Context(), p, &recorder{}, []byte(result("", text(strings.Repeat("a", 60_000))))); !json.Valid(got) || len(got) > 52_000 {
			t.Errorf("%+v: rendered %.200s", p, got)
		}
	}
	for _, p := range []policy{{}, {MaxTextChars: 128}, {MaxTextChars: 162, Directory: "é"}} {
		if err := Check(p); err != nil {
			t.Errorf("%+v: %v", p, err)
		}
	}
}
