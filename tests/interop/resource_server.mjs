// Makes oidc-provider the issuer of a gateway that serves --code. The official TypeScript client
// is given only the gateway's address, and must find the issuer, sign in and call.
//
// usage: resource_server.mjs URL
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import Provider, { errors } from "oidc-provider";

const url = new URL(process.argv[2]);
const server = http.createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  scopes: ["openid", "mcp"],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo(_, asked) {
        if (asked !== url.href) throw new errors.InvalidTarget();
        return { scope: "mcp", accessTokenFormat: "jwt" };
      },
    },
  },
  extraTokenClaims: () => ({ email: "ada@acme.example", groups: ["/eng/Platform"] }),
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
});
const standard = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return standard(request, response);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "ada", clientId: params.client_id });
  grant.addOIDCScope("openid mcp");
  grant.addResourceScope(url.href, "mcp");
  await provider.interactionFinished(request, response, { login: { accountId: "ada" }, consent: { grantId: await grant.save() } });
});

fs.appendFileSync(
  `${process.env.MCPRT_HOME}/config.toml`,
  `
[gateway]
public_url = "${url.origin}"
list_timeout = "1m"
oidc = { issuer = "${issuer}", scopes = ["openid", "mcp"] }
groups."/eng/Platform" = { allow = ["everything__echo"], rate = "5/d" }
`,
);

// visit follows the issuer's redirects as a browser would, and returns the code.
const redirectUrl = `${issuer}/back`;
async function visit(address, cookies = []) {
  if (address.href.startsWith(redirectUrl)) return address.searchParams.get("code") ?? assert.fail(address.search);
  const response = await fetch(address, { redirect: "manual", headers: { cookie: cookies.join("; ") } });
  const set = response.headers.getSetCookie().map((cookie) => cookie.split(";")[0]);
  return visit(new URL(response.headers.get("location") ?? assert.fail(await response.text()), address), [...set, ...cookies]);
}

const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  redirectToAuthorization: async (address) => (kept.code = await visit(address)),
};
const client = new Client({ name: "interop", version: "1" });
const first = new StreamableHTTPClientTransport(url, { authProvider });
await assert.rejects(client.connect(first), UnauthorizedError);
await first.finishAuth(kept.code);
await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));

const run = async (code) => (await client.callTool({ name: "run", arguments: { code } })).content[0].text;
assert.match(await run(`return await everything.echo({ message: "hello" })`), /Echo: hello/);
assert.match(await run(`for (let i = 0; i < 3; i++) await everything.echo({ message: "again" })`), /rate of 5\/d/);

const refused = await fetch(url, { method: "POST", headers: { Authorization: `Bearer ${kept.tokens.id_token}` } });
assert.match(refused.headers.get("www-authenticate"), /error="invalid_token".*(audience|ID token)/);
await client.close();
server.close();
console.log("all is well");
