package importer

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/config"
)

var onPath = Gateway{Path: "/opt/bin/mcprt", OnPath: true}

func (u *user) snippets(gateway Gateway) []Snippet {
	u.Helper()
	target, err := NewTarget(u.into, builtin, []config.Folder{u.into}, "")
	u.check(err)
	found := u.Search(false)
	return found.Snippets(found.Plan(target), target, gateway)
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func TestTheManualHasEachSnippet(t *testing.T) {
	text, err := os.ReadFile("../../../docs/gateway.md")
	if err != nil {
		t.Fatal(err)
	}
	var manual []string
	for _, code := range regexp.MustCompile("(?s)```\\w+(.*?)```|`([^`]+)`").FindAllStringSubmatch(string(text), -1) {
		manual = append(manual, withoutSpace(code[1]+code[2]))
	}
	var printed []string
	for _, c := range []*client{claudeCode, claudeDesktop, cursor, vsCode, codex, primeAgent, gemini, cline, roo, windsurf, zed, opencode, unknownClient} {
		var n needs
		if c == codex {
			n.variables = []string{"ACME_TOKEN"}
		}
		printed = append(printed, withoutSpace(snippetFor(c, Gateway{Path: "mcprt"}, n).Text))
		if !slices.Contains(manual, printed[len(printed)-1]) {
			t.Errorf("the manual lacks the snippet for %s: %s", c.title(), printed[len(printed)-1])
		}
	}
	for _, block := range manual {
		if strings.Contains(block, `"serve"]`) && !slices.Contains(printed, block) {
			t.Errorf("import prints nothing like %s", block)
		}
	}
}

func TestASnippetGivesTheGatewayWhatItsServersNeed(t *testing.T) {
	for file, want := range map[string]string{
		claudeFile:   `"args":["serve"],"env":{"MCPRT_HOME":"/h"}}`,
		desktopFile:  `"command":"/opt/bin/mcprt"`,
		geminiFile:   `"env":{"AWS_PROFILE":"${AWS_PROFILE}","KEY":"${KEY}","MCPRT_HOME":"/h"},"timeout":1800000}`,
		clineFile:    `"env":{"AWS_PROFILE":"${env:AWS_PROFILE}","KEY":"${env:KEY}","MCPRT_HOME":"/h"},"timeout":1800}`,
		zedFile:      `"env":{"MCPRT_HOME":"/h"},"timeout":1800}`,
		opencodeFile: `"environment":{"MCPRT_HOME":"/h"},"timeout":1800000}`,
		codexFile:    `env_vars=["AWS_PROFILE","KEY"]tool_timeout_sec=1800env={MCPRT_HOME="/h"}`,
	} {
		text := serversIn(file, `"a": {"command": "x"}`)
		if file == codexFile {
			text = "mcp_servers.a.command = 'x'"
		}
		u := newUser(t, file, text, ".mcprt/config.toml", `
			[servers.slow]
			command = "y"
			args = ["${OWN}", "$${TEXT}", "${HOME}", "${workdir}", "${UNSET:-a}"]
			env = { OWN = "${KEY}" }
			inherit_env = ["AWS_*"]
			tool_timeout = "30m"
			[servers.off]
			command = "${OFF}"
			enabled = false`)
		u.Variables = []string{"AWS_PROFILE", "OTHER"}
		snippets := u.snippets(Gateway{Path: onPath.Path, OnPath: true, Home: "/h"})
		if len(snippets) != 1 || snippets[0].File != filepath.Join(u.UserHome, file) || !strings.Contains(withoutSpace(snippets[0].Text), want) {
			t.Fatalf("%s: got %+v, want %s", file, snippets, want)
		}
		if notes := strings.Join(snippets[0].Notes, " "); strings.Contains(notes, "AWS_PROFILE, KEY") != (file == desktopFile) {
			t.Errorf("%s: %s", file, notes)
		}

		// In its client's file, the snippet is known for mcprt itself.
		u.write(file, snippets[0].Text)
		if got := outline(u.plan()); got != "skip" || len(u.snippets(onPath)) > 0 {
			t.Errorf("%s: read back as %s", file, got)
		}
	}
}

func TestEachClientThatWasReadGetsOneSnippet(t *testing.T) {
	const a = `"a": {"command": "x"}`
	u := newUser(t, cursorFile, servers(a), "repo/.cursor/mcp.json", servers(`"b": {"command": "y"}`), "repo/.zed/settings.json", serversIn(zedFile, a),
		vsCodeSettings, `{"mcp": {"servers": {`+a+`}}}`, geminiFile, `{"mcp": {"allowed": ["a"]}, "mcpServers": {`+a+`}}`, claudeFile, "{}")
	var got []string
	for _, s := range u.snippets(onPath) {
		got = append(got, strings.TrimSpace(u.short(s.File)+" "+strings.Join(s.Notes, " ")))
	}
	want := []string{"~/.cursor/mcp.json", "~/.config/Code/User/mcp.json",
		"~/.gemini/settings.json the client will keep mcprt out, because ~/.gemini/settings.json does not have it in mcp.allowed", "~/repo/.zed/settings.json"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
