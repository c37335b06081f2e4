// Package manual checks the manual against itself and against the source. tests/interop runs the guides' commands.
package manual

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	checkout = os.DirFS("../..")

	codeBlock = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// read returns the text of each file of the checkout whose name has the ending.
func read(t *testing.T, ending string) map[string]string {
	texts := map[string]string{}
	err := fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains([]string{".git", "bin", "dist"}, name) || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(name, ending):
			text, err := fs.ReadFile(checkout, name)
			texts[name] = string(text)
			return err
		}
		return nil
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("found %d files that end in %s: %v", len(texts), ending, err)
	}
	return texts
}

// anchors returns the names by which a link can reach each of a page's headings.
func anchors(page string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		kept := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(found[1]), "")
		names = append(names, strings.ReplaceAll(kept, " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := read(t, ".md")
	for name, page := range pages {
		for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), ""), -1) {
			target, anchor := path.Join(path.Dir(name), found[1]), found[2]
			if found[1] == "" {
				target = name
			} else if strings.Contains(found[1], "://") {
				continue
			}
			if _, err := fs.Stat(checkout, target); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s#%s, which is not there", name, target, anchor)
			}
		}
		if strings.HasPrefix(name, "docs/") && !strings.Contains(pages["README.md"], "]("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestEveryTestThatThePagesNameExists(t *testing.T) {
	var all strings.Builder
	for _, source := range read(t, "_test.go") {
		all.WriteString(source)
	}
	for name := range read(t, ".txtar") {
		all.WriteString("func " + path.Base(name) + "(")
	}
	for name, page := range read(t, ".md") {
		for _, found := range regexp.MustCompile("`((?:Test|Fuzz)[A-Z]\\w+|\\w+\\.txtar)`").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(all.String(), "func "+found[1]+"(") {
				t.Errorf("%s names %s, which is not there", name, found[1])
			}
		}
	}
}

func TestTheGuidesNeedOnlyTheUsersWords(t *testing.T) {
	insiders := regexp.MustCompile(`\b([Gg]uests?|[Gg]ate|[Ss]kills?|[Oo]perations?|[Cc]atalogues?)\b`)
	for name, page := range read(t, ".md") {
		if name == "README.md" || strings.HasPrefix(name, "docs/guides/") {
			prose := link.ReplaceAllString(codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), ""), "")
			if words := insiders.FindAllString(prose, -1); words != nil {
				t.Errorf("%s has the words %q", name, words)
			}
		}
	}
}

// Someone who has only the binary has no docs folder. A comment's reader has the checkout.
func TestOnlyCommentsNameAPage(t *testing.T) {
	page := regexp.MustCompile(`docs/[\w/-]+\.md`)
	for name, source := range read(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(name, -1, len(source)), []byte(source), nil, scanner.ScanComments)
		for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
			for _, named := range page.FindAllString(text, -1) {
				if _, err := fs.Stat(checkout, named); err != nil || kind != token.COMMENT {
					t.Errorf("%s names %s, which is not there or is not in a comment", name, named)
				}
			}
		}
	}
}

// A wheel takes files only from its own folder. A link would not survive a Go module's zip, or a checkout on Windows.
func TestThePythonPackageHasTheProjectsLicence(t *testing.T) {
	texts := read(t, "LICENSE")
	if texts["LICENSE"] == "" || texts["clients/python/LICENSE"] != texts["LICENSE"] {
		t.Error("copy LICENSE to clients/python")
	}
}
