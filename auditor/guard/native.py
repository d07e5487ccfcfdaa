"""Translates paths for libraries that open files in native code, out of Python's sight."""

import os
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from auditor.guard import imports
from auditor.guard.overlay import Overlay
from auditor.guard.view import AS_IS

# Each function, with the position and the keyword of its path.
_WRITERS = [
    ("torch.serialization:save", 1, "f"),
    ("torch.jit._serialization:save", 1, "f"),
    ("torch.jit._script:RecursiveScriptModule.save", 1, "f"),
    ("torch.jit._script:RecursiveScriptModule._save_for_lite_interpreter", 1, "f"),
    ("safetensors:serialize_file", 1, "filename"),
    ("cv2:imwrite", 0, "filename"),
    ("cv2:imwritemulti", 0, "filename"),
    ("pandas.io.parquet:to_parquet", 1, "path"),
    ("pyarrow.parquet.core:ParquetWriter.__init__", 1, "where"),
]
_READERS = [
    ("torch.serialization:load", 0, "f"),
    ("torch.jit._serialization:load", 0, "f"),
    ("safetensors:safe_open", 0, "filename"),
    ("cv2:imread", 0, "filename"),
    ("cv2:imreadmulti", 0, "filename"),
    ("pandas.io.parquet:read_parquet", 0, "path"),
    ("pyarrow.parquet.core:ParquetFile.__init__", 1, "source"),
    ("pyarrow.parquet.core:read_table", 0, "source"),
]


def patch(overlay: Overlay) -> None:
    for target, position, keyword in _WRITERS:
        _translate(overlay, target, position, keyword, _to_overwrite)
    for target, position, keyword in _READERS:
        _translate(overlay, target, position, keyword, _to_load)
    for module in ("sqlite3.dbapi2", "sqlite3"):
        _translate(overlay, f"{module}:connect", 0, "database", _to_database)


def _translate(
    overlay: Overlay, target: str, position: int, keyword: str, to: Callable[[Overlay, str], str]
) -> None:
    def convert(path: Any) -> Any:
        if not isinstance(path, str | bytes | os.PathLike):
            return path
        name = os.fsdecode(path)
        if "://" in name and not name.startswith("file:"):
            return path
        try:
            host = to(overlay, name)
        except (FileNotFoundError, NotADirectoryError):
            # A path that cannot exist lets the library fail in its own way.
            return f"{overlay.top}.missing/{name.replace('..', '__')}"
        return path if host == name else host

    def rewrite(args: list[Any], options: dict[str, Any]) -> None:
        if len(args) > position:
            args[position] = convert(args[position])
        elif keyword in options:
            options[keyword] = convert(options[keyword])

    imports.replace(target, imports.rewriting(rewrite))


def _to_load(overlay: Overlay, path: str) -> str:
    host = overlay.to_read(path)
    # Native code cannot merge a folder's two halves. The real one holds the dataset.
    if host.startswith(overlay.top) and (lower := overlay.find(host).lower):
        return AS_IS + lower
    return host


def _to_overwrite(overlay: Overlay, path: str) -> str:
    return overlay.to_write(overlay.find(path), keep=False)


def _to_database(overlay: Overlay, name: str) -> str:
    address = urlsplit(name) if name.startswith("file:") else None
    path = unquote(address.path) if address else name
    if path in ("", ":memory:") or (address and "mode=memory" in address.query):
        return name
    if address and "mode=ro" in address.query and not overlay.find(path + "-wal").kind:
        host = overlay.to_read(path)
    else:
        database = overlay.find(path)
        host = overlay.to_write(database)
        for suffix in ("-wal", "-journal"):  # They hold part of the database's content.
            if (log := overlay.find(database.path + suffix)).kind:
                overlay.to_write(log)
    return f"file:{quote(host)}?{address.query}" if address else host
