package authoring

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/diskcache"
)

// An origin is where an installed module was copied from. It is kept in the cache,
// since losing it costs only a --name.
type origin struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

func originOf(home, installed string) diskcache.Entry[origin] {
	return diskcache.At[origin](filepath.Join(home, "cache", "origins"), fmt.Sprintf("%x", sha256.Sum256([]byte(installed))))
}

// Updates reports whether the module that is now at installed was copied from m's file.
func (m *Module) Updates(home, installed string) bool {
	from, ok := originOf(home, installed).Load()
	return ok && from.Path == m.Path && from.SHA256 == fileDigest(installed)
}

func (m *Module) recordOrigin(home, installed string) {
	originOf(home, installed).Store(origin{m.Path, fmt.Sprintf("%x", sha256.Sum256(m.Wasm))})
}
