package project

import (
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
)

// A Lapse is a trusted project whose guard is not in force, because its folder has changed, is gone,
// or is hidden by a nearer folder. A tool can bring each of those about, so the servers that the
// project guarded are refused until the user has decided. The zero Lapse is none.
type Lapse struct {
	Dir     string
	Servers []string
}

// Lapse returns the nearest lapse at or above the working directory. inUse is the project in use, or nil.
func (p Places) Lapse(inUse *Snapshot) Lapse {
	store, _ := loadTrust(p.Home) // while it cannot be read, no project is used
	for dir := p.WorkDir; len(store.Projects) > 0; dir = filepath.Dir(dir) {
		folder := filepath.Join(dir, dirName)
		recorded, ok := store.Projects[trustKey(folder)]
		if ok && inUse != nil && inUse.dir == folder && (len(inUse.files) > 0 || len(recorded) == 0) {
			break // the user has trusted it as it is, in place of any project above
		}
		if servers := slices.Concat(recorded[config.TOMLFile].Guarded, recorded[config.JSONFile].Guarded); len(servers) > 0 {
			return Lapse{folder, servers}
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return Lapse{}
}

// Check returns a denial if the project guarded the server. It does not say how to trust, since a model may read it.
func (l Lapse) Check(server string) error {
	if !slices.Contains(l.Servers, server) {
		return nil
	}
	return fault.New(fault.Denied, "%s is refused, because the project in %s guards it, and that folder has changed, is gone or is hidden by a nearer %s", server, l.Dir, dirName).
		WithHint("the user must restore the project, review it again, or stop trusting it").WithRule("the project's guard")
}
