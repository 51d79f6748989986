"""Bundles the ES modules in `injected/` into classic scripts at run time, so there is no build step.

Modules may use only `import { name } from "./relative/path.js"` and `export` before a declaration.
"""

import json
import posixpath
import re
from functools import cache
from pathlib import Path

from appliance.browser import property_aliases

LOAD = "loadFumehood()"
"""An expression that initializes the isolated script and evaluates to its API object."""
_SOURCE_DIRECTORY = Path(__file__).with_name("injected")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(\.[\w./]+)";', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function\*?|const|class) (\w+))", re.MULTILINE)
_COMMENT_LINES = re.compile(r"^ *(?://.*|/\*\*(?:[^*]|\*(?!/))*+\*/)\n", re.MULTILINE)


@cache
def build_isolated_script() -> str:
    """Returns the script for each document's isolated world.

    Apart from the event relay, it only defines the function that `LOAD` calls, so a frame that is never read
    is not initialized.
    """
    modules, names = property_aliases.rename_properties(_bundle_modules("main.js"))
    aliases = _bundle_modules("dom/property_aliases.js", f"defineAliases({json.dumps(names)})")
    descriptor = f"{{ value() {{ {aliases}{modules} return globalThis.fumehood; }} }}"
    relay = _bundle_modules("input/event_relay.js")
    return f'{relay}Object.defineProperty(globalThis, "loadFumehood", {descriptor});'


@cache
def build_monitor_script() -> str:
    """Returns the script for each document's main world."""
    return _bundle_modules("monitor/main.js")


@cache
def build_worker_script() -> str:
    return _bundle_modules("monitor/worker.js")


def _bundle_modules(entry_path: str, call: str = "") -> str:
    """Concatenates `entry_path` and its imports in dependency order, each in its own function scope.

    `call` is a call of one of the entry module's exports, which is evaluated last.
    """
    definitions: dict[str, str] = {}

    def add_module(path: str, importers: tuple[str, ...]) -> str:
        """Returns the name of the variable that contains the module's exports."""
        if path in importers:
            raise ImportError(f"import cycle: {' -> '.join((*importers, path))}")
        variable = "$" + path.removesuffix(".js").replace("/", "$")
        if path in definitions:
            return variable

        def replace_import(match: re.Match[str]) -> str:
            imported_path = posixpath.normpath(posixpath.join(posixpath.dirname(path), match[2]))
            return f"const {match[1]} = {add_module(imported_path, (*importers, path))};"

        # Comments are removed because every new document parses the bundle.
        source = _COMMENT_LINES.sub("", (_SOURCE_DIRECTORY / path).read_text(encoding="utf-8"))
        exports = ", ".join(name for _, name in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", _IMPORT.sub(replace_import, source))
        definitions[path] = f"const {variable} = (() => {{\n{body}return {{ {exports} }};\n}})();\n"
        return variable

    entry_variable = add_module(entry_path, ())
    epilogue = f"{entry_variable}.{call};\n" if call else ""
    return f'(() => {{\n"use strict";\n{"".join(definitions.values())}{epilogue}}})();\n'
