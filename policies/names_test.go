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

func TestShorteningLetsNoDeniedNameSlip(t *testing.T) {
	server, tool := strings.Repeat("s", 60), "issue_delete"
	for _, pattern := range []string{server + "__*", "*_delete", ModelName(server, tool)} {
		deny, allow := Restrictions{{Deny: []string{pattern}}}, Restrictions{{Allow: []string{pattern}}}
		if deny.Allow(server, tool) || deny.CheckTool(server, tool, true) == nil || deny.CheckResources(server) == nil {
			t.Errorf("%s does not deny it", pattern)
		}
		if !allow.Reach(server) || !allow.Allow(server, tool) {
			t.Errorf("%s does not allow it", pattern)
		}
	}
}
