"""An HTTP/2 application that sends and receives large bodies in chunks."""

import hashlib
import os

from appliance.config.limits import MIB

BLOCK = os.urandom(MIB)


def compute_blocks_digest(block_count):
    digest = hashlib.sha256()
    for _ in range(block_count):
        digest.update(BLOCK)
    return digest.hexdigest()


class TransferApplication:
    """`GET /file?N` is an attachment of N blocks. A POST's body is recorded by its digest."""

    def __init__(self, page=""):
        self.page = page
        self.received_digests = []

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        if scope["method"] == "POST":
            self.received_digests.append(await self._compute_body_digest(receive))
        is_file = scope["path"] == "/file"
        headers = [(b"content-disposition", b"attachment")] if is_file else [(b"content-type", b"text/html")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        for _ in range(int(scope["query_string"]) if is_file else 0):
            await send({"type": "http.response.body", "body": BLOCK, "more_body": True})
        await send({"type": "http.response.body", "body": b"" if is_file else self.page.encode()})

    async def _compute_body_digest(self, receive):
        digest, message = hashlib.sha256(), {"more_body": True}
        while message.get("more_body"):
            message = await receive()
            digest.update(message.get("body", b""))
        return digest.hexdigest()


def open_with_second_connection(agent, url):
    """The first connection uses HTTP/1, and the proxy offers HTTP/2 on the later ones."""
    agent.open(url)
    agent.evaluate("Promise.all([1, 2, 3].map((n) => fetch('/?' + n))).then(() => 1)")
    agent.open(url)
    assert agent.evaluate("performance.getEntries()[0].nextHopProtocol") == "h2"
