//go:build linux

package confine

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/unix"

	"github.com/mcprt/mcprt/policies"
	"github.com/mcprt/mcprt/runtime"
	"github.com/mcprt/mcprt/tests/internal/harness"
)

func (u *user) listen(network, address string) string {
	listener, err := net.Listen(network, u.path(address))
	u.check(err)
	u.Cleanup(func() { listener.Close() })
	return network + " " + listener.Addr().String()
}

func TestTheNetworkIsOffUnlessItIsAskedFor(t *testing.T) {
	asEachUser(t, func(u *user) {
		echo, err := net.ListenPacket("udp", "127.0.0.1:0")
		u.check(err)
		defer echo.Close()
		go func() {
			if _, from, err := echo.ReadFrom(make([]byte, 1)); err == nil {
				_, _ = echo.WriteTo([]byte("!"), from)
			}
		}()
		tcp, abstract := u.listen("tcp", "127.0.0.1:0"), u.listen("unix", "@"+filepath.Base(u.root))
		outside, inReadOnly, named := u.listen("unix", "@/other/socket"), u.listen("unix", "@/in/socket"), u.listen("unix", "@/work/socket")
		for network, outcome := range map[string]string{"": failed, ", network = true": ok} {
			u.confine(`{ read = ["@/in", "@/work/socket"]` + network + ` }`)
			want := map[string]string{
				tcp: outcome, "udp " + echo.LocalAddr().String(): outcome,
				abstract: failed, outside: failed, inReadOnly: failed, "listen tcp 127.0.0.1:0": ok,
			}
			if network == "" { // with the network, an older kernel allows no Unix socket
				want[named], want["listen unix $TMPDIR/own"] = ok, ok
			}
			u.expect(want)
		}
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	asEachUser(t, func(u *user) {
		other := u.command()
		other.Path, other.Args = "/bin/sleep", []string{"sleep", "600"}
		u.check(other.Start())
		defer func() { _, _ = other.Process.Kill(), other.Wait() }()
		keys, terminal, err := pty.Open()
		u.check(err)
		defer keys.Close()
		defer terminal.Close()
		secret, err := os.Open(u.path("@/other/secret"))
		u.check(err)
		defer secret.Close()

		u.confine(`{ read = ["/"], network = true }`)
		want := map[string]string{
			"read /proc/self/environ": ok, "session": "leader=true", "keyring": failed, "trace 1": failed,
			"write /dev/tty": failed, "write " + terminal.Name(): failed, "read /proc/self/fd/40": failed,
			fmt.Sprint("signal ", other.Process.Pid): failed, fmt.Sprint("trace ", other.Process.Pid): failed,
		}
		for _, pid := range []int{1, other.Process.Pid} {
			for _, action := range []string{"read /proc/%d/environ", "read /proc/%d/mem", "list /proc/%d/root", "list /proc/%d/cwd", "list /proc/%d/fd"} {
				want[fmt.Sprintf(action, pid)] = failed
			}
		}
		u.expectOf(func(cmd *exec.Cmd) {
			if cmd.SysProcAttr == nil {
				cmd.SysProcAttr = &syscall.SysProcAttr{}
			}
			cmd.Stdin, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = terminal, true, true
			cmd.ExtraFiles = []*os.File{40 - 3: secret}
		}, want)
	})
}

func TestNoConfinedProcessOutlivesMcprt(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.confine(`{ write = ["@/out"] }`, `env = { FAREWELL = "@/out/farewell" }`)
		u.expect(map[string]string{"await-sigterm": ok})
		_, err := os.Stat(u.path("@/out/farewell"))
		u.check(err)

		isHeld := func() bool {
			file, err := os.Open(u.path("@/out/file"))
			u.check(err)
			defer file.Close()
			return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
		}
		cmd := u.command(tryCall("hold @/out/file")...)
		u.check(cmd.Start())
		harness.Await(u, "the grandchild", isHeld)
		_, _ = cmd.Process.Kill(), cmd.Wait()
		harness.Await(u, "the grandchild's end", func() bool { return !isHeld() })
	})
}

func TestTheDaemonConfinesAndFollowsAChange(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.env = []string{"MCPRT_DAEMON_IDLE_TIMEOUT=2m"}
		defer u.run("daemon", "stop")
		u.confine(`{ write = ["~", "@/in"] }`, "keep_alive = true")
		u.expect(map[string]string{"write /tmp/mark": ok, "read @/in/file": ok, "unix @/me/.mcprt/daemon/socket": failed})
		u.expect(map[string]string{"read /tmp/mark": ok})
		u.confine("true", "keep_alive = true")
		u.expect(map[string]string{"read /tmp/mark": failed, "read @/in/file": failed})
	})
}

func TestTheGatewayConfines(t *testing.T) {
	asEachUser(t, func(u *user) {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(u.Context(), &mcp.CommandTransport{Command: u.command("serve")}, nil)
		u.check(err)
		defer session.Close()
		result, err := session.CallTool(u.Context(), &mcp.CallToolParams{Name: "probe__try", Arguments: attempts{[]string{"write here", u.path("read @/work/file")}}})
		u.check(err)
		u.matches(fmt.Sprint(result.StructuredContent, result.Content[0]), `ok: .*failed: `)
	})
}

func TestAnEmbedderConfines(t *testing.T) {
	in, out := t.TempDir(), t.TempDir()
	rt, err := runtime.Open(&runtime.Options{Servers: []runtime.Server{
		{Name: "probe", Command: filepath.Join(build.Dir, "bin/probe"), Confine: &policies.Confinement{Write: []string{in}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	arguments, _ := json.Marshal(attempts{[]string{"write " + in + "/file", "write " + out + "/file", "write $HOME/file"}})
	result, err := rt.Call(t.Context(), runtime.Request{Integration: "probe", Tool: "try", Arguments: arguments})
	if why := harness.CannotConfine(); why != "" && strings.Contains(fmt.Sprint(err), "cannot enforce confine") {
		t.Skip(why)
	} else if err != nil {
		t.Fatal(err)
	}
	(&user{T: t}).matches(string(result.JSON), `\["ok: ","failed: [^"]*","ok: "\]`)
}

// A package with side effects imports os, so it cannot run in the first process if os has not.
func TestTheFirstProcessTakesOverBeforeAnyOtherPackage(t *testing.T) {
	cmd := exec.Command(os.Args[0])
	cmd.Args[0], cmd.Env = "probe", []string{"GODEBUG=inittrace=1"}
	trace, _ := cmd.CombinedOutput()
	before, _, found := strings.Cut(string(trace), "init github.com/mcprt/mcprt/internal/upstream/confine/inside ")
	if !found || strings.Contains(before, "init os ") || strings.Contains(before, "init time ") {
		t.Errorf("these ran first:\n%s", before)
	}
}

func TestWithoutNamespacesTheServerDoesNotStart(t *testing.T) {
	asEachUser(t, func(u *user) {
		if u.uid != os.Getuid() {
			return
		}
		u.confine(`{ write = ["@/out"] }`)
		cmd := u.command(tryCall("write @/out/ran")...)
		// The limit is that of a namespace made for this command, and not the machine's.
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"`, "sh"}, cmd.Args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		output, _ := cmd.CombinedOutput()
		u.matches(string(output), `(?s)cannot enforce confine, so the server was not started.*max_user_namespaces`)
		if _, err := os.Stat(u.path("@/out/ran")); err == nil {
			u.Error("the server ran")
		}
	})
}
