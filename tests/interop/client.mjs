// Drives a gateway in front of server-everything with the official TypeScript client:
// the first major version for the era with sessions, and the second for 2026-07-28.
//
// usage: client.mjs old|new [URL]
import assert from "node:assert/strict";
import fs from "node:fs";

const [era, url] = process.argv.slice(2);
const load = async (...modules) => Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));
const sdk = await (era === "old"
  ? load(...["client/index", "client/stdio", "client/streamableHttp", "types"].map((name) => `@modelcontextprotocol/sdk/${name}.js`))
  : load("@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"));

let onChanged;
const changed = new Promise((resolve) => (onChanged = (error, tools) => tools?.some((t) => t.name === "demo__get") && resolve()));
const client = new sdk.Client(
  { name: "interop", version: "1" },
  {
    capabilities: { elicitation: { form: {} } },
    listChanged: { tools: { onChanged } },
    versionNegotiation: { mode: { pin: "2026-07-28" } },
  },
);
client.setRequestHandler(sdk.ElicitRequestSchema ?? "elicitation/create", () => ({ action: "accept", content: { name: "Ada Lovelace" } }));
await client.connect(
  url
    ? new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${process.env.MCPRT_GATEWAY_TOKEN}` } } })
    : new sdk.StdioClientTransport({ command: "mcprt", args: ["serve"], env: process.env }),
);
const call = (name, args = {}, options) =>
  era === "old" ? client.callTool({ name, arguments: args }, undefined, options) : client.callTool({ name, arguments: args }, options);
const textOf = (result) => result.content.map((block) => block.text ?? "").join("\n");

// The client checks the list, and each result, against its own schemas.
const { tools } = await client.listTools();
const echo = tools.find((tool) => tool.name === "everything__echo");
assert.equal(echo.title, "Echo Tool");
assert.equal(textOf(await call(echo.name, { message: "héllo" })), "Echo: héllo");
assert.equal(tools.find((tool) => tool.name === "files__read_text_file").annotations.readOnlyHint, true);
assert.equal(typeof (await call("everything__get-structured-content", { location: "Chicago" })).structuredContent.temperature, "number");
assert.ok((await call("everything__get-tiny-image")).content.some((block) => block.type === "image" && block.data.length > 100));
assert.ok((await call("everything__get-resource-links", { count: 2 })).content.some((block) => block.type === "resource_link"));
assert.ok((await call("everything__get-resource-reference", { resourceType: "Blob" })).content.some((block) => block.resource?.blob));
assert.match(textOf(await call("everything__simulate-research-query", { topic: "tides" })), /Research Report: tides/);
assert.match((await client.readResource({ uri: (await client.listResources()).resources[0].uri })).contents[0].text, /^# /);
assert.match((await client.getPrompt({ name: "everything__args-prompt", arguments: { city: "Oslo" } })).messages[0].content.text, /Oslo/);
assert.equal((await call("everything__get-sum", { a: "one" })).isError, true);
await assert.rejects(call("everything__absent"), { code: -32602 });

let reports = 0;
await call("everything__trigger-long-running-operation", { duration: 0.6, steps: 3 }, { onprogress: () => reports++ });
assert.ok(reports >= 2, `${reports} reports of progress`);
assert.match(textOf(await call("everything__trigger-elicitation-request")), /Ada Lovelace/);

// This tool has an outputSchema, which its shortened result does not fit.
const lines = Array.from({ length: 9000 }, (_, i) => `line ${i} of a long file`);
fs.writeFileSync("long.txt", lines.join("\n"));
const shortened = await call("files__read_text_file", { path: fs.realpathSync("long.txt") });
assert.equal(shortened.isError, false);
const [, id] = textOf(shortened).match(/call read_result id=(\w+)\]$/);
let whole = "";
for (let offset = 0; !Number.isNaN(offset); ) {
  const [page, next] = textOf(await call("read_result", { id, offset })).split(/\n\[More at offset=(\d+) of \d+\]$/);
  [whole, offset] = [whole + page, Number(next)];
}
assert.deepEqual(whole.match(/line \d+ of a long file/g), lines);

const config = `${process.env.MCPRT_HOME}/config.toml`;
const before = fs.readFileSync(config);
fs.appendFileSync(config, "[servers.demo]\n");
await changed;
await client.close();
fs.writeFileSync(config, before);
console.log("all is well");
