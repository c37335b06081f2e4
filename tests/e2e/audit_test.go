//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

type entry struct{ Tool, Outcome string }

func (u *user) audit() (entries []entry) {
	u.Helper()
	u.check(json.Unmarshal([]byte(u.run("audit", "--json")), &entries))
	return entries
}

func TestProcessesShareALogThatRotates(t *testing.T) {
	const processes, calls = 8, 25
	u := newUser(t)
	u.check(os.Symlink(built("probe.wasm"), filepath.Join(u.home, "skills", "acme.wasm")))
	u.write("config.toml", "[audit]\nmax_size = '4KiB'\nmax_files = 100\n")
	u.add("http")
	u.run("call", "acme", "hello", "name=warm")
	var all sync.WaitGroup
	for range processes {
		all.Go(func() {
			list := "calls:=[" + strings.Repeat(`{"tool":"echo"},`, calls-1) + `{"tool":"echo"}]`
			if output, err := u.command("call", "acme", "at_once", list).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	all.Wait()
	whole := 0
	for _, e := range u.audit() {
		if e == (entry{"echo", "ok"}) {
			whole++
		}
	}
	if files, _ := filepath.Glob(filepath.Join(u.home, "audit.jsonl.[0-9]*")); whole != processes*calls || len(files) < 2 {
		t.Errorf("%d whole entries, in %d older files", whole, len(files))
	}
}

func TestAKilledProcessLeavesItsCallOnRecord(t *testing.T) {
	u := newUser(t)
	u.add("http")
	cmd := u.command("call", "acme", "slow", "ms:=600000")
	u.check(cmd.Start())
	u.awaitJournal("tools/call slow")
	u.check(cmd.Process.Kill())
	_ = cmd.Wait()
	if entries := u.audit(); len(entries) != 1 || entries[0] != (entry{"slow", "pending"}) {
		t.Errorf("got %v", entries)
	}
}
