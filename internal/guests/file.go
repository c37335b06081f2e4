package guests

import (
	"io"
	"maps"
	"os"
	"slices"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/files/diskcache"
	"github.com/mcprt/mcprt/internal/sandbox"
	"github.com/mcprt/mcprt/internal/text/bytesize"
)

// A skillFile is what the loader knows of one skill. It counts as a user of both guests.
type skillFile struct {
	stamp   files.Stamp
	latest  *Guest // the version that has the stamp
	working *Guest // the last usable version, or nil
}

// File returns the guest that is now at path, for the skill with the given key. It
// calls read only if the file has changed. The caller must release the guest.
func (l *Loader) File(key, path string, read func(string, bytesize.Size) ([]byte, error), limit bytesize.Size) (*Guest, error) {
	stamp := files.StampOf(path)
	unchanged := func(f *skillFile) *Guest {
		if f.stamp.Equal(stamp) && f.latest.Size <= limit {
			return f.latest
		}
		return nil
	}
	if g := l.hold(key, unchanged); g != nil {
		return g, nil
	}
	if err := checkFile(path, limit); err != nil {
		return nil, err
	}
	wasm, err := read(path, limit)
	if err != nil {
		return nil, fault.From(err, fault.GuestFault)
	}
	g := l.guest(wasm, false)
	diskcache.Supersede(l.cacheDir, key, g.SHA256)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bySkill[key] == nil {
		l.bySkill[key] = &skillFile{}
	}
	l.bySkill[key].stamp = stamp
	replace(&l.bySkill[key].latest, g)
	return g, nil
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
	if err := checkFile(path, limit); err != nil {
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
