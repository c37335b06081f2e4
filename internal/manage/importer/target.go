package importer

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/guests/skills"
	"github.com/mcprt/mcprt/internal/rules"
)

// A Target is the config that servers are imported into, as it is at one moment.
type Target struct {
	config *config.Config
	// root is the root of the project that is written to, or "" for the home.
	root string
	// byRemark has the names of the entries with each remark, by the root of their
	// project, or "" for the home.
	byRemark map[string]map[string]string
	// claims says, for a name, which guest may call a server that is given it.
	claims map[string]string
}

// NewTarget reads the folders and the extra file as [config.Load] does. into is the
// folder that will be written to.
func NewTarget(into config.Folder, builtin []config.Server, folders []config.Folder, extra string) (*Target, error) {
	c, err := config.Load(builtin, folders, extra)
	if err != nil {
		return nil, err
	}
	t := &Target{config: c, root: rootOf(into.Scope, into.Dir), byRemark: map[string]map[string]string{}, claims: map[string]string{}}
	for _, name := range slices.Sorted(slices.Values(c.IntegrationNames())) {
		for _, scope := range []config.Scope{config.Home, config.Project} {
			if entry := c.Integration(scope, name); entry != nil {
				for _, permission := range rules.Permissions(entry.Grant.Access) {
					t.claims[permission.Server] = "the integration " + name
				}
			}
		}
	}
	for _, folder := range folders {
		remarks, err := config.Remarks(folder)
		if err != nil {
			return nil, err
		}
		names := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(remarks)) {
			names[remarks[name]] = name
		}
		t.byRemark[rootOf(folder.Scope, folder.Dir)] = names

		installed, err := skills.Names(filepath.Join(folder.Dir, skills.Dir))
		if err != nil {
			return nil, err
		}
		for _, name := range installed {
			t.claims[name] = "the integration " + name
		}
	}
	return t, nil
}

func rootOf(scope config.Scope, dir string) string {
	if scope != config.Project {
		return ""
	}
	return filepath.Dir(dir)
}

// A planner is the state of one plan.
type planner struct {
	Machine
	*Target
	byIdentity map[string]*config.Server
	narrowed   map[string]string // the name of a filtered or disabled server, by address
	taken      map[string]bool   // by this plan
}

func newPlanner(m Machine, target *Target) *planner {
	p := &planner{m, target, map[string]*config.Server{}, map[string]string{}, map[string]bool{}}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.config.Servers))) {
		server := p.config.Servers[name]
		if server.Err != nil {
			continue
		}
		if id := identity(server, absoluteCwd(server)); p.byIdentity[id] == nil || server.Scope != config.Builtin {
			p.byIdentity[id] = server
		}
		if server.Disabled || slices.ContainsFunc(server.Filters, narrows) {
			p.narrowed[address(server)] = name
		}
	}
	return p
}

// narrows reports whether a second entry for the same server would get round what the filter says.
func narrows(f rules.Filter) bool {
	return !covers(nil, f.Filter) || len(f.Guard.Rules)+len(f.Guard.Confirm)+len(f.Guard.Private) > 0 || f.Guard.Pin == "hold"
}

// absoluteCwd returns where a configured program runs, in the form that a translated entry has.
func absoluteCwd(s *config.Server) string {
	switch dir := filepath.Dir(s.File); {
	case s.Command == "":
		return ""
	case s.Cwd == "" || launch.IsAnchored(s.Cwd):
		return s.Cwd
	case s.Scope == config.Project:
		return filepath.Join(config.Escape(filepath.Dir(dir)), s.Cwd)
	default:
		return filepath.Join(config.Escape(dir), s.Cwd)
	}
}

// cwd makes a folder within the project relative to its root, so that the file can be shared.
func (p *planner) cwd(dir string) string {
	rest, inside := files.Within(config.Escape(p.root), dir)
	switch {
	case p.root == "" || !inside:
		return dir
	case rest == ".":
		return ""
	}
	return "./" + filepath.ToSlash(rest)
}

// importedAs returns the entry that an earlier import made of e, or nil.
func (p *planner) importedAs(e *entry) *config.Server {
	for _, root := range slices.Sorted(maps.Keys(p.byRemark)) {
		if name, ok := p.byRemark[root][p.remark(e, root)]; ok {
			return p.config.Servers[name]
		}
	}
	return nil
}

// wouldWrite reports whether importing draft would give server. Inherited
// variables are not compared. In a project, a program with no folder gets the root.
func wouldWrite(draft config.Draft, server *config.Server) bool {
	written := *server
	written.Env = maps.Clone(server.Env)
	maps.DeleteFunc(written.Env, func(name, value string) bool {
		_, given := draft.Env[name]
		return !given && (value == "${"+name+"}" || value == "${"+name+":-}")
	})
	cwd := absoluteCwd(server)
	if draft.Cwd == "" && server.Cwd == "." {
		cwd = ""
	}
	return identity(&draft.Server, draft.Cwd) == identity(&written, cwd)
}
