package runtime

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests"
	"github.com/mcprt/mcprt/internal/guests/skills"
)

// skillKey names a skill in a folder, whichever of the two layouts it has.
func skillKey(folder config.Folder, name string) string { return filepath.Join(folder.Dir, name) }

// forgetOthers frees the guests of a folder's skills but those with these names, in order.
func (r *Runtime) forgetOthers(folder config.Folder, names []string) {
	for _, key := range r.guests.Skills() {
		if _, found := slices.BinarySearch(names, filepath.Base(key)); !found && filepath.Dir(key) == folder.Dir {
			r.guests.Forget(key)
		}
	}
}

// load finds the integration's guest.
func (v *visit) load() (err error) {
	switch limit := v.limits(v.entry.Limits).ModuleSize; {
	case v.skill == nil:
		v.guest = v.runtime.guests.Builtin()
	case v.skill.Err != nil:
		err = v.skill.Err
	case v.skill.Read != nil:
		v.guest, err = v.runtime.guests.Fixed(v.skill.Path, v.skill.Read, limit)
	default:
		v.guest, err = v.runtime.guests.File(skillKey(v.folder, v.name), v.skill.Path, v.folder.Read, limit)
	}
	return err
}

// loadUsable finds the guest and its manifest. If the skill's file has been replaced
// by one that cannot be used, they are those of the version that last could.
func (v *visit) loadUsable(ctx context.Context) error {
	err := v.load()
	if err == nil {
		err = v.meet(ctx)
	}
	if err == nil && v.skill != nil {
		v.runtime.guests.Works(skillKey(v.folder, v.name), v.guest)
		v.runtime.broken.Delete(v.name)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	v.end()
	if v.guest = v.runtime.lastWorking(v.integration); v.guest == nil || v.meet(ctx) != nil {
		return err
	}
	if last, _ := v.runtime.broken.Swap(v.name, err.Error()); last != err.Error() {
		v.runtime.warn(keeping(v.name, err))
	}
	return nil
}

// lastWorking returns the guest that stands in for a broken skill, which the caller
// must release, or nil.
func (r *Runtime) lastWorking(in *integration) *guests.Guest {
	if in.skill == nil || r.isWorkspace {
		return nil
	}
	return r.guests.Working(skillKey(in.folder, in.name))
}

func (r *Runtime) hasWorking(in *integration) bool {
	g := r.lastWorking(in)
	if g != nil {
		g.Release()
	}
	return g != nil
}

func keeping(name string, problem error) *Error {
	return fault.Wrap(problem, fault.GuestFault, "keeping the version of "+name+" that worked")
}

// meet checks the guest against any pin, and learns its manifest.
func (v *visit) meet(ctx context.Context) (err error) {
	if pin := v.entry.Grant.SHA256; v.skill != nil && pin != "" && pin != v.guest.SHA256 {
		return fault.New(fault.Denied, "%s is not the module that was granted: its sha256 is %s", v.skill.Path, v.guest.SHA256).
			WithHint("if you trust it, run: %s", v.grantCommand())
	}
	if v.skill != nil && v.entry.Grant.DocSHA256 != "" {
		if err := v.checkDoc(skills.DocDigest(v.skill.Doc(v.folder.Read))); err != nil {
			return err
		}
	}
	if v.manifest = guests.Generic(); v.skill != nil || v.service {
		v.manifest, err = v.guest.Manifest(ctx, v.name, v.limits(v.entry.Limits))
	}
	return err
}

// checkDoc checks the digest of the skill's SKILL.md against any pin.
func (v *visit) checkDoc(digest string) error {
	change := "has changed"
	switch pinned := v.entry.Grant.DocSHA256; {
	case pinned == "" || pinned == digest:
		return nil
	case pinned == config.NoDoc:
		change = "has been added"
	case digest == config.NoDoc:
		change = "has been removed, or become unreadable,"
	}
	return fault.New(fault.Denied, "the SKILL.md of %s %s since the skill was pinned", v.name, change).
		WithHint("if you trust it, run: %s", v.grantCommand())
}

func (v *visit) grantCommand() string {
	return grantCommand(v.name, cmp.Or(v.entry.Scope, v.folder.Scope))
}

func (v *visit) end() {
	if v.skill != nil && v.guest != nil {
		v.guest.Release()
	}
	v.guest = nil
}
