// Drives mcprt serve --code with the official TypeScript client, as the user and as a
// named client with fewer rights. testdata/gateway/code.txtar has their config.
//
// usage: code.mjs legacy|2026-07-28 URL
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [era, url] = process.argv.slice(2);
const clients = [];

// connect returns a function that calls a tool, and gives the text of its result.
async function connect(token) {
  const client = new Client(
    { name: "interop", version: "1" },
    { capabilities: { elicitation: { form: {} }, roots: {} }, versionNegotiation: { mode: era === "legacy" ? era : { pin: era } } },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada Lovelace" } }));
  client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///project" }] }));
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
  clients.push(client);
  assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["search", "run", "read_result"]);
  return async (name, args, options) => {
    const result = await client.callTool({ name, arguments: args }, options);
    return (result.isError ? "failed: " : "") + result.content.map((block) => block.text ?? `<${block.type} of ${block.data.length}>`).join("\n");
  };
}
const user = await connect(process.env.MCPRT_GATEWAY_TOKEN);
const ci = await connect(process.env.CI_TOKEN);
const run = (who, code, options) => who("run", { code }, options);

assert.match(await user("search", { query: "sum" }), /get.sum.*server of everything says.*\n> /s);
await assert.rejects(user("demo__list", {}), { code: -32602 });
assert.match(await ci("search", { query: "echo" }), /everything.echo/);
assert.match(await run(user, `console.log("adding"); return await everything["get-sum"]({a: 2, b: 3})`), /is 5.*console:\nadding/s);
assert.match(await run(user, `throw new Error("oops")`), /^failed: tool_error: .*oops/);
assert.match(await run(user, `return await everything["trigger-elicitation-request"]()`), /Ada Lovelace/);
assert.match(await run(user, `for (let i = 0; i < 15; i++) await everything.echo({message: "hi"}); return await everything["get-roots-list"]()`), /file:...project/);
assert.match(await run(user, `return help(everything)`), /server of everything says.*\n> /);
assert.match(await run(user, `const {content} = await everything["get-tiny-image"]({}, {raw: true}); return {shot: content[1]}`), /^{"shot":{.*attachment 1.*\n<image of \d{4}>$/);
assert.match(await run(user, `return (await demo.list_resources()).map((r) => r.uri)`), /demo:..meetings.m7/);
assert.match(await run(user, `return [await demo.read_resource("demo://meetings/m7"), await demo.read_resource({uri: "demo://meetings/m7"})]`), /Launch review.*Launch review/);
assert.match(await run(ci, `return await everything.read_resource("demo://resource/dynamic/text/1")`), /^failed: denied/);
let reports = 0;
await run(user, `await everything["trigger-long-running-operation"]({duration: 0.6, steps: 3})`, { onprogress: () => reports++ });
assert.ok(reports >= 2, `${reports} reports of progress`);

// The gateway's own --deny holds for everyone, and a client's entry for that client.
assert.match(await run(user, `await everything["get-env"]()`), /^failed: denied/);
assert.match(await run(user, `return await demo.get({id: "m7"})`), /Launch review/);
assert.equal(await run(ci, `return await everything.echo({message: "hi"})`), "Echo: hi");
assert.doesNotMatch(await ci("search", { query: "sum meeting" }), /get.sum|demo/);
assert.doesNotMatch(await run(ci, `return [help(), help(everything).split("The server of")[0], await everything.list_tools()]`), /get.sum|demo|^failed/);
for (const call of [`everything["get-sum"]({a: 2, b: 3})`, `everything["toggle-simulated-logging"]()`, `demo.get({id: "m7"})`]) {
  assert.match(await run(ci, `await ${call}`), /^failed: denied/);
}

const [, id] = (await run(ci, `return "a line\\n".repeat(20000)`)).match(/call read_result id=(\w+)\]$/);
assert.match(await ci("read_result", { id }), /a line\na line/);
assert.match(await user("read_result", { id }), /^failed: not_found/);
assert.equal(await run(ci, `await read_result("${id}") === "a line\\n".repeat(20000)`), "true");
assert.match(await run(user, `await read_result("${id}")`), /^failed: not_found/);
const [marker] = (await run(user, `console.log("rows"); Array.from({length: 9000}, (_, n) => ({id: 2n ** 60n + BigInt(n)}))`)).match(/\[Full MCP result.*$/);
assert.equal(await run(user, `(await read_result("${marker}")).at(-1).id`), "1152921504606855975");
assert.match(await run(user, `await read_result("../../token")`), /^failed: not_found/);

await Promise.all(clients.map((client) => client.close()));
console.log("all is well");
