"""`audit fix`: writes a cleaned copy of an audited dataset."""

from pathlib import Path

from auditor.commands.fix import cleaning, splitting
from auditor.commands.fix.items import items_of
from auditor.commands.fix.label_table import LabelTable
from auditor.commands.fix.writing import Fixed, check_target, write_dataset
from auditor.constants import KEPT_DECISIONS
from auditor.errors import AuditError
from auditor.report import decisions as reviews
from auditor.report.read import refuse_sample
from auditor.report.source import open_source
from auditor.results import Results


def fix(
    report: Results,
    out: Path,
    decisions: Path | None = None,
    data: Path | None = None,
    resplit: bool = False,
    relabel_above: float | None = None,
) -> Fixed:
    refuse_sample(report.run.sample)
    table, targets = report.samples, report.dataset.targets
    if "picture_group" not in table:
        raise AuditError("That audit did not look for copies; run it again with data/duplicates.")
    source = open_source(report, data)
    check_target(out, source)
    items = items_of(table, targets)
    notes = []

    columns = [table[name].tolist() for name in ("path", "content_hash", "label")]
    earlier = source.location / KEPT_DECISIONS
    placed = reviews.place(reviews.read_decisions(earlier), *columns)[0] if earlier.exists() else {}
    if decisions:
        new, lost = reviews.place(reviews.read_decisions(decisions), *columns)
        if lost and not new:
            raise AuditError(
                f"No image in {decisions} is in this report; give this dataset's decisions."
            )
        notes += [f"No image is left for the decision on {one.path}." for one in lost]
        placed |= new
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
    labels = LabelTable(targets, report.run.source.group_column, [*items[0].columns])
    return write_dataset(items, labels, source, out, notes)
