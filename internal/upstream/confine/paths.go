package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A route is the way that the kernel takes along a path.
type route struct {
	real string // where it ends, which need not exist
	// links and folders are the real paths of all that it passes through.
	links, folders []string
}

func trace(path string) route {
	const maxLinks = 40
	r := route{real: "/"}
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(r.real, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || len(r.links) == maxLinks {
			if next != r.real {
				r.folders = append(r.folders, r.real)
			}
			r.real = next
			continue
		}
		r.links, r.folders = append(r.links, next), append(r.folders, r.real)
		if filepath.IsAbs(target) {
			r.real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return r
}

// within reports whether path is dir or lies in it. Both are clean.
func within(path, dir string) bool {
	return path == dir || dir == "/" || strings.HasPrefix(path, dir+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// entries returns the paths of what a folder holds, under the names that match a pattern.
func entries(dir, pattern string) (paths []string) {
	list, _ := os.ReadDir(dir) // a folder that cannot be read holds nothing of use
	for _, entry := range list {
		if matches, _ := filepath.Match(pattern, entry.Name()); matches {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// upwards returns dir and each folder above it.
func upwards(dir string) []string {
	if parent := filepath.Dir(dir); parent != dir {
		return append([]string{dir}, upwards(parent)...)
	}
	return []string{dir}
}
