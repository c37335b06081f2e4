// Package config reads, layers and edits mcprt's configuration: config.toml,
// and the "mcpServers" JSON that other MCP clients use.
//
// A file that does not parse is an error for every server, since the file may hold
// filters for any of them. A mistake inside one entry is an error
// for that entry alone.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/audit"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/rules"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/policies"
)

// The files that a home or a project may hold.
const (
	TOMLFile = "config.toml"
	JSONFile = "settings.json"
)

// A Scope says where a setting or a skill comes from.
type Scope string

// The scopes, weakest first.
const (
	Builtin Scope = "built-in"
	Home    Scope = "home"
	Project Scope = "project"
	Extra   Scope = "file"
	Program Scope = "program"
)

// A Folder is a home or a project's .mcprt.
type Folder struct {
	Scope Scope
	Dir   string
	// Read is [files.Read], or a project's stricter version.
	Read func(path string, limit bytesize.Size) ([]byte, error)
}

// A Config is the result of layering every file.
type Config struct {
	Servers map[string]*Server
	// Warnings are mistakes that belong to no entry.
	Warnings []*fault.Error
	// HasDatabase is true if [gateway] names a database, which then takes the place of the home's files.
	HasDatabase bool
	// MaxMemory is the budget of a whole runtime, or 0 for the default.
	MaxMemory bytesize.Size

	builtin      map[string]*Server
	given        []Server                     // the program's servers, before they were layered
	written      map[string]map[string]string // each entry's digest, by file and name
	reserved     map[string]bool              // the variables of [gateway] that hold secrets, as written and in upper case
	audit        audit.Settings
	results      []resultsTable // weakest first
	scripts      policies.Limits
	scriptsErr   error // the first mistake of the strongest [scripts] table that has any
	integrations map[Scope]map[string]*Integration
}

// Demo is the name of the demonstration server.
const Demo = "demo"

// Builtins returns the servers that need no entry: the OAuth services, given as
// URLs by name, and the demonstration server unless its command is empty.
func Builtins(services map[string]string, demoCommand []string) []Server {
	var servers []Server
	for name, url := range services {
		servers = append(servers, Server{Name: name, URL: url, OAuth: true, Filters: labelsOf(name)})
	}
	if len(demoCommand) > 0 {
		servers = append(servers, Server{Name: Demo, Command: demoCommand[0], Args: demoCommand[1:]})
	}
	return servers
}

// Load reads the folders, weakest first, and then the extra file unless it is
// "". An entry with a built-in server's name and no address of its own gets
// the built-in server's address.
func Load(builtin []Server, folders []Folder, extra string) (*Config, error) {
	c := &Config{
		Servers:      map[string]*Server{},
		builtin:      byName(builtin),
		written:      map[string]map[string]string{},
		reserved:     map[string]bool{},
		integrations: map[Scope]map[string]*Integration{Home: {}, Project: {}},
	}
	maps.Copy(c.Servers, c.builtin)
	for _, folder := range folders {
		var additions []*Server // they come last, since config.toml may add to an entry of settings.json
		for _, path := range Files(folder.Dir) {
			more, err := c.load(folder, path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			additions = append(additions, more...)
		}
		c.restrict(additions)
	}
	if extra != "" {
		additions, err := c.load(Folder{Extra, filepath.Dir(extra), files.Read}, extra)
		if err != nil {
			return nil, err
		}
		c.restrict(additions)
	}
	return c, nil
}

// Files returns the paths of the config files that a home or a project may hold.
func Files(dir string) []string {
	return []string{filepath.Join(dir, TOMLFile), filepath.Join(dir, JSONFile)}
}

// Outdates reports whether the entry that an endpoint was made from has since been
// changed or removed. It is false if the entry is in a file that c was not read from.
func (c *Config) Outdates(e *Endpoint) bool {
	entries, read := c.written[e.file]
	return read && entries[e.Name] != e.written
}

func byName(builtin []Server) map[string]*Server {
	servers := map[string]*Server{}
	for _, server := range builtin {
		server.Scope = Builtin
		server.setDefaults()
		servers[server.Name] = &server
	}
	return servers
}

// load layers a file's entries, except for the additions that it returns.
func (c *Config) load(folder Folder, path string) (additions []*Server, err error) {
	c.written[path] = map[string]string{}
	doc, err := readDocument(folder.Read, path)
	if err != nil {
		return nil, err
	}
	file := doc.decode(folder, c.builtin)
	if !doc.json {
		c.decodeSettings(file.root, folder.Scope)
	}
	c.Warnings = append(c.Warnings, *file.root.mistakes...)
	for _, server := range file.servers {
		server.written = server.digest()
		c.written[path][server.Name] = server.written
		if !slices.Contains(file.additions, server) {
			c.layer(server)
		}
	}
	// Grants in the extra file are the user's own, like those in the home.
	scope := folder.Scope
	if scope == Extra {
		scope = Home
	}
	maps.Copy(c.integrations[scope], file.integrations)
	return file.additions, nil
}

// layer puts server in place of a weaker entry, whose filters stay in force.
func (c *Config) layer(server *Server) {
	server.reserved = c.reserved // a later file may add to it
	if weaker, ok := c.Servers[server.Name]; ok {
		server.markOver(weaker)
		server.keepConfinement(weaker)
		if weaker.Scope == server.Scope { // within one folder, the first file's entry wins
			server, weaker = weaker, server
			if weaker.Err == nil {
				c.Warnings = append(c.Warnings,
					fault.New(fault.Config, "%s: server %q is overridden by the one in %s", weaker.File, server.Name, server.File).
						WithHint("remove one of the two"))
			}
		}
		server.Filters = slices.Concat(weaker.Filters, server.Filters)
		if weaker.Err != nil && !weaker.filtersOnly {
			server.Err, server.filtersOnly = weaker.Err, false // the mistake may be in the weaker entry's filters
		}
	}
	c.Servers[server.Name] = server
}

// restrict adds the filters of entries that hold nothing else to the entries in force.
func (c *Config) restrict(additions []*Server) {
	for _, addition := range additions {
		inForce := c.Servers[addition.Name]
		if inForce == nil || inForce.Scope == Builtin {
			c.layer(addition)
			continue
		}
		addition.markOver(inForce)
		inForce.Filters = slices.Concat(inForce.Filters, addition.Filters)
	}
}

// markOver marks a project's filter for a server that the user has too.
func (s *Server) markOver(earlier *Server) {
	isUsers := earlier.Scope != Project || slices.ContainsFunc(earlier.Filters, func(f rules.Filter) bool { return f.OnlyTightens })
	if s.Scope == Project && isUsers && len(s.Filters) > 0 {
		s.Filters[0].OnlyTightens = true
	}
}

// Integration returns the [integrations.name] entry that applies to a skill
// in the given scope, or nil.
func (c *Config) Integration(scope Scope, name string) *Integration {
	return c.integrations[scope][name]
}

// IntegrationNames returns the name of every [integrations] entry, in no order.
func (c *Config) IntegrationNames() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(c.integrations[Home])), maps.Keys(c.integrations[Project]))
}

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// CheckName returns an error unless name can name a server or an integration.
func CheckName(name string) error {
	switch {
	case name == "generic":
		return errors.New(`the name "generic" is reserved`)
	case len(name) > 64 || !validName.MatchString(name) || strings.Contains(name, "__"):
		return fmt.Errorf("%q is not a valid name: use 1 to 64 of a-z, 0-9, - and _, starting with a letter or digit, without __", name)
	}
	return nil
}
