//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

type entry struct{ Tool, Outcome string }

func (u *user) audit(flags ...string) (entries []entry) {
	u.Helper()
	u.check(json.Unmarshal([]byte(u.run(append([]string{"audit", "--json"}, flags...)...)), &entries))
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

func TestGatewayRecordsEachRefusedCallOnce(t *testing.T) {
	u := newUser(t)
	u.add("http")
	u.configureMore(patient)
	g := u.serveHTTP("--deny", "acme.echo", "--read-only")
	u.sees(g.call("acme__echo", "{}"), "-32602")
	u.sees(g.call("acme__delete_issue", "{}", `"unknown":1,`), "-32602") // through the SDK
	p := u.servePiped("--allow", "other")
	u.sees(p.exchange(modernRequest(1, "tools/call", `"name":"acme__big",`)), "-32602")
	u.check(p.input.Close())
	p.rest()
	want := []entry{{"echo", "not_found"}, {"delete_issue", "not_found"}, {"big", "not_found"}}
	if got := u.audit("--denied"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
