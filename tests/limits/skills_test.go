//go:build limits && linux

package limits

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

// operation is a skill in JavaScript whose operation runs code, and returns "done".
func operation(code string) string {
	return `export default {operations: {op: {description: "Op.", async run(_, {state}) { ` + code + `; return "done" }}}}`
}

// operatingSkill is a trial of the skill whose entry is what write returns. write may add files beside the entry.
func operatingSkill(write func(u *user, n int) string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.withEngine("").write("home/skills/mine/index.js", write(u, n))
		return u.run("call", "mine", "op")
	}
}

// keepingState is a trial of an operation's code with n in it.
func keepingState(format string) func(*user, int) outcome {
	return operatingSkill(func(_ *user, n int) string { return operation(fmt.Sprintf(format, n)) })
}

// unpacking is a trial of an archive that holds a module, and more files of zeros.
func unpacking(more func(n int) (files, size int)) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		var packed bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		archive := tar.NewWriter(zipper)
		add := func(name string, size int, content io.Reader) {
			u.check(archive.WriteHeader(&tar.Header{Name: name, Size: int64(size)}))
			_, err := io.Copy(archive, content)
			u.check(err)
		}
		module := answering(manifest).Bytes()
		add("mine.wasm", len(module), bytes.NewReader(module))
		files, size := more(n)
		for i := range files {
			add(fmt.Sprint(i), size, io.LimitReader(&cycle{block: strings.Repeat("\x00", min(size, 64*kiB))}, int64(size)))
		}
		u.check(archive.Close())
		u.check(zipper.Close())
		return u.run("install", u.write("mine.tgz", packed.String()))
	}
}

// downloading is a trial of a module's address. before returns false if it has answered the request.
func downloading(module func(n int) io.Reader, before func(u *user, n int, w http.ResponseWriter, r *http.Request) bool) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if before == nil || before(u, n, w, r) {
				_, _ = io.Copy(w, module(n)) // the client may have had enough
			}
		}))
		u.Cleanup(site.Close)
		authority := u.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
		u.env = append(u.env, "NODE_EXTRA_CA_CERTS="+u.path(authority))
		u.configure("[integrations.mine]\nmax_module_size = '128MiB'")
		return u.run("install", site.URL+"/mine.wasm")
	}
}

func smallModule(int) io.Reader { return bytes.NewReader(answering(manifest).Bytes()) }

// trickle takes n seconds over a module. It sends an empty custom section every five seconds, so it is never silent for long.
func trickle(u *user, n int, w http.ResponseWriter, r *http.Request) bool {
	const header, emptySection = 8, "\x00\x02\x01a"
	module := answering(manifest).Bytes()
	fmt.Fprintf(w, "%s", module[:header])
	for end := time.Now().Add(time.Duration(n) * time.Second); time.Now().Before(end) && r.Context().Err() == nil; u.sleep(5000) {
		fmt.Fprint(w, emptySection)
		w.(http.Flusher).Flush()
	}
	fmt.Fprintf(w, "%s", module[header:])
	return false
}

// withExtras is a trial of a folder with a module, a SKILL.md, and the files that add writes.
func withExtras(add func(u *user, n int)) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.write("mine/mine.wasm", string(answering(manifest).Bytes()))
		u.write("mine/SKILL.md", "---\ndescription: Mine\n---\n")
		add(u, n)
		return u.run("install", "mine")
	}
}

const (
	installed     = `Installed mine`
	tooManyFiles  = `limit of 200 files.*4MiB.*hint: `
	tooMuchPacked = `more than 4000 files, or more than 64MiB.*hint: `
	tooManyExtras = `more than 2000 files, or more than 64MiB.*hint: `
)

var skillLimits = []limit{
	{name: "a skill's files", under: 199, past: 200, over: 5000, works: `done`, exit: 6, refusal: tooManyFiles, try: operatingSkill(func(u *user, n int) string {
		for i := range n {
			u.write(fmt.Sprintf("home/skills/mine/%d.js", i), "export {}")
		}
		return numbered(`import "./%d.js"`, n, "\n") + "\n" + operation("")
	})},
	{name: "a skill's size", under: 4*miB - kiB, works: `done`, exit: 6, refusal: `4MiB.*hint: `, try: operatingSkill(func(u *user, n int) string {
		u.padded("home/skills/mine/a.json", "1", n)
		return `import a from "./a.json"; ` + operation("a")
	})},
	{name: "a manifest's settings", under: 256, past: 257, works: `operations`, exit: 6, refusal: `more than 256 settings`,
		try: described(func(n int) string { return `"settings":{` + numbered(`"s%d":{"default":1}`, n, ",") + "}" })},
	{name: "a state's key", under: 512, past: 513, works: `done`, exit: 2, refusal: `1 to 512 bytes`, try: keepingState(`await state.set("k".repeat(%d), 1)`)},
	{name: "a state's depth", under: 1000, past: 1001, works: `^\{"result":null`, refusal: `invalid_arguments.*(1000 deep|not a valid JSON object)`,
		try: asking("state_set", func(n int) string { return `{"key":"k","value":` + nested("[", "", "]", n) + "}" })},
	{name: "max_state_size", under: miB - kiB, past: miB, over: 30 * miB, read: 64 * miB, works: `^\{"result":null`, refusal: `"limit".*max_state_size of 1MiB`,
		try: asking("state_set", func(n int) string { return `{"key":"k","value":"` + letters(n) + `"}` })},
	{name: "max_state_size in JavaScript", under: miB - kiB, past: miB, over: 30 * miB, read: 64 * miB, works: `done`, exit: 6, refusal: `max_state_size of 1MiB.*hint: `,
		try: keepingState(`await state.set("k", "a".repeat(%d))`)},
	{name: "a state over a lowered limit", under: 4 * miB, past: 4*miB + 1, over: 30 * miB, works: `done`, exit: 6, refusal: `max_state_size of 1MiB.*hint: `, try: func(u *user, n int) outcome {
		const store = `await state.set("k", {text: "a".repeat(%d)})`
		u.withEngine("[integrations.mine]\nmax_state_size = '5MiB'").write("home/skills/mine/index.js", operation(fmt.Sprintf(store, 4*miB)))
		if o := u.run("call", "mine", "op"); o.exit != 0 {
			u.Fatal(o.output)
		}
		return keepingState(store)(u, n)
	}},
	{name: "uses of the state", under: 20_000, past: 20_001, works: `done`, exit: 6, refusal: `20000 times.*max_calls.*hint: `,
		try: keepingState(`for (let i = 0; i < %d; i++) await state.get("k")`)},

	{name: "an archive's entries", under: 3999, past: 4000, works: installed, exit: 2, refusal: tooMuchPacked,
		try: unpacking(func(n int) (int, int) { return n, 0 })},
	{name: "an archive's size", under: 64*miB - kiB, over: 2 * giB, works: installed, exit: 2, refusal: tooMuchPacked,
		try: unpacking(func(n int) (int, int) { return 1, n })},
	{name: "a download's size", under: 64*miB - kiB, works: installed, exit: 6, refusal: `limit of 64MiB.*hint: `, try: downloading(func(n int) io.Reader {
		return io.MultiReader(smallModule(n), stream("\x00"+wasmtest.Uint(n+2)+"\x01a", "a", n, "")) // a custom section
	}, nil)},
	{name: "a download's redirects", under: 10, past: 11, works: installed, exit: 4, refusal: `more than 10 times.*hint: `,
		try: downloading(smallModule, func(_ *user, n int, w http.ResponseWriter, r *http.Request) bool { return !redirected(w, r, n) })},
	{name: "a download's silence", under: 25_000, beside: true, works: installed, exit: 4, refusal: `silent for 30s.*hint: `,
		try: downloading(smallModule, func(u *user, n int, _ http.ResponseWriter, _ *http.Request) bool { u.sleep(n); return true })},
	{name: "a download's time", under: 290, beside: true, works: installed, exit: 4, refusal: `took over 5m.*hint: `, try: downloading(nil, trickle)},
	{name: "a skill's other files", under: 2000, past: 2001, over: 50_000, works: installed, exit: 6, refusal: tooManyExtras, try: withExtras(func(u *user, n int) {
		for i := range n {
			u.write(fmt.Sprintf("mine/%d.txt", i), "")
		}
	})},
	{name: "the size of a skill's other files", under: 64 * miB, works: installed, exit: 6, refusal: tooManyExtras,
		try: withExtras(func(u *user, n int) { u.check(os.Truncate(u.path(u.write("mine/a.txt", "")), int64(n))) })},
}
