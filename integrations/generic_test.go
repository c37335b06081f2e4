//go:build !wasm

package integrations_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/abi"
	"github.com/mcprt/mcprt/internal/guests/host"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/policies"
)

var update = flag.Bool("update", false, "write the manifests again")

var (
	log    = slog.New(slog.DiscardHandler)
	limits = policies.Limits{}.WithDefaults()
	loader = sync.OnceValue(func() *guests.Loader { return guests.NewLoader("", log) })
)

func TestTheManifestsAreTheModules(t *testing.T) {
	module, err := sandbox.Compile(t.Context(), integrations.Operations(), sandbox.Options{Functions: abi.Functions(), Memory: limits.Memory, Trusted: true})
	if err != nil {
		t.Fatal(err)
	}
	defer module.Close()
	for service := range integrations.Services() {
		run := abi.NewRun(nil, host.Request{}, limits, log)
		input := []byte(`{"type":"describe","integration":"` + service + `"}`)
		_, err := module.Run(t.Context(), sandbox.Invocation{Input: input, Host: run.Serve, Setup: run.Setup, Log: run, Limits: limits})
		described, err := run.Finish(err)
		if err != nil {
			t.Fatal(err)
		}
		manifest := slices.Concat(described.JSON, []byte("\n"))
		switch {
		case *update:
			if err := os.WriteFile(service+"/manifest.json", manifest, 0o644); err != nil {
				t.Fatal(err)
			}
		case !bytes.Equal(manifest, integrations.Manifest(service)):
			t.Errorf("the manifest of %s is stale: run make guests", service)
		case len(guests.BuiltinManifest(service).Operations) == 0:
			t.Errorf("%s has no operations", service)
		}
	}
}

// A server gives its results in turn, and the last one from then on.
type server struct {
	results []string
	calls   int
}

func (s *server) Do(_ context.Context, req host.Request) (host.Result, error) {
	if req.Method == host.ListTools {
		return host.Result{Tools: []host.Tool{
			{Definition: json.RawMessage(`{"name":"write"}`)}, {Definition: json.RawMessage(`{"annotations":{"readOnlyHint":true},"name":"r\u0065ad"}`)},
		}}, nil
	}
	result := s.results[min(s.calls, len(s.results)-1)]
	s.calls++
	if result == "" {
		return host.Result{}, fault.New(fault.Denied, "a \"quoted\"\nrefusal")
	}
	return host.Result{Whole: json.RawMessage(result)}, nil
}

// outcome runs a guest, and returns all that its caller could see.
func outcome(t testing.TB, g *guests.Guest, req host.Request, from *server) string {
	req.Arguments = json.RawMessage("{}")
	result, err := g.Run(t.Context(), guests.Job{Request: req, Host: from, Limits: limits})
	if err != nil {
		e := fault.From(err, "")
		return fmt.Sprintf("%s: %q, said %q, of %s, may have run: %t", e.Kind, e.Message, e.Said, e.Result, e.MayHaveRun)
	}
	return fmt.Sprintf("json %q, text %q, notes %q, of %s", result.JSON, result.Text, result.Notes, result.Whole)
}

// agree checks that the generic guest interprets a result as the Go SDK does. The module of
// operations is built with that SDK, and forwards any other tool.
func agree(t testing.TB, result string) (interpreted string) {
	t.Helper()
	req := host.Request{Method: host.CallTool, Server: "acme", Name: "get"}
	got, want := outcome(t, loader().Generic(), req, &server{results: []string{result}}), outcome(t, loader().Operations(), req, &server{results: []string{result}})
	if got != want {
		t.Fatalf("for %.2000s\n got %.2000s\nwant %.2000s", result, got, want)
	}
	return got
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func textBlock(text string) string { return `{"type":"text","text":` + quote(text) + `}` }

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func edgeCases() []string {
	var keys, links, texts []string
	for i := range 100 {
		keys = append(keys, fmt.Sprintf(`"k%d":%d`, i*37%100, i))
		links = append(links, fmt.Sprintf(`{"type":"resource_link","uri":"a:%d"}`, i%30))
		texts = append(texts, textBlock(fmt.Sprint(i*3)))
	}
	content := func(blocks ...string) string { return `{"content":[` + strings.Join(blocks, ",") + `]` }
	wide := strings.Join(keys, ",")
	var atBounds []string // on each side of the length at which a name or a failure's content is cut
	for more := range 3 {
		atBounds = append(atBounds, content(textBlock("x"), `{"type":"resource_link","uri":"`+strings.Repeat("u", 199+more)+`"}`)+`}`,
			content(textBlock("no"))+`,"isError":true,"structuredContent":["`+strings.Repeat("x", 1995+more)+`"]}`)
	}
	return append(atBounds,
		"", `{}`, `{"content":null}`, `{"content":7,"isError":true}`, ` { "toolResult" : 1 } `,
		content(textBlock(nested(64)))+`}`, content(textBlock(nested(65)))+`}`, content(textBlock(nested(5000)))+`}`,
		content(textBlock(nested(1000)))+`,"structuredContent": `+strings.Replace(nested(1000), "[", "[ ", 1)+`}`,
		content(textBlock("1"), textBlock("2"))+`,"structuredContent":{"a":1,"b":`+nested(1200)+`,"c":2}}`,
		content(textBlock("{"+wide+"}"))+`}`, content(textBlock("{"+wide+`,"k7":0}`))+`}`,
		content(texts...)+`,"structuredContent":{`+wide+`}}`,
		content(append(links, textBlock("see"))...)+`}`,
		content(textBlock("x"), `{"type":" \u00a0link","uri":"`+strings.Repeat("é", 150)+`"}`, `{"uri":"\u2003"}`)+`}`,
		content(`{"type":"text","text":"\ud83d\ude00 \ud83d \ude00 \ud83d\u0041 \u0000\b\f\/"}`)+`,"isError":true}`,
		content(textBlock(strings.Repeat(`{"a\\":"\"]"},`, 30000)))+`}`, // the memory must grow
	)
}

func TestTheGenericGuestAgreesWithTheSDKAtTheEdges(t *testing.T) {
	for _, result := range edgeCases() {
		agree(t, result)
	}
}

// A writer makes random results, from pieces that are likely to repeat one another.
type writer struct{ *rand.Rand }

func (w writer) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w writer) space() string { return w.oneOf("", "", "", " ", "\n", "\r\n\t") }

func (w writer) several(most int, item func() string) string {
	items := make([]string, w.IntN(most+1))
	for i := range items {
		items[i] = w.space() + item() + w.space()
	}
	return strings.Join(items, ",")
}

// spell quotes text, sometimes with an escape that it does not need.
func (w writer) spell(text string) string {
	quoted := quote(text)
	if w.IntN(8) == 0 && text != "" && 'a' <= text[0] && text[0] <= 'z' {
		return fmt.Sprintf(`"\u%04x%s`, text[0], quoted[2:])
	}
	return quoted
}

func (w writer) words() (text string) {
	for range w.IntN(5) {
		text += w.oneOf("a", "b", `\`, `\\`, `"`, "]}", "{[", "é", "😀", "\n", "\x01", " ", strings.Repeat("x", w.IntN(40)))
	}
	return text
}

func (w writer) value(depth int) string {
	switch w.IntN(3 + 3*min(depth, 1)) {
	case 0:
		return w.oneOf("0", "1", "-0.5e+3", "1.0", "true", "false", "null", "9007199254740993")
	case 1, 2:
		return w.spell(w.words())
	case 3:
		return "[" + w.several(3, func() string { return w.value(depth - 1) }) + "]"
	}
	return "{" + w.several(3, func() string {
		return w.spell(w.oneOf("a", "b", "c", "error", w.words())) + w.space() + ":" + w.value(depth-1)
	}) + "}"
}

// text returns the structured content or a part of it, in another spelling or damaged; or else anything.
func (w writer) text(structured string) string {
	var parts map[string]json.RawMessage
	_ = json.Unmarshal([]byte(structured), &parts)
	text := w.oneOf(structured, structured, string(parts["a"]), string(parts["error"]), w.value(3), w.words())
	var decoded any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	switch err := decoder.Decode(&decoded); w.IntN(6) {
	case 0:
		if again, _ := json.MarshalIndent(decoded, "", " "); err == nil {
			return string(again)
		}
	case 1:
		if content, ok := decoded.(string); ok {
			return content
		}
	case 2:
		at := w.IntN(len(text) + 1)
		return strings.ToValidUTF8(text[:at]+w.oneOf("", ",", "0", `\`, `\u12`, "e", "-", "\t", "\x00")+text[min(len(text), at+w.IntN(2)):], "")
	}
	return w.space() + text + w.space()
}

func (w writer) block(structured string) string {
	text, uri := w.spell("text")+":"+w.spell(w.text(structured)), `"uri":`+w.spell(w.oneOf("a:1", "a:2", "", w.words()))
	switch w.IntN(10) {
	case 0:
		return `{"type":"resource","resource":{` + uri + "," + w.oneOf(text, `"blob":"AA=="`) + "}}"
	case 1:
		return w.oneOf(`{"type":"image","data":"AA=="}`, `{"type":"resource_link",`+uri+"}", "{"+uri+","+text+"}", `{"type":"text","text":7}`, w.value(1))
	}
	return `{"type":` + w.spell("text") + "," + w.space() + text + "}"
}

func (w writer) result() string {
	structured := w.value(3)
	members := []string{w.spell("content") + ":" + w.space() + "[" + w.several(w.IntN(4), func() string { return w.block(structured) }) + "]"}
	for _, member := range []string{w.spell("structuredContent") + ":" + structured, `"isError":` + w.oneOf("true", "false", `"true"`), `"_meta":` + w.value(1)} {
		if w.IntN(2) == 0 {
			members = append(members, member)
		}
	}
	if w.IntN(20) == 0 {
		members = append(members, w.oneOf(`"content":`, `"structuredContent":`)+w.value(1))
	}
	w.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + w.space() + strings.Join(members, ",") + w.space() + "}"
}

func TestTheGenericGuestAgreesWithTheSDKOnRandomResults(t *testing.T) {
	w := writer{rand.New(rand.NewPCG(1, 2))}
	signs := map[string]int{`json "{`: 0, `json "", text "`: 0, `notes ["`: 0, "tool_error": 0, "more block": 0, "the text joins": 0, "has structured content": 0}
	for range 4000 {
		interpreted := agree(t, w.result())
		for sign := range signs {
			signs[sign] += strings.Count(interpreted, sign)
		}
	}
	for sign, count := range signs {
		if count == 0 {
			t.Errorf("no result came to %s", sign)
		}
	}
}

// FuzzGeneric gives both guests any result, and any text as a sole block and beside structured content.
func FuzzGeneric(f *testing.F) {
	w := writer{rand.New(rand.NewPCG(3, 4))}
	for range 30 {
		f.Add(w.result(), w.value(3))
	}
	agree(f, "{}") // compiles the guests, which on a busy machine takes longer than the ten seconds that an input may
	f.Fuzz(func(t *testing.T, result, text string) {
		if json.Valid([]byte(result)) && strings.HasPrefix(strings.TrimSpace(result), "{") {
			agree(t, result)
			agree(t, `{"content":[`+textBlock(text)+`],"structuredContent":`+result+`}`)
		}
		agree(t, `{"content":[`+textBlock(text)+`]}`)
	})
}

func TestAResourceIsItsText(t *testing.T) {
	const binary = `[{"uri":"a:1","text":"x\ny"},{"uri":"a:2","blob":"AA=="}]`
	for result, want := range map[string]string{
		`{"contents":[{"uri":"a:1","text":"[1]\n"}]}`:                      `json "", text "[1]\n", notes []`,
		`{"contents":[{"uri":"a:1","text":"x"},{"uri":"a:2","text":"y"}]}`: `json "", text "x\ny", notes ["(the text joins 2 resources: a:1, a:2; for`,
		`{"contents":` + binary + `}`:                                      fmt.Sprintf("json %q", binary),
		`{}`:                                                               `json "", text "", notes []`,
	} {
		got := outcome(t, loader().Generic(), host.Request{Method: host.ReadResource, Server: "acme", Name: "a:1"}, &server{results: []string{result}})
		if !strings.HasPrefix(got, want) || !strings.HasSuffix(got, result) {
			t.Errorf("%s: got %s", result, got)
		}
	}
}

func TestOnlyNotionsReadsAreRetried(t *testing.T) {
	limited := func(seconds string) string {
		return `{"isError":true,"structuredContent":{"error":{"code":"rate_limited","retry_after_seconds":` + seconds + `}}}`
	}
	const fine = `{"content":[]}`
	for _, tc := range []struct {
		integration, tool string
		results           []string
		calls             int
		wait              time.Duration
	}{
		{"notion", "notion-search", []string{limited("0.03"), limited("2E-2"), fine}, 3, 50 * time.Millisecond},
		{"notion", "notion-fetch", []string{limited("-1")}, 4, 0},
		{"notion", "read", []string{limited("0"), fine}, 2, 0},
		{"notion", "write", []string{limited("0"), fine}, 1, 0},
		{"notion", "notion-search", []string{limited("30.5"), fine}, 1, 0},
		{"notion", "notion-search", []string{limited("1e999"), fine}, 1, 0},
		{"notion", "notion-search", []string{strings.Replace(limited("0"), "true", "false", 1), fine}, 1, 0},
		{"acme", "notion-search", []string{limited("0"), fine}, 1, 0},
	} {
		from, began := &server{results: tc.results}, time.Now()
		got := outcome(t, loader().Generic(), host.Request{Method: host.CallTool, Server: tc.integration, Name: tc.tool}, from)
		if from.calls != tc.calls || time.Since(began) < tc.wait {
			t.Errorf("%+v: %d calls in %s gave %s", tc, from.calls, time.Since(began), got)
		}
	}
}

func BenchmarkGeneric(b *testing.B) {
	const row = `{"id":90071992547,"title":"Fix the \"login\" page","labels":["bug","web"],"done":false},`
	rows := `{"rows":[` + strings.Repeat(row, 1<<20/len(row)) + `null]}`
	for _, tc := range []struct{ name, result string }{
		{"structured", `{"content":[],"structuredContent":` + rows + `}`},
		{"both", `{"content":[` + textBlock(rows) + `],"structuredContent":` + rows + `}`},
		{"JSON in text", `{"content":[` + textBlock(rows) + `]}`},
		{"other text", `{"content":[` + textBlock("x"+rows) + `]}`},
		{"small", `{"content":[` + textBlock("fine") + `]}`},
	} {
		b.Run(tc.name, func(b *testing.B) {
			job := guests.Job{Request: host.Request{Method: host.CallTool, Server: "acme", Name: "get", Arguments: []byte("{}")}, Host: &server{results: []string{tc.result}}, Limits: limits}
			for b.Loop() {
				if _, err := loader().Generic().Run(b.Context(), job); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
