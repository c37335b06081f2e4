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
		"# No front matter\n---\n":                                               {Body: "# No front matter\n---"},
		"":                                                                       {},
	} {
		if got, err := Parse([]byte(text)); err != nil || got != want {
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

// Whatever a stranger's file holds, the exported one has our front matter alone.
func FuzzCompose(f *testing.F) {
	f.Add("---\ndescription: \"a\\n---\\nname: b\\e[2J\"\nallowed-tools: Bash\n---\nBody")
	f.Add("---\ndescription: " + strings.Repeat("é", 2000) + "\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		own, _ := Parse([]byte(text))
		skill := Compose("acme", own, Doc{Description: "Generic."}, "")
		again, err := Parse([]byte(skill.Markdown))
		if err != nil || again.generator != generator || again.Description != strings.TrimSpace(skill.Description) ||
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
