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

func (m Machine) claudeState() string {
	return under(cmp.Or(m.getenv("CLAUDE_CONFIG_DIR"), m.UserHome), ".claude.json")
}

func (m Machine) codexHome() string {
	return cmp.Or(m.getenv("CODEX_HOME"), under(m.UserHome, ".codex"))
}

func (m Machine) geminiHome() string {
	return under(cmp.Or(m.getenv("GEMINI_CLI_HOME"), m.UserHome), ".gemini")
}

func (m Machine) userSources() []*Source {
	var sources []*Source
	add := func(c *client, paths ...string) {
		for _, path := range paths {
			if path != "" {
				sources = append(sources, &Source{Client: c.name, Path: path, Notes: []string{}, client: c})
			}
		}
	}
	add(claudeCode, m.claudeState())
	const desktopFile = "Claude/claude_desktop_config.json"
	add(claudeDesktop, under(m.configDir(), desktopFile))
	if m.OS == "windows" { // an app from the Store has a folder of its own
		add(claudeDesktop, inEach(under(m.getenv("LOCALAPPDATA"), "Packages"), "Claude_", "LocalCache/Roaming/"+desktopFile)...)
	}
	add(cursor, under(m.UserHome, ".cursor/mcp.json"))
	for _, user := range []string{under(m.configDir(), "Code/User"), under(m.configDir(), "Code - Insiders/User"), under(m.UserHome, ".vscode-server/data/User")} {
		add(vsCode, under(user, "mcp.json"), under(user, "settings.json"))
		add(vsCode, inEach(under(user, "profiles"), "", "mcp.json")...)
	}
	add(codex, under(m.codexHome(), "config.toml"))
	add(primeAgent, under(m.UserHome, ".prime/agent/settings.json"))
	add(gemini, under(m.geminiHome(), "settings.json"))
	add(windsurf, under(m.UserHome, ".codeium/windsurf/mcp_config.json"))
	storage := under(m.configDir(), "Code/User/globalStorage")
	add(cline, under(storage, "saoudrizwan.claude-dev/settings/cline_mcp_settings.json"), under(m.UserHome, ".cline/data/settings/cline_mcp_settings.json"))
	add(roo, under(storage, "rooveterinaryinc.roo-cline/settings/mcp_settings.json"))
	return sources
}

// inEach returns path within each folder of dir whose name starts with prefix.
func inEach(dir, prefix, path string) []string {
	var paths []string
	entries, _ := os.ReadDir(dir) // it need not exist
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name(), path))
		}
	}
	return paths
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
