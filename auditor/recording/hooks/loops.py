"""Compiles the user's code so that its `for` loops can be ended early. Lines keep their numbers."""

import ast
import re
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

# Gets a loop's items, and whether its body does something only every few rounds.
watchers: list[Callable[[Iterable[Any], bool], Iterable[Any]]] = []
_COMPILERS = re.compile(r"jit|vectorize|script|cuda|compile")


def through(items: Iterable[Any], is_periodic: bool) -> Iterable[Any]:
    return watchers[-1](items, is_periodic) if watchers else items


def compile_watched(
    source: str | bytes, file: str, mode: str = "exec", flags: int = 0, **_: Any
) -> CodeType:
    tree = compile(source, file, mode, flags | ast.PyCF_ONLY_AST, dont_inherit=True)
    code: CodeType = compile(_Watching().visit(tree), file, mode, flags, dont_inherit=True)
    return code


class _Watching(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        is_compiled = any(_COMPILERS.search(ast.unparse(one)) for one in node.decorator_list)
        yields = any(isinstance(one, ast.Yield | ast.YieldFrom) for one in ast.walk(node))
        is_left = is_compiled or yields or node.name in ("forward", "__getitem__")
        return node if is_left else self.generic_visit(node)

    def visit_For(self, node: ast.For) -> ast.AST:
        counters = _names(node.target)
        is_periodic = any(
            isinstance(one, ast.BinOp)
            and isinstance(one.op, ast.Mod)
            and _names(one.left) & counters
            for one in ast.walk(node)
        )
        # Imported in place, so that a function also works where it is pickled to.
        text = f"__import__({__name__!r}, fromlist=['_']).through(None, {is_periodic})"
        call: Any = ast.parse(text, mode="eval").body
        for part in ast.walk(call):
            ast.copy_location(part, node.iter)
        call.args[0], node.iter = node.iter, call
        return self.generic_visit(node)


def _names(node: ast.AST) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}
