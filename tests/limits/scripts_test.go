//go:build limits && linux

package limits

import (
	"fmt"
	"os"
	"strings"
)

// withEngine installs the engine that "make limits" has fetched.
func (u *user) withEngine(config string) *user {
	const engine = "../interop/node_modules/quickjs-wasi/quickjs.wasm"
	wasm, err := os.ReadFile(engine)
	if err != nil {
		u.Fatalf("%v: run npm ci in tests/interop", err)
	}
	u.serve(server{}, "[scripts]\n"+config)
	if o := u.run("engine", "install", "--from", u.write("quickjs.wasm", string(wasm))); o.exit != 0 {
		u.Fatal(o.output)
	}
	return u
}

// script is a trial of code with n in it.
func script(format, config string) func(*user, int) outcome {
	return func(u *user, n int) outcome { return u.withEngine(config).run("run", "-e", fmt.Sprintf(format, n)) }
}

// typed is a trial of a script that only esbuild can read, with the code that grow returns after its return.
func typed(grow func(n int) string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		return u.withEngine("").run("run", u.write("a.js", `const done: string = "done"; if (done) return done; `+grow(n)))
	}
}

func nesting(open, inner, shut string) func(int) string {
	return func(n int) string { return nested(open, inner, shut, n) }
}

const recordedResult = `"result":{"content":[{"type":"text","text":"done"}]}}`

func recordingOf(exchanges string) string {
	return `{"format":"mcprt-recording","version":1,"servers":{"acme":{"tools":[{"name":"tool"}]}},"exchanges":[` + exchanges + "]}"
}

const untyped = `cannot be read as TypeScript.*hint: `

var scriptLimits = []limit{
	{name: "TypeScript size", under: 255 * kiB, works: `done`, exit: 6, refusal: `limit of 256KiB.*hint: `, read: 32 * miB, try: typed(nesting(" ", "", ""))},
	{name: "TypeScript brackets", under: 190, works: `done`, exit: 6, refusal: `200 deep.*hint: `, try: typed(nesting("(", "1", ")"))},
	{name: "TypeScript chain", under: 1900, works: `done`, exit: 6, refusal: `2000 tokens.*hint: `, try: typed(nesting("!", "1", ""))},
	{name: "TypeScript guesses", under: 10, works: `done`, exit: 6, refusal: untyped, try: typed(nesting("a?(b):c=>", "d", ""))},
	{name: "TypeScript type arguments", under: 900, works: `done`, exit: 6, refusal: untyped, try: typed(nesting("a<", "a", ""))},
	{name: "TypeScript names", under: 20_000, over: 120_000, works: `done`, exit: 6, refusal: `names and values.*hint: `, try: typed(nesting("a;", "", ""))},
	{name: "TypeScript enums", under: 8, works: `done`, exit: 6, refusal: `enums.*hint: `, try: typed(func(n int) string {
		members := `a0="ab"`
		for i := range n {
			members += fmt.Sprintf(",a%d=a%d+a%[2]d", i+1, i)
		}
		return "enum E{" + members + "}"
	})},
	{name: "script size", under: 32 * miB, works: `done`, exit: 6, refusal: `limit of 32MiB.*hint: `, try: func(u *user, n int) outcome {
		return u.withEngine("").run("run", u.padded("a.js", `return "done"`, n))
	}},
	{name: "script memory", under: 220, works: `done`, exit: 6, refusal: `256MiB.*hint: `,
		try: script(`const all = []; while (all.length < %d) all.push(new Uint8Array(1 << 20).fill(1)); return "done"`, "")},
	{name: "script max_output_size", under: 32*miB - kiB, over: 60 * miB, works: `^aaa`, exit: 6, refusal: `max_output_size.*hint: `, try: script(`return "a".repeat(%d)`, "")},
	{name: "script arguments", under: miB - kiB, over: 10 * miB, read: 32 * miB, works: `done`, exit: 6, refusal: `max_output_size.*hint: `,
		try: script(`return await acme.tool({a: "a".repeat(%d)})`, "max_output_size = '1MiB'")},
	// Each line counts for 64 bytes more than its text.
	{name: "script console", under: 60, past: 64, repeats: true, works: `^(15|60) printed.*done`, refusal: `^60 printed.*the rest of the console is dropped.*done`, try: func(u *user, n int) outcome {
		o := script(`for (let i = 0; i < %d; i++) console.log("~".padEnd(1023)); return "done"`, "max_output_size = '64KiB'")(u, n)
		o.output = fmt.Sprintf("%d printed, %s", strings.Count(o.output, "~"), o.output)
		return o
	}},
	{name: "calls after a script's failure", under: 1200, works: `"outcome":"ok"`, refusal: `"outcome":"(cancelled|outcome_unknown)"`, try: func(u *user, n int) outcome {
		u.withEngine("").serve(slowAt("tools/call")(n+500), "")
		o := u.run("run", "-e", `acme.tool(); await new Promise((go) => setTimeout(go, 500)); throw new Error("no")`)
		log := u.run("audit", "--json")
		o.exit, o.output = log.exit, log.output
		return o
	}},
	{name: "script max_calls", under: 1000, works: `done`, exit: 6, refusal: `max_calls.*hint: `,
		try: script(`for (let i = 0; i < %d; i++) await acme.tool(); return "done"`, "")},
	{name: "script compute_timeout", under: 600, works: `done`, exit: 6, refusal: `compute_timeout of 1s.*hint: `,
		try: script(`const end = Date.now() + %d; while (Date.now() < end); return "done"`, "compute_timeout = '1s'")},
	{name: "script run_timeout", under: 2000, works: `done`, exit: 6, refusal: `run_timeout of 3s.*hint: `,
		try: script(`await new Promise((go) => setTimeout(go, %d)); return "done"`, "run_timeout = '3s'")},
	{name: "a script's URL", under: 2*miB - kiB, over: 30 * miB, read: 64 * miB, works: `done`, exit: 1, refusal: `at most 2 MiB`,
		try: script(`new URL("https://a.example/" + "a".repeat(%d)); return "done"`, "")},
	{name: "a script's URL's host", under: 2000, works: `done`, exit: 1, refusal: `4 KiB`,
		try: script(`new URL("https://" + "é".repeat(%d) + "@a.example/"); return "done"`, "")},
	{name: "a recording's size", under: 256 * miB, over: 100 * giB, works: `done`, exit: 2, refusal: `limit of 1GiB.*hint: `, try: func(u *user, n int) outcome {
		u.serve(server{}, "")
		return u.run("call", "acme", "tool", "--replay", u.padded("a.json", recordingOf(`{"server":"acme","method":"call","name":"tool","arguments":{},`+recordedResult), n))
	}},
	// Only max_calls bounds these, so nothing is refused.
	{name: "recorded calls with a secret", under: 1000, over: 1000, works: `done`, refusal: `done`, try: func(u *user, n int) outcome {
		exchanges := numbered(`{"server":"acme","method":"call","name":"tool","arguments":{"key":"[REDACTED]","n":%d},`+recordedResult, n, ",")
		return u.withEngine("").run("run", "--replay", u.write("a.json", recordingOf(exchanges)),
			"-e", fmt.Sprintf(`for (let n = 0; n < %d; n++) await acme.tool({key: "k", n}); return "done"`, n))
	}},
	{name: "script recursion", under: 2500, works: `done`, exit: 6, refusal: `stack overflowed.*hint: `,
		try: script(`const down = (n) => n ? down(n - 1) + "" : "done"; return down(%d)`, "")},
}
