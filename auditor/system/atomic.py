"""Replaces a file whole or not at all."""

import os
import secrets
from pathlib import Path


def replace_file(path: Path, content: bytes, denied: int = 0) -> None:
    """A new file lacks the permission bits that are `denied`."""
    path = path.resolve()
    unfinished = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with unfinished.open("xb") as file:
            unfinished.chmod(
                path.stat().st_mode if path.exists() else unfinished.stat().st_mode & ~denied
            )
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
