"""Turns the fields of `Config` into options, for the command and for pytest alike."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from auditor.config import Config

_OPTIONS = [option for option in fields(Config) if "help" in option.metadata]
_NUMBERS = re.compile(r"[\[(]?-?[\d.][-\d.,e ]*[\])]?")


def add_options(add: Callable[..., object], prefix: str = "", only: Sequence[str] = ()) -> None:
    """`add` is argparse's `add_argument` or pytest's `addoption`.

    Values stay text and default to None: `Config.load` parses them, and fills in the rest.
    """
    for option in (option for option in _OPTIONS if not only or option.name in only):
        about = option.metadata
        settings: dict[str, Any] = {"default": None, "help": about["help"].replace("%", "%%")}
        if option.default is False:
            settings["action"] = "store_true"
        else:
            settings["metavar"] = about["metavar"]
            if option.default not in (None, ()):
                settings["help"] += f" (default: {option.default})"
        if about.get("many") == "append":
            settings["action"] = "append"
        elif about.get("many") == "values":
            settings["nargs"] = "+"
        add(_flag(prefix + option.name), dest=prefix + option.name, **settings)


def given_options(parsed: Namespace, prefix: str = "") -> dict[str, Any]:
    return {option.name: getattr(parsed, prefix + option.name, None) for option in _OPTIONS}


def bind_numbers(words: Sequence[str]) -> list[str]:
    """Make `--mean 0.5 0.5 0.5` one word, or argparse would take a DATA after it for a number."""
    flags = {_flag(option.name) for option in _OPTIONS if option.metadata.get("many") == "values"}
    bound: list[str] = []
    for word in words:
        flag, equals, _ = bound[-1].partition("=") if bound else ("", "", "")
        if flag in flags and _NUMBERS.fullmatch(word):
            bound[-1] += (" " if equals else "=") + word
        else:
            bound.append(word)
    return bound


def with_default_out(config: Config, data: str | Path | None) -> Config:
    """Unlike `auditor.audit`, the command and the plugin always leave a report."""
    # Not `resolve`: a linked dataset goes by the name that the user gave it.
    path = Path(os.path.normpath(Path(data or "setup").absolute()))
    name = path.name if path.is_dir() else path.stem
    name = (name or "dataset") + "-sample" * bool(config.sample)  # The full report is kept.
    return replace(config, out=config.out or Path("reports", name))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
