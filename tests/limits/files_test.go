//go:build limits && linux

package limits

import (
	"fmt"
	"os"
	"strings"
)

// listing is a trial of the config file that text gives.
func listing(name string, text func(n int) string) func(*user, int) outcome {
	return func(u *user, n int) outcome { return u.run("list", "--config", u.write(name, text(n))) }
}

func importing(name string, text func(n int) string) func(*user, int) outcome {
	return func(u *user, n int) outcome { return u.run("import", "--yes", u.write(name, text(n))) }
}

const (
	oneServer = `{"mcpServers":{"acme":{"command":"x"}}`
	tooDeep   = `nested more than 64 deep.*hint: `
	longKey   = `longer than 1024 bytes.*hint: `
)

var fileLimits = []limit{
	{name: "config size", under: 4 * miB, works: `\ns00100 `, exit: 2, refusal: `limit of 4MiB.*hint: `, try: func(u *user, n int) outcome {
		const entry = "[servers.s%05d]\ncommand = 'x'\nargs = ['--one', '--two']\n"
		u.padded("home/config.toml", numbered(entry, min(n, 4*miB)/64, ""), n)
		return u.run("list")
	}},
	{name: "settings size", under: 4 * miB, works: `\ns00100 `, exit: 2, refusal: `limit of 4MiB.*hint: `, try: func(u *user, n int) outcome {
		const entry = `"s%05d": {"command": "x", "args": ["--one", "--two"]}`
		u.padded("home/settings.json", `{"mcpServers":{`+numbered(entry, min(n, 4*miB)/64, ",\n")+"}}", n)
		return u.run("list")
	}},
	{name: "TOML lists", under: 63, over: 2e6, works: `demo`, exit: 2, refusal: tooDeep,
		try: listing("c.toml", func(n int) string { return "a = " + nested("[", "", "]", n) })},
	{name: "TOML tables", under: 63, over: 5e5, works: `demo`, exit: 2, refusal: tooDeep,
		try: listing("c.toml", func(n int) string { return "a = " + nested("{a=", "1", "}", n) })},
	{name: "TOML dotted keys", under: 63, over: 1e6, works: `demo`, exit: 2, refusal: tooDeep,
		try: listing("c.toml", func(n int) string { return strings.Repeat("a.", n) + "a = 1" })},
	{name: "TOML key", under: 1018, over: miB, works: `demo`, exit: 2, refusal: longKey,
		try: listing("c.toml", func(n int) string { return "[" + letters(n) + "]\n" + numbered("k%d = 1", 1e4, "\n") })},
	{name: "JSON depth", under: 63, over: 2e6, works: `acme`, exit: 2, refusal: tooDeep,
		try: listing("c.json", func(n int) string { return oneServer + `,"a":` + nested("[", "", "]", n) + "}" })},
	{name: "JSON key", under: 1018, over: miB, works: `acme`, exit: 2, refusal: longKey,
		try: listing("c.json", func(n int) string {
			return oneServer + `,"` + letters(n) + `":{` + numbered(`"k%d":1`, 1e4, ",") + "}}"
		})},
	{name: "name", under: 64, works: `Added`, exit: 2, refusal: `use 1 to 64 of`,
		try: func(u *user, n int) outcome { return u.run("add", letters(n), "--", "x") }},
	{name: "times", under: 365 * 24, works: `meetings`, exit: 2, refusal: `within a year.*hint: `, try: func(u *user, n int) outcome {
		u.configure("[servers.demo]\ntool_timeout = '%dh'\nconnect_timeout = '%[1]dh'\ndiscovery_timeout = '%[1]dh'", n)
		return u.run("call", "demo", "list")
	}},
	{name: "audit max_files", under: 1000, works: `^mcprt: warning: [^\n]*last.*meetings`, refusal: `max_files.*1,?000`, try: func(u *user, n int) outcome {
		u.configure("last = 1\n[audit]\nmax_files = %d\nmax_size = '1B'", n) // its warning follows any other
		return u.run("call", "demo", "list")
	}},
	{name: "trust store", under: 64 * miB, works: `rusted`, exit: 2, refusal: `limit of 64MiB.*hint: `, try: func(u *user, n int) outcome {
		u.write(".mcprt/config.toml", "")
		u.padded("home/trust.json", `{"version":1}`, n)
		return u.run("trust", "--yes")
	}},
	{name: "a project's file", under: giB, works: `rusted`, exit: 2, refusal: `limit of 1GiB.*hint: `, try: func(u *user, n int) outcome {
		u.check(os.Truncate(u.path(u.write(".mcprt/skills/big.wasm", "")), int64(n)))
		return u.run("trust", "--yes")
	}},

	{name: "import size", under: 256 * miB, works: `Added 1 server`, exit: 2, refusal: `limit of 256MiB.*hint: `, try: func(u *user, n int) outcome {
		const item = `{"display":"an earlier prompt","pasted":{}},`
		history := ""
		if n <= 256*miB {
			history = strings.Repeat(item, (n-kiB)/len(item))
		}
		return u.run("import", "--yes", u.padded("c.json", oneServer+`,"history":[`+history+"{}]}", n))
	}},
	{name: "import with comments", under: 2*miB - 100, over: 100 * miB, read: 200 * miB, works: `Added 1 server`, exit: 2, refusal: `over 4MiB.*hint: `,
		try: importing("c.json", func(n int) string { return "// Mine.\n" + oneServer + `,"a":[` + strings.Repeat("1,", n) + "]}" })},
	{name: "import of TOML", under: 2*miB - 100, over: 100 * miB, read: 200 * miB, works: `Added 1 server`, exit: 2, refusal: `over 4MiB.*hint: `,
		try: importing("c.toml", func(n int) string { return "mcp_servers.acme.command = 'x'\na = [" + strings.Repeat("1,", n) + "]" })},
	{name: "imported servers", under: 10_000, read: 32 * miB, works: `Added \d+ servers`, exit: 2, refusal: `more than 10000.*hint: `,
		try: importing("c.json", func(n int) string { return `{"mcpServers":{` + numbered(`"s%d":{"command":"x%[1]d"}`, n, ",") + "}}" })},
	{name: "imported entry", under: 4*miB - kiB, over: 200 * miB, read: 200 * miB, works: `aaa`, exit: 2, refusal: `larger than 4MiB.*hint: `,
		try: importing("c.json", func(n int) string { return `{"mcpServers":{"acme":{"command":"x","args":["` + letters(n) + `"]}}}` })},

	{name: "argument file", under: 32 * miB, works: `done`, exit: 6, refusal: `limit of 32MiB.*hint: `, try: func(u *user, n int) outcome {
		u.serve(server{}, "")
		return u.run("call", "acme", "tool", "--args", "@"+u.padded("a.json", `{"a":1}`, n))
	}},
	{name: "standard input", under: 32*miB - kiB, works: `done`, exit: 6, refusal: `limit of 32MiB.*hint: `, try: func(u *user, n int) outcome {
		u.serve(server{}, "")
		u.stdin = stream("", "a", n, "")
		return u.run("call", "acme", "tool", "text@=-")
	}},
	{name: "argument depth", under: 900, over: 4e6, works: `done`, exit: 2, refusal: `max depth.*hint: `, try: func(u *user, n int) outcome {
		u.serve(server{}, "")
		return u.run("call", "acme", "tool", "--args", "@"+u.write("a.json", nested(`{"a":`, "1", "}", n)))
	}},
	// Only the system bounds these, so nothing is refused.
	{name: "arguments", under: 60_000, over: 60_000, works: `done`, refusal: `done`, try: func(u *user, n int) outcome {
		u.serve(server{}, "")
		return u.run(strings.Fields("call acme tool " + numbered("k%05d=1", n, " "))...)
	}},
	{name: "SKILL.md", under: 256 * kiB, works: `description: Mine`, refusal: `limit of 256KiB.*hint: `, try: func(u *user, n int) outcome {
		u.write("home/skills/acme/acme.wasm", string(answering("{}").Bytes()))
		u.padded("home/skills/acme/SKILL.md", fmt.Sprintf("---\ndescription: Mine\n%s---\n", strings.Repeat("a:\n", min(n, 256*kiB)/3-20)), n)
		return u.run("skills", "show", "acme")
	}},
}
