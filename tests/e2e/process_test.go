//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// The tests here need what scripts lack: terminals, signals and process ids.

// A user has a home, and a folder to work in.
type user struct {
	*testing.T
	home, dir, journal string
	env                []string
}

func newUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	u := &user{T: t, home: t.TempDir(), dir: t.TempDir()}
	u.journal = filepath.Join(u.dir, "journal")
	u.check(build.MakeHome(u.home))
	return u
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) command(args ...string) *exec.Cmd {
	program := build.Binary()
	if len(args) > 0 && args[0] == "import" {
		program = withoutEtc()
	}
	cmd := exec.CommandContext(u.Context(), program, args...)
	cmd.Dir, cmd.Env = u.dir, append([]string{"MCPRT_HOME=" + u.home, "TERM=xterm", "PATH=" + built("bin")}, u.env...)
	return cmd
}

func (u *user) run(args ...string) string {
	u.Helper()
	output, err := u.command(args...).CombinedOutput()
	if err != nil {
		u.Fatalf("mcprt %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// write writes a file in the home.
func (u *user) write(name, content string) {
	u.Helper()
	u.check(os.WriteFile(filepath.Join(u.home, name), []byte(content), 0o600))
}

// add starts or names a server called acme. The first word is "http" or
// "stdio", and the rest are mcptest's options.
func (u *user) add(words string) {
	u.Helper()
	options := append(strings.Fields(words), "journal="+u.journal)
	if options[0] == "stdio" {
		u.run(append([]string{"add", "acme", "--", "mcptest"}, options...)...)
		return
	}
	server := httptest.NewServer(mcptest.Handler(options))
	u.Cleanup(server.Close)
	u.run("add", "acme", server.URL)
}

func (u *user) await(what string, done func() bool) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("still waiting for %s", what)
		}
	}
}

func (u *user) awaitJournal(prefix string) {
	u.Helper()
	u.await(prefix, func() bool { return mcptest.Count(u.journal, prefix) > 0 })
}

// A screen is a command running on a pseudo-terminal.
type screen struct {
	*user
	cmd   *exec.Cmd
	keys  *os.File
	ended chan struct{}

	mu    sync.Mutex
	shown bytes.Buffer
}

func (u *user) onTerminal(args ...string) *screen {
	u.Helper()
	s := &screen{user: u, cmd: u.command(args...), ended: make(chan struct{})}
	var err error
	s.keys, err = pty.Start(s.cmd)
	u.check(err)
	u.Cleanup(func() { _ = s.keys.Close() })
	go func() {
		defer close(s.ended)
		_, _ = io.Copy(s, s.keys) // it ends in an error when the command does
	}()
	return s
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.Write(p)
}

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.String()
}

// answer types keys once the screen shows prompt.
func (s *screen) answer(prompt, keys string) {
	s.Helper()
	s.await(prompt, func() bool { return strings.Contains(s.text(), prompt) })
	_, err := s.keys.WriteString(keys)
	s.check(err)
}

// exits waits for the command, and returns all that it showed.
func (s *screen) exits(code int) string {
	s.Helper()
	<-s.ended
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != code {
		s.Fatalf("got %v, want exit status %d:\n%s", s.cmd.ProcessState, code, s.text())
	}
	return s.text()
}

const ctrlC = "\x03"

func TestProgressShowsAndCtrlCCancelsAtTheServer(t *testing.T) {
	for _, server := range []string{"http", "http legacy", "stdio", "stdio legacy"} {
		t.Run(server, func(t *testing.T) {
			u := newUser(t)
			u.add(server)
			s := u.onTerminal("call", "acme", "slow", "ms:=600000")
			s.answer(`mcprt: 25% warming \u001b[31mup`, ctrlC)
			if shown := s.exits(130); !strings.Contains(shown, "\r\x1b[Kmcprt: error: acme: cancelled") {
				t.Errorf("the screen shows %q", shown)
			}
			u.awaitJournal("cancelled")
		})
	}
}

func TestCtrlCEndsASleepingGuest(t *testing.T) {
	u := newUser(t)
	u.check(os.Symlink(built("probe.wasm"), filepath.Join(u.home, "skills", "probe.wasm")))
	u.check(os.WriteFile(filepath.Join(u.home, "config.toml"), []byte(`integrations.probe.compute_timeout = "2h"`), 0o600))
	s := u.onTerminal("call", "probe", "sleep", "--verbose")
	s.answer("sleeping", ctrlC)
	s.exits(130)
}

func TestControlSequencesNeverReachATerminal(t *testing.T) {
	u := newUser(t)
	extra := filepath.Join(u.dir, "extra.json")
	u.check(os.WriteFile(extra, []byte(`[{"name":"x\u001b[2J","description":"\u001b[2J","inputSchema":{"properties":{"\u009b":{}},"required":["\u009b"]}}]`), 0o600))
	u.add("http extra=" + extra)
	const text = `"content":[{"type":"text","text":"a\u001b]0;title\u0007` + "\u009b" + `b"}]`
	for _, tc := range []struct {
		code int
		args []string
	}{
		{0, []string{"call", "acme", "reply", "result:={" + text + "}"}},
		{0, []string{"call", "acme", "reply", "result:={" + text + "}", "--json"}},
		{0, []string{"call", "acme", "reply", "result:={" + text + "}", "--render"}},
		{1, []string{"call", "acme", "reply", "result:={" + text + `,"isError":true}`, "--render"}},
		{0, []string{"call", "acme", "reply", "result:={" + text + `,"structuredContent":{"k":"` + "\u009b" + `"}}`}},
		{1, []string{"call", "acme", "reply", "result:={" + text + `,"isError":true}`}},
		{0, []string{"tools", "acme"}},
		{0, []string{"tools", "acme", "x\x1b[2J", "--verbose"}},
	} {
		if shown := u.onTerminal(tc.args...).exits(tc.code); strings.ContainsAny(shown, "\x1b\a\u009b") || !strings.Contains(shown, `\u001b`) {
			t.Errorf("%q shows %q", tc.args, shown)
		}
	}
	if piped := u.run("call", "acme", "reply", "result:={"+text+"}"); piped != "a\x1b]0;title\a\u009bb\n" {
		t.Errorf("a pipe got %q, not the bytes", piped)
	}
	if shown := u.onTerminal("call", "acme", "echo", "id=9007199254740993").exits(0); shown != "{\r\n  \"id\": 9007199254740993\r\n}\r\n" {
		t.Errorf("JSON shows as %q", shown)
	}
}

func TestTrustAsksOnATerminal(t *testing.T) {
	u := newUser(t)
	u.check(os.Mkdir(filepath.Join(u.dir, ".mcprt"), 0o700))
	u.check(os.WriteFile(filepath.Join(u.dir, ".mcprt", "config.toml"), []byte(`servers.local.command = "mcptest"`), 0o600))
	for _, tc := range []struct {
		keys string
		code int
	}{{"\n", 5}, {ctrlC, 130}, {"y\n", 0}} {
		s := u.onTerminal("trust")
		s.answer("[y/N]", tc.keys)
		s.exits(tc.code)
		if listed := strings.Contains(u.run("list"), "\nlocal "); listed != (tc.code == 0) {
			t.Errorf("after %q, listed = %v", tc.keys, listed)
		}
	}
}

// alive is false for a zombie, which a container's init may never collect.
func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestGrantAsksOnATerminal(t *testing.T) {
	u := newUser(t)
	u.check(os.Symlink(built("probe.wasm"), filepath.Join(u.home, "skills", "probe.wasm")))
	for _, keys := range []string{"n\n", "y\n"} {
		s := u.onTerminal("grant", "probe")
		s.answer("Grant that?", keys)
		<-s.ended
		_ = s.cmd.Wait()
		if granted := !strings.Contains(u.run("inspect", "probe"), "NOT granted"); granted != (keys == "y\n") {
			t.Errorf("after %q, granted is %v:\n%s", keys, granted, s.text())
		}
	}
}

func TestOnlyTheFirstRunOnATerminalSaysThatItCompiles(t *testing.T) {
	u := newUser(t)
	u.check(os.Remove(filepath.Join(u.home, "cache", "guests")))
	for _, first := range []bool{true, false} {
		s := u.onTerminal("call", "demo", "list")
		<-s.ended
		u.check(s.cmd.Wait())
		if strings.Contains(s.text(), "just this once\r\x1b[K{") != first {
			t.Errorf("first is %v: %.100q", first, s.text())
		}
	}
}

func TestNoChildOutlivesMcprt(t *testing.T) {
	for name, tc := range map[string]struct {
		tool   string
		signal syscall.Signal
		code   int
	}{
		"success": {"echo", 0, 0},
		"crash":   {"crash", 0, 7},
		"SIGTERM": {"slow", syscall.SIGTERM, 143},
		"SIGKILL": {"slow", syscall.SIGKILL, -1},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.add("stdio orphan")
			cmd := u.command("call", "acme", tc.tool, "ms:=600000", "--no-validate")
			u.check(cmd.Start())
			u.awaitJournal("tools/call")
			if tc.signal != 0 {
				u.check(cmd.Process.Signal(tc.signal))
			}
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != tc.code {
				t.Errorf("got %v, want exit status %d", cmd.ProcessState, tc.code)
			}
			journal, err := os.ReadFile(u.journal)
			u.check(err)
			started := regexp.MustCompile(`(?m)^(?:started|orphan) (\d+)$`).FindAllSubmatch(journal, -1)
			if len(started) != 2 {
				t.Fatalf("want a child and a grandchild:\n%s", journal)
			}
			for _, match := range started {
				pid, _ := strconv.Atoi(string(match[1]))
				u.await("the end of "+string(match[0]), func() bool { return !alive(pid) })
			}
		})
	}
}

// together runs the commands at once, and fails unless all succeed.
func (u *user) together(commands ...[]string) {
	u.Helper()
	errs := make([]error, len(commands))
	var running sync.WaitGroup
	for i, args := range commands {
		running.Go(func() {
			if output, err := u.command(args...).CombinedOutput(); err != nil {
				errs[i] = fmt.Errorf("mcprt %v: %w\n%s", args, err, output)
			}
		})
	}
	running.Wait()
	u.check(errors.Join(errs...))
}

func TestProcessesShareACacheThatMayBeDamaged(t *testing.T) {
	u := newUser(t)
	u.home = t.TempDir() // with a cache of its own, and empty
	call := []string{"call", "demo", "search", "query=launch"}
	u.together(call, call)

	code, _ := filepath.Glob(filepath.Join(u.home, "cache", "guests", "*", "code", "*", "*", "*"))
	catalogs, _ := filepath.Glob(filepath.Join(u.home, "cache", "servers", "*.json"))
	if len(code) != 1 || len(catalogs) != 1 {
		t.Fatalf("the cache holds %v and %v", code, catalogs)
	}
	u.check(errors.Join(os.Truncate(code[0], 100), os.Truncate(catalogs[0], 100)))
	u.together(call, call)
	if info, err := os.Stat(code[0]); err != nil || info.Size() == 100 {
		t.Errorf("the entry was not rebuilt: %v", err)
	}
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	u := newUser(t)
	var adds [][]string
	for i := range 12 {
		adds = append(adds, []string{"add", fmt.Sprintf("server-%d", i), "--", "mcptest"})
	}
	u.together(adds...)
	if listed := u.run("list"); strings.Count(listed, "\nserver-") != len(adds) {
		t.Errorf("listed:\n%s", listed)
	}
}
