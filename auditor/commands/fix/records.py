"""What a fixed dataset says of itself: where each file came from, and what became of the rest."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from auditor.constants import FIXED_MANIFEST_VERSION, KEPT_DECISIONS, SET_ASIDE
from auditor.report.decisions import Decision, dump_decisions
from auditor.report.items import Item
from auditor.report.text import one_line

Change = tuple[str, str, str]  # What was done, to which source file, and why.
Written = Mapping[Item, tuple[str, str]]  # The new path and hash.


def write_manifest(root: Path, written: Written, in_table: Collection[Item]) -> None:
    images: list[dict] = []
    for item, (path, digest) in written.items():
        split = SET_ASIDE if item.set_aside else item.split
        images.append({"path": path, "content_hash": digest, "source": item.path})
        images[-1] |= {"labels": item.labels, "split": split}
        if item not in in_table and (item.group or item.columns):
            images[-1] |= {"group": item.group, "columns": item.columns}
    content = {"version": FIXED_MANIFEST_VERSION, "images": images}
    (root / "manifest.json").write_text(json.dumps(content, indent=1))


def write_log(root: Path, changes: Sequence[Change], remarks: Sequence[str]) -> None:
    lines = [*(f"{action}: {path!r}, {why}" for action, path, why in changes), *remarks]
    (root / "changes.log").write_text("".join(f"{one_line(line)}\n" for line in lines), "utf-8")


def _confirming(item: Item, path: str, digest: str) -> Decision:
    label = "|".join(item.first_labels or ())
    if item.held:
        return Decision(path, digest, label, "keep", distinct=item.distinct)
    return Decision(
        path, digest, label, "relabel", {next(iter(item.labels)): item.first_labels or []}
    )


def write_kept(root: Path, written: Written) -> None:
    kept = [
        _confirming(item, path, digest)
        for item, (path, digest) in written.items()
        if item.stays and item.kept
    ]
    if kept:
        (root / KEPT_DECISIONS).write_bytes(dump_decisions("", kept))
