package authoring

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A change is a series of edits to a skill, its grant and its record. It is undone if any edit fails.
type change struct {
	target project.Target
	skillsFolder
	undo []func() error
}

// transact runs edit under the config lock. what names the change for an error, as in "install acme".
func transact(ctx context.Context, target project.Target, what string, edit func(*change) error) error {
	unlock, err := config.Lock(ctx, target.Home)
	if err != nil {
		return err
	}
	defer unlock()
	c := &change{target: target}
	c.skillsFolder, err = skillsFolderOf(c.target)
	if err == nil {
		err = edit(c)
	}
	if err == nil {
		return nil
	}
	var stuck error
	for _, undo := range slices.Backward(c.undo) {
		stuck = errors.Join(stuck, undo())
	}
	if stuck != nil {
		return fault.New(fault.Config, "cannot %s: %s\nnor put all back as it was: %w", what, err.Error(), stuck).WithHint("mend the cause, and install the integration again")
	} else if _, explained := errors.AsType[*fault.Error](err); !explained {
		return fault.New(fault.Config, "cannot %s: %w", what, err)
	}
	return err
}

// editSkills runs edit, which returns what it wrote, by path. A trusted project stays trusted.
func (c *change) editSkills(edit func(mode fs.FileMode) (map[string][]byte, error)) error {
	if !c.target.InProject { // the home's skills may be behind a link, since the user made it
		_, err := edit(files.Private)
		return err
	}
	if err := project.RefuseLink(c.dir()); err != nil {
		return err
	}
	return c.target.WriteProject(func(string) (map[string][]byte, error) { return edit(files.Shared) })
}

// setGrant replaces a grant in config.toml. If the config is laid out so that it cannot be edited, nothing changes.
func (c *change) setGrant(name string, grant config.Grant) error {
	var path string
	var old []byte
	edit := func(do func(config.Folder) error) error {
		if c.target.InProject {
			return c.target.EditProject(do)
		}
		return do(c.folder)
	}
	return edit(func(folder config.Folder) (err error) {
		old, _ = os.ReadFile(filepath.Join(folder.Dir, config.TOMLFile)) // without a file, the config is empty
		path, err = config.ChangeGrant(folder, name, func(g *config.Grant) error {
			*g = grant
			return nil
		})
		if err == nil {
			c.undo = append(c.undo, func() error { return edit(func(config.Folder) error { return files.Replace(path, old) }) })
		}
		return err
	})
}

// keep arranges for path to be as it is now if the change fails. Folders that are made for it go again.
func (c *change) keep(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		existing := filepath.Dir(path)
		for !files.Exists(existing) && existing != filepath.Dir(existing) {
			existing = filepath.Dir(existing)
		}
		c.undo = append(c.undo, func() error { return removeUpTo(existing, path) })
		return nil
	} else if err != nil || info.IsDir() { // no folder is ever replaced
		return err
	}
	link, _ := os.Readlink(path) // it need not be a link
	var data []byte
	if link == "" {
		data, err = files.Read(path, bytesize.GiB)
		if err != nil {
			return err
		}
	}
	c.undo = append(c.undo, func() error {
		if now, err := os.Lstat(path); err == nil && os.SameFile(now, info) && now.ModTime().Equal(info.ModTime()) {
			return nil
		} else if link != "" {
			_ = os.Remove(path) // it may be gone already
			return os.Symlink(link, path)
		}
		return errors.Join(files.ReplaceAll(files.Shared, files.File{Path: path, Data: data}), os.Chmod(path, info.Mode().Perm()))
	})
	return nil
}

func (c *change) write(mode fs.FileMode, all ...files.File) error {
	for _, file := range all {
		if err := c.keep(file.Path); err != nil {
			return err
		}
	}
	return files.ReplaceAll(mode, all...)
}

// remove deletes those of the files that exist, and the folders below top that are left empty.
func (c *change) remove(top string, paths ...string) (removed []string, _ error) {
	for _, path := range paths {
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		if err := c.keep(path); err != nil {
			return nil, err
		}
		if err := removeUpTo(top, path); err != nil {
			return nil, err
		}
		removed = append(removed, path)
	}
	return removed, nil
}

// removeUpTo deletes a file, which need not exist, and then each empty folder between it and top.
func removeUpTo(top, path string) error {
	if err := files.RetryOnWindows(func() error { return os.Remove(path) }); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := filepath.Dir(path); len(dir) > len(top) && project.RefuseLink(dir) == nil && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
