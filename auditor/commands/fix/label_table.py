"""labels.parquet: what the folders of a fixed dataset cannot say."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from auditor.inputs.spelling import plain
from auditor.inputs.tables.headings import is_label_name
from auditor.report.items import Item
from auditor.results import TargetSummary

NAME = "labels.parquet"


def as_utf8(text: str) -> str:
    """Spells out the stray bytes of a name, which Parquet cannot hold."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


@dataclass(frozen=True)
class LabelTable:
    targets: Sequence[TargetSummary]
    group: str
    columns: Sequence[str]

    @property
    def headings(self) -> dict[str, str]:
        """The new heading of each of the user's columns. Ours never replace one."""
        is_single = len(self.targets) == 1
        ours = ("path", "split", "label") if is_single else ("path", "split")
        names = [*(t.name for t in self.targets if not is_single), *self.columns, self.group]
        headings: dict[str, str] = {}
        for name in filter(None, names):
            new = name
            while plain(new) in ours or (new != name and new in (*names, *headings.values())):
                new = f"original_{new}"
            headings[name] = new
        return headings

    @property
    def renamed(self) -> list[str]:
        return [
            f"renamed: the column {old!r} is {new!r} in {NAME}"
            for old, new in self.headings.items()
            if new != old
        ]

    @property
    def options(self) -> list[str]:
        """What an audit of the fixed dataset needs, to read it as the source was read."""
        is_plain = len(self.targets) == 1 and not any(map(is_label_name, self.headings.values()))
        options = [("--label-column", name) for name in self._label_headings if not is_plain]
        options += [("--group-column", self.headings[self.group])] if self.group else []
        return [f"{flag} {shlex.quote(name)}" for flag, name in options]

    @property
    def _label_headings(self) -> list[str]:
        return [self.headings[t.name] for t in self.targets] if self.targets[1:] else ["label"]

    def write(self, root: Path, paths: Mapping[Item, str]) -> None:
        table: dict[str, list] = {"path": [*paths.values()], "split": [i.split for i in paths]}
        for target, heading in zip(self.targets, self._label_headings, strict=True):
            labels = [item.labels[target.name] for item in paths]
            labels = [own and list(map(as_utf8, own)) for own in labels]
            table[heading] = labels if target.multilabel else [own and own[0] for own in labels]
        headings = self.headings
        for name in self.columns:
            table[headings[name]] = [as_utf8(item.columns[name]) for item in paths]
        if self.group:
            table[headings[self.group]] = [as_utf8(item.group) for item in paths]
        with (root / NAME).open("wb") as file:  # Arrow cannot open a path that is not UTF-8.
            pq.write_table(pa.table(table), file)
