"""Reads how the user's code tells its best epoch. A branch that never runs can only be read."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from auditor.evidence.setup.habits import RISING, BestSoFar
from auditor.recording import source

BEST = re.compile(r"best|(?<![a-z])(min|max|lowest|highest)(?![a-z(])", re.IGNORECASE)
FALLING = re.compile(r"loss|err", re.IGNORECASE)
KEEPS = re.compile(r"save|state_dict|deepcopy")


def best_so_far(files: Iterable[str]) -> list[BestSoFar]:
    by_file = {file: source.nodes_of(file) for file in files}
    everything = [node for nodes in by_file.values() for node in nodes]
    return [
        found
        for file, nodes in by_file.items()
        for node in nodes
        if isinstance(node, ast.If)
        for found in _read(node, file, nodes, everything)
    ]


def _read(
    branch: ast.If, file: str, nodes: list[Any], everything: list[Any]
) -> Iterator[BestSoFar]:
    test = branch.test
    if not isinstance(test, ast.Compare) or len(test.ops) != 1:
        return
    if not isinstance(test.ops[0], ast.Gt | ast.GtE | ast.Lt | ast.LtE):
        return
    score, best = ast.unparse(test.left), ast.unparse(test.comparators[0])
    wants_more = isinstance(test.ops[0], ast.Gt | ast.GtE)
    if BEST.search(score):
        score, best, wants_more = best, score, not wants_more
    if BEST.search(score) or not BEST.search(best) or not re.fullmatch(r"[\w.]+", best):
        return
    direct = [n for one in branch.body if not isinstance(one, ast.If) for n in ast.walk(one)]
    updates = bool(source.stores(direct, best))
    keeps = any(isinstance(n, ast.Call) and KEEPS.search(ast.unparse(n.func)) for n in direct)
    counters = [ast.unparse(n.target) for n in branch.orelse if isinstance(n, ast.AugAssign)]
    if not keeps and not (updates and counters):
        return
    rises, falls = (bool(pattern.search(score)) for pattern in (RISING, FALLING))
    starts = [n for n in everything if _sets_constant(n, best)]
    loops = [n for n in nodes if isinstance(n, ast.For) and source.holds(n, branch.lineno)]
    epochs = loops[-1].body if loops and "epoch" in ast.unparse(loops[-1].target).lower() else []
    tested = {ast.unparse(n.left) for n in everything if isinstance(n, ast.Compare)}
    slips = {
        "reversed": rises != falls
        and "-" not in score
        and wants_more != rises
        and (updates or (not counters and not _stops(branch))),
        "never-updated": "best" in best.lower()
        and len(starts) == len(source.stores(everything, best)) == 1,
        "reset": any(start in epochs and start.lineno < branch.lineno for start in starts),
        "unreachable": len(starts) == 1 and _is_unbeatable(starts[0].value, wants_more, falls),
        "patience": updates
        and any(name in tested and not source.stores(direct, name) for name in counters),
    }
    slip = next((name for name, applies in slips.items() if applies), "")
    yield BestSoFar(ast.unparse(test), score, best, slip, source.place(file, branch.lineno))


def _stops(branch: ast.If) -> bool:
    """Code that saves as it gives up compares the other way round on purpose."""
    return any(isinstance(n, ast.Break | ast.Return | ast.AugAssign) for n in ast.walk(branch))


def _sets_constant(node: ast.AST, name: str) -> bool:
    return (
        isinstance(node, ast.Assign)
        and ast.unparse(node.targets[0]) == name
        and bool(
            re.fullmatch(r"-?([\d.e+]+|float\('-?inf'\)|\w+\.inf)", ast.unparse(node.value).lower())
        )
    )


def _is_unbeatable(start: ast.expr, wants_more: bool, is_loss: bool) -> bool:
    text = ast.unparse(start).lower()
    if wants_more:
        return "inf" in text and "-" not in text
    return is_loss and (text in ("0", "0.0") or "-" in text.partition("e")[0])
