"""`audit export`: copies of the images that need a person, as a labelling tool takes them."""

import os
import shlex
from pathlib import Path

from auditor import wording
from auditor.commands.export.tools import TOOLS, Task
from auditor.commands.fix.writing import check_target
from auditor.constants import REVIEW
from auditor.errors import AuditError
from auditor.inputs.files import content_hash, open_tree
from auditor.inputs.images.decoding import strict_pillow
from auditor.inputs.tables.path_labels import mark_of
from auditor.report import Report
from auditor.report.destination import free_folder
from auditor.report.merging import Images, merged
from auditor.report.queue import reasons_of, review_queue
from auditor.report.source import Source, for_browser, open_images
from auditor.report.text import printable
from auditor.system.permissions import denied_bits
from auditor.system.remote import locate
from auditor.system.scratch import scratch_folder


def export(report: Report, tool: str, out: Path | None, is_production: bool) -> str:
    """Returns what to do next."""
    if not report.dataset.targets:
        raise AuditError("That report is on training code alone; give one on a dataset.")
    source, tasks = _to_label(report) if is_production else _suspects(report)
    if not tasks:
        raise AuditError(
            "That report has no "
            f"{'image left to label' if is_production else 'flagged image left to decide'}."
        )
    out = out or free_folder(Path(f"{report.name}-{tool}"))
    check_target(out, source)
    try:
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        with (
            strict_pillow(),
            scratch_folder(f".{out.name}-unfinished-", out.resolve().parent) as scratch,
        ):
            (images := scratch / "export" / "images").mkdir(parents=True)
            for number, task in enumerate(tasks, 1):
                data = source.read(task.path, task.digest)
                shown, kind = for_browser(data)
                task.file = f"{number:06}-{mark_of(task.path, task.digest)}.{kind}"
                (images / task.file).write_bytes(shown)
            steps = TOOLS[tool](tasks, report.dataset.targets[0], images.parent, out.resolve())
            images.parent.chmod(
                images.parent.stat().st_mode & ~denied_bits(source.location, out.resolve())
            )
            images.parent.rename(out.resolve())
    except OSError as error:
        raise AuditError(
            f"Cannot write {out} ({wording.first_line(error)}); give another --out."
        ) from None
    assert report.saved_to
    folder = shlex.quote(os.path.relpath(report.saved_to.parent))
    back = (
        "audit again with --deploy-labels FILE"
        if is_production
        else f"run: audit fix {folder} --decisions FILE"
    )
    return "\n".join(
        [f"Wrote {wording.count(len(tasks), 'image')} to {out}.", *steps, f"With that file, {back}"]
    )


def _suspects(report: Report) -> tuple[Source, list[Task]]:
    table, target = report.samples, report.dataset.targets[0]
    reasons: dict[int, list[str]] = {}
    for _, finding in report.ranked_findings():
        own = reasons_of(finding)
        for row in finding.rows:
            reasons.setdefault(int(row), []).append(own.get(int(row), finding.message))
    review = report.saved_to and report.saved_to.with_name(REVIEW)
    decided = merged([review], Images.of(report))[0] if review and review.exists() else {}
    tasks = [
        Task(
            table["path"][row],
            table["content_hash"][row],
            table[f"target:{target.name}"][row] or [],
            " ".join(reasons[row]),
            is_prediction=False,
        )
        for row in review_queue(report, len(table)).rows
        if row not in decided
    ]
    return open_images(report, None), tasks


def _to_label(report: Report) -> tuple[Source, list[Task]]:
    if report.production is None:
        raise AuditError("That report has no production.csv; audit with --deploy FOLDER.")
    tree, target = (
        open_tree(report.moved_to or locate(report.production_location or "")),
        report.dataset.targets[0],
    )
    rows = report.production.dropna(subset="label_next").to_dict("records")
    by_shown = {printable(path): path for path in tree.images}
    if gone := [row["path"] for row in rows if row["path"] not in by_shown]:
        raise AuditError(f"{gone[0]} is no longer among the production images; audit again.")
    tasks = [
        Task(
            path := by_shown[row["path"]],
            content_hash(tree.read(path)),
            [name for name in target.parse(row["prediction"]) if name in target.classes],
            f"Predicted with a confidence of {row['confidence']:.0%}.",
            is_prediction=True,
        )
        for row in rows
    ]
    return Source(tree, tree.read, []), tasks
