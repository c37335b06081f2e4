package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/bytesize"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/internal/text/spell"
)

// maxFileSize has room for Claude Code's file, which holds its history too.
const maxFileSize = 256 * bytesize.MiB

// The servers of one file are bounded, since a config could not hold more.
const maxServers, maxServersSize = 10_000, 4 * bytesize.MiB

// A reader finds the lists of servers in files.
type reader struct {
	Machine
	found Found
	here  []string // the folders that count as current
	// allProjects takes the servers that Claude Code has for other folders too, and
	// folderOnly leaves out those that it has for the user.
	allProjects, folderOnly bool

	parsed map[string]parsedFile // by path
	// listed is how many servers the current file has had, and listedSize their bytes.
	listed, listedSize int
}

type parsedFile struct {
	root rawjson.Object
	err  error
}

func newReader(m Machine) *reader {
	return &reader{Machine: m, found: Found{machine: m}, here: m.foldersUpFrom(m.WorkDir), parsed: map[string]parsedFile{}}
}

func (r *reader) parse(path string) (rawjson.Object, error) {
	file, known := r.parsed[path]
	if !known {
		var data []byte
		data, file.err = files.Read(path, maxFileSize)
		if file.err == nil {
			file.root, file.err = config.ParseForeign(path, data)
		} else if errors.Is(file.err, files.ErrTooLarge) {
			file.err = fault.From(file.err, fault.Config).WithHint("copy the servers to a file of their own")
		}
		file.root = lastWins(file.root)
		r.parsed[path] = file
	}
	return file.root, file.err
}

// object returns the members of a value, or none if it is not an object.
func object(value json.RawMessage) rawjson.Object {
	members, _ := rawjson.Parse(value) // the whole file is valid
	return lastWins(members)
}

// lastWins keeps the last value of a repeated key, as the clients do.
func lastWins(members rawjson.Object) rawjson.Object {
	var settled rawjson.Object
	places := map[string]int{}
	for _, member := range members {
		if i, twice := places[member.Name]; twice {
			settled[i] = member
		} else {
			places[member.Name] = len(settled)
			settled = append(settled, member)
		}
	}
	return settled
}

// A list is an object of servers by name, and what they have in common.
type list struct {
	file      *Source
	client    *client
	workspace string // or "" if the servers are for any folder
	// project is the key under which Claude Code has the servers, or "". settings is that key's value.
	project  string
	settings rawjson.Object
	inputs   map[string]input
	rules    *toolRules
	// bare is true if the list is the whole file.
	bare bool
}

func (r *reader) read(source *Source) error {
	root, err := r.parse(source.Path)
	if err != nil {
		return err
	}
	if source.client == unknownClient {
		source.client = r.clientByKeys(root)
		source.Client, source.guessed = source.client.name, true
	}
	before := len(r.found.entries)
	r.listed, r.listedSize = 0, 0
	if !r.readRoot(source, root) && !r.readBare(source, root) {
		for _, member := range root {
			if meant := spell.Nearest(member.Name, []string{"mcpServers", "mcp_servers", "context_servers"}); meant != "" {
				return fault.New(fault.Config, "%s: unknown key %q", source.Path, member.Name).WithHint("did you mean %q?", meant)
			}
		}
	}
	if r.overflows() {
		r.found.entries = r.found.entries[:before]
		return fault.New(fault.Config, "%s: its servers are more than %d, or larger than %s in all", source.Path, maxServers, maxServersSize).
			WithHint("copy those that you need to a file of their own")
	}
	if source.client.hasSwitches && len(r.found.entries) > before {
		source.Notes = append(source.Notes, "tools or servers that you switched off in "+source.Client+" itself are not in this file, and will be on")
	}
	return nil
}

func (r *reader) overflows() bool {
	return r.listed > maxServers || r.listedSize > int(maxServersSize)
}

// readRoot reads the lists under every key that some client uses, and reports whether it found a list.
func (r *reader) readRoot(source *Source, root rawjson.Object) (found bool) {
	base := list{file: source, client: source.client, workspace: source.workspace}
	read := func(l list, parent rawjson.Object, key string) {
		if servers := parent.Get(key); servers != nil {
			found = true
			r.readList(l, key, servers)
		}
	}
	if servers := opencodeServers(root); source.client == opencode && servers != nil {
		r.readList(base, "mcp", servers)
		return true
	}
	if !r.folderOnly || source.workspace != "" {
		read(base, root, "mcpServers")
	}
	if source.client == claudeCode || source.client == unknownClient {
		found = r.readProjects(source, object(root.Get("projects"))) || found || root.Get("mcpServers") != nil
	}

	ofCodex := base
	ofCodex.client = codex
	read(ofCodex, root, "mcp_servers")

	ofZed := base
	ofZed.client = zed
	for _, layer := range r.zedLayers(root) {
		read(ofZed, layer, "context_servers")
	}

	settings := object(root.Get("settings")) // as in a .code-workspace file
	for _, parent := range []rawjson.Object{root, object(root.Get("mcp")), object(settings.Get("mcp"))} {
		base.inputs = inputs(parent.Get("inputs"))
		read(base, parent, "servers")
	}
	base.inputs = inputs(root.Get("mcp.inputs"))
	read(base, root, "mcp.servers")
	return found
}

// readBare reads a file that is nothing but a list, as a snippet from a README may be.
func (r *reader) readBare(source *Source, root rawjson.Object) bool {
	isOther := func(member rawjson.Member) bool {
		server := object(member.Value)
		return server.Get("command") == nil && server.Get("url") == nil
	}
	if source.client != unknownClient && filepath.Base(source.Path) != ".mcp.json" || slices.ContainsFunc(root, isOther) {
		return false
	}
	r.readList(list{file: source, client: source.client, workspace: source.workspace, bare: true}, "", root.JSON())
	return true
}

// readProjects reads the servers that Claude Code keeps for single folders.
func (r *reader) readProjects(source *Source, projects rawjson.Object) (found bool) {
	elsewhere := 0
	for _, project := range projects {
		settings := object(project.Value)
		servers := settings.Get("mcpServers")
		switch count := len(object(servers)); {
		case count == 0:
		case r.allProjects || slices.ContainsFunc(r.here, func(dir string) bool { return files.Same(dir, project.Name) }):
			r.readList(list{file: source, client: claudeCode, workspace: filepath.FromSlash(project.Name), project: project.Name, settings: settings}, "mcpServers", servers)
			found = true
		default:
			elsewhere += count
		}
	}
	if elsewhere > 0 && !r.folderOnly {
		source.Notes = append(source.Notes, fmt.Sprintf("servers for other folders are left out (%d); to import them too, name this file", elsewhere))
	}
	return found
}

func (r *reader) readList(l list, key string, servers json.RawMessage) {
	if !rawjson.IsObject(servers) && !isEmpty(servers) {
		r.found.entries = append(r.found.entries, &entry{source: l.file, name: key, skipped: "it is not an object of servers by name", broken: true})
		return
	}
	r.listedSize += len(servers)
	_ = rawjson.Scan(servers, func(rawjson.Member) bool { r.listed++; return !r.overflows() }) // it may be null
	if r.overflows() {
		return
	}
	members := object(servers)
	if len(members) == 0 {
		return
	}
	l.rules = r.rulesOf(l)
	for _, note := range l.rules.notes {
		l.file.note(note)
	}
	for _, server := range members {
		r.found.entries = append(r.found.entries, r.translate(l, server.Name, server.Value))
	}
}
