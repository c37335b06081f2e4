package importer

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/files"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A client is a program whose files are read.
type client struct {
	name string
	// suffix is added to a server's name if the name is taken.
	suffix string
	// unsearched is true if its files are read only when the user names them.
	unsearched bool

	// shellStyle is true if it expands ${NAME} and ${NAME:-default}, and editorStyle
	// if it expands ${env:NAME}, ${workspaceFolder} and their like.
	shellStyle, editorStyle bool
	// bareStyle is true if it expands $NAME, and on Windows %NAME%.
	bareStyle bool
	// timeoutUnit is the unit of the key "timeout", or 0 if it is not known.
	timeoutUnit time.Duration
	// inherits is true if its programs get its whole environment.
	inherits bool
	// followsFolder is true if the user's own programs start in the folder that is open.
	followsFolder bool
	// hasSwitches is true if tools can be turned off in its user interface. mcprt cannot read those switches.
	hasSwitches bool
}

var (
	// VS Code reads .mcp.json too, so Claude Code has the editors' variables.
	claudeCode    = &client{name: "Claude Code", suffix: "claude-code", shellStyle: true, editorStyle: true, timeoutUnit: time.Millisecond, inherits: true, followsFolder: true}
	claudeDesktop = &client{name: "Claude Desktop", suffix: "claude-desktop", hasSwitches: true}
	cursor        = &client{name: "Cursor", suffix: "cursor", editorStyle: true, inherits: true, followsFolder: true, hasSwitches: true}
	vsCode        = &client{name: "VS Code", suffix: "vscode", editorStyle: true, inherits: true, followsFolder: true, hasSwitches: true}
	codex         = &client{name: "Codex", suffix: "codex", followsFolder: true}
	primeAgent    = &client{name: "Prime Agent", suffix: "prime", followsFolder: true}
	gemini        = &client{name: "Gemini CLI", suffix: "gemini", unsearched: true, shellStyle: true, bareStyle: true, timeoutUnit: time.Millisecond, inherits: true, followsFolder: true}
	cline         = &client{name: "Cline", suffix: "cline", unsearched: true, editorStyle: true, timeoutUnit: time.Second}
	roo           = &client{name: "Roo Code", suffix: "roo", unsearched: true, editorStyle: true, timeoutUnit: time.Second, followsFolder: true, hasSwitches: true}
	windsurf      = &client{name: "Windsurf", suffix: "windsurf", unsearched: true, editorStyle: true, inherits: true, hasSwitches: true}
	unknownClient = &client{suffix: "imported", shellStyle: true, editorStyle: true, inherits: true}
)

// title names the client in a note.
func (c *client) title() string { return cmp.Or(c.name, "your client") }

// clientByKeys identifies the client of a file whose place and name do not identify it.
func clientByKeys(root rawjson.Object) *client {
	mcp := object(root.Get("mcp"))
	hasGeminiKey := func(server rawjson.Member) bool {
		keys := object(server.Value)
		return keys.Get("httpUrl") != nil || keys.Get("trust") != nil
	}
	switch servers := root.Get("mcpServers"); {
	case mcp.Get("allowed") != nil, mcp.Get("excluded") != nil, len(servers) <= int(maxServersSize) && slices.ContainsFunc(object(servers), hasGeminiKey):
		return gemini
	case servers == nil && (root.Get("servers") != nil || root.Get("mcp.servers") != nil || mcp.Get("servers") != nil || object(root.Get("settings")).Get("mcp") != nil):
		return vsCode
	}
	return unknownClient
}

// folderFiles are the files that a repository may hold.
var folderFiles = []struct {
	client *client
	path   string
}{
	{claudeCode, ".mcp.json"},
	{cursor, ".cursor/mcp.json"},
	{vsCode, ".vscode/mcp.json"},
	{vsCode, ".vscode/settings.json"},
	{codex, ".codex/config.toml"},
	{primeAgent, ".prime/agent/settings.json"},
	{gemini, ".gemini/settings.json"},
	{roo, ".roo/mcp.json"},
}

func (m Machine) getenv(name string) string {
	value, _ := m.LookupEnv(name)
	return value
}

// under joins a path to a folder, and is "" if the folder is not known.
func under(dir, path string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, path)
}

// pathsIn is [under] for a path that may hold one *, which stands for the name of a file or of a real folder.
func pathsIn(dir, pattern string) (paths []string) {
	before, after, isPattern := strings.Cut(pattern, "*")
	if dir == "" {
		return nil
	} else if !isPattern {
		return []string{filepath.Join(dir, pattern)}
	}
	parent, prefix := filepath.Split(before)
	suffix, within, _ := strings.Cut(after, "/")
	entries, _ := os.ReadDir(filepath.Join(dir, parent)) // it need not exist
	for _, entry := range entries {
		if matchesGlob(prefix+"*"+suffix, entry.Name()) && (within == "" || entry.IsDir()) {
			paths = append(paths, filepath.Join(dir, parent, entry.Name(), within))
		}
	}
	return paths
}

// configDir is where the system has programs keep their settings.
func (m Machine) configDir() string {
	switch m.OS {
	case "windows":
		return cmp.Or(m.getenv("APPDATA"), under(m.UserHome, "AppData/Roaming"))
	case "darwin":
		return under(m.UserHome, "Library/Application Support")
	default:
		return cmp.Or(m.getenv("XDG_CONFIG_HOME"), under(m.UserHome, ".config"))
	}
}

func (m Machine) claudeStateDir() string { return cmp.Or(m.getenv("CLAUDE_CONFIG_DIR"), m.UserHome) }

func (m Machine) codexHome() string {
	return cmp.Or(m.getenv("CODEX_HOME"), under(m.UserHome, ".codex"))
}

func (m Machine) geminiHome() string {
	return under(cmp.Or(m.getenv("GEMINI_CLI_HOME"), m.UserHome), ".gemini")
}

func (m Machine) userSources() []*Source {
	var sources []*Source
	add := func(c *client, dir string, names ...string) {
		for _, name := range names {
			for _, path := range pathsIn(dir, name) {
				sources = append(sources, &Source{Client: c.name, Path: path, Notes: []string{}, client: c})
			}
		}
	}
	add(claudeCode, m.claudeStateDir(), claudeState)
	const desktopFile = "Claude/claude_desktop_config.json"
	add(claudeDesktop, m.configDir(), desktopFile)
	if m.OS == "windows" { // an app from the Store has a folder of its own
		add(claudeDesktop, m.getenv("LOCALAPPDATA"), "Packages/Claude_*/LocalCache/Roaming/"+desktopFile)
	}
	add(cursor, m.UserHome, ".cursor/mcp.json")
	for _, user := range []string{under(m.configDir(), "Code/User"), under(m.configDir(), "Code - Insiders/User"), under(m.UserHome, ".vscode-server/data/User")} {
		add(vsCode, user, "mcp.json", "settings.json", "profiles/*/mcp.json")
	}
	add(codex, m.codexHome(), "config.toml")
	add(primeAgent, m.UserHome, ".prime/agent/settings.json")
	add(gemini, m.geminiHome(), "settings.json")
	add(windsurf, m.UserHome, ".codeium/windsurf/mcp_config.json")
	storage := under(m.configDir(), "Code/User/globalStorage")
	add(cline, storage, "saoudrizwan.claude-dev/settings/cline_mcp_settings.json")
	add(cline, m.UserHome, ".cline/data/settings/cline_mcp_settings.json")
	add(roo, storage, "rooveterinaryinc.roo-cline/settings/mcp_settings.json")
	return sources
}

// folders returns the current folder, and the root of the repository that it is in.
func (m Machine) folders() []string {
	for dir := m.WorkDir; dir != m.UserHome && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if files.Exists(filepath.Join(dir, ".git")) {
			return slices.Compact([]string{m.WorkDir, dir})
		}
	}
	return []string{m.WorkDir}
}

func (m Machine) folderSources() []*Source {
	var sources []*Source
	own := m.userSources()
	for _, dir := range m.folders() {
		for _, file := range folderFiles {
			if path := filepath.Join(dir, file.path); sourceAt(own, path) == nil { // as in the user's home
				sources = append(sources, &Source{Client: file.client.name, Path: path, Notes: []string{}, Foreign: true, client: file.client, workspace: dir})
			}
		}
	}
	return sources
}

// identify returns the source for a file that the user named.
func (m Machine) identify(path string) *Source {
	if own := sourceAt(m.userSources(), path); own != nil {
		return own
	}
	source := &Source{Path: path, Notes: []string{}, Foreign: true, client: unknownClient}
	switch name := strings.ToLower(filepath.Base(path)); {
	case strings.Contains(name, "claude_desktop"):
		source.client = claudeDesktop
	case strings.Contains(name, "claude.json"):
		source.client = claudeCode
	case strings.Contains(name, "gemini"), strings.Contains(filepath.ToSlash(path), "/.gemini/"):
		source.client = gemini
	case strings.HasPrefix(name, "cline"):
		source.client = cline
	case strings.Contains(path, "roo-cline"), strings.Contains(path, "roo-code"):
		source.client = roo
	case strings.Contains(name, "windsurf"):
		source.client = windsurf
	}
	for _, file := range folderFiles {
		if dir, ok := strings.CutSuffix(path, filepath.FromSlash("/"+file.path)); ok {
			source.client, source.workspace = file.client, filepath.Clean(dir+string(filepath.Separator))
		}
	}
	source.Client = source.client.name
	return source
}

func sourceAt(sources []*Source, path string) *Source {
	for _, source := range sources {
		if sameFile(source.Path, path) {
			return source
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// short writes the user's home as ~.
func (m Machine) short(path string) string {
	if rest, err := filepath.Rel(m.UserHome, path); err == nil && filepath.IsLocal(rest) {
		return "~/" + filepath.ToSlash(rest)
	}
	return path
}

// systemDir returns the folder in which an administrator keeps a client's settings.
func (m Machine) systemDir(linux, mac, windows string) string {
	return m.systemRoot + cmp.Or(map[string]string{"darwin": mac, "windows": windows}[m.OS], linux)
}

// foldersOf returns the folders whose settings apply to a list.
func (r *reader) foldersOf(l list) []string {
	if l.workspace != "" {
		return []string{l.workspace}
	}
	return r.here
}

// settingsFiles returns the other files in which a list's client may restrict its
// servers: the user's, those of the folders, and an administrator's. They need not exist.
func (r *reader) settingsFiles(l list) (paths []string) {
	add := func(dir string, names ...string) {
		for _, name := range names {
			paths = append(paths, pathsIn(dir, name)...)
		}
	}
	inFolders := func(names ...string) {
		for _, dir := range r.foldersOf(l) {
			add(dir, names...)
		}
	}
	switch l.client {
	case claudeCode:
		add(cmp.Or(r.getenv("CLAUDE_CONFIG_DIR"), under(r.UserHome, ".claude")), "settings.json")
		inFolders(".claude/settings.json", ".claude/settings.local.json")
		system := r.systemDir("/etc/claude-code", "/Library/Application Support/ClaudeCode", `C:\Program Files\ClaudeCode`)
		add(system, "managed-settings.json", "managed-settings.d/*.json", managedServers)
	case cursor:
		add(under(r.UserHome, ".cursor"), "cli-config.json", "hooks.json")
		inFolders(".cursor/cli.json", ".cursor/hooks.json")
		add(r.systemDir("/etc/cursor", "/Library/Application Support/Cursor", `C:\ProgramData\Cursor`), "hooks.json")
	case vsCode:
		if l.workspace == "" && !l.file.Foreign {
			add(filepath.Dir(l.file.Path), "settings.json") // each profile has its own
		} else {
			add(r.configDir(), "Code/User/settings.json")
		}
		inFolders(".vscode/settings.json", ".github/hooks/*.json")
	case codex:
		add(r.codexHome(), "config.toml", "hooks.json")
		inFolders(".codex/config.toml", ".codex/hooks.json")
		add(r.systemDir("/etc/codex", "", `C:\ProgramData\OpenAI\Codex`), "config.toml", "managed_config.toml", codexRequirements)
	case gemini:
		system := r.systemDir("/etc/gemini-cli", "/Library/Application Support/GeminiCli", `C:\ProgramData\gemini-cli`)
		add(r.geminiHome(), "settings.json", geminiSwitches, "policies/*.toml")
		inFolders(".gemini/settings.json", ".gemini/policies/*.toml")
		add(system, "policies/*.toml")
		settings := cmp.Or(r.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(system, "settings.json"))
		paths = append(paths, settings, cmp.Or(r.getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(settings), "system-defaults.json")))
	case cline:
		add(r.UserHome, "Documents/Cline/Hooks/"+clineHook)
		inFolders(".clinerules/hooks/" + clineHook)
	case windsurf:
		add(r.UserHome, ".codeium/windsurf/hooks.json")
		inFolders(".windsurf/hooks.json")
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == l.file.Path })
}

// These files are known by name, and not by their keys.
const (
	claudeState       = ".claude.json"               // the user's servers, and what the user chose in each folder
	managedServers    = "managed-mcp.json"           // Claude Code's only servers, if it exists
	codexRequirements = "requirements.toml"          // the servers that Codex may use
	geminiSwitches    = "mcp-server-enablement.json" // the servers that the user turned off
	clineHook         = "PreToolUse"                 // a program
)
