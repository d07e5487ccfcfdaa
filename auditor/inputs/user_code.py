"""Loads an object of the user's that an option names as `module:name`."""

import functools
import importlib
import runpy
import sys
from pathlib import Path
from typing import Any

from auditor import words
from auditor.errors import AuditError


def load_object(spec: Any, option: str) -> Any:
    """`module` is importable from the working folder, or is the path of a .py file."""
    if not isinstance(spec, str):
        return spec
    module, _, name = spec.rpartition(":")
    if not module or not name:
        raise AuditError(f"{option} takes module:name, such as train:val_transform, not {spec!r}.")
    is_file = module.endswith(".py")
    folder = str(Path(module).absolute().parent if is_file else Path.cwd())
    sys.path.insert(0, folder)
    arguments, sys.argv = sys.argv, [module]  # The module may parse the command line on import.
    try:
        found = runpy.run_path(module) if is_file else vars(importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise AuditError(
            f"Cannot import {module} for {option} ({words.first_line(error)}); run the audit from "
            "the folder in which that import works."
        ) from None
    finally:
        sys.path.remove(folder)
        sys.argv = arguments
    first, *rest = name.split(".")
    try:
        return functools.reduce(getattr, rest, found[first])
    except (KeyError, AttributeError):
        raise AuditError(
            f"{module} has no {name!r}; give {option} a name that it defines."
        ) from None
