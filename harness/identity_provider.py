"""Runs npm's `oidc-provider` over HTTPS, and makes a test site its relying party."""

import base64
import hashlib
import json
import secrets
import ssl
import subprocess
from contextlib import contextmanager
from http.cookies import SimpleCookie
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2

from appliance.selftest.listener import Response
from harness.applications import HARNESS_DIRECTORY
from harness.programs import NODE_ENVIRONMENT, find_free_port, install_npm_packages
from harness.sites import HOSTS

CLIENT_ID = "test-site"


@contextmanager
def run_identity_provider(directory, name, certificate_authority, redirect_uri):
    """Yields the provider's `url`, its one account's `username` and `password`, and `redeem_code`."""
    script = install_npm_packages(HARNESS_DIRECTORY / "oidc_provider") / "server.mjs"
    address, pem_path = HOSTS[name], directory / "provider.pem"
    certificate_authority.issue_cert(name, address).private_key_and_cert_chain_pem.write_to_path(pem_path)
    certificate_authority.configure_trust(tls := ssl.create_default_context())
    port, client_secret = find_free_port(address), secrets.token_hex(16)
    url, account = f"https://{name}:{port}", {"username": "dana", "password": secrets.token_hex(8)}
    client = {"client_id": CLIENT_ID, "client_secret": client_secret, "redirect_uris": [redirect_uri]}
    settings = {"issuer": url, "address": address, "port": port, "pemPath": str(pem_path), "client": client}

    def redeem_code(code, verifier):
        """Returns the username that an authorization code was issued for."""
        form = {"code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}
        with httpx2.Client(
            base_url=f"https://{address}:{port}", verify=tls, trust_env=False, timeout=30
        ) as http:
            response = http.post(
                "/token", data=form | {"grant_type": "authorization_code"}, auth=(CLIENT_ID, client_secret)
            )
            headers = {"Authorization": f"Bearer {response.raise_for_status().json()['access_token']}"}
            return http.get("/me", headers=headers).raise_for_status().json()["sub"]

    command = ["node", script, json.dumps(settings | account)]
    with subprocess.Popen(command, env=NODE_ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert "listening\n" in server.stdout, "the identity provider exited"
            yield SimpleNamespace(url=url, redirect_uri=redirect_uri, redeem_code=redeem_code, **account)
        finally:
            server.terminate()


def require_sign_in(site, provider):
    """Protects `site`'s root with the authorization code flow. Returns its usernames by session id."""
    verifier_by_state, username_by_session = {}, {}

    def serve_root(request):
        cookie = SimpleCookie(
            {key.lower(): value for key, value in request.headers.items()}.get("cookie", "")
        )
        if "session" in cookie and (username := username_by_session.get(cookie["session"].value)):
            return f"<h1>Signed in as {username}</h1>"
        state = secrets.token_hex(8)
        verifier = verifier_by_state[state] = secrets.token_hex(32)
        query = {
            "client_id": CLIENT_ID,
            "response_type": "code",
            "scope": "openid",
            "redirect_uri": provider.redirect_uri,
            "state": state,
            "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(
                b"="
            ),
            "code_challenge_method": "S256",
        }
        return Response(status=302, headers={"Location": f"{provider.url}/auth?{urlencode(query)}"})

    def serve_callback(request):
        query, session_id = dict(parse_qsl(urlsplit(request.target).query)), secrets.token_hex(16)
        verifier = verifier_by_state.pop(query["state"])
        username_by_session[session_id] = provider.redeem_code(query["code"], verifier)
        cookie = f"session={session_id}; Path=/; Secure; HttpOnly; SameSite=Lax"
        return Response(status=303, headers={"Location": "/", "Set-Cookie": cookie})

    site.routes |= {"/": serve_root, urlsplit(provider.redirect_uri).path: serve_callback}
    return username_by_session
