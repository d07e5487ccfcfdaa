"""Finds the checks by reading their files, so that listing them imports nothing heavy."""

import ast
import contextlib
import difflib
import functools
import importlib
import importlib.util
import math
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditor import wording
from auditor.errors import AuditError
from auditor.system.quick_exit import exit_in_full

FAMILIES = ("data", "setup", "model", "deployment")
CUSTOM, ENTRY_POINTS = "custom", "auditor.checks"
# What custom checks may ask for. These are documented, and so stay as they are.
PUBLIC_EVIDENCE = ("samples", "target", "image_facts", "embeddings", "predictions")


@dataclass(frozen=True)
class Check:
    id: str
    manual: str
    needs: tuple[str, ...]
    thresholds: dict[str, float | None]
    shares: frozenset[str]  # The thresholds that run from 0 to 1.
    file: Path
    module: str  # Empty for a file of `--checks`.
    function: str
    optional: frozenset[str] = frozenset()  # The evidence that it can do without.

    @property
    def is_custom(self) -> bool:
        return self.id.startswith(f"{CUSTOM}/")

    @property
    def question(self) -> str:
        return " ".join(self.manual.partition("\n\n")[0].split())

    @property
    def subject(self) -> str:
        """Such as "split leakage", or "model fit"."""
        name = self.id if self.id.startswith("model/") else self.id.partition("/")[2]
        return name.replace("-", " ").replace("/", " ")

    def load(self) -> Callable[..., Any]:
        if self.is_custom:
            exit_in_full()
        if self.module:
            return vars(importlib.import_module(self.module))[self.function]
        return runpy.run_path(str(self.file))[self.function]

    @contextlib.contextmanager
    def importable(self) -> Iterator[None]:
        """Lets a file of `--checks` import those beside it, afresh in each audit."""
        if self.module:
            yield
            return
        folder, before = self.file.parent.absolute(), set(sys.modules)
        wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        sys.path.append(str(folder))
        try:
            yield
        finally:
            sys.path.remove(str(folder))
            sys.dont_write_bytecode = wrote_bytecode
            for name in sys.modules.keys() - before:
                if (folder / f"{name}.py").is_file():
                    del sys.modules[name]


@functools.cache
def own_checks() -> dict[str, Check]:
    root = Path(__file__).parent / "checks"
    checks = (
        _read(path, family, path.stem, f"auditor.checks.{family}.{path.stem}")
        for family in FAMILIES
        for path in _files_in(root / family)
    )
    return {check.id: check for check in checks}


def all_checks(paths: Sequence[Path] = ()) -> dict[str, Check]:
    """Ours, then those of installed packages, then those in the files and folders of `--checks`."""
    checks = dict(own_checks())
    for check in (*_installed(), *(one for path in paths for one in _in_path(path))):
        if not (first := checks.setdefault(check.id, check)).file.samefile(check.file):
            raise AuditError(f"Both {first.file} and {check.file} are {check.id}; rename one.")
        if unknown := [name for name in check.needs if name not in PUBLIC_EVIDENCE]:
            raise AuditError(
                f"{check.file} asks for {unknown[0]!r}"
                f"{wording.did_you_mean(unknown[0], PUBLIC_EVIDENCE)}; a check's parameters may be "
                f"{wording.listing(PUBLIC_EVIDENCE)}, and thresholds that have a default."
            )
    return checks


def matching(prefix: str, checks: dict[str, Check]) -> list[Check]:
    found = [check for check in checks.values() if check.id.startswith(prefix)]
    if not found:
        hint = wording.did_you_mean(prefix, checks)
        where = "give its file with --checks" if prefix.startswith(CUSTOM) else ""
        raise AuditError(
            f"No check is named {prefix!r}{hint}; {where or '`audit checks` lists them'}."
        )
    return found


def selected(
    select: Sequence[str], ignore: Sequence[str], paths: Sequence[Path] = ()
) -> list[Check]:
    checks = all_checks(paths)
    wanted = {check.id for prefix in select or [""] for check in matching(prefix, checks)}
    wanted -= {check.id for prefix in ignore for check in matching(prefix, checks)}
    if not wanted:
        raise AuditError("--select and --ignore leave no check to run; loosen one of them.")
    return [check for check in checks.values() if check.id in wanted]


def check_thresholds(
    given: Mapping[str, Mapping[str, Any]], checks: dict[str, Check], is_complete: bool
) -> None:
    """Unless the checks are all of the project's, others may be meant for runs with `--checks`."""
    for check_id, settings in given.items():
        if check_id not in checks:
            if check_id.startswith(f"{CUSTOM}/") and not is_complete:
                continue
            hint = wording.did_you_mean(check_id, checks)
            raise AuditError(f"No check is named {check_id!r}{hint}; `audit checks` lists them.")
        for name, number in settings.items():
            if name not in (check := checks[check_id]).thresholds:
                known = ", ".join(check.thresholds) or "none"
                raise AuditError(f"{check_id} has no threshold {name!r}; it has {known}.")
            is_share = name in check.shares
            is_number = isinstance(number, int | float) and not isinstance(number, bool)
            if not (
                check.is_custom or (is_number and 0 <= number <= (1 if is_share else math.inf))
            ):
                allowed = "a number from 0 to 1" if is_share else "a number of 0 or more"
                raise AuditError(
                    f"The threshold {name} of {check_id} takes {allowed}, not {number!r}."
                )


def _files_in(folder: Path) -> list[Path]:
    files = (path.relative_to(folder) for path in folder.rglob("*.py"))
    return sorted(folder / one for one in files if all(part[0] not in "_." for part in one.parts))


def _in_path(path: Path) -> Iterator[Check]:
    files = _files_in(path) if path.is_dir() else [path]
    if not files:
        raise AuditError(f"{path} holds no .py file; give --checks the folder of your checks.")
    return (_read(file, CUSTOM, file.stem) for file in files)


def _installed() -> Iterator[Check]:
    """An entry point names a package of checks, a module, or a function in one."""
    from importlib.metadata import entry_points

    for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        try:
            spec = importlib.util.find_spec(entry.module)
            cause = "there is no such module"
        except Exception as error:  # That ran its package's own code.
            spec, cause = None, wording.first_line(error)
        if spec and spec.submodule_search_locations and not entry.attr:
            folder = Path(spec.submodule_search_locations[0])
            for file in _files_in(folder):
                module = ".".join([entry.module, *file.relative_to(folder).with_suffix("").parts])
                yield _read(file, CUSTOM, file.stem, module)
            if spec.origin and b"def check(" in Path(spec.origin).read_bytes():
                yield _read(Path(spec.origin), CUSTOM, entry.name, entry.module)
        elif spec and spec.origin:
            yield _read(Path(spec.origin), CUSTOM, entry.name, entry.module, entry.attr or "check")
        else:
            raise AuditError(
                f"Cannot load the installed check {entry.value} ({cause}); reinstall or uninstall "
                "its package."
            )


def _read(path: Path, family: str, name: str, module: str = "", function: str = "check") -> Check:
    try:
        body = ast.parse(path.read_bytes(), path.name).body
    except (OSError, SyntaxError, ValueError) as error:
        raise AuditError(
            f"Cannot read the check {path} ({wording.first_line(error)}); a check is a Python file."
        ) from None
    found = [node for node in body if isinstance(node, ast.FunctionDef) and node.name == function]
    if not found:
        hint = "; if it is only a helper, start its name with an underscore" * (function == "check")
        raise AuditError(f"{path} has no plain `def {function}(...)`{hint}.")
    if family == CUSTOM and function == "check":
        _refuse_idle_checks(path, body)
    signature = found[-1].args
    parameters = [*signature.args, *signature.kwonlyargs]
    unset = [None] * (len(signature.args) - len(signature.defaults))
    defaults = dict(
        zip(
            (parameter.arg for parameter in parameters),
            [*unset, *signature.defaults, *signature.kw_defaults],
            strict=True,
        )
    )
    evidence = [key for key, value in defaults.items() if not value or key in PUBLIC_EVIDENCE]
    # The thresholds of our own checks are keywords, so any other default is optional evidence.
    optional = [one.arg for one in signature.args if family != CUSTOM and defaults[one.arg]]
    evidence += [key for key in optional if key not in evidence]
    for key, value in defaults.items():
        meant = difflib.get_close_matches(key, PUBLIC_EVIDENCE, cutoff=0.9)
        if meant and key not in evidence and ast.unparse(value or ast.Constant(None)) == "None":
            evidence.append(key)  # A typo for evidence, which is then refused by name.
    return Check(
        id=f"{family}/{name.replace('_', '-')}",
        manual=ast.get_docstring(found[-1]) or f"{name.replace('_', ' ').capitalize()}?",
        needs=tuple(evidence),
        thresholds={
            key: _number(value) for key, value in defaults.items() if value and key not in evidence
        },
        shares=frozenset(p.arg for p in parameters if getattr(p.annotation, "id", "") == "Share"),
        file=path,
        module=module,
        function=function,
        optional=frozenset(optional),
    )


def _refuse_idle_checks(path: Path, body: list[ast.stmt]) -> None:
    used = {node.id for one in body for node in ast.walk(one) if isinstance(node, ast.Name)}
    for node in body:
        if (
            isinstance(node, ast.FunctionDef)
            and node.name[:6] == "check_"
            and node.name not in used
        ):
            raise AuditError(
                f"{node.name} in {path} would never run; give each check its own file, as `check`."
            )


def _number(default: ast.expr) -> float | None:
    """None for a default that only running the file would tell."""
    value = default.value if isinstance(default, ast.Constant) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None
