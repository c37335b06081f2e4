package main

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/mcprt/mcprt/internal/audit"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 12, 31, 10, 30, 0, 0, time.FixedZone("", 2*3600)) // a Thursday
	for want, texts := range map[string]string{
		"2026-12-31 00:00:00 day": "today|Thursday|dec 31",
		"2026-12-30 00:00:00 day": " Yesterday |wed|2026-12-30|2026/12/30|30 December|Dec 30, 2026",
		"2026-12-28 00:00:00 day": "monday|last monday",
		"2026-12-26 00:00:00 day": "sat",
		"2026-12-24 00:00:00 day": "last thursday",
		"2024-02-29 00:00:00 day": "feb 29",
		"2026-12-30 10:30:00":     "24h|1d|a day ago|24 hours ago|1440 min|23h60m",
		"2026-12-28 10:30:00":     "3d|3 days ago|3days",
		"2026-12-24 10:30:00":     "1w|last week|1 week ago",
		"2026-12-31 10:29:55":     "5s|5 s|5 seconds ago",
		"2026-12-31 14:00:00":     "14:00|2pm|2:00 PM|today 14:00:00",
		"2026-12-26 09:05:00":     "sat 9:05",
		"2026-12-30 14:00:00":     "2026-12-30 14:00|2026-12-30T14:00|yesterday at 2 pm|dec 30 14:00|2026-12-30T12:00:00Z|2026-12-30 13:00:00+01:00",
		"refused":                 "|0|0d|-1h|3|soon|25:00|2026-02-30|12/11/2026|mo|someday 14:00|3 parsecs ago|99999999999d",
	} {
		for text := range strings.SplitSeq(texts, "|") {
			p, ok := parsePeriod(text, now)
			got := p.start.Format(time.DateTime)
			if !ok {
				got = "refused"
			} else if p.end.Sub(p.start) == 24*time.Hour {
				got += " day"
			}
			if got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestADayIsWholeWhenTheClocksChange(t *testing.T) {
	for _, tc := range [][3]string{{"Europe/Berlin", "2025-10-26", "25h0m0s"}, {"America/Santiago", "2025-09-07", "23h0m0s"}, {"America/Santiago", "2025-09-06", "24h0m0s"}} {
		zone, err := time.LoadLocation(tc[0])
		if err != nil {
			t.Fatal(err)
		}
		if p, _ := parsePeriod(tc[1], time.Now().In(zone)); p.start.Format(time.DateOnly) != tc[1] || p.end.Sub(p.start).String() != tc[2] {
			t.Errorf("%v: from %v to %v", tc, p.start, p.end)
		}
	}
}

func TestALongIdentityKeepsTheTableAligned(t *testing.T) {
	var out strings.Builder
	table := auditTable{out: &out}
	for _, identity := range []string{"ann", "user:k3v9qa2xbd ada.lovelace@acme.example"} {
		table.add(audit.Entry{Identity: identity, Integration: "notes", Server: "notes", Action: "call", Tool: "get"})
	}
	table.flush()
	lines := strings.Split(out.String(), "\n")
	if at := strings.Index(lines[0], "REQUEST"); len(lines) != 4 || strings.Index(lines[1], "call") != at || strings.Index(lines[2], "call") != at {
		t.Errorf("got:\n%s", &out)
	}
}

func TestALongTreeIsPrintedInParts(t *testing.T) {
	var out strings.Builder
	tree := auditTree{out: &out}
	const entries = 5000
	for range entries {
		tree.add(audit.Entry{Session: "long", Parent: "1", Action: "call", Server: "a", Tool: "b", Arguments: `"` + strings.Repeat("x", 4000) + `"`})
		if held := len(tree.groups); held > 0 && len(tree.sessions[0].children[0].children)*4000 > maxTreeSize {
			t.Fatal("the tree holds too much")
		}
	}
	tree.flush()
	if calls, parts := strings.Count(out.String(), "call a.b"), strings.Count(out.String(), "script - (continued)"); calls != entries || parts != 2 {
		t.Errorf("%d calls, and %d continuations", calls, parts)
	}
}
