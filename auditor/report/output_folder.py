"""Writes into a folder without harming what the user keeps there.

The marker maps each file's name to the hashes of what we wrote under it. A file with any other
content is the user's, even if it began as ours.
"""

import hashlib
import json
import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from auditor.constants import JUNIT, OUTPUT_MARKER, OUTPUTS, SUMMARY
from auditor.errors import AuditError
from auditor.wording import first_line

_STAGING_PREFIX = f"{OUTPUT_MARKER}.part-"
_UNFINISHED = {
    SUMMARY: b"## No verdict: the audit did not finish\n\nIts log says why. Any `report.html` "
    b"beside this file is from an earlier audit.\n",
    JUNIT: b'<testsuites><testsuite name="audit" tests="1" errors="1"><testcase classname="audit" '
    b'name="any-check"><error message="The audit did not finish." /></testcase></testsuite>'
    b"</testsuites>\n",
}


def prepare(folder: Path, more: Iterable[str] = ()) -> None:
    """Make the folder, and refuse now what `write_files` would refuse after the audit."""
    with _explained(folder), _locked(folder):
        _hashes_of_our_files(folder, [*OUTPUTS, *more])
        tempfile.TemporaryFile(dir=folder).close()


def withdraw_verdict(folder: Path | None) -> None:
    """CI shows these two files whatever became of the run, so the last one's must not stay."""
    for name, content in _UNFINISHED.items():
        with suppress(AuditError, OSError):
            if folder and (folder / name).exists():
                remove_if_ours(folder, name)  # Even if there is no room for the new one.
                write_files(folder, {name: content})


def remove_if_ours(folder: Path, name: str) -> None:
    with suppress(AuditError, OSError), _locked(folder):
        _hashes_of_our_files(folder, [name])
        (folder / name).unlink()


def write_files(folder: Path, files: Mapping[str, bytes], denied: int = 0) -> None:
    """Nothing is replaced until everything is on disk, so a full disk spares the last report.

    The files lack the permission bits that are `denied`.
    """
    with _explained(folder), _locked(folder):
        _swap(folder, files, denied)


def edit_file(folder: Path, name: str, edit: Callable[[bytes], bytes]) -> None:
    with _explained(folder), _locked(folder):
        content = (folder / name).read_bytes()
        if (edited := edit(content)) != content:
            _swap(folder, {name: edited}, ~(folder / name).stat().st_mode & 0o666)


def _swap(folder: Path, files: Mapping[str, bytes], denied: int) -> None:
    old = _hashes_of_our_files(folder, files)
    new = _recorded_hashes(folder)
    new |= {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
    # During the swap either generation is ours, so that an interruption locks no one out.
    either = {name: old.get(name, []) + new[name] for name in new}
    steps = [(OUTPUT_MARKER, _marker(either)), *files.items(), (OUTPUT_MARKER, _marker(new))]
    staged = [folder / f"{_STAGING_PREFIX}{secrets.token_hex(8)}" for _ in steps]
    try:
        for path, (_, content) in zip(staged, steps, strict=True):
            _write_new(path, content, 0o666 & ~denied)
        for path, (name, _) in zip(staged, steps, strict=True):
            path.replace(folder / name)
    finally:
        for path in folder.glob(f"{_STAGING_PREFIX}*"):  # Those of a killed run too.
            with suppress(OSError):
                path.unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two saves at once would leave one's files under the other's marker."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows, and file systems without locks.
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _write_new(path: Path, content: bytes, mode: int) -> None:
    with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _marker(hashes: Mapping[str, list[str]]) -> bytes:
    return json.dumps({"written_by": "vision-auditor", "files": hashes}, indent=1).encode() + b"\n"


def _recorded_hashes(folder: Path) -> dict[str, list[str]]:
    """A missing or damaged marker vouches for nothing."""
    try:
        files = json.loads((folder / OUTPUT_MARKER).read_bytes())["files"]
        return {name: list(hashes) for name, hashes in files.items()}
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def _hashes_of_our_files(folder: Path, names: Iterable[str]) -> dict[str, list[str]]:
    """Raises AuditError if one of `names` is taken by anything else."""
    for path in (folder / name for name in (OUTPUT_MARKER, *names)):
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise _refusal(path, "is a link or a folder, not a file that the auditor wrote")
    recorded = _recorded_hashes(folder)
    ours = {}
    for path in filter(Path.exists, (folder / name for name in names)):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest not in recorded.get(path.name, []):
            known = path.name in recorded
            raise _refusal(path, "has been edited" if known else "was not written by the auditor")
        ours[path.name] = [digest]
    return ours


def _refusal(path: Path, reason: str) -> AuditError:
    return AuditError(
        f"{path} {reason}, so it will not be overwritten: move it, or give --out another folder."
    )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else first_line(error)
        raise AuditError(
            f"Cannot write the report to {folder} ({cause}): "
            "give --out a folder that is writable and has free space."
        ) from error
