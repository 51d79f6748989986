"""Classifies a GraphQL request as a read-only query or as a possible mutation."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from appliance.policy.bodies import MAX_DEPTH, Body, normalize_field_name

type Classification = Literal["none", "query", "unsafe"]
MAX_TOKENS = 20_000
_GRAPHQL_INDICATOR = re.compile(r"graph_?ql|\bgql\b", re.IGNORECASE)
# These fields refer to an operation stored on the server, which may be a mutation.
_PERSISTED_OPERATION_FIELDS = {"documentid", "doc_id", "queryid", "query_id", "persistedquery"}


def classify_request(body: Body, path: str, content_type: str) -> Classification:
    """Returns "query" if `body` only reads, "unsafe" if it may mutate, and "none" if it is not GraphQL.

    Every operation contains a brace, so a `query` field without one is an ordinary search parameter, unless
    `path` or `content_type` indicates GraphQL.
    """
    is_graphql_endpoint = body.kind != "none" and bool(_GRAPHQL_INDICATOR.search(f"{path} {content_type}"))
    fields = list(_iterate_fields([{name: value} for name, *values in body.pairs for value in values], 0))
    fields += _iterate_fields([document for document in body.documents if isinstance(document, list)], 0)
    queries = [value for name, value in fields if name == "query" and isinstance(value, str)]
    queries += [text for text in body.documents if body.kind == "text"]
    queries = [text for text in dict.fromkeys(queries) if is_graphql_endpoint or "{" in text]
    names = {name for name, _ in fields}
    if "persistedquery" in names or (
        names & _PERSISTED_OPERATION_FIELDS and (is_graphql_endpoint or "variables" in names)
    ):
        return "unsafe"
    # If a key occurs three times, its middle value is in neither interpretation.
    batch = [item for document in body.documents if isinstance(document, list) for item in document]
    if queries and (
        body.has_duplicate_keys or any(not isinstance(item, dict) or "query" not in item for item in batch)
    ):
        return "unsafe"
    if not queries:
        return "unsafe" if is_graphql_endpoint or names >= {"operationname", "variables"} else "none"
    return "query" if all(map(_is_read_only, queries)) else "unsafe"


def is_mutation(text: str) -> bool:
    """Whether `text` parses and contains a mutation, which makes even a GET a write."""
    return "mutation" in text and "{" in text and "mutation" in (_parse_operation_types(text) or ())


def _iterate_fields(value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """Yields each field of a request or a batch, including those nested in protocol envelopes."""
    if depth > MAX_DEPTH:
        yield "persistedquery", None
    elif isinstance(value, list):
        for part in value:
            yield from _iterate_fields(part, depth + 1)
    elif isinstance(value, dict):
        for name, part in value.items():
            yield normalize_field_name(name), part
            if normalize_field_name(name) in ("operations", "extensions", "payload"):
                with suppress(ValueError, RecursionError):
                    part = json.loads(part, object_pairs_hook=_split_pairs) if isinstance(part, str) else part
                yield from _iterate_fields(part, depth + 1)


def _split_pairs(pairs: list[tuple[str, Any]]) -> list[dict[str, Any]]:
    return [{name: value} for name, value in pairs]


def _is_read_only(text: str) -> bool:
    operations = _parse_operation_types(text)
    return bool(operations) and "mutation" not in (operations or ())


def _parse_operation_types(text: str) -> set[str] | None:
    import graphql  # Slow to import, and few runs need it.

    try:
        definitions = graphql.parse(text, no_location=True, max_tokens=MAX_TOKENS).definitions
    except graphql.GraphQLError, RecursionError:
        return None
    return {item.operation.value for item in definitions if isinstance(item, graphql.OperationDefinitionNode)}
