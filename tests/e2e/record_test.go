//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestAReplayHasItsOwnSettingsAndState(t *testing.T) {
	u := newLedgerUser(t, team)
	dir := t.TempDir()
	record := func(args ...string) string {
		file := filepath.Join(dir, args[0]+".json")
		u.run(append([]string{"call", "ledger", "--record", file}, args...)...)
		content, err := os.ReadFile(file)
		u.check(err)
		return string(content)
	}
	replay := func(args ...string) string {
		return u.run(append([]string{"call", "ledger", "--replay", filepath.Join(dir, args[0]+".json")}, args...)...)
	}
	u.run("call", "ledger", "count", "times=4")
	u.run("call", "ledger", "set", "key=diary", "value=unread")
	u.sees(record("count", "times=2"), `"state": \{\s+"runs": 4\s+\}`, "!diary")
	u.sees(record("keys", "key="), `"diary": null`, "!unread")
	u.sees(record("settings"), `"settings": \{\s+"team": "ENG"\s+\}`)

	u.run("call", "ledger", "count", "times=10")
	u.configure("") // the required setting is gone
	for range 2 {
		u.sees(replay("count", "times=2"), `\A6\n\z`)
	}
	u.sees(replay("keys", "key="), `\A\["diary","runs"\]`)
	u.sees(replay("settings"), `"team":"ENG","days":7`)
	u.configure(team)
	u.sees(u.run("call", "ledger", "count"), `\A17\n\z`)
}

func TestAModuleGetsTheRecordedTime(t *testing.T) {
	u, file := newUser(t), filepath.Join(t.TempDir(), "run.json")
	u.check(os.Link(built("probe.wasm"), filepath.Join(u.home, "skills", "probe.wasm")))
	u.sees(u.run("call", "probe", "look_around", "--record", file), `"clock":true`)
	content, err := os.ReadFile(file)
	u.check(err)
	u.put(file, regexp.MustCompile(`"time": "\d+`).ReplaceAllString(string(content), `"time": "1980`))
	u.sees(u.run("call", "probe", "look_around", "--replay", file), `"clock":false`)
}
