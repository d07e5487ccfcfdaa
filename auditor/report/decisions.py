"""What a person decided in the report's review."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from auditor import wording
from auditor.constants import DECISIONS_VERSION, KEPT_DECISIONS
from auditor.errors import AuditError
from auditor.exhibits import Exhibit, Gallery
from auditor.report.read import read_versioned
from auditor.results import CheckResult, Status
from auditor.system.remote import Location

ACTIONS = ("keep", "relabel", "drop")


@dataclass(frozen=True)
class Decision:
    path: str
    content_hash: str
    label: str  # As it was when the person looked.
    action: str
    labels: dict[str, list[str]] = field(default_factory=dict)  # The new ones, by target.
    distinct: bool = False  # It is another picture than those that it was flagged with.
    held: bool = False  # Relabelled, and also to stay if it is a copy.

    @property
    def confirms(self) -> bool:
        """Whether it says that the label is right. To relabel it the same says only that."""
        is_same = [set(names) for names in self.labels.values()] == [
            set(filter(None, self.label.split("|")))
        ]
        return self.action == "keep" or (self.action == "relabel" and is_same)

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not False}

    def __str__(self) -> str:
        if self.action != "relabel":
            return self.action
        return "label it " + "; ".join("|".join(names) or "none" for names in self.labels.values())


def read_decisions(path: Location) -> list[Decision]:
    what = "the file that the report's review exports"
    return parse_decisions(
        read_versioned(path, what, "version", DECISIONS_VERSION, "decisions")["decisions"], path
    )


def parse_decisions(entries: list[dict], path: Location | str) -> list[Decision]:
    decisions = []
    for number, entry in enumerate(entries, 1):
        try:
            decision = Decision(**entry)
            lists = [isinstance(labels, list) for labels in decision.labels.values()]
            texts = [
                decision.path,
                decision.content_hash,
                decision.label,
                *chain(*decision.labels.values()),
            ]
        except (TypeError, AttributeError):
            decision = None
        if (
            not decision
            or decision.action not in ACTIONS
            or not all(lists)
            or not all(isinstance(text, str) for text in texts)
            or (decision.action == "relabel" and not lists)
        ):
            raise AuditError(
                f"Decision {number} in {path} is malformed; it needs path, content_hash, label and "
                "an action of keep, drop, or relabel with labels."
            )
        decisions.append(decision)
    return decisions


def dump_decisions(dataset: str, decisions: Iterable[Decision]) -> bytes:
    """One to a line, which stays quick to write and easy to compare at any number."""
    lines = ",\n".join(json.dumps(one.stored()) for one in decisions)
    head = f'"version": {DECISIONS_VERSION}, "dataset": {json.dumps(dataset)}'
    return f'{{{head}, "decisions": [\n{lines}\n]}}\n'.encode()


def place(
    decisions: Iterable[Decision],
    paths: Sequence[str],
    hashes: Sequence[str],
    labels: Sequence[str],
) -> tuple[dict[int, Decision], list[Decision]]:
    """The decision for each row, and those whose image is gone. A renamed image is still found."""
    by_path, by_label = defaultdict(list), defaultdict(list)
    for row, (digest, label) in enumerate(zip(hashes, labels, strict=True)):
        by_path[digest, paths[row]].append(row)
        if digest:
            by_label[digest, label].append(row)
    placed, lost = {}, []
    for decision in decisions:
        rows = by_path.get((decision.content_hash, decision.path), [])
        rows = [row for row in rows if labels[row] == decision.label or not decision.confirms]
        # With several such copies, there is no telling which one was meant.
        renamed = by_label.get((decision.content_hash, decision.label), [])
        rows = rows or (renamed if len(renamed) == 1 or decision.action == "keep" else [])
        placed.update(dict.fromkeys(rows, decision))
        lost += [] if rows else [decision]
    return placed, lost


def without_kept(check: CheckResult, confirmed: Collection[int], distinct: Collection[int]) -> None:
    """Takes images that a person has kept out of the warnings. A certain defect stays one."""
    findings = []
    for finding in check.findings:
        kept = distinct if finding.outlasts_keeping else confirmed
        stays = [row not in kept for row in finding.rows]
        if finding.status is Status.FAILED or all(stays):
            findings.append(finding)
        elif any(
            stay and path not in finding.partners
            for stay, path in zip(stays, finding.samples, strict=False)
        ):
            gone = stays.count(False)
            others = finding.rows[len(stays) - len(finding.partners) :]
            finding.message += (
                f" {wording.count(gone, 'image')} that you chose to keep {wording.are(gone)} left "
                "out."
            )
            finding.cost = finding.cost and finding.cost * (1 - gone / len(stays))
            finding.rows = [row for row, stay in zip(finding.rows, stays, strict=True) if stay]
            finding.samples = [
                s for n, s in enumerate(finding.samples) if n >= len(stays) or stays[n]
            ]
            finding.groups = [
                own
                for own in ([row for row in group if row not in kept] for group in finding.groups)
                if set(own) - set(others)
            ]
            finding.exhibits = [_without(exhibit, kept) for exhibit in finding.exhibits]
            findings.append(finding)
    if len(findings) < len(check.findings) and check.status is not Status.CRASHED:
        check.summary += " You chose to keep them."
        check.status = min(
            (f.status for f in findings), key=lambda s: s.rank, default=Status.PASSED
        )
    check.findings = findings


def _without(exhibit: Exhibit, kept: Collection[int]) -> Exhibit:
    if not isinstance(exhibit, Gallery):
        return exhibit
    strips = []
    for strip in exhibit.strips:
        tiles = [tile for tile in strip.tiles if not (tile.suspect and tile.image in kept)]
        if len(tiles) == len(strip.tiles) or any(tile.suspect for tile in tiles):
            strips.append(replace(strip, tiles=tiles))
    return replace(exhibit, strips=strips, total=exhibit.total - len(exhibit.strips) + len(strips))


def kept_in(dataset: Location | None) -> list[Decision]:
    """What was kept in the review from which `audit fix` wrote this dataset."""
    file = dataset and dataset / KEPT_DECISIONS
    return read_decisions(file) if file and file.exists() else []
