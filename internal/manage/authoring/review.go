package authoring

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/project"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/guests/skilldoc"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/manage/phrase"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/policies"
)

// A Review is what a module would gain by its name. It is empty for a new build of the file
// that the installed module came from.
type Review struct {
	// Servers names each config file that has a server of that name, or says "built-in".
	Servers []string
	// Grant was given to another module, and would apply to this one.
	Grant policies.Access
	// Displaced is the module that would no longer run, or "".
	Displaced string
	// HidesPinned is true if Displaced is pinned in the home, and a project's skill would hide it.
	HidesPinned bool

	// onlyCopy is true if the same module is installed already from another file, and its name
	// has rights. The copy is not vouched for, or its next version could get those rights unasked.
	onlyCopy bool
	// replaces is set only for an update, whose question rests on all of it.
	replaces struct {
		version config.Pin
		grants  []config.Grant
	}
}

// Review returns what the user must agree to before the module is installed, or why it
// cannot be. It changes nothing.
func (m *Module) Review(t project.Target) (*Review, error) {
	s, err := skillsFolderOf(t) // an untrusted project's pins count too, since it may be trusted again
	if err != nil {
		return nil, err
	}
	home, folder, extra := t.HomeFolder(), s.folder, t.ConfigFile
	if t.InProject {
		extra = ""
	}
	grants, err := grantsIn(folder, extra, m.Name)
	if err != nil {
		return nil, err
	}

	r := &Review{}
	var before config.Pin
	installed := s.find(m.Name)
	if installed != nil {
		before, r.Displaced = installed.Version(folder), installed.Path
	}
	after := m.versionIn(folder)
	// A pin does not record the extras, so no change to them can restore a pinned version.
	changesExtras := m.Skill != nil && m.planExtras(filepath.Join(s.dir(), m.Name)).Changes()
	if m.updating {
		r.replaces.version, r.replaces.grants = before, grants
	}
	for _, grant := range grants {
		// A pin of the module alone also protects the SKILL.md that is there. So only a pin of
		// both can show that a change restores the pinned version.
		restoresPinned := grant.DocSHA256 != "" && grant.Compare(after) == config.NoMismatch
		if grant.SHA256 == "" { // under a pin, no other module runs until it is granted
			r.Grant = rules.Union(r.Grant, grant.Access)
		} else if !m.updating && grant.Compare(before) != config.OtherModule && (after != before && !restoresPinned || changesExtras) {
			refusal := fault.New(fault.Denied, "%s is pinned, and this would change its module or its SKILL.md, or a file that goes with it", m.Name)
			if origin, _ := s.origin(m.Name); origin.vouchesFor(m.from.Path, before.SHA256) {
				return nil, refusal.WithHint("to review the new version and move the pin, run: %s", phrase.Command("update", m.Name, t.Scope()))
			}
			return nil, refusal.WithHint("to update it on purpose, delete %s, install again, and review the new version with: %s", installed.Path, phrase.Command("grant", m.Name, t.Scope()))
		}
	}
	if origin, _ := s.origin(m.Name); installed != nil && origin.vouchesFor(m.from.Path, before.SHA256) { // a damaged record vouches for nothing
		return &Review{replaces: r.replaces}, nil
	}
	if after == before && !changesExtras {
		servers, err := serversNamed(t, m.Name)
		return &Review{replaces: r.replaces, onlyCopy: len(grants)+len(servers) > 0}, err
	}

	if hidden := skills.Find(filepath.Join(t.Home, skills.Dir), m.Name); installed == nil && hidden != nil {
		grants, err := grantsIn(home, t.ConfigFile, m.Name)
		if err != nil {
			return nil, err
		}
		r.Displaced, r.HidesPinned = hidden.Path, slices.ContainsFunc(grants, func(g config.Grant) bool { return g.SHA256 != "" })
	}
	r.Servers, err = serversNamed(t, m.Name)
	return r, err
}

// versionIn returns what the skill would be once the module is installed in the folder.
// A SKILL.md that is there stays, unless the module brings its own.
func (m *Module) versionIn(folder config.Folder) config.Pin {
	doc, err := m.Skill, error(nil)
	if doc == nil {
		doc, err = folder.Read(filepath.Join(folder.Dir, skills.Dir, m.Name, skilldoc.File), skilldoc.MaxSize)
	}
	return config.Pin{SHA256: m.digest(), DocSHA256: skills.DocDigest(doc, err)}
}

// grantsIn returns the name's grant in the folder, and in the extra file. Both grants
// count, since a later command may be run without that file.
func grantsIn(folder config.Folder, extra, name string) ([]config.Grant, error) {
	var grants []config.Grant
	for _, extra := range slices.Compact([]string{"", extra}) {
		c, err := config.Load(nil, []config.Folder{folder}, extra)
		if err != nil {
			return nil, err
		}
		if entry := c.Integration(folder.Scope, name); entry != nil && entry.Err != nil {
			return nil, entry.Err // its pin may be the part that was misread
		} else if entry != nil {
			grants = append(grants, entry.Grant)
		}
	}
	return grants, nil
}

// serversNamed returns the config files whose server a skill of that name would get. A skill
// in the home runs in every project, so the servers of every trusted project count.
func serversNamed(t project.Target, name string) ([]string, error) {
	var found []string
	look := func(builtin []config.Server, folder config.Folder, extra string) error {
		c, err := config.Load(builtin, []config.Folder{folder}, extra)
		if err == nil && c.Servers[name] != nil {
			found = append(found, cmp.Or(c.Servers[name].File, string(config.Builtin)))
		}
		return err
	}
	if err := look(t.Builtin, t.HomeFolder(), t.ConfigFile); err != nil {
		return nil, err
	}
	projects := []string{t.Project}
	if !t.InProject {
		projects = append(projects, project.Known(t.Home)...)
	}
	for _, dir := range projects {
		if dir != "" {
			_ = look(nil, project.Unchecked(dir), "") // a config that does not parse gives no server
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// entries returns the name's entry in the folder's own config, which may be empty. inExtra is
// the entry that takes its place in the extra file, or nil.
func (s skillsFolder) entries(t project.Target, name string) (own, inExtra *config.Integration, _ error) {
	c, err := config.Load(nil, []config.Folder{s.folder}, "")
	if err != nil {
		return nil, nil, err
	}
	own = cmp.Or(c.Integration(s.folder.Scope, name), &config.Integration{})
	if !t.InProject {
		c, err = config.Load(nil, nil, t.ConfigFile)
		if err != nil {
			return nil, nil, err
		}
		inExtra = c.Integration(config.Home, name)
	}
	return own, inExtra, own.Err
}
