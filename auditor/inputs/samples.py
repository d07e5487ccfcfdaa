"""The one sample table. A row's number is its id, and a damaged image keeps its row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from auditor import wording
from auditor.constants import MAX_CLASSES
from auditor.errors import AuditError
from auditor.inputs.files import read_file
from auditor.inputs.tasks import SINGLE_LABEL, Task, task_of
from auditor.system.remote import Location

SPLITS = ("train", "val", "test")
Row = int | np.integer


@dataclass(frozen=True)
class Target:
    """One thing to predict."""

    name: str
    classes: tuple[str, ...]
    labels: np.ndarray  # A class index per row, or for multi-label data a row of booleans.
    labelled: np.ndarray

    @property
    def task(self) -> Task:
        return task_of(self.labels)

    @property
    def kinds(self) -> np.ndarray:
        """A number from 0 for each row, the same where the labels are."""
        return self.task.combinations(self.labels)

    def names(self, row: Row) -> list[str] | None:
        return self.decode(self.labels[row]) if self.labelled[row] else None

    def decode(self, label: np.ndarray) -> list[str]:
        return [self.classes[k] for k in self.task.indices(label)]

    def text(self, row: Row) -> str:
        return "|".join(self.names(row) or ())

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """Images per class among these rows, which may be a mask."""
        return self.task.counts(self.labels[rows][self.labelled[rows]], len(self.classes))

    @classmethod
    def of(
        cls, name: str, values: Sequence[Sequence[str] | None], task: Task = SINGLE_LABEL
    ) -> "Target":
        """From each row's class names; None is a row without a label."""
        classes = tuple(sorted({label for value in values for label in value or ()}))
        if len(classes) > MAX_CLASSES:
            raise AuditError(
                f"{name!r} has {len(classes):,} classes and the limit is {MAX_CLASSES:,}; "
                "check that it holds labels rather than ids."
            )
        if len(classes) < 2:
            found = f"only one class, {classes[0]!r}" if classes else "no class"
            raise AuditError(
                f"The data has {found}, and a classifier needs two; point at the folder that holds "
                "one subfolder per class, or give a label table with --labels, or a --path-pattern."
            )
        index = {label: k for k, label in enumerate(classes)}
        labelled = np.array([value is not None for value in values])
        indices = [[index[label] for label in value or ()] for value in values]
        return cls(name, classes, task.encode(indices, len(classes)), labelled)


@dataclass(frozen=True)
class Remark:
    """Something in the input that was left out or read in a way that the user should know of."""

    kind: str
    message: str
    fix: str
    paths: list[str]
    harmless: bool = False
    unread: str = ""  # A few words for the headline, if it was given and not read.
    left_out: str = ""  # The reason for the account, if its paths are not audited.


@dataclass(frozen=True)
class FileGroup:
    """Files that were taken for the same thing."""

    role: str
    why: str
    paths: list[str]


@dataclass(frozen=True)
class ClassFolders:
    """The folders as a loader that does no tidying would meet them."""

    roots: dict[str, str]  # Split -> the folder that holds its classes, with a closing slash.
    subfolders: dict[str, list[str]]  # Split -> everything in that folder, hidden and empty too.
    clutter: list[str]  # Hidden files, which the audit passes over.
    loops: list[str]  # Links that lead back to a folder above them.
    masks: list[str] = field(default_factory=list)  # Which the audit passes over too.


@dataclass(frozen=True)
class Carried:
    read: Callable[[], bytes]

    def __call__(self) -> bytes:
        return self.read()

    def __reduce__(self) -> tuple:
        try:
            return partial, (bytes, self.read())
        except OSError as error:
            return partial, (_fail, error)


def _fail(error: OSError) -> bytes:
    raise error


@dataclass(frozen=True)
class Samples:
    name: str
    location: Location | None
    paths: list[str]  # Relative to the location.
    splits: np.ndarray
    targets: list[Target]
    read: Callable[[int], bytes]  # Raises OSError.
    source: str  # Such as "class folders".
    groups: list[str] | None = None  # An empty name is no group.
    group_name: str = ""
    columns: dict[str, list[str]] = field(default_factory=dict)  # What else a label table holds.
    remarks: list[Remark] = field(default_factory=list)
    class_folders: ClassFolders | None = None
    account: list[FileGroup] = field(default_factory=list)  # Of every file under the location.
    upright: bool = False  # Its usual loader, Hugging Face's, applies EXIF rotations.
    # So that `audit fix` can tell that the data has changed.
    listing: str | None = None
    tables: dict[str, str] = field(default_factory=dict)  # Their hashes, by path.
    outside_tables: dict[str, str] = field(default_factory=dict)  # The same by absolute path.
    linked: list[Path] = field(default_factory=list)  # Folders elsewhere that are part of it.
    plain_files: bool = False  # Each path names a file of its own under the location.
    drawn_from: "Samples | None" = None  # The whole dataset, if this is a `--sample` of it.
    drawn_rows: Sequence[int] = ()  # Which of that one's rows these are.

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def labels(self) -> list[str]:
        """Of the first target, as text: several are joined by "|", and none is empty."""
        return [self.targets[0].text(row) for row in range(len(self))]

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.name == name)

    def subset(self, rows: list[int]) -> "Samples":
        def chosen(cells: list[str]) -> list[str]:
            return [cells[row] for row in rows]

        targets = [
            replace(t, labels=t.labels[rows], labelled=t.labelled[rows]) for t in self.targets
        ]
        return replace(
            self,
            paths=chosen(self.paths),
            splits=self.splits[rows],
            targets=targets,
            read=lambda row: self.read(rows[row]),
            groups=chosen(self.groups) if self.groups else None,
            columns={name: chosen(cells) for name, cells in self.columns.items()},
        )

    def opener(self, row: int) -> Callable[[], bytes]:
        """It can be sent to another machine: as a path if it is a plain file, else as bytes."""
        if self.plain_files and self.location:
            return partial(read_file, self.location, self.paths[row])
        return Carried(partial(self.read, row))

    @cached_property
    def has_splits(self) -> bool:
        return bool((self.splits != "train").any())

    @property
    def layout(self) -> str:
        """One line on what was understood."""
        if self.drawn_from:
            return f"A sample of {len(self):,} of the {self.drawn_from.layout}"
        sizes = {split: int((self.splits == split).sum()) for split in SPLITS}
        parts = [
            f"{split} {size:,}"
            + ("" if self.targets[0].labelled[self.splits == split].any() else " unlabelled")
            for split, size in sizes.items()
            if size
        ]
        splits = ", ".join(parts) if self.has_splits else "no splits"
        targets = [
            wording.count(len(t.classes), "class", "classes")
            + ("" if t.task.exclusive else " (multi-label)")
            + (f" in {t.name}" if len(self.targets) > 1 else "")
            for t in self.targets
        ]
        groups = [f"grouped by {self.group_name}"] if self.groups else []
        facts = "; ".join([", ".join(targets), splits, *groups])
        return f"{wording.count(len(self), 'image')} from {self.source}: {facts}"
