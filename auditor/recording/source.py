"""Reads the user's code around a place that it was seen to run."""

import ast
import functools
import linecache
from pathlib import Path
from types import FrameType
from typing import Any


def place(file: str, line: int) -> str:
    name = Path(file).name
    return f"{name}, line {line}" if ".ipynb, cell" in name else f"{name}:{line}"


def nodes_of(file: str) -> list[Any]:
    """Outermost first."""
    linecache.checkcache(file)
    return _parsed("".join(linecache.getlines(file)))


@functools.lru_cache(64)
def _parsed(text: str) -> list[Any]:
    try:
        return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return []


def holds(node: Any, line: int) -> bool:
    return bool(getattr(node, "lineno", line + 1) <= line <= node.end_lineno)


def around(frame: FrameType) -> list[Any]:
    return [node for node in nodes_of(frame.f_code.co_filename) if holds(node, frame.f_lineno)]


def assigned_name(frame: FrameType) -> str:
    """Such as "val_loader", if the frame's statement gives one name to what it calls."""
    for node in around(frame):
        is_call = isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
        if is_call and not isinstance(node.targets[0], ast.Tuple):
            return ast.unparse(node.targets[0])
    return ""


def stores(nodes: list[Any], name: str) -> list[Any]:
    """The nodes that give a value to a name, or to an attribute such as "self.best"."""
    return [
        node
        for node in nodes
        if (isinstance(getattr(node, "ctx", None), ast.Store) and ast.unparse(node) == name)
        or (isinstance(node, ast.arg) and node.arg == name)
    ]


def origin(frame: FrameType, name: str) -> str:
    """Where a variable got its value, followed into the file's function that returned it."""
    file, line = frame.f_code.co_filename, frame.f_lineno
    nodes = nodes_of(file)
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]

    def scope(at: int) -> Any:
        return next((one for one in functions[::-1] if holds(one, at)), None)

    for _ in range(3):
        made = [
            node
            for node in nodes
            if isinstance(node, ast.Assign | ast.AugAssign) and node.lineno <= line
            if scope(node.lineno) is scope(line) and stores(list(ast.walk(node)), name)
        ]
        if not made:
            break
        last = max(made, key=lambda node: node.lineno)
        line, called = last.lineno, ast.unparse(getattr(last.value, "func", last))
        ending: Any = next((one.body[-1] for one in functions if one.name == called), None)
        if not (isinstance(last, ast.Assign) and isinstance(ending, ast.Return) and ending.value):
            break
        taken, given = (getattr(one, "elts", [one]) for one in (last.targets[0], ending.value))
        returned = dict(zip(map(ast.unparse, taken), map(ast.unparse, given), strict=False))
        line, name = ending.lineno, returned.get(name, "")
    return place(file, line)
