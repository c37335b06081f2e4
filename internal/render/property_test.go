package render

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// verify renders in, and checks what holds for every result.
func verify(t *testing.T, p policy, in []byte) string {
	t.Helper()
	var w recorder
	got, err := Render(t.Context(), p, &w, in)
	p = p.WithDefaults()
	var out struct {
		Content   []struct{ Type, Text string }
		IsError   *bool
		Truncated bool
	}
	var compacted bytes.Buffer
	problem := ""
	switch {
	case err != nil || !utf8.Valid(got) || json.Unmarshal(got, &out) != nil || out.IsError == nil || out.Content == nil:
		problem = "invalid"
	case json.Compact(&compacted, got) != nil || !bytes.Equal(compacted.Bytes(), got):
		problem = "not compact"
	case utf8.RuneCount(got) > p.MaxTextChars || len(out.Content) > p.MaxContentBlocks:
		problem = "over a limit"
	case len(w.paths) > 1 || len(w.paths) == 1 && (p.Directory == "" || !out.Truncated):
		problem = "saved needlessly"
	case !utf8.ValidString(w.content) || length(w.content) > p.MaxSavedChars:
		problem = "a bad file"
	case p.Directory != "" && out.Truncated && w.paths == nil && unlimited(p):
		problem = "not saved"
	case p.Directory != "" && out.Truncated:
		marker := limitMark
		if w.paths != nil {
			marker = "[Full MCP result: " + strconv.Quote(w.paths[0]) + "]"
		}
		if len(out.Content) == 0 || !strings.HasSuffix(out.Content[len(out.Content)-1].Text, marker) {
			problem = "no marker"
		}
	}
	for line := range strings.SplitSeq(w.content, "\n") {
		if length(line) > 4096 {
			problem = "a long line"
		}
	}
	if problem != "" {
		t.Fatalf("%s (%v)\npolicy %+v\nin  %.2000q\nout %.2000s", problem, err, p, in, got)
	}
	return string(got)
}

// unlimited reports whether p, with its defaults, lets every result be saved.
func unlimited(p policy) bool {
	return !p.StrictJSON && min(p.MaxNodes, p.MaxProcessedChars, p.MaxSavedChars) == math.MaxInt
}

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 1))} }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) policy() policy {
	for {
		p := policy{
			MaxContentBlocks: d.IntN(5), MaxTextChars: pick(d, 0, 128, 128+d.IntN(80), 128+d.IntN(900)),
			OmitStructured: d.IntN(5) == 0, StructuredOnly: d.IntN(5) == 0, StrictJSON: d.IntN(3) == 0, Directory: pick(d, "", "d", `C:\"é"`),
			MaxDepth: pick(d, 0, 0, d.IntN(4)), MaxNodes: pick(d, 0, 0, d.IntN(20)),
			MaxProcessedChars: pick(d, 0, 0, d.IntN(300)), MaxSavedChars: pick(d, 0, 0, d.IntN(900)),
		}
		if Check(p) == nil {
			return p
		}
	}
}

func (d dice) many(most int, one func() string) string {
	parts := make([]string, d.IntN(most+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, pick(d, ",", " ,\n"))
}

func (d dice) string() string {
	piece := func() string {
		return pick(d, "a", "é", "😀", `\n`, `\"`, `\\`, `\u0000`, `\ud83d\ude00`, `\ud800`, "\u2028", "<", "\xff", "[")
	}
	return `"` + strings.Repeat(piece()+piece(), pick(d, 0, 1, 1, d.IntN(40), d.IntN(1+d.IntN(1+d.IntN(5000))))) + `"`
}

func (d dice) value(depth int) string {
	switch kind := d.IntN(4); {
	case depth > 0 && kind == 0:
		return "[" + d.many(4, func() string { return d.value(depth - 1) }) + "]"
	case depth > 0 && kind < 3:
		return "{" + d.many(3, func() string { return `"` + strconv.Itoa(d.IntN(30)) + `": ` + d.value(depth-1) }) + "}"
	}
	return pick(d, "null", "true", "-1.50e+3", "9007199254740993", d.string())
}

func (d dice) block() string {
	switch d.IntN(8) {
	case 0:
		return d.value(1)
	case 1:
		return `{"type":` + d.string() + `,"uri":` + d.string() + `,"data":"AAAA"}`
	case 2:
		return `{"type":"resource","resource":{"uri":` + d.string() + `,"text":` + d.string() + `}}`
	case 3, 4:
		return `{"type":"text","text":` + string(rawjson.String(d.value(2))) + `}`
	}
	return `{"type":"text","text":` + d.string() + `}`
}

func (d dice) result() []byte {
	data := []byte(`{"` + pick(d, "content", "content", "contents") + `":[` + d.many(pick(d, 1, 3, 12), d.block) + `]` +
		pick(d, "", `,"isError":true`) + pick(d, "", structured+d.value(2)) +
		pick(d, "", "", `,"_meta":{"mcprt/notices":[`+d.many(2, d.string)+`]}`) + "}")
	if d.IntN(10) == 0 {
		data[d.IntN(len(data))] = pick[byte](d, '"', '\\', '[', '}', 0xc3, 0)
	}
	return data
}

func TestAnyResultIsWithinAnyPolicy(t *testing.T) {
	for seed := range uint64(4000) {
		d := newDice(seed)
		verify(t, d.policy(), d.result())
	}
}

func FuzzRender(f *testing.F) {
	for seed, in := range []string{
		"", "null", `{"content":7}`, `{"contents":[{"text":"a"}]}`, result(structured + nested(70)),
		result(structured+`{"a":"\ud83d\ude00"}`, text(`{"a":1,"a":2}`), `{"type":"resource"}`), result("", text(issues(1))),
	} {
		f.Add(uint64(seed), []byte(in))
	}
	f.Fuzz(func(t *testing.T, seed uint64, in []byte) {
		p := newDice(seed).policy()
		verify(t, p, in)
		verify(t, p, []byte(result(structured+string(in), text(string(in)))))
		verify(t, p, []byte(result("", text(string(in)))))
	})
}
