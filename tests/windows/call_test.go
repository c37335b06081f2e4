//go:build wine

package windows

import (
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

func TestCall(t *testing.T) {
	u := newUser(t)
	u.gets(0, `^\{"results":\[.*"Launch review".*\]\}\n$`, "call", "demo", "search", "query=launch")
	u.gets(2, `did you mean "search"`, "call", "demo", "serch")

	server := httptest.NewServer(mcptest.Handler(nil))
	defer server.Close()
	u.gets(0, "web", "add", "web", server.URL)
	u.write(u.work+`\naïve notes.txt`, "\uFEFF日本\n")
	u.gets(0, exactly(`{"id":9007199254740993,"title":"é \"q\" 100% a^b\\","pin":"日本\r\n"}`),
		"call", "web", "echo", "id=9007199254740993", `title=é "q" 100% a^b\`, `pin@=.\naïve notes.txt`)
	u.gets(0, `(?s)ok .* call demo\.search.*ok .* call web\.echo`, "audit")
}

func TestStdioServer(t *testing.T) {
	u := newUser(t)
	journal, _ := u.journal()
	u.env = append(u.env, "PRIVATE_TOKEN=mine")
	u.gets(0, "direct", "add", "direct", "--cwd", ".", "--env", "Path="+programs, "--",
		"standin", "server", "orphan", journal, `a b`, `"q"`, `a&b`, `%OS%`, `C:\my dir\`)
	variables := u.gets(0, "(?s).+", "call", "direct", "whoami")
	for _, want := range []string{"\nPath=" + programs + "\n", "\ncwd=" + u.work + "\n", "\nPROGRAMFILES=", "\nCOMSPEC="} {
		if !strings.Contains(variables, want) {
			t.Errorf("the server lacks %q in:\n%s", want, variables)
		}
	}
	if strings.Contains(variables, "PRIVATE_TOKEN") || strings.Contains(variables, "\nPATH=") {
		t.Errorf("the server got too much:\n%s", variables)
	}
	u.wasStartedWith(`"a b" \"q\" a&b %OS% "C:\my dir\\"`)
	u.awaitServerAndChild()
	u.gets(7, "(?s)exit status 3.*out of luck", "call", "direct", "crash")
}

func (u *user) wasStartedWith(end string) {
	u.Helper()
	if line := u.read(u.work + `\line.txt`); !strings.HasSuffix(line, " "+end) {
		u.Errorf("the command line is\n%s\nand should end in\n%s", line, end)
	}
}

// No argument here has a percent sign, since Wine's cmd expands a line again and again, and that
// of Windows only once. The tests of internal/upstream/child cover the spelling of that sign.
func TestBatchFileAsServer(t *testing.T) {
	u := newUser(t)
	journal, _ := u.journal()
	u.offerNPX()
	u.gets(0, "launched", "add", "launched", "--cwd", ".", "--",
		"npx", "orphan", journal, "-y", "@scope/name@^1.2", "a b", "", `"&echo>ran.txt&"`, "http://h/?a=1&b=2", "x|y<z", "!OS!", `C:\my dir\`, "é日")
	u.gets(0, exactly(`{"title":"hi"}`), "call", "launched", "echo", "title=hi")
	u.wasStartedWith(`-y "@scope/name@^1.2" "a b" "" """&echo>ran.txt&""" "http://h/?a=1&b=2" "x|y<z" "!OS!" "C:\my dir\\" "é日"`)
	u.awaitServerAndChild()

	u.configure(`servers.lines = { command = "npx", args = ["a\nb"] }` + "\n" + `servers.shell = { command = "cmd", args = ["/c", "npx", "-y"] }`)
	u.gets(4, "argument 1 has a line break", "call", "lines", "echo")
	u.gets(0, exactly("{}"), "call", "shell", "echo")
}

func TestServersEndWithAKilledCommand(t *testing.T) {
	u := newUser(t)
	journal, journalFile := u.journal()
	u.offerNPX()
	u.gets(0, "busy", "add", "busy", "--", "npx", "orphan", "call=hang", journal)
	call, _ := u.command(mcprt, "call", "busy", "echo")
	u.check(call.Start())
	mcptest.Await(t, journalFile, "fault hang")
	u.check(call.Process.Kill())
	_ = call.Wait()
	u.awaitServerAndChild()
}

func TestLogin(t *testing.T) {
	u := newUser(t)
	issuer := oauthtest.Start(t, oauthtest.Options{Handler: mcptest.Handler(nil)})
	u.env = append(u.env, "BROWSER=standin browse")
	u.gets(0, "acme", "add", "acme", issuer.Resource, "--oauth")
	u.gets(3, "run: mcprt login acme", "call", "acme", "whoami")
	u.gets(0, "Logged in to acme", "login", "acme")

	const authorized = `Authorization=Bearer \[REDACTED\]`
	u.gets(0, authorized, "call", "acme", "whoami")
	issuer.EndAccess()
	u.together(3, func() { u.gets(0, authorized, "call", "acme", "whoami") })
	if got := issuer.Count("refresh_token"); got != 1 {
		t.Errorf("got %d refreshes, want 1", got)
	}

	u.gets(0, "acme", "logout", "acme")
	u.gets(3, "not logged in", "call", "acme", "whoami")
	if got := issuer.Count("revoke"); got == 0 {
		t.Error("no token was revoked")
	}
}

func TestBatchFileAsTokenCommand(t *testing.T) {
	u := newUser(t)
	server := httptest.NewServer(mcptest.Handler(mcptest.Options{"token=from-the-vault"}))
	defer server.Close()
	u.write(u.profile+`\tools (x86)\vault.cmd`, "@ECHO %1\n")
	u.configure(`servers.web = { url = "` + server.URL + `", allow_insecure_http = true, token_command = ["vault", "from-the-vault"] }`)
	u.gets(0, regexp.QuoteMeta("Bearer [REDACTED]"), "call", "web", "whoami")
}
