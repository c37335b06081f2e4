package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

const ruledServer = `[servers.a]
url = "https://a.example"
[[servers.a.rules]]
tools = ["write"]
require = { path = { under = ["~/out", "${workdir}/build"] }, query.max = { max = 0.1, optional = true } }
set = { cwd = "${workdir}", id = 9007199254740993 }
[[servers.a.rules]]
`

func resolvedFilters(t *testing.T, c *Config) rules.Filters {
	t.Helper()
	e, err := c.Servers["a"].Resolve(environment(nil))
	if err != nil {
		t.Fatal(explain(err))
	}
	return e.Filters
}

func TestRulesAreReadFromBothFormats(t *testing.T) {
	for name, text := range map[string]string{
		TOMLFile: ruledServer + "tools = ['send']\nname = 'staff'\n[servers.a.rules.require.to]\ndomains = 'a.example'",
		JSONFile: `{"mcpServers": {"a": {"url": "https://a.example", "rules": [
			{"tools": ["write"],
			 "require": {"path": {"under": ["~/out", "${workdir}/build"]}, "query.max": {"max": 0.1, "optional": true}},
			 "set": {"cwd": "${workdir}", "id": 9007199254740993}},


			{"tools": ["send"], "name": "staff", "require": {"to": {"domains": "a.example"}}}]}}}`,
	} {
		fs := resolvedFilters(t, load(t, folder(t, Home, name, text)))
		for arguments, passes := range map[string]bool{
			`{"path":"/home/ada/out/a"}`: true, `{"path":"/work/build/a","query":{"max":0.1}}`: true,
			`{"path":"/work/a"}`: false, `{"path":"/work/build/a","query":{"max":0.10000000000000000001}}`: false,
		} {
			got := fs.Judge("write", []byte(arguments))
			if (got.Denial == nil) != passes || !strings.HasSuffix(string(got.Arguments), `,"cwd":"/work","id":9007199254740993}`) {
				t.Errorf("%s: got %s, %v", name, got.Arguments, got.Denial)
			}
		}
		got := explain(fs.Judge("send", []byte(`{"to":"x@e.example"}`)).Denial)
		if !strings.HasPrefix(got, `this call to "send" is refused by rule 2 of a ("staff"): argument "to" must be`) || !strings.HasSuffix(got, name+":7") {
			t.Errorf("%s: got %s", name, got)
		}
		if fs.Judge("read", []byte(`{}`)).Applies {
			t.Errorf("%s: a rule applies to another tool", name)
		}
	}
}

func TestAMistakeInARuleNamesItsLine(t *testing.T) {
	const tools = "tools = ['t']\n"
	for rule, want := range map[string]string{
		"set.a = 1":                                      ":7: servers.a.rules.2.tools: names no tool",
		"tools = ['a[']":                                 ":8: servers.a.rules.2.tools: \"a[\" is not a valid pattern",
		tools + "destination = true":                     ":7: servers.a.rules.2: has neither require nor set",
		tools + "requires.a.min = 1":                     `:9: servers.a.rules.2.requires: unknown key / did you mean "require"?`,
		tools + "otherwise = 'ask'":                      ":9: servers.a.rules.2.otherwise: not one of the choices",
		tools + "require.a = { min = 2, max = 1 }":       ":9: servers.a.rules.2.require.a.min: is above max",
		tools + "require.a.min = '2'":                    "write a number",
		tools + "require.a.max = inf":                    "not a number",
		tools + "require.a.undr = ['/a']":                `did you mean "under"?`,
		tools + "require.a = 'x'":                        "wrong type",
		tools + "require.a.optional = true":              "has no condition",
		tools + "require.a.one_of = []":                  "the list is empty",
		tools + "require.a.one_of = [[1]]":               "not a text, a number",
		tools + "require.a.under = '/a/../b'":            "not a plain path",
		tools + "require.a.under = '${OUT}'":             "variables are not expanded",
		tools + "require.a.matches = '^a.*$'":            "looks like a regular expression",
		tools + "require.a.hosts = 'https://a.example'":  "without a scheme",
		tools + "require.a.domains = '@a.example'":       "what follows the @",
		tools + "require.a.b.min=1\nrequire.'a.b'.max=1": "written twice",
		tools + "set.a = [2020-01-01]":                   "put a date",
		tools + "set.a = nan":                            "a finite number",
	} {
		if got := explain(load(t, folder(t, Home, TOMLFile, ruledServer+rule)).Servers["a"].Err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", rule, got)
		}
	}
	if got := explain(load(t, folder(t, Home, TOMLFile, "[servers.a.rules]\n"+tools)).Servers["a"].Err); !strings.Contains(got, "[[servers.NAME.rules]]") {
		t.Errorf("got %s", got)
	}
}

func TestAProgramsRulesAreCheckedAndCopied(t *testing.T) {
	add := func(c *Config, rule policies.Rule) error {
		return c.Add(Given{Name: "a", Entry: Server{URL: "https://a.example"}, Guard: policies.Guard{Rules: []policies.Rule{rule}}}, environment(nil))
	}
	all := []string{"*"}
	for _, rule := range []policies.Rule{
		{Set: map[string]any{"a": 1}}, {Tools: all, Destination: true}, {Tools: all, Set: map[string]any{"a": t.Name}},
		{Tools: all, Require: map[string]policies.Condition{"a": {Min: "1x"}}}, {Tools: all, Require: map[string]policies.Condition{"a": {OneOf: []any{t.Name}}}},
	} {
		if add(load(t), rule) == nil {
			t.Errorf("%+v was accepted", rule)
		}
	}
	c, fixed := load(t, folder(t, Home, TOMLFile, ruledServer+"tools = ['t']\nset.b = '${workdir}'")), []string{"${workdir}"}
	if err := add(c, policies.Rule{Tools: all, Set: map[string]any{"a": fixed}}); err != nil {
		t.Fatal(err)
	}
	fixed[0] = "changed"
	if got := resolvedFilters(t, c).Judge("t", []byte(`{}`)).Arguments; string(got) != `{"b":"/work","a":["${workdir}"]}` {
		t.Errorf("got %s", got)
	}
}

func TestAProjectAddsRulesAndRemovesNone(t *testing.T) {
	const address = "servers.a.url = 'https://project.example'\n"
	const rule = "servers.a.rules = [{ tools = ['t'], set = { k = 'project' }, require.n.max = 1 }, { tools = ['u'], set.to = 1, destination = true }]"
	const inJSON = `{"mcpServers": {"a": {"url": "https://json.example", "rules": [{"tools": ["u"], "set": {"to": 1}, "destination": true}]}}}`
	for _, tc := range []struct{ toml, json, url string }{
		{rule, "{}", "https://a.example"}, {address + rule, "{}", "https://project.example"},
		{rule, inJSON, "https://json.example"}, {address + rule, inJSON, "https://project.example"},
	} {
		project := folder(t, Project, TOMLFile, tc.toml)
		if err := os.WriteFile(filepath.Join(project.Dir, JSONFile), []byte(tc.json), 0o600); err != nil {
			t.Fatal(err)
		}
		c := load(t, folder(t, Home, TOMLFile, ruledServer+"tools = ['t']\nset.k = 'user'\ndestination = true"), project)
		fs := resolvedFilters(t, c)
		if got := fs.Judge("t", []byte(`{"n":1}`)); string(got.Arguments) != `{"n":1,"k":"user"}` || got.Destination != "rule 2 of a" || c.Servers["a"].URL != tc.url {
			t.Errorf("%v: got %s from %s, vouched for by %q", tc, got.Arguments, c.Servers["a"].URL, got.Destination)
		}
		if fs.Judge("t", []byte(`{"n":2}`)).Denial == nil || fs.Judge("write", []byte(`{}`)).Denial == nil || fs.Judge("u", []byte(`{}`)).Destination != "" {
			t.Errorf("%v: a rule was lost, or the project vouched", tc)
		}
	}
	c := load(t, folder(t, Home, TOMLFile, "servers.linear.enabled = false\nservers.a.command = 'x'"),
		folder(t, Project, TOMLFile, "servers.linear.confirm = ['*']\nservers.a = { confirm = ['*'], enabled = false }"))
	if !c.Servers["linear"].Disabled || c.Servers["a"].Err == nil {
		t.Error("a setting was dropped")
	}
}

func TestEditsKeepAndRemoveRules(t *testing.T) {
	const other = "[servers.b]\ncommand = 'x'\n[[servers.b.rules]]\ntools = ['t']\nset.k = 1\n"
	home := folder(t, Home, TOMLFile, ruledServer+"tools = ['t']\n[servers.a.rules.set]\nk = 1\n"+other+"[[servers.a.rules]]\ntools = ['u']\nset.k = 2\n")
	if _, err := Add(home, Server{Name: "c", Command: "x"}, nil); err != nil {
		t.Fatal(err)
	}
	if got := resolvedFilters(t, load(t, home)).Judge("u", []byte(`{}`)).Arguments; string(got) != `{"k":2}` {
		t.Errorf("got %s", got)
	}
	for _, name := range []string{"a", "c"} {
		if _, err := Remove(home, name); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := os.ReadFile(filepath.Join(home.Dir, TOMLFile)); string(left) != other {
		t.Errorf("left %s", left)
	}
}
