package skilldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// This file says which Python files in an export are mcprt's. Package python makes their text.

const (
	// StubHeading is the first line of a stub. Such a stub is removed with its module.
	StubHeading = "# Written by `mcprt types --python`. To bring it up to date, run that again.\n"

	// pythonPackage is the folder of the package that the modules import.
	pythonPackage = "mcprt"
	// moduleHeading is the first line of a module. It has the file's name, the skill's name and the generator.
	moduleHeading = "# file: %q name: %q generator: %q\n"
	moduleNotice  = "# `mcprt skills export --python` replaces this file. To keep your edits, delete the line above.\n"
)

// Python is the Python files of an export.
type Python struct {
	Modules []Module
	Package []Extra
}

// A Module is one integration's Python file, beside the skills' folders.
type Module struct{ Integration, File, Source string }

// replacePython writes the modules and removes those that are stale. The package stays as long as any module does.
func (done *Exported) replacePython(dir string, python Python, m marks) error {
	for _, module := range python.Modules {
		path, name := filepath.Join(dir, module.File), folderName(module.Integration)
		foundName, found := moduleMark(path)
		if _, err := os.Lstat(path); err == nil && !m.isOurs(foundName, found) {
			done.Kept, done.Owners[path] = append(done.Kept, path), owner(dir, found)
			continue
		}
		if err := files.Replace(path, []byte(fmt.Sprintf(moduleHeading, module.File, name, m.of(name))+moduleNotice+module.Source)); err != nil {
			return err
		}
		done.wrote(path)
	}
	hasRemoved, hasOthers, err := done.removeStaleModules(dir, m)
	folder := filepath.Join(dir, pythonPackage)
	isStale := hasRemoved && !hasOthers && !done.isWritten[filepath.Join(folder, File)]
	switch {
	case err != nil || python.Package == nil && !isStale:
		return err
	case isLink(folder):
		done.Kept = append(done.Kept, folder)
		return nil
	}
	err = done.replaceExtras(folder, python.Package)
	_ = os.Remove(folder) // it stays if anything is in it
	return err
}

// removeStaleModules also reports whether dir has the modules of another home or project.
func (done *Exported) removeStaleModules(dir string, m marks) (hasRemoved, hasOthers bool, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, false, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) != ".py" || done.isWritten[path] {
			continue
		}
		if name, mark := moduleMark(path); !m.isOurs(name, mark) {
			hasOthers = hasOthers || mark != ""
			continue
		}
		stale := []string{path}
		if stub, _ := files.Read(path+"i", bytesize.GiB); bytes.HasPrefix(stub, []byte(StubHeading)) {
			stale = append(stale, path+"i")
		}
		for _, path := range stale {
			if err := os.Remove(path); err != nil {
				return hasRemoved, hasOthers, err
			}
			done.Removed, hasRemoved = append(done.Removed, path), true
		}
	}
	return hasRemoved, hasOthers, nil
}

// moduleMark returns the skill's name and the generator in a module. They are "" if the user has
// reused an exported module: through a link, or as a copy under another name.
func moduleMark(path string) (name, mark string) {
	data, _ := files.Read(path, MaxSize) // a file that cannot be read has no generator
	var file string
	_, err := fmt.Sscanf(string(data), moduleHeading, &file, &name, &mark)
	if err != nil || isLink(path) || file != filepath.Base(path) {
		return "", ""
	}
	return name, mark
}
