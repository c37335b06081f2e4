package authoring

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	skillsrc "github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/terminal"
)

// A Module is a guest that is about to be installed.
type Module struct {
	// Name is the integration's name. It has not been checked.
	Name string
	Path string
	// Either Wasm or Source is its code.
	Wasm   []byte
	Source *skillsrc.Set
	// Skill is its SKILL.md, or nil.
	Skill []byte
	// extras are the files that go with Skill.
	extras []skilldoc.Extra
	from   Origin
	// updating is true if the user has asked for the next version of an installed skill.
	updating bool
	// grant, unless nil, takes the place of the skill's grant when the module is installed.
	grant *config.Grant
}

// Find returns the module at path, without reading it. If path is a folder, Find returns
// the folder's module and SKILL.md. A lone module is named after its file, and a skill by [folderName].
func Find(path string) (*Module, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fault.From(err, fault.Usage)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fault.From(err, fault.NotFound).WithHint("give a .ts, .js or .wasm file, a folder or an archive with one in it, or an HTTPS URL")
	}
	if !info.IsDir() {
		return &Module{Name: fileName(path), Path: path}, nil
	}
	modules := filesIn(path, ".wasm")
	for _, entry := range skillsrc.Entries(os.DirFS(path), filepath.Base(path)) {
		modules = append(modules, filepath.Join(path, entry))
	}
	switch {
	case len(modules) == 0 && len(filesIn(path, ".go")) > 0:
		return nil, fault.New(fault.NotFound, "%s has not been built", path).WithHint("run: mcprt build %s", terminal.Quote(path))
	case len(modules) == 0:
		return nil, fault.New(fault.NotFound, "%s has no .wasm file, and no .ts or .js file with a default export that has operations", path).
			WithHint("give the integration's own folder; build it first, unless it is TypeScript or JavaScript")
	case len(modules) > 1:
		return nil, fault.New(fault.Usage, "%s has more than one module: %s", path, strings.Join(modules, ", ")).WithHint("keep one, or give its file")
	}
	m := &Module{Name: fileName(modules[0]), Path: modules[0]}
	m.Skill, err = readSkill(path)
	if m.Skill != nil || filepath.Ext(m.Path) != ".wasm" && config.CheckName(filepath.Base(path)) == nil {
		m.Name = folderName(path, m.Skill)
	}
	return m, err
}

func fileName(path string) string { return skills.NameOf(filepath.Base(path)) }

// load reads the module's code from a skill.
func (m *Module) load(skill *skills.Skill, limit bytesize.Size) error {
	code, err := skill.Load(files.Read, limit)
	if err == nil {
		m.Wasm, m.Source = code.Wasm, code.Source
	}
	return err
}

// nameEntry calls the entry NAME.ts, unless it would be found under its own name in a folder called NAME.
func (m *Module) nameEntry() {
	if m.Source == nil {
		return
	}
	set, stem := m.Source, skills.NameOf(m.Source.Entry)
	hasRival := slices.ContainsFunc(slices.Concat(m.imports(), m.extras), func(f skilldoc.Extra) bool {
		other := skills.NameOf(f.Name)
		return filepath.Dir(f.Name) == "." && skillsrc.IsEntry(f.Name) &&
			(other == m.Name || stem != "index" && (other == "index" || skillsrc.HasDefaultExport(f.Data)))
	})
	name := m.Name + filepath.Ext(set.Entry)
	if _, taken := set.Files[name]; !taken && (hasRival || stem != "index" && !skillsrc.HasDefaultExport(set.Files[set.Entry])) {
		set.Files[name] = set.Files[set.Entry]
		delete(set.Files, set.Entry)
		set.Entry = name
	}
}

// fileName returns what the module's own file is called in a skill's folder.
func (m *Module) fileName() string {
	if m.Source != nil {
		return m.Source.Entry
	}
	return m.Name + ".wasm"
}

// imports returns the files that the entry imports.
func (m *Module) imports() (all []skilldoc.Extra) {
	for _, name := range cmp.Or(m.Source, &skillsrc.Set{}).Names() {
		if name != m.Source.Entry {
			all = append(all, skilldoc.Extra{Name: filepath.FromSlash(name), Data: m.Source.Files[name]})
		}
	}
	return all
}

// files returns the module's code as it is laid out when its own file is at path. That file comes last.
func (m *Module) files(path string) (all []files.File) {
	if m.Source == nil {
		return []files.File{{Path: path, Data: m.Wasm}}
	}
	for _, file := range m.imports() {
		all = append(all, files.File{Path: filepath.Join(filepath.Dir(path), file.Name), Data: file.Data})
	}
	return append(all, files.File{Path: path, Data: m.Source.Files[m.Source.Entry]})
}

func (m *Module) digest() string { return (&skills.Module{Wasm: m.Wasm, Source: m.Source}).Digest() }

// folderName returns the name in a folder's SKILL.md, or else the folder's name. The
// name in SKILL.md comes first, since a repository may be cloned under another name.
func folderName(dir string, skill []byte) string {
	if name, _, _ := findName(skill); config.CheckName(name) == nil && !sameName(name, filepath.Base(dir)) {
		return name
	}
	return filepath.Base(dir)
}

// filesIn returns the paths of the entries in dir that end in suffix and are not hidden.
func filesIn(dir, suffix string) []string {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed counts as empty
	var paths []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, suffix) && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// isOneOf reports whether path leads to the same file as any of the others.
func isOneOf(path string, others ...string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return files.Same(path, other) })
}

// HoldsModules reports whether dir, which need not exist, is the home's skills or the project's.
func HoldsModules(dir string, places project.Places) bool {
	return slices.ContainsFunc([]string{places.Home, places.Project}, func(folder string) bool {
		return folder != "" && (isOneOf(dir, filepath.Join(folder, skills.Dir)) ||
			filepath.Base(dir) == skills.Dir && isOneOf(filepath.Dir(filepath.Clean(dir)), folder))
	})
}

// Stale reports whether Go source beside the module has changed since it was built.
func (m *Module) Stale() bool {
	built, err := os.Stat(m.Path)
	return err == nil && slices.ContainsFunc(filesIn(filepath.Dir(m.Path), ".go"), func(path string) bool {
		source, err := os.Stat(path)
		return err == nil && !strings.HasSuffix(path, "_test.go") && source.ModTime().After(built.ModTime())
	})
}

// Save writes the module to its Path.
func (m *Module) Save(places project.Places) error {
	earlier := fileDigest(m.Path)
	if err := files.ReplaceAll(files.Shared, files.File{Path: m.Path, Data: m.Wasm}); err != nil {
		return fault.New(fault.Usage, "cannot write the module: %w", err)
	}
	m.forget(places, earlier)
	return nil
}

// cacheDir has a folder for each module, named by its digest.
func cacheDir(home string) string { return filepath.Join(home, "cache", "guests") }

// forget removes the machine code of an earlier version, unless that is still installed.
// Otherwise every edit would leave several times the module's size in the cache.
func (m *Module) forget(places project.Places, earlier string) {
	if earlier == "" || earlier == m.digest() {
		return
	}
	for _, dir := range []string{places.Home, places.Project} {
		if skill := skills.Find(filepath.Join(dir, skills.Dir), m.Name); dir != "" && skill != nil && skill.Version(project.Unchecked(dir)).SHA256 == earlier {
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
