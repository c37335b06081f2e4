//go:build limits && linux

package limits

import (
	"os"
	"strings"

	"github.com/mcprt/mcprt/internal/testbed/wasmtest"
)

// Instructions.
const (
	callOutput   = "\x10\x00\x1A"
	callHost     = "\x10\x01\x1A"
	loadAndStore = "\x28\x00\x00\x36\x00\x00"
	localGet     = "\x20\x00"
)

// manifest is the answer to every request. It gives the operation op.
const manifest = `{"operations":[{"name":"op"}]}`

func span(start, size int) string { return wasmtest.I32(int32(start)) + wasmtest.I32(int32(size)) }

// answering is a guest with one answer to every request.
func answering(answer string) wasmtest.Module {
	return wasmtest.Module{
		Imports: []wasmtest.Import{{Module: "mcprt.v1", Name: "output_json", Type: wasmtest.PairToI32}},
		Funcs:   []wasmtest.Func{{Export: "handle", Type: wasmtest.FromI32, Code: span(0, len(answer)) + callOutput}},
		Pages:   uint32(1 + len(answer)>>16), Data: answer,
	}
}

// operating is a guest whose operation runs code, which may call one host function, and has data after the manifest.
func operating(function, data, code string) wasmtest.Module {
	const describe = len(`{"type":"describe","integration":"acme"}`)
	m := answering(manifest + data)
	m.Imports = append(m.Imports, wasmtest.Import{Module: "mcprt.v1", Name: function, Type: wasmtest.PairToI32})
	// If the request is longer than that to describe itself.
	m.Funcs[0].Code = span(0, len(manifest)) + callOutput + localGet + wasmtest.I32(int32(describe)) + "\x4B\x04\x40" + code + "\x0B"
	return m
}

// repeating runs code n times, and counts in the function's parameter.
func repeating(n int, code string) string {
	return wasmtest.I32(int32(n)) + "\x21\x00\x03\x40" + code + localGet + wasmtest.I32(1) + "\x6B\x22\x00\x0D\x00\x0B"
}

// growing adds n bytes of memory, and traps if it cannot.
func growing(n int) string {
	return wasmtest.I32(int32(n>>16)) + "\x40\x00" + wasmtest.I32(-1) + "\x46\x04\x40\x00\x0B"
}

// requesting sends a request, after as many others like it, and answers with its reply.
func requesting(function, request string, others int) wasmtest.Module {
	send, before := span(len(manifest), len(request)), ""
	if others > 0 {
		before = repeating(others, send+callHost)
	}
	m := operating(function, request, before+send+"\x10\x01\x21\x00"+wasmtest.I32(0)+"\x10\x02"+wasmtest.I32(0)+localGet+callOutput)
	m.Imports = append(m.Imports, wasmtest.Import{Module: "mcprt.v1", Name: "read_message", Type: wasmtest.FromI32})
	return m
}

// running is a trial of the operation of the guest that n gives, under more lines of its entry.
func running(guest func(n int) wasmtest.Module, entry string) func(*user, int) outcome {
	return func(u *user, n int) outcome {
		u.serve(server{}, "[integrations.acme]\n"+entry)
		u.write("home/skills/acme.wasm", string(guest(n).Bytes()))
		return u.run("call", "acme", "op")
	}
}

// having is a trial of a guest with n of something.
func having(add func(m *wasmtest.Module, n int)) func(*user, int) outcome {
	return running(func(n int) wasmtest.Module {
		m := answering(manifest)
		add(&m, n)
		return m
	}, "")
}

// section gives a guest one with n copies of an item.
func section(id byte, item string) func(*user, int) outcome {
	return having(func(m *wasmtest.Module, n int) {
		m.Sections = map[byte]string{id: wasmtest.Uint(n) + strings.Repeat(item, n)}
	})
}

func described(rest func(n int) string) func(*user, int) outcome {
	return running(func(n int) wasmtest.Module { return answering(strings.TrimSuffix(manifest, "}") + "," + rest(n) + "}") }, "")
}

func asking(function string, request func(n int) string) func(*user, int) outcome {
	return running(func(n int) wasmtest.Module { return requesting(function, request(n), 0) }, "")
}

// imported is an entry of the import section.
const imported = "\x08mcprt.v1\x0Boutput_json\x00\x00"

// declaring is a guest with more types, and more functions of so many instructions that do nothing.
func declaring(types, functions, idle int) wasmtest.Module {
	handle := "\x00" + span(0, len(manifest)) + callOutput + "\x0B"
	body := "\x00" + strings.Repeat("\x01", idle) + "\x0B"
	return wasmtest.Module{Pages: 1, Data: manifest, Exports: []string{"\x06handle\x00\x01"}, Sections: map[byte]string{
		1:  wasmtest.Uint(2+types) + wasmtest.PairToI32 + wasmtest.FromI32 + strings.Repeat(wasmtest.Void, types),
		2:  wasmtest.List(imported),
		3:  wasmtest.Uint(1+functions) + strings.Repeat("\x01", 1+functions),
		10: wasmtest.Uint(1+functions) + wasmtest.Uint(len(handle)) + handle + strings.Repeat(wasmtest.Uint(len(body))+body, functions),
	}}
}

const answered = `^\{"operations"`

var guestLimits = []limit{
	{name: "max_module_size", under: 64 * miB, works: answered, exit: 6, refusal: `max_module_size of 64MiB.*hint: `, try: func(u *user, n int) outcome {
		module := string(answering(manifest).Bytes()) + "\x00" // a custom section, with no name and then zeros
		size := min(n, 64*miB) - len(module) - 4
		u.check(os.Truncate(u.path(u.write("home/skills/acme.wasm", module+wasmtest.Uint(size))), int64(n)))
		return u.run("call", "acme", "op")
	}},
	{name: "memory", under: 255 * miB, over: 4000 * miB, works: answered, exit: 6, refusal: `memory limit of 256MiB.*hint: `,
		try: running(func(n int) wasmtest.Module {
			return operating("log", "", growing(n)+span(miB, 0)+wasmtest.I32(int32(min(n, giB)-miB))+"\xFC\x0B\x00")
		}, "")},
	{name: "max_output_size", under: 32 * miB, over: 255 * miB, read: 128 * miB, works: `^\x00`, exit: 6, refusal: `max_output_size of 32MiB.*hint: `,
		try: running(func(n int) wasmtest.Module { return operating("output_text", "", growing(n)+span(kiB, n)+callHost) }, "")},
	{name: "run_timeout", under: 2000, works: answered, exit: 6, refusal: `run_timeout of 3s.*hint: `, try: running(func(n int) wasmtest.Module {
		const request = `{"ids":[],"timeout_ms":100}`
		return operating("wait", request, repeating(n/100, span(len(manifest), len(request))+callHost))
	}, "run_timeout = '3s'")},
	{name: "compute_timeout", under: 1e7, over: 2e9, works: answered, exit: 6, refusal: `compute_timeout of 500ms.*hint: `,
		try: running(func(n int) wasmtest.Module {
			return operating("log", "", repeating(n, strings.Repeat(span(kiB, 2*kiB)+loadAndStore, 8)))
		}, "compute_timeout = '500ms'")},

	{name: "tables", under: 16, works: answered, exit: 6, refusal: `more than 16 tables.*hint: `, try: section(4, "\x70\x00\x01")},
	{name: "table entries", under: 250_000, works: answered, exit: 6, refusal: `more than 250000 entries.*hint: `,
		try: having(func(m *wasmtest.Module, n int) { m.Sections = map[byte]string{4: "\x01\x70\x00" + wasmtest.Uint(n)} })},
	{name: "element entries", under: 250_000, read: 32 * miB, works: answered, exit: 6, refusal: `more than 250000 entries.*hint: `,
		try: having(func(m *wasmtest.Module, n int) {
			m.Sections = map[byte]string{9: "\x01\x01\x00" + wasmtest.Uint(n) + strings.Repeat("\x01", n)}
		})},
	{name: "segments", under: 100_000, read: 32 * miB, works: answered, exit: 6, refusal: `more than 100000 .*hint: `, try: section(9, "\x01\x00\x00")},
	{name: "globals", under: 2000, works: answered, exit: 6, refusal: `more than 2000 globals.*hint: `, try: section(6, "\x7F\x01\x41\x00\x0B")},
	{name: "types", under: 9998, works: answered, exit: 6, refusal: `more than 10000 types.*hint: `,
		try: running(func(n int) wasmtest.Module { return declaring(n, 0, 0) }, "")},
	{name: "functions", under: 249_990, over: 5e6, read: 64 * miB, works: answered, exit: 6, refusal: `more than 250000 functions.*hint: `,
		try: running(func(n int) wasmtest.Module { return declaring(0, n, 8) }, "")},
	{name: "the compiler's work", under: 1000, over: 9998, works: answered, exit: 6, refusal: `too costly to compile.*hint: `,
		try: running(func(n int) wasmtest.Module { return declaring(n, 4*n, 0) }, "")},
	{name: "exports", under: 9990, read: 16 * miB, works: answered, exit: 6, refusal: `more than 10000 exports.*hint: `, try: having(func(m *wasmtest.Module, n int) {
		m.Exports = strings.Split(numbered("\x07%07d\x00\x01", n, " "), " ")
	})},
	{name: "imports", under: 1000, past: 1001, works: answered, exit: 6, refusal: `more than 1000 imports.*hint: `, try: running(func(n int) wasmtest.Module {
		m := declaring(0, 0, 0) // whose imports share a type, or the limit on those would come first
		m.Sections[2], m.Exports = wasmtest.Uint(n)+strings.Repeat(imported, n), []string{"\x06handle\x00" + wasmtest.Uint(n)}
		return m
	}, "")},
	{name: "an export's name", under: 1024, works: answered, exit: 6, refusal: `1024.*hint: `, try: having(func(m *wasmtest.Module, n int) {
		m.Exports = []string{wasmtest.Uint(n) + letters(n) + "\x00\x01"}
	})},
	{name: "parameters", under: 1000, works: answered, exit: 6, refusal: `more than 1000 parameters.*hint: `, try: having(func(m *wasmtest.Module, n int) {
		m.Funcs = append(m.Funcs, wasmtest.Func{Type: "\x60" + wasmtest.Uint(n) + strings.Repeat("\x7F", n) + "\x00"})
	})},
	{name: "results", under: 1000, works: answered, exit: 6, refusal: `more than 1000 parameters or results.*hint: `, try: having(func(m *wasmtest.Module, n int) {
		m.Funcs = append(m.Funcs, wasmtest.Func{Type: "\x60\x00" + wasmtest.Uint(n) + strings.Repeat("\x7F", n), Code: "\x00"})
	})},
	{name: "locals", under: 49_999, works: answered, exit: 6, refusal: `more than 50000 locals.*hint: `,
		try: having(func(m *wasmtest.Module, n int) { m.Funcs[0].Locals = n })},

	{name: "manifest size", under: miB - kiB, over: 30 * miB, read: 128 * miB, works: answered, exit: 6, refusal: `(1 ?MiB|max_output_size).*hint: `,
		try: described(func(n int) string { return `"description":"` + letters(n) + `"` })},
	{name: "an operation's name", under: 128, past: 129, works: answered, exit: 6, refusal: `128.*hint: `, try: func(u *user, n int) outcome {
		u.write("home/skills/acme.wasm", string(answering(`{"operations":[{"name":"`+letters(n)+`"}]}`).Bytes()))
		return u.run("call", "acme", letters(n))
	}},
	{name: "manifest patterns", under: 256, works: answered, exit: 6, refusal: `256.*hint: `,
		try: described(func(n int) string { return `"hides":[` + numbered(`"p%d"`, n, ",") + "]" })},
	{name: "manifest pattern size", under: 8 * kiB, works: answered, exit: 6, refusal: `(8 ?KiB|8192).*hint: `,
		try: described(func(n int) string { return `"hides":["` + letters(n) + `"]` })},

	{name: "depth of typed arguments", under: 100, past: 101, over: 990, works: `done`, exit: 2, refusal: `nested more than 100 deep`, try: func(u *user, n int) outcome {
		u.check(wasmtest.BuildGuest("./testdata/nesting", u.path("home/skills/acme.wasm")))
		u.run("call", "acme", "op", "v:=[]") // compiles it, which the trial should not pay for
		return u.run("call", "acme", "op", "--no-validate", "v:="+nested("[", "", "]", n))
	}},

	// The guest is told of these, and goes on.
	{name: "max_calls", under: 1000, past: 1001, repeats: true, works: `done`, refusal: `"limit".*max_calls of 1000`,
		try: running(func(n int) wasmtest.Module { return requesting("call_tool", `{"tool":"tool"}`, n-1) }, "")},
	{name: "a guest's max_concurrent_calls", under: 16, past: 17, over: 1000, works: `^\{"result":\d+`, refusal: `"capacity".*max_concurrent_calls`,
		try: running(func(n int) wasmtest.Module { return requesting("start", `{"tool":"tool"}`, n-1) }, "")},
	{name: "a request's name", under: 1024, works: `not_found`, refusal: `invalid_arguments.*65536 bytes`,
		try: asking("call_tool", func(n int) string { return `{"tool":"` + letters(n) + `"}` })},
	{name: "a request's URI", under: 8 * kiB, works: `"contents"`, refusal: `invalid_arguments.*65536 bytes`,
		try: asking("read_resource", func(n int) string { return `{"uri":"a:` + letters(n-2) + `"}` })},
	{name: "a request's member", under: 64*kiB - 2, read: 32 * miB, works: `^\{"result":null`, refusal: `invalid_arguments.*65536 bytes`,
		try: asking("wait", func(n int) string { return `{"timeout_ms":1,"ids":[` + strings.Repeat(" ", n) + "]}" })},
	{name: "a request's members", under: 31, works: `done`, refusal: `invalid_arguments.*more than 32`,
		try: asking("call_tool", func(n int) string { return `{"tool":"tool",` + numbered(`"k%d":1`, n, ",") + "}" })},
}
