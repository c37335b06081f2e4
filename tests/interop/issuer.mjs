// Runs oidc-provider on a loopback port for the resource that is its argument, and
// prints its address. Its first access token lasts three seconds. With a second argument,
// "dpop", the issuer and its check for the resource take only DPoP proofs with a nonce.
import { createHash, randomBytes } from 'node:crypto';
import http from 'node:http';
import { once } from 'node:events';
import { EmbeddedJWK, calculateJwkThumbprint, jwtVerify } from 'jose';
import Provider, { errors } from 'oidc-provider';

const [resource, mode] = process.argv.slice(2);
const dpop = mode === 'dpop';
const server = http.createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const issuer = `http://127.0.0.1:${server.address().port}`;

let issued = 0;
const provider = new Provider(issuer, {
  features: {
    devInteractions: { enabled: false },
    dPoP: { enabled: true, nonceSecret: randomBytes(32), requireNonce: () => dpop },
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

const counts = { refreshes: 0, refusals: 0, revocations: 0, nonces: 0 };
provider.on('grant.success', (ctx) => { counts.refreshes += ctx.oidc.params.grant_type === 'refresh_token'; });
provider.on('grant.error', (_, error) => { counts[error.error === 'use_dpop_nonce' ? 'nonces' : 'refusals']++; });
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

const nonce = randomBytes(16).toString('hex');
const seen = new Set();

// check returns the error for a request to the resource, or nothing if it may go on.
async function check({ method, headers }) {
  const [scheme, value] = headers.authorization?.split(' ') ?? [];
  const token = await provider.AccessToken.find(value);
  if (token?.aud !== resource || !token.scopes.has('mcp') || scheme !== (dpop ? 'DPoP' : 'Bearer') || Boolean(token.jkt) !== dpop) return 'invalid_token';
  if (!dpop) return;
  const { payload, protectedHeader } = await jwtVerify(headers.dpop, EmbeddedJWK, { typ: 'dpop+jwt', maxTokenAge: 60 });
  if (await calculateJwkThumbprint(protectedHeader.jwk) !== token.jkt || payload.htm !== method || payload.htu !== resource ||
    payload.ath !== createHash('sha256').update(value).digest('base64url') || seen.has(payload.jti)) return 'invalid_dpop_proof';
  seen.add(payload.jti);
  if (payload.nonce !== nonce) return 'use_dpop_nonce';
}

const standard = provider.callback();
server.on('request', async (request, response) => {
  if (request.url.startsWith('/interaction/')) {
    await consent(request, response);
  } else if (request.url === '/counts') {
    response.end(JSON.stringify(counts));
  } else if (request.url === '/check') {
    const error = await check(request).catch(() => 'invalid_dpop_proof');
    response.writeHead(error ? 401 : 204, { 'WWW-Authenticate': `${dpop ? 'DPoP' : 'Bearer'} error="${error}"`, 'DPoP-Nonce': nonce }).end(error);
  } else {
    standard(request, response);
  }
});
console.log(`issuer ${issuer}`);
