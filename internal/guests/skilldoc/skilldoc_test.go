package skilldoc

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mcprt/mcprt/integrations"
)

func TestParseReadsWhatPeopleWrite(t *testing.T) {
	for text, want := range map[string]Doc{
		"---\nname: a\ndescription: Café notes.\n---\nBody":                      {Description: "Café notes.", Body: "Body"},
		"\uFEFF---  \r\ndescription: 'It''s here'\r\n--- \r\n\r\nOne\r\nTwo\r\n": {Description: "It's here", Body: "One\nTwo"},
		"\n---\ndescription: >\n  Two\n  lines.\n---":                            {Description: "Two lines."},
		"---\ndescription: Use when: asked.\n---\n---\nA rule":                   {Description: "Use when: asked.", Body: "---\nA rule"},
		"---\nmetadata: [1]\ndescription: \"Quoted\"\n---\n":                     {Description: "Quoted"},
		"---\rname: a\rdescription: Old Mac.\r---\rOne\rTwo":                     {Description: "Old Mac.", Body: "One\nTwo"},
		"\uFEFF\uFEFF \n---\nDescription : Twice marked.\n...\nBody":             {Description: "Twice marked.", Body: "Body"},
		"---\ndescription: Use when: asked,\n  or told.\nname: a\n---":           {Description: "Use when: asked, or told."},
		"---\ndescription: Wrapped\nat the margin.\n# A comment\nname: a\n---":   {Description: "Wrapped at the margin."},
		"---\nhint: [a] [b]\ndescription: >-\n  Two\n  lines.\n---":              {Description: "Two lines."},
		"---\ndescription: |\n\tTabs,\n\ttwice.\n---":                            {Description: "Tabs, twice."},
		"---\ndescription: \"Say \"hi\" in C:\\Users\"\n---":                     {Description: `Say "hi" in C:\Users`},
		"---\ndescription:No space\n---":                                         {Description: "No space"},
		"---\ndescription: [What it does]\n---":                                  {Description: "[What it does]"},
		"---\ndescription: `a` and @b\n---":                                      {Description: "`a` and @b"},
		"---\n{\"description\": \"As JSON\"}\n---":                               {Description: "As JSON"},
		"---\ndescription:\n---":                                                 {},
		"# No front matter\n---\n":                                               {Body: "# No front matter\n---"},
		"":                                                                       {},
	} {
		if got, err := Parse([]byte(text)); err != nil || got.Description != want.Description || got.Body != want.Body {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestEachBuiltinHasADoc(t *testing.T) {
	for _, name := range []string{"generic", "linear", "notion"} {
		if doc, err := Parse(integrations.Doc(name)); err != nil || doc.Description == "" || doc.Body == "" {
			t.Errorf("%s has %+v, %v", name, doc, err)
		}
	}
}

func TestNamesFitTheFormatAndStayApart(t *testing.T) {
	valid, seen := regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`), map[string]bool{}
	for _, integration := range []string{"a-b", "a_b", "a--b", "a-b-", strings.Repeat("a_", 32), strings.Repeat("a-", 32)} {
		name := folderName(integration)
		if !valid.MatchString(name) || len(name) > maxName || seen[name] {
			t.Errorf("%s became %s", integration, name)
		}
		seen[name] = true
	}
}

func TestComposeKeepsTheFrontMatterButNoRights(t *testing.T) {
	const kept = "license: MIT\nversion: 1.10\ndisable-model-invocation: true\n"
	for text, want := range map[string]string{
		"name: other\n" + kept + "allowed-tools: Bash\nHooks: {a: b}\nlicense: again": kept + "metadata:\n    generator: mcprt\n",
		"description: Not: YAML\n" + kept + "hint: [a] [b]":                           kept + "hint: '[a] [b]'\nmetadata:\n    generator: mcprt\n",
		"metadata: {generator: x, version: '1', a: &a {allowed-tools: Bash}}\n<<: *a": "metadata:\n    generator: mcprt\n    version: \"1\"\n    a:\n        allowed-tools: Bash\n",
		"note: |\n  a\n  hooks: b": "note: \"a\\nhooks: b\\n\"\nmetadata:\n    generator: mcprt\n",
	} {
		own, _ := Parse([]byte("---\n" + text + "\n---\n"))
		own.Description = "D"
		if got, _ := split(Compose("acme", own, Doc{}, "", "").Markdown); got != "name: acme\ndescription: D\n"+want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// Whatever a stranger's file holds, the exported one has bounded front matter that is ours, and gives no rights.
func FuzzCompose(f *testing.F) {
	f.Add("---\ndescription: \"a\\n---\\nname: b\\e[2J\"\nallowed-tools: Bash\n---\nBody")
	f.Add("---\ndescription: " + strings.Repeat("é", 2000) + "\n---\n")
	f.Add("---\na: &a [*a, *a, *a, *a, *a, *a, *a, *a, *a]\nb: !!binary x\nc: !x y\n? [d]\n: e\nmetadata: {generator: a}\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		own, _ := Parse([]byte(text))
		skill := Compose("acme", own, Doc{Description: "Generic."}, "", "")
		again, err := Parse([]byte(skill.Markdown))
		front, _ := split(skill.Markdown)
		if parseMapping(front) == nil || len(front) > int(4*MaxSize) || again.Withheld() != nil {
			t.Fatalf("%q became %.500q, of %d bytes", text, front, len(front))
		}
		if err != nil || field(field(again.front, "metadata"), "generator").Value != generator || again.Description != strings.TrimSpace(skill.Description) ||
			utf8.RuneCountInString(skill.Description) > maxDescription || strings.ContainsAny(skill.Description, "\n\x1b") {
			t.Errorf("%q became %q: %+v, %v", text, skill.Markdown, again, err)
		}
	})
}

func TestRepeatedKeysCostNoMoreThanOthers(t *testing.T) {
	const keys = 500
	text := []byte("---\ndescription: >\n  Folded.\n" + strings.Repeat("a:\n", keys) + "---\n")
	var doc Doc
	if allocations := testing.AllocsPerRun(1, func() { doc, _ = Parse(text) }); allocations > 50*keys || doc.Description != "Folded." {
		t.Errorf("got %q in %v allocations", doc.Description, allocations)
	}
}
