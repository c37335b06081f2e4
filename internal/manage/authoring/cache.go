package authoring

import (
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// cacheDir has a folder for each module, named by its digest.
func cacheDir(home string) string { return filepath.Join(home, "cache", "guests") }

// forget removes the machine code of an earlier version, unless that is still installed.
// Otherwise every edit would leave several times the module's size in the cache.
func (m *Module) forget(places project.Places, earlier string) {
	if earlier == "" || earlier == skills.Digest(m.Wasm) {
		return
	}
	for _, dir := range []string{places.Home, places.Project} {
		if skill := skills.Find(filepath.Join(dir, skills.Dir), m.Name); dir != "" && skill != nil && fileDigest(skill.Path) == earlier {
			return
		}
	}
	_ = os.RemoveAll(filepath.Join(cacheDir(places.Home), earlier)) // it only takes room
}

// fileDigest returns "" for a file that cannot be read, or is larger than modules are.
func fileDigest(path string) string {
	data, err := files.Read(path, 64*bytesize.MiB)
	if err != nil {
		return ""
	}
	return skills.Digest(data)
}
