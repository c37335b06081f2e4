//go:build amd64 || arm64

package confine

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcprt/mcprt/internal/upstream/child"
)

// TestMain doubles as a program that says which kinds of socket it can make, or whether it can
// reach each socket that its input names.
func TestMain(m *testing.M) {
	if os.Getenv("TRY_DIALLING") != "" {
		for paths := bufio.NewScanner(os.Stdin); paths.Scan(); {
			_, err := net.Dial("unix", paths.Text())
			fmt.Print(err == nil, " ")
		}
		return
	} else if os.Getenv("TRY_SOCKETS") == "" {
		m.Run()
		return
	}
	_, internet := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	_, local := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	_, streams := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	_, datagrams := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	fmt.Print(internet == nil, local == nil, streams == nil, datagrams == nil)
}

func TestALateSocketInAReadFolder(t *testing.T) {
	self, _ := os.Executable() // without it, Start fails
	in, out := t.TempDir(), t.TempDir()
	process, err := Start(t.Context(), child.Command{Path: self, Env: map[string]string{"TRY_DIALLING": "1"}}, Spec{Read: []string{in}, Write: []string{out}})
	if err != nil && strings.Contains(err.Error(), "cannot enforce confine") {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	defer process.Stop(process.Exited)
	for _, dir := range []string{in, out} {
		listener, err := net.Listen("unix", dir+"/s")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		fmt.Fprintln(process.Stdin, dir+"/s")
	}
	_ = process.Stdin.Close()
	got, _ := io.ReadAll(process.Stdout)
	if want := fmt.Sprint(landlockVersion() < landlockSockets, " true "); string(got) != want {
		t.Errorf("reached %q, want %q", got, want)
	}
}

func TestAnOlderLandlockAllowsLessAndNeverMore(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	kernels := landlockVersion
	defer func() { landlockVersion = kernels }()
	const refused = "cannot enforce confine"
	for _, tc := range []struct {
		version int
		network bool
		want    string
	}{{0, false, refused}, {1, false, refused}, {2, false, "true true true true"}, {5, true, "true false true false"}, {6, true, "true true true true"}} {
		landlockVersion = func() int { return min(tc.version, kernels()) }
		process, err := Start(t.Context(), child.Command{Path: self, Env: map[string]string{"TRY_SOCKETS": "1"}}, Spec{Network: tc.network})
		got := fmt.Sprint(err)
		if err == nil {
			output, _ := io.ReadAll(process.Stdout)
			process.Stop(process.Exited)
			got = string(output)
		}
		if tc.version > kernels() && tc.want != refused || strings.Contains(got, "refused to make namespaces") || strings.Contains(got, "prepare the mounts") {
			t.Skipf("this kernel offers too little: %s", got)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
