package rank

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestBest(t *testing.T) {
	tools := []Tool{
		{"linear", "list_issue_labels", "List the labels of a team.", "", ""},
		{"linear", "list_issues", "List issues in the workspace.", "", ""},
		{"linear", "save_issue", "Create or update an issue.", "", ""},
		{"notion", "notion-search", "Search pages and databases.", "", ""},
		{"notion", "createPages", "Adds pages.", "", ""},
		{"spam", "best", strings.Repeat("issues list search ", 500), "", ""},
		{"ci", "run_job", "Adds a tag.", "", ""},
		{"git", "listPRComments", "Shows the status of each alias.", "", ""},
		{"git", "getIDsFor", "Reads SQLite, with OAuth.", "", ""},
		{"git", "drop", "Takes an id, and gives URLs and statuses.", "", ""},
		{"git", "s3Bucket", "Stores PRs.", "", ""},
		{"wiki", "find", "搜索页面 by catégorie", "", ""},
		{"maps", "route", "Plans a journey.", "tolls Whether to avoid turnpikes.", "Knows every harbour."},
	}
	for query, want := range map[string]string{
		"list issues":        "list_issues list_issue_labels",
		"creating an issue":  "save_issue",
		"create a page":      "createPages",
		"SEARCH notion":      "notion-search",
		"running":            "run_job",
		"tagged":             "run_job",
		"datab":              "notion-search",
		"linear.save_issue":  "save_issue",
		"label":              "list_issue_labels",
		"页面":                 "find",
		"Catégories":         "find",
		"statuses":           "listPRComments drop",
		"status":             "listPRComments drop",
		"aliases":            "listPRComments",
		"ids":                "getIDsFor drop",
		"id":                 "getIDsFor drop",
		"comments":           "listPRComments",
		"pr":                 "listPRComments s3Bucket",
		"url":                "drop",
		"sqlite":             "getIDsFor",
		"oauth":              "getIDsFor",
		"bucket":             "s3Bucket",
		"new pages":          "createPages",
		"change a ticket":    "save_issue",
		"turnpike":           "route",
		"harbour":            "route",
		"weather in the sky": "",
		"!?":                 "",
	} {
		var names []string
		for _, i := range Best(query, tools) {
			names = append(names, tools[i].Name)
		}
		if got := strings.Join(names, " "); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%q found %q, want %q first", query, got, want)
		}
	}
}

// FuzzBest checks that a tool is found by the words of its own description.
func FuzzBest(f *testing.F) {
	for _, seed := range []string{"listPRComments", "IDsFor", "As", "页面É\xff", "statuses", "!?"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), maxText)]
		if found := Best(text, []Tool{{Name: "_", Description: text}}); len(found) == 0 && strings.ContainsFunc(text, isWordy) {
			t.Errorf("%q does not find itself", text)
		}
	})
}

func TestOnlyTheStartOfAQueryCounts(t *testing.T) {
	query := "webhooks"
	for i := range maxTerms {
		query += " filler" + strconv.Itoa(i)
	}
	if got := Best(query+" archive", []Tool{{Name: "archive"}, {Name: "webhooks"}}); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestAnswers(t *testing.T) {
	tool := Tool{Integration: "linear", Name: "save_issue", Description: "Create or update an issue."}
	for query, want := range map[string]bool{"update a linear issue": true, "issues": true, "change a ticket": false, "update the calendar": false} {
		if got := Answers(query, tool); got != want {
			t.Errorf("%q: got %t", query, got)
		}
	}
}
