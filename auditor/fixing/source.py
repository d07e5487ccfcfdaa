"""The audited data, for reading only, and proof that it is still what was audited."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditor import words
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.parquet_images import read_parquet_images
from auditor.inputs.tree import content_hash, open_tree
from auditor.render.manifest import Manifest

AGAIN = "since the audit; run it again, then fix"


@dataclass(frozen=True)
class Source:
    location: Path
    _read: Callable[[str], bytes]

    def read(self, path: str, expected: str) -> bytes:
        try:
            data = self._read(path)
        except OSError as error:
            raise AuditError(
                f"{path} has become unreadable ({words.first_line(error)}) {AGAIN}."
            ) from None
        if content_hash(data) != expected:
            raise AuditError(f"{path} has changed {AGAIN}.")
        return data


def open_source(manifest: Manifest, report: dict[str, Any], data: Path | None) -> Source:
    if data is None and manifest.location is None:
        raise AuditError("That dataset was audited from memory; save it as files and audit those.")
    location = data or Path(manifest.location or "")
    if not location.exists():
        raise AuditError(f"The data is no longer at {location}; say where it is with --data.")
    tree, table = open_tree(location), manifest.samples
    in_parquet = ".parquet#" in table["path"].iloc[0]
    sheet = read_parquet_images(tree, Config()) if in_parquet else None
    source = Source(location, sheet.read if sheet else tree.read)
    for name, digest in report["source"]["tables"].items():
        Source(location, tree.read).read(name, digest)

    if report["source"]["listing"] not in (None, tree.listing):
        audited = set(table["path"][table["content_hash"] != ""])
        named = {path for c in report["checks"] for f in c["findings"] for path in f["samples"]}
        changed = sorted((audited ^ set(tree.images)) - (named - set(table["path"])))
        raise AuditError(f"Images were added or removed ({words.listing(changed, 2)}) {AGAIN}.")
    return source
