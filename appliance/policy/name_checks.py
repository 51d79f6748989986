"""Rejects custom rules that compile but can never affect a decision, because a name is misspelled."""

from appliance.core.errors import suggest_spelling
from appliance.policy import syntax
from appliance.policy.bundle import CUSTOM_PREFIX, Bundle
from appliance.policy.errors import FileLocation, PolicyFileError
from appliance.policy.models import INPUT_BY_PACKAGE
from appliance.policy.syntax import Node, Parser, Reference

_RULE_SET_NAMES = ("deny", "ask", "exempt")


async def check_custom_names(bundle: Bundle, parser: Parser) -> None:
    for module in await parser.parse_modified():
        if not module.name.startswith(CUSTOM_PREFIX):
            continue
        path, package = bundle.source_paths[module.name], module.package_name
        if package in INPUT_BY_PACKAGE:
            for rule in module.rules:
                await _check_rule_head(rule["head"], FileLocation(path, syntax.get_line(rule)), parser)
        elif not await _is_package_referenced(module.package, parser):
            raise PolicyFileError(
                FileLocation(path, syntax.get_line(module.tree["package"])),
                f"the package {package} is never queried.",
                suggest_spelling(package, INPUT_BY_PACKAGE),
            )


async def _check_rule_head(head: Node, location: FileLocation, parser: Parser) -> None:
    name = head.get("name")
    if name in _RULE_SET_NAMES and "value" in head:
        raise PolicyFileError(location, f"{name} is a set.", f"Write `{name} contains … if`.")
    if (
        name
        and name not in _RULE_SET_NAMES
        and (name == "allow" or not await _is_name_referenced(name, parser))
    ):
        raise PolicyFileError(
            location, f"the rule {name} is never referenced.", suggest_spelling(name, _RULE_SET_NAMES)
        )
    if name == "exempt" and (rule_id := syntax.get_string(head["key"])) is not None:
        modules = await parser.parse_containing(f'"{rule_id}"')
        if all(defined_id != rule_id for defined_id, _, _ in syntax.find_rule_ids(modules)):
            known_ids = [defined_id for defined_id, _, _ in syntax.find_rule_ids(await parser.parse_all())]
            raise PolicyFileError(
                location, f"no exemptible rule has the id {rule_id}.", suggest_spelling(rule_id, known_ids)
            )


async def _is_name_referenced(name: str, parser: Parser) -> bool:
    def has_reference(modules: list[syntax.Module]) -> bool:
        return any(name in reference for module in modules for reference in module.references)

    # A short name is a substring of most built-in files, so they are parsed only if necessary.
    return has_reference(await parser.parse_modified()) or has_reference(await parser.parse_containing(name))


async def _is_package_referenced(package: Reference, parser: Parser) -> bool:
    return any(
        all(key in (None, part) for key, part in zip(reference, package, strict=False))
        for module in await parser.parse_containing(str(package[-1]))
        for reference in module.references
        if reference[0] == "data"
    )
