package policies

import (
	"strings"
	"testing"
)

func TestModelName(t *testing.T) {
	for want, parts := range map[string][2]string{
		"notes__list_meetings":  {"notes", "list_meetings"},
		"notion__notion-search": {"notion", "notion-search"},
		"mcp_1pass__get_item":   {"1pass_", "__Get / Item!"},
		// The digests are those of sha256sum.
		"notes__mcp_1b6b1a6f8931":                             {"notes", "検索"},
		"notes__" + strings.Repeat("x", 57):                   {"notes", strings.Repeat("x", 57)},
		"notes__" + strings.Repeat("x", 44) + "_d9d0de422a82": {"notes", strings.Repeat("x", 58)},
	} {
		if got := ModelName(parts[0], parts[1]); got != want {
			t.Errorf("%q: got %s, want %s", parts, got, want)
		}
	}
}
