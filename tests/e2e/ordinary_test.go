//go:build unix

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

// Each of these holds "Café", whose way into the output shows that the file was read.
var ordinaryFiles = []struct {
	path, text, command string
	// plain is true if it has no syntax that a word processor could spoil.
	plain bool
}{
	{path: "la maison/config.toml", text: ordinaryTOML, command: "skills show acme"},
	{path: "la maison/settings.json", text: ordinaryJSON, command: "skills show acme"},
	{path: "été 26/.mcprt/config.toml", text: ordinaryTOML, command: "trust --yes; skills show acme"},
	{path: "été 26/à part.toml", text: ordinaryTOML, command: "skills show acme --config FILE"},
	{path: "été 26/à part.json", text: ordinaryJSON, command: "import --yes FILE; skills show acme"},
	{path: ".codex/config.toml", text: strings.Replace(ordinaryTOML, "servers", "mcp_servers", 1), command: "import --yes; skills show acme"},
	{path: "été 26/à part.json", text: "{\n  \"title\": \"Café\"\n}\n", command: "add acme -- mcptest; call acme echo --args @FILE"},
	{path: "été 26/à part.txt", text: "Café", command: "add acme -- mcptest; call acme echo title@=FILE", plain: true},
	{path: "la maison/skills/probe/SKILL.md", text: "---\ndescription: Café\n---\n# Probe\n\nTwo\nlines.\n", command: "skills show probe", plain: true},
}

const (
	ordinaryTOML = "# Mine.\n[servers.acme]\ncommand = \"x\"\ndescription = \"Café\"\n"
	ordinaryJSON = "{\"mcpServers\": {\"acme\": {\n  \"command\": \"x\",\n  \"description\": \"Café\"\n}}}\n"
)

func withCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func asPowerShell(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + withCRLF(text))) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestOrdinaryFiles(t *testing.T) {
	for _, file := range ordinaryFiles {
		t.Run(file.command, func(t *testing.T) {
			u := newUser(t)
			// use runs the commands as a new user who has saved text, and returns the last one's stdout, and all of stderr.
			use := func(text string) (string, string) {
				root := filepath.Join(t.TempDir(), "Zoë's files")
				path := filepath.Join(root, file.path)
				u.home, u.dir, u.env = filepath.Join(root, "la maison"), filepath.Join(root, "été 26"), []string{"HOME=" + root}
				u.check(build.MakeHome(u.home))
				u.check(os.MkdirAll(u.dir, 0o700))
				u.check(os.MkdirAll(filepath.Dir(path), 0o700))
				u.check(os.WriteFile(path, []byte(text), 0o600))
				if filepath.Base(path) == "SKILL.md" {
					u.check(os.Symlink(built("described.wasm"), filepath.Join(filepath.Dir(path), "probe.wasm")))
				}
				var stdout, stderr bytes.Buffer
				for line := range strings.SplitSeq(file.command, "; ") {
					cmd := u.command(strings.Split(strings.ReplaceAll(strings.ReplaceAll(line, " ", "\x00"), "FILE", path), "\x00")...)
					stdout.Reset()
					if cmd.Stdout, cmd.Stderr = &stdout, &stderr; cmd.Run() != nil {
						break
					}
				}
				return stdout.String(), stderr.String()
			}

			clean, complaint := use(file.text)
			if !strings.Contains(clean, "Café") {
				t.Fatalf("the clean file gave %q, %q", clean, complaint)
			}
			for _, text := range []string{"\uFEFF" + withCRLF(strings.TrimSuffix(file.text, "\n")), asPowerShell(file.text)} {
				if got, complaint := use(text); got != clean {
					t.Errorf("%q gave %q, %q; want %q", text, got, complaint, clean)
				}
			}
			spoilt := map[string]string{"is not UTF-8": strings.ReplaceAll(file.text, "é", "\xE9")}
			if !file.plain {
				spoilt["curly quote"] = strings.ReplaceAll(file.text, `"Café"`, "“Café”")
				spoilt["no-break"] = strings.ReplaceAll(file.text, ` "Café"`, "\u00A0\"Café\"")
			}
			for cause, text := range spoilt {
				if got, complaint := use(text); strings.Contains(got, "Caf") || !strings.Contains(complaint, cause) {
					t.Errorf("%q gave %q, %q; want %q", text, got, complaint, cause)
				}
			}
		})
	}
}
