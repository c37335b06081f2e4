//go:build limits && linux

package limits

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// The watchdog ends a process that passes these. It goes by resident memory, since
// the sandbox reserves far more address space than it uses.
const (
	maxMemory = 2 * giB
	maxTime   = 6 * time.Minute
)

// leastPeak stands for the memory of a process that ends before the watchdog has a good look.
// It is less than mcprt takes to start.
const leastPeak = 8 * miB

// A user has a folder to work in, with a home below it.
type user struct {
	*testing.T
	dir   string
	stdin io.Reader
	env   []string // more variables
}

func newUser(t *testing.T) *user {
	u := &user{T: t, dir: t.TempDir()}
	u.check(build.MakeHome(u.path("home")))
	return u
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, text string) string {
	u.check(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.check(os.WriteFile(u.path(name), []byte(text), 0o600))
	return name
}

// padded writes a file of n bytes that ends in spaces. One that is larger than
// any limit on text is sparse.
func (u *user) padded(name, text string, n int) string {
	if n <= 256*miB {
		text += strings.Repeat(" ", n-len(text))
	}
	u.check(os.Truncate(u.path(u.write(name, text)), int64(n)))
	return name
}

func (u *user) configure(format string, args ...any) {
	u.write("home/config.toml", fmt.Sprintf(format, args...))
}

// sleep ends early if the test does.
func (u *user) sleep(milliseconds int) {
	select {
	case <-time.After(time.Duration(milliseconds) * time.Millisecond):
	case <-u.Context().Done():
	}
}

// An outcome is how a process ended, and what it took.
type outcome struct {
	exit   int
	output string // the start of stderr and of stdout, with what a trial adds
	cpu    time.Duration
	peak   int
}

func (u *user) run(args ...string) outcome { return u.start(args...).wait() }

// A process is mcprt under the watchdog.
type process struct {
	*exec.Cmd
	stdout, stderr head
	ended          chan outcome
}

func (u *user) start(args ...string) *process { return u.launch(u.command(build.Binary(), args...)) }

func (u *user) command(program string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(u.Context(), program, args...), ended: make(chan outcome, 1)}
	p.Dir, p.Stdin, p.Stdout, p.Stderr, p.WaitDelay = u.dir, u.stdin, &p.stdout, &p.stderr, time.Second
	p.Env = []string{"MCPRT_HOME=" + u.path("home"), "HOME=" + u.path("user"), "PATH=" + os.Getenv("PATH"), "MCPRT_GATEWAY_TOKEN=" + gatewayToken}
	p.Env = append(p.Env, u.env...)
	return p
}

func (u *user) launch(p *process) *process {
	u.check(p.Start())
	go p.watch()
	return p
}

func (p *process) wait() outcome { return <-p.ended }

func (p *process) watch() {
	done, began := make(chan struct{}), time.Now()
	go func() {
		_ = p.Wait() // its state says how it ended
		close(done)
	}()
	o := outcome{peak: leastPeak}
	for {
		select {
		case <-done:
			o.exit, o.cpu = p.ProcessState.ExitCode(), p.ProcessState.UserTime()+p.ProcessState.SystemTime()
			o.output += p.stderr.String() + p.stdout.String()
			p.ended <- o
			return
		case <-time.After(min(2*time.Millisecond+time.Since(began)/200, 50*time.Millisecond)): // many may be asleep at once
		}
		if o.peak = max(o.peak, peakOf(p.Process.Pid)); o.peak > maxMemory || time.Since(began) > maxTime {
			o.output = "the watchdog ended it\n"
			_ = p.Process.Kill() // it may have ended by itself
		}
	}
}

// peakOf returns the most that a process has had resident, or 0 once it has ended.
func peakOf(pid int) (bytes int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes * kiB
}

// A head keeps the start of what is written to it.
type head struct {
	mu   sync.Mutex
	text []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text = append(h.text, data[:min(len(data), 256*kiB-len(h.text))]...)
	return len(data), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.text)
}

// stream yields before, n times unit, and after, and never holds them all.
func stream(before, unit string, n int, after string) io.Reader {
	units := &cycle{block: strings.Repeat(unit, 1+64*kiB/len(unit))}
	return io.MultiReader(strings.NewReader(before), io.LimitReader(units, int64(n*len(unit))), strings.NewReader(after))
}

type cycle struct {
	block string
	at    int
}

func (c *cycle) Read(data []byte) (int, error) {
	n := copy(data, c.block[c.at:])
	c.at = (c.at + n) % len(c.block)
	return n, nil
}

// numbered joins n copies of format, each with its number.
func numbered(format string, n int, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func nested(opening, middle, closing string, n int) string {
	return strings.Repeat(opening, n) + middle + strings.Repeat(closing, n)
}

func letters(n int) string { return strings.Repeat("a", n) }
