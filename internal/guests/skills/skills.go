// Package skills finds integrations in a skills directory: NAME.wasm, or a
// folder NAME with one .wasm in it. It never loads a module.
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
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// Dir is the name of the skills directory in a home or a project.
const Dir = "skills"

// A Skill is an integration's module and its SKILL.md.
type Skill struct {
	Name string
	// Path is the module, or the folder if the skill has more than one module.
	Path string
	// Read is set if the module is not on disk. Path is then only a label.
	// Read returns the module, or enough of it to show that it is over the limit.
	Read func(limit bytesize.Size) ([]byte, error)
	// Err says why the skill cannot be used. It affects no other skill.
	Err error

	doc  string // where its SKILL.md would be
	fsys fs.FS  // or nil for a skill on disk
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
	if module, err := folder.Read(s.Path, bytesize.GiB); err == nil {
		version.SHA256 = Digest(module)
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
			names = append(names, strings.TrimSuffix(entry.Name(), ".wasm"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// hidden reports whether a name starts with a dot, as the side files of editors and of macOS do.
func hidden(name string) bool { return strings.HasPrefix(name, ".") }

// Find returns the named skill, or nil. It looks at nothing else in dir, so
// its cost does not depend on how many skills there are.
func Find(dir, name string) *Skill {
	if name == "" || hidden(name) || name != filepath.Base(name) {
		return nil
	}
	folder := filepath.Join(dir, name)
	modules := modulesIn(folder)
	if _, err := os.Lstat(folder + ".wasm"); err == nil {
		modules = append(modules, folder+".wasm")
	}
	return choose(name, folder, modules)
}

// All returns the skills of a file system that is laid out as a skills directory.
func All(fsys fs.FS) ([]*Skill, error) {
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, fault.From(err, fault.Config)
	}
	modules := map[string][]string{}
	for _, entry := range entries {
		name := entry.Name()
		inner, _ := fs.ReadDir(fsys, name) // it need not be a folder
		for _, module := range inner {
			if !hidden(name) && isModule(module.Name()) {
				modules[name] = append(modules[name], path.Join(name, module.Name()))
			}
		}
		if bare := strings.TrimSuffix(name, ".wasm"); isModule(name) {
			modules[bare] = append(modules[bare], name)
		}
	}
	var all []*Skill
	for name, paths := range modules {
		skill := choose(name, name, paths)
		skill.Read = func(limit bytesize.Size) ([]byte, error) { return readFS(fsys, skill.Path, limit) }
		skill.doc, skill.fsys = path.Join(name, skilldoc.File), fsys
		all = append(all, skill)
	}
	return all, nil
}

func isModule(name string) bool { return strings.HasSuffix(name, ".wasm") && !hidden(name) }

// choose makes a skill of the modules that go by one name, or nil if there are none.
func choose(name, folder string, modules []string) *Skill {
	if len(modules) == 0 {
		return nil
	}
	skill := &Skill{Name: name, Path: modules[0], doc: filepath.Join(folder, skilldoc.File)}
	if err := config.CheckName(name); err != nil {
		skill.Err = fault.New(fault.Config, "%s: %w", skill.Path, err).WithHint("rename it")
	} else if len(modules) > 1 {
		skill.Path = folder
		skill.Err = fault.New(fault.Config, "skill %s has more than one module: %s", name, strings.Join(modules, ", ")).
			WithHint("keep one")
	}
	return skill
}

func modulesIn(folder string) []string {
	entries, _ := os.ReadDir(folder) // it need not be a folder, or exist
	var modules []string
	for _, entry := range entries {
		if name := entry.Name(); isModule(name) {
			modules = append(modules, filepath.Join(folder, name))
		}
	}
	return modules
}

// Files returns the path of every file in dir that a skill could be loaded
// from. Some may not exist.
func Files(dir string) ([]string, error) {
	names, err := Names(dir)
	var paths []string
	for _, name := range names {
		folder := filepath.Join(dir, name)
		paths = append(paths, folder+".wasm", filepath.Join(folder, skilldoc.File))
		paths = append(paths, modulesIn(folder)...)
	}
	return paths, err
}
