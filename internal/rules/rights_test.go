package rules

import (
	"errors"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

func TestMatch(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		want          bool
	}{
		{"list_*", "list_issues", true},
		{"list_*", "unlist_issues", false},
		{"*", "repo/delete", true},
		{"get_?", "get_a", true},
		{"[!d]*", "delete", false},
		{"List_*", "list_issues", false},
	} {
		if got := Match([]string{tc.pattern}, tc.name); got != tc.want {
			t.Errorf("Match(%q, %q) = %v", tc.pattern, tc.name, got)
		}
	}
	if ValidPattern("get_[") || !ValidPattern("a/*") {
		t.Error("ValidPattern misjudges")
	}
}

func checkDecision(t *testing.T, name string, err error, allowed bool) {
	t.Helper()
	if allowed && err != nil || !allowed && !errors.Is(err, fault.Denied) {
		t.Errorf("%s: got %v, want allowed = %v", name, err, allowed)
	}
}

func TestFilters(t *testing.T) {
	lists := Filters{{Filter: policies.Filter{Include: []string{"list_*"}, Exclude: []string{"*_secrets"}}}}
	docs := Filters{{Filter: policies.Filter{ReadOnly: true, Resources: []string{"file:///docs/*"}}}}
	for name, tc := range map[string]struct {
		err     error
		allowed bool
	}{
		"no filter":                {Filters{{}}.CheckTool("delete", false), true},
		"included":                 {lists.CheckTool("list_issues", false), true},
		"not included":             {lists.CheckTool("delete", false), false},
		"exclude wins":             {lists.CheckTool("list_secrets", true), false},
		"empty include":            {Filters{{Filter: policies.Filter{Include: []string{}}}}.CheckTool("list", true), false},
		"read-only":                {docs.CheckTool("get", true), true},
		"not read-only":            {docs.CheckTool("get", false), false},
		"all must agree":           {append(Filters{{}}, lists...).CheckTool("delete", true), false},
		"resource, no filter":      {Filters{{}}.CheckResource("a://b"), true},
		"resource, tool filter":    {lists.CheckResource("a://b"), false},
		"resource, listed":         {docs.CheckResource("file:///docs/a/b.md"), true},
		"resource, not listed":     {docs.CheckResource("file:///etc/b"), false},
		"resource, climbs":         {docs.CheckResource("file:///docs/../etc"), false},
		"resource, climbs encoded": {docs.CheckResource("file:///docs/%2e%2E%2fetc"), false},
		"resource, climbs split":   {docs.CheckResource("file:///docs/.\t./etc"), false},
	} {
		checkDecision(t, name, tc.err, tc.allowed)
	}
}

func TestRights(t *testing.T) {
	linear := func(patterns ...string) policies.Access {
		return policies.Access{Servers: map[string][]string{"linear": patterns}}
	}
	none := Rights{Grant: fault.Command{Verb: "grant", Name: "digest"}, Integration: "digest"}
	both := Rights{Grant: fault.Command{Verb: "grant", Name: "digest"}, Integration: "digest", Asked: new(linear("list_*", "get_*")), Granted: linear("list_*", "save_*")}
	noManifest := Rights{Grant: fault.Command{Verb: "grant", Name: "digest"}, Integration: "digest", Granted: linear("*")}
	narrowed := Rights{Integration: "linear", Asked: &policies.Access{}, Granted: linear("list_*")}
	withDocs := narrowed
	withDocs.Granted.Resources = map[string][]string{"linear": {"docs://*"}}
	for name, tc := range map[string]struct {
		err     error
		allowed bool
	}{
		"own server":             {none.CheckTool("digest", "anything"), true},
		"own resources":          {none.CheckResource("digest", "a://b"), true},
		"other server":           {none.CheckTool("linear", "list_issues"), false},
		"other catalogue":        {none.CheckServer("linear"), false},
		"asked and granted":      {both.CheckTool("linear", "list_issues"), true},
		"own, beside a grant":    {both.CheckTool("digest", "anything"), true},
		"asked only":             {both.CheckTool("linear", "get_issue"), false},
		"granted only":           {both.CheckTool("linear", "save_issue"), false},
		"granted catalogue":      {both.CheckServer("linear"), true},
		"resource, narrow grant": {both.CheckResource("linear", "a://b"), false},
		"no manifest":            {noManifest.CheckTool("linear", "save_issue"), true},
		"resource, whole grant":  {noManifest.CheckResource("linear", "a://b"), true},
		"own, narrowed, inside":  {narrowed.CheckTool("linear", "list_issues"), true},
		"own, narrowed, outside": {narrowed.CheckTool("linear", "save_issue"), false},
		"own, narrowed resource": {narrowed.CheckResource("linear", "docs://a"), false},
		"own, listed resource":   {withDocs.CheckResource("linear", "docs://a"), true},
	} {
		checkDecision(t, name, tc.err, tc.allowed)
	}
	hint := fault.From(both.CheckTool("linear", "get_issue"), "").Hint()
	if !strings.Contains(hint, " --allow linear.get_issue") {
		t.Errorf("the denial does not name the grant: %s", hint)
	}
	if hint := fault.From(none.CheckTool("linear", "*"), "").Hint(); !strings.Contains(hint, `'linear.\*'`) {
		t.Errorf("a guest chose a wildcard for the user to paste: %s", hint)
	}
	if name := `a[!b]\*?`; !Match([]string{Literal(name)}, name) {
		t.Error("a literal pattern does not match its name")
	}
}

func TestShorteningLetsNoDeniedNameSlip(t *testing.T) {
	server, tool := strings.Repeat("s", 60), "issue_delete"
	for _, pattern := range []string{server + "__*", "*_delete", policies.ModelName(server, tool)} {
		deny, allow := Restrictions{{Deny: []string{pattern}}}, Restrictions{{Allow: []string{pattern}}}
		if deny.Allow(server, tool) || deny.CheckTool(server, tool, true) == nil || deny.CheckResources(server) == nil {
			t.Errorf("%s does not deny it", pattern)
		}
		if !allow.Reach(server) || !allow.Allow(server, tool) {
			t.Errorf("%s does not allow it", pattern)
		}
	}
}
