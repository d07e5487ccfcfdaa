"""Chooses among the files of one name that a table's row could mean."""

import posixpath
from collections import defaultdict

from auditor.errors import AuditError
from auditor.inputs.file_index import parts_of
from auditor.inputs.names import split_in

IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")


def _folders(path: str) -> list[str]:
    return path.rpartition("/")[0].casefold().split("/")


class Namesakes:
    def __init__(self, paths: list[str]) -> None:
        self._splits = {path: split_in(path.rpartition("/")[0]) for path in paths}
        self._any_in = set(self._splits.values())
        self._under: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            for folder in _folders(path):
                self._under[folder].add(path)

    def choose(self, table: str, reference: str, split: str | None, cells: dict[str, str]) -> str:
        """As written, else by the row's split, then by its other cells, then by the folder."""
        as_written = posixpath.join(posixpath.dirname(table), *parts_of(reference))
        if as_written in self._splits:
            return as_written
        split, values = split or "train", {cell.casefold() for cell in cells.values()}

        def merit(path: str) -> tuple[bool, int, bool]:
            folders = _folders(path)
            in_split = self._splits[path] == split
            return in_split, len(values.intersection(folders)), folders[-1] in IMAGE_FOLDERS

        # A file that fits every cell cannot be beaten, which spares a look at each patient's.
        named = sorted((self._under[value] for value in values if value in self._under), key=len)
        fitting = sorted(set.intersection(*named)) if named else []
        rivals = [
            path for path in fitting if merit(path)[0] == (split in self._any_in)
        ] or self._splits
        first, *others = sorted(rivals, key=merit, reverse=True)
        if others and merit(first) == merit(others[0]):
            raise AuditError(
                f"{reference} in {table} could be {first} or {others[0]}; write whole paths in "
                "the table, or audit the one folder and name the table with --labels."
            )
        return first
