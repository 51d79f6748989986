"""Creates signed and audited statements that the sandbox's only egress is the gateway."""

import socket
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.audit.writer import AuditLog
from appliance.browser.browser_process import BrowserProcess
from appliance.config.settings import Settings
from appliance.core.errors import InputError, UnattestedError
from appliance.gateway.browser_supervisor import BrowserSupervisor
from appliance.policy.reloader import PolicyReloader
from appliance.sandbox import attestation


class Attestor:
    def __init__(
        self,
        settings: Settings,
        browsers: BrowserSupervisor,
        policy: PolicyReloader,
        audit: AuditLog,
        signing_key: Ed25519PrivateKey,
    ) -> None:
        self.latest: dict[str, Any] | None = None
        self._settings = settings
        self._browsers = browsers
        self._policy = policy
        self._audit = audit
        self._signing_key = signing_key

    async def attest(self, nonce: str | None = None) -> dict[str, Any]:
        """Attests a new listening socket, and starts the browser if necessary."""
        if nonce and len(nonce) > attestation.MAX_NONCE_LENGTH:
            raise InputError(
                "the nonce is too long.", f"Use at most {attestation.MAX_NONCE_LENGTH} characters."
            )
        with self._browsers.keep_running():
            browser = await self._browsers.get_browser()
            with await browser.sandbox.create_listener() as listener:
                return self.attest_listener(browser, listener, nonce)

    def attest_listener(
        self, browser: BrowserProcess, listener: socket.socket, nonce: str | None = None
    ) -> dict[str, Any]:
        """Raises unless `listener` is the sandbox's only egress and the audit line is written."""
        sandbox, policy = browser.sandbox, self._policy.active
        statement = attestation.Statement(
            nonce=nonce,
            proxy_endpoint=attestation.format_endpoint(listener),
            isolation_kind=sandbox.kind,
            policy_digest=policy.bundle.digest,
            egress=attestation.Egress.from_upstream(self._settings.upstream),
            evidence=sandbox.gather_evidence(listener),
            reported=attestation.ReportedState(
                chromium_sandbox=self._settings.chromium_sandbox,
                webgl=self._settings.webgl,
                chromium_in_namespace=sandbox.is_chromium_in_namespace,
                uid=sandbox.uid,
                versions=browser.get_versions() | {"opa": policy.opa.version},
            ),
        )
        signed = attestation.sign_statement(statement, self._signing_key)
        try:
            self._audit.append("attestation", {"attestation": signed})
        except OSError as error:
            raise UnattestedError(
                f"the audit log cannot be written: {error}.", "An operator must free space in state_dir."
            ) from error
        self.latest = signed
        return signed
