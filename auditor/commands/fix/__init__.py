"""`audit fix`: writes a cleaned copy of an audited dataset."""

import os
from collections.abc import Sequence
from pathlib import Path

from auditor import wording
from auditor.commands.fix import splitting
from auditor.commands.fix.label_table import LabelTable
from auditor.commands.fix.writing import Fixed, check_target, free_target, write_dataset
from auditor.constants import REVIEW
from auditor.errors import AuditError
from auditor.report import Report, cleaning
from auditor.report.decisions import kept_in
from auditor.report.items import items_of
from auditor.report.merging import Images, merged
from auditor.report.read import refuse_sample
from auditor.report.source import open_source


def fix(
    report: Report,
    out: Path | None = None,
    decisions: Sequence[Path] = (),
    data: Path | None = None,
    resplit: bool = False,
    relabel_above: float | None = None,
) -> Fixed:
    refuse_sample(report.run.sample)
    table, targets = report.samples, report.dataset.targets
    if "picture_group" not in table:
        raise AuditError("That audit did not look for copies; run it again with data/duplicates.")
    source = open_source(report, data)
    check_target(out := out or free_target(report.name, source), source)
    items = items_of(table, targets)
    notes = []

    images, review = Images.of(report), report.saved_to and report.saved_to.with_name(REVIEW)
    if review and review.exists():
        notes.append(f"It applies the review in {os.path.relpath(review)}.")
    new, lost = merged([*([review] if review and notes else []), *decisions], images)
    if decisions and lost and not new:
        raise AuditError(
            f"No image in {wording.listing(decisions)} is in this report; give this dataset's "
            "decisions."
        )
    if lost:
        notes.append(
            f"No image is left for {wording.count(len(lost), 'decision')}: "
            f"{wording.listing(one.path for one in lost)}."
        )
    placed = images.place(kept_in(source.location))[0] | new
    cleaning.take_decisions(items, placed, targets)
    if relabel_above is not None:
        if not 0 <= relabel_above <= 1:
            raise AuditError(f"--relabel-above takes a number from 0 to 1, not {relabel_above:g}.")
        if table["label_error_probability"].isna().all():
            raise AuditError("That audit judged no label; run it again with data/label-noise.")
        notes += cleaning.take_suggestions(items, report, relabel_above)
    cleaning.remove_copies(items)
    if resplit or not any(item.stays and item.labelled and item.split != "train" for item in items):
        splitting.resplit(items, report.run.seed)
    else:
        cleaning.remove_leaks(items)
        cleaning.refuse_heavy_losses(items)
    notes += cleaning.left_by_keeping(items)
    labels = LabelTable(targets, report.run.source.group_column, [*items[0].columns])
    return write_dataset(items, labels, source, out, notes)
