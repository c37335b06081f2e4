//go:build wine

package windows

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

const runningDaemon = `"running":true,"pid":(\d+)`

func TestDaemon(t *testing.T) {
	u := newUser(t)
	journal, _ := u.journal()
	u.offerNPX()
	u.gets(0, "counter", "add", "counter", "--", "npx", "counting", "orphan", journal)
	u.gets(0, exactly("The daemon is not running."), "daemon", "status")
	u.gets(0, "^Started the daemon", "daemon", "start")
	u.gets(0, "^The daemon is running already", "daemon", "start")

	u.gets(0, exactly("1"), "call", "counter", "count")
	u.together(4, func() { u.gets(0, "^[2-5]\n$", "call", "counter", "count") })
	u.gets(0, exactly("6"), "call", "counter", "count")
	if result := u.gets(0, `^\[.*"end"\]\n$`, "call", "counter", "big", "bytes:=1000000"); len(result) < 990_000 {
		t.Errorf("a large result has %d bytes", len(result))
	}
	u.gets(0, `counter: process \d+ in `, "daemon", "status")

	pid := u.gets(0, runningDaemon, "daemon", "status", "--json")
	u.gets(0, exactly("Stopped the daemon."), "daemon", "stop")
	u.runs(standin, 0, "^$", "await", pid)
	u.awaitServerAndChild()
	u.gets(0, exactly("1"), "call", "counter", "count")
}

func TestDaemonOnDemandAndAfterAKill(t *testing.T) {
	u := newUser(t)
	journal, journalFile := u.journal()
	u.gets(0, "counter", "add", "counter", "--keep-alive", "--", "standin", "server", "counting", "orphan", journal)
	u.together(2, func() { u.gets(0, "^[12]\n$", "call", "counter", "count") })
	u.gets(0, exactly("3"), "call", "counter", "count")

	pid := u.gets(0, runningDaemon, "daemon", "status", "--json")
	var call sync.WaitGroup
	defer call.Wait()
	call.Go(func() { u.gets(7, "the daemon ended during the call", "call", "counter", "slow", "ms:=600000") })
	mcptest.Await(t, journalFile, "tools/call slow")
	u.runs(standin, 0, "^$", "kill", pid)
	call.Wait()
	u.awaitServerAndChild()
	u.gets(0, exactly("The daemon is not running."), "daemon", "status")

	u.gets(0, "^1\n.*has started afresh", "call", "counter", "count")
	u.gets(0, exactly("2"), "call", "counter", "count")
	u.gets(0, exactly("Stopped the daemon."), "daemon", "stop")
}

func TestDaemonOutlivesItsCallersJob(t *testing.T) {
	u := newUser(t)
	u.runs(standin, 0, "^$", "open-job", mcprt, "daemon", "start")
	u.gets(0, exactly("Stopped the daemon."), "daemon", "stop")
	u.runs(standin, 0, "^$", "closed-job", mcprt, "daemon", "start") // it must start there too
}

func TestDaemonRefusesAFolderThatOthersCanRead(t *testing.T) {
	u := newUser(t)
	folder := onLinux(u.home + `\daemon`)
	u.check(errors.Join(os.Mkdir(folder, 0o700), os.Chmod(folder, 0o755))) // Wine shows this as a right of Everyone
	u.gets(2, "is not a private folder of yours: others have access", "daemon", "start")
}
