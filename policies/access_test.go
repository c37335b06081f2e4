package policies

import "testing"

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
		held, wanted := Access{Servers: map[string][]string{"a": {tc.held}}}, Permission{Server: "a", Pattern: tc.wanted}
		if covers, overlaps := Covers(held, wanted), Overlaps(held, wanted); covers != tc.covers || overlaps != tc.overlaps {
			t.Errorf("%+v: got %v, %v", tc, covers, overlaps)
		}
	}
}
