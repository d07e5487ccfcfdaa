"""Parquet files that hold the images themselves, as Hugging Face publishes them."""

import functools
import posixpath
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from auditor import wording
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.files import Tree, suffix
from auditor.inputs.readers._source import Source
from auditor.inputs.samples import Samples
from auditor.inputs.spelling import split_in
from auditor.inputs.tables.headings import column_named
from auditor.inputs.tables.parse import arrow_grid
from auditor.inputs.tables.to_samples import Sheet, to_samples
from auditor.system.remote import Remote

PRIORITY = 20


def read(source: Source) -> Samples | None:
    if not (sheet := read_parquet_images(source.containers("parquet"), source.config)):
        return None
    samples = replace(to_samples(sheet, source.config), upright=True)
    return source.of_containers(samples, sheet.digest)


def image_column(schema: pa.Schema, table: str, chosen: str | None) -> str | None:
    def holds_bytes(kind: pa.DataType) -> bool:
        is_struct = pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0
        return bool(is_struct or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    found = [column.name for column in schema if holds_bytes(column.type)]
    if found and chosen:
        return column_named(chosen, found, table, "--path-column")
    found = [name for name in found if name in ("image", "img")] or found
    if len(found) > 1:
        raise AuditError(
            f"In {table}, {wording.listing(found)} each hold images; choose one with --path-column."
        )
    return found[0] if found else None


def read_parquet_images(tree: Tree, config: Config) -> Sheet | None:
    """An image's path is its file's, then "#" and its row. None if no file holds images."""
    files = {}
    for name in sorted(name for name in tree.files if suffix(name) == "parquet"):
        try:
            column = image_column(_open(tree, name).schema_arrow, name, config.path_column)
        except (OSError, pa.ArrowException) as error:
            raise AuditError(
                f"Cannot read {name} ({wording.first_line(error)}); fetch it again."
            ) from None
        if column:
            files[name] = column
    if not files:
        return None
    sheet = Sheet(tree.name, tree.location, "Parquet", parquet_reader(tree, files.__getitem__))
    for name, column in files.items():
        file = _open(tree, name)
        table = file.read([other for other in file.schema_arrow.names if other != column])
        grid = arrow_grid(name, table.replace_schema_metadata(file.schema_arrow.metadata))
        size = file.metadata.num_rows
        paths = [f"{name}#{row:0{len(str(size))}}" for row in range(size)]
        sheet.add_grid(grid, paths, split_in(posixpath.splitext(name)[0]), config)
    return sheet


def _open(tree: Tree, name: str) -> pq.ParquetFile:
    if not tree.location.is_dir():
        return pq.ParquetFile(pa.BufferReader(tree.read(name)))
    file = tree.location / name
    return pq.ParquetFile(file.open("rb") if isinstance(file, Remote) else file)


def parquet_reader(tree: Tree, column_of: Callable[[str], str]) -> Callable[[str], bytes]:
    lock = threading.Lock()

    @functools.lru_cache(2)
    def opened(name: str) -> tuple[pq.ParquetFile, np.ndarray]:
        file = _open(tree, name)
        sizes = [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]
        return file, np.cumsum([0, *sizes])

    @functools.lru_cache(3)
    def images(name: str, group: int) -> pa.ChunkedArray:
        return opened(name)[0].read_row_group(group, [column_of(name)]).column(0)

    def read(path: str) -> bytes:
        name, _, row = path.rpartition("#")
        try:
            with lock:
                starts = opened(name)[1]
                group = int(np.searchsorted(starts, int(row), "right")) - 1
                cell = images(name, group)[int(row) - starts[group]].as_py()
        except pa.ArrowException as error:
            raise OSError(wording.first_line(error)) from None
        if isinstance(cell, dict):
            return bytes(cell["bytes"] or (tree.read(cell["path"]) if cell.get("path") else b""))
        return bytes(cell or b"")

    return read
