"""Posts each approval event to a URL, signed as Standard Webhooks specifies.

The response does not affect the approval.
"""

import asyncio
import base64
import json
import logging
import secrets
import ssl
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.config.settings import Settings
from appliance.core import tasks, urls

log = logging.getLogger(__name__)
ATTEMPT_DELAYS_SECONDS = (0, 1, 5, 25)
RESPONSE_TIMEOUT_SECONDS = 10


class Webhook:
    def __init__(self, settings: Settings, key: Ed25519PrivateKey, ca_bundle_path: Path) -> None:
        self._url = settings.approval_webhook and settings.approval_webhook.get_secret_value()
        self._upstream = settings.upstream
        self._key = key
        self._ca_bundle_path = ca_bundle_path

    def notify(self, event: str, data: dict[str, Any]) -> None:
        if self._url:
            tasks.start_background(self._deliver_event(self._url, json.dumps({"type": event, "data": data})))

    async def _deliver_event(self, url: str, body: str) -> None:
        import httpx2

        message_id, outcome = f"msg_{secrets.token_hex(12)}", ""
        ssl_context = await asyncio.to_thread(ssl.create_default_context, cafile=self._ca_bundle_path)
        for delay_seconds in ATTEMPT_DELAYS_SECONDS:
            await asyncio.sleep(delay_seconds)
            outcome = "no response"
            with suppress(httpx2.HTTPError, OSError):
                if 200 <= (status := await self._post_event(url, message_id, body, ssl_context)) < 300:
                    return
                outcome = f"status {status}"
        log.error("approval_webhook failed: %s", outcome, extra={"fields": {"event": "webhook-failed"}})

    async def _post_event(self, url: str, message_id: str, body: str, ssl_context: ssl.SSLContext) -> int:
        import httpx2

        timestamp, origin, upstream = str(int(time.time())), urls.parse_origin(url), self._upstream
        signature = base64.b64encode(self._key.sign(f"{message_id}.{timestamp}.{body}".encode())).decode()
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1a,{signature}",
        }
        proxy = None
        if upstream and origin and upstream.is_used_for(origin.host, origin.port, []):
            proxy_headers = (
                {"Proxy-Authorization": upstream.authorization} if upstream.authorization else None
            )
            proxy = httpx2.Proxy(f"http://{upstream.host}:{upstream.port}", headers=proxy_headers)
        async with (
            httpx2.AsyncClient(
                verify=ssl_context, proxy=proxy, timeout=RESPONSE_TIMEOUT_SECONDS, trust_env=False
            ) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            return response.status_code
