package authoring

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/keyvalue"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/stores"
	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/state"
)

// A Removal says what [Uninstall] did.
type Removal struct {
	Name         string   `json:"name"`
	Removed      []string `json:"removed"`
	GrantRemoved bool     `json:"grant_removed"`
	StateRemoved bool     `json:"state_removed"`
	// Left says what still goes by the skill's name, in phrases that follow "it left".
	Left []string `json:"left"`
}

// Uninstall removes a skill, its grant and the record of its origin, or whichever of those is still there.
// A file that is not the skill's stays, and so does the skill's state unless withState is set.
func Uninstall(ctx context.Context, target project.Target, name string, withState bool) (*Removal, error) {
	if err := config.CheckName(name); err != nil {
		return nil, fault.From(err, fault.Usage).WithHint("give the name of an installed integration; mcprt list shows them")
	}
	r, stored := &Removal{Name: name, Removed: []string{}, Left: []string{}}, stores.Open(target.Home, target.ConfigFile)
	defer stored.Close()
	var owner state.Owner
	var foundState bool
	var digest string
	err := transact(ctx, target, "uninstall "+name, func(c *change) error {
		owner = keyvalue.OwnerOf(c.folder, name)
		var err error
		foundState, err = stored.HasState(ctx, owner)
		if err != nil && withState {
			return err
		}
		skill := c.find(name)
		if skill != nil && skill.Err != nil {
			return skill.Err
		}
		servers, err := serversNamed(target, name)
		if err != nil {
			return err
		}
		records, err := c.remove(filepath.Join(c.home, "origins"), c.originFiles(name)...)
		if err == nil && (skill != nil || records != nil || len(servers) == 0) { // otherwise the grant is the server's
			err = r.removeGrant(c, servers)
		}
		switch {
		case err != nil:
			return err
		case skill == nil && records == nil && !r.GrantRemoved && (!withState || !foundState):
			return notInstalled(target, name)
		case skill == nil:
			return nil
		}
		digest = skill.Version(c.folder).SHA256
		return c.editSkills(func(fs.FileMode) (map[string][]byte, error) { return nil, r.removeFiles(c, skill) })
	})
	if err != nil {
		return nil, err
	}
	(&Module{Name: name}).forget(target.Places, digest)
	if other := skills.Find(filepath.Join(target.Home, skills.Dir), name); other != nil {
		r.Left = append(r.Left, phrase.Path(other.Path)+", which now goes by that name")
	}
	switch {
	case !foundState:
	case !withState:
		r.Left = append(r.Left, "its state; to remove that, run: "+phrase.Command("uninstall", name, target.Scope())+" --remove-state")
	default:
		if err := stored.State.Remove(ctx, owner); err != nil {
			return nil, fault.Wrap(err, fault.Config, name+" is uninstalled, but its state is not removed")
		}
		r.StateRemoved = true
	}
	return r, nil
}

// hasState is false if the store cannot tell.
func hasState(ctx context.Context, target project.Target, owner state.Owner) bool {
	stored := stores.Open(target.Home, target.ConfigFile)
	defer stored.Close()
	has, _ := stored.HasState(ctx, owner)
	return has
}

// removeGrant leaves what narrows a server of the skill's name, since that server will now be called without the skill.
func (r *Removal) removeGrant(c *change, servers []string) error {
	entry, inExtra, err := c.entries(c.target, r.Name)
	if err != nil {
		return err
	}
	var left config.Grant
	if len(servers) > 0 {
		left.Access = rules.Revoked(entry.Grant.Access, r.Name)
		r.Left = append(r.Left, "the server "+r.Name+" ("+phrase.Path(servers[0])+"), which is now called without the integration's code")
	}
	if !left.Equal(entry.Grant) {
		if err := c.setGrant(r.Name, left); err != nil {
			return err
		}
		r.GrantRemoved = true
	}
	if !left.Equal(config.Grant{}) {
		r.Left = append(r.Left, "the part of its grant that narrows that server")
	}
	if entry.Limits != (policies.Limits{}) || !entry.Settings.IsEmpty() || len(entry.Aliases) > 0 {
		r.Left = append(r.Left, "your other keys under [integrations."+r.Name+"] in "+phrase.Path(entry.File))
	}
	if inExtra != nil {
		r.Left = append(r.Left, "its entry in "+phrase.Path(inExtra.File)+", which mcprt does not edit")
	}
	return nil
}

func (r *Removal) removeFiles(c *change, skill *skills.Skill) error {
	folder := filepath.Join(c.dir(), r.Name)
	paths := append(codeOf(skill), filepath.Join(folder, skilldoc.File))
	isLink := project.RefuseLink(folder) != nil
	if isLink { // what it leads to is someone's working copy
		paths = []string{folder}
		if filepath.Dir(skill.Path) != folder {
			paths = append(paths, skill.Path)
		}
	}
	extras := skilldoc.PlanUpdate(folder, nil, true)
	removed, err := c.remove(c.dir(), paths...)
	r.Removed = append(r.Removed, removed...)
	if err != nil || isLink {
		return err
	}
	removed, _ = extras.Finish() // an extra that stays is reported below
	r.Removed = append(r.Removed, slices.DeleteFunc(removed, files.Exists)...)
	if os.Remove(folder) != nil && files.Exists(folder) {
		r.Left = append(r.Left, "the files in "+phrase.Path(folder)+" that were edited, or not installed by mcprt")
	}
	return nil
}
