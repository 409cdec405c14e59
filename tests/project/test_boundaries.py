"""The rules of docs/architecture.md that the source itself can show."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import crowdfit

PACKAGE = Path(crowdfit.__file__).parent
TREES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def defined_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield getattr(node, "attr", getattr(node, "id", ""))
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            yield node.attr  # inherited


def borrowed_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                yield node.attr
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("crowdfit."):
            yield from (alias.name for alias in node.names)


def test_no_part_reaches_into_the_privates_of_another():
    # A named tuple's methods only look private.
    own = defaultdict(lambda: {"_asdict", "_replace", "_fields", "_make"})
    for path, tree in TREES.items():
        own[path.parts[0]].update(defined_names(tree))
    reached = {
        f"{path}: {name}"
        for path, tree in TREES.items()
        for name in borrowed_names(tree)
        if is_private(name) and name not in own[path.parts[0]]
    }
    assert not reached


def test_only_the_commands_own_layers_spell_out_flags():
    spelled = set()
    for path, tree in TREES.items():
        if path.parts[0] in ("_cli", "_workflow"):
            continue
        exempt = {
            id(node.value)
            for node in ast.walk(tree)
            if isinstance(node, ast.Expr) or (isinstance(node, ast.keyword) and node.arg == "flag")
        }
        spelled |= {
            f"{path}: {node.value}"
            for node in ast.walk(tree)
            if isinstance(node, ast.Constant) and id(node) not in exempt
            if re.search(r"(^|\s)--[a-z]{2}", str(node.value))
        }
    assert not spelled


def test_the_architecture_page_names_only_what_exists():
    page = (PACKAGE.parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`(_[a-z]+(?:/[\w.]+)+|_[a-z]+\.py)`", page))
    assert len(named) > 10
    assert not {name for name in named if not (PACKAGE / name).exists()}
    parts = {path.parts[0].removesuffix(".py") for path in TREES} - {"__init__", "__main__"}
    assert not {part for part in parts if f"`{part}" not in page}
