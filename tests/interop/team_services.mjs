// Runs what docs/guides/team.md takes as given: the company's issuer, a tracker with an issuer of its
// own, and a wiki that takes one token. Both issuers are oidc-provider. It prints their addresses.
//
// usage: team_services.mjs PUBLIC_URL
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider, { errors } from "oidc-provider";
import { z } from "zod";

const gateway = process.argv[2];
console.info = console.error; // oidc-provider's notices

async function listen() {
  const server = http.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

// startIssuer returns a provider that asks who is there at each authorization.
async function startIssuer(name, resource, accessTokenFormat, settings) {
  const [server, address] = await listen();
  const provider = new Provider(address, {
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo(_, asked) {
          if (asked !== resource) throw new errors.InvalidTarget();
          return { scope: "mcp", accessTokenFormat };
        },
      },
    },
    scopes: ["openid", "offline_access", "mcp"],
    cookies: { names: { session: `${name}-session` } }, // a browser shares cookies between ports
    loadExistingGrant: ({ oidc }) => oidc.result?.consent && provider.Grant.find(oidc.result.consent.grantId),
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...claimsOf(accountId) }) }),
    ...settings,
  });
  const standard = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return standard(request, response);
    const { params } = await provider.interactionDetails(request, response);
    if (request.method === "GET") {
      response.setHeader("Content-Type", "text/html");
      return response.end(`<link rel="icon" href="data:,"><form method="post"><label>User at ${name} <input name="user"></label><button>Allow</button></form>`);
    }
    const accountId = new URLSearchParams(await text(request)).get("user");
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(resource, "mcp");
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  return provider;
}

const claimsOf = (user) => ({ email: `${user}@acme.example`, groups: ["engineering"] });
const company = await startIssuer("acme", `${gateway}/mcp`, "jwt", {
  clients: [{ client_id: "gateway", client_secret: "made-up-client-secret", redirect_uris: [`${gateway}/signin/callback`] }],
  claims: { email: ["email"], groups: ["groups"] },
  conformIdTokenClaims: false,
  extraTokenClaims: (_, token) => claimsOf(token.accountId),
});

// serveTools answers one request as a user, or refuses it if there is no user.
const deleted = [];
async function serveTools(request, response, user) {
  if (!user) return response.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
  if (request.method !== "POST") return response.writeHead(405).end();
  const server = new McpServer({ name: "acme", version: "1" });
  const say = (said) => ({ content: [{ type: "text", text: said }] });
  server.registerTool("whoami", {}, () => say(user));
  server.registerTool("list_deleted", {}, () => say(JSON.stringify(deleted)));
  server.registerTool("delete_issue", { inputSchema: { id: z.string() } }, ({ id }) => {
    deleted.push([user, id]);
    return say("deleted");
  });
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
}
const bearerOf = (request) => request.headers.authorization?.replace(/^Bearer /, "");

const [trackerServer, trackerOrigin] = await listen();
const tracker = `${trackerOrigin}/mcp`;
const trackerIssuer = await startIssuer("tracker", tracker, "opaque");
trackerServer.on("request", async (request, response) => {
  if (request.url === "/mcp") return serveTools(request, response, (await trackerIssuer.AccessToken.find(bearerOf(request)))?.accountId);
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify({ resource: tracker, authorization_servers: [trackerIssuer.issuer], scopes_supported: ["mcp"] }));
});

const [wikiServer, wikiOrigin] = await listen();
wikiServer.on("request", (request, response) => serveTools(request, response, bearerOf(request) === "made-up-wiki-token" && "the company"));

console.log(JSON.stringify({ issuer: company.issuer, tracker, wiki: `${wikiOrigin}/mcp` }));
