"""One audited image, and what is to become of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from auditor.results import TargetSummary


@dataclass(eq=False)
class Item:
    path: str
    content_hash: str
    split: str
    labels: dict[str, list[str] | None]  # By target.
    identical: int
    picture: int
    scene: int
    hidden_group: int  # Found by data/hidden-groups.
    later_copy: int  # The row of a certain copy in a later split, or -1.
    group: str
    columns: dict[str, str]
    left_out: bool = False
    set_aside: bool = False
    kept: bool = False  # A person has looked at it, and its label is theirs.
    held: bool = False  # They chose to keep the file, whatever it is a copy of.
    distinct: bool = False  # They called it another picture than those that it was flagged with.
    changes: list[tuple[str, str]] = field(default_factory=list)  # What was done, and why.

    @property
    def stays(self) -> bool:
        return not (self.left_out or self.set_aside)

    @property
    def first_labels(self) -> list[str] | None:
        return next(iter(self.labels.values()))

    @property
    def labelled(self) -> bool:
        return any(labels is not None for labels in self.labels.values())

    def leave_out(self, action: str, why: str) -> None:
        self.left_out = True
        self.changes.append((f"left out: {action}", why))

    def relabel(self, target: str, labels: list[str], why: str) -> None:
        before, self.labels[target] = self.labels[target], sorted(labels)
        if before != self.labels[target]:
            self.changes.append(("relabelled", f"{target} from {before} to {labels}, {why}"))


def items_of(table: pd.DataFrame, targets: Sequence[TargetSummary]) -> list[Item]:
    items = []
    for row in table.to_dict("records"):
        labels = {t.name: row[f"target:{t.name}"] for t in targets}
        item = Item(
            path=row["path"],
            content_hash=row["content_hash"],
            split=row["split"],
            labels={name: own if isinstance(own, list) else None for name, own in labels.items()},
            identical=row["identical_group"],
            picture=row["picture_group"],
            scene=row["scene_group"],
            hidden_group=row.get("hidden_group", row["scene_group"]),
            later_copy=row.get("later_copy", -1),
            group="" if pd.isna(row["group"]) else row["group"],
            columns={
                k.removeprefix("column:"): v for k, v in row.items() if k.startswith("column:")
            },
        )
        if not row["readable"]:
            item.leave_out("damaged or missing", row.get("problem") or "it could not be read")
        items.append(item)
    return items
