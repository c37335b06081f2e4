package pasted

import (
	"strings"
	"testing"
)

func TestLineHint(t *testing.T) {
	for line, want := range map[string]string{
		`a = “b”`:              "“ (U+201C) is a curly quote",
		`a = "b”`:              "” (U+201D) is a curly quote",
		"a =\u00A0\"b\"":       "no-break",
		"```toml":              "Markdown",
		`a = "“b”" 'c…' # d—e`: "otherwise",
		`é = b`:                "otherwise",
	} {
		if got := LineHint([]byte("“\r\n"+line+"\r\n“"), 2, "otherwise"); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
