package project

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills"
)

// A Target is the config that a command reads and changes: the home's, or the project's.
type Target struct {
	Places
	InProject bool
	// Builtin holds the servers that need no entry.
	Builtin []config.Server
	// ConfigFile is the extra config file, or "".
	ConfigFile string
}

// Scope returns the scope of the folder that is changed.
func (t Target) Scope() config.Scope {
	if t.InProject {
		return config.Project
	}
	return config.Home
}

// LoadHome reads the home's config and the extra file, without the project's config.
func (t Target) LoadHome() (*config.Config, error) {
	return config.Load(t.Builtin, []config.Folder{t.HomeFolder()}, t.ConfigFile)
}

// Edit takes the config lock, and runs change on the target's folder.
func (t Target) Edit(ctx context.Context, change func(config.Folder) error) error {
	unlock, err := config.Lock(ctx, t.Home)
	if err != nil {
		return err
	}
	defer unlock()
	if t.InProject {
		return t.Now().EditProject(change)
	}
	return change(t.HomeFolder())
}

// EditProject runs change on the project, which is made in the working directory if there
// is none. A project that was trusted or empty is trusted afterwards, since the edit is the
// user's own. An untrusted project stays untrusted. The caller holds the config lock.
func (p Places) EditProject(change func(config.Folder) error) error {
	dir, err := p.ProjectToChange()
	if err != nil {
		return err
	}
	if err := refuseOutsideConfig(dir); err != nil {
		return err
	}
	before, err := Trusted(p.Home, dir)
	if err != nil {
		return change(Unchecked(dir))
	}
	if err := change(before.Folder()); err != nil {
		return err
	}
	after, err := Scan(dir)
	if err != nil {
		return err
	}
	// Only the config was edited, so every other file keeps the digest that was trusted.
	for name, file := range after.files {
		if _, known := before.files[name]; file.Extra && !known {
			delete(after.files, name)
		} else if !isConfig(name) {
			after.files[name] = before.files[name]
		}
	}
	return Trust(p.Home, after)
}

// ProjectToChange returns the project's folder, which need not exist yet.
func (p Places) ProjectToChange() (string, error) {
	dir := cmp.Or(p.Project, filepath.Join(p.WorkDir, dirName))
	if p.isHome(dir) {
		return "", fault.New(fault.Usage, "%s is a home, and cannot be a project", dir).WithHint("run this in the project's own folder")
	}
	return dir, RefuseLink(dir)
}

// WriteProject is [Places.EditProject] for a change to the project's skills. write
// returns what it wrote, by path. Trust extends to those bytes, and not to a file
// that someone else has changed meanwhile. The caller holds the config lock.
func (p Places) WriteProject(write func(dir string) (map[string][]byte, error)) error {
	dir, err := p.ProjectToChange()
	if err != nil {
		return err
	}
	before, untrusted := Trusted(p.Home, dir)
	written, err := write(dir)
	if err != nil || untrusted != nil {
		return err
	}
	after, err := listWithExtras(dir)
	if err != nil {
		return err
	}
	for name, file := range after.files {
		if data, ok := written[filepath.Join(dir, name)]; ok {
			file.SHA256 = skills.Digest(data)
		} else if file.Extra {
			file.SHA256 = before.files[name].SHA256
		} else {
			file = before.files[name]
		}
		after.files[name] = file
	}
	return Trust(p.Home, after)
}

// RefuseLink returns an error if a folder that is to be written to is a link, which a
// cloned repository can aim anywhere.
func RefuseLink(folder string) error {
	// Windows reports a junction as irregular.
	if info, err := os.Lstat(folder); err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
		return fault.New(fault.Usage, "%s is a link, and this would write to the folder that it leads to", folder).
			WithHint("remove the link, or put a real folder in its place")
	}
	return nil
}

// refuseOutsideConfig returns an error if an edit of the project folder's config could
// change a file that is not the project's.
func refuseOutsideConfig(dir string) error {
	root := files.RealPath(filepath.Dir(dir))
	for _, path := range config.Files(dir) {
		target := files.RealPath(path)
		if _, inside := files.Within(root, target); !inside {
			return fault.New(fault.Usage, "%s is a link that leads out of the project, to %s", path, target).
				WithHint("put a copy in its place, or edit the config by hand")
		}
	}
	return nil
}
