package confine

import (
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/text/wordlist"
)

// prepareHome makes home the program's home. All that the program may reach in the user's home
// gets a link there, so that a path such as ~/notes still leads to it.
func (v *view) prepareHome(home string, env map[string]string) error {
	env["HOME"], env["TMPDIR"] = home, "/tmp"
	if _, m := v.at("/tmp"); m.kind == readable {
		env["TMPDIR"] = "/dev/shm"
	}
	// The program has written here before, so nothing may follow a link out of the folder.
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	linked := v.inUsersHome()
	for _, name := range linked {
		// If this fails, the link is there already, or the program keeps its own file under that name.
		_ = root.MkdirAll(filepath.Dir(name), 0o700)
		_ = root.Symlink(filepath.Join(v.userHome, name), name)
	}
	if v.userHome == "" {
		return nil
	}

	settings, draft := publicNpmSettings(textOf(filepath.Join(v.userHome, npmrc))), npmrc+rand.Text()
	switch {
	case slices.Contains(linked, npmrc):
		err = root.Symlink(filepath.Join(v.userHome, npmrc), draft)
	case settings != "" || textOf(filepath.Join(home, npmrc)) != "":
		err = root.WriteFile(draft, []byte(settings), 0o600)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return root.Rename(draft, npmrc)
}

// inUsersHome returns what the view holds of the user's home, as relative paths. If it holds
// the whole home, the names with a dot are left out, so that the program can write its own caches.
func (v *view) inUsersHome() (names []string) {
	if v.userHome == "" {
		return nil
	}
	paths := slices.Concat(v.spec.Read, v.spec.Write, v.programPaths(), slices.Collect(maps.Keys(v.links)))
	if _, m := v.at(v.userHome); m.origin == fromEntry {
		paths = append(paths, entries(v.userHome, "[^.]*")...)
		paths = append(paths, entries(filepath.Join(v.userHome, ".local/lib"), "python*")...)
	}
	for _, path := range paths {
		for _, home := range []string{v.userHome, v.spec.UserHome} {
			if name, ok := strings.CutPrefix(path, home+"/"); ok {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

const npmrc = ".npmrc"

// publicNpmSettings returns the lines of an .npmrc that say where packages come from and how, and hold no credential.
func publicNpmSettings(text string) (public string) {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		isScope := strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
		if (isScope || wordlist.Has("registry proxy https-proxy noproxy strict-ssl cafile ca ca[] audit update-notifier ignore-scripts min-release-age", key)) && !strings.Contains(value, "@") {
			public += key + "=" + strings.TrimSpace(value) + "\n"
		}
	}
	return public
}
