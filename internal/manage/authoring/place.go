package authoring

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// An Installed says where a module was written.
type Installed struct {
	Path string
	// Replaced names the files that were there, and now hold something else or are gone.
	Replaced []string

	origin  Origin
	earlier string // the digest of the module that was there, or ""
	untidy  error  // why an earlier extra is still there, or a script cannot be run
}

// Install copies the module, and its SKILL.md and extras if it has those, into the home's skills or
// the project's. agreed is the [Module.Review] that the user has accepted. A failure changes nothing.
// While one file replaces another of its kind, no reader finds two modules, or part of one.
func (m *Module) Install(ctx context.Context, target project.Target, agreed *Review) (*Installed, error) {
	in := &Installed{Replaced: []string{}}
	err := transact(ctx, target, "install "+m.Name, func(c *change) error {
		if now, err := m.Review(target); err != nil {
			return err
		} else if !reflect.DeepEqual(now, agreed) {
			return fault.New(fault.Denied, "what goes with the name %s has just changed, so nothing was installed", m.Name).WithHint("run the command again")
		}
		if m.grant != nil {
			if err := c.setGrant(m.Name, *m.grant); err != nil {
				return err
			}
		}
		if err := in.record(c, m, agreed.onlyCopy); err != nil {
			return err
		}
		return c.editSkills(func(mode fs.FileMode) (map[string][]byte, error) { return in.place(c, m, mode) })
	})
	if err != nil {
		return nil, err
	}
	m.forget(target.Places, in.earlier)
	return in, nil
}

func (in *Installed) record(c *change, m *Module, onlyCopy bool) error {
	in.origin = m.from
	in.origin.Pin = m.versionIn(c.folder)
	if onlyCopy {
		old, _ := c.origin(m.Name) // a damaged record vouches for nothing
		in.origin.Path = old.Path
	}
	paths := c.originFiles(m.Name)
	data, _ := json.MarshalIndent(originRecord{originVersion, in.origin}, "", "  ") // it is only text
	if err := c.write(files.Private, files.File{Path: paths[0], Data: append(data, '\n')}); err != nil {
		return err
	}
	_, err := c.remove(filepath.Dir(paths[0]), paths[1:]...)
	return err
}

// pathIn returns where the module's own file goes. If it can, it takes the place of the old module's
// file, wherever that is. To move it would take two steps, and a reader could come between them.
func (m *Module) pathIn(folder string, old *skills.Skill) string {
	info, err := os.Stat(folder)
	switch name := m.fileName(); {
	case m.Source != nil && len(m.Source.Files) > 1:
		return filepath.Join(folder, name)
	case old != nil && filepath.Ext(old.Path) == filepath.Ext(name):
		return old.Path
	case m.Skill != nil || err == nil && info.IsDir():
		return filepath.Join(folder, name)
	default:
		return folder + filepath.Ext(name)
	}
}

// place writes the module in place of any of its name, and returns what it wrote.
func (in *Installed) place(c *change, m *Module, mode fs.FileMode) (map[string][]byte, error) {
	folder, old := filepath.Join(c.dir(), m.Name), c.find(m.Name)
	if old != nil && old.Err != nil {
		return nil, old.Err
	} else if old != nil {
		in.earlier = old.Version(c.folder).SHA256
	}
	in.Path = m.pathIn(folder, old)
	code, written := m.files(in.Path), map[string][]byte{}
	for _, file := range append(code, files.File{Path: filepath.Join(folder, skilldoc.File)}) {
		for dir := filepath.Dir(file.Path); len(dir) >= len(folder); dir = filepath.Dir(dir) {
			if err := project.RefuseLink(dir); err != nil {
				return nil, err
			}
		}
	}
	var all []files.File
	var update *skilldoc.Update
	if m.Skill != nil { // first, since a folder is no skill until it has a module
		update = m.planExtras(folder)
		if len(update.Kept) > 0 {
			return nil, fault.New(fault.Usage, "%s is behind a link, and this would write to the folder that the link leads to", update.Kept[0]).
				WithHint("remove the link, or put a real folder in its place")
		}
		all = slices.Concat(update.Files, []files.File{{Path: filepath.Join(folder, skilldoc.File), Data: m.Skill}})
	}
	for _, extra := range m.extras { // the update leaves out an extra that is there already
		written[filepath.Join(folder, extra.Name)] = extra.Data
	}
	isCode := func(f files.File) bool {
		return slices.ContainsFunc(code, func(g files.File) bool { return f.Path == g.Path })
	}
	all = append(slices.DeleteFunc(all, isCode), code...)
	for _, f := range all {
		old, err := files.Read(f.Path, bytesize.Size(len(f.Data)))
		if !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(old, f.Data) && filepath.Base(f.Path) != skilldoc.RecordFile {
			in.Replaced = append(in.Replaced, f.Path)
		}
		written[f.Path] = f.Data
	}

	unused := slices.DeleteFunc(codeOf(old), func(path string) bool { return written[path] != nil })
	if err := c.write(mode, all...); err != nil {
		return nil, err
	}
	removed, err := c.remove(c.dir(), unused...)
	if err != nil {
		return nil, err
	}
	if now := c.find(m.Name); now == nil || now.Path != in.Path || now.Version(c.folder).SHA256 != m.digest() {
		return nil, fault.New(fault.Config, "other files in %s would be taken for the code of %s", folder, m.Name).WithHint("move them away, and install it again")
	}
	in.Replaced = append(in.Replaced, removed...)
	if update != nil {
		removed, in.untidy = update.Finish()
		in.Replaced = append(in.Replaced, removed...)
	}
	return written, nil
}

// planExtras counts the module's imports among its extras. Otherwise a file that was an extra,
// and is now imported, would be removed as an extra that the skill no longer has.
func (m *Module) planExtras(folder string) *skilldoc.Update {
	return skilldoc.PlanUpdate(folder, slices.Concat(m.extras, m.imports()), true)
}

// codeOf returns the files of an installed skill's module, or nil if skill is nil.
func codeOf(skill *skills.Skill) []string {
	if skill == nil {
		return nil
	}
	m := &Module{}
	if !skill.IsSource() || m.load(skill, bytesize.GiB) != nil {
		return []string{skill.Path}
	}
	var paths []string
	for _, file := range slices.Backward(m.files(skill.Path)) {
		paths = append(paths, file.Path)
	}
	return paths
}
