package instructions

import (
	"strings"
	"testing"
)

func TestLongTextsShareWhatShortTextsLeave(t *testing.T) {
	all := []Of{{"a", strings.Repeat("X", 500)}, {"silent", ""}, {"b", "ZZ"}, {"c", strings.Repeat("Ü", 500)}}
	got := Quote(all, 102, strings.TrimSpace)
	if strings.Count(got, "X") != 50 || strings.Count(got, "Ü") != 50 || !strings.Contains(got, "> ZZ\n") || strings.Contains(got, "silent") {
		t.Errorf("got %s", got)
	}
}

func TestNoLineEndEscapesTheQuotation(t *testing.T) {
	if got := Prefixed("a\rb\u2028c\u0085d\n\ne\x1b[2J", ">"); got != "> a\n> b\n> c\n> d\n> e\\u001b[2J" {
		t.Errorf("got %q", got)
	}
}
