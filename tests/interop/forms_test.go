//go:build interop

package interop

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
	"github.com/mcprt/mcprt/runtime"
)

func TestScriptsRunAsModelsWriteThem(t *testing.T) {
	s := newStage(t, runtime.Options{}, nil, "x")
	forms := []string{
		`async () => { return await CALL }`, `async () => CALL;`, `() => CALL`, `(async () => { return CALL })`, `async (): Promise<unknown> => { return CALL }`,
		`async function () { return CALL }`, `(async () => { return CALL })()`, `await (async function () { return CALL })();`,
		`async function main() { return CALL }`, "async function main() { return CALL }\nmain()", "async function main() { return CALL }\nawait main();",
		"async function main() { return CALL }\nmain().catch(console.error)", "main()\nasync function main() { return CALL }", "async function main() { return CALL }\nmain",
		"const main = async () => CALL", "'use strict';\nasync function go() { return CALL }", "const limit = 3\nconst ask = () => CALL\nasync function report(): Promise<{title: string}> { return ask() }",
		`export default async function () { return CALL }`, `export default async () => CALL`, `export default await CALL`, `export default async function go() { return CALL }`,
		"async function go() { return CALL }\nexport default go;", "async function go() { return CALL }\nexport { go as default }", "export async function main() { return CALL }",
		"export default async function main() { return CALL }\nawait main()", `module.exports = async () => CALL`, "export const r = await CALL\nr\nexport {}",
		`CALL`, `await CALL;`, "const r = await CALL\nr // it's done", "const {title} = await CALL;\n{ title }", "const r = await CALL;\n({...r})",
		"const r = await CALL\nif (!r) return null\nr", "try {\n await CALL\n} catch (e) {\n e.message\n}", "if (false) { 1 } else { await CALL }",
		"const r = await CALL; if (r) /[({'\"]/.test(''); r", "const r = await CALL\nPromise\n  .resolve(r)\n  .then((v) => v)",
		"```js\nreturn CALL\n```", "```typescript\nasync (): Promise<any> => CALL\n```\n", "```\nCALL```", "```js return CALL```", "~~~ts\nCALL\n~~~",
		"Here's the code:\n\n```javascript\nawait CALL\n```\nIt prints:\n```json\n{\"a\": 1}\n```",
		"`await CALL`", "\uFEFF`const r = await CALL; return r`\n", `exports.handler = async () => CALL`,
		`if (args.no) 1; else await CALL`, "if (!args.no) CALL\nelse CALL", "if (args.no) CALL; else if (args.no) { CALL } else if (true) if (false) 1; else CALL;",
		`const r: {title: string} = await CALL; return r`, "interface R { title: string }\ntype S = Array<R>\nconst r = (await CALL) as R\nr!",
		`enum K { A = "hi" }; return x.echo({title: K.A} satisfies object)`, `return await x.echo<{title: string}>({title: "hi"})`,
		`const [title] = new Set<string>(["hi"]); x.echo({title})`, "import type { R } from './r';\ndeclare const y: any;\nconst r: R = await CALL;\nr",
		"class A { constructor(private v: unknown) {} get() { return this.v } }\nnew A(await CALL).get()",
	}
	for _, form := range forms {
		expect(t, s.ToolSet(), strings.ReplaceAll(form, "CALL", `x.echo({title: "hi"})`), exactly(`{"title":"hi"}`))
	}
	if n := mcptest.Count(s.journal, "tools/call echo"); n != len(forms) {
		t.Errorf("%d scripts made %d calls", len(forms), n)
	}
}

func TestPlainScriptsKeepTheirMeaning(t *testing.T) {
	s := newStage(t, runtime.Options{}, nil, "x")
	expect(t, s.ToolSet(),
		`const a = 1, b = 2, c = 0; return [a < b > (c)]`, exactly("[true]"),
		"const text = `\n\\`\\`\\`js\n1\n\\`\\`\\`\n`; /*\n```js\n2\n```\n*/ return text.length", exactly("13"),
		`const r = await x.echo(); function unused() { x.delete_issue({id: "1"}) }`, exactly(""),
		`function main() { x.delete_issue({id: "1"}) } console.log("hi")`, exactly(""),
		`globalThis.f = () => x.delete_issue({id: "1"})`, exactly(""),
		`const module = {}; module.exports = () => x.delete_issue({id: "1"})`, exactly(""),
		"`await ${1} (one)`", exactly("await 1 (one)"),
		"`let it be`", exactly("let it be"),
		`if (args.no) x.delete_issue({id: "1"})`, exactly(""),
		`if (true) console.count(); else x.delete_issue({id: "1"})`, exactly(""),
		`const a = {}; a.a = a; a`, exactly(""),
		`new Promise(() => {})`, exactly(""),
		`[1].map(async () => 1)`, exactly(""),
		`setTimeout(() => x.routed(), 5); "later"`, exactly("later"),
		`setTimeout(() => {}, 1)`, exactly(""),
		`const all = []; for (const n of [1]) all.push(n)`, exactly(""),
		`const URL = 1, args = 2, crypto = 3; return URL + args + crypto`, exactly("6"),
		`help(x.echo); help(x.slow)`, `(?s)x\.echo.*x\.slow`,
		"return "+strings.Repeat("1+", 200_000)+"1", exactly("200001"),
	)
	if deleted, late := mcptest.Count(s.journal, "tools/call delete_issue"), mcptest.Count(s.journal, "tools/call routed"); deleted != 0 || late != 1 {
		t.Errorf("%d calls that no script made, and %d of 1 behind a timer", deleted, late)
	}
}

func TestErrorsInEveryFormGiveTheAuthorsLine(t *testing.T) {
	expect(t, newStage(t, runtime.Options{}, nil, "x").ToolSet(),
		"interface A {\n a: 1\n}\n\nconst a: any = null\na.b", `^tool_error: script:6: TypeError`,
		"type A = 1\nconst r = [1]\n  .map((n: A) => n)\n  .map((n) => n.a.b)", `^tool_error: script:4: TypeError`,
		"Run this:\n```ts\nlet a: 1\nawait x.absent()\n```", `^not_found: script:4: `,
		"```js\nasync () => {\n  throw new Error('no')\n}\n```", `^tool_error: script:3: Error: no`,
		"const a: number = 1\n\nconst b = ;", `^tool_error: script:3: SyntaxError`,
		"export default async () => {\n  1 +* 2\n}", `^tool_error: script:2: SyntaxError`,
		"const a: number = 1\nreturn “a”", `^tool_error: script:2: SyntaxError(?s:.*)curly quote`,
		"1\nnew URL('nope')", `^tool_error: script:2: TypeError: Invalid URL`,
		"1\nstructuredClone(() => 1)", `^tool_error: script:2: DataCloneError`,
		`await fetch("https://a.example")`, `type "rest"`,
		`require("fs")`, `remove the import`,
		"import { a } from 'a'\nlet b: 1", `^tool_error: script:1: (?s:.*)remove the import`,
		`async ({x}) => x.echo()`, `^tool_error: script:1: TypeError(?s:.*)x is a global, so remove it`,
		"async function main({ id, mcp }: any) {\n return mcp.x.echo() }", `mcp is a global`,
		`async ({id}) => id.length`, `of undefined\nno call had run \(may have run: false\) $`,
		`process.env.A`, `read values from args`,
		"let a: 1 = "+strings.Repeat("!", 5000)+"1", `^limit: script:1: .*cannot be read as TypeScript`,
	)
}

func TestAScriptReadsItsArguments(t *testing.T) {
	set := newStage(t, runtime.Options{}, nil).ToolSet()
	for _, source := range []string{"args.id", "async ({id}) => id"} {
		result, err := set.Run(t.Context(), runtime.Script{Source: source, Arguments: json.RawMessage(`{"id": 9007199254740993}`)})
		if err != nil || string(result.JSON) != "9007199254740993" {
			t.Errorf("%s: got %+v, %v", source, result, err)
		}
	}
	expect(t, set, "args", exactly("{}"))
}

func TestRandomnessAndSignals(t *testing.T) {
	set := newStage(t, runtime.Options{}, nil, "x").ToolSet()
	seen := map[string]bool{}
	for range 5 {
		seen[outcome(t, set, "crypto.randomUUID()")], seen[outcome(t, set, "crypto.getRandomValues(new Uint32Array(4)).join()")] = true, true
	}
	if len(seen) != 10 {
		t.Errorf("runs repeat one another: %v", seen)
	}
	expect(t, set,
		`crypto.randomUUID()`, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`,
		`AbortSignal.timeout(3600e3); setInterval(() => {}, 1); "done"`, exactly("done"),
		`await x.slow({ms: 300}, {signal: AbortSignal.timeout(1)}).catch((e) => e.name)`, exactly("TimeoutError"),
		`new URL("http://" + "@".repeat(1e6) + "a")`, `at most 4 KiB`,
		`new URL("data:," + "a".repeat(1e5)).href.length`, exactly("100006"),
	)
}

// webUses returns a line for each use of a web global.
const webUses = `
const lines = [];
const note = (label, use) => { try { lines.push(label + " " + JSON.stringify(use())) } catch (e) { lines.push(label + " throws " + e.name) } };
const parts = (u) => [u.href, u.origin, u.protocol, u.username, u.password, u.host, u.hostname, u.port, u.pathname, u.search, u.hash, [...u.searchParams]];
const urls = ["HTTPS://Us er:p@ss@EXAMPLE.example:443/a/../b/%2e/c d?x=1 2&y=é'#f g", "http://bücher.example/ü", "http://faß.example", "http://0x7f.1:80", "http://1.2.3.256",
	"http://[2001:DB8:0:0:0:0:0:1]:8080/", "http://[::ffff:1.2.3.4]", "http://a.example:65536", "http://a b.example", " \thttp://a.exa\nmple\\b\\..\\c ", "file:///C|/a/../../b",
	"file://localhost/a", "mailto:a@b.example?subject=x", "data:text/plain,a b", "blob:https://a.example/1", "git+ssh://git@Host.example:22/r.git", "x:/.//p", "http:a", "//b.example/p",
	"../x?", "?q=%zz%e2%82&&=&a==b+c", "#", "", "http://", "http://a.example/\ud800{}|\x00", "ws://%41.example:81", "http://😀.example", "http://a_b.example", "http://a.example?#", "/a/./b//c/.."];
for (const url of urls) for (const base of [undefined, "https://u:p@base.example/d/e?f#g", "", "about:blank"]) note(JSON.stringify([url, base]), () => parts(new URL(url, base)));
for (const start of ["https://u:p@a.example:8/p?q=1#h", "x://h/p", "mailto:a"]) {
	for (const [part, values] of Object.entries({protocol: ["http", "x:", "1"], username: ["é:@", ""], password: ["", "/"], host: ["b.example:443", "b.example:x", "", "[::1]:2/p"],
		hostname: ["B.example", "b:1"], port: ["", "443", "9x", "70000"], pathname: ["a b/../c?#", ""], search: ["", "?", "??a=#"], hash: ["", "#a b"], href: ["http://c.example?z=1", "bad"]})) {
		for (const value of values) note([start, part, value].join(), () => { const u = new URL(start); u.searchParams; u[part] = value; return parts(u) });
	}
}
note("live", () => { const u = new URL("https://a.example/?b=2&a=~%20&b=1#h"), p = u.searchParams, seen = [];
	for (const change of [() => p.append("é", "&*!"), () => p.sort(), () => p.set("b", 3), () => p.delete("a"), () => p.delete("b", "9"), () => p.append("?", ""), () => { for (const k of [...p.keys()]) p.delete(k) }]) { change(); seen.push(u.href, p.size) }
	return [seen, u, URL.canParse("a"), URL.parse("a", "x:/")] });
for (const from of ["??a=1", {a: [1, 2], b: undefined}, [["a", 1], ["a", "\ud800"]], [["a"]], new Map([["k", "v"]]), "%EF%BB%BFa=%ff%41"]) note("params", () => { const p = new URLSearchParams(from); return [String(p), [...p], p.get("a"), p.getAll("a"), p.has("a", "1")] });

for (const text of ["", "aé€😀", "\ud800x\udc00", "\0%41+"]) note("encode", () => [[...new TextEncoder().encode(text)], [0, 2, 5, 9].map((n) => new TextEncoder().encodeInto(text, new Uint8Array(n)))]);
let seed = 1;
const draw = (from) => from[(seed = seed * 48271 % 2147483647) % from.length];
for (let i = 0; i < 400; i++) {
	const label = draw(["utf-8", "utf-8", "UTF-16LE"]), options = draw([{}, {}, {fatal: true}, {ignoreBOM: true}]);
	const bytes = Uint8Array.from([0, 1, 2].flatMap(() => draw([[0x41], [0xef, 0xbb, 0xbf], [0xff, 0xfe], [0xc3], [0xa9], [0xe0, 0x80], [0xed, 0xa0, 0x80], [0xf0, 0x9f], [0x98, 0x80], [0xf4, 0x90], [0xc0], [0x3d, 0xd8], [0, 0xde], [0x25]])));
	note(JSON.stringify([label, options, [...bytes]]), () => escape(new TextDecoder(label, options).decode(bytes)));
	if (label === "utf-8") note("streamed " + bytes, () => { const d = new TextDecoder(label, options); return escape([...bytes].map((b) => d.decode(Uint8Array.of(b), {stream: true})).join("") + d.decode()) });
}
note("views", () => [new TextDecoder().decode(new DataView(Uint8Array.of(65, 66, 67).buffer, 1)), new TextDecoder("latin1").decode(Uint8Array.of(233).buffer), new TextDecoder().decode()]);
note("text", () => new TextDecoder().decode("a")); note("label", () => new TextDecoder("none"));
for (const text of ["QQ", "Q Q==", "Q", "é"]) note("atob", () => atob(text));
for (const text of ["é", "€"]) note("btoa", () => btoa(text));

note("clone", () => { const buffer = new ArrayBuffer(4), shared = {}, from = {date: new Date(5), re: /a/gi, map: new Map([[shared, shared]]), set: new Set([1]), sparse: [1, , 3], big: 1n, zero: -0, none: undefined,
	a: new Uint8Array(buffer, 1, 2), b: new DataView(buffer), error: new RangeError("m", {cause: shared}), own: new (class { x = 1; get y() { return 2 } })(), box: Object("s"), json: JSON.parse('{"__proto__": 1}')};
	from.self = from; const c = structuredClone(from), [[k, v]] = c.map;
	return [c.self === c, k === v, k !== shared, c.date, String(c.re), [...c.set], 1 in c.sparse, typeof c.big, Object.is(c.zero, -0), "none" in c, c.a.buffer === c.b.buffer, c.a.buffer !== buffer, c.a.byteOffset,
		c.error instanceof RangeError, c.error.message, c.error.cause === k, c.own, c.own.constructor.name, typeof c.box, Object.keys(c.json)] });
for (const value of [() => 1, Symbol(), {a: Promise.resolve()}, new WeakMap()]) note("unclonable", () => structuredClone(value));
note("transfer", () => { const b = new ArrayBuffer(2); return [structuredClone(b, {transfer: [b]}).byteLength, b.byteLength] });

for (const array of [new Float32Array(1), new Uint8Array(65537), new BigInt64Array(1)]) note("random", () => crypto.getRandomValues(array) === array);
for (const name of ["SHA-1", "sha-256", {name: "SHA-512"}, "MD5"]) lines.push(await crypto.subtle.digest(name, new TextEncoder().encode("é")).then((sum) => new Uint8Array(sum).join(), (e) => e.name));

note("abort", () => { const c = new AbortController(), any = AbortSignal.any([c.signal]), seen = [];
	c.signal.addEventListener("abort", (e) => seen.push(e.type), {once: true}); c.signal.onabort = () => seen.push("on"); c.abort(); c.abort("again");
	return [seen, c.signal.aborted, c.signal.reason.name, any.reason === c.signal.reason, AbortSignal.abort(1).reason] });
note("thrown", () => AbortSignal.abort().throwIfAborted());
lines.push(await new Promise((done) => { const seen = [], id = setInterval((x) => { if (seen.push(x) === 4) clearInterval(id), done(seen.join()) }, 1, "t"); queueMicrotask(() => seen.push("m")) }));
return lines.join("\n");
`

func TestWebGlobalsGiveWhatNodeGives(t *testing.T) {
	output, err := exec.Command("node", "-e", "(async () => {"+webUses+"})().then(console.log)").Output()
	check(t, err)
	want := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	got := strings.Split(outcome(t, newStage(t, runtime.Options{}, nil).ToolSet(), webUses), "\n")
	if len(got) != len(want) {
		t.Fatalf("got %d lines, want %d: %.500s", len(got), len(want), got)
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("\n got %s\nwant %s", got[i], want[i])
		}
	}
}
