"""Brings several people's decisions together, from our own files, tables and labelling tools."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.tables.path_labels import DROP, KEEP, as_classes, read_path_labels
from auditor.report.decisions import Decision, place, read_decisions
from auditor.results import Results, TargetSummary


@dataclass(frozen=True)
class Images:
    """What a decision is about."""

    paths: Sequence[str]
    hashes: Sequence[str]
    labels: Sequence[str]
    target: TargetSummary  # The first, which a table's one label is of.

    @classmethod
    def of(cls, report: Results) -> "Images":
        paths, hashes, labels = (
            report.samples[name].tolist() for name in ("path", "content_hash", "label")
        )
        return cls(paths, hashes, labels, report.dataset.targets[0])

    def place(self, decisions: Sequence[Decision]) -> tuple[dict[int, Decision], list[Decision]]:
        return place(decisions, self.paths, self.hashes, self.labels)


def merged(files: Sequence[Path], images: Images) -> tuple[dict[int, Decision], list[Decision]]:
    """The decision for each row, and those whose image is gone. Raises where two files disagree."""
    placed, source, conflicts = dict[int, Decision](), dict[int, str](), dict[int, str]()
    lost: list[Decision] = []
    for file in {file.resolve(): file for file in files}.values():
        own, gone = images.place(
            read_decisions(file) if _is_ours(file) else list(_of_table(file, images))
        )
        lost, name = lost + gone, os.path.relpath(file)
        for row, one in own.items():
            if both := _both(placed.get(row, one), one):
                placed[row], source[row] = both, source.get(row, name)
            else:
                conflicts[row] = (
                    f"{images.paths[row]} ({source[row]} says {placed[row]}, and {name} says {one})"
                )
    if conflicts:
        raise AuditError(
            f"The decisions conflict on {wording.count(len(conflicts), 'image')}: "
            f"{wording.listing(conflicts.values(), 10)}; remove one decision of each pair."
        )
    return placed, lost


def _both(first: Decision, second: Decision) -> Decision | None:
    if first.confirms and second.confirms:
        return max(first, second, key=lambda one: (one.distinct, one.action == "keep", one.held))
    shared = first.labels.keys() & second.labels.keys()
    agree = all(set(first.labels[name]) == set(second.labels[name]) for name in shared)
    return (
        replace(first, labels=first.labels | second.labels, held=first.held or second.held)
        if agree and first.action == second.action
        else None
    )


def _is_ours(file: Path) -> bool:
    """Label Studio's JSON is a list, and FiftyOne's has one of two keys."""
    if file.suffix.lower() != ".json":
        return not file.suffix
    with suppress(OSError, ValueError):
        content = json.loads(file.read_bytes())
        return isinstance(content, dict) and not {"samples", "labels"} & content.keys()
    return True


def _of_table(file: Path, images: Images) -> Iterator[Decision]:
    found, target = read_path_labels(file, images.paths, images.hashes), images.target
    for path, digest, label in zip(images.paths, images.hashes, images.labels, strict=True):
        if not (text := found.labels.get(path)):
            continue
        about = Decision(path, digest, label, "keep")
        names = as_classes(text, target.classes, target.multilabel)
        classes = [name for name in names if name not in (DROP, KEEP)]
        is_same = "|".join(classes) == label
        if DROP in names:
            yield replace(about, action="drop")
        elif KEEP in names and (is_same or not classes):
            yield about
        elif not target.allows(classes):
            hint = wording.did_you_mean(text, target.classes)
            raise AuditError(
                f"{file} labels {path} {text}, which is not one class of this dataset{hint}; fix "
                "that."
            )
        elif not (is_same and found.is_prefilled):
            yield replace(about, action="relabel", labels={target.name: classes})
    yield from (Decision(path, "?", "", "keep") for path in found.unknown)
