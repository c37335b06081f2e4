//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/internal/testbed/oauthtest"
)

// A keeper is a user who may have a daemon, which ends with the test.
type keeper struct{ *user }

func keep(u *user) keeper {
	u.env = append(u.env, "MCPRT_DAEMON_IDLE_TIMEOUT=2m") // in case the test is killed
	u.Cleanup(func() {
		stop := exec.Command(build.Binary(), "daemon", "stop")
		stop.Env = []string{"MCPRT_HOME=" + u.home}
		_ = stop.Run() // the folder may be one that it must refuse
	})
	return keeper{u}
}

// newKeeper has a stdio server called acme, with keep_alive and mcptest's options.
func newKeeper(t *testing.T, options ...string) keeper {
	k := keep(newUser(t))
	k.write("config.toml", k.entry("acme", options...)+"keep_alive = true\n")
	return k
}

func (k keeper) entry(name string, options ...string) string {
	args, _ := json.Marshal(append(options, "journal="+k.journal))
	return fmt.Sprintf("[servers.%s]\ncommand = \"mcptest\"\nargs = %s\nenv = { WHO = \"${WHO:-nobody}\" }\n", name, args)
}

type daemonStatus struct {
	Running, Stopping bool
	PID, Calls        int
}

func (k keeper) status() (s daemonStatus) {
	k.Helper()
	k.check(json.Unmarshal([]byte(k.run("daemon", "status", "--json")), &s))
	return s
}

// pid returns that of the daemon, which must be running.
func (k keeper) pid() int {
	k.Helper()
	s := k.status()
	if !s.Running || s.PID <= 0 {
		k.Fatalf("the daemon's status is %+v", s)
	}
	return s.PID
}

// with returns the user as they are with more variables.
func (k keeper) with(variables ...string) keeper {
	u := *k.user
	u.env = slices.Concat(u.env, variables)
	return keeper{&u}
}

// begin starts a command, and returns a function that checks how it ends.
func (k keeper) begin(cmd *exec.Cmd) (ends func(code int, pattern string)) {
	k.Helper()
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	k.check(cmd.Start())
	return func(code int, pattern string) {
		k.Helper()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code || !regexp.MustCompile(pattern).MatchString(output.String()) {
			k.Errorf("%v: exit %d, want %d and %s:\n%s", cmd.Args[1:], cmd.ProcessState.ExitCode(), code, pattern, &output)
		}
	}
}

func (k keeper) gets(code int, pattern, command string) {
	k.Helper()
	k.begin(k.command(strings.Fields(command)...))(code, pattern)
}

func (k keeper) counted(prefix string, want int) {
	k.Helper()
	if got := mcptest.Count(k.journal, prefix); got != want {
		k.Errorf("%s: %d, want %d", prefix, got, want)
	}
}

func (k keeper) log() string {
	log, _ := os.ReadFile(filepath.Join(k.home, "daemon", "log"))
	return string(log)
}

// children returns the ids of the servers that have been started, and of their own children.
func (k keeper) children() (pids []int) {
	journal, err := os.ReadFile(k.journal)
	k.check(err)
	for _, match := range regexp.MustCompile(`(?m)^(?:started|orphan) (\d+)$`).FindAllSubmatch(journal, -1) {
		pid, _ := strconv.Atoi(string(match[1]))
		pids = append(pids, pid)
	}
	return pids
}

func (k keeper) awaitEnd(pids ...int) {
	k.Helper()
	k.await(fmt.Sprint("the end of ", pids), func() bool { return !slices.ContainsFunc(pids, alive) })
}

const (
	echoCall, echoed = "call acme echo id=1", `^\{"id":1\}\n$`
	echoedAfresh     = `^\{"id":1\}\nthe server acme has started afresh.*\n$`
	lostState        = "warning: this call starts its own servers, so it will not see state from earlier calls: "
)

var endlessCall = []string{"call", "acme", "slow", "ms:=600000"}

func TestDaemonStartsAndStops(t *testing.T) {
	k := keep(newUser(t))
	k.add("stdio growing orphan")
	k.gets(0, "^The daemon is not running", "daemon stop")
	k.gets(0, `^\{"running":false\}`, "daemon status --json")
	k.gets(2, "say start, stop or status", "daemon restart")
	k.gets(2, `--idle-timeout: "5" is not a time`, "daemon start --idle-timeout 5")
	k.with("MCPRT_DAEMON_IDLE_TIMEOUT=0").gets(2, `MCPRT_DAEMON_IDLE_TIMEOUT: "0"`, "daemon start")
	k.gets(0, "^Started the daemon.*\n.* 3m0s", "daemon start --idle-timeout 3m")
	k.gets(0, "keeps the idle timeout.*\n.*\nThe daemon is running already", "daemon start --idle-timeout 1h")
	k.gets(2, "running already", "daemon start --foreground")

	k.gets(0, "^grown\n$", "call acme grow name=sprout")
	k.gets(0, `1 tool added \("sprout"\)(?s:.*)\nnew\n$`, "call acme sprout")
	k.gets(0, "^sprout\n", "__complete call acme spr")
	k.gets(0, "^# Guide", "read acme test://docs/guide")
	k.counted("started", 1)

	k.gets(0, `^\{"stopped":true\}`, "daemon stop --json")
	if pids := k.children(); len(pids) != 2 || slices.ContainsFunc(pids, alive) || k.status().Running {
		t.Errorf("after the stop, the daemon or one of %v is left", pids)
	}
	k.write("config.toml", "[servers")
	k.gets(2, "error: .*config.toml:1", "daemon start")
}

func TestDaemonAndChildAreOneHoweverManyRace(t *testing.T) {
	k := newKeeper(t)
	commands := slices.Repeat([][]string{strings.Fields(echoCall), strings.Fields(echoCall), {"daemon", "start"}}, 5)
	k.together(commands...)
	k.counted("started", 1)
	k.counted("tools/call", 10)
	if log := k.log(); strings.Count(log, "msg=started") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestDaemonStartsOnlyForAServerThatIsKeptAlive(t *testing.T) {
	k := keep(newUser(t))
	k.check(os.Symlink(built("probe.wasm"), filepath.Join(k.home, "skills", "probe.wasm")))
	k.write("config.toml", "mistake = 1\n"+k.entry("plain")+k.entry("acme")+"keep_alive = true\n[integrations.probe]\nservers = { acme = [\"*\"] }")
	const warnedOnce = `^mcprt: warning: .*mistake.*\n(mcprt: hint.*\n)?[^m]*$`
	k.gets(0, warnedOnce, "call plain echo")
	if _, err := os.Stat(filepath.Join(k.home, "daemon")); err == nil {
		t.Error("a server without keep_alive started the daemon")
	}
	k.gets(0, warnedOnce, "call probe at_once calls:=[]")
	k.pid()
	k.gets(0, warnedOnce, echoCall)
}

func TestDaemonAnswersAsTheCommandItselfDoes(t *testing.T) {
	k := keep(newUser(t))
	k.write("config.toml", k.entry("acme")+k.entry("asker", "asking")+k.entry("dead", "die"))
	k.check(os.WriteFile(filepath.Join(k.dir, "more.toml"), []byte("odd = 1\n"+k.entry("more")), 0o600))
	const failed = `'result:={"isError":true,"content":[{"type":"text","text":"no"}],"n":1.10}'`
	scripts := []string{
		`mcprt call acme echo id=9007199254740993 ratio=1.10`,
		`mcprt call acme reply 'result:={"z":1,"content":[{"type":"text","text":"aside"}],"structuredContent":{"b":1.10,"a":2}}'`,
		`mcprt call acme reply 'result:={"content":[]}'; mcprt call acme reply 'result:={"z":1,"content":[]}' --json`,
		`mcprt call acme reply ` + failed,
		`mcprt call acme reply --json ` + failed,
		`mcprt call acme reply --render ` + failed,
		`mcprt call acme big bytes:=300000`,
		`mcprt call acme ehco --json; mcprt call acme echo limit=999; mcprt call acne echo`,
		`mcprt call acme crash --json`,
		`mcprt call dead echo`,
		`mcprt call asker form`,
		`mcprt tools acme; mcprt tools acme echo; mcprt tools acme --json --refresh; mcprt __complete call acme echo t`,
		`mcprt read acme test://private/logo; mcprt read acme test://none`,
		`WHO=ann mcprt call acme whoami; WHO="$(printf 'b\377')" mcprt call acme whoami; cd /; mcprt call acme whoami`,
		`mcprt call more echo --config more.toml; mcprt call more echo; mcprt call more echo --config absent.toml`,
		`echo {} | mcprt call acme echo --config /dev/stdin`,
		`echo '{"id":2}' | mcprt call acme echo --args -`,
	}
	runAll := func() (outcomes []string) {
		for _, script := range scripts {
			var stderr strings.Builder
			cmd := k.shell(script)
			cmd.Stderr = &stderr
			stdout, err := cmd.Output()
			outcomes = append(outcomes, fmt.Sprintf("%v\nstdout: %s\nstderr: %s", err, stdout, &stderr))
		}
		audit := filepath.Join(k.home, "audit.jsonl")
		entries, err := os.ReadFile(audit)
		k.check(errors.Join(err, os.Remove(audit)))
		return append(outcomes, regexp.MustCompile(`"(time|duration\w*|session|call)":[^,}]*| +`).ReplaceAllString(string(entries), ""))
	}
	without := runAll()
	k.run("daemon", "start")
	for i, with := range runAll() {
		if with != without[i] {
			t.Errorf("%s\nwith the daemon: %.2000s\nwithout: %.2000s", append(scripts, "the audit log")[i], with, without[i])
		}
	}
	if served, want := strings.Count(k.log(), "msg=served"), strings.Count(strings.Join(scripts, ""), "mcprt "); served < want-1 {
		t.Errorf("the daemon served %d of %d commands", served, want)
	}
}

func (k keeper) shell(script string) *exec.Cmd {
	cmd := k.command()
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", script}
	return cmd
}

func TestDaemonRunsATokenCommandForEachCaller(t *testing.T) {
	k := keep(newUser(t))
	server := httptest.NewServer(mcptest.Handler(mcptest.Options{"legacy", "token=the-right-token", "journal=" + k.journal}))
	defer server.Close()
	k.write("config.toml", fmt.Sprintf("[servers.acme]\nurl = %q\nallow_insecure_http = true\nkeep_alive = true\n", server.URL)+
		`token_command = ["/bin/sh", "-c", "read saved < token; echo $TOKEN$saved"]`)
	k.with("TOKEN=the-right-token").gets(0, echoed, echoCall)
	k.with("TOKEN=another-token").gets(3, "rejected the credentials", echoCall)
	k.gets(3, "printed nothing", echoCall)
	k.write("token", "the-right-token\n")
	k.gets(0, echoed, echoCall)
	k.write("token", "another-token\n")
	k.gets(3, "rejected the credentials", echoCall)
	k.await("both sessions to end", func() bool { return mcptest.Count(k.journal, "DELETE") == 2 })
}

func TestDaemonFollowsLoginsAndLogouts(t *testing.T) {
	a := newAccount(t, oauthtest.Options{}, "", "--oauth")
	k := keep(a.user)
	k.run("daemon", "start")
	for range 2 {
		a.gets(3, "not logged in", whoami)
		a.gets(0, "Logged in", "login acme")
		a.gets(0, redactedToken, whoami)
		a.EndAccess()
		a.gets(0, redactedToken, whoami)
		a.gets(0, "and revoked", "logout acme")
	}
	if served := strings.Count(k.log(), "msg=served"); served != 6 {
		t.Errorf("the daemon served %d calls", served)
	}
}

func TestDaemonIsNotUsedWhereItWouldDiffer(t *testing.T) {
	k := newKeeper(t)
	authority := filepath.Join(k.dir, "ca.pem")
	k.check(os.WriteFile(authority, nil, 0o600))
	k = k.with("SSL_CERT_FILE=ca.pem", "no_proxy=localhost")
	k.gets(0, echoed, echoCall)
	k.with("SSL_CERT_FILE="+authority, "NO_PROXY=localhost").gets(0, echoed, echoCall)
	k.counted("started", 1)

	for _, name := range []string{"HOME", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE"} {
		other := k.with(name + "=" + k.dir)
		other.gets(0, lostState+"the daemon was started with another "+name+"\n.*\n"+`\{"id":1\}`, echoCall)
		other.gets(0, "do not use it: .*"+name, "daemon status")
	}
	k.check(os.WriteFile(filepath.Join(k.dir, "more.json"), []byte(`{"mcpServers":{"more":{"command":"mcptest"}}}`), 0o600))
	k.begin(k.shell("mcprt call more echo id=1 --config /dev/stdin < more.json"))(0, lostState+"the daemon cannot read /dev/stdin\n.*\n"+`\{"id":1\}`)
	k.check(os.WriteFile(authority, []byte("renewed"), 0o600))
	k.gets(0, lostState+".*SSL_CERT_FILE", echoCall)
	k.counted("started", 6)

	k.run("remove", "acme")
	k.add("http")
	k.gets(0, echoed, echoCall) // it has no state to lose
}

func TestDaemonOfAnotherBuildIsNotUsedButCanBeStopped(t *testing.T) {
	k := newKeeper(t)
	other := k.command("daemon", "start")
	other.Path = filepath.Join(k.dir, "mcprt")
	k.check(os.Link(build.Binary(), other.Path))
	k.begin(other)(0, "^Started")
	pid := k.pid()
	k.gets(0, lostState+"the daemon is another build of version devel\n.*daemon stop", echoCall)
	k.gets(0, "do not use it: the daemon is another build", "daemon status")
	k.gets(0, "warning +daemon +calls do not use it: the daemon is another build", "doctor")
	k.gets(2, "another build", "daemon start")
	k.gets(0, "^Stopped", "daemon stop")
	k.awaitEnd(pid)
	k.gets(0, echoedAfresh, echoCall)
}

func TestDaemonsFolderMustBePrivate(t *testing.T) {
	spoil := map[string]func(dir string) error{
		"its mode is 750": func(dir string) error { return os.Chmod(dir, 0o750) },
		"it is a link":    func(dir string) error { return errors.Join(os.Rename(dir, dir+"2"), os.Symlink(dir+"2", dir)) },
	}
	if os.Geteuid() == 0 {
		spoil["it belongs to user 12345"] = func(dir string) error { return os.Chown(dir, 12345, -1) }
	}
	for reason, spoil := range spoil {
		t.Run(reason, func(t *testing.T) {
			k := keep(newUser(t))
			k.home = shortHome(t)
			k.write("config.toml", k.entry("acme")+"keep_alive = true")
			dir := filepath.Join(k.home, "daemon")
			k.check(os.Mkdir(dir, 0o700))
			listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
			k.check(errors.Join(err, spoil(dir)))
			k.gets(0, lostState+".*not a private folder of yours: "+reason, echoCall)
			k.gets(2, reason, "daemon start")
			k.gets(2, reason, "daemon start --foreground")

			// The first to connect is the test itself.
			own, err := net.Dial("unix", listener.Addr().String())
			k.check(err)
			_, _ = io.WriteString(own, "first")
			k.check(own.Close())
			first, err := listener.Accept()
			k.check(errors.Join(err, listener.Close()))
			defer first.Close()
			if said, _ := io.ReadAll(first); string(said) != "first" {
				t.Errorf("mcprt connected, and sent %q", said)
			}
		})
	}
}

// shortHome returns a home in which the test can listen, whatever its own name.
func shortHome(t *testing.T) string {
	home, err := os.MkdirTemp("/tmp", "home")
	if err = errors.Join(err, build.MakeHome(home)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	return home
}

func TestDaemonWorksInAHomeWithALongPath(t *testing.T) {
	u := newUser(t)
	u.home = filepath.Join(u.home, strings.Repeat("très long ", 20))
	u.check(build.MakeHome(u.home))
	k := keep(u).with("TMPDIR=" + u.home)
	k.write("config.toml", k.entry("acme")+"keep_alive = true")
	k.gets(0, echoed, echoCall)
	k.gets(0, echoed, echoCall)
	k.counted("started", 1)
	if left, _ := filepath.Glob(filepath.Join(k.home, "mcprt*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestDaemonKeepsNothingOfItsStarter(t *testing.T) {
	k := newKeeper(t).with("TOKEN=the-shells-secret")
	// If the daemon held any of these pipes, the shell would wait for it.
	k.begin(k.shell(`echo "$(mcprt `+echoCall+` 2>&1 3>&1 7>&1)"`))(0, echoed)
	pid := k.pid()
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Errorf("it is in group %d: %v", group, err)
	}
	proc := fmt.Sprintf("/proc/%d/", pid)
	if environ, err := os.ReadFile(proc + "environ"); err == nil {
		if dir, _ := os.Readlink(proc + "cwd"); dir != "/" || strings.Contains(string(environ), "secret") {
			t.Errorf("it is in %s, with %q", dir, environ)
		}
	}
}

func TestDaemonRelaysProgressAndCtrlC(t *testing.T) {
	k := newKeeper(t)
	s := k.onTerminal(endlessCall...)
	s.answer(`mcprt: 25% warming \u001b[31mup`, ctrlC)
	if shown := s.exits(130); !strings.Contains(shown, "\r\x1b[Kmcprt: error: acme: cancelled") {
		t.Errorf("the screen shows %q", shown)
	}
	k.awaitJournal("cancelled")
	k.gets(0, echoed, echoCall)
	k.counted("started", 1)
}

func TestDaemonRelaysQuestions(t *testing.T) {
	for _, era := range []string{"modern-only", "legacy"} {
		t.Run(era, func(t *testing.T) {
			k := newKeeper(t, "asking", era)
			dialogs := [][]string{ // a tool, the end of its answer, and then prompts and keys
				{"form", `{"name":"Ada","seats":2}}`, "Answer acme?", "y\n", "name (", "Ada\n", "seats", "\n", "vegan", "\n", "days", "\n", "Send that", "y\n"},
				{"form", `"decline"}`, "Answer acme?", "\n"},
				{"form", `"cancel"}`, "Answer acme?", "y\n", "name (", "\x04"},
				{"visit", `"accept"}`, "finished there?", "y\n"},
			}
			if era == "legacy" {
				dialogs = append(dialogs, []string{"fickle", `"decline"}`, "Show the weather?", "y", "Press Enter", "\n", "Delete everything?", "", "[y/N]", "\n"})
			}
			for _, d := range dialogs {
				if shown := k.onTerminal("call", "acme", d[0]).converse(d[2:]...); !strings.HasSuffix(shown, d[1]) {
					t.Errorf("%s: %q", d[0], shown)
				}
			}
			k.gets(0, `declined a question.*\n.*on a terminal\n\{"action":"decline"\}`, "call acme form")
			s := k.onTerminal("call", "acme", "form")
			s.answer("Answer acme?", ctrlC)
			s.exits(130)
			k.counted("started", 1)
		})
	}
}

func TestDaemonGivesACallerItsOwnTraceAndCancelsForOneThatDies(t *testing.T) {
	k := keep(newUser(t))
	k.write("config.toml", k.entry("acme")+"keep_alive = true\n"+k.entry("other", "chatty"))
	watcher := k.command(append(endlessCall, "--verbose")...)
	var trace strings.Builder
	watcher.Stderr = &trace
	k.check(watcher.Start())
	k.awaitJournal("tools/call slow")
	k.gets(0, `trace: skipped a line.*server=other(.*\n)*.*answered server=other method=tools/call`, "call other echo --verbose")
	k.gets(0, echoed, echoCall)

	k.check(watcher.Process.Kill())
	_ = watcher.Wait()
	if got := trace.String(); !strings.Contains(got, "started server=acme") || strings.Contains(got, "other") || strings.Count(got, "tools/call") != 1 {
		t.Errorf("its trace is:\n%s", got)
	}
	k.awaitJournal("cancelled")
}

func TestDaemonThatIsKilledLeavesNothingAndRepeatsNothing(t *testing.T) {
	k := newKeeper(t, "orphan")
	ends := k.begin(k.command(append(endlessCall, "--json")...))
	k.awaitJournal("tools/call")
	first := k.pid()
	k.check(syscall.Kill(first, syscall.SIGKILL))
	ends(7, `"outcome_unknown","message":"the daemon ended during the call".*"may_have_run":true`)
	k.awaitEnd(append(k.children(), first)...)
	k.counted("tools/call", 1)

	k.gets(0, "not running", "daemon status")
	k.gets(0, `^\{"meetings"`, "call demo list")
	k.gets(0, echoedAfresh, echoCall)
	if k.pid() == first {
		t.Error("no daemon took its place")
	}
}

func TestDaemonThatDiesInAListingIsNoError(t *testing.T) {
	k := keep(newUser(t))
	k.add("stdio start=1s")
	k.run("daemon", "start")
	pid := k.pid()
	ends := k.begin(k.command("tools", "acme"))
	k.awaitJournal("started")
	k.check(syscall.Kill(pid, syscall.SIGKILL))
	ends(0, `^big\(`)
}

func TestDaemonLetsCallsFinishWhenItStops(t *testing.T) {
	k := newKeeper(t)
	ends := k.begin(k.command("call", "acme", "slow", "ms:=1500"))
	k.awaitJournal("tools/call")
	first := k.pid()
	stopped := k.begin(k.command("daemon", "stop"))
	k.await("the stop", func() bool { s := k.status(); return s.Stopping || !s.Running })
	k.gets(0, echoedAfresh, echoCall) // it waits to start another
	ends(0, "^done\n$")
	stopped(0, "^Stopped")
	if k.pid() == first {
		t.Error("a daemon that was stopping took a call")
	}
}

func TestDaemonEndsWhenItIsNotWanted(t *testing.T) {
	for name, leave := range map[string]func(k keeper, pid int) error{
		"it was idle":        func(keeper, int) error { return nil },
		"terminated":         func(_ keeper, pid int) error { return syscall.Kill(pid, syscall.SIGTERM) },
		"socket was removed": func(k keeper, _ int) error { return os.Remove(filepath.Join(k.home, "daemon", "socket")) },
		"home":               func(k keeper, _ int) error { return os.RemoveAll(k.home) },
	} {
		t.Run(name, func(t *testing.T) {
			k := newKeeper(t)
			if name == "it was idle" { // a call that is longer keeps it
				k.with("MCPRT_DAEMON_IDLE_TIMEOUT=1s").gets(0, "^done\n$", "call acme slow ms:=1600")
			} else {
				k.gets(0, echoed, echoCall)
			}
			pid, err := strconv.Atoi(regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(k.log())[1])
			k.check(err)
			k.check(leave(k, pid))
			k.awaitEnd(append(k.children(), pid)...)
			if _, err := os.Stat(k.home); name == "home" && err == nil {
				t.Error("it made the home again")
			} else if name != "home" && !strings.Contains(k.log(), name) {
				t.Errorf("its log is:\n%s", k.log())
			}
		})
	}
}
