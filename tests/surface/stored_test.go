package surface

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/auth"
	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/runtime"
)

// firstRelease returns a copy of a home and a trusted project as the first release
// stored them. The originals are never edited: a new format gets a folder of its own.
func firstRelease(t *testing.T) (home, workDir string) {
	home = t.TempDir()
	workDir, err := filepath.EvalSymlinks(t.TempDir())
	project := filepath.Join(workDir, ".mcprt")
	trust, unread := os.ReadFile("testdata/home1/trust.json")
	if err := errors.Join(err, unread, os.CopyFS(home, os.DirFS("testdata/home1")), os.CopyFS(project, os.DirFS("testdata/project1")),
		os.WriteFile(filepath.Join(home, "trust.json"), []byte(strings.Replace(string(trust), `"PROJECT"`, strconv.Quote(project), 1)), 0o600),
		os.Chmod(filepath.Join(home, "auth.json"), 0o600), build.MakeHome(home)); err != nil {
		t.Fatal(err)
	}
	return home, workDir
}

// command returns a function that runs mcprt in such a home, and matches all that it prints.
func command(t *testing.T) func(pattern string, args ...string) string {
	home, workDir := firstRelease(t)
	acme := httptest.NewServer(mcptest.Handler(mcptest.Options{"token=made-up-token"}))
	t.Cleanup(acme.Close)
	return func(pattern string, args ...string) string {
		t.Helper()
		cmd := exec.Command(build.Binary(), args...)
		cmd.Dir, cmd.Env = workDir, []string{"HOME=" + home, "MCPRT_HOME=" + home, "ACME_URL=" + acme.URL, "ACME_TOKEN=made-up-token"}
		out, _ := cmd.CombinedOutput()
		if !regexp.MustCompile(`(?s)\A` + pattern + `\n\z`).Match(out) {
			t.Errorf("mcprt %s printed:\n%s\nwant: %s", args, out, pattern)
		}
		return string(out)
	}
}

func TestAStoredConfigOpensWithoutAWarning(t *testing.T) {
	var listed []runtime.Integration
	mcprt := command(t)
	if err := json.Unmarshal([]byte(mcprt(`\[.*\]`, "list", "--json")), &listed); err != nil {
		t.Fatal(err)
	}
	var got string
	for _, in := range listed {
		got += in.Name + " " + in.Status + "\n"
	}
	for _, want := range []string{"acme", "local", "notes", "old", "relay", "robot", "tracker", "wiki"} {
		if !strings.Contains(got, want+" ready\n") || !strings.Contains(got, "signed disabled\n") {
			t.Errorf("%s is not ready, or signed not disabled:\n%s", want, got)
		}
	}
	mcprt(`\{"content":.*`, "call", "acme", "echo", "--render")
}

func TestAStoredGuestRunsUnderItsGrant(t *testing.T) {
	mcprt := command(t)
	mcprt(`\[\{"result":\{.*"structuredContent":\{"id":9007199254740993\}.*\}\},`+
		`\{"error":\{"kind":"denied","message":"[^}]*","may_have_run":false\}\},`+
		`\{"result":\{"tools":\[\{.*"name":"echo".*\}\]\}\},`+
		`\{"result":\{.*"text":"# Guide\\n".*\}\},`+
		`\{"result":1\},\{"id":1,"result":\{.*\}\},\{"result":2\},\{"result":null\}\]`, "call", "relay", "ask")
	mcprt(`\{"type":"call","integration":"relay","tool":"say","arguments":\{"a":"b"\}\}\na note`, "call", "relay", "say", "a=b")
	mcprt(`\{"content":\[\]\}`, "call", "relay", "say", "--json")
	mcprt(`\{"error":\{"kind":"not_found","message":"relay: as asked","hint":"","may_have_run":false\}\}`, "call", "relay", "fail", "--json")
}

func TestAStoredAuditLogIsReadWhole(t *testing.T) {
	older, _ := os.ReadFile("testdata/home1/audit.jsonl.1")
	newer, _ := os.ReadFile("testdata/home1/audit.jsonl")
	stored := "[" + strings.ReplaceAll(strings.TrimSpace(string(older)+string(newer)), "\n", ",") + "]"
	var got, want []map[string]any
	err := errors.Join(json.Unmarshal([]byte(stored), &want), json.Unmarshal([]byte(command(t)(`\[.*\]`, "audit", "--all", "--json")), &got))
	if err != nil || len(want) != 4 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

// inProcess is a transport that opens no socket.
type inProcess func(http.ResponseWriter, *http.Request)

func (serve inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	serve(response, req)
	return response.Result(), nil
}

func TestStoredLoginsAreUsedAndRefreshed(t *testing.T) {
	home, workDir := firstRelease(t)
	wiki, refreshes := mcptest.Handler(mcptest.Options{"token=made-up-current-token"}), 0
	rt, err := runtime.Open(&runtime.Options{Home: home, WorkDir: workDir, Transport: inProcess(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			wiki.ServeHTTP(w, r)
			return
		}
		if refreshes++; r.FormValue("refresh_token") != "made-up-refresh-token" || r.FormValue("client_secret") != "made-up-client-secret" {
			t.Errorf("the issuer got %v", r.Form)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"made-up-current-token","token_type":"Bearer"}`)
	})})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	for want, user := range []*runtime.Runtime{rt.As(auth.Account{Key: "client:ci"}), rt} {
		if _, err := user.Tools(t.Context(), "wiki"); err != nil || refreshes != want {
			t.Errorf("got %v after %d refreshes, want %d", err, refreshes, want)
		}
	}
}

func TestAStoredGatewayTokenPagesAStoredResult(t *testing.T) {
	home, workDir := firstRelease(t)
	token, tokenErr := os.ReadFile("testdata/home1/gateway/token")
	gateway := exec.CommandContext(t.Context(), build.Binary(), "serve", "--http", "127.0.0.1:0", "--json")
	gateway.Dir, gateway.Env = workDir, []string{"HOME=" + home, "MCPRT_HOME=" + home}
	printed, err := gateway.StdoutPipe()
	if err := errors.Join(tokenErr, err, os.Chmod(filepath.Join(home, "gateway/token"), 0o600), gateway.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = gateway.Wait() }) // the test's end kills it
	var listening struct{ URL string }
	if err := json.NewDecoder(printed).Decode(&listening); err != nil {
		t.Fatal(err)
	}

	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, listening.URL, strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_result","arguments":{"id":"A4KMPZUWAXEMEXY4"},`+
			`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`))
	req.Header = http.Header{
		"Authorization":        {"Bearer " + strings.TrimSpace(string(token))},
		"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"read_result"},
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	page, _ := io.ReadAll(resp.Body) // one that is cut short does not match
	if !regexp.MustCompile(`"text":"--- block 1: text ---\\n\[.*9007199254740993.*café.*\\"end\\"\\n\]`).Match(page) {
		t.Errorf("got %s: %s", resp.Status, page)
	}
}
