"""Decides from the AST whether rules may read a field of `input`.

A value that contains the field is followed through keys, imports, `:=`, `some … in`, arrays, the arguments
of the bundle's functions, `object.get`, `object.union` and `array.concat`. Any other use counts as a read.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from appliance.policy.syntax import Module, Node, Reference, get_keys, get_reference, get_string, walk_nodes

type Paths = frozenset[Reference]
"""Where the field may be inside a value. None is an array index."""
_NO_PATHS: Paths = frozenset()


class _FieldReadError(Exception):
    """Ends the analysis at the first possible read."""


def may_read(modules: list[Module], *field_path: str) -> bool:
    analysis = _Analysis(modules, field_path)
    try:
        for module in modules:
            for rule in module.rules:
                analysis.visit_rule(module, rule, {})
    except _FieldReadError, RecursionError:
        return True
    return False


def _select_keys(paths: Paths, keys: Iterable[str | None]) -> Paths:
    """Returns the paths inside `value[key]…`. A key of None may be any key."""
    for key in keys:
        paths = frozenset(path[1:] for path in paths if key is None or path[0] == key)
        if () in paths:
            raise _FieldReadError
    return paths


class _Analysis:
    def __init__(self, modules: list[Module], field_path: Reference) -> None:
        self.input_paths: Paths = frozenset({field_path})
        self.definitions = defaultdict[Reference, list[tuple[Module, Node]]](list)
        self._visited: set[object] = set()
        for module in modules:
            for rule in module.rules:
                self.definitions[*module.package, *get_keys(rule["head"]["ref"])].append((module, rule))

    def visit_rule(self, module: Module, rule: Node, arguments: dict[int, Paths]) -> None:
        if (key := (id(rule), *arguments.items())) in self._visited:
            return
        self._visited.add(key)
        scope, parameters = _Scope(self, module), rule["head"].get("args", [])
        names = [node["value"] for node in walk_nodes(parameters) if node.get("type") == "var"]
        for index, paths in arguments.items():
            # An output argument or a repeated parameter compares the value.
            if index >= len(parameters) or names.count(parameters[index]["value"]) > 1:
                raise _FieldReadError
            scope.bind_variable(parameters[index], paths)
        scope.visit_node([rule["body"], rule["head"] | {"args": None}])
        if "else" in rule:
            self.visit_rule(module, rule["else"], arguments)


class _Scope:
    """The variables of one rule. A name that nested bodies reuse keeps the paths of all its bindings."""

    def __init__(self, analysis: _Analysis, module: Module) -> None:
        self._analysis = analysis
        self._module = module
        self._variables: dict[str | None, Paths] = {"input": analysis.input_paths}

    def bind_variable(self, term: Node, paths: Paths) -> None:
        if term["type"] == "var":
            self._variables[term["value"]] = self._variables.get(term["value"], _NO_PATHS) | paths
        elif paths:
            raise _FieldReadError
        else:
            self.visit_node(term)

    def visit_node(self, node: Any) -> None:
        """Raises _FieldReadError if `node` reads the field, or uses a value that contains it."""
        match node:
            case {"type": "var" | "ref" | "array" | "call"}:
                if self._evaluate_term(node):
                    raise _FieldReadError
            case {"terms": [*terms]}:
                self.visit_node([{"type": "call", "value": terms}, node.get("with")])
            case {"target": target} if get_reference(target)[0] != "input":
                # `with` can replace a function that this analysis follows.
                raise _FieldReadError
            case {"symbols": [{"type": "call", "value": [_, *keys, variable, collection]}]}:
                self.visit_node(keys)
                self.bind_variable(variable, _select_keys(self._evaluate_term(collection), [None]))
            case dict():
                # A comprehension's body binds the variables that its head uses.
                self.visit_node([node[key] for key in sorted(node, key=lambda key: key != "body")])
            case list():
                for child in node:
                    self.visit_node(child)

    def _evaluate_term(self, term: Node) -> Paths:
        match term["type"], term.get("value"):
            case "var", _:
                return self._evaluate_term({"type": "ref", "value": [term]})
            case "ref", [head, *keys]:
                self.visit_node(keys)
                if head["type"] != "var":
                    return _select_keys(self._evaluate_term(head), map(get_string, keys))
                reference = get_reference(term)
                return _NO_PATHS.union(
                    *(
                        _select_keys(self._variables.get(name, _NO_PATHS), path)
                        for name, *path in (reference, self._module.expand_import(reference))
                    )
                )
            case "array", [*items]:
                return frozenset((None, *path) for item in items for path in self._evaluate_term(item))
            case "call", [operator, *arguments]:
                return self._evaluate_call(self._module.expand_import(get_reference(operator)), arguments)
        self.visit_node(term)
        return _NO_PATHS

    def _evaluate_call(self, name: Reference, arguments: list[Node]) -> Paths:
        known = self._analysis.definitions
        if definitions := known.get((*self._module.package, *name)) or known.get(name):
            evaluated = {index: self._evaluate_term(term) for index, term in enumerate(arguments)}
            for module, rule in definitions:
                self._analysis.visit_rule(
                    module, rule, {index: paths for index, paths in evaluated.items() if paths}
                )
            return _NO_PATHS
        match name, arguments:
            case ("assign",), [variable, value]:
                self.bind_variable(variable, self._evaluate_term(value))
            case ("object", "union") | ("array", "concat"), [first, second]:
                return self._evaluate_term(first) | self._evaluate_term(second)
            case ("object", "get"), [container, key, default] if key["type"] in ("string", "array"):
                self.visit_node(key)
                keys = map(get_string, key["value"] if key["type"] == "array" else [key])
                return _select_keys(self._evaluate_term(container), keys) | self._evaluate_term(default)
            case _:
                self.visit_node(arguments)
        return _NO_PATHS
