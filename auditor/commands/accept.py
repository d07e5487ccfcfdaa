"""`audit accept`: records a report as the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor import wording
from auditor.constants import KEY_LENGTH, MANIFEST
from auditor.errors import AuditError
from auditor.report.accepted import Baseline, Known, image_keys, read_sections, write_sections
from auditor.report.load import load
from auditor.report.merging import Images, merged
from auditor.report.read import read_report, refuse_sample, report_folder
from auditor.results import ModelRecord, Results, TargetSummary

RELATIVE = "model/regression"  # Its findings are about the model that is being replaced.


def accept(report: Path, path: Path, decisions: Sequence[Path]) -> list[str]:
    """Returns what to say. Reasons, and what the report's checks did not cover, are kept."""
    content = read_report(report)
    refuse_sample(content.get("sample"))
    if content.get("compared"):
        raise AuditError("That report is a comparison; accept the newer of its two reports.")
    needs_rows = content["trained"] or decisions or (report_folder(report) / MANIFEST).exists()
    whole = load(report) if needs_rows else None
    now = baseline_of(content, whole)
    placed = merged(decisions, Images.of(whole))[0] if whole and whole.dataset.targets else {}
    sections = read_sections(path) if path.exists() else {}
    before = sections.get(content["name"], Baseline())
    reasons = {(known.check, known.kind): known.reason for known in before.findings}
    findings = [known for known in before.findings if known.check not in now.checks]
    findings += [
        replace(one, reason=reasons.get((one.check, one.kind), "")) for one in now.findings
    ]
    reviewed = {(d.content_hash, d.label): d for d in (*before.kept, *placed.values())}
    sections[content["name"]] = replace(
        now,
        findings=sorted(findings, key=lambda known: (known.check, known.kind)),
        kept=[decision for _, decision in sorted(reviewed.items()) if decision.confirms],
        look=content.get("look", "close") or before.look,
        model=now.model or before.model,
    )
    write_sections(path, sections)
    section = sections[content["name"]]
    known = wording.count(len(section.findings), "known finding")
    if model := section.model:
        images = wording.count(max(map(len, model.predictions.values())), "image")
        known += f" and {model.name or 'a model'}'s answers on {images}"
    drops = whole[RELATIVE].findings if whole and RELATIVE in whole else []
    return [
        f"{path} has {known} for {content['name']}. Give each finding a reason, and commit the "
        "file.",
        *(
            f"You have accepted a drop. {one.message}"
            for one in drops
            if one.kind.startswith("worse")
        ),
    ]


def baseline_of(content: dict[str, Any], report: Results | None) -> Baseline:
    """From report.json, and if it is at hand, the whole report."""
    ran = [check for check in content["checks"] if check["status"] not in ("skipped", "crashed")]
    findings = [
        Known(
            check["id"],
            one["kind"],
            one["status"],
            one["message"],
            "",
            one["size"],
            sorted(one["keys"]),
            sorted(one["near_keys"]),
        )
        for check in ran
        for one in check["findings"]
        if (one["status"] != "noted" or one["near_keys"]) and check["id"] != RELATIVE
    ]
    return Baseline(
        findings,
        images=frozenset(image_keys(report.samples) if report else ()),
        checks=tuple(check["id"] for check in ran),
        model=model_of(report) if report else None,
    )


def model_of(report: Results) -> ModelRecord | None:
    predictions = {}
    for target in report.dataset.targets:
        rows, answers = scored(report, target)
        hashes = report.samples["content_hash"].to_numpy()
        if len(rows):
            predictions[target.name] = {hashes[row][:KEY_LENGTH]: answers[row] for row in rows}
    classes = {target.name: target.classes for target in report.dataset.targets}
    used = report.run.weights.get("checkpoint")
    return ModelRecord(used.name if used else "", classes, predictions) if predictions else None


def scored(report: Results, target: TargetSummary) -> tuple[np.ndarray, np.ndarray]:
    """The held-out rows for which a trained model has a prediction, and all rows' predictions."""
    table, ending = report.samples, report.dataset.ending(target)
    answers = table.get(f"prediction{ending}", pd.Series([""] * len(table))).fillna("")
    has_one = answers != ""
    if f"confidence{ending}" in table:
        has_one = table[f"confidence{ending}"].notna()
    elif target.multilabel:  # Format 1 may not tell a prediction of no class from none.
        has_one = has_one.groupby(table["split"]).transform("any") & table["readable"]
    is_scored = has_one & (table["split"] != "train") & table[f"target:{target.name}"].notna()
    return np.flatnonzero(is_scored & report.run.trained), answers.to_numpy(object)
