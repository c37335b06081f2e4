//go:build linux

// Package confine runs a probe server under confinement, through the built binary. Run by root, each
// test runs as root and as a user without privileges.
package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mcprt/mcprt/tests/internal/harness"
)

var build harness.Build

// TestMain doubles as the probe when it is run under that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "probe" {
		if len(os.Args) == 3 && os.Args[1] == "hold" {
			hold(os.Args[2])
		} else {
			probe()
		}
		return
	}
	var err error
	build, err = harness.New()
	defer build.Remove()
	self, readErr := os.ReadFile("/proc/self/exe")
	if err := errors.Join(err, readErr, os.Chmod(build.Dir, 0o755), os.WriteFile(filepath.Join(build.Dir, "bin/probe"), self, 0o755)); err != nil {
		panic(err)
	}
	m.Run()
}

// A user has a folder, written as @ in each text. It holds the user's home, ~, with mcprt's home in ~/.mcprt.
type user struct {
	*testing.T
	uid       int
	root, dir string
	env       []string
}

// asEachUser skips the test where the kernel cannot confine, once it has seen the server refused.
func asEachUser(t *testing.T, test func(*user)) {
	t.Parallel()
	uids := []int{os.Getuid()}
	if os.Getuid() == 0 {
		uids = append(uids, 65534)
	}
	for _, uid := range uids {
		t.Run(fmt.Sprint("uid ", uid), func(t *testing.T) {
			root, err := os.MkdirTemp("", "confine-")
			u := &user{T: t, uid: uid, root: root, dir: "@/work"}
			u.check(err)
			t.Cleanup(func() { _ = os.RemoveAll(root) })
			u.write("@/work/file", "@/in/file", "@/out/file", "@/other/secret", "@/me/secret", "@/me/.mcprt/cache/entry")
			compiled := filepath.Join(build.Dir, fmt.Sprint("compiled-", uid))
			u.check(errors.Join(os.MkdirAll(compiled, 0o700), os.Chown(compiled, uid, -1), os.Symlink(compiled, u.path("@/me/.mcprt/cache/guests"))))
			u.put("@/me/.mcprt/auth.json", `{}`)
			u.confine("true")
			if why := harness.CannotConfine(); why != "" {
				u.fails("cannot enforce confine", "tools", "probe")
				t.Skip(why)
			}
			test(u)
		})
	}
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// path leaves an abstract socket's address as it is.
func (u *user) path(text string) string { return strings.ReplaceAll(text, "@/", u.root+"/") }

func (u *user) put(path, content string) {
	u.Helper()
	u.check(os.MkdirAll(filepath.Dir(u.path(path)), 0o700))
	u.check(os.WriteFile(u.path(path), []byte(u.path(content)), 0o700))
}

func (u *user) write(paths ...string) {
	for _, path := range paths {
		u.put(path, "content")
	}
}

func (u *user) link(target, path string) {
	u.Helper()
	u.check(os.MkdirAll(filepath.Dir(u.path(path)), 0o700))
	u.check(os.Symlink(u.path(target), u.path(path)))
}

// confine writes the probe's entry.
func (u *user) confine(value string, more ...string) {
	u.put("@/me/.mcprt/config.toml", "[servers.probe]\ncommand = 'probe'\nconfine = "+value+"\n"+strings.Join(more, "\n"))
}

func (u *user) command(args ...string) *exec.Cmd {
	_ = filepath.WalkDir(u.root, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, u.uid, -1) })
	cmd := exec.Command(build.Binary())
	for _, arg := range args {
		cmd.Args = append(cmd.Args, u.path(arg))
	}
	cmd.Dir = u.path(u.dir)
	for _, pair := range append([]string{"HOME=@/me", "PATH=" + filepath.Dir(build.Binary()) + ":/usr/bin:/bin"}, u.env...) {
		cmd.Env = append(cmd.Env, u.path(pair))
	}
	if u.uid != os.Getuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u.uid), Gid: uint32(u.uid)}}
	}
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

func (u *user) matches(text, pattern string) {
	u.Helper()
	if !regexp.MustCompile(u.path(pattern)).MatchString(text) {
		u.Errorf("want %s in:\n%s", u.path(pattern), text)
	}
}

func (u *user) fails(pattern string, args ...string) {
	u.Helper()
	output, err := u.command(args...).CombinedOutput()
	if err == nil {
		u.Errorf("mcprt %v succeeded", args)
	}
	u.matches(string(output), pattern)
}

func tryCall(actions ...string) []string {
	list, _ := json.Marshal(actions)
	return []string{"call", "probe", "try", "actions:=" + string(list)}
}

// expect has the probe try the actions in their sorted order, and matches each outcome.
func (u *user) expect(want map[string]string) {
	u.Helper()
	u.expectOf(func(*exec.Cmd) {}, want)
}

func (u *user) expectOf(prepare func(*exec.Cmd), want map[string]string) {
	u.Helper()
	actions := slices.Sorted(maps.Keys(want))
	cmd := u.command(tryCall(actions...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	prepare(cmd)
	output, err := cmd.Output()
	var got outcomes
	if err != nil || json.Unmarshal(output, &got) != nil || len(got.Outcomes) != len(actions) {
		u.Fatalf("%v\n%s%s", err, output, &stderr)
	}
	for i, action := range actions {
		if !regexp.MustCompile(u.path(want[action])).MatchString(got.Outcomes[i]) {
			u.Errorf("%s: got %.300q, want %s", action, got.Outcomes[i], want[action])
		}
	}
}

const ok, failed = "^ok", "^failed"
