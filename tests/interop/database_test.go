//go:build interop

package interop

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/pgtest"
)

const (
	firstKey  = "bWFkZS11cC1rZXktbWFkZS11cC1rZXktbWFkZS11cCE="
	secondKey = "YW5vdGhlci1tYWRlLXVwLWtleS1hbm90aGVyLW9uZSE="
)

// A databaseHome is a home with the server acme, whose delete_issue needs a yes.
type databaseHome struct {
	t            *testing.T
	dir, journal string
	server       string
	url          string
}

func newDatabaseHome(t *testing.T, url string) *databaseHome {
	h := &databaseHome{t: t, dir: t.TempDir(), journal: filepath.Join(t.TempDir(), "journal"), url: url}
	acme := httptest.NewServer(mcptest.Handler(mcptest.Options{"journal=" + h.journal}))
	t.Cleanup(acme.Close)
	h.server = "[servers.acme]\nurl = '" + acme.URL + "'\nallow_insecure_http = true\nconfirm = ['delete_*']\n"
	if err := build.MakeHome(h.dir); err != nil {
		t.Fatal(err)
	}
	h.configure("")
	return h
}

// configure names the database, unless keys is "".
func (h *databaseHome) configure(keys string) {
	config := h.server
	if keys != "" {
		config += "[gateway]\ndatabase = '${DATABASE_URL}'\nencryption_keys = " + keys + "\n"
	}
	if err := os.WriteFile(filepath.Join(h.dir, "config.toml"), []byte(config), 0o600); err != nil {
		h.t.Fatal(err)
	}
}

func (h *databaseHome) command(args ...string) *exec.Cmd {
	cmd := exec.Command(build.Binary(), args...)
	cmd.Dir, cmd.Env = h.dir, []string{"HOME=" + h.dir, "MCPRT_HOME=" + h.dir, "DATABASE_URL=" + h.url, "FIRST=" + firstKey, "SECOND=" + secondKey}
	return cmd
}

// run matches all that a command prints, and returns the pattern's last group.
func (h *databaseHome) run(pattern string, args ...string) string {
	h.t.Helper()
	out, _ := h.command(args...).CombinedOutput()
	match := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(string(out))
	if match == nil || strings.Contains(string(out), pgtest.Password) || strings.Contains(string(out), firstKey) {
		h.t.Errorf("mcprt %s printed:\n%s\nwant: %s", args, out, pattern)
		return ""
	}
	return match[len(match)-1]
}

// serve starts a replica, and returns its origin and a function that connects to it.
func (h *databaseHome) serve() (origin string, connect func(token string) *mcp.ClientSession) {
	cmd := h.command("serve", "--http", "0", "--json")
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	})
	var serving struct{ URL string }
	_ = json.NewDecoder(stdout).Decode(&serving) // without a URL, Connect fails
	return strings.TrimSuffix(serving.URL, "/mcp"), func(token string) *mcp.ClientSession {
		client := oauth2.NewClient(h.t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}))
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(h.t.Context(), &mcp.StreamableClientTransport{Endpoint: serving.URL, HTTPClient: client}, nil)
		if err != nil {
			h.t.Fatal(err)
		}
		h.t.Cleanup(func() { _ = session.Close() })
		return session
	}
}

func TestCommandsShareTheDatabase(t *testing.T) {
	cluster := pgtest.Start(t)
	h := newDatabaseHome(t, cluster.Database(t))
	h.run("names no database", "database", "status")
	id := h.run(`"approval": ?"(\w+)"`, "call", "acme", "delete_issue", "id=7", "--json")
	token := h.run(`(\w+)`, "serve", "--print-token")
	files, _ := os.ReadFile(filepath.Join(h.dir, "audit.jsonl"))

	h.configure("[]")
	h.run("needs an encryption key.*openssl rand -base64 32", "call", "acme", "echo")
	h.configure("['${FIRST}']")
	h.run("No call is waiting", "approvals")
	h.run(`records: [1-9]\d* copied`, "database", "import")
	h.run(token, "serve", "--print-token")
	h.run("Approved", "approve", id, "--yes")
	h.run("Started", "daemon", "start")
	defer h.run("", "daemon", "stop")
	h.run(`"id": ?"7"`, "call", "acme", "delete_issue", "id=7")
	h.run("acme: a connection", "daemon", "status")
	h.run("ok +database", "doctor")

	h.configure("['${SECOND}']")
	for _, args := range [][]string{{"call", "acme", "echo"}, {"serve", "--http", "0"}, {"doctor"}, {"audit"}, {"logout", "acme"}, {"uninstall", "notes", "--remove-state"}} {
		h.run("not among the encryption keys", args...)
	}
	h.configure("['${SECOND}', '${FIRST}']")
	h.run("a running process does not have it", "database", "rekey")
	h.run("Stopped", "daemon", "stop")
	h.run(`denied.*approve.*allowed +ok .*acme.delete_issue`, "audit")
	h.run("Key 2 .* can be removed", "database", "rekey")
	h.configure("['${SECOND}']")
	h.run(token, "serve", "--print-token")
	if now, _ := os.ReadFile(filepath.Join(h.dir, "audit.jsonl")); string(now) != string(files) {
		t.Error("a command has written to the home's audit log")
	}

	cluster.Stop()
	h.run(`^\{"error":\{"kind":"transport","message":"acme: the database is not available".*"may_have_run": ?false`, "call", "acme", "echo", "--json")
	h.run(`Added`, "add", "other", "--", "true")
}

func TestReplicasDropAReplacedToken(t *testing.T) {
	h := newDatabaseHome(t, pgtest.Start(t).Database(t))
	leaked := h.run(`(\w+)`, "serve", "--print-token")
	h.configure("['${FIRST}']")
	h.run("gateway secrets: 1 copied", "database", "import")
	_, connect := h.serve()
	old := connect(leaked)

	token := h.run(`^(\w+)\n$`, "serve", "--replace-token")
	h.run("gateway secrets: 0 copied", "database", "import")
	h.run(token, "serve", "--print-token")
	for late := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if _, err := old.ListPrompts(t.Context(), nil); err != nil && strings.Contains(err.Error(), "Unauthorized") {
			break
		} else if time.Now().After(late) {
			t.Fatalf("the old token is not refused: %v", err)
		}
	}
	if _, err := connect(token).ListTools(t.Context(), nil); err != nil {
		t.Error(err)
	}
}

func TestReplicasWaitOutTheDatabase(t *testing.T) {
	cluster := pgtest.Start(t)
	h := newDatabaseHome(t, cluster.Database(t))
	h.configure("['${FIRST}']")
	token := h.run(`(\w+)`, "serve", "--print-token")
	call := func(session *mcp.ClientSession, tool string, arguments map[string]any) (text string, failed bool) {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			return err.Error(), true
		}
		said, _ := json.Marshal(result)
		return string(said), result.IsError
	}
	_, connect := h.serve()
	first := connect(token)
	shortened, _ := call(first, "acme__big", map[string]any{"bytes": 300_000})
	id := regexp.MustCompile(`read_result id=(\w+)`).FindStringSubmatch(shortened)
	if id == nil {
		t.Fatalf("got %.500s", shortened)
	}

	cluster.Stop()
	second, connect := h.serve()
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/mcp": 503} {
		response, err := oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})).Get(second + path)
		if err != nil {
			t.Fatal(err)
		} else if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("a replica that has never seen the database answers %s with %s", path, response.Status)
		}
	}
	sent := mcptest.Count(h.journal, "")
	if text, failed := call(first, "acme__echo", nil); !failed || !strings.Contains(text, "database is not available") || strings.Contains(text, "127.0.0.1") || mcptest.Count(h.journal, "") != sent {
		t.Errorf("while the database is down: %s", text)
	}
	if err := cluster.Resume(); err != nil {
		t.Fatal(err)
	}
	if text, failed := call(connect(token), "read_result", map[string]any{"id": id[1], "offset": 200_000}); failed || !strings.Contains(text, "9007199254740993") {
		t.Errorf("on the other replica: %.500s", text)
	}
	for range 2 {
		if text, failed := call(first, "acme__echo", nil); failed {
			t.Errorf("after a restart: %s", text)
		} else if err := cluster.Restart(); err != nil {
			t.Fatal(err)
		}
	}
}
