"""A table that gives some known images a label each, as a person or a labelling tool returns it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.spelling import plain, tidy
from auditor.inputs.tables.columns import list_images
from auditor.inputs.tables.headings import is_label_name
from auditor.inputs.tables.match_files import FileIndex
from auditor.inputs.tables.parse import read_grids

ESCAPED = re.compile(r"^'(?=\s*[=+\-@])")  # As our own tables keep a formula from a spreadsheet.


def read_path_labels(file: Path, paths: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The labels that are filled in, by path, and the labelled names that fit no image."""
    try:
        grid = read_grids(file.name, file.read_bytes())[0]
    except OSError as error:
        raise AuditError(
            f"Cannot read {file} ({wording.first_line(error)}); give a path,label table."
        ) from None
    grid = replace(grid, rows=[[ESCAPED.sub("", cell) for cell in row] for row in grid.rows])
    listing = list_images(grid, FileIndex(sorted(set(paths))))
    if listing is None:
        raise AuditError(
            f"No column of {file} names these images, such as {paths[0]}; give a path,label table."
        )
    names = list(listing.entries[0].cells)
    choices = (
        [name for name in names if plain(name) == "label"],
        list(filter(is_label_name, names)),
        names,
    )
    column = next((found[0] for found in choices if len(found) == 1), None)
    if column is None:
        raise AuditError(f"{file} has no one column of labels; name it `label`.")
    labels, unknown = dict[str, str](), []
    for entry in (entry for entry in listing.entries if entry.cells[column]):
        if not entry.exists:
            unknown.append(entry.path)
        elif labels.setdefault(entry.path, entry.cells[column]) != entry.cells[column]:
            raise AuditError(f"{file} gives {entry.path} two different labels; keep one.")
    return labels, unknown


def as_classes(text: str, classes: Sequence[str], is_multilabel: bool) -> list[str]:
    """In the classes' own spelling, and their order. A name that is none of them stays as typed."""
    known = {tidy(name).casefold(): name for name in classes} | {name: name for name in classes}
    names = re.split("[|;]", text) if is_multilabel and text not in known else [text]
    if is_multilabel and text.startswith("["):
        names = re.findall(r'"([^"]*)"', text)
    return sorted(
        known.get(name, known.get(tidy(name).casefold(), name)) for name in map(str.strip, names)
    )
