"""Cuts off a module that starts to train while it is being imported."""

import ast
import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

_MUTATORS = ("append", "extend", "insert", "pop", "remove", "update")


class TrainingOnImport(BaseException):
    """Not an Exception, so that the script's own handlers let it pass."""

    def __init__(self, frames: list[tuple[FrameType, int]]) -> None:
        frame, line = frames[0]
        name = Path(frame.f_code.co_filename).name
        super().__init__(f"{name} trains a model when it is imported (line {line})")
        self._modules = [(dict(f.f_globals), f.f_code.co_filename, line) for f, line in frames]

    def finished(self, module: str, name: str) -> dict[str, Any]:
        """The module's names so far, or none if the rest of its code would still change `name`."""
        for names, file, line in self._modules:
            if module == names["__name__"] or Path(module).absolute() == Path(file).absolute():
                body = ast.parse(Path(file).read_bytes()).body
                rest = (statement for statement in body if (statement.end_lineno or 0) >= line)
                return {} if any(_changes(statement, name) for statement in rest) else names
        return {}


def _changes(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name == name
    is_mutator = isinstance(node, ast.Attribute) and node.attr in _MUTATORS
    if is_mutator or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        root = node
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        if isinstance(root, ast.Name) and root.id == name:
            return True
    return any(_changes(child, name) for child in ast.iter_child_nodes(node))


@contextmanager
def stopping_training() -> Iterator[None]:
    """A backward pass raises `TrainingOnImport` if a module's top level has led to it."""
    import torch

    original = torch.autograd.backward

    def backward(*arguments: Any, **options: Any) -> Any:
        frames = [
            (frame, line)
            for frame, line in traceback.walk_stack(inspect.currentframe())
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        ]
        if frames:
            raise TrainingOnImport(frames)
        return original(*arguments, **options)

    torch.autograd.backward = backward
    try:
        yield
    finally:
        torch.autograd.backward = original
