package importer

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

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
