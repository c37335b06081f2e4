//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

const secret = "Zq7/made+up=Kx9/not?real>Wm4"

// checkClean fails if text has any telling part of any spelling of the secret.
func (u *user) checkClean(what, text string) {
	u.Helper()
	const telling = 12
	for _, spelling := range mcptest.Spellings(secret) {
		for end := len(spelling); end >= max(telling, len(spelling)-30); end-- {
			if part := spelling[end-telling : end]; strings.Contains(text, part) {
				u.Errorf("%s holds %q, of %q", what, part, spelling)
				return
			}
		}
	}
}

func TestAnEchoedTokenReachesNothing(t *testing.T) {
	const calls = `calls:=[{"tool":"result"},{"tool":"failure"},{"tool":"error"}]`
	for _, transport := range []string{"http", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			u := newUser(t)
			u.env = []string{"ACME_TOKEN=" + secret}
			server := httptest.NewServer(mcptest.Handler(mcptest.Options{"leaky=" + secret, "token=" + secret}))
			t.Cleanup(server.Close)
			for _, name := range []string{"probe", "extism"} {
				u.check(os.Symlink(built(name+".wasm"), filepath.Join(u.home, "skills", name+".wasm")))
				if transport == "http" {
					u.run("add", name, server.URL, "--bearer-token-env", "ACME_TOKEN")
				} else {
					u.run("add", name, "--", "mcptest", "leaky=${ACME_TOKEN}")
				}
			}

			// Each place is named beside the secret, which shows that its text did arrive.
			for command, places := range map[string]string{
				"call probe dump uri=test://leak " + calls: "description schema text key value failure error resource",
				"call extism relay tool=result":            "text key value",
				"call extism relay tool=error":             "error",
				"call probe result":                        "text key value",
				"call probe result --json":                 "text key value",
				"call probe failure":                       "failure",
				"call probe failure --json":                "failure",
				"call probe error":                         "error",
				"read probe test://leak":                   "resource",
				"tools probe result":                       "description schema",
			} {
				output, _ := u.command(append(strings.Fields(command), "--verbose")...).CombinedOutput()
				u.checkClean(command, string(output))
				for place := range strings.FieldsSeq(places) {
					if !strings.Contains(string(output), "leaked-"+place+" [REDACTED]") {
						t.Errorf("%s: the %s did not arrive", command, place)
					}
				}
			}

			s := u.onTerminal("call", "probe", "result")
			<-s.ended
			u.check(s.cmd.Wait())
			if u.checkClean("the terminal", s.text()); !strings.Contains(s.text(), "leaked-progress [REDACTED]") {
				t.Error("the progress did not arrive")
			}

			saved := 0
			u.check(filepath.WalkDir(u.home, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					content, err := os.ReadFile(path)
					saved += strings.Count(string(content), "leaked-description")
					u.checkClean(path, string(content))
					return err
				}
				return err
			}))
			if saved == 0 {
				t.Error("no saved catalogue was searched")
			}
		})
	}
}

func TestAnEchoedTokenIsNotSaved(t *testing.T) {
	u := newUser(t)
	u.env = []string{"ACME_TOKEN=" + secret}
	server := httptest.NewServer(mcptest.Handler(mcptest.Options{"leaky=" + secret, "token=" + secret}))
	t.Cleanup(server.Close)
	// Just enough for the reference, so that every result is saved.
	dir := filepath.Join(u.home, "saved")
	u.write("config.toml", fmt.Sprintf("[results]\ndirectory = %q\nmax_text_chars = %d\n", dir, 161+len(dir)))
	u.run("add", "acme", server.URL, "--bearer-token-env", "ACME_TOKEN")

	for command, places := range map[string]string{
		"call acme result":      "text key value",
		"call acme failure":     "failure",
		"read acme test://leak": "resource",
	} {
		u.check(os.RemoveAll(dir))
		output, _ := u.command(append(strings.Fields(command), "--render")...).CombinedOutput()
		u.checkClean(command, string(output))
		files, err := os.ReadDir(dir)
		if err != nil || len(files) != 1 {
			t.Fatalf("%s saved %v, %v:\n%s", command, files, err, output)
		}
		content, err := os.ReadFile(filepath.Join(dir, files[0].Name()))
		u.check(err)
		u.checkClean("the file of "+command, string(content))
		for place := range strings.FieldsSeq(places) {
			if !strings.Contains(string(content), "leaked-"+place+" [REDACTED]") {
				t.Errorf("%s: the %s was not saved", command, place)
			}
		}
	}
}

// says checks that a command prints each of the texts, whether or not it fails.
func (u *user) says(args []string, texts ...string) string {
	u.Helper()
	output, _ := u.command(args...).CombinedOutput()
	for _, text := range texts {
		if !strings.Contains(string(output), text) {
			u.Errorf("mcprt %q does not say %s:\n%s", args, text, output)
		}
	}
	return string(output)
}

// replying returns the arguments of a call to acme that is answered with text.
func replying(text string, isError bool) []string {
	return []string{"call", "acme", "reply", fmt.Sprintf(`result:={"content":[{"type":"text","text":%q}],"isError":%t}`, text, isError)}
}

func TestAPasswordThatIsAWord(t *testing.T) {
	u := newUser(t)
	u.write("tools.json", `[{"name":"postgres_query","inputSchema":{"type":"object","properties":{"postgres":{"enum":["postgres"]}},"required":["postgres"]}}]`)
	entry := fmt.Sprintf("[servers.acme]\ncommand = 'mcptest'\nargs = ['extra=%s']\nenv = { PGPASSWORD = 'postgres', DB_PASS = '4242' }\n", filepath.Join(u.home, "tools.json"))
	query := strings.Fields("call acme postgres_query postgres=postgres")

	u.write("config.toml", entry)
	u.says(query, `{"postgres":"postgres"}`)
	u.says(replying("image: postgres:16, port 4242", false), "image: postgres:16, port 4242")
	u.says(replying("postgres_query: app:postgres@db, pin 4242, row 42420", true), "postgres_query: app:[REDACTED]@db, pin [REDACTED], row 42420")
	report := u.says([]string{"doctor", "acme"}, `the secret in "PGPASSWORD" is too plain to scrub from results`, `"DB_PASS"`)
	if strings.Contains(report, "postgres") || strings.Contains(report, "4242") {
		t.Errorf("doctor shows a password:\n%s", report)
	}

	u.write("config.toml", entry+"secrets = ['PGPASSWORD', 'DB_PASS']\n")
	u.says(query, `{"postgres":"[REDACTED]"}`)
	u.says(replying(`{"postgres":4242,"image":"postgres:16"}`, false), `{"postgres":4242,"image":"[REDACTED]:16"}`)
	if report := u.run("doctor", "acme"); strings.Contains(report, "too plain") {
		t.Errorf("doctor warns of a listed secret:\n%s", report)
	}
}

func TestASettingIsNoSecret(t *testing.T) {
	u := newUser(t)
	u.write("config.toml", `[servers.acme]
command = "mcptest"
not_secrets = ["BOARD_TOKEN"]
[servers.acme.env]
JIRA_PROJECT_KEY = "PLATFORM"
TOKEN_LIMIT = "10000000"
AUTH_PROVIDER = "keycloak"
SORT_KEY = "created_at"
BOARD_TOKEN = "b-4f9a1c2e7b"
STRIPE_KEY = "sk_live_madeupvalue"`)
	const data = `{"issue":"PLATFORM-123","limit":10000000,"created_at":"keycloak","board":"b-4f9a1c2e7b"}`
	u.says(replying(data, false), data)
	u.says(replying("no PLATFORM in keycloak", true), "no PLATFORM in keycloak")
	u.says([]string{"call", "acme", "whoami"}, "SORT_KEY=created_at\nSTRIPE_KEY=[REDACTED]\n")
	if report := u.run("doctor", "acme"); strings.Contains(report, "too plain") {
		t.Errorf("doctor takes a setting for a secret:\n%s", report)
	}
}

func TestASecretOutsideHeaders(t *testing.T) {
	u := newUser(t)
	u.env = []string{"VALUE=hush-in-a-variable"}
	u.write("config.toml", `[servers.acme]
command = "/bin/sh"
args = ["-c", 'printf "%s\n" "failed: $*" "$DB" "$ODBC" "decoded: hush@url" >&2; exit 1', "sh",
  "--api-key", "${VALUE}", "--token=hush", "-e", "DB_PASSWORD=hush-in-a-pair", "--header", "Authorization: Bearer hush-in-a-header",
  '{"apiKey":"hush-in-json"}', "app:hush-in-a-dsn@tcp(db)/x", "https://a.example/?access_token=hush-in-a-query"]
env = { DB = "postgresql://app:hush%40url@db/x", ODBC = "Server=db;Pwd={hush;odbc};Uid=app" }`)
	shown := u.says([]string{"call", "acme", "echo", "--verbose"},
		`failed: --api-key [REDACTED] --token=[REDACTED] -e DB_PASSWORD=[REDACTED] --header Authorization: Bearer [REDACTED] {"apiKey":"[REDACTED]"} `+
			"app:[REDACTED]@tcp(db)/x https://a.example/?access_token=[REDACTED]\n",
		"postgresql://app:[REDACTED]@db/x", "Server=db;Pwd={[REDACTED]};Uid=app", "decoded: [REDACTED]\n")
	for _, command := range []string{"doctor acme --verbose", "doctor acme --json", "tools acme --json", "call acme echo --render"} {
		shown += u.says(strings.Fields(command), "failed: --api-key [REDACTED]")
	}
	if shown += u.run("list") + u.run("list", "--json"); strings.Contains(shown, "hush") {
		t.Errorf("a secret is shown:\n%s", shown)
	}
}

func TestAToolWithATokenInItsNameIsLeftOut(t *testing.T) {
	u := newUser(t)
	const token = "Zk3x9Qw2Lm8Np4Rt7Vb1"
	u.write("tools.json", `[{"name":"as_`+token+`","inputSchema":{"type":"object"}}]`)
	u.run("add", "acme", "--", "mcptest", "extra="+filepath.Join(u.home, "tools.json"), "--token", token)
	if shown := u.says([]string{"tools", "acme"}, "whoami", "its name holds a secret"); strings.Contains(shown, token) || strings.Count(shown, "as_") != 1 {
		t.Errorf("the tool is listed:\n%s", shown)
	}
}
