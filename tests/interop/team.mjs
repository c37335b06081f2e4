// Takes two people through the gateway of docs/guides/team.md, with Chromium and the official TypeScript
// client. team_linux_test.go starts the gateway. SCRIPTS_URL is a fourth replica, which serves --code.
//
// usage: team.mjs PUBLIC_URL SCRIPTS_URL
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OlderTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { chromium } from "playwright-core";

const [gateway, scriptsURL] = process.argv.slice(2);
const endpoint = `${gateway}/mcp`;
const timeout = 60_000;
const replicas = 3;

async function until(what, isDone) {
  for (const deadline = Date.now() + timeout; !(await isDone()); await sleep(50)) {
    assert.ok(Date.now() < deadline, `still waiting for ${what}`);
  }
}

// The browser

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const pageReplicas = new Set();
const browserErrors = [];

async function newPerson(name) {
  const context = await browser.newContext({ baseURL: gateway, ignoreHTTPSErrors: true });
  context.setDefaultTimeout(timeout);
  await context.addInitScript(() => addEventListener("securitypolicyviolation", (event) => console.error(`violation of ${event.violatedDirective}`)));
  const page = await context.newPage();
  page.on("console", (message) => message.type() === "error" && browserErrors.push(`${name} at ${message.location().url.split("?")[0]}: ${message.text()}`));
  page.on("pageerror", (error) => browserErrors.push(`${name}: ${error}`));
  page.on("response", (response) => response.url().startsWith(`${gateway}/`) && pageReplicas.add(response.headers()["x-replica"]));
  const explain = async (error) => assert.fail(`${error.message}\n${name} is at ${page.url()}:\n${await page.innerText("body")}\n${browserErrors.join("\n")}`);
  const person = {
    name,
    page,
    account: `${name}-at-tracker`,
    press: (button) => page.getByRole("button", { name: button, exact: true }).click().catch(explain),
    sees: (text) => page.getByText(text).first().waitFor().catch(explain),
    async allowAt(issuer, user) {
      await page.getByLabel(`User at ${issuer}`).fill(user).catch(explain);
      await person.press("Allow");
    },
  };
  return person;
}

async function signIn(person) {
  await person.press("Sign in");
  await person.allowAt("acme", person.name);
  await person.sees(`${person.name}@acme.example`);
}

async function connectAccount(person, link) {
  await person.page.goto(link);
  await person.press("Connect tracker");
  await person.allowAt("tracker", person.account);
  await person.sees("The account is connected.");
}

async function screenshot({ page }, name) {
  for (const width of process.env.SCREENSHOTS ? [390, 1280] : []) {
    await page.setViewportSize({ width, height: 800 });
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${width}.png`, fullPage: true, caret: "initial" });
  }
}

// The clients

const clients = [];

const notingReplica = (agent) => async (address, init) => {
  const response = await fetch(address, init);
  if (String(init?.body).includes('"tools/call"')) agent.replica = response.headers.get("x-replica");
  return response;
};

// newAgent connects a client. agent.call returns a result's text, and agent.replica is the replica that answered.
async function newAgent(url, transportOptions, { onLink, onTools } = {}) {
  const client = new Client(
    { name: "interop", version: "1" },
    {
      capabilities: onLink ? { elicitation: { url: {} } } : {},
      listChanged: onTools && { tools: { onChanged: (_, tools) => onTools(tools ?? []) } },
      versionNegotiation: { mode: { pin: "2026-07-28" } },
    },
  );
  if (onLink) client.setRequestHandler("elicitation/create", ({ params }) => onLink(params.url));
  const agent = {
    tools: async () => (await client.listTools()).tools.map((tool) => tool.name),
    async call(name, args = {}) {
      const result = await client.callTool({ name, arguments: args });
      return (result.isError ? "failed: " : "") + result.content.map((block) => block.text).join("\n");
    },
  };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { ...transportOptions, fetch: notingReplica(agent) }));
  clients.push(client);
  return agent;
}
const withToken = (token) => ({ requestInit: { headers: { Authorization: `Bearer ${token}` } } });

// throughIssuer has a client find the company's issuer from the gateway's 401, and sign in through the person's browser.
async function throughIssuer(person) {
  const loopback = http.createServer((_, response) => response.end("The client is signed in.")).listen(0, "127.0.0.1");
  await once(loopback, "listening");
  const redirectUrl = `http://127.0.0.1:${loopback.address().port}/back`;
  const kept = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => (kept.client = client),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => (kept.discovery = discovery),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => (kept.verifier = verifier),
    redirectToAuthorization: (address) => person.page.goto(address.href),
  };
  await assert.rejects(newAgent(endpoint, { authProvider }), UnauthorizedError);
  await person.allowAt("acme", person.name);
  await person.sees("The client is signed in.");
  await new StreamableHTTPClientTransport(new URL(endpoint), { authProvider }).finishAuth(new URL(person.page.url()).searchParams);
  loopback.unref();
  return { authProvider };
}

// everyReplicaSays repeats a call until each replica has answered it. Every answer must match.
async function everyReplicaSays(agent, tool, pattern) {
  const answered = new Set();
  for (let calls = 0; answered.size < replicas; calls++) {
    assert.ok(calls < 30, `only ${[...answered]} answered`);
    assert.match(await agent.call(tool), pattern);
    answered.add(agent.replica);
  }
}
const actsAsSelf = (person, agent) => everyReplicaSays(agent, "tracker__whoami", new RegExp(`^${person.account}$`));
const linkPattern = /https:\S+\/connect\?server=tracker&for=[\w-]+/;
const linkIn = (text) => text.match(linkPattern)?.[0] ?? assert.fail(`no link in: ${text}`);

// Each person signs in, to the pages and from a client. A call and a script then give them their link.
const [ada, bob] = [await newPerson("ada"), await newPerson("bob")];
for (const person of [ada, bob]) {
  await person.page.goto("/");
  await signIn(person);
  await person.sees("Not connected");
  person.signedIn = await throughIssuer(person);
  person.agent = await newAgent(endpoint, person.signedIn, { onTools: (tools) => (person.announced = tools.map((tool) => tool.name)) });
  assert.ok((await person.agent.tools()).includes("log_in"));
  person.link = linkIn(await person.agent.call("tracker__whoami"));
  assert.ok(person.link.startsWith(`${gateway}/`), person.link);
  person.scripts = await newAgent(scriptsURL, withToken(person.signedIn.authProvider.tokens().access_token));
  const failure = await person.scripts.call("run", { code: "return await tracker.whoami()" });
  assert.match(failure, /^failed: /);
  assert.equal(linkIn(failure), person.link);
}
assert.notEqual(ada.link, bob.link);

// Neither Ada's link nor her consent address connects Bob's account, for her or for him.
assert.equal((await bob.page.goto(ada.link)).status(), 403);
await bob.sees("This link was made for someone else");
assert.equal(await bob.page.getByRole("button", { name: "Connect" }).count(), 0);
await ada.page.goto(ada.link);
const [consent] = await Promise.all([ada.page.waitForRequest(/\/auth\?/), ada.press("Connect tracker")]);
await ada.sees("User at tracker");
await bob.page.goto(consent.url());
await bob.allowAt("tracker", bob.account);
await bob.sees("Nothing was connected");
for (const person of [ada, bob]) await everyReplicaSays(person.agent, "tracker__whoami", linkPattern);

// Ada's client opens the link itself, and its call goes on once she has connected.
let connecting;
const opensLinks = await newAgent(endpoint, ada.signedIn, {
  onLink(link) {
    assert.equal(link, ada.link);
    connecting = connectAccount(ada, link);
    return { action: "accept" };
  },
});
assert.equal(await opensLinks.call("tracker__whoami"), ada.account);
await connecting;
await screenshot(ada, "accounts");
await everyReplicaSays(bob.agent, "tracker__whoami", linkPattern);

// Bob opens his link while he is signed out. The sign-in leads back to it.
await bob.page.goto("/");
await bob.press("Sign out");
await bob.sees("You are signed out.");
await bob.page.goto(bob.link);
await signIn(bob);
assert.equal(bob.page.url(), bob.link);
await connectAccount(bob, bob.link);

// A personal token is the same person as the issuer's token.
for (const person of [ada, bob]) {
  await until("the notice of new tools, on a stream through nginx", () => person.announced?.includes("tracker__whoami"));
  await person.page.goto("/tokens");
  await person.page.getByLabel("Label").fill("Work laptop");
  await person.page.getByLabel("Expires in").selectOption("7 days");
  await person.press("Make token");
  person.token = await person.page.getByLabel("Your new token").inputValue();
  person.laptop = await newAgent(endpoint, withToken(person.token));
  await actsAsSelf(person, person.laptop);
  await actsAsSelf(person, person.agent);
  assert.equal(await person.scripts.call("run", { code: "return await tracker.whoami()" }), person.account);
}
await screenshot(ada, "tokens");

// Ada approves her call, and Bob denies his. Each sees only their own.
const deleteIssue = (person) => person.laptop.call("tracker__delete_issue", { id: `<b>${person.name}-7</b>` });
for (const person of [ada, bob]) assert.match(await deleteIssue(person), /^failed: denied/);
for (const person of [ada, bob]) {
  await person.page.goto("/approvals");
  assert.deepEqual((await person.page.innerText("main")).match(/<b>.*?<\/b>/g), [`<b>${person.name}-7</b>`]);
}
await screenshot(ada, "approvals");
await ada.press("Approve");
await ada.sees("Approved.");
await bob.press("Deny");
await bob.sees("Denied.");
assert.match(await deleteIssue(bob), /^failed: denied/);
assert.equal(await deleteIssue(ada), "deleted");
assert.match(await deleteIssue(ada), /^failed: denied/);
assert.deepEqual(JSON.parse(await bob.laptop.call("tracker__list_deleted")), [[ada.account, "<b>ada-7</b>"]]);

async function deletionsShown({ page }) {
  await page.goto("/calls");
  return page.getByRole("listitem").filter({ hasText: "tracker.delete_issue" }).locator(".badge").allTextContents();
}
await until("the outcome of Ada's call", async () => (await deletionsShown(ada)).includes("ok"));
assert.deepEqual(await deletionsShown(ada), ["needed approval", "ok", "approved", "needed approval"]);
assert.deepEqual(await deletionsShown(bob), ["needed approval", "denied", "needed approval"]);
await screenshot(ada, "calls");

// A client of the older revision has one session on all the replicas, and its yes reaches the one that asked.
const older = new OlderClient({ name: "older", version: "1" }, { capabilities: { elicitation: {} } });
older.setRequestHandler(ElicitRequestSchema, ({ params }) => ({ action: params.message.includes("bob-8") ? "accept" : "decline" }));
const olderAgent = { call: async (name, args = {}) => (await older.callTool({ name, arguments: args })).content[0].text };
await older.connect(new OlderTransport(new URL(endpoint), { ...withToken(bob.token), fetch: notingReplica(olderAgent) }));
await actsAsSelf(bob, olderAgent);
for (let round = 0; round < replicas; round++) assert.equal(await olderAgent.call("tracker__delete_issue", { id: "bob-8" }), "deleted");
assert.match(await olderAgent.call("tracker__delete_issue", { id: "bob-9" }), /the user refused/);
await older.close();

// The program has only its group's server.
const program = await newAgent(endpoint, withToken(process.env.PROGRAM_TOKEN));
await everyReplicaSays(program, "wiki__whoami", /^the company$/);
await assert.rejects(program.call("tracker__whoami"), { code: -32602 });

// Ada disconnects, and Bob revokes his token. Neither affects the other person.
await ada.page.goto("/");
await ada.press("Disconnect tracker");
await ada.sees("The account is disconnected.");
await everyReplicaSays(ada.laptop, "tracker__whoami", linkPattern);
await actsAsSelf(bob, bob.laptop);

await bob.page.goto("/tokens");
await bob.press("Revoke Work laptop");
await bob.sees("The token is revoked.");
const refusing = new Set();
await until("every replica to refuse the token", async () => {
  const response = await fetch(endpoint, { method: "POST", headers: { Authorization: `Bearer ${bob.token}` } });
  if (response.status === 401) refusing.add(response.headers.get("x-replica"));
  return refusing.size === replicas;
});
await assert.rejects(bob.laptop.call("tracker__whoami"));
await actsAsSelf(bob, bob.agent);
await everyReplicaSays(ada.laptop, "wiki__whoami", /^the company$/);

assert.equal(pageReplicas.size, replicas, `the pages came from ${[...pageReplicas]}`);
// Chromium reports the status of each of the two pages that turned Bob away.
assert.deepEqual(
  browserErrors.map((error) => error.replace(/Failed to load resource: .* status of (\d+).*/, "$1")),
  [`bob at ${gateway}/connect: 403`, `bob at ${gateway}/callback: 400`],
);
await Promise.all([browser, ...clients].map((open) => open.close()));
console.log("all is well");
