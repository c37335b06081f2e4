package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guard/target"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

type (
	cond     = policies.Condition
	requires = map[string]cond
	sets     = map[string]any
)

func list(texts ...string) []string { return texts }

// filterOf returns a filter whose rules are about every tool.
func filterOf(all ...policies.Rule) Filter {
	for i := range all {
		all[i].Tools = list("*")
	}
	return Filter{Guard: policies.Guard{Rules: all}}
}

func judge(arguments string, filters ...Filter) Verdict {
	return Filters(filters).Compile("s", target.Disk).Judge("t", []byte(arguments))
}

func expectCalls(t *testing.T, space target.Space, rule policies.Rule, pass, fail []string) {
	t.Helper()
	fs := Filters{filterOf(rule)}.Compile("s", space)
	for i, arguments := range slices.Concat(pass, fail) {
		if denial := fs.Judge("t", []byte(arguments)).Denial; (denial == nil) != (i < len(pass)) {
			t.Errorf("%s: denial = %v", arguments, denial)
		}
	}
}

func expectValues(t *testing.T, space target.Space, c cond, pass, fail []string) {
	t.Helper()
	calls := func(values []string) (all []string) {
		for _, value := range values {
			all = append(all, `{"v":`+value+`}`)
		}
		return all
	}
	expectCalls(t, space, policies.Rule{Require: requires{"v": c}}, calls(pass), append(calls(fail), calls(list("null", "[]", "{}", "[null]"))...))
}

func expectTexts(t *testing.T, space target.Space, c cond, pass, fail []string) {
	t.Helper()
	quoted := func(texts []string) (all []string) {
		for _, text := range texts {
			all = append(all, string(rawjson.String(text)))
		}
		return all
	}
	expectValues(t, space, c, quoted(pass), append(quoted(fail), `""`, "5", "true"))
}

func TestValuesAreComparedExactly(t *testing.T) {
	expectValues(t, target.Disk, cond{OneOf: []any{"main", 5, true, int64(9007199254740993)}},
		list(`"main"`, `"m\u0061in"`, "5", "5.0", "0.5e1", "true", `[5,"main"]`, "9007199254740993"),
		list(`"5"`, `"true"`, `"Main"`, `"main\n"`, "false", "-5", `[5,6]`, `[[5]]`, "9007199254740992"))
	expectValues(t, target.Disk, cond{Min: "0", Max: "100"},
		list("0", "-0", "100", "1e2", "99.999999999999999999999", "1e-999999999"),
		list(`"5"`, "100.00000000000000000001", "-1e-999999999", "1e999999999", "1e99999999999999999999", "true", "[1,101]", "["+strings.Repeat("1,", maxMembers)+"1]"))
	expectTexts(t, target.Disk, cond{Matches: list("release/*", "v?", "ab*ba")},
		list("release/1.2", "v1", "abba"), list("release/1\n", "release/1\u2028x", "xrelease/1", "v12", "aba"))
	expectValues(t, target.Disk, cond{Matches: list("a*"), OneOf: []any{"ab", "b"}}, list(`"ab"`), list(`"b"`, `"ac"`))
}

func TestNumbersCompareAsFractionsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	generate := func() (number, *big.Rat) {
		text := pick("", "-") + pick("0", "1", "10", "15", "100") + pick("", ".0", ".5", ".015", ".10") + pick("", "e1", "E-1", "e+02", "e-3")
		n, _ := parseNumber(text)
		exact, _ := new(big.Rat).SetString(text)
		return n, exact
	}
	for range 5000 {
		a, exactA := generate()
		b, exactB := generate()
		if want := exactA.Cmp(exactB); a.compare(&b) != want || (a == b) != (want == 0) {
			t.Fatalf("%v and %v compare as %d", exactA, exactB, a.compare(&b))
		}
	}
}

func TestUnderWithoutADisk(t *testing.T) {
	expectTexts(t, target.Remote, cond{Under: list("docs")}, list("docs", "docs/a.md", "./docs/a b.md", "docs/why?.md"),
		list("/docs/a", "docs2/a", "docs/../a", "docs/..?x", "docs/..#", "docs/..;/a", "a/docs"))
	expectTexts(t, target.Remote, cond{Under: list(".")}, list("a", "a/b:c"), list("~/a", "$HOME/a", "file:///a", `C:\a`, "C:a", "/a", `"/a"`, "%2fa"))
	expectTexts(t, target.Remote, cond{Under: list(`C:\out`)}, list(`C:\out\a.txt`, "c:/out/a"),
		list(`D:\out\a`, `C:\out2`, `C:\out\..\a`, `C:\out\a:stream`, `C:\out\NUL.txt`, `C:\out\a.\b`, `\\?\C:\out\a`, "C:out"))
	expectTexts(t, target.REST, cond{Under: list("/invoices")}, list("/invoices", "invoices/42", "/invoices?next=../a b"),
		list("/invoices2", "/invoices/%2E%2E/users", "//invoices", "/users?/invoices", "https://a.example/invoices"))
}

func TestHostsAreParsed(t *testing.T) {
	expectTexts(t, target.Remote, cond{Hosts: list("a.example", "*.b.example", "c.example:8080", "d.example:*", "bücher.example", "192.0.2.1", "[2001:db8::1]", "ss.example", "xn--zca.example")},
		list("https://a.example", "HTTP://A.Example:80/x?y=@z#w", "https://a.example./100%", "https://x.y.b.example/", "http://c.example:8080", "http://d.example:9",
			"https://bücher.example/ä", "https://xn--bcher-kva.example", "http://192.0.2.1/", "http://[2001:db8:0::1]/", "ada@a.example"),
		list("https://a.example@e.example", "https://e.example@a.example", `https://a.example\@e.example`, `https://a.example\.e.example`, "https://a.example.e.example",
			"https://xa.example", "https://x.a.example", "https://b.example", "https://xb.example", "https://.b.example", "https://e.example#.b.example", "https://e.example/a.example",
			"https://a.example:8443", "https://a.example:80", "http://a.example:080", "http://c.example", "https://a.example..", "ftp://a.example", "//a.example", "a.example",
			"https:a.example", "https:///a.example", " https://a.example", "https://a.example/ https://e.example", "https://a.exam\tple", "https://%61.example", "https://ａ.example",
			"https://a。example", "https://ß.example", "http://0xc0.0.2.1", "http://3221225985", "http://192.0.513", "e.example/@a.example", "e.example?@a.example"))
}

func TestMailAddressesAreParsed(t *testing.T) {
	expectTexts(t, target.Remote, cond{Domains: list("a.example", "*.b.example")},
		list("ada@a.example", "Ada.O'Neil+x@A.EXAMPLE", "Ada <ada@a.example>", `"Neil, Ada" <ada@a.example>`, "Zoë <z@a.example>", "x@a.example, y@m.b.example", "https://a.example/x"),
		list("x@e.example", "x@m.a.example", "x@b.example", "x@a.example.e.example", "x@a.example, y@e.example", "x@a.example; y@a.example", "x@a.example y@e.example",
			"x@a.example <y@e.example>", `"y@e.example" <x@a.example>`, `"y@e.example"@a.example`, `"x"@a.example`, "y@e.example@a.example", "x@a.example (y@e.example)",
			"x@a.example\nBcc: y@e.example", "team: x@a.example;", "y%e.example@a.example", "e.example!y@a.example", "<@e.example:x@a.example>", "x@a.example/e.example",
			"=?utf-8?q?y=40e.example=00?=@a.example", "x@a.example, root", "a.example", "|x@a.example", "-oX@a.example", "https://a.example/,y@e.example", "https://a.example/y%40e.example"))
}

func TestNestedAndOptionalArguments(t *testing.T) {
	one := []any{1}
	expectCalls(t, target.Disk, policies.Rule{Require: requires{"body.to": {OneOf: one}, "body.cc": {OneOf: one, Optional: true}}},
		list(`{"body":{"to":1}}`, `{"body":{"to":1,"cc":[]},"to":2}`, `{"body":[{"to":1,"cc":null},{"to":[1,1],"cc":1}]}`),
		list(`{}`, `[]`, `{"body.to":1}`, `{"body":"{\"to\":1}"}`, `{"body":[{"to":1},{}]}`, `{"body":[{"to":1},2]}`, `{"body":{"to":1,"cc":2}}`,
			`{"body":{"to":1,"CC":2}}`, `{"body":{"to":1,"to":1}}`, `{"body":{"to":1},"Body":{"to":2}}`, `{"body":{"to":1},"body.cc":2}`, `{"body":{"to":1,"cc[]":2}}`))
	expectCalls(t, target.Disk, policies.Rule{Require: requires{"body.cc": {OneOf: one, Optional: true}}}, list(`{}`, `{"body":{}}`), list(`{"body":"cc=2"}`))
	expectCalls(t, target.Disk, policies.Rule{Require: requires{`a\.b`: {OneOf: one}}}, list(`{"a.b":1}`), list(`{"a":{"b":1}}`))
	expectCalls(t, target.Disk, policies.Rule{Set: sets{"task": 1}}, list(`{"t\u0061sk":2}`), list(`{"Task":2}`, `{"taſk":2}`, "{\"tas\u212a\":2}", `{"task":1,"task":2}`))
}

func TestSetChangesNoOtherByte(t *testing.T) {
	f := filterOf(policies.Rule{Require: requires{"e": {OneOf: []any{"<x>"}}}}, policies.Rule{Set: sets{"e": "<x>"}})
	for given, want := range map[string]string{
		`{}`:    `{"e":"<x>"}`,
		` { } `: ` { "e":"<x>"} `,
		`{"z": 9007199254740993, "\u0061":{"e":1.10}}`: `{"z": 9007199254740993, "\u0061":{"e":1.10},"e":"<x>"}`,
		`{"e" : {"a":[1]} , "b":1e2}`:                  `{"e" : "<x>" , "b":1e2}`,
	} {
		if got := judge(given, f); got.Denial != nil || string(got.Arguments) != want {
			t.Errorf("%s became %s, %v", given, got.Arguments, got.Denial)
		}
	}
}

func TestDenyBeatsConfirmAndNoFixedValueIsQuoted(t *testing.T) {
	f := filterOf(policies.Rule{Require: requires{"a": {Max: "1"}}, Otherwise: "confirm"}, policies.Rule{Name: "small", Require: requires{"b": {Max: "1"}}})
	if got := judge(`{"a":2,"b":1}`, f); got.Denial != nil || len(got.Reasons) != 1 || got.Reasons[0].Rule != "rule 1 of s" {
		t.Errorf("got %+v", got)
	}
	if got := judge(`{"a":2,"b":2}`, f).Denial; !errors.Is(got, fault.Denied) || fault.From(got, "").Rule != `rule 2 of s ("small")` {
		t.Errorf("got %v", got)
	}
	hidden := filterOf(policies.Rule{Set: sets{"k": "hidden"}, Require: requires{"k": {OneOf: []any{"hidden2"}}}})
	if got := judge(`{}`, hidden).Denial; got == nil || strings.Contains(got.Error(), "hidden") {
		t.Errorf("got %v", got)
	}
}

func TestOnlyTheUsersRulesVouchOrFixFirst(t *testing.T) {
	ofProject := func(r policies.Rule) Filter { f := filterOf(r); f.OnlyTightens = true; return f }
	to := policies.Rule{Require: requires{"to": {Max: "1", Optional: true}}, Destination: true, Otherwise: "confirm"}
	cc := policies.Rule{Require: requires{"cc": {Max: "1", Optional: true}}, Destination: true, Otherwise: "confirm"}
	fixed := policies.Rule{Set: sets{"to": 1}, Destination: true}
	for i, tc := range []struct {
		got  Verdict
		want string
	}{
		{judge(`{"to":1}`, filterOf(to, cc)), "rule 1 of s"},
		{judge(`{"to":1,"cc":2}`, filterOf(to, cc)), ""},
		{judge(`{}`, filterOf(to)), ""},
		{judge(`{}`, filterOf(fixed)), "rule 1 of s"},
		{judge(`{}`, filterOf(policies.Rule{Set: sets{"to": 2}}, fixed)), ""},
		{judge(`{"to":1}`, ofProject(to)), ""},
		{judge(`{"to":1}`, filterOf(to), ofProject(policies.Rule{Set: sets{"bcc": 2}})), ""},
	} {
		if tc.got.Denial != nil || tc.got.Destination != tc.want {
			t.Errorf("%d: got %+v", i, tc.got)
		}
	}
	fs := Filters{ofProject(policies.Rule{Set: sets{"to": 2, "To": 3}}), filterOf(fixed)}
	if got := fs.Judge("t", []byte(`{}`)); string(got.Arguments) != `{"to":1}` || !slices.Equal(fs.Fixed("t"), list("to")) {
		t.Errorf("got %s and %v", got.Arguments, fs.Fixed("t"))
	}
}

// FuzzJudge holds a call that passes to what encoding/json, which ignores the case of keys, reads in it.
func FuzzJudge(f *testing.F) {
	f.Add(`{"p":"/out/a","u":"https://a.example/","m":"A <a@a.example>","n":1e1,"e":[{"e":2}]}`)
	f.Add(`{"P":"/etc","p":"/out/%2e","E":1}`)
	fs := Filters{filterOf(policies.Rule{Set: sets{"e": "x"}, Require: requires{
		"p": {Under: list("/out")}, "u": {Hosts: list("a.example"), Optional: true}, "m": {Domains: list("a.example"), Optional: true}, "n": {Max: "10", Optional: true},
	}})}.Compile("s", target.Remote)
	f.Fuzz(func(t *testing.T, arguments string) {
		verdict := fs.Judge("t", []byte(arguments))
		if verdict.Denial != nil {
			return
		}
		var got struct{ P, E, N any }
		_ = json.Unmarshal(verdict.Arguments, &got) // a number may be beyond a float
		text, isText := got.P.(string)
		if n, _ := got.N.(float64); got.E != "x" || got.P == nil || n > 10 || isText && !strings.HasPrefix(path.Clean(text)+"/", "/out/") {
			t.Errorf("%s passed as %s", arguments, verdict.Arguments)
		}
	})
}

func BenchmarkJudge(b *testing.B) {
	dir := b.TempDir()
	arguments := fmt.Appendf(nil, `{"path":%q,"n":5,"branch":"release/1","url":"https://a.example/x","to":"ada@a.example"}`, filepath.Join(dir, "a.txt"))
	values := []requires{{"n": {Min: "0", Max: "100"}}, {"branch": {Matches: list("release/*")}}, {"branch": {OneOf: []any{"main", "release/1"}}}}
	paths := []requires{{"path": {Under: list(dir)}}}
	all := slices.Concat(values, paths, []requires{{"url": {Hosts: list("a.example")}}, {"to": {Domains: list("a.example")}}})
	for _, tc := range []struct {
		name  string
		tools int
		kinds []requires
	}{{"100 tools", 100, values}, {"one tool, values", 1, values}, {"one tool, paths", 1, paths}, {"one tool, every kind", 1, all}} {
		var f Filter
		for i := range 100 {
			f.Guard.Rules = append(f.Guard.Rules, policies.Rule{Tools: list(fmt.Sprint("t", i%tc.tools)), Require: tc.kinds[i%len(tc.kinds)]})
		}
		fs := Filters{f}.Compile("s", target.Disk)
		b.Run(tc.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if verdict := fs.Judge("t0", arguments); verdict.Denial != nil || !verdict.Applies {
					b.Fatal(verdict)
				}
			}
		})
	}
}

func TestAQueryInARESTPathCannotPassARuleOnTheQuery(t *testing.T) {
	fs := Filters{{Guard: policies.Guard{Rules: []policies.Rule{
		{Tools: list("get"), Require: requires{"query.mode": {OneOf: []any{"safe"}, Optional: true}}},
		{Tools: list("put"), Set: map[string]any{"query": map[string]any{"owner": "acme"}}},
	}}}}.Compile("api", target.REST)
	for call, passes := range map[string]bool{
		`get {"path":"/a"}`:                                           true,
		`get {"path":"/a?page=2"}`:                                    true,
		`get {"path":"/a?mode=all","query":{"mode":"safe"}}`:          true,
		`get {"path":"/a?mode=all"}`:                                  false,
		`get {"path":"/a?mode=all","query":{"mode":null}}`:            false,
		`get {"path":"/a?mode=all","query":{"mode":[]}}`:              false,
		`get {"path":"/a?page=2&%4Dode=all","query":{"mode":"safe"}}`: false,
		`get {"path":"/a?mode[]=all","query":{"mode":"safe"}}`:        false,
		`put {"path":"/a?owner=eve"}`:                                 true,
		`put {"path":"/a?Owner=eve"}`:                                 false,
	} {
		tool, arguments, _ := strings.Cut(call, " ")
		if denial := fs.Judge(tool, []byte(arguments)).Denial; (denial == nil) != passes {
			t.Errorf("%s: %v", call, denial)
		}
	}
}
