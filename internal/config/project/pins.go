package project

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// pinsDir is the folder, in a project's, of the servers' pinned definitions.
const pinsDir = "pins"

// PinsFile returns where the project folder dir has a server's pinned definitions.
func PinsFile(dir, server string) string { return filepath.Join(dir, pinsDir, server+".json") }

// pinsFiles returns every such file that the project folder dir has.
func pinsFiles(dir string) (paths []string) {
	names, _ := fs.Glob(os.DirFS(filepath.Join(dir, pinsDir)), "*.json") // the pattern is valid
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, pinsDir, name))
	}
	return paths
}

// WritePins writes a server's pinned definitions, as [Places.WriteProject] does. The caller holds the config lock.
func (p Places) WritePins(server string, data []byte) (path string, _ error) {
	err := p.WriteProject(func(dir string) (map[string][]byte, error) {
		path = PinsFile(dir, server)
		if err := RefuseLink(filepath.Dir(path)); err != nil {
			return nil, err
		}
		if err := files.ReplaceAll(files.Shared, files.File{Path: path, Data: data}); err != nil {
			return nil, fault.New(fault.Config, "cannot write %s: %w", path, err)
		}
		return map[string][]byte{path: data}, nil
	})
	return path, err
}
