"""Builds the policy input for one HTTP request."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from appliance.core.urls import Origin
from appliance.policy import bodies, graphql, paths
from appliance.policy.models import Request

SAFE_METHODS = {"GET", "HEAD", "OPTIONS"}
METHOD_HEADERS = ("x-http-method-override", "x-http-method", "x-method-override")
METHOD_FIELDS = ("_method", "_httpmethod", "x-http-method-override")
PATH_HEADERS = ("x-original-url", "x-rewrite-url")
REPORT_TYPES = ("text/ping", "application/csp-report", "application/reports+json")


def build_request(
    method: str, origin: Origin, target: str, headers: Mapping[str, str], content: bodies.ByteSequence
) -> Request:
    raw_path, _, query = target.partition("?")
    content_type, is_upgrade = headers.get("content-type", ""), "upgrade" in headers
    body = bodies.decode_body(content, content_type, headers.get("content-encoding", ""), query)
    # Some servers treat underscores in a header name as hyphens.
    normalized_headers = [(name.lower().replace("_", "-"), value) for name, value in headers.items()]
    overrides = [value for name, value in normalized_headers if name in METHOD_HEADERS]
    overrides += [
        str(value) for name, *values in body.pairs if name.lower() in METHOD_FIELDS for value in values
    ]
    methods = list(dict.fromkeys([method, *(text.strip().upper()[:16] for text in overrides)]))[:8]
    rewrites = [_extract_path(value) for name, value in normalized_headers if name in PATH_HEADERS]
    interpretations = list(
        dict.fromkeys(path for text in (raw_path, *rewrites) for path in paths.list_interpretations(text))
    )
    has_mutation = any(
        graphql.is_mutation(str(value)) for name, value, _ in body.pairs if name == "query" and not content
    )
    write = is_upgrade or bool(content) or has_mutation or not SAFE_METHODS.issuperset(methods)
    fetch_mode = headers.get("sec-fetch-mode")
    return Request(
        **dict(origin),
        kind="socket" if is_upgrade else "request",
        method=method,
        methods=methods,
        path=interpretations[0],
        paths=interpretations,
        raw_path=raw_path,
        query=query,
        body=body.kind,
        fields=body.fields,
        other_fields=body.alternative_fields,
        values=body.values,
        graphql=graphql.classify_request(body, interpretations[0], content_type) if write else "none",
        write=write,
        # Plain HTTP has no Sec-Fetch headers, but a page cannot remove Upgrade-Insecure-Requests from a
        # navigation.
        navigation=fetch_mode == "navigate" if fetch_mode else "upgrade-insecure-requests" in headers,
        beacon=write and (fetch_mode == "no-cors" or content_type.startswith(REPORT_TYPES)),
        service_worker="service-worker" in headers,
    )


def _extract_path(url: str) -> str:
    try:
        return urlsplit(url).path or "/"
    except ValueError:
        return url
