//go:build linux

package confine

import (
	"os"
	"testing"
)

func TestAddWritesTheEntry(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.write("@/work/data/file")
		for want, args := range map[string][]string{
			`write = \["@/in", "@/work/data"\], network = false`:     {"--confine", "--", "probe", "@/in", "--dir=./data", "@/missing"},
			`read = \["@/in"\], network = false`:                     {"--confine", "--read-only", "--", "probe", "@/in", "data"},
			`read = \["@/work"\], write = \["~/x"\], network = true`: {"--confine-read", ".", "--confine-write", "~/x", "--confine-network", "--", "probe", "@/in"},
			`network = false`: {"--confine", "--", "probe"},
		} {
			u.put("@/me/.mcprt/config.toml", "")
			u.matches(u.run(append([]string{"add", "probe"}, args...)...), "It is confined")
			entry, err := os.ReadFile(u.path("@/me/.mcprt/config.toml"))
			u.check(err)
			u.matches(string(entry), `(?m)^confine = \{ `+want+` \}$`)
			u.matches(u.run("doctor", "probe"), `confinement.*it is confined, with .*for its program it also reads`)
		}
		u.fails("only a server with a command", "add", "web", "https://mcp.acme.example/mcp", "--confine")
	})
}

func TestListAndInspectShowTheConfinement(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.confine(`{ read = ["@/in"], write = ["~/"] }`)
		const said = `confined, with no network; it reads @/in; it changes @/me`
		u.matches(u.run("list"), `(?m)^probe is `+said+`\.$`)
		u.matches(u.run("inspect", "probe"), `(?m)^server +`+said+`$`)
		for _, args := range [][]string{{"list", "--json"}, {"inspect", "probe", "--json"}} {
			u.matches(u.run(args...), `"confine":\{"read":\["@/in"\],"write":\["@/me"\],"network":false\}`)
		}
	})
}

func TestAMistakeNamesTheSetting(t *testing.T) {
	asEachUser(t, func(u *user) {
		for entry, want := range map[string]string{
			"url = 'https://mcp.acme.example/mcp'\nconfine = true":    "confine: applies only to a server with command",
			"command = 'probe'\nconfine = 'yes'":                      "write true, or a table",
			"command = 'probe'\nconfine = { networks = true }":        "(?s)unknown key.*network",
			"command = 'probe'\nconfine = { read = [''] }":            "confine.read: holds an empty path",
			"command = 'probe'\nconfine = { read = ['@/missing'] }":   "confine.read: @/missing does not exist",
			"command = 'probe'\nconfine = { read = ['/proc'] }":       "has its own /proc",
			"command = 'absent'\nconfine = true":                      "that the program is installed",
			"command = 'sh'\nargs = ['-c', 'exit 3']\nconfine = true": `(?s)exit status 3.*confine\.read.*confine\.network = true`,
		} {
			u.put("@/me/.mcprt/config.toml", "[servers.probe]\n"+entry)
			u.fails(want, "tools", "probe")
		}
	})
}

func TestAProjectCannotWidenAConfinement(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.write("@/out/kept/file", "@/out/part/file")
		u.link("@/other", "@/in/link")
		u.confine(`{ read = ["${PLACE:-@/in}", "@/out/kept"], write = ["@/out"] }`)
		replace := func(entry string) {
			u.put("@/work/.mcprt/config.toml", "[servers.probe]\n"+entry)
			u.run("trust", "--yes")
		}
		for _, entry := range []string{"", "confine = false", "confine = { read = ['@/in'], write = ['@/out'] }", "env = { PLACE = '@/other', PYTHONPATH = '@/other' }"} {
			replace("command = 'probe'\n" + entry)
			u.expect(map[string]string{"read @/in/file": ok, "write @/out/file": ok, "write @/out/kept/file": failed, "read @/other/secret": failed})
		}
		replace("command = 'probe'\nconfine = { write = ['@/out/part'] }")
		u.expect(map[string]string{"write @/out/part/file": ok, "read @/out/file": failed})
		for _, value := range []string{"network = true", "read = ['@/other']", "read = ['@/in/link']", "write = ['@/in']", "write = ['@/out/kept']"} {
			replace("command = 'probe'\nconfine = { " + value + " }")
			u.fails("can only narrow", "tools", "probe")
		}
		replace("url = 'https://mcp.acme.example/mcp'")
		u.fails("cannot replace the confined server", "tools", "probe")
	})
}
