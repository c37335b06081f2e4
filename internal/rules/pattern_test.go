package rules

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// The grammar of patterns, written a second time.
const setCharacter = `(\\.|[^\\\]-])`

var (
	grammarTerm  = regexp.MustCompile(`(?s)^(?:\[((?:` + setCharacter + `(?:-` + setCharacter + `)?)+)\]|\\.|[^\\\[])`)
	grammarRange = regexp.MustCompile(`(?s)` + setCharacter + `(?:-` + setCharacter + `)?`)
)

// asRegexp translates a pattern, or returns nil if it is not well formed.
func asRegexp(pattern string) *regexp.Regexp {
	last := func(text string) rune { r, _ := utf8.DecodeLastRuneInString(text); return r }
	var expr strings.Builder
	for pattern != "" {
		negated := strings.HasPrefix(pattern, "[!") || strings.HasPrefix(pattern, "[^")
		if negated {
			pattern = "[" + pattern[2:]
		}
		term := grammarTerm.FindStringSubmatch(pattern)
		switch {
		case term == nil:
			return nil
		case term[0] == "*":
			expr.WriteString(".*")
		case term[0] == "?":
			expr.WriteString(".")
		case term[1] == "":
			fmt.Fprintf(&expr, `\x{%x}`, last(term[0]))
		default:
			expr.WriteString(map[bool]string{false: "[", true: "[^"}[negated] + `\x{D800}`) // which no text holds
			for _, span := range grammarRange.FindAllStringSubmatch(term[1], -1) {
				if low, high := last(span[1]), last(span[0]); low <= high {
					fmt.Fprintf(&expr, `\x{%x}-\x{%x}`, low, high)
				}
			}
			expr.WriteString("]")
		}
		pattern = pattern[len(term[0]):]
	}
	return regexp.MustCompile(`(?s)^` + expr.String() + `$`)
}

func FuzzMatch(f *testing.F) {
	for _, seed := range [][2]string{
		{"list_*", "list_issues"}, {"*a*b?", "xaab/bc"}, {"[!a-c]x", "dx"}, {"[^a]", "a"}, {`\*\[`, "*["}, {"a[_./]b", "a/b"},
		{"[", "["}, {"[]", ""}, {"[!]", "!"}, {"[a-]", "a"}, {"[z-a]", "m"}, {`a\`, "a"}, {"x*[", "y"}, {"", ""},
		{"[+-/]", "."}, {"[.-9]", "/"}, {"[/-9]", "!"}, {"a/b", "a\x00b"}, {"[[!]", "!"}, {"*[!é]", "é"}, {"*??", "€"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got := Match([]string{pattern}, name)
		if !utf8.ValidString(pattern) || !utf8.ValidString(name) {
			return // neither JSON nor TOML can hold it
		}
		want := asRegexp(pattern)
		if ValidPattern(pattern) != (want != nil) {
			t.Fatalf("ValidPattern(%q) = %v", pattern, want == nil)
		}
		if got != (want != nil && want.MatchString(name)) {
			t.Errorf("Match(%q, %q) = %v", pattern, name, got)
		}
		if own := []string{Literal(name)}; !Match(own, name) || Match(own, pattern) != (pattern == name) {
			t.Errorf("%q does not stand for %q alone", own, name)
		}
	})
}
