"""Replaces a sent secret with its placeholder in every later response from the site that received it."""

import zlib
from collections.abc import Iterator

from mitmproxy import http
from mitmproxy.net.http.http1 import expected_http_body_size

from appliance.artifacts.file_content import CHUNK_BYTES
from appliance.config.limits import MIB
from appliance.core import tasks
from appliance.core.errors import ErrorCode
from appliance.egress.messages import BodyRedacted
from appliance.vault.redaction import Redactor
from proxy_addons.request.enforcement import get_stopped_response
from proxy_addons.response.streaming import (
    ChunkTransform,
    ResponseAbortedError,
    ResponseStreamer,
    use_chunked_encoding_if_needed,
)
from proxy_addons.state.buffers import buffer_accountant, format_buffer_limit_message
from proxy_addons.state.flow import get_flow_state, kill_flow
from proxy_addons.state.run import RunState, current_run
from proxy_addons.state.secret_search import ChunkAligner

# Redaction changes the length, so only a body that is buffered can keep its Content-Length.
MAX_BUFFERED_BODY_BYTES = MIB
# A secret may equal a length or a coding by coincidence.
_FRAMING_HEADERS = (b"content-length", b"transfer-encoding")
_PLAIN_ENCODINGS = ("", "identity")
_ZLIB_ENCODINGS = ("gzip", "x-gzip", "deflate")
_UNSEARCHABLE_MESSAGE = "its response is compressed and cannot be searched for the secret sent to the site."


class ReflectedSecretRedactor:
    def __init__(self, streamer: ResponseStreamer) -> None:
        self._streamer = streamer

    def request(self, flow: http.HTTPFlow) -> None:
        if _may_reflect_secret(current_run.get(), flow):
            flow.request.headers["Accept-Encoding"] = "identity"

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if not (_may_reflect_secret(run := current_run.get(), flow) and flow.response):
            return
        try:
            self._redact_head_and_stream(run, flow, flow.response)
        except Exception:
            # mitmproxy would log the error, and forward the response as it is.
            kill_flow(flow)
            raise

    def _redact_head_and_stream(self, run: RunState, flow: http.HTTPFlow, response: http.Response) -> None:
        headers, redactor = response.headers, run.secrets.response_redactor
        headers.fields = tuple(
            (name, value if name.lower() in _FRAMING_HEADERS else redactor.redact_bytes(value))
            for name, value in headers.fields
            if name.lower() in _FRAMING_HEADERS or redactor.redact_bytes(name) == name
        )
        response.data.reason = redactor.redact_bytes(response.data.reason)
        state, size = get_flow_state(flow), expected_http_body_size(flow.request, response)
        if size == 0 or not (state.allowed and response.stream):
            return
        encoding = headers.get("content-encoding", "").lower()
        is_compressed, is_small = encoding in _ZLIB_ENCODINGS, 0 < (size or 0) <= MAX_BUFFERED_BODY_BYTES
        if not is_compressed and (is_small or encoding not in _PLAIN_ENCODINGS):
            response.stream, state.is_buffered_for_redaction = False, True
            return
        headers.pop("content-encoding", None)
        _remove_content_length(flow.request, response)
        transform = _create_redactor(run, redactor)
        response.stream = self._streamer.create_stream(
            flow, state.allowed, _create_decompressor(transform) if is_compressed else transform
        )

    async def response(self, flow: http.HTTPFlow) -> None:
        run, response, state = current_run.get(), flow.response, get_flow_state(flow)
        if not (state.is_buffered_for_redaction and state.allowed and response and response.raw_content):
            return
        content, response.raw_content = response.raw_content, b""
        if response.headers.pop("content-encoding", "").lower() in _PLAIN_ENCODINGS:
            response.content = _redact_body(run, run.secrets.response_redactor, content)
            return
        # Closing the connection instead would make Chromium resend the request.
        flow.response = get_stopped_response(502)
        await run.report_stopped_request(
            state.allowed.request, state.allowed.key, ErrorCode.NETWORK, _UNSEARCHABLE_MESSAGE
        )

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        message = flow.websocket.messages[-1]
        if not message.from_client:
            run = current_run.get()
            message.content = _redact_body(run, run.secrets.response_redactor, message.content)


def _redact_body(run: RunState, redactor: Redactor, data: bytes) -> bytes:
    if (redacted := redactor.redact_bytes(data)) != data and not run.has_redacted_body:
        run.has_redacted_body = True
        tasks.start_background(run.send_notification(BodyRedacted(run=run.serial)))
    return redacted


def _may_reflect_secret(run: RunState, flow: http.HTTPFlow) -> bool:
    """Includes redirects from a recipient, since a 307 or the server itself may have forwarded the value."""
    domains = run.secrets.recipient_domains
    if not domains or not (allowed := get_flow_state(flow).allowed):
        return False
    redirectors = allowed.provenance.initiators if allowed.provenance.redirect_count else []
    return any(origin.domain in domains for origin in (allowed.request, *redirectors))


def _remove_content_length(request: http.Request, response: http.Response) -> None:
    if response.headers.pop("content-length", None) is None:
        return
    if response.is_http10:
        # Chromium ignores Transfer-Encoding in HTTP/1.0.
        response.http_version, response.headers["Connection"] = "HTTP/1.1", "close"
    use_chunked_encoding_if_needed(request, response)


def _create_redactor(run: RunState, redactor: Redactor) -> ChunkTransform:
    aligner = ChunkAligner(redactor)
    return lambda chunk: [_redact_body(run, redactor, aligner.align(chunk))]


def _create_decompressor(transform: ChunkTransform) -> ChunkTransform:
    """Handles a server that ignores `Accept-Encoding: identity`."""
    decompressor, has_input = zlib.decompressobj(zlib.MAX_WBITS | 32), False

    def decompress_chunk(chunk: bytes) -> Iterator[bytes]:
        nonlocal has_input
        if not chunk:
            if has_input and not decompressor.eof:
                raise ResponseAbortedError(ErrorCode.NETWORK, _UNSEARCHABLE_MESSAGE)
            yield from transform(b"")
            return
        has_input = True
        try:
            while not decompressor.eof and (output := decompressor.decompress(chunk, CHUNK_BYTES)):
                # One read can expand a thousandfold before any backpressure applies.
                if not buffer_accountant.admit_chunk(len(output)):
                    message = format_buffer_limit_message(current_run.get().config.limits)
                    raise ResponseAbortedError(ErrorCode.LIMIT, message)
                yield from transform(output)
                chunk = decompressor.unconsumed_tail
        except zlib.error as error:
            raise ResponseAbortedError(ErrorCode.NETWORK, _UNSEARCHABLE_MESSAGE) from error

    return decompress_chunk
