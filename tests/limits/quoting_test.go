//go:build limits && linux

package limits

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

// longestRun returns the length of the longest run of tildes in text.
func longestRun(text string) (longest int) {
	for _, run := range regexp.MustCompile(`~+`).FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	return longest
}

// quoting is a trial that sends n tildes somewhere. It says how many of them its output has in a row.
func quoting(try func(u *user, tildes string) outcome) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		o := try(u, strings.Repeat("~", n))
		kept := longestRun(o.output)
		o.exit, o.output = 0, fmt.Sprintf("whole: %t, %d kept, status %d\n%s", kept == n, kept, o.exit, o.output)
		return o
	}
}

// linking is a trial of a member of a block that becomes metadata.
func linking(members string) func(*user, int) outcome {
	return quoting(func(u *user, tildes string) outcome {
		u.serve(returning(`{"content":[{`, fmt.Sprintf(members, tildes), `}]}`)(1), "")
		return u.run("call", "acme", "tool", "--render")
	})
}

const whole = `^whole: true`

// Text past these is cut or wrapped.
var quotingLimits = []limit{
	{name: "a block's uri", under: 2048, works: whole, refusal: `^whole: false, 204\d kept`, try: linking(`"type":"resource_link","uri":%q`)},
	{name: "a block's name", under: 256, works: whole, refusal: `^whole: false, 25\d kept`, try: linking(`"type":"resource_link","name":%q`)},
	{name: "a block's mimeType", under: 128, works: whole, refusal: `^whole: false, 12\d kept`, try: linking(`"type":"resource_link","mimeType":%q`)},
	{name: "a saved line", under: 4096, works: whole, refusal: `^whole: false, 4096 kept`, try: quoting(func(u *user, tildes string) outcome {
		u.serve(returning(`{"content":[{"type":"text","text":"`, tildes, `"}]}`)(1), saving+"max_text_chars = 500")
		o := u.run("call", "acme", "tool", "--render")
		files, err := filepath.Glob(u.path("home/saved/*.txt"))
		if u.check(err); len(files) != 1 {
			u.Fatalf("%d files were saved: %s", len(files), o.output)
		}
		text, err := os.ReadFile(files[0])
		u.check(err)
		o.output = string(text)
		return o
	})},
	// A guest cannot ask for a longer one than this.
	{name: "a tool's name in the audit log", under: 256, over: 1024, works: whole, refusal: `^whole: false, 25\d kept`, try: quoting(func(u *user, tildes string) outcome {
		u.serve(server{tools: `{"name":"` + tildes + `"}`}, "")
		o := u.run("call", "acme", tildes)
		log, err := os.ReadFile(u.path("home/audit.jsonl"))
		u.check(err)
		o.output += string(log)
		return o
	})},
	{name: "an error before a trap", under: 1000, works: whole + `.*status 6`, refusal: `^whole: false, (99\d|1000) kept, status 6`, try: quoting(func(u *user, tildes string) outcome {
		const trap = "\x00"
		message := `{"message":"` + tildes + `"}`
		return running(func(int) wasmtest.Module {
			return operating("output_error", message, span(len(manifest), len(message))+callHost+trap)
		}, "")(u, 0)
	})},
	{name: "a tool's name for a model", under: 64 - len("acme__"), works: `"acme__a+"`, refusal: `"acme__a{40}[a-z0-9_-]{18}"`,
		try: through(func(n int) http.Handler { return server{tools: `{"name":"` + letters(n) + `"}`} }, "", func(g gateway, _ int) string { return g.list() })},
}
