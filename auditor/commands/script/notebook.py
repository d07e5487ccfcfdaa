"""Runs a notebook's code cells in order, as IPython would, and installs nothing."""

import ast
import asyncio
import inspect
import json
import linecache
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from auditor import wording
from auditor.errors import AuditError
from auditor.guard import imports
from auditor.recording.hooks.loops import compile_watched

INSTALLS = re.compile(
    r"\b(pip3?|conda|mamba|apt(-get)?|uv)\b.*\b(install|uninstall|update|add)\b|nvidia-smi"
)
DRAWS = re.compile(r"\b(plt|sns)\.|imshow\(")
BUILDS = re.compile(r"backward|optim|DataLoader|\bnn\.|models\.|transforms\.|requires_grad|\.fit\(")
IDLE_MAGICS = (
    "pip",
    "conda",
    "mamba",
    "uv",
    "matplotlib",
    "tensorboard",
    "load_ext",
    "reload_ext",
    "autoreload",
    "config",
    "wandb",
)


def read_cells(path: str) -> dict[str, str]:
    """Each code cell, by a name that tracebacks and findings can cite. Text cells count too."""
    try:
        cells = json.loads(Path(path).read_bytes())["cells"]
        return {
            f"{path}, cell {number}": "".join(cell["source"])
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        }
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise AuditError(
            f"Cannot read the notebook {path} ({wording.first_line(error)}); save it again."
        ) from None


def run_notebook(path: str, is_forgiven: Callable[[BaseException, bool], bool]) -> None:
    """`is_forgiven` gets an error, and whether its cell only draws. Then the next cell runs."""
    shell = _shell()
    sys.path.insert(0, "")
    for name, source in read_cells(path).items():
        # The body of such a cell is run as it stands, so that its lines keep their numbers.
        source = re.sub(
            r"\A\s*%%(time|capture)\b.*", lambda found: "\n" * found[0].count("\n"), source
        )
        blank = len(re.match(r"([ \t]*\n)*", source)[0].splitlines())  # type: ignore[index]
        code = "\n" * blank + shell.transform_cell(source)
        linecache.cache[name] = (len(code), None, code.splitlines(True), name)
        try:
            compiled = compile_watched(code, name, flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            with shell.builtin_trap:
                if inspect.iscoroutine(result := eval(compiled, shell.user_ns)):
                    asyncio.run(result)
        except Exception as error:
            if not is_forgiven(error, bool(DRAWS.search(code)) and not BUILDS.search(code)):
                raise


def _shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell: Any = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    for name in IDLE_MAGICS:
        shell.magics_manager.magics["line"][name] = lambda _: None
    system = shell.system_raw
    shell.system = lambda command: None if INSTALLS.search(command) else system(command)
    shell.enable_gui = lambda *_: None

    def plain_bar(_: Any) -> Any:  # Those of notebooks need a browser.
        from tqdm import tqdm

        return tqdm

    for name in ("tqdm", "tqdm_notebook"):
        imports.replace(f"tqdm.notebook:{name}", plain_bar)
    return shell
