package authoring

import (
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/guests/skills"
)

const originVersion = 1

// An origin is the file that an installed module was copied from. If its record is
// missing, damaged or of another version, the next install asks again.
type origin struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
}

func originOf(home, installed string) diskcache.Entry[origin] {
	return diskcache.At[origin](filepath.Join(home, "origins"), skills.Digest([]byte(installed)))
}

// source returns the module's path with links resolved, since a link can be pointed at another file later.
func (m *Module) source() string {
	if path, err := filepath.EvalSymlinks(m.Path); err == nil {
		return path
	}
	return m.Path
}

// updates reports whether the module at installed, which has that digest, was copied from
// m's own file. m is then a new build of it.
func (m *Module) updates(home, installed, digest string) bool {
	from, _ := originOf(home, installed).Load()
	return from == origin{originVersion, m.source(), digest} && !receivesDownloads(filepath.Dir(from.Path))
}

// receivesDownloads reports whether files from anywhere land in dir, so that a path in it
// says nothing of where a file came from.
func receivesDownloads(dir string) bool {
	userHome, _ := os.UserHomeDir() // without one, the temporary folder is left
	return !files.Exists(dir) || isOneOf(dir, os.TempDir(), userHome, filepath.Join(userHome, "Downloads"), filepath.Join(userHome, "Desktop"))
}
