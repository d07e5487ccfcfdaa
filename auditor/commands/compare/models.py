"""Two reports' models side by side."""

import numpy as np
import pandas as pd

from auditor.checks import two_models
from auditor.commands.accept import scored
from auditor.compute.partitions import joined
from auditor.config import Config
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.model.columns import chosen_columns
from auditor.exhibits import Table
from auditor.report.accepted import Baseline
from auditor.results import Outcome, Results, TargetSummary

PRODUCTION = "Estimated accuracy in production"
MEASURES = {
    "Calibration error": ("model/calibration", ["ece"], "{:.1%}"),
    PRODUCTION: (
        "deployment/expected-accuracy",
        ["estimate", "low", "high"],
        "{:.0%} ({:.0%} to {:.0%})",
    ),
    "Milliseconds for one image": ("model/size", ["latency_ms"], "{:,.1f}"),
    "Bytes on disk": ("model/size", ["file_bytes"], "{:,.0f}"),
}


def compare_models(
    baseline: Baseline, old: Results | None, new: Results, target: TargetSummary, config: Config
) -> Outcome:
    (rows, predictions), table = scored(new, target), new.samples
    if baseline.model is None or not len(rows):
        reason = Unavailable if baseline.model or len(rows) else NotApplicable
        raise reason("This needs a trained model's predictions on val or test in both reports.")
    everyone = np.arange(len(table))
    named = (
        pd.Series(everyone)
        .groupby(table["group"].replace("", None).to_numpy(object))
        .transform("first")
    )
    groups = joined(
        np.asarray(table.get("scene_group", everyone)),
        np.column_stack([everyone, named.fillna(pd.Series(everyone)).astype(int)]),
    )
    answers = two_models.Answers(
        target,
        rows,
        table["path"].tolist(),
        table["content_hash"].tolist(),
        table[f"label{new.dataset.ending(target)}"].to_numpy(object),
        predictions,
        groups,
        np.asarray(table.get("hidden_group", groups)),
    )
    limits = (config.threshold("model/regression", name) for name in ("drop", "class_drop"))
    outcome = two_models.judge(baseline.model, answers, _slices(old, new, config), *limits)
    outcome.leads, outcome.criteria = True, []
    outcome.facts = {"Model": outcome.summary}
    if old and (lines := _measures(old, new, new.dataset.ending(target))):
        outcome.exhibits.insert(1, Table("As each audit measured them", ("", "Old", "New"), lines))
        for name, then, now in lines:
            if name == PRODUCTION and then and now:
                outcome.facts["In production"] = f"about {then} before, and {now} now"
    return outcome


def _slices(old: Results | None, new: Results, config: Config) -> dict[str, np.ndarray]:
    table, reports = new.samples, [one for one in (old, new) if one]
    known = {
        name.removeprefix("column:"): table[name] for name in table if name.startswith("column:")
    }
    known |= {new.run.source.group_column: table["group"]} if new.run.source.group_column else {}
    earlier = [name for report in reports for name in report.run.score_by if name in known]
    columns = (
        {"split": table["split"].to_numpy(object)} if {"val", "test"} <= set(table["split"]) else {}
    )
    columns |= chosen_columns(known, [*config.score_by, *earlier])
    slices = {
        f"{name} {value}": values == value
        for name, values in columns.items()
        for value in sorted(set(values))
    }
    for age, report in zip(("old", "new")[-len(reports) :], reports, strict=True):
        for finding in (
            report["model/weak-slices"].findings if "model/weak-slices" in report else ()
        ):
            hashes = report.samples["content_hash"].iloc[list(finding.rows)]
            slices[f"{finding.kind.rstrip('+')} (weak in the {age} report)"] = (
                table["content_hash"].isin(hashes).to_numpy()
            )
    return slices


def _measures(old: Results, new: Results, ending: str) -> list[tuple[str, str, str]]:
    measures = dict(MEASURES)
    for report in (old, new):
        drops = report["deployment/robustness"].metrics if "deployment/robustness" in report else {}
        for name in (name for name in drops if name.startswith("drop:") and name.endswith(ending)):
            if ":" not in (
                kind := name.removeprefix("drop:").removesuffix(ending)
            ) and not kind.startswith(("mild", "moderate")):
                measures[f"Accuracy lost to {kind}"] = (
                    "deployment/robustness",
                    [f"drop:{kind}"],
                    "{:.0%}",
                )

    def cell(report: Results, check: str, names: list[str], form: str) -> str:
        metrics = report[check].metrics if check in report else {}
        values = [metrics.get(name + ending) for name in names]
        return "" if None in values or metrics.get("of_probe") else form.format(*values)

    lines = [(name, cell(old, *how), cell(new, *how)) for name, how in measures.items()]
    return [line for line in lines if line[1] or line[2]]
