// Package grants decides what "mcprt grant" and "mcprt revoke" change, and writes the change
// to the config. It asks nothing and prints nothing.
package grants

import (
	"context"
	"path/filepath"

	"github.com/mcprt/mcprt/integrations"
	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/rules"
)

// A Report is a grant as it has been written.
type Report struct {
	File  string       `json:"file"`
	Grant config.Grant `json:"grant"`
	// URL is the address of the server that was added with the grant, or "".
	URL string `json:"url,omitempty"`
	// Warning says why that server could not be added, or is nil.
	Warning error `json:"-"`
}

// write lets change edit the named grant. inForce is the file whose entry now applies, or "".
// If that is another file than the target's, the edit would have no effect, and is refused.
func write(ctx context.Context, target project.Target, name, inForce string, change func(config.Folder, *config.Grant) error) (report Report, err error) {
	err = target.Edit(ctx, func(folder config.Folder) (err error) {
		if path := filepath.Join(folder.Dir, config.TOMLFile); inForce != "" && inForce != path {
			return fault.New(fault.Usage, "the entry for %s that applies here is in %s, not in %s", name, inForce, path).
				WithHint("edit that file, or choose the other with --project or without it")
		}
		report.File, err = config.ChangeGrant(folder, name, func(grant *config.Grant) error {
			defer func() { report.Grant = *grant }()
			return change(folder, grant)
		})
		return err
	})
	return report, err
}

// Revoke takes back the named grant. The part of the grant that only restricts stays.
func Revoke(ctx context.Context, target project.Target, name string) (Report, error) {
	extra, err := config.Load(nil, nil, target.ConfigFile)
	if err != nil {
		return Report{}, err
	}
	inForce := ""
	if entry := extra.Integration(config.Home, name); entry != nil && !target.InProject {
		inForce = entry.File
	}
	return write(ctx, target, name, inForce, func(folder config.Folder, grant *config.Grant) error {
		left := restrictions(folder, name, *grant)
		if left.Equal(*grant) {
			return fault.New(fault.NotFound, "the config in %s has nothing to take back from %q", folder.Dir, name).
				WithHint("mcprt inspect %s shows what it has; a project's grant needs --project", name)
		}
		*grant = left
		return nil
	})
}

// restrictions returns the part of a grant without which the skill could do more.
func restrictions(folder config.Folder, name string, grant config.Grant) config.Grant {
	left := config.Grant{Access: rules.Revoked(grant.Access, name)}
	if integrations.Services()[name] != "" { // here a pin would let the skill replace the built-in guest
		return left
	}
	if skill := skills.Find(filepath.Join(folder.Dir, skills.Dir), name); skill != nil && grant.Compare(skill.Version(folder)) != config.NoMismatch {
		left.Pin = grant.Pin
	}
	return left
}
