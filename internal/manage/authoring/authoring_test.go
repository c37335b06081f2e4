package authoring

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMinGoIsTheCheckouts(t *testing.T) {
	text, err := os.ReadFile("../../../go.mod")
	if must(t, err); !bytes.Contains(text, []byte("\ngo "+minGo+"\n")) {
		t.Errorf("go.mod does not ask for Go %s", minGo)
	}
}

func TestTheCopyOfTheSDK(t *testing.T) {
	older := func(files map[string][]byte) {
		files["gone.go"] = []byte("package guest\n")
		files["go.mod"] = bytes.Replace(files["go.mod"], []byte(stamp(files)), []byte(digest(files)), 1)
	}
	edited := func(files map[string][]byte) { files["json.go"] = []byte("package guest // mine\n") }
	both := func(files map[string][]byte) { older(files); edited(files) }
	crlf := func(files map[string][]byte) {
		for name := range files {
			files[name] = bytes.ReplaceAll(files[name], []byte("\n"), []byte("\r\n"))
		}
	}
	for name, tc := range map[string]struct {
		change func(map[string][]byte)
		update bool
		want   string
	}{
		"other line ends":           {crlf, true, ""},
		"older":                     {older, false, "from another version"},
		"older, and updated":        {older, true, "Wrote"},
		"edited":                    {edited, false, ""},
		"older and edited":          {both, false, "and has been edited"},
		"older, edited and updated": {both, true, "would lose that"},
	} {
		dir, before, said := t.TempDir(), sdkFiles(), ""
		tc.change(before)
		must(t, errors.Join(writeTree(dir, fillTemplate("go", "acme")), writeTree(filepath.Join(dir, sdkDir), before)))
		opts := BuildOptions{UpdateSDK: tc.update, Note: func(note string) { said = note }, Warn: func(err error) { said = err.Error() }}
		if err := syncSDK(dir, opts); err != nil {
			said = err.Error()
		}
		if tc.want == "Wrote" {
			before = sdkFiles()
		}
		after, err := readTree(os.DirFS(filepath.Join(dir, sdkDir)))
		if must(t, err); !strings.Contains(said, tc.want) || (said == "") != (tc.want == "") || digest(after) != digest(before) {
			t.Errorf("%s: it said %q; the copy is as it should be: %t", name, said, digest(after) == digest(before))
		}
	}
}

func TestAReaderNeverSeesTwoModulesOrPartOfOne(t *testing.T) {
	places := project.Places{Home: t.TempDir()}
	target := project.Target{Places: places}
	install := func(i int) error {
		m := &Module{Name: "acme", Wasm: bytes.Repeat([]byte{byte(i)}, 1<<20)}
		if i%2 == 1 {
			m.Skill = []byte("# acme")
		}
		review, err := m.Review(target)
		if err == nil {
			_, err = m.Install(t.Context(), target, review)
		}
		return err
	}
	must(t, install(0))
	done := make(chan error, 1)
	go func() { done <- errors.Join(install(1), install(2), install(3), install(4), install(5)) }()
	for len(done) == 0 {
		skill := skills.Find(filepath.Join(places.Home, skills.Dir), "acme")
		if skill == nil || skill.Err != nil {
			t.Errorf("found %+v", skill)
			break
		}
		if data, err := os.ReadFile(skill.Path); len(data) != 1<<20 || data[0] != data[len(data)-1] {
			t.Errorf("read %d bytes: %v", len(data), err)
			break
		}
	}
	must(t, <-done)
}

func TestAnAnswerCoversOnlyWhatWasAsked(t *testing.T) {
	target, m := project.Target{Places: project.Places{Home: t.TempDir()}}, &Module{Name: "acme", Wasm: []byte("module")}
	review, err := m.Review(target)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(target.Home, "config.toml"), []byte(`servers.acme.command = "acme"`), 0o600))
	if _, err := m.Install(t.Context(), target, review); !errors.Is(err, fault.Denied) || skills.Find(filepath.Join(target.Home, skills.Dir), "acme") != nil {
		t.Errorf("it got a server that was added after the review: %v", err)
	}
}

// Renaming changes the name in the front matter, and no other line.
func FuzzWithName(f *testing.F) {
	for seed, want := range map[string]string{
		"---\nname: acme\n---\nname: body\n": "acme", "---\r\nx: 1\r\nname: 'a-b' # why\r\n---\r\n": "a-b", "---\nname:": "", "---\n---\nname: body": "", "name: none": "",
	} {
		if got, _, _ := findName([]byte(seed)); got != want {
			f.Errorf("%q has the name %q, want %q", seed, got, want)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, skill []byte) {
		_, start, end := findName(skill)
		renamed, _ := withName(skill, "7_up")
		name, newStart, newEnd := findName(renamed)
		if start > 0 && !sameName(name, "7_up") || !bytes.Equal(skill[:start], renamed[:newStart]) || !bytes.Equal(skill[end:], renamed[newEnd:]) {
			t.Errorf("%q became %q", skill, renamed)
		}
	})
}
