//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcprt/mcprt/runtime"
)

// guard compares an embedded call under each guard with the same call under none.
// The server does next to nothing, so that it hides little of what the guard costs.
func (b *bench) guard() {
	const rounds, lastRule = 3001, 99
	// Every rule holds for these arguments, so that none ends the judging early.
	conditions := []string{
		`limit = { min = 1, max = %d }`,
		`branch = { matches = ["other-%d/*", "release/*"] }`,
		`url = { hosts = ["host-%d.example", "*.acme.example"] }`,
		`to = { domains = ["host-%d.example", "acme.example"] }`,
		`path = { under = ["/other-%d", "/srv/out"] }`,
	}
	argumentsWith := func(path string) string {
		return fmt.Sprintf(`{"text":%q,"limit":10,"branch":"release/1","url":"https://wiki.acme.example/a","to":"ben@acme.example","path":%q}`,
			strings.Repeat("lorem ipsum ", 84), path)
	}
	var spread, all string
	for i := range lastRule + 1 {
		rule := func(tool string) string {
			return fmt.Sprintf("[[servers.bench.rules]]\ntools = [%q]\nrequire."+conditions[i%len(conditions)]+"\n", tool, 10+i)
		}
		all += rule("echo")
		if i < lastRule {
			spread += rule(fmt.Sprint("tool_", i))
		} else {
			spread += rule("echo")
		}
	}
	allowed := argumentsWith("/srv/out/a.txt")
	for _, c := range []struct{ work, config, refused string }{
		{"Embedded call with 100 rules, one about its tool", spread, argumentsWith("/etc/a.txt")},
		{"The same with all 100 about its tool", all, argumentsWith("/etc/a.txt")},
		{"Embedded call with data flow checked", "private = [\"*\"]\nuntrusted = []\n", ""}, // each call is checked and labelled, and none asks
	} {
		guarded, plain := b.openWith(c.config), b.openWith("")
		if c.refused != "" {
			_, err := guarded.Call(ctx, runtime.Request{Integration: "bench", Tool: "echo", Arguments: []byte(c.refused)})
			if err == nil || !strings.Contains(err.Error(), "rule ") {
				panic(fmt.Sprint("the rules are not in force: ", err))
			}
		}
		ours, theirs := timed(caller(guarded, "echo", allowed, 1024)), timed(caller(plain, "echo", allowed, 1024))
		alternate(200, ours, theirs)
		with, without := medians(rounds, ours, theirs)
		atMost(1.05, c.work, with, "no guard", without)
		check(guarded.Close(), plain.Close())
	}
}

// openWith opens a new home, with more keys in the entry of the server "bench".
func (b *bench) openWith(keys string) *runtime.Runtime {
	home := b.home("/100")
	file := filepath.Join(home, "config.toml")
	check(os.WriteFile(file, append(must(os.ReadFile(file)), keys...), 0o600))
	return b.open(home)
}
