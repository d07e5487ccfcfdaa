"""Sees where a loop keeps its best model, from the code around each call that saves one."""

import ast
import re
from typing import Any

import torch
from torch import nn

from auditor.recording.best_so_far import BEST
from auditor.recording.hooks.isolation import Hook, Hooks
from auditor.recording.hooks.patches import line_of, users_frames
from auditor.recording.source import around, nodes_of, stores


class SelectionWatch:
    def __init__(self) -> None:
        self.places: dict[str, str] = {}
        self.by_reference = ""
        self.plateau_argument = ""  # As it is written.
        self._judged: set[str] = set()

    def observe(self, hooks: Hooks) -> None:
        hooks.observe(torch, "save", self._keep)
        hooks.observe(nn.Module, "state_dict", self._keep)
        hooks.observe(torch.optim.lr_scheduler.ReduceLROnPlateau, "step", self._plateau)

    def _keep(self, *_: Any, **options: Any) -> Hook:
        if options.get("prefix"):  # A layer, inside its model's call.
            return
        callers = list(users_frames())
        if (key := " ".join(map(line_of, callers))) in self._judged:
            return
        self._judged.add(key)
        for frame in callers:
            nodes = around(frame)
            tests = [n for n in nodes if isinstance(n, ast.If) and _picks_the_best(n)]
            if tests:
                self.places.setdefault("checkpoint", line_of(frame))
                if frame is callers[0] and any(
                    _holds_weights(node, tests[-1], nodes_of(frame.f_code.co_filename))
                    for node in nodes
                ):
                    self.by_reference = line_of(frame)
                break
        yield

    def _plateau(self, *_: Any, **__: Any) -> Hook:
        frame = next(users_frames(), None)
        if frame and "schedule" not in self.places:
            for node in around(frame):
                if (
                    isinstance(node, ast.Call)
                    and getattr(node.func, "attr", "") == "step"
                    and node.args
                ):
                    self.plateau_argument = ast.unparse(node.args[0])
                    self.places["schedule"] = line_of(frame)
        yield


def _picks_the_best(node: ast.If) -> bool:
    test = ast.unparse(node.test)
    return bool(BEST.search(test)) and (bool(re.search("[<>]", test)) or "is_best" in test)


def _holds_weights(node: ast.AST, branch: ast.If, whole: list[Any]) -> bool:
    """Such as `best = model.state_dict()`, unless that is only there to be saved or copied."""
    if not isinstance(node, ast.Assign):
        return False
    pairs = [(node.targets[0], node.value)]
    if isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple):
        pairs = list(zip(node.targets[0].elts, node.value.elts, strict=False))
    below: list[Any] = list(ast.walk(branch))
    read = {
        ast.unparse(n)
        for n in below
        if isinstance(getattr(n, "ctx", None), ast.Load) and n.lineno > node.lineno
    }
    read -= {
        ast.unparse(call.args[0])
        for call in whole
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "load_state_dict"
        if call.args
        if not any(
            getattr(n, "lineno", 0) > node.lineno for n in stores(whole, ast.unparse(call.args[0]))
        )
    }
    return any(
        re.fullmatch(r"[\w.]+\.state_dict\(\)(\.copy\(\))?", ast.unparse(value))
        and isinstance(target, ast.Name | ast.Attribute)
        and ast.unparse(target) not in read
        for target, value in pairs
    )
