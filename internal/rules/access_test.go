package rules

import (
	"testing"

	"github.com/mcprt/mcprt/policies"
)

func TestPatternsAreComparedCautiously(t *testing.T) {
	for _, tc := range []struct {
		held, wanted     string
		covers, overlaps bool
	}{
		{"*", "list_*", true, true},
		{"list_*", "list_issue?", true, true},
		{"list_?", "list_*", false, true},
		{"list_issues", "list_*", false, true},
		{"*_issues", "list_issues", true, true},
		{"*_issues", "list_teams", false, false},
		{"get_*", "list_*", false, false},
	} {
		held, wanted := policies.Access{Servers: map[string][]string{"a": {tc.held}}}, Permission{Server: "a", Pattern: tc.wanted}
		if covers, overlaps := Covers(held, wanted), Overlaps(held, wanted); covers != tc.covers || overlaps != tc.overlaps {
			t.Errorf("%+v: got %v, %v", tc, covers, overlaps)
		}
	}
}

func TestRevokingLeavesTheLesserOfBeforeAndUngranted(t *testing.T) {
	own := func(patterns ...string) map[string][]string {
		return map[string][]string{"a": append([]string{}, patterns...)}
	}
	// may lists what a guest that stands in for "echo" can do.
	may := func(grant policies.Access) (can [5]bool) {
		r := Rights{Integration: "a", Called: "echo", Granted: grant}
		for i, tool := range []string{"echo", "write", "delete"} {
			can[i] = r.CheckTool("a", tool) == nil && r.CheckEffect("a", tool, tool == "delete", func() bool { return true }) == nil
		}
		can[3], can[4] = r.CheckResource("a", "docs://x") == nil, r.CheckResource("a", "keys://x") == nil
		return can
	}
	ungranted := may(policies.Access{})
	if ungranted != [5]bool{true, false, false, true, true} {
		t.Fatalf("with no grant, it may %v", ungranted)
	}
	for _, tools := range []map[string][]string{nil, own(), own("*"), own("delete"), own("echo", "write")} {
		for _, ownTools := range [][]string{nil, {}, {"*"}, {"echo"}, {"delete"}} {
			for _, resources := range []map[string][]string{nil, own("docs://*")} {
				grant := policies.Access{Servers: tools, Resources: resources, OwnTools: ownTools}
				before, after := may(grant), may(Revoked(grant, "a"))
				for i := range after {
					if after[i] && (!before[i] || !ungranted[i]) || after[0] != before[0] {
						t.Errorf("%+v allowed %v, and once revoked %v", grant, before, after)
					}
				}
			}
		}
	}
}
