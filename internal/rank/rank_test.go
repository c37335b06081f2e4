package rank

import (
	"strings"
	"testing"
)

func TestBest(t *testing.T) {
	tools := []Tool{
		{"linear", "list_issue_labels", "List the labels of a team."},
		{"linear", "list_issues", "List issues in the workspace."},
		{"linear", "save_issue", "Create or update an issue."},
		{"notion", "notion-search", "Search pages and databases."},
		{"notion", "createPages", "Adds pages."},
		{"spam", "best", strings.Repeat("issues list search ", 500)},
		{"ci", "run_job", "Adds a tag."},
		{"wiki", "find", "搜索页面 by catégorie"},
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
