"""Finds the tables that are about a folder's images, and says what the others are."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from auditor import wording
from auditor.constants import BASELINE_NAME
from auditor.errors import AuditError
from auditor.inputs.files import IMAGE_SUFFIXES, content_hash, suffix
from auditor.inputs.layout.account import Role, stem, unread_format
from auditor.inputs.layout.choices import choice, excluding
from auditor.inputs.samples import Remark
from auditor.inputs.spelling import is_only_split, plain, split_named, without_split
from auditor.inputs.tables.by_id import join_by_id, join_by_row
from auditor.inputs.tables.columns import CLASS_LIST, Listing, list_images
from auditor.inputs.tables.headings import LABEL_TABLE, UNNAMED, is_label_name, table_stem
from auditor.inputs.tables.indirect import Folders, with_composed_names
from auditor.inputs.tables.match_files import FileIndex
from auditor.inputs.tables.parse import TABLE_SUFFIXES, Grid, read_grids
from auditor.inputs.tables.splits import SKIP
from auditor.system.remote import Remote, locate

if TYPE_CHECKING:
    from auditor.inputs.readers._source import Source

PROSE = re.compile(
    r"read.?me|licen[sc]e|citation|requirements|changelog|md5|sha\d+|checksum", re.IGNORECASE
)
GEOMETRY = re.compile(r"box|landmarks|keypoint|part.?(click.?)?locs|sizes", re.IGNORECASE)
OUTPUT = re.compile(
    r"(?<![a-z])(pred(s|ictions?)?|results?|oof|logs?|history|metrics)(?![a-z])", re.IGNORECASE
)
OURS = re.compile(rf"(manifest|report|.*decisions).*\.json|{re.escape(BASELINE_NAME)}")
SPLIT_TABLE = re.compile(r"split|partition", re.IGNORECASE)
SELDOM_TABLES = ("txt", "json", "xml")
FEWEST_MISSING = 10


@dataclass(frozen=True)
class Table:
    name: str
    data: bytes
    outside: Path | None = None


class Finder:
    def __init__(self, source: "Source") -> None:
        self.has_classes = source.placement.has_classes
        self.folder_splits = {"train", *source.placement.roots}
        self.tree, self.whole, self.masks = source.tree, source.whole, source.masks
        self.config, self.account = source.config, source.account
        self.folders = Folders(self.tree.images, source.placement)
        self.remarks: list[Remark] = []
        self.unmatched: list[Grid] = []  # Those that name no image.

    @cached_property
    def index(self) -> FileIndex:
        return FileIndex(
            self.tree.images, set(self.whole.images) - set(self.tree.images), self.masks
        )

    def listings(self) -> list[Listing]:
        listings: list[Listing] = []
        others: list[tuple[Table, Grid]] = []
        for table in self._given() if self.config.labels else self._found():
            try:
                for grid in read_grids(table.name, table.data):
                    listing = list_images(grid, self.index, self.config, is_given=False)
                    if listing and listing.entries:
                        listings.append(_of_table(listing, table))
                    else:
                        others.append((table, grid))
            except AuditError as error:
                self._unreadable(table.name, error)
        listings = self._with_ids(listings, others)
        known = self.folder_splits.union(*(one.splits for one in listings))
        used = {one.name for one in listings}
        self._refuse_needed([grid for grid in self.unmatched if grid.name not in used], known)
        return [
            kept for one in self._without_asides(listings) if (kept := self._present(one)).entries
        ]

    def _found(self) -> Iterator[Table]:
        tree = self.tree
        names = [name for name in tree.others if not stem(name).startswith("~$")]
        if sheets := [name for name in names if unread_format(name).startswith("spreadsheet")]:
            raise choice(
                f"{sheets[0]} may hold labels, and .{suffix(sheets[0])} is not read: save it as "
                ".xlsx or CSV UTF-8",
                {excluding(sheets): "to leave it out"},
            )
        names = [name for name in names if suffix(name) in TABLE_SUFFIXES]
        prose = {name for name in tree.others if PROSE.search(stem(name))}
        self.account.note(Role.COMPANION, "documentation or checksums", prose)
        names = [name for name in names if name not in prose and not self._is_ours(name)]
        images = set(map(stem, self.whole.images)) if len(names) > 1 else set()
        sidecars = {name for name in names if stem(name) in images or stem(stem(name)) in images}
        if len(sidecars) > min(3, len(images) / 2):  # As against a plot, labels.png, by labels.csv.
            names = [name for name in names if name not in sidecars]
        for name in sorted(names, key=lambda name: name.count("/")):
            try:
                yield Table(name, tree.read(name))
            except OSError as error:
                cause = f"Cannot read {name} ({wording.first_line(error)}); fix that."
                self._unreadable(name, AuditError(cause))

    def _is_ours(self, name: str) -> bool:
        if not OURS.fullmatch(name.rpartition("/")[2]):
            return False
        try:
            return bool(re.match(rb'\s*\{\s*"(schema|version)":', self.tree.read_some(name, 64)))
        except OSError:
            return False

    def _given(self) -> Iterator[Table]:
        """`--labels` is a path from the working folder, or from the dataset."""
        tree, seen = self.whole, set()
        for path in self.config.labels:
            name, outside = path.as_posix(), None
            if kind := unread_format(name):
                raise AuditError(
                    f"{path} is not read, being {kind}; save it as .xlsx or CSV UTF-8."
                )
            try:
                if isinstance(tree.location, Remote):
                    is_inside = name in tree.files
                    data = tree.read(name) if is_inside else locate(path).read_bytes()
                    name = name if is_inside else path.name
                    outside = None if is_inside or not path.is_file() else path.absolute()
                elif path.exists() or name not in tree.files:
                    data = path.read_bytes()
                    name = os.path.relpath(path, tree.location).replace(os.sep, "/")
                    if name not in tree.files and path.is_file():  # A pipe cannot be read again.
                        outside = Path(os.path.abspath(path))  # noqa: PTH100
                    name = path.name if name.startswith("..") else name
                else:
                    data = tree.read(name)
            except OSError as error:
                raise AuditError(
                    f"Cannot read {path} ({wording.first_line(error)}); give --labels a table file."
                ) from None
            if (name, outside) not in seen:
                seen.add((name, outside))
                yield Table(name, data, outside)
        given = {name for name, _ in seen}
        others = (
            name for name in tree.others if suffix(name) in TABLE_SUFFIXES and name not in given
        )
        self.account.note(Role.LEFT_OUT, "not among --labels", others)

    def _unreadable(self, name: str, error: AuditError) -> None:
        if self.config.labels:
            raise error
        is_broken = str(error).startswith(("Cannot read", f"{name} is not", "A quote", "Line "))
        says_labels = LABEL_TABLE.search(name) or split_named(table_stem(name))
        if (
            suffix(name) in SELDOM_TABLES
            and is_broken
            and not says_labels
            and not self._mentions_images(name)
        ):
            self.account.note(Role.LEFT_OUT, "no table that can be read", [name])
        elif self.has_classes:
            raise AuditError(f"{error} Or give `{excluding([name])}` to leave this table out.")
        else:
            raise error

    def _mentions_images(self, name: str) -> bool:
        try:
            head = self.tree.read_some(name, 2**16).replace(b"\0", b"").lower()
        except OSError:
            return False
        return head.count(f".{suffix(self.tree.images[0])}".encode()) > 3

    def _with_ids(self, listings: list[Listing], others: list[tuple[Table, Grid]]) -> list[Listing]:
        joined, keys = [], set()
        for table, grid in others:
            if found := join_by_id(grid, listings, self.config):
                joined.append(_of_table(found[0], table))
                keys.add(found[1])
            elif indirect := self._indirectly(grid):
                joined.append(_of_table(indirect, table))
            elif self.config.labels and (given := list_images(grid, self.index, self.config)):
                joined.append(_of_table(given, table))  # It is the user's word that this fits.
            else:
                self.unmatched.append(grid)
        tables = {grid.name: table for table, grid in others}
        joined += [
            _of_table(one, tables[one.name])
            for one in join_by_row(self.unmatched, listings, self.config)
        ]
        if keys := set(filter(UNNAMED.fullmatch, keys)):
            listings = [
                one.with_cells(lambda cells: {k: v for k, v in cells.items() if k not in keys})
                for one in listings
            ]
        return listings + joined

    def _indirectly(self, grid: Grid) -> Listing | None:
        if len(grid.rows) < 3:
            return None
        if composed := with_composed_names(grid, self.tree.images):
            return list_images(composed, self.index, self.config)
        return self.folders.list_images(grid, self.config)

    def _refuse_needed(self, grids: list[Grid], known_splits: set[str]) -> None:
        needed = [
            grid for grid in grids if self.config.labels or self._is_needed(grid, known_splits)
        ]
        if needed:
            names, last = list(dict.fromkeys(grid.name for grid in needed)), needed[0].rows[-1:]
            problem = (
                f"No column of {wording.listing(names)} names the images, such as "
                f"{self.tree.images[0]}"
            )
            problem += "".join(f" (a row is {wording.shorten(', '.join(row))!r})" for row in last)
            if self.config.labels:
                raise AuditError(f"{problem}; add a column of file names.")
            raise choice(
                f"{problem}, so labels or splits would be lost",
                {excluding(names): "to audit without"},
            )
        self.account.note(Role.COMPANION, "names no image", (grid.name for grid in grids))

    def _is_needed(self, grid: Grid, known_splits: set[str]) -> bool:
        """Of a table that names no image, as against a list of classes or a training log."""
        name, rows = table_stem(grid.name), grid.rows
        names_files = len(rows) > 2 and any(
            suffix(a) in IMAGE_SUFFIXES and suffix(b) in IMAGE_SUFFIXES
            for a, b in zip(rows[-1], rows[-2], strict=True)
        )
        split = split_named(name)
        is_split = split and (
            is_only_split(name)
            or LABEL_TABLE.search(without_split(name))
            or split not in known_splits
        )
        is_split = is_split or (
            SPLIT_TABLE.search(name) and known_splits <= {"train"} and len(rows) > FEWEST_MISSING
        )
        is_long = len(rows) > max(2, len(self.tree.images) / 2) and len(rows[0]) > 1
        says_labels = LABEL_TABLE.search(name) and is_long and not CLASS_LIST.search(name)
        is_aside = OUTPUT.search(name) or GEOMETRY.search(name) or "submission" in name.lower()
        return bool(names_files or (is_split and len(rows) > 1) or says_labels) and not is_aside

    def _without_asides(self, listings: list[Listing]) -> list[Listing]:
        """Boxes, and a model's outputs, where something else can give the labels."""
        if self.config.labels:
            return listings
        asides = {
            one.name: "a model's output" if is_output else "boxes, points or sizes"
            for one in listings
            if (is_output := OUTPUT.search(table_stem(one.name)))
            or (GEOMETRY.search(table_stem(one.name)) and not any(map(is_label_name, one.columns)))
            if not self._is_asked_for(one)
        }
        kept = [one for one in listings if one.name not in asides]
        if not self.has_classes and not any(one.columns for one in kept):
            return listings
        for name, why in asides.items():
            self.account.note(Role.COMPANION, why, [name])
        return kept

    def _is_asked_for(self, listing: Listing) -> bool:
        wanted = (*self.config.label_column, self.config.group_column or "")
        return bool(listing.options) or not set(map(plain, filter(None, wanted))).isdisjoint(
            map(plain, listing.columns)
        )

    def _present(self, listing: Listing) -> Listing:
        """Without the rows of files that the options leave out."""
        self.account.note(
            Role.LEFT_OUT,
            "by --split-values",
            (e.path for e in listing.entries if e.split == SKIP and e.exists),
        )
        entries = [e for e in listing.entries if e.path not in self.index.left_out]
        if not entries:
            self.account.note(Role.LEFT_OUT, "names only files that are left out", [listing.name])
        missing = [entry.path for entry in entries if not entry.exists and entry.split != SKIP]
        if missing and self.config.skip_missing:
            entries = [entry for entry in entries if entry.exists]
            message = (
                f"{listing.name} has {wording.count(len(missing), 'row')} without a file, which "
                "--skip-missing left out."
            )
            self.remarks.append(
                Remark(
                    "skipped-rows",
                    message,
                    "Fetch the images to audit them too.",
                    [listing.name],
                    True,
                    f"{wording.count(len(missing), 'row')} without a file",
                )
            )
        elif len(missing) >= max(FEWEST_MISSING, len(entries) / 2):
            remedies = {"--skip-missing": "to audit the rest"}
            if self.has_classes and not self.config.labels:
                remedies[excluding([listing.name])] = "to leave this table out"
            raise choice(
                f"{len(missing):,} of the {len(entries):,} rows of {listing.name} name a file "
                f"that is not there, such as {missing[0]}",
                remedies,
            )
        return (
            listing if len(entries) == len(listing.entries) else replace(listing, entries=entries)
        )


def _of_table(listing: Listing, table: Table) -> Listing:
    return replace(listing, digest=content_hash(table.data), outside=table.outside)
