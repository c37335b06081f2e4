// Package skills finds integrations in a skills directory: NAME.wasm, NAME.ts or NAME.js, or a
// folder NAME with one .wasm or one entry in it. It never runs or compiles a module.
package skills

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// Dir is the name of the skills directory in a home or a project.
const Dir = "skills"

// A Skill is an integration's module and its SKILL.md.
type Skill struct {
	Name string
	// Path is the module or its entry, or the folder if the skill has more than one module.
	Path string
	// Read is set if the module is not on disk. Path is then only a label.
	// Read returns the module, or enough of it to show that it is over the limit.
	Read func(limit bytesize.Size) ([]byte, error)
	// Err says why the skill cannot be used. It affects no other skill.
	Err error

	doc        string // where its SKILL.md would be
	fsys       fs.FS  // or nil for a skill on disk
	ownsFolder bool   // Path is in a folder of the skill's own, from which it may import
}

// Doc returns the skill's SKILL.md. It calls read if the skill is on disk.
func (s *Skill) Doc(read func(path string, limit bytesize.Size) ([]byte, error)) ([]byte, error) {
	switch {
	case s.doc == "":
		return nil, fs.ErrNotExist
	case s.fsys == nil:
		return read(s.doc, skilldoc.MaxSize)
	}
	return readFS(s.fsys, s.doc, skilldoc.MaxSize)
}

// DocDigest returns what a pin records of the results of [Skill.Doc]. A SKILL.md that
// cannot be read reaches no agent, and so counts as absent.
func DocDigest(doc []byte, err error) string {
	if err != nil {
		return config.NoDoc
	}
	return Digest(doc)
}

// Digest returns the SHA-256 of a file's content, in lower-case hex.
func Digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Version returns what a pin would record of a skill in the folder. Its SHA256 is "" if
// the module cannot be read.
func (s *Skill) Version(folder config.Folder) config.Pin {
	version := config.Pin{DocSHA256: DocDigest(s.Doc(folder.Read))}
	if module, err := s.Load(folder.Read, bytesize.GiB); err == nil {
		version.SHA256 = module.Digest()
	}
	return version
}

// readFS reads at most one byte more than limit, so that the caller can tell that a file is too large.
func readFS(fsys fs.FS, name string, limit bytesize.Size) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)+1))
}

// Names returns the name of everything in dir that may be a skill.
func Names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.From(err, fault.Config)
	}
	var names []string
	for _, entry := range entries {
		if !hidden(entry.Name()) {
			names = append(names, NameOf(entry.Name()))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// hidden reports whether a name starts with a dot, as the side files of editors and of macOS do.
func hidden(name string) bool { return strings.HasPrefix(name, ".") }

// NameOf returns a file's name without the ending of a module.
func NameOf(file string) string {
	if isWasm(file) || sources.IsEntry(file) {
		return strings.TrimSuffix(file, path.Ext(file))
	}
	return file
}

func isWasm(name string) bool { return strings.HasSuffix(name, ".wasm") && !hidden(name) }

// Find returns the named skill, or nil. It looks at nothing else in dir, so
// its cost does not depend on how many skills there are.
func Find(dir, name string) *Skill {
	if name == "" || hidden(name) || name != filepath.Base(name) {
		return nil
	}
	modules := modulesOf(os.DirFS(dir), name)
	for i, module := range modules {
		modules[i] = filepath.Join(dir, module)
	}
	return choose(name, filepath.Join(dir, name), modules)
}

// At returns the skill at a path that need not be in a skills directory: a module's file, or a
// folder that holds a module. It returns nil for any other folder. An entry may import from its folder.
func At(file string) *Skill {
	if info, err := os.Stat(file); err != nil || !info.IsDir() {
		return &Skill{Name: NameOf(filepath.Base(file)), Path: file, ownsFolder: true}
	}
	whole, _ := filepath.Abs(file) // "." has a name too
	name := filepath.Base(whole)
	modules := modulesIn(os.DirFS(file), name)
	for i, module := range modules {
		modules[i] = filepath.Join(file, module)
	}
	skill := choose("skill", filepath.Clean(file), modules) // the caller decides whether the folder's name will do
	if skill != nil {
		skill.Name = name
	}
	return skill
}

// All returns the skills of a file system that is laid out as a skills directory.
func All(fsys fs.FS) ([]*Skill, error) {
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	var all []*Skill
	seen := map[string]bool{}
	for _, entry := range entries {
		name := NameOf(entry.Name())
		if hidden(name) || seen[name] {
			continue
		}
		seen[name] = true
		if skill := choose(name, name, modulesOf(fsys, name)); skill != nil {
			skill.Read = func(limit bytesize.Size) ([]byte, error) { return readFS(fsys, skill.Path, limit) }
			skill.doc, skill.fsys = path.Join(name, skilldoc.File), fsys
			all = append(all, skill)
		}
	}
	return all, nil
}

// modulesOf returns the slash-separated path of each module that goes by a name in a skills directory.
func modulesOf(dir fs.FS, name string) (modules []string) {
	if _, err := fs.Lstat(dir, "."); errors.Is(err, fs.ErrNotExist) { // most homes have no skills, and every call looks
		return nil
	}
	isThere := func(file string) bool {
		_, err := fs.Lstat(dir, file)
		return err == nil
	}
	hasWasm := isThere(name + ".wasm")
	if folder, err := fs.Sub(dir, name); err == nil {
		for _, module := range modulesIn(folder, name) {
			if isWasm(module) || !hasWasm { // otherwise it is a script that goes with the SKILL.md
				modules = append(modules, path.Join(name, module))
			}
		}
	}
	if hasWasm {
		modules = append(modules, name+".wasm")
	}
	for _, ending := range sources.Endings() {
		if sources.IsEntry(name+ending) && isThere(name+ending) {
			modules = append(modules, name+ending)
		}
	}
	return modules
}

// modulesIn returns the names of the modules in a skill's folder.
func modulesIn(folder fs.FS, name string) (modules []string) {
	entries, _ := fs.ReadDir(folder, ".") // it need not be a folder, or exist
	for _, entry := range entries {
		if isWasm(entry.Name()) {
			modules = append(modules, entry.Name())
		}
	}
	if modules == nil && len(entries) > 0 {
		return sources.Entries(folder, name)
	}
	return modules
}

// choose makes a skill of the modules that go by one name, or nil if there are none.
func choose(name, folder string, modules []string) *Skill {
	if len(modules) == 0 {
		return nil
	}
	skill := &Skill{Name: name, Path: modules[0], doc: filepath.Join(folder, skilldoc.File), ownsFolder: filepath.Dir(modules[0]) == folder}
	if err := config.CheckName(name); err != nil {
		skill.Err = fault.New(fault.Config, "%s: %w", skill.Path, err).WithHint("rename it")
	} else if len(modules) > 1 {
		skill.Path = folder
		skill.Err = fault.New(fault.Config, "skill %s has more than one module: %s", name, strings.Join(modules, ", ")).
			WithHint("keep one")
	}
	return skill
}

// Files returns the path of every file in dir that a skill could be loaded
// from. Some may not exist.
func Files(dir string) ([]string, error) {
	names, err := Names(dir)
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name, skilldoc.File))
		for _, module := range modulesOf(os.DirFS(dir), name) {
			paths = append(paths, filepath.Join(dir, module))
		}
		if skill := Find(dir, name); skill != nil && skill.IsSource() && skill.ownsFolder {
			for _, file := range sources.Used(filepath.Join(dir, name)) {
				paths = append(paths, filepath.Join(dir, name, file))
			}
		}
	}
	return paths, err
}
