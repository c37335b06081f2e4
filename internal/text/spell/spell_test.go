package spell

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"delete_issue", "list_issues", "notion-search", "url", "bearer_token_env", strings.Repeat("x", 500)}
	for word, want := range map[string]string{
		"delete_issues":  "delete_issue",
		"listIssues":     "list_issues",
		"ulr":            "url",
		"search":         "notion-search",
		"bearerTokenEnv": "bearer_token_env",
		"weather":        "",
		"":               "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
