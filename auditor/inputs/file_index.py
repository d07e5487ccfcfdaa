"""Finds the image that a table's cell names, however it is spelled."""

import re
from collections import defaultdict
from collections.abc import Sequence

from auditor.inputs.names import tidy
from auditor.inputs.tree import IMAGE_SUFFIXES, suffix


def parts_of(reference: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", tidy(reference)) if part not in ("", ".", "..")]


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if suffix(name) in IMAGE_SUFFIXES else name


def _loose(name: str) -> str:
    """Without what spreadsheets and Windows lose: case, extension and a number's zeros."""
    stem = _stem(name).casefold()
    return number[1] if (number := re.fullmatch(r"0*(\d+)(?:[.,]0+)?", stem)) else stem


class FileIndex:
    def __init__(self, paths: Sequence[str]) -> None:
        # Also by the enclosing folder, since every class may have its own 0001.jpg.
        self._paths: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in paths:
            *folders, name = parts_of(path)
            self._paths[_loose(name),].append(path)
            if folders:
                self._paths[folders[-1].casefold(), _loose(name)].append(path)

    def find(self, reference: str, any_folder: bool = False) -> list[str]:
        """The files that fit best. With `any_folder`, the reference's own folders are ignored."""
        parts = parts_of(reference)
        if not parts:
            return []
        name, folders = parts[-1], [] if any_folder else [part.casefold() for part in parts[:-1]]
        paths = self._paths.get((*folders[-1:], _loose(name)), [])

        def fit(path: str) -> tuple[bool, bool, int, bool]:
            *own_folders, own = parts_of(path)
            pairs = zip(reversed(own_folders), reversed(folders), strict=False)
            same = [mine.casefold() == theirs for mine, theirs in pairs]
            exact = name in (own, _stem(own))
            return all(same), exact or name.casefold() == own.casefold(), len(same), exact

        fits = {path: fit(path) for path in paths}
        best = max(fits.values(), default=None)
        return [path for path, quality in fits.items() if quality == best and quality[0]]
