package importer

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/rawjson"
	"github.com/mcprt/mcprt/policies"
)

// toolRules are what a client's settings say of its servers, outside their entries. They go
// by the client's names for servers and tools, and so would not apply behind mcprt.
type toolRules struct {
	bans []ban
	// denied has the tools that are refused, and asked has the tools that the user must approve.
	denied, asked []toolRule
	// checked has the tools that the client guards in a way that mcprt cannot, such as by a test of their arguments.
	checked []toolRule
	// ordered has opencode's lists of rules, in each of which the last match decides whether a tool asks.
	ordered  [][]permission
	hooks    []hook
	profiles []profile
	// agentDirs has the folder of each agent that opencode keeps in Markdown.
	agentDirs []string
	// overlays are the entries that the other files of Codex, Zed or opencode have for a server, by its name. The client merges them.
	overlays map[string][]json.RawMessage
	// timeout is the value of "timeout" for a server that has none, or nil.
	timeout json.RawMessage
	// withheld has the variables that Gemini CLI's settings keep from programs.
	withheld []string
	// env has the variables that Claude Code's settings give to every program.
	env map[string]string
	// elsewhere has the rules that Claude Code has for the user's servers in other folders.
	elsewhere []*toolRules
	folder    string // for messages, in the rules of elsewhere
	// notes are for all of the client's servers.
	notes []string

	// allowed is Claude Code's allowedMcpServers, which all files add to, and allowedIn names the last such file.
	allowed   []matcher
	allowedIn string
}

func newRules() *toolRules {
	return &toolRules{overlays: map[string][]json.RawMessage{}, env: map[string]string{}}
}

// A ban turns off the servers that it matches. Its reason follows "because".
type ban struct {
	reason  string
	matches func(subject) bool
}

// A profile is a choice of tools that the user can switch to, as Zed's profiles and opencode's agents are.
type profile struct {
	name   string // for messages
	inUse  bool
	filter func(server string) policies.Filter
}

func everyServer(subject) bool { return true }

func (r *reader) rulesOf(l list) *toolRules {
	all := newRules()
	r.readFiles(l, all, r.settingsFiles(l))
	own := settings{all, r.Machine, l, r.short(l.file.Path), l.file.Path}
	if root, _ := r.parse(l.file.Path); !l.bare {
		own.read(root)
	}
	if l.client == opencode {
		own.readOpencodeVariables()
	}
	own.applyAllowed()
	if l.project != "" {
		own.turnedOff(l.settings)
		own.readProject(l.settings)
	} else if l.client == claudeCode {
		r.readSwitches(l, all)
	}
	return all
}

func (r *reader) readFiles(l list, all *toolRules, paths []string) {
	for _, path := range paths {
		s := settings{all, r.Machine, l, r.short(path), path}
		if isHook(path) {
			all.hooks = append(all.hooks, hook{file: s.name})
			continue
		} else if isAgent(path) {
			all.agentDirs = append(all.agentDirs, r.short(filepath.Dir(path)))
			continue
		}
		switch root, err := r.parse(path); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case err != nil:
			s.ban(", which may restrict it, cannot be read", everyServer)
		default:
			s.read(root)
		}
	}
}

// readSwitches reads what Claude Code's user has turned off or denied, folder by folder.
func (r *reader) readSwitches(l list, all *toolRules) {
	path := under(r.claudeStateDir(), claudeState)
	s := settings{all, r.Machine, l, r.short(path), path}
	state, _ := r.parse(s.path) // if it is damaged, Claude Code has lost these too
	var elsewhere []string
	for _, project := range object(state.Get("projects")) {
		root := object(project.Value)
		if slices.ContainsFunc(r.foldersOf(l), func(dir string) bool { return files.Same(dir, project.Name) }) {
			s.turnedOff(root)
			s.readProject(root)
		} else if l.workspace == "" {
			names, _ := scalars(root.Get("disabledMcpServers"))
			elsewhere = append(elsewhere, names...)
			all.elsewhere = append(all.elsewhere, r.rulesIn(filepath.FromSlash(project.Name), s, root))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(elsewhere))) {
		all.notes = append(all.notes, "Claude Code has "+quote(name)+" turned off for another folder, which a home entry cannot be; to turn it off everywhere, set enabled = false")
	}
}

// rulesIn returns the rules that only another folder has. project is its part of Claude Code's state.
func (r *reader) rulesIn(folder string, state settings, project rawjson.Object) *toolRules {
	shared, there := r.settingsFiles(state.list), state.list
	there.workspace, state.toolRules = folder, newRules()
	state.readProject(project)
	r.readFiles(state.list, state.toolRules, slices.DeleteFunc(r.settingsFiles(there), func(path string) bool { return slices.Contains(shared, path) }))
	state.applyAllowed()
	state.folder = r.short(folder)
	return state.toolRules
}

// applyAllowed bans the servers that the joined lists lack, once every file has been read.
func (s settings) applyAllowed() {
	if s.allowedIn != "" {
		s.name = s.allowedIn
		s.allowOnly("allowedMcpServers", s.allowed, true)
	}
}

// readProject reads the rules in a folder's part of Claude Code's state.
func (s settings) readProject(project rawjson.Object) {
	for _, key := range []string{"permissions", "deniedMcpServers", "hooks"} {
		if value := project.Get(key); value != nil {
			s.readKey(project, key, value)
		}
	}
}

// restrict reports whether any of the rules may apply to a server.
func (r *toolRules) restrict(server subject) bool {
	return toolsOf(slices.Concat(r.denied, r.asked, r.checked), server.name) != nil ||
		slices.ContainsFunc(r.bans, func(b ban) bool { return b.matches(server) }) ||
		slices.ContainsFunc(r.hooks, func(h hook) bool { return h.mayMatch(server.name) })
}

// A settings reads one file, and adds its rules to the shared toolRules.
type settings struct {
	*toolRules
	machine    Machine
	list       list
	name, path string // name is for messages
}

// ban adds a ban. Its reason is appended to the file's name.
func (s settings) ban(reason string, matches func(subject) bool) {
	s.bans = append(s.bans, ban{s.name + reason, matches})
}

// texts reads a list of names. Any other value may have been meant to restrict.
func (s settings) texts(key string, value json.RawMessage) []string {
	if value == nil || string(value) == "null" {
		return nil
	}
	texts, ok := scalars(value)
	if !ok {
		s.ban(" has the wrong type of value for "+quote(key), everyServer)
	}
	return texts
}

// read knows the keys of every client that lists servers in the usual way, since a copied file does not say whose it is.
func (s settings) read(root rawjson.Object) {
	switch name := filepath.Base(s.path); {
	case s.list.client == zed:
		s.readZed(root)
	case s.list.client == opencode:
		s.readOpencode(root)
	case name == managedServers:
		if s.path != s.list.file.Path {
			s.ban(" lists the only servers that Claude Code may use", everyServer)
		}
	case name == codexRequirements:
		s.readRequirements(root.Get("mcp_servers"))
	case name == geminiSwitches:
		for _, server := range root {
			if string(object(server.Value).Get("enabled")) == "false" {
				s.ban(" turns it off", named([]string{server.Name}))
			}
		}
	default:
		s.turnedOff(root)
		for _, member := range slices.Concat(root, object(root.Get("settings"))) { // the latter as in a .code-workspace file
			s.readKey(root, member.Name, member.Value)
		}
	}
}

func (s settings) readKey(root rawjson.Object, key string, value json.RawMessage) {
	text, _ := scalar(value)
	switch key {
	case "mcp", "admin", "admin.mcp", "tools", "permissions", "security", "security.environmentVariableRedaction":
		for _, member := range object(value) {
			s.readKey(root, key+"."+member.Name, member.Value)
		}

	case "deniedMcpServers", "chat.mcp.deniedServers":
		matchers := s.matchers(key, value)
		s.ban(" has it in "+key, func(server subject) bool { return slices.ContainsFunc(matchers, server.isDeniedBy) })
	case "allowedMcpServers", "chat.mcp.allowedServers":
		matchers := s.matchers(key, value)
		// Claude Code joins the lists of its settings, unless the administrator's is to be the only one.
		joined := key == "allowedMcpServers" && s.path != s.list.file.Path
		if matchers != nil && joined {
			s.allowed, s.allowedIn = append(s.allowed, matchers...), s.name
		}
		if matchers != nil && (!joined || string(root.Get("allowManagedMcpServersOnly")) == "true") {
			s.allowOnly(key, matchers, key == "allowedMcpServers")
		}
	case "mcp.excluded", "excludeMCPServers":
		s.ban(" has it in "+key, named(s.texts(key, value)))
	case "mcp.allowed", "allowMCPServers":
		if names := s.texts(key, value); names != nil {
			s.ban(" does not have it in "+key, func(server subject) bool { return !server.isNamed(names) })
		}
	case "admin.mcp.enabled", "mcp.enabled", "chat.mcp.enabled", "chat.mcp.access":
		if text == "false" || text == "none" || text == "registry" {
			s.ban(" sets "+key+" to "+text, func(server subject) bool { return text != "registry" || !server.fromRegistry })
		}
	case "strictPluginOnlyCustomization":
		if kinds, _ := scalars(value); text == "true" || slices.Contains(kinds, "mcp") {
			s.ban(" allows only the servers of plugins", everyServer)
		}

	case "permissions.deny":
		s.denied = append(s.denied, permissionRules(s.texts(key, value))...)
		if strings.Contains(string(value), "McpResource") {
			s.notes = append(s.notes, "not carried over: the rule against reading resources in "+s.name+"; set resources = [] in each entry")
		}
	case "permissions.ask":
		s.asked = append(s.asked, permissionRules(s.texts(key, value))...)
	case "tools.exclude", "excludeTools":
		s.denied = append(s.denied, geminiRules(s.texts(key, value), true)...)
	case "disabledTools": // Cline's, as SERVER__TOOL
		s.denied = append(s.denied, geminiRules(s.texts(key, value), s.list.client != cline)...)
	case "tools.confirmationRequired":
		s.asked = append(s.asked, geminiRules(s.texts(key, value), false)...)
	case "permissions.defaultMode":
		if text == "dontAsk" || text == "plan" {
			s.checked = append(s.checked, everyTool)
		}
	case "chat.tools.eligibleForAutoApproval":
		s.asked = append(s.asked, neverAutoApproved(value)...)
	case "tools.sandbox":
		if !isEmpty(value) {
			s.notes = append(s.notes, "not carried over: the sandbox in "+s.name+"; mcprt runs these programs without one")
		}
	case "rule":
		s.readPolicies(value)
	case "hooks":
		s.readHooks(value)

	case "mcp_servers":
		s.readOverlays(value)
	case "security.environmentVariableRedaction.blocked":
		s.withheld = append(s.withheld, s.texts(key, value)...)
	case "env":
		for _, variable := range object(value) {
			s.env[variable.Name], _ = scalar(variable.Value)
		}
	default:
		// A known client has many settings for other matters, and a file of no known client has few.
		folded := fold(key)
		permits := slices.Contains(settledKeys, key) || strings.Contains(folded, "enable") && text == "true"
		if (strings.Contains(folded, "mcp") || s.list.client == unknownClient) && !permits && mayRestrict(folded, value) {
			s.notes = append(s.notes, "not carried over: "+quote(key)+" in "+s.name+", which may restrict these servers; if it does, set enabled, include or exclude")
		}
	}
}

func (s settings) readOverlays(servers json.RawMessage) {
	for _, server := range object(servers) {
		if s.path != s.list.file.Path {
			s.overlays[server.Name] = append(s.overlays[server.Name], server.Value)
		}
	}
}

// settledKeys need no note: each only permits something, or is read elsewhere.
var settledKeys = strings.Fields(`enableAllProjectMcpServers enabledMcpjsonServers disabledMcpjsonServers disabledMcpServers
	allowManagedMcpServersOnly allowAllClaudeAiMcps chat.mcp.discovery.enabled chat.mcp.gallery.enabled permissions.allow tools.allowed`)

// turnedOff reads Claude Code's switches. One of them is only for the servers of .mcp.json.
func (s settings) turnedOff(root rawjson.Object) {
	for _, key := range []string{"disabledMcpServers", "disabledMcpjsonServers"} {
		applies := key == "disabledMcpServers" || s.list.workspace != "" && s.list.project == "" || s.list.client != claudeCode
		if names := s.texts(key, root.Get(key)); applies && names != nil {
			s.ban(" has it in "+key, func(server subject) bool { return slices.Contains(names, server.name) })
		}
	}
}
