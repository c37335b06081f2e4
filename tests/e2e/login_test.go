//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

// browse follows the redirects, and saves the last page in the working directory.
func browse(address string) {
	if page, err := http.Get(address); err == nil {
		defer page.Body.Close()
		text, _ := io.ReadAll(page.Body)
		_ = os.WriteFile("page", text, 0o600)
	}
}

// An account is a user, and a server called acme behind an issuer.
type account struct {
	*user
	*oauthtest.Issuer

	mu   sync.Mutex
	said strings.Builder // by every command
}

// newAccount checks at the end that no secret was shown or saved, but in auth.json.
func newAccount(t *testing.T, options oauthtest.Options, server string, addFlags ...string) *account {
	a := &account{user: newUser(t)}
	a.env = []string{"BROWSER=browse", "CLIENT_SECRET=the-clients-secret"}
	if options.Handler == nil {
		options.Handler = mcptest.Handler(append(strings.Fields(server), "journal="+a.journal))
	}
	a.Issuer = oauthtest.Start(t, options)
	a.run(append([]string{"add", "acme", a.Resource}, addFlags...)...)
	t.Cleanup(func() {
		a.check(filepath.WalkDir(a.home, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && entry.Name() != "auth.json" {
				content, _ := os.ReadFile(path)
				a.said.Write(content)
			}
			return err
		}))
		for _, secret := range append(a.Secrets(), "the-clients-secret") {
			if strings.Contains(a.said.String(), secret) {
				t.Errorf("%s was shown or saved", secret)
			}
		}
	})
	return a
}

// gets runs a command with --verbose, and checks its exit code and what it prints.
func (a *account) gets(code int, pattern, command string) {
	a.Helper()
	cmd := a.command(append(strings.Fields(command), "--verbose")...)
	output, _ := cmd.CombinedOutput()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.said.Write(output); cmd.ProcessState.ExitCode() != code || !regexp.MustCompile(pattern).Match(output) {
		a.Errorf("mcprt %s: exit %d, want %d and %s:\n%s", command, cmd.ProcessState.ExitCode(), code, pattern, output)
	}
}

func (a *account) counted(name string, want int) {
	a.Helper()
	if got := a.Count(name) + mcptest.Count(a.journal, name); got != want {
		a.Errorf("%s: %d, want %d", name, got, want)
	}
}

const whoami, redactedToken = "call acme whoami", `Authorization=Bearer \[REDACTED\]`

func TestLogInOnceAndStayLoggedIn(t *testing.T) {
	for _, era := range []string{"modern-only", "legacy side"} {
		t.Run(era, func(t *testing.T) {
			a := newAccount(t, oauthtest.Options{}, era, "--oauth")
			a.gets(3, "not logged in\n.*run: mcprt login acme", whoami)
			a.counted("resource", 0)
			a.gets(0, "Logged in to acme.*\nNext, run: mcprt tools acme\n", "login acme")
			a.gets(0, `acme +ready`, "list")
			a.gets(0, redactedToken, whoami)

			// A rejected token is replaced once, by whichever process is first.
			a.EndAccess()
			var all sync.WaitGroup
			for range 5 {
				all.Go(func() { a.gets(0, redactedToken, whoami) })
			}
			all.Wait()
			a.counted("refresh_token", 1)
			a.counted("tools/call", 6)

			// An outage loses nothing.
			a.EndAccess()
			a.Intercept("token", func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
				w.WriteHeader(http.StatusServiceUnavailable)
			})
			a.gets(4, "503", whoami)
			a.Intercept("token", nil)
			a.gets(0, redactedToken, whoami)

			a.gets(0, "and revoked", "logout acme")
			a.gets(3, "not logged in", whoami)
			a.gets(0, "There was no login", "logout acme")
			if stored, err := os.ReadFile(filepath.Join(a.home, "auth.json")); err != nil || bytes.Contains(stored, []byte("client_id")) {
				t.Errorf("after logout: %s, %v", stored, err)
			}
		})
	}
}

// suspendAtTheIssuer runs a command, and stops it with the issuer's answer in its socket.
// resume lets the command run to its end, and returns what it printed.
func (a *account) suspendAtTheIssuer(cmd *exec.Cmd) (resume func() string) {
	started, answered := make(chan struct{}), make(chan struct{})
	a.Intercept("token", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		a.Intercept("token", nil)
		answer := httptest.NewRecorder()
		next(answer, r)
		<-started
		var status syscall.WaitStatus
		_ = cmd.Process.Signal(syscall.SIGSTOP)
		if _, err := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil {
			a.Error(err)
		}
		fmt.Fprint(w, answer.Body)
		close(answered)
	})
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	a.check(cmd.Start())
	close(started)
	select {
	case <-answered:
	case <-time.After(time.Minute):
		a.Fatal("the command never asked for a token")
	}
	return func() string {
		a.check(cmd.Process.Signal(syscall.SIGCONT))
		_ = cmd.Wait()
		return output.String()
	}
}

func TestASuspendedRefresh(t *testing.T) {
	for _, era := range []string{"modern-only", "legacy"} {
		t.Run(era, func(t *testing.T) {
			a := newAccount(t, oauthtest.Options{}, era, "--oauth")
			a.gets(0, "Logged in", "login acme")
			a.gets(0, redactedToken, whoami)
			a.EndAccess()
			hasty := filepath.Join(a.dir, "hasty.json")
			a.check(os.WriteFile(hasty, fmt.Appendf(nil, `{"mcpServers":{"acme":{"url":%q,"allow_insecure_http":true,"connect_timeout":"3s"}}}`, a.Resource), 0o600))

			// The suspension outlasts the command's own timeout too.
			cmd := a.command("call", "acme", "whoami", "--config", hasty)
			resume := a.suspendAtTheIssuer(cmd)
			a.gets(4, fmt.Sprintf(`error: acme: its login is locked by process %d \(lock file .*auth.json.locks.*\n.*resume it with fg`, cmd.Process.Pid),
				whoami+" --config "+hasty)
			if output := resume(); strings.Contains(output, "connect_timeout") || strings.Contains(output, "locked") {
				t.Errorf("the resumed command blames the server or its own lock:\n%s", output)
			}

			a.gets(0, redactedToken, whoami)
			a.counted("refresh_token", 1)
			a.EndAccess()
			a.gets(0, redactedToken, whoami)
		})
	}
}

func TestASuspendedLogin(t *testing.T) {
	harness.Slow(t, "it waits for seconds")
	a := newAccount(t, oauthtest.Options{}, "", "--oauth")
	const timeout = 4 * time.Second
	resume := a.suspendAtTheIssuer(a.command("login", "acme", "--timeout", timeout.String()))
	time.Sleep(timeout)
	if output := resume(); !strings.Contains(output, "Logged in to acme") {
		t.Errorf("the login was lost:\n%s", output)
	}
	a.gets(0, redactedToken, whoami)
}

func TestOnlyA401IsRetriedAndOnlyOnce(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "")
	a.gets(3, "needs credentials.*\n.*run: mcprt login acme", whoami) // it was added with no word of OAuth
	a.gets(0, "Logged in", "login acme")
	a.gets(0, redactedToken, whoami)
	calls := 0
	refuse := func(status int, challenge string) {
		calls = 0
		a.Intercept("resource", func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.Header.Get("Mcp-Method") != "tools/call" {
				next(w, r)
				return
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			calls++
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, "not with "+r.Header.Get("Authorization"), status)
		})
	}
	for _, tc := range []struct {
		status, calls int
		challenge     string
		want          string
	}{
		{401, 2, "Bearer", `"authorization".*mcprt login acme","may_have_run":false`},
		{403, 1, "Bearer", `forbids this.*"may_have_run":false`},
		{403, 1, `Bearer error="insufficient_scope", scope="write"`, `lacks a scope.*write.*mcprt login acme","may_have_run":false`},
	} {
		refuse(tc.status, tc.challenge)
		if a.gets(3, tc.want, whoami+" --json"); calls != tc.calls {
			t.Errorf("HTTP %d: it was sent %d times", tc.status, calls)
		}
	}
	a.Intercept("resource", nil)
	a.gets(0, "Scopes: write", "login acme")

	a.EndGrants()
	a.gets(3, "run: mcprt login acme", whoami)
	a.gets(0, "Logged in", "login acme")
	a.gets(0, redactedToken, whoami)
}

func TestALoginWithoutABrowser(t *testing.T) {
	a := newAccount(t, oauthtest.Options{NoRefresh: true}, "", "--oauth")
	cmd := a.command("login", "acme", "--no-browser", "--json")
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	paste, _ := cmd.StdinPipe()
	stderr, _ := cmd.StderrPipe()
	a.check(cmd.Start())
	said := bufio.NewScanner(stderr)
	for said.Scan() && !strings.Contains(said.Text(), "http") {
		continue
	}
	elsewhere := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	redirect, err := elsewhere.Get(strings.TrimSpace(said.Text()))
	a.check(err)
	defer redirect.Body.Close()
	fmt.Fprintln(paste, redirect.Header.Get("Location"))
	rest := ""
	for said.Scan() {
		rest += said.Text()
	}
	a.check(cmd.Wait())
	if _, err := os.Stat(filepath.Join(a.dir, "page")); err == nil || !strings.Contains(rest, "granted no refresh token") || !strings.Contains(stdout.String(), `"renewable":false`) {
		t.Errorf("got %s and %s; the browser: %v", &stdout, rest, err)
	}
	a.gets(0, redactedToken, whoami)
}

func TestRegisteredClients(t *testing.T) {
	options := oauthtest.Options{
		Metadata: map[string]any{"registration_endpoint": nil, "token_endpoint_auth_methods_supported": []string{"client_secret_basic"}},
		Clients:  map[string]oauthtest.Client{"ours": {Secret: "the-clients-secret", Method: "client_secret_basic"}},
	}
	client := []string{"--client-id", "ours", "--client-secret", "${CLIENT_SECRET}"}
	t.Run("with a user", func(t *testing.T) {
		a := newAccount(t, options, "", client...)
		a.gets(0, "Logged in", "login acme")
		a.EndAccess()
		a.gets(0, redactedToken, whoami)
	})
	t.Run("unattended", func(t *testing.T) {
		a := newAccount(t, options, "", append(client, "--client-credentials")...)
		a.gets(0, redactedToken, whoami)
		a.gets(0, redactedToken, whoami)
		a.counted("token", 1)
		a.counted("authorize", 0)
	})
}

func TestTwoNamesForOneURLAreTwoAccounts(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "", "--oauth")
	a.run("add", "work", a.Resource, "--oauth")
	a.gets(0, "Logged in", "login acme")
	a.gets(3, "work: not logged in", "call work whoami")
	a.gets(0, "Logged in", "login work")
	a.gets(0, "revoked", "logout acme")
	a.gets(0, redactedToken, "call work whoami")
}
