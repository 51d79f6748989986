"""Generates the JSON Schemas of the policy inputs, which `opa check` uses to detect unknown fields."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from appliance.policy.models import INPUT_BY_PACKAGE


def write_schemas(directory: Path, write_file: Callable[[Path, bytes], object] = Path.write_bytes) -> None:
    directory.mkdir(exist_ok=True)
    for package, model in INPUT_BY_PACKAGE.items():
        schema = model.model_json_schema(mode="serialization")
        simplified = _simplify_schema(schema, schema.pop("$defs"))
        write_file(
            directory / f"{package.partition('.')[2]}.json", f"{json.dumps(simplified, indent=1)}\n".encode()
        )


def _simplify_schema(node: Any, definitions: dict[str, Any]) -> Any:
    """Inlines each `$ref`, and replaces `anyOf` with a `type` list: OPA checks no fields inside `anyOf`."""
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _simplify_schema(definitions[node["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in node:
        first = _simplify_schema(node["anyOf"][0], definitions)
        return first | {"type": [first["type"], "null"]}
    return {key: _simplify_schema(part, definitions) for key, part in node.items()}
