// An OpenID provider with one client and one account. Its only argument is its settings, as JSON.
// The library's own sign-in page is disabled, because it loads a font from the internet.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const { issuer, address, port, pemPath, client, username, password } = JSON.parse(process.argv[2]);
const SIGN_IN_PAGE = `<!doctype html><title>Sign in</title><h1>Identity provider</h1><form method=post>
<p><label>Username <input name=username autofocus></label>
<p><label>Password <input name=password type=password></label><p><button>Sign in</button></form>`;

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  clients: [client],
  cookies: { keys: [randomUUID()] },
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  renderError: (context, error) => {
    context.body = error;
  },
});

async function handleInteraction(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const form = new URLSearchParams(await text(request));
  if (form.get("username") !== username || form.get("password") !== password)
    return response.writeHead(200, { "Content-Type": "text/html" }).end(SIGN_IN_PAGE);
  const grant = new provider.Grant({ accountId: username, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: username }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const handleProtocolRequest = provider.callback();
const pem = readFileSync(pemPath);
createServer({ key: pem, cert: pem }, (request, response) =>
  request.url.startsWith("/interaction/")
    ? handleInteraction(request, response).catch((error) => response.writeHead(400).end(String(error)))
    : handleProtocolRequest(request, response),
).listen(port, address, () => console.log("listening"));
