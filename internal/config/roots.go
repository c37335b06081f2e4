package config

import (
	"net/url"
	"path/filepath"
	"strings"
)

// roots returns the entry's roots as file URLs, or nil if the entry leaves them to the caller.
// A relative path starts where a relative cwd does.
func (r *resolver) roots() []string {
	if r.server.Roots == nil {
		return nil
	}
	roots := []string{}
	for _, written := range r.server.Roots {
		root := r.path("roots", written)
		switch {
		case root == "":
			r.fail("roots", "holds an empty path", `write a folder, such as "${workdir}"`)
		case strings.HasPrefix(root, "file://"):
		case strings.Contains(root, "://"):
			r.fail("roots", "holds a URL that is not a file's", "write a folder's path, or a URL that starts with file://")
		case filepath.IsAbs(root):
			root = fileURL(root)
		default:
			root = fileURL(filepath.Join(r.server.baseDir, root))
		}
		roots = append(roots, root)
	}
	return roots
}

func fileURL(absolutePath string) string {
	path := "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Clean(absolutePath)), "/") // a Windows path starts with its drive
	return (&url.URL{Scheme: "file", Path: path}).String()
}
