package core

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

// skillKey is the loader's name for a skill, whether that is one file or a folder.
func skillKey(folder config.Folder, name string) string { return filepath.Join(folder.Dir, name) }

// forgetRemovedSkills frees the guests of a folder's skills that are not among the sorted names.
func (c *Core) forgetRemovedSkills(folder config.Folder, names []string) {
	for _, key := range c.guests.Skills() {
		if _, found := slices.BinarySearch(names, filepath.Base(key)); !found && filepath.Dir(key) == folder.Dir {
			c.guests.Forget(key)
		}
	}
}

// loadGuest sets the call's guest and manifest. If a skill's file has been replaced by one
// that cannot be used, they are those of the last version that worked. The caller must
// call releaseGuest.
func (c *Call) loadGuest(ctx context.Context) error {
	in := c.integration
	err := c.loadModule(ctx)
	if err == nil {
		err = c.loadManifest(ctx)
	}
	if err == nil && in.skill != nil {
		c.session.core.guests.Works(skillKey(in.folder, in.name), c.guest)
		c.config.broken.Delete(in.name)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}

	c.releaseGuest()
	c.guest = c.lastWorking(in)
	if c.guest == nil || c.loadManifest(ctx) != nil {
		return err
	}
	if logged, _ := c.config.broken.Swap(in.name, err.Error()); logged != err.Error() {
		c.session.warn(keepingLastWorking(in.name, err))
	}
	return nil
}

// loadModule sets the call's guest to the integration's module as it now is.
func (c *Call) loadModule(ctx context.Context) (err error) {
	in, loader := c.integration, c.session.core.guests
	engine := c.session.core.session.scriptEngine // a guest outlasts the session that loads it
	switch {
	case in.skill == nil:
		c.guest = loader.Generic()
	case in.skill.Read == nil && in.folder.Dir != "":
		c.guest, err = c.loadFromDisk(ctx, engine)
	case in.skill.Err != nil:
		err = in.skill.Err
	default:
		c.guest, err = loader.Fixed(in.skill, in.guestLimits().ModuleSize, engine)
	}
	return err
}

// loadFromDisk reads no file while mcprt replaces a skill, and so never mixes two versions.
func (c *Call) loadFromDisk(ctx context.Context, engine guests.EngineFunc) (*guests.Guest, error) {
	in, loader := c.integration, c.session.core.guests
	key, limit := skillKey(in.folder, in.name), in.guestLimits().ModuleSize
	if g := loader.Unchanged(key, in.skill, limit); g != nil {
		return g, nil
	}
	defer config.HoldOffEdits(ctx, c.session.workspace.places.Home)()
	skill := cmp.Or(skills.Find(filepath.Join(in.folder.Dir, skills.Dir), in.name), in.skill) // the new version may have another entry
	if skill.Err != nil {
		return nil, skill.Err
	}
	return loader.File(key, skill, in.folder.Read, limit, engine)
}

// loadManifest checks the guest against the grant's pin, and then sets the call's manifest.
func (c *Call) loadManifest(ctx context.Context) (err error) {
	in := c.integration
	switch {
	case in.skill == nil && in.isService:
		c.manifest = guests.BuiltinManifest(in.name)
		return nil
	case in.skill == nil:
		c.manifest = guests.BuiltinManifest("")
		return nil
	}
	version := config.Pin{SHA256: c.guest.SHA256}
	if in.entry.Grant.DocSHA256 != "" { // otherwise the file need not be read
		version.DocSHA256 = skills.DocDigest(in.skill.Doc(in.folder.Read))
	}
	if err := in.checkPin(version); err != nil {
		return err
	}
	c.manifest, err = c.guest.Manifest(ctx, in.name, in.guestLimits(), c.lease)
	return err
}

// checkPin returns a denial unless the skill's grant is for this version of it.
func (in *integration) checkPin(version config.Pin) error {
	denial := in.entry.Grant.CheckPin(version, in.name, in.skill.Path)
	if denial == nil {
		return nil
	}
	command := in.grantCommand()
	command.Lead = "if you trust it, "
	return denial.WithFix(fault.Fix{Command: command})
}

func (c *Call) releaseGuest() {
	if c.integration.skill != nil && c.guest != nil {
		c.guest.Release()
	}
	c.guest = nil
}

// lastWorking returns the guest that takes a broken skill's place, or nil. The caller must release it.
func (c *Call) lastWorking(in *integration) *guests.Guest {
	if in.skill == nil || c.session.workspace.isForOneRequest() {
		return nil
	}
	return c.session.core.guests.Working(skillKey(in.folder, in.name))
}

func (c *Call) hasLastWorking(in *integration) bool {
	g := c.lastWorking(in)
	if g != nil {
		g.Release()
	}
	return g != nil
}

func keepingLastWorking(name string, problem error) *fault.Error {
	return fault.Wrap(problem, fault.GuestFault, "keeping the version of "+name+" that worked")
}
