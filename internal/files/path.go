package files

import (
	"os"
	"path/filepath"
	"strings"
)

// RealPath resolves the links in as much of path as exists.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	target, err := os.Readlink(path) // a link may lead to what does not exist yet
	switch {
	case parent == path:
		return path
	case err != nil:
		return filepath.Join(RealPath(parent), filepath.Base(path))
	case filepath.IsAbs(target):
		return filepath.Clean(target)
	}
	return filepath.Join(RealPath(parent), target)
}

// Within returns path relative to dir, and whether path is dir or is inside dir. It follows no link.
func Within(dir, path string) (rest string, ok bool) {
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

// Same reports whether both paths lead to one file that exists.
func Same(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// CutHome returns what follows the ~ of a path that starts at the user's home, and whether path starts there.
func CutHome(path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, "~")
	return rest, ok && (rest == "" || rest[0] == '/' || rest[0] == '\\')
}
