"""The audited data, for reading only, and proof that it is still what was audited."""

import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from auditor import wording
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.files import Tree, content_hash, open_tree, read_file
from auditor.inputs.images.decoding import Decoded, decode, encode_jpeg, with_decoded
from auditor.inputs.layout.account import Role
from auditor.inputs.readers.npz import read_arrays
from auditor.inputs.readers.parquet import read_parquet_images
from auditor.results import FilesSummary, Results
from auditor.system.remote import Location, locate

EMBEDDED = re.compile(r"\.(parquet|npz)#")  # In the path of an image inside such a file.
AGAIN = "since the audit; run it again"


@dataclass(frozen=True)
class Source:
    tree: Tree
    _read: Callable[[str], bytes]
    left_behind: list[tuple[str, str, str]]  # Each file that is no sample: action, path and why.

    @property
    def location(self) -> Location:
        return self.tree.location

    def read(self, path: str, expected: str) -> bytes:
        return _unchanged(self._read, path, expected)


def as_jpeg(data: bytes, side: int) -> bytes:
    """Raises if it is no image."""

    def encoded(decoded: Decoded) -> bytes:
        decoded.image.thumbnail((side, side))
        return encode_jpeg(decoded.image, 90)

    return with_decoded(encoded, data, side, {})


def for_browser(data: bytes) -> tuple[bytes, str]:
    """The file itself where a browser shows it as the audit saw it, or else a PNG; and its kind."""
    found = decode(data, 32)
    if found.format in ("JPEG", "PNG") and not (
        found.is_deep or found.turned or found.hidden_colours
    ):
        return data, found.format.lower()
    return with_decoded(as_png, data), "png"


def as_png(decoded: Decoded) -> bytes:
    decoded.image.save(buffer := io.BytesIO(), "PNG", compress_level=3)
    return buffer.getvalue()


def _unchanged(read: Callable[[str], bytes], path: str, expected: str) -> bytes:
    try:
        data = read(path)
    except OSError as error:
        raise AuditError(
            f"{path} has become unreadable ({wording.first_line(error)}) {AGAIN}."
        ) from None
    if content_hash(data) != expected:
        raise AuditError(f"{path} has changed {AGAIN}.")
    return data


def _locate(report: Results, data: Path | None) -> Location:
    moved = data or report.moved_to
    if moved is None and report.location is None:
        raise AuditError("That dataset was audited from memory; save it as files and audit those.")
    location = locate(moved or report.location or "")
    if not location.exists():
        raise AuditError(
            f"The data is no longer at {location}; say where it is with --data, or in Python "
            "`data=`."
        )
    return location


def _embedded(tree: Tree, report: Results) -> Any:
    """The images inside Parquet or .npz files, or None."""
    paths = report.samples["path"]
    if not (embedded := EMBEDDED.search(paths.iloc[0])):
        return None
    files = sorted({path.rpartition("#")[0] for path in paths})
    read = read_parquet_images if embedded[1] == "parquet" else read_arrays
    sheet = read(replace(tree, files=files), Config(**report.run.source.options))
    if sheet is None or report.run.source.listing not in (None, sheet.digest):
        raise AuditError(f"The rows of {wording.listing(files, 2)} have changed {AGAIN}.")
    return sheet


def open_images(report: Results, data: Path | None) -> Source:
    """For showing images: each must be as it was, but the rest of the data may have changed."""
    tree = open_tree(_locate(report, data))
    sheet = _embedded(tree, report)
    return Source(tree, sheet.read if sheet else tree.read, [])


def open_source(report: Results, data: Path | None) -> Source:
    location = _locate(report, data)
    tree, table, tables = open_tree(location), report.samples, report.run.source.tables
    for name, digest in tables.items():
        _unchanged(tree.read, name, digest)
    for name, digest in report.outside_tables.items():
        moved = os.path.normpath(Path(str(location), os.path.relpath(name, report.location)))
        path = moved if os.path.exists(moved) else name  # noqa: PTH110
        _unchanged(lambda path: read_file(Path(), path), path, digest)
    if sheet := _embedded(tree, report):
        tables = dict.fromkeys({path.rpartition("#")[0] for path in table["path"]}, "")
    elif report.run.source.listing not in (None, tree.listing):
        audited = set(table["path"][table["content_hash"] != ""])
        named = {path for _, finding in report.ranked_findings() for path in finding.samples}
        changed = sorted((audited ^ set(tree.images)) - (named - set(table["path"])))
        raise AuditError(f"Images were added or removed ({wording.listing(changed, 2)}) {AGAIN}.")
    left_behind = list(_left_behind(tree, set(table["path"]), set(tables), report.dataset.account))
    return Source(tree, sheet.read if sheet else tree.read, left_behind)


def _left_behind(
    tree: Tree, samples: set[str], tables: set[str], account: list[FilesSummary]
) -> Iterator[tuple[str, str, str]]:
    images = set(tree.images)
    reasons = {
        path: one.why for one in account if one.files == len(one.paths) for path in one.paths
    }
    whys = dict.fromkeys(
        one.why for one in account if one.role != Role.SAMPLE and one.files > len(one.paths)
    )
    otherwise = "; or ".join(whys) or "it has no table row, or lies outside the splits"
    for path in tree.archives:
        yield "replaced: archive", path, "its images are in the new folders"
    for path in tree.files:
        if path in tables:
            yield "replaced: table", path, "its rows are in the new folders and records"
        elif path in images and path not in samples:
            yield "left out: not audited", path, reasons.get(path, otherwise)
        elif path not in samples:
            yield "left out: no image", path, "only the images are copied"
    root = Path(str(tree.location))  # A bucket has no folder that was not entered.
    unseen = (
        Path(folder, name).relative_to(root).as_posix()
        for top in tree.unentered
        for folder, _, names in os.walk(root / top)
        for name in names
    )
    for path in (path for path in (*tree.clutter, *unseen) if path not in samples):
        yield "left out: hidden", path, "hidden files and the auditor's outputs are not data"
    for path in tree.loops:
        yield "left out: looping link", path, "it leads to a folder above it"
