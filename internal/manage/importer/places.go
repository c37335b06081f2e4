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
