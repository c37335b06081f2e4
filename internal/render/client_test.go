package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const savedMark = "[Full MCP result: call read_result id=0123456789ABCDEF]"

func newClient(saved *string) Client {
	return Client{Protocol: "2025-11-25", MaxMedia: 2, MaxMediaSize: 3000, Save: func(content []byte) (string, error) {
		*saved = string(content)
		return "read_result id=0123456789ABCDEF", nil
	}}
}

func image(data string) string {
	return `{"type":"image","data":"` + data + `","mimeType":"image/png"}`
}

func TestAClientGetsWhatItCanShow(t *testing.T) {
	const (
		noted = `{"type":"text","text":"a","annotations":{"priority":0.50},"x":1}`
		link  = `{"type":"resource_link","uri":"a:b","name":"n"}`
		sound = `{"type":"audio","data":"AA==","mimeType":"audio/wav"}`
		blob  = `{"type":"resource","resource":{"uri":"a:b","blob":"AAAA"}}`
		value = `{"z":9007199254740993,"a":1.10}`
	)
	large, words := image(strings.Repeat("AAAA", 1000)), strings.Repeat("a", 150)
	for name, c := range map[string]struct{ protocol, in, want, saved string }{
		"blocks as they came":        {in: result("", noted, link, sound), want: `{"content":[` + noted + "," + link + "," + sound + `],"isError":false}`},
		"a value and its copy":       {in: result(structured+value, text(value)), want: text(value) + `],"isError":false` + structured + value},
		"one copy, as text":          {in: result(structured+`{"a":"`+words+`"}`, text(`{"a":"`+words+`"}`)), want: words + `\"}"}],"isError":false}`},
		"media beyond the count":     {in: result("", sound, sound, sound), want: sound + "," + sound + `,{"type":"text"`, saved: "} ---\n--- block 3, with its data ---\n" + sound},
		"media beyond the size":      {in: result("", image(strings.Repeat("AAAA", 1001))), want: `\"omittedBytes\":3003`, saved: strings.Repeat("AAAA", 1001)},
		"media that is not base64":   {in: result("", image(`A\"A=`)), want: `[{"type":"text"`, saved: `A\"A=`},
		"a blob":                     {in: result("", blob), want: blob},
		"a blob that is too large":   {in: result("", strings.Replace(blob, "AAAA", strings.Repeat("AAAA", 1001), 1)), want: savedMark, saved: `"blob":"AAAA`},
		"_meta":                      {in: `{"content":[],"_meta":{"a":1.10,"io.modelcontextprotocol/serverInfo":{}}}`, want: `"isError":false,"_meta":{"a":1.10}}`},
		"a resource":                 {in: result("", resource("# Body")), want: resource("# Body")},
		"duplicates in a value":      {in: result(structured + `{"a":1,"a":2}`), want: text(`{"a":1,"a":2}`) + `],"isError":false}`},
		"text as it came":            {in: result("", text("\x00"+strings.Repeat(words, 40))), want: savedMark, saved: "\x00" + strings.Repeat(words, 40)},
		"blocks beyond the count":    {in: result("", strings.Repeat(text("a")+",", 40)+large), want: `[` + large, saved: "block 40: text ---\na\n--- block 41"},
		"media after long text":      {in: result("", text(words+words), large), want: `[` + large + `,{"type":"text","text":"aaa`, saved: words + words},
		"an unknown block":           {in: result("", `{"type":"video"}`), want: `{"type":"text","text":"{\"type\":\"video\"}"}`},
		"blocks of a later revision": {protocol: "2024-11-05", in: result("", link, sound), want: `\"n\"}"},{"type":"text"`, saved: sound},
		"a list for an old client":   {in: result(structured + "[1]"), want: `"text":"[1]"}],"isError":false}`},
		"a list for a new client":    {protocol: "2026-07-28", in: result(structured + "[1]"), want: structured + "[1]"},
		"a long resource": {
			in:   result("", `{"type":"resource","resource":{"uri":"a:b","text":"`+words+words+`"}}`),
			want: `\naaa`, saved: words + words,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var saved string
			to := newClient(&saved)
			to.Protocol = cmp.Or(c.protocol, to.Protocol)
			got, err := to.Render(t.Context(), policy{MaxTextChars: 320}, nil, []byte(c.in))
			if err != nil || !strings.Contains(string(got), c.want) || !strings.Contains(saved, c.saved) || (saved == "") != (c.saved == "") {
				t.Errorf("got %s, %v\nwant %s\nsaved %q", got, err, c.want, saved)
			}
		})
	}
}

func TestAClientIsToldOfAFailedSave(t *testing.T) {
	full := errors.New("the disk is full")
	got, err := Client{Save: func([]byte) (string, error) { return "", full }}.Render(t.Context(), policy{MaxTextChars: 200}, nil, []byte(result("", text(strings.Repeat("a", 300)))))
	if !errors.Is(err, full) || !strings.Contains(string(got), unavailable) {
		t.Errorf("got %s, %v", got, err)
	}
}

// verifyForClient checks what holds for every result that a client is sent.
func verifyForClient(t *testing.T, p policy, in []byte) {
	t.Helper()
	var saved string
	to := newClient(&saved)
	to.MaxMedia = 0
	got, err := to.Render(t.Context(), p, nil, in)
	p = p.WithDefaults()
	var out struct {
		Content           []struct{ Type, Text string }
		StructuredContent json.RawMessage
		Truncated         bool
	}
	problem := ""
	switch err = errors.Join(err, json.Unmarshal(got, &out)); {
	case err != nil || !utf8.Valid(got) || out.Content == nil:
		problem = "invalid"
	case utf8.RuneCount(got) > p.MaxTextChars || len(out.Content) > p.MaxContentBlocks:
		problem = "over a limit"
	case out.StructuredContent != nil && (out.Truncated || out.StructuredContent[0] != '{'):
		problem = "structured content that would hide the marker, or be refused"
	case out.Truncated && saved == "" && unlimited(p):
		problem = "no id"
	case saved != "" && !strings.HasSuffix(out.Content[len(out.Content)-1].Text, savedMark):
		problem = "no marker"
	}
	for _, b := range out.Content {
		if b.Type != "text" && b.Type != "resource" && b.Type != "resource_link" {
			problem = "an unknown block"
		}
	}
	if problem != "" {
		t.Fatalf("%s (%v)\npolicy %+v\nin  %.2000q\nout %.2000s", problem, err, p, in, got)
	}
}

func TestAnyResultIsFitForAClient(t *testing.T) {
	for seed := range uint64(2000) {
		d := newDice(seed)
		verifyForClient(t, d.policy(), d.result())
	}
}

func TestPagesAddUpToTheText(t *testing.T) {
	for seed := range uint64(200) {
		d := newDice(seed)
		p, want, got := d.policy().WithDefaults(), strings.ToValidUTF8(d.string()+"\n\t"+d.value(2), "?"), ""
		for more := true; more; {
			page := Page(p, want[len(got):], func(used int) string { return "\x00" + strconv.Itoa(used) })
			var result mcp.CallToolResult
			if err := json.Unmarshal(page, &result); err != nil || utf8.RuneCount(page) > p.MaxTextChars {
				t.Fatalf("seed %d: %v: %s", seed, err, page)
			}
			var shown, used string
			if shown, used, more = strings.Cut(result.Content[0].(*mcp.TextContent).Text, "\x00"); more && (shown == "" || used != strconv.Itoa(len(shown))) {
				t.Fatalf("seed %d: a page of %d bytes says %s", seed, len(shown), used)
			}
			got += shown
		}
		if got != want {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}

func FuzzClientRender(f *testing.F) {
	for seed, in := range []string{"", result("", image("AAAA")), result(structured+`{"a":1}`, text(`{"a":1}`))} {
		f.Add(uint64(seed), []byte(in))
	}
	f.Fuzz(func(t *testing.T, seed uint64, in []byte) { verifyForClient(t, newDice(seed).policy(), in) })
}
