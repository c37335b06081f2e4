package importer

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/files"
)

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
	{zed, ".zed/settings.json"},
	{opencode, "opencode.json"},
	{opencode, "opencode.jsonc"},
	{opencode, ".opencode/opencode.json"},
	{opencode, ".opencode/opencode.jsonc"},
}

func (m Machine) getenv(name string) string {
	value, _ := m.LookupEnv(name)
	return value
}

// pathFrom returns the absolute path that a variable names, or "".
func (m Machine) pathFrom(variable string) string {
	path := strings.TrimSpace(m.getenv(variable))
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.WorkDir, path)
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

func (m Machine) clineHome() string {
	return cmp.Or(m.pathFrom("CLINE_DIR"), under(m.UserHome, ".cline"))
}

func (m Machine) clineData() string {
	return cmp.Or(m.pathFrom("CLINE_DATA_DIR"), under(m.clineHome(), "data"))
}

// clineFile is shared by Cline's command line and its newer extensions.
func (m Machine) clineFile() string {
	return cmp.Or(m.pathFrom("CLINE_MCP_SETTINGS_PATH"), under(m.clineData(), "settings/cline_mcp_settings.json"))
}

// isRetired reports whether a source is an editor's file that Cline has copied to its shared
// file. Cline no longer reads it, so it may list servers that the user has since removed.
func (r *reader) isRetired(source *Source) bool {
	if source.client != cline || source.Path == r.clineFile() || !files.Exists(r.clineFile()) {
		return false
	}
	state, _ := r.parse(under(r.clineData(), "globalState.json")) // without it, nothing was copied
	return strings.Contains(string(state.Get("__vscodeLegacyMcpSettingsMigration")), "vscodeGlobalStorage")
}

// zedDirs returns the folders that may have Zed's settings.
func (m Machine) zedDirs() []string {
	switch m.OS {
	case "windows":
		return []string{under(m.configDir(), "Zed")}
	case "darwin":
		return []string{under(m.UserHome, ".config/zed")}
	default:
		return []string{under(cmp.Or(m.getenv("FLATPAK_XDG_CONFIG_HOME"), m.configDir()), "zed"), under(m.UserHome, ".var/app/dev.zed.Zed/config/zed")}
	}
}

// opencodeDirs returns the user's folders. opencode has the same folders on every system.
func (m Machine) opencodeDirs() []string {
	global := under(cmp.Or(m.getenv("XDG_CONFIG_HOME"), under(m.UserHome, ".config")), "opencode")
	return []string{global, under(m.UserHome, ".opencode"), m.pathFrom("OPENCODE_CONFIG_DIR")}
}

// editorDirs returns the folders of VS Code and its forks that hold their extensions' data.
func (m Machine) editorDirs() (dirs []string) {
	for _, editor := range []string{"Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"} {
		dirs = append(dirs, under(m.configDir(), editor+"/User/globalStorage"))
	}
	for _, remote := range []string{".vscode-server", ".cursor-server", ".windsurf-server"} {
		dirs = append(dirs, under(m.UserHome, remote+"/data/User/globalStorage"))
	}
	return dirs
}

// userSources returns the files in which the clients keep the user's own servers. They need not exist.
func (m Machine) userSources() []*Source {
	var sources []*Source
	add := func(c *client, dir string, names ...string) {
		for _, name := range names {
			for _, path := range pathsIn(dir, name) {
				if !files.Exists(path) || sourceAt(sources, path) == nil { // a variable or a link may name a file again
					sources = append(sources, &Source{Client: c.name, Path: path, Notes: []string{}, client: c})
				}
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
	add(windsurf, under(m.UserHome, ".codeium"), "windsurf/mcp_config.json", "windsurf-next/mcp_config.json", "mcp_config.json") // the last is its plugins'
	add(cline, m.clineFile(), "")
	for _, storage := range m.editorDirs() {
		add(cline, storage, "saoudrizwan.claude-dev/settings/cline_mcp_settings.json")
		add(roo, storage, "rooveterinaryinc.roo-cline/settings/mcp_settings.json")
	}
	for _, dir := range m.zedDirs() {
		add(zed, dir, "settings.json", "global_settings.json")
	}
	for _, dir := range m.opencodeDirs() {
		add(opencode, dir, "opencode.json", "opencode.jsonc")
	}
	add(opencode, m.opencodeDirs()[0], "config.json")
	add(opencode, m.pathFrom("OPENCODE_CONFIG"), "")
	return sources
}

// foldersUpFrom returns a folder, and its parents up to the root of the repository that it is in.
func (m Machine) foldersUpFrom(start string) []string {
	var dirs []string
	for dir := start; dir != m.UserHome && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if files.Exists(filepath.Join(dir, ".git")) {
			return dirs
		}
	}
	return []string{start}
}

func (m Machine) folderSources() []*Source {
	var sources []*Source
	own := m.userSources()
	for _, dir := range m.foldersUpFrom(m.WorkDir) {
		for _, file := range folderFiles {
			if path := filepath.Join(dir, file.path); sourceAt(own, path) == nil { // as in the user's home
				sources = append(sources, &Source{Client: file.client.name, Path: path, Notes: []string{}, Foreign: true, client: file.client, workspace: dir})
			}
		}
	}
	return sources
}

func sourceAt(sources []*Source, path string) *Source {
	for _, source := range sources {
		if files.Same(source.Path, path) {
			return source
		}
	}
	return nil
}

// short writes the user's home as ~.
func (m Machine) short(path string) string {
	if rest, ok := files.Within(m.UserHome, path); ok {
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
		add(r.UserHome, "Documents/Cline/Hooks/"+clineHook+"*")
		add(r.clineHome(), "hooks/"+clineHook+"*")
		inFolders(".clinerules/hooks/"+clineHook+"*", ".cline/hooks/"+clineHook+"*")
		add(cmp.Or(r.pathFrom("CLINE_GLOBAL_SETTINGS_PATH"), under(r.clineData(), "settings/global-settings.json")), "")
	case zed:
		for _, dir := range r.zedDirs() {
			add(dir, "global_settings.json", "settings.json")
		}
		inFolders(".zed/settings.json")
	case opencode:
		dirs := r.opencodeDirs()
		add(dirs[0], "config.json")
		add(r.pathFrom("OPENCODE_CONFIG"), "")
		for _, dir := range r.foldersUpFrom(r.foldersOf(l)[0]) {
			add(dir, "opencode.json", "opencode.jsonc")
			dirs = append(dirs, filepath.Join(dir, ".opencode"))
		}
		for _, dir := range append(dirs, r.systemDir("/etc/opencode", "/Library/Application Support/opencode", `C:\ProgramData\opencode`)) {
			add(dir, "opencode.json", "opencode.jsonc", "plugin/*.js", "plugin/*.ts", "plugins/*.js", "plugins/*.ts")
			add(dir, "agent/*.md", "agents/*.md", "mode/*.md", "modes/*.md")
		}
	case windsurf:
		add(r.UserHome, ".codeium/windsurf/hooks.json")
		inFolders(".windsurf/hooks.json")
		add(r.systemDir("/etc/windsurf", "/Library/Application Support/Windsurf", `C:\ProgramData\Windsurf`), "hooks.json")
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == l.file.Path })
}

// These files are known by name, and not by their keys.
const (
	claudeState       = ".claude.json"               // the user's servers, and what the user chose in each folder
	managedServers    = "managed-mcp.json"           // Claude Code's only servers, if it exists
	codexRequirements = "requirements.toml"          // the servers that Codex may use
	geminiSwitches    = "mcp-server-enablement.json" // the servers that the user turned off
	clineHook         = "PreToolUse"                 // a program, with any ending
)

// isAgent reports whether a settings file is one of opencode's agents in Markdown, whose limits are not read.
func isAgent(path string) bool { return filepath.Ext(path) == ".md" }

// isHook reports whether a settings file is a program that its client runs around a tool's call.
func isHook(path string) bool {
	return strings.HasPrefix(filepath.Base(path), clineHook) || filepath.Ext(path) == ".js" || filepath.Ext(path) == ".ts"
}
