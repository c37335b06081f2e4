package authoring

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/mcprt/mcprt/internal/config"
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
	// Replaced names the files that were there, and held something else.
	Replaced []string

	written map[string][]byte
	earlier string // the digest of the module that was there, or ""
}

// Install copies the module, and its SKILL.md if it has one, into the home's skills or
// the project's. agreed is the [Module.Review] that the user has accepted. At no time
// does a reader find two modules, or part of one.
func (m *Module) Install(ctx context.Context, target project.Target, agreed *Review) (*Installed, error) {
	unlock, err := config.Lock(ctx, target.Home)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if now, err := m.Review(target); err != nil {
		return nil, err
	} else if !reflect.DeepEqual(now, agreed) {
		return nil, fault.New(fault.Denied, "what goes with the name %s has just changed, so nothing was installed", m.Name).WithHint("run the command again")
	}
	in := &Installed{Replaced: []string{}, written: map[string][]byte{}}
	if target.InProject {
		err = target.WriteProject(func(dir string) (map[string][]byte, error) {
			dir = filepath.Join(dir, skills.Dir)
			if err := project.RefuseLink(dir); err != nil {
				return nil, err
			}
			return in.written, in.place(m, dir, files.Shared)
		})
	} else { // the home's skills may be behind a link, since the user made it
		err = in.place(m, filepath.Join(target.Home, skills.Dir), files.Private)
	}
	if _, explained := errors.AsType[*fault.Error](err); err != nil && !explained {
		return nil, fault.New(fault.Config, "cannot install %s: %w", m.Name, err)
	}
	if err != nil {
		return nil, err
	}
	m.forget(target.Places, in.earlier)
	if !agreed.onlyCopy {
		originOf(target.Home, in.Path).Store(origin{originVersion, m.source(), skills.Digest(m.Wasm)})
	}
	return in, nil
}

// place writes the module over the existing module of that name, wherever its file is. To move
// from NAME.wasm to NAME/ would take two steps, and a reader could come between them.
func (in *Installed) place(m *Module, dir string, mode fs.FileMode) error {
	folder := filepath.Join(dir, m.Name)
	if err := project.RefuseLink(folder); err != nil {
		return err
	}
	info, err := os.Stat(folder)
	switch old := skills.Find(dir, m.Name); {
	case old != nil && old.Err != nil:
		return old.Err
	case old != nil:
		in.Path, in.earlier = old.Path, fileDigest(old.Path)
	case m.Skill != nil || err == nil && info.IsDir():
		in.Path = filepath.Join(folder, m.Name+".wasm")
	default:
		in.Path = folder + ".wasm"
	}
	var all []files.File
	if m.Skill != nil { // first, since a folder is no skill until it has a module
		all = append(all, files.File{Path: filepath.Join(folder, skilldoc.File), Data: m.Skill})
	}
	all = append(all, files.File{Path: in.Path, Data: m.Wasm})
	for _, f := range all {
		old, err := files.Read(f.Path, bytesize.Size(len(f.Data)))
		if !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(old, f.Data) {
			in.Replaced = append(in.Replaced, f.Path)
		}
		in.written[f.Path] = f.Data
	}
	err = files.ReplaceAll(mode, all...)
	if err != nil && info == nil {
		_ = os.Remove(folder) // it was made for the SKILL.md
	}
	return err
}
