"""Rows of images with named cells, from whatever source, made into samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from auditor import wording
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.files import content_hash
from auditor.inputs.samples import Remark, Samples, Target
from auditor.inputs.spelling import group_spellings, plain
from auditor.inputs.tables import labels
from auditor.inputs.tables.headings import OPINION_NAME, column_named
from auditor.inputs.tables.label_lists import Labels
from auditor.inputs.tables.labels import Candidate
from auditor.inputs.tables.parse import Grid
from auditor.inputs.tables.splits import SKIP, take_splits
from auditor.inputs.tasks import MULTI_LABEL, SINGLE_LABEL
from auditor.system.remote import Location

LONG_FORMAT_SHARE = 0.2
PLACEHOLDERS = ("-1", "?", "-")


@dataclass
class Sheet:
    name: str
    location: Location | None
    source: str
    read: Callable[[str], bytes]  # By path.
    paths: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    columns: dict[str, list[str | None]] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    options: set[str] = field(default_factory=set)  # Those about splits that a table had a use for.

    def add_grid(self, grid: Grid, paths: list[str], split: str | None, config: Config) -> None:
        """A row for each path, or no rows if the images come without cells."""
        header = grid.header or []
        columns = {
            name: [row[k] for row in grid.rows] for k, name in enumerate(header) if grid.rows
        }
        splits = take_splits(grid.name, columns, len(paths), split, config)
        self.options |= splits.options
        for row, (path, own) in enumerate(zip(paths, splits.by_row, strict=True)):
            if own != SKIP:
                self.add(
                    path, own or "train", {name: cells[row] for name, cells in columns.items()}
                )

    def add(self, path: str, split: str, cells: dict[str, str]) -> None:
        """One image may have several rows."""
        for name in cells:
            if name not in self.columns:
                self.columns[name] = [None] * len(self.paths)
        for name, column in self.columns.items():
            column.append(cells.get(name))
        self.paths.append(path)
        self.splits.append(split)

    @property
    def digest(self) -> str:
        """Changes with any row or cell."""
        return content_hash(ascii((self.paths, self.splits, self.columns)).encode())


def to_samples(sheet: Sheet, config: Config) -> Samples:
    _refuse_unused_options(sheet, config)
    columns = dict(sheet.columns)
    group = config.group_column
    group = group and column_named(group, columns, sheet.source, "--group-column")
    # One table may head it "Patient ID" and the next "patient_id".
    alike = [columns.pop(n) for n in sheet.columns if group and _same_heading(n, group, sheet)]
    group_cells = [next(filter(None, cells), None) for cells in zip(*alike, strict=True)]
    chosen = [_asked_for(name, sheet, config.task) for name in dict.fromkeys(config.label_column)]
    chosen = chosen or [labels.choose(columns, sheet.source, config.task)]

    lines: dict[tuple[str, str], list[int]] = {}
    for line, image in enumerate(zip(sheet.paths, sheet.splits, strict=True)):
        lines.setdefault(image, []).append(line)
    lines = dict(sorted(lines.items()))
    paths, splits = [path for path, _ in lines], [split for _, split in lines]

    def per_image(cells: list[str | None]) -> list[str]:
        return [next(filter(None, (cells[line] for line in own)), "") for own in lines.values()]

    targets, remarks = [], list(sheet.remarks)
    for candidate in chosen:
        candidate = _without_placeholders(candidate, sheet.splits)
        task = config.task or _task_by_rows(candidate, list(lines.values()), columns)
        target, more = _target(candidate, list(lines.values()), paths, splits, task)
        targets.append(target)
        remarks += [remark for remark in more if remark not in remarks]
    used = {column for candidate in chosen for column in candidate.columns}
    labelled_by = wording.listing("0/1 columns" if c.multi_hot else c.name for c in chosen)
    return Samples(
        name=sheet.name,
        location=sheet.location,
        paths=paths,
        splits=np.array(splits),
        targets=targets,
        read=lambda row: sheet.read(paths[row]),
        source=f"{sheet.source} ({labelled_by})",
        groups=group_spellings(per_image(group_cells)) if group_cells else None,
        group_name=group or "",
        columns={name: per_image(cells) for name, cells in columns.items() if name not in used},
        remarks=remarks,
    )


def _same_heading(name: str, other: str, sheet: Sheet) -> bool:
    """Unless one table has both."""
    pairs = zip(sheet.columns[name], sheet.columns[other], strict=True)
    return name == other or (plain(name) == plain(other) and all(None in pair for pair in pairs))


def _asked_for(wanted: str, sheet: Sheet, task: str | None) -> Candidate:
    def named(name: str) -> str:
        return column_named(name, sheet.columns, sheet.source, "--label-column")

    if "," in wanted and plain(wanted) not in map(plain, sheet.columns):
        names = [named(name) for name in wanted.split(",")]
        several = labels.most_voted(names, sheet.columns) or labels.multi_hot(names, sheet.columns)
        return replace(several, name=wanted)
    return labels.single(named(wanted), sheet.columns, task)


def _refuse_unused_options(sheet: Sheet, config: Config) -> None:
    if config.split_column not in (None, "none") and "--split-column" not in sheet.options:
        name = column_named(
            config.split_column or "", sheet.columns, sheet.source, "--split-column"
        )
        raise AuditError(
            f"The column {name} is empty or has another job; leave out --split-column."
        )
    if config.fold and "--fold" not in sheet.options:
        raise AuditError(
            f"{sheet.source} has no numbered lists and no column of folds; name that column with "
            "--split-column, or leave out --fold."
        )


def _without_placeholders(candidate: Candidate, splits: list[str]) -> Candidate:
    """Such as -1 on held-out rows, where training has no such class."""
    pairs = set(zip(candidate.labels, splits, strict=True))
    trained = {labels for labels, split in pairs if split == "train"}
    made_up = {(name,) for name in PLACEHOLDERS} - trained if any(trained) else set()
    return replace(candidate, labels=[None if one in made_up else one for one in candidate.labels])


def _task_by_rows(
    candidate: Candidate, lines: list[list[int]], columns: labels.Columns
) -> str | None:
    """Rows that differ each add a label, if that is common and they are not annotators' votes."""
    several = (own for own in lines if len(own) > 1)
    torn = [own for own in several if len({candidate.labels[n] for n in own} - {None, ()}) > 1]
    voters = [
        cells
        for name, cells in columns.items()
        if OPINION_NAME.search(plain(name)) and name not in candidate.columns
    ]
    torn = [own for own in torn if not any(len({cells[n] for n in own}) > 1 for cells in voters)]
    listed = sum(any(candidate.labels[n] is not None for n in own) for own in lines) if torn else 0
    return "multi-label" if len(torn) >= max(3, LONG_FORMAT_SHARE * listed) else None


def _target(
    candidate: Candidate,
    lines: list[list[int]],
    paths: list[str],
    splits: list[str],
    task: str | None,
) -> tuple[Target, Iterator[Remark]]:
    """An image's rows may repeat a label, disagree, or each add one of its several labels."""
    given = [[one for n in own if (one := candidate.labels[n]) is not None] for own in lines]
    torn = [len(rows) > 1 and len(set(filter(None, rows))) > 1 for rows in given]
    long_format = task == "multi-label"
    multilabel = long_format or (not task and candidate.multilabel)
    if not multilabel:
        torn = [
            one or (bool(rows) and len(max(rows, key=len)) > 1)
            for one, rows in zip(torn, given, strict=True)
        ]
    labelled_splits = {split for split, rows in zip(splits, given, strict=True) if any(rows)}
    labels: Labels = []
    for rows, split, disagree in zip(given, splits, torn, strict=True):
        joined = (
            rows[0] if len(rows) == 1 else tuple(sorted({label for row in rows for label in row}))
        )
        is_negative = multilabel and rows and split in labelled_splits
        labels.append(joined if (joined or is_negative) and (long_format or not disagree) else None)

    def remarks() -> Iterator[Remark]:
        if candidate.uncertain:
            message = (
                f"The 0/1 columns hold -1 in {wording.count(candidate.uncertain, 'cell')}, which "
                "was read as 0."
            )
            fix = "If you train with uncertain labels as present, write 1 in those cells."
            yield Remark("uncertain-labels", message, fix, [], harmless=True)
        for kind, flags, fact, fix in (
            (
                "repeated-rows",
                [len(rows) > 1 and len(rows) > len(set(rows)) for rows in given],
                "listed more than once with the same label, and counted once",
                "Remove the repeated rows.",
            ),
            (
                "conflicting-rows",
                [disagree and not long_format for disagree in torn],
                f"listed with more than one {candidate.name}, and left unlabelled",
                "Decide which is right, or give --task multi-label if both are.",
            ),
            (
                "blank-labels",
                [
                    bool(rows) and not any(rows) and not multilabel and split in labelled_splits
                    for rows, split in zip(given, splits, strict=True)
                ],
                f"listed without a {candidate.name}",
                "Fill in the labels, or remove the rows.",
            ),
        ):
            if named := [path for path, flag in zip(paths, flags, strict=True) if flag]:
                message = f"{wording.count(len(named), 'image')} {wording.are(len(named))} {fact}."
                yield Remark(kind, message, fix, named)

    return Target.of(candidate.name, labels, MULTI_LABEL if multilabel else SINGLE_LABEL), remarks()
