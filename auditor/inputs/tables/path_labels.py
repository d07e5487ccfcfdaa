"""A table that gives some known images a label each, as a person or a labelling tool returns it."""

import hashlib
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.spelling import plain, tidy
from auditor.inputs.tables.columns import list_images
from auditor.inputs.tables.headings import is_label_name
from auditor.inputs.tables.match_files import FileIndex
from auditor.inputs.tables.parse import Grid, read_grids

DROP, KEEP, NO_CLASS = "(drop)", "(keep)", "(no class)"  # Offered beside the classes.
ESCAPED = re.compile(r"^'(?=\s*[=+\-@])")  # As our own tables keep a formula from a spreadsheet.
MARK = re.compile(r"audit-([0-9a-f]{12})-([0-9a-f]{12})")
Row = tuple[str, bool, str]  # A path, whether there is such an image, and its label.


@dataclass(frozen=True)
class PathLabels:
    labels: dict[str, str]  # Those that are filled in, by path.
    unknown: list[str]  # The labelled names that fit no image.
    is_prefilled: bool  # The tool lists every image, whether or not anyone looked at it.


def mark_of(path: str, digest: str) -> str:
    """For an exported file's name, by which it is known whatever a tool does to its path."""
    return f"audit-{digest[:12]}-{_path_hash(path)}"


def _path_hash(path: str) -> str:
    return hashlib.sha256(ascii(path).encode()).hexdigest()[:12]


def read_path_labels(file: Path, paths: Sequence[str], hashes: Sequence[str] = ()) -> PathLabels:
    try:
        is_zip = file.suffix.lower() == ".zip"  # As CVAT exports.
        name = "annotations.xml" if is_zip else file.name
        data = (zipfile.Path(file, name) if is_zip else file).read_bytes()
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise AuditError(
            f"Cannot read {file} ({wording.first_line(error)}); give a path,label table."
        ) from None
    grid = read_grids(name, data)[0]
    grid = replace(grid, rows=[[ESCAPED.sub("", cell) for cell in row] for row in grid.rows])
    is_marked = any(MARK.search(cell) for row in grid.rows[:2] for cell in row)
    is_fiftyone = name.endswith(".json") and data.lstrip().startswith(b"{")
    tags = _tags(data) if is_fiftyone else {}
    labels, unknown = dict[str, str](), []
    for path, exists, label in (
        _marked(grid, paths, hashes, tags) if is_marked else _named(grid, paths)
    ):
        if label and not exists:
            unknown.append(path)
        elif label and labels.setdefault(path, label) != label:
            raise AuditError(f"{file} labels {path} both {labels[path]} and {label}; keep one.")
    return PathLabels(labels, unknown, is_marked and (is_fiftyone or name.endswith(".xml")))


def _label_column(names: Iterable[str], table: str) -> str:
    names = list(names)
    choices = (
        [name for name in names if plain(name) == "label"],
        list(filter(is_label_name, names)),
        names,
    )
    column = next((found[0] for found in choices if len(found) == 1), None)
    if column is None:
        raise AuditError(f"{table} has no one column of labels; name it `label`, and fill some in.")
    return column


def _named(grid: Grid, paths: Sequence[str]) -> Iterable[Row]:
    listing, as_written = list_images(grid, FileIndex(sorted(set(paths)))), _as_written(grid, paths)
    exact = sum(exists for _, exists, _ in as_written)
    if exact and exact >= sum(entry.exists for entry in (listing.entries if listing else ())):
        return as_written
    if listing is None:
        raise AuditError(
            f"No column of {grid.name} names these images, such as {paths[0]}; give a path,label "
            "table."
        )
    column = _label_column(listing.entries[0].cells, grid.name)
    return ((entry.path, entry.exists, entry.cells[column]) for entry in listing.entries)


def _as_written(grid: Grid, paths: Sequence[str]) -> list[Row]:
    """A few rows are too few to guess the columns from."""
    header, *rows = [grid.header, *grid.rows] if grid.header else grid.rows or [[]]
    known, names = set(paths), list(map(plain, header))
    records = [dict(zip(names, row, strict=False)) for row in rows]
    return [
        (one["path"], one["path"] in known, one["label"].strip())
        for one in records
        if {"path", "label"} <= one.keys()
    ]


def _marked(
    grid: Grid, paths: Sequence[str], hashes: Sequence[str], tags: dict[str, str]
) -> Iterator[Row]:
    header = grid.header or grid.rows[0]
    column = header.index(_label_column(header, grid.name))
    by_path = {_path_hash(path): n for n, path in enumerate(paths)}
    for row in grid.rows:
        if mark := next(filter(None, map(MARK.search, row)), None):
            n = by_path.get(mark[2])
            is_same = n is not None and (not hashes or hashes[n].startswith(mark[1]))
            label = (
                json.dumps([*_names(row[column]), tags[mark[0]]])
                if mark[0] in tags
                else row[column]
            )
            yield mark[0] if n is None else paths[n], is_same, label


def _tags(data: bytes) -> dict[str, str]:
    """In FiftyOne, people tag the samples, or their one label."""
    return {
        mark[0]: word
        for sample in json.loads(data).get("samples", ())
        if (mark := MARK.search(sample["filepath"]))
        for tagged in (sample.get("label"), sample)
        for word in (KEEP, DROP)
        if isinstance(tagged, dict) and word.strip("()") in (tagged.get("tags") or ())
    }


def _names(text: str) -> list[str]:
    """A list has become JSON in its cell, which Label Studio's JSON-MIN puts under `choices`."""
    if re.fullmatch(r'(\{"choices": )?\[".*"\]\}?', text):
        return list(map(str, json.loads(text[text.index("[") : text.rindex("]") + 1])))
    return [text] if text else []


def as_classes(text: str, classes: Sequence[str], is_multilabel: bool) -> list[str]:
    """In the classes' own spelling, and their order. A name that is none of them stays as typed."""
    known = {tidy(name).casefold(): name for name in classes} | {name: name for name in classes}
    names = [text] if text in known else _names(text)
    if is_multilabel and names == [text] and text not in known:
        names = re.split("[|;]", text)
    found = {
        known.get(name, known.get(tidy(name).casefold(), name)) for name in map(str.strip, names)
    }
    return sorted(found - {NO_CLASS})
