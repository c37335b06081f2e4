package script

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// The messages and positions are those that the engine gives.
func TestAPastedCharacterIsNamed(t *testing.T) {
	const character, unclosed = "unexpected character", "unexpected end of string"
	for _, tc := range []struct{ source, message, position, want string }{
		{"return “a”", character, "1:28", `“ (U+201C) is a curly quote; write " in its place`},
		{"\uFEFFreturn ‘a’", character, "1:31", `‘ (U+2018) is a curly quote; write ' in its place`},
		{"1;\r\nf(\"é“\", 1 – 2)", character, "2:14", `– (U+2013) is a dash; write - in its place`},
		{"1;\n\u00a0\u00a0x=\u00a0…", character, "2:9", `… (U+2026) is an ellipsis; write ... in its place`},
		{"1;\nx = {a：1}", character, "2:7", `： (U+FF1A) is a full-width character; write : in its place`},
		{"1;\nlet ab\u200b = 1", character, "2:7", `the line has an invisible character, U+200B, after "let ab"; delete it`},
		{"1;\n\u200bx", character, "2:1", `the line starts with an invisible character, U+200B; delete it`},
		{"1;\nx = 2 × 3", character, "2:7", `× (U+00D7) may stand only in a string or a comment`},
		{"1;\nx = \"it’s”;", unclosed, "2:5", `” (U+201D) is a curly quote; write " in its place`},
		{"1;\nx = \"it’s;", unclosed, "2:5", ``},
		{"1;\neval('“')", character, "2:1", ``},
	} {
		r := &run{Job: Job{Source: tc.source}}
		if got := r.advice(report{Message: "SyntaxError: " + tc.message, Stack: "    at <input>:" + tc.position + "\n"}); got != tc.want {
			t.Errorf("%q: got %q, want %q", tc.source, got, tc.want)
		}
	}
}

// FuzzSyntaxAdvice checks that no position, which a script can forge, gives a hint
// that is more than a short line of text.
func FuzzSyntaxAdvice(f *testing.F) {
	for _, position := range []string{"1:21", "1:1", "2:2", "2:-1", "0:0", "2:99", "2:5"} {
		f.Add("“a”\n\u202e\x1b\u200b", position)
	}
	f.Fuzz(func(t *testing.T, source, position string) {
		for _, message := range []string{"unexpected character", "unexpected end of string"} {
			r := &run{Job: Job{Source: source}}
			got := r.advice(report{Message: "SyntaxError: " + message, Stack: "at <input>:" + position})
			if !utf8.ValidString(got) || len(got) > 300 || strings.ContainsAny(got, "\n\x1b\u202e") {
				t.Errorf("got %q", got)
			}
		}
	})
}
