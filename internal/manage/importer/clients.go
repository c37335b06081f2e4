package importer

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A client is a program whose files are read.
type client struct {
	name string
	// suffix is added to a server's name if the name is taken.
	suffix string

	// shellStyle is true if it expands ${NAME} and ${NAME:-default}, and editorStyle
	// if it expands ${env:NAME}, ${workspaceFolder} and their like.
	shellStyle, editorStyle bool
	// bareStyle is true if it expands $NAME, and on Windows %NAME%.
	bareStyle bool
	// braceStyle is true if it expands {env:NAME} and {file:PATH}.
	braceStyle bool
	// timeoutUnit is the unit of the key "timeout", or 0 if it is not known.
	timeoutUnit time.Duration
	// defaultTimeout ends a call to a server that sets no timeout. It is 0 if it is very long, or cannot be set.
	defaultTimeout time.Duration
	// inherits is true if its programs get its whole environment.
	inherits bool
	// mayInherit is true if they get it only from some of the programs that share its files.
	mayInherit bool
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
	codex         = &client{name: "Codex", suffix: "codex", defaultTimeout: time.Minute, followsFolder: true}
	primeAgent    = &client{name: "Prime Agent", suffix: "prime", followsFolder: true}
	gemini        = &client{name: "Gemini CLI", suffix: "gemini", shellStyle: true, bareStyle: true, timeoutUnit: time.Millisecond, defaultTimeout: 10 * time.Minute, inherits: true, followsFolder: true}
	cline         = &client{name: "Cline", suffix: "cline", editorStyle: true, timeoutUnit: time.Second, defaultTimeout: time.Minute, mayInherit: true}
	roo           = &client{name: "Roo Code", suffix: "roo", editorStyle: true, timeoutUnit: time.Second, defaultTimeout: time.Minute, followsFolder: true, hasSwitches: true}
	windsurf      = &client{name: "Windsurf", suffix: "windsurf", editorStyle: true, inherits: true, hasSwitches: true}
	zed           = &client{name: "Zed", suffix: "zed", timeoutUnit: time.Second, defaultTimeout: time.Minute, inherits: true, followsFolder: true}
	opencode      = &client{name: "opencode", suffix: "opencode", braceStyle: true, timeoutUnit: time.Millisecond, defaultTimeout: time.Minute, inherits: true, followsFolder: true}
	unknownClient = &client{suffix: "imported", shellStyle: true, editorStyle: true, inherits: true}
)

// title names the client in a note.
func (c *client) title() string { return cmp.Or(c.name, "your client") }

// clientByKeys identifies the client of a file whose place and name do not identify it.
func (m Machine) clientByKeys(root rawjson.Object) *client {
	mcp, servers := object(root.Get("mcp")), root.Get("mcpServers")
	anyHas := func(keys ...string) bool {
		return len(servers) <= int(maxServersSize) && slices.ContainsFunc(object(servers), func(server rawjson.Member) bool {
			return slices.ContainsFunc(object(server.Value), func(key rawjson.Member) bool { return slices.Contains(keys, key.Name) })
		})
	}
	switch {
	case servers == nil && isOpencodes(root):
		return opencode
	case mcp.Get("allowed") != nil, mcp.Get("excluded") != nil, anyHas("httpUrl", "trust"):
		return gemini
	case servers != nil:
	case slices.ContainsFunc(m.zedLayers(root), func(layer rawjson.Object) bool { return layer.Get("context_servers") != nil }):
		return zed
	case root.Get("servers") != nil, root.Get("mcp.servers") != nil, mcp.Get("servers") != nil, object(root.Get("settings")).Get("mcp") != nil:
		return vsCode
	}
	return unknownClient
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
	case strings.Contains(name, "windsurf"), strings.Contains(filepath.ToSlash(path), "/.codeium/"):
		source.client = windsurf
	case strings.Contains(name, "opencode") && !strings.HasPrefix(name, "."): // .opencode.json is another program's
		source.client = opencode
	}
	for _, file := range folderFiles {
		if dir, ok := strings.CutSuffix(path, filepath.FromSlash("/"+file.path)); ok {
			source.client, source.workspace = file.client, filepath.Clean(dir+string(filepath.Separator))
		}
	}
	source.Client = source.client.name
	return source
}
