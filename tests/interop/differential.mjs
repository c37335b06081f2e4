// Does all that three real servers offer with the official TypeScript client, once directly and once
// through a gateway, and demands the same answers. The function comparable states the differences.
//
// usage: differential.mjs stdio|http BROWSER
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [over, browser] = process.argv.slice(2);
const work = path.join(fs.realpathSync("."), "work");
const servers = {
  everything: ["mcp-server-everything", "stdio"],
  files: ["mcp-server-filesystem"],
  browser: ["playwright-mcp", "--headless", "--isolated", "--no-sandbox", "--executable-path", browser],
};

// The stated differences, beside the integration's name before a tool's or a prompt's.
function comparable(step, value) {
  if (step.endsWith("tools/list")) {
    // A shortened result would not fit an outputSchema, and a task is a plain call.
    return value.map(({ outputSchema, execution, ...tool }) => tool);
  }
  if (step.includes("get-env")) return value.isError ?? false; // a server inherits only some variables
  if (value?.content) {
    const { "io.modelcontextprotocol/related-task": task, ...meta } = value._meta ?? {};
    value = { ...value, _meta: meta, isError: value.isError ?? false }; // isError is always there
  }
  // A protocol error in a tool call is a result that a model can read, and any other error has other words.
  if (step.includes("(fails)")) return value.error !== undefined || value.isError;
  // What differs between any two runs.
  return JSON.parse(JSON.stringify(value ?? null)
    .replace(/\d{4}-\d\d-\d\dT[\d:.-]+Z|\d+:\d\d:\d\d(.[AP]M)?|\[ *\d+ms\]|\b\d+ms\b/g, "TIME")
    .replace(/"blob":"UmVzb3VyY2U[^"]*"/g, '"blob":"a text with the time"'));
}

const page = `<title>Form</title><script>console.warn("careful"); fetch("/data")</script>
<input id="name"><select id="size"><option>S</option><option>L</option></select><input id="file" type="file">
<button id="ask" onclick="this.textContent = confirm('Sure?')">Ask</button><p id="from" draggable="true">From</p>
<p id="to" ondragover="event.preventDefault()" ondrop="event.preventDefault(); this.textContent = 'Dropped'">To</p>`;
const site = http.createServer((req, res) => {
  res.sendDate = false;
  res.writeHead(200, { "Content-Type": "text/html" }).end(req.url === "/data" ? "data" : page);
}).listen(0, "127.0.0.1");
await once(site, "listening");
const url = `http://127.0.0.1:${site.address().port}/`;

const jobs = {
  async everything({ client, call, step, prefix, updates }) {
    await call("echo", { message: "héllo \u2028 😀" });
    await call("get-annotated-message", { messageType: "error", includeImage: true });
    await call("get-env");
    for (const resourceType of ["Text", "Blob"]) await call("get-resource-reference", { resourceType });
    await call("get-structured-content", { location: "Chicago" });
    await call("get-sum", { a: 0.1, b: 2 });
    await call("get-sum", { a: "one" }, "(fails)");
    await call("get-tiny-image");
    await call("get-roots-list");
    await call("trigger-elicitation-request");
    await call("trigger-url-elicitation", { url, elicitationId: "1" });
    await call("trigger-url-elicitation", { url, errorPath: true });
    await call("trigger-sampling-request", { prompt: "a haiku" });
    for (const ambiguous of [false, true]) await call("simulate-research-query", { topic: "python", ambiguous });
    const reports = [];
    await call("trigger-long-running-operation", { duration: 0.9, steps: 3 }, "", { onprogress: (report) => reports.push(report) });
    await step("progress", () => reports.slice(0, 2)); // the last report races the result
    for (const _ of ["on", "off"]) await call("toggle-simulated-logging");

    const links = [await call("get-resource-links", { count: 3 }), await call("gzip-file-as-resource", { data: "data:text/plain,abc" })];
    await call("gzip-file-as-resource", { data: "data:text/plain,abc", name: "b.gz", outputType: "resource" });
    const { resources } = await step("resources/list", () => client.listResources());
    await step("resources/templates/list", () => client.listResourceTemplates());
    for (const { uri } of [...links.flatMap((result) => result.content), ...resources].filter((item) => item.uri)) {
      await step(`read ${uri}`, () => client.readResource({ uri }));
    }
    await step("read (fails)", () => client.readResource({ uri: "demo://absent" }));

    const { uri } = resources[0];
    await step("subscribe", () => client.subscribeResource({ uri }));
    const updated = once(updates, "updated");
    await call("toggle-subscriber-updates");
    await step("an update", async () => (await updated)[0].detail);
    await call("toggle-subscriber-updates");
    await step("unsubscribe", () => client.unsubscribeResource({ uri }));

    await step("prompts/list", async () => (await client.listPrompts()).prompts.map((p) => ({ ...p, name: p.name.replace(prefix, "") })));
    for (const [name, args] of Object.entries({
      "simple-prompt": undefined, "args-prompt": { city: "Oslo" }, "completable-prompt": { department: "Sales", name: "Eve" },
      "resource-prompt": { resourceType: "Text", resourceId: "2" },
    })) await step(`prompt ${name}`, () => client.getPrompt({ name: prefix + name, arguments: args }));
    await step("prompt (fails)", () => client.getPrompt({ name: `${prefix}args-prompt` }));
    await step("complete a prompt", () => client.complete({
      ref: { type: "ref/prompt", name: `${prefix}completable-prompt` }, argument: { name: "name", value: "" }, context: { arguments: { department: "Sales" } },
    }));
    await step("complete a template", () => client.complete({
      ref: { type: "ref/resource", uri: "demo://resource/dynamic/text/{resourceId}" }, argument: { name: "resourceId", value: "1" },
    }));
    await step("ping", () => client.ping());
  },

  async files({ client, call, roots }) {
    const at = (name) => path.join(work, name);
    await call("list_allowed_directories");
    await call("create_directory", { path: at("a/b") });
    await call("write_file", { path: at("a/note.txt"), content: "one\r\ntwo é\n" });
    await call("edit_file", { path: at("a/note.txt"), edits: [{ oldText: "two", newText: "2" }] });
    await call("move_file", { source: at("a/note.txt"), destination: at("a/b/note.txt") });
    for (const tool of ["read_file", "read_text_file", "get_file_info"]) await call(tool, { path: at("a/b/note.txt") });
    await call("read_multiple_files", { paths: [at("a/b/note.txt"), at("absent")] });
    for (const name of ["a.png", "a.bin"]) {
      fs.writeFileSync(at(name), Buffer.from([0x89, 0, 0xff]));
      await call("read_media_file", { path: at(name) });
    }
    for (const tool of ["list_directory", "list_directory_with_sizes", "directory_tree"]) await call(tool, { path: at("a") });
    await call("search_files", { path: work, pattern: "**/*.txt" });
    await call("read_text_file", { path: "/etc/passwd" });

    roots.splice(0, 1, { uri: pathToFileURL(at("a")).href });
    await client.sendRootsListChanged();
    await new Promise((resolve) => setTimeout(resolve, 1000)); // nothing says when the server has taken them
    await call("list_allowed_directories");
    roots.splice(0, 1, { uri: pathToFileURL(work).href });
    await client.sendRootsListChanged();
  },

  async browser({ call }) {
    fs.writeFileSync(path.join(work, "upload.txt"), "hello");
    for (const [tool, args] of [
      ["navigate", { url: `${url}first` }], ["navigate", { url }], ["resize", { width: 400, height: 300 }], ["emulate_media", { colorScheme: "dark" }],
      ["snapshot"], ["find", { text: "Ask" }], ["type", { target: "#name", text: "Ada" }], ["press_key", { key: "End" }],
      ["fill_form", { fields: [{ name: "Name", type: "textbox", target: "#name", value: "Eve" }] }],
      ["select_option", { target: "#size", values: ["L"] }], ["hover", { target: "#from" }], ["drag", { startTarget: "#from", endTarget: "#to" }],
      ["drop", { target: "#to", data: { "text/plain": "a" } }], ["click", { target: "#ask" }], ["handle_dialog", { accept: true }],
      ["click", { target: "#file" }], ["file_upload", { paths: [path.join(work, "upload.txt")] }], ["wait_for", { text: "Dropped" }],
      ["evaluate", { function: "() => [document.querySelector('#name').value, file.files[0].name]" }],
      ["run_code_unsafe", { code: "async (page) => page.title()" }], ["take_screenshot", { target: "#to" }], ["console_messages"],
      ["network_requests"], ["network_request", { index: 2, part: "response-body" }], ["tabs", { action: "list" }], ["navigate_back"], ["close"],
    ]) assert.ok(!(await call(`browser_${tool}`, args)).isError, tool);
  },
};

async function connect(transport) {
  const roots = [{ uri: pathToFileURL(work).href, name: "Work" }], updates = new EventTarget();
  const client = new Client({ name: "interop", version: "1" }, { capabilities: { roots: { listChanged: true }, sampling: {}, elicitation: { form: {}, url: {} } } });
  client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots }));
  client.setRequestHandler(types.CreateMessageRequestSchema, ({ params }) => ({ role: "assistant", model: "echo", content: { type: "text", text: JSON.stringify(params.messages) } }));
  client.setRequestHandler(types.ElicitRequestSchema, ({ params: { requestedSchema: form } }) => {
    const defaults = Object.entries(form?.properties ?? {}).filter(([, field]) => "default" in field).map(([name, field]) => [name, field.default]);
    const content = { ...Object.fromEntries(defaults), ...(form?.properties.name ? { name: "Ada" } : { interpretation: "snake" }) };
    return form ? { action: "accept", content: Object.fromEntries(Object.entries(content).sort()) } : { action: "accept" };
  });
  client.setNotificationHandler(types.ResourceUpdatedNotificationSchema, ({ params }) => updates.dispatchEvent(new CustomEvent("updated", { detail: params })));
  await client.connect(transport);
  return { client, roots, updates };
}

// transcribe does a server's job, and returns each step's answer.
async function transcribe(name, peer, prefix) {
  const { client } = peer, steps = [], called = new Set();
  async function step(label, ask) {
    const answer = await Promise.resolve().then(ask).catch((error) => ({ error: error.code, pages: error.data?.elicitations?.map((page) => page.url) }));
    assert.ok(answer.error === undefined || answer.pages || label.includes("(fails)"), `${name}: ${label} failed with ${answer.error}`);
    steps.push([label, comparable(label, answer)]);
    return answer;
  }
  const tools = await step("tools/list", async () =>
    (await client.listTools()).tools.filter((tool) => tool.name.startsWith(prefix)).map((tool) => ({ ...tool, name: tool.name.slice(prefix.length) })));
  // This way of calling starts a task if the tool needs one.
  const call = (tool, args = {}, note = "", options) => step(`${tool} ${JSON.stringify(args)} ${note}`, async () => {
    called.add(tool);
    for await (const message of client.experimental.tasks.callToolStream({ name: prefix + tool, arguments: args }, undefined, options)) {
      if (message.type === "error") throw message.error;
      if (message.type === "result") return message.result;
    }
  });
  await jobs[name]({ ...peer, call, step, prefix });
  assert.deepEqual(tools.map((tool) => tool.name).filter((tool) => !called.has(tool)), [], `tools of ${name} that were not called`);
  return steps;
}

function startAfresh() {
  fs.rmSync(work, { recursive: true, force: true });
  fs.mkdirSync(work);
}

const direct = {}, instructions = [];
for (const [name, [command, ...args]] of Object.entries(servers)) {
  startAfresh();
  const peer = await connect(new StdioClientTransport({ command, args, stderr: "ignore" }));
  await new Promise((resolve) => setTimeout(resolve, 1000)); // for the server to take its roots
  direct[name] = await transcribe(name, peer, "");
  instructions.push(...(peer.client.getInstructions() ?? "").split("\n").filter((line) => line.trim()));
  await peer.client.close();
}

fs.writeFileSync(`${process.env.MCPRT_HOME}/config.toml`, "[gateway]\nlist_timeout = '2m'\n" + Object.entries(servers).map(([name, [command, ...args]]) =>
  `[servers.${name}]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}\nsampling = true\n`).join(""));
let reach = () => new StdioClientTransport({ command: "mcprt", args: ["serve"], env: process.env }), gateway;
if (over === "http") {
  gateway = spawn("mcprt", ["serve", "--http", "0", "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => gateway.kill());
  const address = new URL(JSON.parse((await once(gateway.stdout, "data"))[0]).url);
  reach = () => new StreamableHTTPClientTransport(address, { requestInit: { headers: { Authorization: `Bearer ${process.env.MCPRT_GATEWAY_TOKEN}` } } });
}
const peer = await connect(reach());
let compared = 0;
for (const name of Object.keys(servers)) {
  startAfresh();
  const through = await transcribe(name, peer, `${name}__`);
  for (const [i, step] of direct[name].entries()) assert.deepEqual(through[i], step);
  compared += through.length;
}
await peer.client.close();

// The handshake has the instructions from the cache, so only a second client gets them.
const { client } = await connect(reach());
assert.ok(instructions.length > 0);
for (const line of instructions) assert.ok(client.getInstructions().includes(line.trimEnd()), line);
await client.close();
gateway?.kill();
site.close();
console.log(`${compared} answers agree`);
