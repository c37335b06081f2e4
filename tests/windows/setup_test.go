//go:build wine

package windows

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/files"
)

func TestAConfigFromNotepadKeepsItsForm(t *testing.T) {
	u := newUser(t)
	u.configure("\uFEFF# Mine.\n[servers.first]\ncommand = '" + standin + "'\nargs = ['server']\n")
	before := u.read(u.home + `\config.toml`)
	u.gets(0, "second", "add", "second", "--", standin, "server")
	after := u.read(u.home + `\config.toml`)
	if !strings.HasPrefix(after, before) || strings.Count(after, "\n") != strings.Count(after, "\r\n") {
		t.Errorf("the config became %q", after)
	}
	if report := u.gets(0, `(?s).*ok +connection first .*ok +connection second .*`, "doctor"); strings.Contains(report, "warning") {
		t.Errorf("doctor warns:\n%s", report)
	}
	u.gets(0, "second", "remove", "second")
}

// Wine turns a folder's access list into its mode on Linux, where the group stands for the user too.
func TestANewHomeIsPrivateWhereverItIs(t *testing.T) {
	u := newUser(t)
	home := `C:\shared by all ` + rand.Text()[:4] + `\mcprt`
	u.env = append(u.env, "MCPRT_HOME="+home)
	u.gets(0, "Added", "add", "first", "--", standin, "server")
	info, err := os.Stat(onLinux(home))
	u.check(err)
	if info.Mode().Perm()&0o007 != 0 {
		t.Errorf("the home has the mode %s", info.Mode())
	}
}

func TestTrust(t *testing.T) {
	u := newUser(t)
	const server = `servers.local = { command = 'bin\local.cmd' }` + "\n"
	u.write(u.work+`\bin\local.cmd`, `@"`+standin+`" server`+"\n")
	u.write(u.work+`\.mcprt\config.toml`, server)
	u.gets(2, "mcprt trust", "call", "local", "echo")
	u.gets(0, "server local", "trust", "--yes")
	u.gets(0, exactly("{}"), "call", "local", "echo")
	u.write(u.work+`\.mcprt\config.toml`, server+"servers.other = { command = 'other' }\n")
	u.gets(2, "changed since it was trusted", "call", "local", "echo")
}

func TestImport(t *testing.T) {
	u := newUser(t)
	u.offerNPX()
	// Wine sets these two variables itself, so a batch file must change them.
	u.write(u.work+`\as.cmd`, "@SET \"USERPROFILE=%PROFILE%\"\n@SET \"APPDATA=%PROFILE%\\AppData\\Roaming\"\n@SET MCPRT_HOME=\n@mcprt %*\n")
	u.env = append(u.env, "PROFILE="+u.profile)
	u.write(u.profile+`\AppData\Roaming\Claude\claude_desktop_config.json`,
		"\uFEFF"+`{"mcpServers": {"files": {"command": "npx", "args": ["-y", "C:\\My Files"], "env": {"DATA": "C:\\data"}}}}`)
	u.runs("cmd", 0, `(?s)Added 1 server to ~\\\.mcprt\\config.toml.*Claude Desktop`, "/c", "as.cmd", "import", "--yes")
	u.gets(0, `(?m)^DATA=C:\\data$`, "call", "files", "whoami")
}

func TestApproval(t *testing.T) {
	u := newUser(t)
	u.gets(0, "tracker", "add", "tracker", "--confirm", "delete_*", "--", "standin", "server")
	call := []string{"call", "tracker", "delete_issue", "id=7"}
	id := u.gets(5, `request (\w+)`, call...)
	u.gets(0, id, "approvals")
	u.gets(0, "delete_issue", "approve", id, "--yes")
	u.gets(0, exactly(`{"id":"7"}`), call...)
	u.gets(5, "has yet to approve", call...)
}

func TestRulesOnWindowsPaths(t *testing.T) {
	u := newUser(t)
	u.write(u.work+`\out\old.txt`, "")
	u.configure(`[servers.files]
command = "standin"
args = ["server"]
rules = [{ tools = ["echo"], require.title.under = ['${workdir}\out', 'C:\shared'] }]
`)
	out := u.work + `\out\`
	for _, path := range []string{out + "old.txt", out + `new\résumé.txt`, "c:/shared/a.txt"} {
		u.gets(0, "title", "call", "files", "echo", "title="+path)
	}
	for _, path := range []string{out + `..\a.txt`, out + "a.txt:stream", out + "NUL", u.work + `\outer\a.txt`, `\\?\` + out + "a.txt", `C:shared\a.txt`} {
		u.gets(5, "rule", "call", "files", "echo", "title="+path)
	}
}

func TestConfineIsRefused(t *testing.T) {
	u := newUser(t)
	const reason = `(?s)that needs Linux.*this is windows.*run the server in a container`
	u.gets(0, `it changes .*My Project.*\nIt will not start here`, "add", "held", "--confine", "--cwd", ".", "--", "standin", "server", u.work)
	u.gets(2, reason, "call", "held", "echo")
	if files.Exists(onLinux(u.work + `\line.txt`)) {
		t.Error("the server was started")
	}
}
