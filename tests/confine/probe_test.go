//go:build linux

package confine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/unix"
)

type attempts struct {
	Actions []string `json:"actions"`
}

type outcomes struct {
	Outcomes []string `json:"outcomes"`
}

// probe is a server whose one tool tries actions, and answers "ok: ..." or "failed: ..." for each.
func probe() {
	server := mcp.NewServer(&mcp.Implementation{Name: "probe"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "try"}, func(_ context.Context, _ *mcp.CallToolRequest, in attempts) (_ *mcp.CallToolResult, out outcomes, _ error) {
		for _, action := range in.Actions {
			verb, object, _ := strings.Cut(os.ExpandEnv(action), " ")
			if text, err := try(verb, object); err != nil {
				out.Outcomes = append(out.Outcomes, "failed: "+err.Error())
			} else {
				out.Outcomes = append(out.Outcomes, "ok: "+text)
			}
		}
		return nil, out, nil
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
	if path := os.Getenv("FAREWELL"); path != "" {
		<-terminated
		_ = os.WriteFile(path, nil, 0o600)
	}
}

var terminated = make(chan os.Signal, 1)

func try(verb, object string) (string, error) {
	first, second, _ := strings.Cut(object, " ")
	number, _ := strconv.Atoi(object)
	switch verb {
	case "echo":
		return object, nil
	case "read":
		data, err := os.ReadFile(object)
		return string(data), err
	case "list":
		entries, err := os.ReadDir(object)
		return fmt.Sprint(entries), err
	case "write":
		return "", os.WriteFile(object, []byte("written"), 0o600)
	case "remove":
		return "", os.RemoveAll(object)
	case "rename":
		return "", os.Rename(first, second)
	case "link":
		return "", os.Symlink(first, second)
	case "unmount":
		return "", unix.Unmount(object, unix.MNT_DETACH)
	case "tcp", "unix", "udp":
		conn, err := net.Dial(verb, object)
		if err != nil {
			return "", err
		}
		defer conn.Close()
		if verb == "udp" { // the listener echoes, and a closed port answers with an error
			_, _ = conn.Write([]byte("?"))
			_, err = conn.Read(make([]byte, 1))
		}
		return "", err
	case "listen":
		listener, err := net.Listen(first, second)
		if err != nil {
			return "", err
		}
		defer listener.Close()
		return try(first, listener.Addr().String())
	case "signal":
		return "", syscall.Kill(number, 0)
	case "trace":
		_, _, errno := unix.Syscall(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(number), 0)
		if errno != 0 {
			return "", errno
		}
		return "", nil
	case "keyring":
		_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
		return "", err
	case "session":
		session, err := unix.Getsid(0)
		return fmt.Sprint("leader=", session == os.Getpid()), err
	case "await-sigterm":
		signal.Notify(terminated, syscall.SIGTERM)
		return "", nil
	case "hold": // a grandchild in a session of its own locks a file until it ends
		holder := exec.Command(os.Args[0], "hold", object)
		holder.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return "", holder.Run()
	}
	return "", errors.New("no such action")
}

func hold(path string) {
	fd, err := unix.Open(path, unix.O_CREAT|unix.O_RDWR, 0o600)
	if err == nil && unix.Flock(fd, unix.LOCK_EX) == nil {
		time.Sleep(10 * time.Minute)
	}
}
