// Runs oidc-provider on a loopback port for the resource that is its argument, and
// prints its address. Its first access token lasts three seconds.
import http from 'node:http';
import { once } from 'node:events';
import Provider, { errors } from 'oidc-provider';

const resource = process.argv[2];
const server = http.createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const issuer = `http://127.0.0.1:${server.address().port}`;

let issued = 0;
const provider = new Provider(issuer, {
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo(_, asked) {
        if (asked !== resource) throw new errors.InvalidTarget();
        return { scope: 'mcp', audience: resource, accessTokenFormat: 'opaque' };
      },
    },
  },
  clockTolerance: 0,
  rotateRefreshToken: true,
  ttl: { AccessToken: () => (issued++ === 0 ? 3 : 3600) },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
});

const counts = { refreshes: 0, refusals: 0, revocations: 0 };
provider.on('grant.success', (ctx) => { counts.refreshes += ctx.oidc.params.grant_type === 'refresh_token'; });
provider.on('grant.error', () => { counts.refusals++; });
provider.on('grant.revoked', () => { counts.revocations++; });

// The consent page needs a browser: cookies, a script and a form.
async function consent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === 'GET') {
    response.setHeader('Content-Type', 'text/html');
    response.end('<form method="post"><button>Allow</button></form><script>document.querySelector("button").click()</script>');
    return;
  }
  const grant = new provider.Grant({ accountId: 'user', clientId: params.client_id });
  grant.addOIDCScope('offline_access');
  grant.addResourceScope(resource, 'mcp');
  await provider.interactionFinished(request, response, { login: { accountId: 'user' }, consent: { grantId: await grant.save() } });
}

const standard = provider.callback();
server.on('request', async (request, response) => {
  if (request.url.startsWith('/interaction/')) {
    await consent(request, response);
  } else if (request.url === '/counts') {
    response.end(JSON.stringify(counts));
  } else if (request.url === '/check') {
    const token = await provider.AccessToken.find(request.headers.authorization?.slice('Bearer '.length));
    response.writeHead(token?.aud === resource && token.scopes.has('mcp') ? 204 : 401).end();
  } else {
    standard(request, response);
  }
});
console.log(`issuer ${issuer}`);
