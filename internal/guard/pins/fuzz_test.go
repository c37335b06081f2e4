package pins

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// FuzzChange checks that a pin tells two definitions apart, and that a person is shown
// the change with nothing invisible, and no line that could pass for a heading.
func FuzzChange(f *testing.F) {
	f.Add(`{"name":"t","description":"a\nb","n":1}`, `{"description":"a\n\u202eb", "name":"t","n":"1"}`)
	f.Add(`{"name":"t","a":{"b":["/home/ada/x","localhost:80"]}}`, `{"name":"t","a":1,"a":{"b":[]}}`)
	f.Fuzz(func(t *testing.T, before, after string) {
		var values [2]map[string]any
		for i, text := range []string{before, after} {
			if !rawjson.Valid([]byte(text)) || json.Unmarshal([]byte(text), &values[i]) != nil || values[i] == nil {
				return
			}
			if masked := newMask(nil, "/home/ada").define([]byte(text)).Text; !json.Valid([]byte(masked)) {
				t.Errorf("%s is pinned as %s", text, masked)
			}
		}
		if reflect.DeepEqual(values[0], values[1]) {
			return
		}
		a, b := canonical([]byte(before)), canonical([]byte(after))
		_, shown, _ := strings.Cut(Change{Kind: Changed, Tool: "t", Before: a, After: b}.Text(), "\n")
		if digestOf(a).matches(digestOf(b)) || shown == "" {
			t.Errorf("%s to %s is not shown as a change", before, after)
		}
		for line := range strings.Lines(shown) {
			if !strings.HasPrefix(line, "  ") || strings.ContainsFunc(line, func(c rune) bool {
				return c != '\n' && c != '\t' && unicode.In(c, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
			}) {
				t.Errorf("%s to %s has the line %q", before, after, line)
			}
		}
	})
}
