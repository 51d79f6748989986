"""Builds minimal JSON Schemas, because they consume model tokens on every turn."""

from collections.abc import Hashable
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter

from appliance.core.api_model import ApiModel

_RETAINED_KEYWORDS = ("type", "enum", "required")


def build_compact_schema(model: type[ApiModel]) -> dict[str, Any]:
    """Omits references, unions and bounds. Validation against `model` still enforces them."""
    # Built per field and cached by type: most fields share a type, and building every model takes 100 ms.
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    required = [name for name, field in fields.items() if field.is_required()]
    properties = {
        name: _build_type_schema(cast(Hashable, field.annotation)) for name, field in fields.items()
    }
    required_entry = {"required": required} if required else {}
    return {"type": "object", **required_entry, "properties": properties, "additionalProperties": False}


@cache
def _build_type_schema(annotation: Any) -> dict[str, Any]:
    full_schema = TypeAdapter(annotation).json_schema()
    return _compact_node(full_schema, full_schema.get("$defs", {}))


def strip_constraints(node: dict[str, Any]) -> dict[str, Any]:
    retained = {key: child for key, child in node.items() if key not in ("enum", "required")}
    return {
        key: strip_constraints(child) if isinstance(child, dict) else child for key, child in retained.items()
    }


def list_sibling_fields(model: type[ApiModel], path: str) -> list[str]:
    """Returns the field names of the object that contains the dotted `path`."""
    node = build_compact_schema(model)
    for segment in path.split(".")[:-1]:
        node = node.get("items") or node.get("properties", {}).get(segment, node)
    return list(node["properties"])


def _compact_node(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in node:
        return _compact_node(definitions[node["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in node:
        return _compact_node(node["anyOf"][0], definitions)
    result = {key: node[key] for key in _RETAINED_KEYWORDS if key in node}
    if "items" in node:
        result["items"] = _compact_node(node["items"], definitions)
    if "properties" in node:
        result["properties"] = {
            name: _compact_node(child, definitions) for name, child in node["properties"].items()
        }
        result["additionalProperties"] = False
    return result
