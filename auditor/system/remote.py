"""Objects and folders in S3 or Google Cloud Storage, read through PyArrow."""

import functools
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from auditor import wording
from auditor.errors import AuditError

URL = re.compile(r"(s3|gs):[/\\]+([^/\\]+)(.*)", re.DOTALL)  # `Path` leaves one of the slashes.


@dataclass(frozen=True)
class Remote:
    """With the few methods of `Path` that reading a dataset takes."""

    bucket: str  # As a URL.
    key: PurePosixPath

    def __str__(self) -> str:
        return f"{self.bucket}{self.key}".rstrip("/")

    def __truediv__(self, path: str) -> "Remote":
        return Remote(self.bucket, self.key / path)

    @property
    def name(self) -> str:
        return self.key.name or self._system[1]

    @property
    def parent(self) -> "Remote":
        return Remote(self.bucket, self.key.parent)

    @property
    def suffixes(self) -> list[str]:
        return self.key.suffixes

    @property
    def _system(self) -> tuple[Any, str]:
        system, root = _connect(self.bucket)
        return system, f"{root}{self.key}".rstrip("/")

    @functools.cached_property
    def _kind(self) -> str:
        try:
            system, path = self._system
            return str(system.get_file_info(path).type.name)
        except OSError as error:
            raise AuditError(
                f"Cannot read {self} ({wording.first_line(error)}); check the bucket's name, and "
                "the credentials and endpoint in the environment."
            ) from None

    def exists(self) -> bool:
        return self._kind != "NotFound"

    def is_dir(self) -> bool:
        return self._kind == "Directory"

    def is_file(self) -> bool:
        return self._kind == "File"

    def open(self, mode: str, buffering: int = 0) -> Any:
        """For reading bytes. Without a buffer, each read is a request."""
        system, path = self._system
        file = system.open_input_file(path)
        return io.BufferedReader(file, buffering) if buffering > 0 else file

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return bytes(file.read())

    def below(self) -> dict[str, bool]:
        """Each path at any depth, and whether it is a file."""
        from pyarrow.fs import FileSelector

        system, path = self._system
        found = system.get_file_info(FileSelector(path, recursive=True))
        return {one.path.removeprefix(f"{path}/"): one.is_file for one in found}


Location = Path | Remote


@functools.cache
def _connect(bucket: str) -> tuple[Any, str]:
    from pyarrow.fs import FileSystem

    try:
        system, root = FileSystem.from_uri(bucket)
    except (ValueError, NotImplementedError) as error:
        raise OSError(error) from None
    return system, root


def locate(place: "str | os.PathLike[str] | Remote") -> Location:
    """Absolute, and with its links left as they are."""
    if isinstance(place, Remote):
        return place
    if not (url := URL.fullmatch(os.fspath(place))):
        return Path(os.path.abspath(Path(place).expanduser()))  # noqa: PTH100
    if ":" in url[2] or "?" in url[2]:
        raise AuditError(
            "The address would be saved with the report, so give credentials and endpoints in the "
            "environment instead."
        )
    return Remote(
        f"{url[1]}://{url[2]}", PurePosixPath("/", url[3].replace(os.sep, "/").strip("/"))
    )
