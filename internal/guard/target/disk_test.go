package target

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func isUnder(path, written string) bool {
	folder, _ := ParseFolder(written, Disk)
	return ParsePath(path, Disk).IsUnder([]Folder{folder})
}

func expect(t *testing.T, folder string, pass, fail []string) {
	t.Helper()
	for i, path := range slices.Concat(pass, fail) {
		if got := isUnder(path, folder); got != (i < len(pass)) {
			t.Errorf("%q under %s: got %v", path, folder, got)
		}
	}
}

// linkedTree makes the folders out, out/sub, out2 and secret, with links among them. It returns their real parent.
func linkedTree(t *testing.T) string {
	t.Helper()
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for name := range strings.FieldsSeq("out/sub out2 secret") {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, to := range map[string]string{
		"out/leak": "../secret", "out/dangling": "../secret/new", "out/inner": "sub", "out/loop": "loop", "out/sub/up": "..", "alias": "out",
		"secret/back": "../out", "out/cafe\u0301": "../secret", "out/\u212aey": "../secret", "out/a b": "../secret",
	} {
		if err := os.Symlink(to, filepath.Join(dir, link)); err != nil {
			t.Skip(err)
		}
	}
	return filepath.ToSlash(dir)
}

func TestUnderFollowsTheDisk(t *testing.T) {
	dir := linkedTree(t)
	in := func(names ...string) (paths []string) {
		for _, name := range names {
			paths = append(paths, dir+"/"+name)
		}
		return paths
	}
	expect(t, dir+"/out",
		in("out", "out/", "out/./a", "out//a", "out/new/deep/a.txt", "out/my notes.v2.txt", "out/100%.txt", "out/50%effort", "out/résumé",
			"out/..hidden", "out/a..b", "out/x%20y", "out/James'", "out/C#/a?", "out/inner/a", "out/sub/up/a", "out/１／２"),
		append(in("out2/a", "out/../secret", "out/sub/../a", "out/%2e%2e/secret", "out/%252e%252e/secret", "out/..%2fsecret", `out/..\secret`,
			"out/．．/secret", "out/.. /a", "out/..'", "out/a\x00", "out/a\n", "out/a ", "out/%c0%ae%c0%ae/a", "OUT/a",
			"out/leak", "out/leak/new/file", "out/leak'", "out/dangling", "out/loop", "out/leak/back/a", "secret/back/a",
			"out/caf\u00e9/a", "out/Key/a", "out/a%20b/a"),
			"out/a", "~/out/a", "file://"+dir+"/out/a", `"`+dir+`/out/a"`, " "+dir+"/out/a", "/"+dir+"/out/a"))
	expect(t, dir+"/alias", in("alias/a", "out/a", "alias/inner/a"), in("alias/leak/a", "out/leak/a", "out2"))
	expect(t, dir+"/alias/later", in("alias/later/a", "out/later/a"), in("out/a"))
	expect(t, dir+"/out/sub", in("out/sub/a"), in("out/sub/up/a"))
}

func TestAPathThatPassesLeadsIntoTheFolder(t *testing.T) {
	dir, random := linkedTree(t), rand.New(rand.NewPCG(3, 4))
	names, passed := []string{"sub", "up", "inner", "leak", "back", "..", ".", "", "out", "out2", "secret"}, 0
	for range 3000 {
		text := dir + "/out"
		for range random.IntN(5) {
			text += "/" + names[random.IntN(len(names))]
		}
		end, err := filepath.EvalSymlinks(text)
		if err == nil && isUnder(text, dir+"/out") {
			passed++
			if !strings.HasPrefix(filepath.ToSlash(end)+"/", dir+"/out/") {
				t.Fatalf("%s passed, and leads to %s", text, end)
			}
		}
	}
	if passed < 500 {
		t.Errorf("only %d paths passed", passed)
	}
}
