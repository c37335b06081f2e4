package guests

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/guests/skills/sources"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A skillFile is what the loader knows of one skill. It counts as a user of both guests.
type skillFile struct {
	stamps  map[string]files.Stamp // by path; never changed
	latest  *Guest                 // the version that has the stamps
	working *Guest                 // the last usable version, or nil
}

// Unchanged returns the guest that [Loader.File] last returned, or nil if one of the skill's files
// has changed since. The caller must release the guest.
func (l *Loader) Unchanged(key string, skill *skills.Skill, limit bytesize.Size) *Guest {
	var stamps map[string]files.Stamp
	latest := l.hold(key, func(f *skillFile) *Guest {
		stamps = f.stamps
		return f.latest
	})
	if _, isSame := stamps[skill.Path]; isSame && latest.Size <= limit && stillHold(stamps) {
		return latest
	} else if latest != nil {
		latest.Release()
	}
	return nil
}

// File reads a skill on disk, and returns its guest. key is the skill's name in the loader.
// The caller must release the guest.
func (l *Loader) File(key string, skill *skills.Skill, read func(string, bytesize.Size) ([]byte, error), limit bytesize.Size, engine EngineFunc) (*Guest, error) {
	if err := checkFile(skill.Path, limit); err != nil {
		return nil, err
	}
	module, err := skill.Load(read, limit)
	if err != nil {
		return nil, loadError(err)
	} else if module.Size() > limit {
		return nil, tooLarge(skill.Path, limit)
	}
	g := l.guestOf(module, engine)
	diskcache.Supersede(l.cacheDir, key, g.SHA256)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bySkill[key] == nil {
		l.bySkill[key] = &skillFile{}
	}
	l.bySkill[key].stamps = module.Stamps
	replace(&l.bySkill[key].latest, g)
	return g, nil
}

func stillHold(stamps map[string]files.Stamp) bool {
	for path, stamp := range stamps {
		if !stamp.Equal(files.StampOf(path)) {
			return false
		}
	}
	return true
}

func loadError(err error) error {
	if errors.Is(err, files.ErrTooLarge) {
		return fault.From(err, fault.Limit).WithHint("make the skill smaller")
	}
	return fault.From(err, fault.GuestFault)
}

// Works records that g, which the caller holds, is a usable version of the skill.
func (l *Loader) Works(key string, g *Guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.bySkill[key]; f != nil && f.latest == g {
		replace(&f.working, g)
	}
}

// Working returns the skill's last usable version, which the caller must release, or nil.
func (l *Loader) Working(key string) *Guest {
	return l.hold(key, func(f *skillFile) *Guest { return f.working })
}

// Forget frees the guests of a skill that is gone, once their calls have ended.
func (l *Loader) Forget(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.bySkill[key]; f != nil {
		replace(&f.latest, nil)
		replace(&f.working, nil)
		delete(l.bySkill, key)
	}
}

// Skills returns the key of each skill that has been loaded and not forgotten.
func (l *Loader) Skills() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.bySkill))
}

func (l *Loader) hold(key string, choose func(*skillFile) *Guest) *Guest {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.bySkill[key]; f != nil {
		if g := choose(f); g != nil {
			g.users++
			return g
		}
	}
	return nil
}

// replace moves the loader's hold from one guest to another. Either may be nil.
func replace(held **Guest, g *Guest) {
	if g != nil {
		g.users++
	}
	if *held != nil {
		(*held).release()
	}
	*held = g
}

// Glance returns an error if a module's size or first bytes are wrong.
func Glance(path string, limit bytesize.Size) error {
	if err := checkFile(path, limit); err != nil || sources.IsEntry(filepath.Base(path)) {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fault.From(err, fault.GuestFault)
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 8)) // a failed read looks cut short
	return sandbox.CheckHeader(start)
}

func checkFile(path string, limit bytesize.Size) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fault.From(err, fault.GuestFault).WithHint("restore the module, or remove the link to it")
	case !info.Mode().IsRegular():
		return fault.New(fault.GuestFault, "%s is not a regular file", path).WithHint("put the module itself there")
	case info.Size() > int64(limit):
		return tooLarge(path, limit)
	}
	return nil
}
