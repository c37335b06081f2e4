//go:build linux

package confine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAServerReachesOnlyItsFolders(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.write("@/out/kept/file", "@/me/notes/file")
		u.link("@/other/secret", "@/in/link")
		u.confine(`{ read = ["@/in", "@/out/kept", "${workdir}", "~/notes"], write = ["@/out", "~/new"] }`)
		u.expect(map[string]string{
			"read @/in/file": "^ok: content", "read @/work/file": ok, "read /etc/passwd": ok, "read $HOME/notes/file": ok,
			"write @/out/made": ok, "rename @/out/file @/out/moved": ok, "write $HOME/new/made": ok, "write /dev/null": ok,
			"write @/in/file": failed, "remove @/work/file": failed, "write @/out/kept/file": failed,
			"read @/other/secret": failed, "read @/me/secret": failed, "read @/in/link": failed, "read @/in/../other/secret": failed,
			"write @/lost": failed, "write @/me/lost": failed, "write /etc/lost": failed, "read /etc/shadow": failed,
			"unmount @/out/kept": failed, "read /proc/self/status": `CapPrm:\s+0+\n`,
		})
		for _, path := range []string{"@/out/made", "@/me/new/made"} {
			_, err := os.Stat(u.path(path))
			u.check(err)
		}
	})
}

func TestAPipeInAReadOnlyFolderCannotBeWritten(t *testing.T) {
	asEachUser(t, func(u *user) {
		dir, err := os.MkdirTemp("/var/tmp", "confine-") // Landlock allows all writes under the server's own /tmp
		u.check(err)
		defer os.RemoveAll(dir)
		pipe := filepath.Join(dir, "pipe")
		u.check(errors.Join(unix.Mkfifo(pipe, 0o600), os.Chown(dir, u.uid, -1), os.Chown(pipe, u.uid, -1)))
		reader, err := os.OpenFile(pipe, os.O_RDWR, 0)
		u.check(err)
		defer reader.Close()
		u.confine(`{ read = ["` + dir + `"] }`)
		u.expect(map[string]string{"list " + dir: "pipe", "write " + pipe: failed})
	})
}

func TestAServerHasFoldersOfItsOwn(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.put("@/me/.npmrc", "registry=http://127.0.0.1:9/\n//127.0.0.1:9/:_authToken=hush\n")
		u.expect(map[string]string{
			"write $HOME/kept": ok, "write here": ok, "write $TMPDIR/scrap": ok, "write /dev/shm/scrap": ok,
			"read @/work/file": failed, "read ../../../auth.json": failed, "read $HOME/.npmrc": `^ok: registry=\S+\n$`,
		})
		u.expect(map[string]string{"read $HOME/kept": ok, "read here": ok, "read $TMPDIR/scrap": failed})
		u.confine(`{ read = ["~/.npmrc"] }`)
		u.expect(map[string]string{"read $HOME/.npmrc": "hush"})
	})
}

func TestTheHomeIsNeverReached(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.link("@/me/settings/gateway.txt", "@/me/.mcprt/linked")
		u.write("@/me/settings/gateway.txt", "@/me/gate/token")
		u.link("@/me/.mcprt", "@/me/shortcut")
		for _, value := range []string{`{ read = ["/"] }`, `{ write = ["~"] }`, `{ write = ["` + u.root + `"] }`, `{ read = ["` + filepath.Dir(u.root) + `", "~"] }`} {
			u.confine(value, "[gateway]", "directory = '~/gate'")
			u.expect(map[string]string{
				"read @/me/secret": ok, "write $TMPDIR/scrap": ok,
				"read @/me/.mcprt/auth.json": failed, "read @/me/shortcut/config.toml": failed, "list @/me/.mcprt": failed,
				"write @/me/.mcprt/settings.json": failed, "rename @/me/.mcprt @/me/away": failed, "rename @/me @/away": failed,
				"unmount @/me/.mcprt": failed, "read @/me/settings/gateway.txt": failed, "read @/me/gate/token": failed,
			})
		}
		u.confine(`{ read = ["~/shortcut/cache"] }`)
		u.fails("among mcprt's own files", "tools", "probe")
	})
}

func TestAHomeBehindALinkCannotBeReplaced(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.confine(`{ write = ["@/out"] }`)
		u.check(os.MkdirAll(u.path("@/out/deep/down"), 0o700))
		u.check(os.Rename(u.path("@/me/.mcprt"), u.path("@/out/deep/down/home")))
		u.link("deep/down/home", "@/out/link")
		u.env = []string{"MCPRT_HOME=@/out/link"}
		u.expect(map[string]string{
			"write @/out/deep/down/file": ok, "read @/out/link/auth.json": failed, "remove @/out/link": failed,
			"rename @/out/deep @/out/away": failed, "rename @/out/deep/down @/out/deep/away": failed,
		})
	})
}

func TestATrustedProjectCannotBeEdited(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.put("@/work/.mcprt/config.toml", "[servers.probe]\ncommand = 'probe'\nconfine = { write = ['.'] }\n")
		u.put("@/me/.mcprt/config.toml", "")
		u.matches(u.run("trust", "--yes"), `runs: probe\n +confined, with no network; it changes \.`)
		u.expect(map[string]string{
			"write file": ok, "write .mcprt/config.toml": failed, "write .mcprt/settings.json": failed,
			"remove .mcprt": failed, "rename .mcprt away": failed,
		})
	})
}

func TestALinkThatAServerMakesOpensNothing(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.confine(`{ write = ["@/out"] }`, `env = { PYTHONPATH = "@/out/modules" }`)
		u.expect(map[string]string{"link @/other @/out/modules": ok, "link @/other @/out/docs": ok})
		u.expect(map[string]string{"read @/other/secret": failed})
		u.confine(`{ read = ["@/out/docs"], write = ["@/out"] }`)
		u.fails("goes through a link that the server can change", "tools", "probe")
	})
}

func TestAProgramBringsOnlyWhatItNeeds(t *testing.T) {
	asEachUser(t, func(u *user) {
		u.write("@/me/bin/other", "@/app/data", "@/tool/lib/part", "@/tool/credentials")
		u.link("@/tool/bin/server", "@/me/.local/bin/server")
		u.env = []string{"PATH=@/me/.local/bin:" + filepath.Dir(build.Binary()) + ":/usr/bin:/bin"}
		for _, path := range []string{"@/me/server", "@/me/bin/server", "@/app/server.sh", "@/tool/bin/server"} {
			u.put(path, "#!/usr/bin/env probe\n")
		}
		for entry, want := range map[string]map[string]string{
			"command = '~/server'":        {"read @/me/server": ok},
			"command = '~/bin/server'":    {"read @/me/bin/other": failed},
			"command = '@/app/server.sh'": {"read @/app/data": ok, "write @/app/data": failed},
			"command = 'server'":          {"read @/tool/lib/part": ok, "read @/tool/credentials": failed},
			"command = 'sh'\nargs = ['-c', 'exec probe @/app/server.sh @/other']": {"read @/app/data": failed},
		} {
			u.put("@/me/.mcprt/config.toml", "[servers.probe]\nconfine = {}\n"+entry)
			want["read @/me/secret"], want["read @/other/secret"] = failed, failed
			u.expect(want)
		}
	})
}
