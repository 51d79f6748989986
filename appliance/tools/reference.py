"""Prints docs/reference.md from the declarations of the tools, the actions and the limits."""

from collections.abc import Iterable
from typing import Any

from appliance.actions import ACTIONS
from appliance.actions.base import Action
from appliance.config.limits import GIB, KIB, MIB, Limits
from appliance.core.api_model import ApiModel
from appliance.tools.catalog import TOOLS

_INTRODUCTION = """# Reference

`make reference` generates this page from the declarations. [Tools](tools.md) describes behaviour.
Fields in bold are required.
"""
_EXTRA_FIELDS_BY_TOOL = {"browser_act": ", and `action` with its fields, or `steps`"}
_LIMITS_INTRODUCTION = """Each limit is a setting under `limits`. It applies per run unless its description
says otherwise, and is charged before the operation starts."""


def render_reference() -> str:
    tool_rows = (
        [
            f"`{name}`",
            tool.get_description().partition(" Actions:")[0],
            _format_fields(tool) + _EXTRA_FIELDS_BY_TOOL.get(name, ""),
        ]
        for name, tool in TOOLS.items()
    )
    action_rows = (
        [f"`{name}`", action.effect, _format_fields(action, Action)] for name, action in ACTIONS.items()
    )
    limit_rows = (
        [
            f"`{name}`",
            *(_format_limit(name, field[key]) for key in ("default", "maximum")),
            field.get("description", ""),
        ]
        for name, field in Limits.model_json_schema()["properties"].items()
    )
    return "\n".join(
        [
            _INTRODUCTION,
            _format_table("Tools", "", ["Tool", "Description", "Fields"], tool_rows),
            _format_table(
                "Actions",
                f"Every action also takes `pageId`, {_format_fields(Action)}.",
                ["Action", "Effect", "Fields"],
                action_rows,
            ),
            _format_table(
                "Limits",
                _LIMITS_INTRODUCTION,
                ["Limit", "Default", "Maximum", "Description"],
                limit_rows,
            ),
        ]
    )


def _format_table(title: str, introduction: str, headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows)]
    return f"## {title}\n\n" + (introduction and f"{introduction}\n\n") + "".join(lines)


def _format_fields(model: type[ApiModel], base_model: type[ApiModel] = ApiModel) -> str:
    """Lists the fields that `model` adds to `base_model`."""
    schema, base_fields = model.model_json_schema(), base_model.model_json_schema()["properties"]

    def format_field(name: str, field: dict[str, Any]) -> str:
        field = field.get("anyOf", [field])[0]
        field = field.get("items", field)
        field = schema["$defs"][field["$ref"].rpartition("/")[2]] if "$ref" in field else field
        bounds = [f"up to {field['maximum']:,.0f}"] if "maximum" in field else []
        notes = ", ".join(field.get("enum", bounds))
        return (f"**`{name}`**" if name in schema.get("required", []) else f"`{name}`") + (
            notes and f" ({notes})"
        )

    return ", ".join(
        format_field(*item) for item in schema["properties"].items() if item[0] not in base_fields
    )


def _format_limit(name: str, value: int) -> str:
    units = {"GiB": GIB, "MiB": MIB, "KiB": KIB} if name.endswith("_bytes") else {}
    return next((f"{value // size:,} {unit}" for unit, size in units.items() if value >= size), f"{value:,}")


if __name__ == "__main__":
    print(render_reference(), end="")
