package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/policies"
)

// confinedDir holds the private folders of all confined servers.
const confinedDir = "confined"

// A Confinement is an entry's confine with absolute paths, and all else that starting the server needs.
type Confinement struct {
	policies.Confinement
	// Needs are the certificates and the modules that the server's variables name.
	Needs []string
	// HasCwd is true if the entry chooses the working folder.
	HasCwd bool
	// owner tells apart the entries of one name, which must not share their private folders.
	owner string
	// These are as in [Environment].
	Home, UserHome, ServersDir, ConfigFile string

	// If a project has replaced the user's confined entry, project is its root, and usersPaths are in the user's entry.
	project    string
	usersPaths []string
}

// decodeConfine returns nil for a server that is not confined.
func decodeConfine(t *table) *policies.Confinement {
	if _, isTable := t.values["confine"].(map[string]any); !isTable {
		if on, _ := get[bool](t, "confine", `true, or a table such as { read = ["~/notes"], network = true }`); !on {
			return nil
		}
		return &policies.Confinement{}
	}
	inner := t.table("confine")
	c := &policies.Confinement{Read: inner.strings("read"), Write: inner.strings("write"), Network: inner.bool("network", false)}
	inner.rejectUnknownKeys()
	return c
}

// confineTOML returns the value of the key, or "".
func confineTOML(c *policies.Confinement) string {
	if c == nil {
		return ""
	}
	fields := tomlLines([]tomlField{{"read", unlessEmpty(c.Read)}, {"write", unlessEmpty(c.Write)}, {"network", tomlValue(c.Network)}})
	return "{ " + strings.ReplaceAll(strings.TrimSpace(fields), "\n", ", ") + " }"
}

// confineDigest is "" for a server that is not confined.
func confineDigest(c *policies.Confinement) string {
	if c == nil {
		return ""
	}
	return digestOf(c.Read, c.Write, c.Network)
}

// keepConfinement holds a project's entry to the confinement of the user's entry that it replaces.
func (s *Server) keepConfinement(weaker *Server) {
	if s.Scope != Project || weaker.Scope == Project || weaker.Confine == nil {
		return
	}
	s.confinedBy = weaker
	if s.URL != "" && s.Err == nil {
		s.Err = fault.New(fault.Config, "%s: server %s has a url, so it cannot replace the confined server in %s", s.File, s.Name, weaker.File).
			WithHint("give the project's server another name")
	}
}

// confinement must be called before the entry's own variables are added, or a project could
// choose what the placeholders of the user's entry stand for.
func (r *resolver) confinement() *Confinement {
	s := r.server
	if s.Confine == nil && s.confinedBy == nil {
		return nil
	}
	c := &Confinement{
		HasCwd: s.Cwd != "", owner: s.File,
		Home: r.env.Home, UserHome: r.env.UserHome, ServersDir: r.env.ServersDir, ConfigFile: r.env.ConfigFile,
	}
	if s.Confine != nil {
		c.Confinement = r.confinedPaths(s)
	}
	if users := s.confinedBy; users != nil {
		bound := r.confinedPaths(users)
		if s.Confine == nil {
			c.Confinement = bound
		} else {
			r.narrow(&c.Confinement, bound)
		}
		c.project = files.RealPath(s.baseDir)
		for _, word := range slices.Concat(users.Args, slices.Collect(maps.Values(users.Env))) {
			c.usersPaths = append(c.usersPaths, filepath.SplitList(r.path("args", word))...)
		}
		for name := range strings.FieldsSeq(authorityVariables) {
			value, _ := r.env.LookupEnv(name)
			c.usersPaths = append(c.usersPaths, filepath.SplitList(value)...)
		}
	}
	return c
}

// confinedPaths expands an entry's confine. A relative path starts where a relative cwd does.
func (r *resolver) confinedPaths(s *Server) policies.Confinement {
	expand := func(key string, written []string) (paths []string) {
		for _, path := range written {
			path = r.path(key, path)
			if path == "" {
				r.fail(key, "holds an empty path", `write a folder, such as "${workdir}"`)
			} else if !filepath.IsAbs(path) {
				path = filepath.Join(s.baseDir, path)
			}
			path, _ = filepath.Abs(path) // the working directory is known by now
			paths = append(paths, path)
		}
		return paths
	}
	return policies.Confinement{Read: expand("confine.read", s.Confine.Read), Write: expand("confine.write", s.Confine.Write), Network: s.Confine.Network}
}

// narrow fails unless a project's confinement is within the user's.
func (r *resolver) narrow(c *policies.Confinement, users policies.Confinement) {
	refuse := func(key, what string) {
		r.fail(key, "your own entry, in "+r.server.confinedBy.File+", does not allow "+what,
			"a project can only narrow a server's confinement; remove it from the project, or add it to your entry")
	}
	if c.Network && !users.Network {
		refuse("confine.network", "the network")
	}
	for _, path := range c.Read {
		if max(depthIn(path, users.Read), depthIn(path, users.Write)) == 0 {
			refuse("confine.read", path)
		}
	}
	for _, path := range c.Write {
		if depthIn(path, users.Write) < max(depthIn(path, users.Read), 1) {
			refuse("confine.write", path)
		}
	}
	for _, path := range users.Read { // a read-only folder inside a writable one stays so
		if depthIn(path, c.Write) > 0 && depthIn(path, users.Write) < len(files.RealPath(path)) {
			c.Read = append(c.Read, path)
		}
	}
}

// depthIn returns the length of the longest of the folders that holds path, or 0 if none does.
func depthIn(path string, folders []string) (depth int) {
	path = files.RealPath(path)
	for _, folder := range folders {
		folder = files.RealPath(folder)
		if _, inside := files.Within(folder, path); inside {
			depth = max(depth, len(folder))
		}
	}
	return depth
}

// noteNeeds records the paths in the server's variables.
func (c *Confinement) noteNeeds(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if isAmong(name, authorityVariables+" PYTHONPATH NODE_PATH") {
			c.Needs = append(c.Needs, filepath.SplitList(env[name])...)
		}
	}
}

// MayOpen reports whether the server may read a script or a module that its entry names. A project
// that replaces the user's confined entry can name only its own files, and those that the user named.
func (c *Confinement) MayOpen(path string) bool {
	return c.project == "" || slices.Contains(c.usersPaths, path) || depthIn(path, []string{c.project}) > 0
}

// Private returns the folders and the files of mcprt's that no confined server may reach.
func (c *Confinement) Private() (folders, paths []string) {
	homes := []string{c.Home, os.Getenv("MCPRT_HOME"), when(c.UserHome != "", filepath.Join(c.UserHome, ".mcprt"))}
	for _, home := range homes {
		if !filepath.IsAbs(home) || slices.Contains(folders, home) {
			continue
		}
		folders = append(folders, home)
		if gateway, err := LoadGateway(home, c.ConfigFile); err == nil { // with an error, no gateway starts
			folders = append(folders, gateway.Directory)
			if gateway.TLSKey != "" {
				paths = append(paths, gateway.TLSKey)
			}
		}
		if storage, err := LoadStorage(home, c.ConfigFile); err == nil { // commands use the database without a gateway
			paths = append(paths, storage.secretFiles(c.UserHome)...)
		}
		for _, dir := range []string{home, filepath.Join(home, "cache")} {
			entries, _ := os.ReadDir(dir) // a folder that is missing holds no links
			for _, entry := range entries {
				if entry.Type() == os.ModeSymlink { // as to a config that is kept with the user's other settings
					paths = append(paths, filepath.Join(dir, entry.Name()))
				}
			}
		}
	}
	if c.Home == "" && c.ServersDir != "" {
		folders = append(folders, filepath.Join(c.ServersDir, confinedDir))
	}
	if c.ConfigFile != "" {
		paths = append(paths, c.ConfigFile)
	}
	return folders, paths
}

// Folder returns where the server's private folders are kept for an account, or "" if there is no such place.
func (c *Confinement) Folder(name, account string) string {
	parent := cmp.Or(c.Home, c.ServersDir)
	if parent == "" {
		return ""
	}
	return filepath.Join(parent, confinedDir, name+"-"+digestOf(c.owner, account)[:12])
}
