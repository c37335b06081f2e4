//go:build wine

package windows

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// hangTimeout only keeps a command that hangs from holding up the other tests.
const hangTimeout = 3 * time.Minute

// winesOwn matches what Wine itself may print when a program exits while one of its threads is starting.
var winesOwn = regexp.MustCompile(`(?m)^wine client error:.*\n`)

// A user has folders of their own, whose paths have spaces and letters beyond ASCII.
type user struct {
	*testing.T
	profile, home, work string // as Windows names them
	env                 []string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	u := &user{T: t, profile: `C:\users\Zoë 山田 ` + t.Name() + rand.Text()[:4]}
	u.home, u.work = u.profile+`\.mcprt`, u.profile+`\My Project`
	u.env = []string{"MCPRT_HOME=" + u.home, "WINEPATH=" + programs + ";" + u.profile + `\tools (x86)`}
	u.check(os.MkdirAll(onLinux(u.work), 0o700))
	u.check(os.MkdirAll(onLinux(u.home+`\cache`), 0o700))
	u.check(os.Symlink(compiledGuests(), onLinux(u.home+`\cache\guests`))) // compiling takes longer than a test
	return u
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// write saves a file with the line ends of Windows.
func (u *user) write(path, text string) {
	u.Helper()
	u.check(os.MkdirAll(filepath.Dir(onLinux(path)), 0o700))
	u.check(os.WriteFile(onLinux(path), []byte(strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
}

func (u *user) read(path string) string {
	u.Helper()
	content, err := os.ReadFile(onLinux(path))
	u.check(err)
	return string(content)
}

func (u *user) configure(text string) { u.write(u.home+`\config.toml`, text) }

// offerNPX puts an npx.cmd on the PATH that hands its arguments on to the stand-in server.
func (u *user) offerNPX() {
	u.write(u.profile+`\tools (x86)\npx.cmd`, "@ECHO OFF\nSETLOCAL\nSET \"PROGRAM="+standin+"\"\n\"%PROGRAM%\" server %*\n")
}

// command returns a Windows program's command, and the path of the file that gets its stderr.
// A pipe will not do, since under Wine a daemon inherits it.
func (u *user) command(program string, args ...string) (_ *exec.Cmd, stderr string) {
	ctx, cancel := context.WithTimeout(u.Context(), hangTimeout)
	u.Cleanup(cancel)
	file, err := os.CreateTemp(prefix, "stderr")
	u.check(err)
	u.Cleanup(func() { _ = file.Close() })
	cmd := exec.CommandContext(ctx, "wine", append([]string{program}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = onLinux(u.work), append(prefixEnv(), u.env...), file, hangTimeout
	return cmd, file.Name()
}

// runs checks a program's exit code, and that its stdout followed by its stderr matches pattern.
// It returns the pattern's last group.
func (u *user) runs(program string, code int, pattern string, args ...string) string {
	u.Helper()
	cmd, stderrFile := u.command(program, args...)
	stdout, err := cmd.Output()
	stderr, _ := os.ReadFile(stderrFile)
	output := string(stdout) + winesOwn.ReplaceAllString(string(stderr), "")
	match := regexp.MustCompile(pattern).FindStringSubmatch(output)
	if cmd.ProcessState.ExitCode() != code || match == nil {
		u.Errorf("%q: got %v, want exit code %d and %s in:\n%.3000s", args, err, code, pattern, output)
		return ""
	}
	return match[len(match)-1]
}

// gets is runs for mcprt.
func (u *user) gets(code int, pattern string, args ...string) string {
	u.Helper()
	return u.runs(mcprt, code, pattern, args...)
}

// journal returns an option that gives a server a journal, and where that is on Linux.
func (u *user) journal() (option, path string) {
	return "journal=" + u.profile + `\journal`, onLinux(u.profile + `\journal`)
}

// awaitServerAndChild waits for the end of the two processes that must be in the journal.
func (u *user) awaitServerAndChild() {
	u.Helper()
	started := regexp.MustCompile(`(?m)^(?:started|orphan) (\d+)$`).FindAllStringSubmatch(u.read(u.profile+`\journal`), -1)
	if len(started) != 2 {
		u.Errorf("got the processes %q, want two", started)
	}
	for _, process := range started {
		u.runs(standin, 0, "^$", "await", process[1])
	}
}

func exactly(text string) string { return "^" + regexp.QuoteMeta(text) + "\n$" }

func (u *user) together(n int, do func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(do)
	}
	all.Wait()
}
