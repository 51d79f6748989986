"""The source uses only Playwright's public API, and only methods and events that CDP defines."""

import ast
import re
from pathlib import Path

import playwright
import pytest

import appliance

PLAYWRIGHT_DIRECTORY = Path(playwright.__file__).parent
SOURCE_DIRECTORY = Path(appliance.__file__).parent
CDP_NAME = re.compile(r"[A-Z][A-Za-z]+\.[a-z][A-Za-z]+")


def find_private_accesses(source):
    """Returns private Playwright imports, and private attributes that `source` itself does not define."""
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    defined = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    defined |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    accessed = {node.attr for node in attributes if ast.unparse(node.value) not in ("self", "cls", "os")}
    private = {name for name in accessed - defined if re.fullmatch(r"_[a-z]\w*", name)}
    return private | set(re.findall(r"\bplaywright(?:\.\w+)*\._\w+", source))


def find_cdp_names(source):
    constants = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str) and CDP_NAME.fullmatch(value)}


@pytest.fixture(scope="module")
def sources():
    """The text of each module that can hold a Playwright object or a CDP session."""
    texts = {path: path.read_text() for path in SOURCE_DIRECTORY.rglob("*.py")}
    pattern = re.compile(r"^(from|import) (playwright|appliance\.(browser|runs|actions))", re.MULTILINE)
    browser_directory = SOURCE_DIRECTORY / "browser"
    return {
        path: text
        for path, text in texts.items()
        if path.is_relative_to(browser_directory) or pattern.search(text)
    }


def test_source_uses_no_private_playwright_attribute(sources):
    assert find_private_accesses("page._impl_obj._guid") == {"_impl_obj", "_guid"}
    assert find_private_accesses("from playwright._impl import page") == {"playwright._impl"}
    assert {path: names for path, text in sources.items() if (names := find_private_accesses(text))} == {}


def test_source_uses_only_defined_cdp_names(sources):
    protocol = (PLAYWRIGHT_DIRECTORY / "driver/package/types/protocol.d.ts").read_text()
    defined = set(re.findall(r'^ +"(\w+\.\w+)": ', protocol, re.MULTILINE))
    used = set().union(*map(find_cdp_names, sources.values()))
    assert "Page.navigate" in used
    assert used - defined == set()
