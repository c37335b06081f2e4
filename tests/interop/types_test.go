//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/testbed/mcptest"
)

// oddSchemas has names and texts that could break a declaration, or add to it.
const oddSchemas = `[
{"name":"new","description":"@ts-expect-error","inputSchema":{"type":"object"}},
{"name":"then","inputSchema":{"type":"object"}},
{"name":"constructor","inputSchema":{"type":"object"}},
{"name":"__proto__","inputSchema":{"type":"object"}},
{"name":"read_resource","inputSchema":{"type":"object","properties":{"page":{"type":"integer"}}}},
{"name":"a\"b\u2028c\u202e","description":"*/ }}} declare const injected: 1; /*\n/// <reference path=\"x\" />\n@ts-ignore","inputSchema":{"type":"object","properties":{
  "*/":{"type":"string","description":"@ts-expect-error */ x","default":"*/"},"a b":{"enum":["\"; x","\n",1e3,null,-1,{}]},"":{"const":"\\"},"new":{"type":"string"},"new":{"type":"number"}}}},
{"name":"tree","inputSchema":{"type":"object","$defs":{"n":{"type":"object","properties":{"children":{"type":"array","items":{"$ref":"#/$defs/n"}}}}},
  "properties":{"root":{"$ref":"#/$defs/n"},"pair":{"type":"array","prefixItems":[{"type":"string"}],"items":{"type":"number"}},"code":{"enum":[MANY]}},"additionalProperties":true},
  "outputSchema":{"type":"object","required":["data"],"properties":{"data":{},"count":{"type":["integer","null"]}}}}
]`

// uses compiles only if each line after a directive is an error, and no other line is.
const uses = `
const graph = await memory.read_graph();
const names: string[] = graph.entities.map((entity) => entity.name);
// @ts-expect-error
graph.entitys;
await browser.browser_navigate({ url: "about:blank" });
await browser.browser_take_screenshot();
// @ts-expect-error
await browser.browser_navigate({});
// @ts-expect-error
await browser.browser_navigat({ url: "" });
// @ts-expect-error
await browser.browser_click({ target: "a", button: "fourth" });
const whole = await everything["get-sum"]({ a: 1, b: 2 }, { raw: true });
whole.content[0].type.length;
(await files.read_text_file({ path: "a" })).content.length;
const { status, body, next } = await billing.get({ path: "/invoices", query: { page: 2 } });
status.toFixed(), body[0].id, next?.length;
// @ts-expect-error
await billing.get({ path: "/invoices", body: {} });

const odd = mcp["odd-one"];
await odd.new(), odd.constructor(), odd.read_resource({ page: 1 }), odd.call_tool("then"), mcp.class.echo({ id: 1 });
(await odd.tree({ root: { children: [{ children: [] }] }, pair: ["a", 1], code: "code-19999", other: 1 })).data.anything;
// @ts-expect-error
injected;

try {
  await demo.get({ id: args.id });
} catch (e) {
  if (e instanceof McpToolError && !e.mayHaveRun) console.log(e.kind, e.result?.content, help(demo.get));
}
const url: URL = new URL("/a?p=2", "https://a.example");
url.searchParams.get("p")?.length, structuredClone(names)[0].length, crypto.randomUUID().length, atob(btoa("a")).length;
new TextDecoder().decode(new TextEncoder().encode("a")).length, clearTimeout(setTimeout(() => {}, performance.now()));
AbortSignal.any([new AbortController().signal]).aborted, (await crypto.subtle.digest("SHA-256", new Uint8Array())).byteLength;

const define: Mcprt.Define = (skill) => skill;
export const plain = { operations: { a: { run: async (args, { state }) => state.get(args.key) } } } satisfies Mcprt.Skill;
export default define({
  settings: { team: { type: "string", default: "core" } },
  operations: {
    none: { run: (_, { settings }) => settings.team.length },
    stale: {
      input: { type: "object", properties: { days: { type: "integer" }, tags: { type: "array", items: { enum: ["a", "b"] } } }, required: ["days"] },
      async run({ days, tags }, { settings, state }) {
        const first: "a" | "b" | undefined = tags?.[0];
        // @ts-expect-error
        days.length;
        // @ts-expect-error
        tags.length;
        // @ts-expect-error
        settings.teem;
        await state.set("runs", ((await state.get("runs")) ?? 0) + 1);
        (await state.update<number>("runs", (runs = 0) => runs + 1)).toFixed();
        return [days.toFixed(), first];
      },
    },
  },
});
`

func TestDeclarations(t *testing.T) {
	t.Parallel()
	var codes []string
	for i := range 20_000 {
		codes = append(codes, fmt.Sprintf(`"code-%d"`, i))
	}
	extra := filepath.Join(t.TempDir(), "extra.json")
	if err := os.WriteFile(extra, json.RawMessage(strings.Replace(oddSchemas, "MANY", strings.Join(codes, ","), 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	odd := httptest.NewServer(mcptest.Handler(mcptest.Options{"extra=" + extra}))
	t.Cleanup(odd.Close) // after the daemon, which listens to it, has been stopped
	config := fmt.Sprintf(`[servers]
browser = { command = "playwright-mcp" }
memory = { command = "mcp-server-memory" }
everything = { command = "mcp-server-everything" }
files = { command = "mcp-server-filesystem", args = ["${HOME}"] }
billing = { url = %q, allow_insecure_http = true, type = "rest" }
`, odd.URL)
	for _, name := range []string{"odd-one", "class", "args", "crypto", "read_result", "console", "type"} {
		config += fmt.Sprintf("%s = { url = %q, allow_insecure_http = true }\n", name, odd.URL)
	}

	a := newAuthor(t, "")
	a.run("cd $MCPRT_HOME && mcprt new overdue --ts && tsc -p overdue && oxlint --deny-warnings overdue/overdue.ts")
	a.run("cd $MCPRT_HOME && mcprt install overdue && mcprt call overdue hello name=Ada", `Hello, Ada!\n\z`)
	a.write("config.toml", config)
	a.write("overdue/uses.ts", uses)
	a.run("cd $MCPRT_HOME/overdue && mcprt types -o mcprt.d.ts && tsc -p .")
	a.run("cd $MCPRT_HOME/overdue && tsc -p . --lib esnext,dom") // as in a project that has no tsconfig.json of ours
}
