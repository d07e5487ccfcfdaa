"""`audit compare`: two reports give a third, on what changed in the data and the model."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from auditor import wording
from auditor.checks.galleries import gallery
from auditor.checks.two_models import conclusion
from auditor.commands.accept import RELATIVE, baseline_of
from auditor.commands.compare import datasets, models
from auditor.compute.threads import threaded
from auditor.config import Config
from auditor.constants import JSON
from auditor.errors import AuditError, NotApplicable, Unavailable
from auditor.exhibits import Exhibit, Strip, Tile
from auditor.report import Report, output_folder
from auditor.report.accepted import Baseline, load_baseline
from auditor.report.build import LARGE, tiled
from auditor.report.load import load
from auditor.report.source import as_jpeg, open_images
from auditor.report.what_is_new import apply_baseline
from auditor.results import CheckResult, Comparison, Finding, Outcome, Remedy, Status
from auditor.run_checks import merge

QUESTIONS = {
    "compare/model": "Is the new model better than the old one?",
    "compare/dataset": "What was added, removed, relabelled and moved?",
    "compare/new-images": "Do the added images differ from the earlier ones?",
    "compare/findings": "Which findings are new, and which are resolved?",
}


def compare(
    older: Report | Path, newer: Report | Path, config: Config, out: Path | None, data: Path | None
) -> Report:
    new = _opened(newer)
    old = None if _is_baseline(older) else _opened(older)
    if out and any(
        one and one.saved_to and one.saved_to.parent.resolve() == out.resolve()
        for one in (old, new)
    ):
        raise AuditError(f"{out} holds one of the two reports; give --out another folder.")
    output_folder.withdraw_verdict(out)
    baseline = baseline_of(old.to_dict(), old) if old else _baseline(older, new.name)
    changes = datasets.match(old, new) if old else None
    results = {
        name: CheckResult(name, question, Status.SKIPPED, "")
        for name, question in QUESTIONS.items()
    }
    report = Report(
        new.name,
        list(results.values()),
        new.dataset,
        new.samples.assign(flags=""),
        {},
        new.location,
        fail_on=config.fail_on,
    )
    for target in new.dataset.targets:
        prefix = f"{target.name}: " * (len(new.dataset.targets) > 1)
        with _filling(results["compare/model"], report, prefix, new.dataset.ending(target)) as fill:
            fill(models.compare_models(baseline, old, new, target, config))
    with _filling(results["compare/dataset"], report) as fill:
        fill(datasets.what_changed(changes))
    with _filling(results["compare/new-images"], report) as fill:
        fill(datasets.new_images(changes))
    with _filling(results["compare/findings"], report) as fill:
        fill(_findings(baseline, new, report.resolved))
    names = (_name(older), _name(newer))
    no_images = config.no_images or any(one and one.run.no_images for one in (old, new))
    compared = Comparison(*names, _conclusion(results))
    report.run = replace(new.run, compared=compared, partial=False, timings={}, no_images=no_images)
    report.outside_tables, report.moved_to = new.outside_tables, data or new.moved_to
    if not no_images:
        _add_pictures(report, new)
    if out:
        report.save(out)
    return report


@contextmanager
def _filling(
    result: CheckResult, report: Report, prefix: str = "", ending: str = ""
) -> Iterator[Callable[[Outcome], None]]:
    def say(sentence: str) -> None:
        result.summary = f"{result.summary} {prefix}{sentence}".strip()

    def fill(outcome: Outcome) -> None:
        say(outcome.summary)
        merge(result, outcome, report.samples["path"].tolist(), prefix, ending)
        statuses = [Status.PASSED, *(finding.status for finding in result.findings)]
        result.status = min(statuses, key=lambda status: status.rank)

    try:
        yield fill
    except Unavailable as reason:
        say(str(reason))
        result.unchecked += (
            []
            if isinstance(reason, NotApplicable)
            else [result.id.partition("/")[2].replace("-", " ")]
        )


def _opened(given: Report | Path) -> Report:
    report = given if isinstance(given, Report) else load(given)
    kinds = {
        "is on training code alone": not report.dataset.targets,
        "covers only a sample, so most changes would not show": report.run.sample,
        "is itself a comparison": report.run.compared,
        "is a plan": report.run.plan,
    }
    if kind := next((kind for kind, holds in kinds.items() if holds), ""):
        raise AuditError(f"{_name(given)} {kind}; compare two audits of all the data.")
    return report


def _name(given: Report | Path) -> str:
    """Without the folders above it, as the result is shared."""
    if isinstance(given, Report):
        return given.saved_to.parent.name if given.saved_to else given.name
    return (
        given.resolve().name
        if given.is_dir() or _is_baseline(given)
        else given.resolve().parent.name
    )


def _is_baseline(given: Report | Path) -> bool:
    if isinstance(given, Report) or given.name == JSON:
        return False
    with suppress(OSError, ValueError, TypeError):
        return "datasets" in json.loads(given.read_bytes())
    return False


def _baseline(path: Report | Path, name: str) -> Baseline:
    assert isinstance(path, Path)
    baseline = load_baseline(Config(baseline=path), name)
    if baseline == Baseline():
        raise AuditError(f"{path} has nothing on {name}; give the baseline of that dataset.")
    return baseline


def _findings(baseline: Baseline, new: Report, resolved: list[str]) -> Outcome:
    """Only of the checks that ran both times, if that is known."""
    checks = [
        deepcopy(c) for c in new.checks if c.id != RELATIVE and c.id in (baseline.checks or new)
    ]
    if not any(check.status not in (Status.SKIPPED, Status.CRASHED) for check in checks):
        raise Unavailable("No check ran in both audits.")
    for finding in (finding for check in checks for finding in check.findings):
        finding.accepted, finding.note = False, ""
    marked = replace(new, checks=checks, resolved=resolved)
    apply_baseline(baseline, marked, "the old report")
    found = [
        replace(
            one,
            kind=f"{check.id}:{one.kind}",
            message=f"{check.id}: {one.message}",
            rows=(),
            headline="",
            remedy=Remedy.MANUAL,
            exhibits=_some_of(one),
        )
        for check, one in marked.ranked_findings()
        if not one.accepted and one.status is not Status.NOTED
    ]
    counts = f"{len(found):,} new or grown, and {len(resolved):,} resolved"
    return Outcome(
        f"Findings: {counts}.",
        {"new": len(found), "resolved": len(resolved)},
        found,
        facts={"Findings": counts},
    )


def _some_of(finding: Finding) -> list[Exhibit]:
    strips = (Strip([Tile(int(row))]) for row in finding.rows)
    return [gallery("Its images, any new ones first", strips, len(finding.rows))] * bool(
        len(finding.rows)
    )


def _conclusion(results: dict[str, CheckResult]) -> str:
    model, data = results["compare/model"], results["compare/dataset"]
    if failure := next((one for one in model.findings if one.status is Status.FAILED), None):
        headline, failure.headline = failure.headline, ""
        return (
            f"The new model {headline.removeprefix('it ').replace(' than the old model', '')}"
            if headline
            else "The models cannot be compared"
        )
    if "low" in model.metrics:
        return conclusion(model.metrics["low"], model.metrics["high"])
    if data.metrics:
        changed = sum(data.metrics[name] for name in datasets.KINDS)
        return (
            f"{wording.count(int(changed), 'change')} to the data"
            if changed
            else "The data is the same"
        )
    return "The findings were compared"


def _add_pictures(report: Report, new: Report) -> None:
    """From the data, as far as it is still there."""
    exhibits = [one for check in report.checks for one in check.exhibits]
    exhibits += [one for finding in report.findings for one in finding.exhibits]
    rows, table = sorted(set(tiled(exhibits))), report.samples
    report.thumbnails = {row: new.thumbnails[row] for row in rows if row in new.thumbnails}
    if not (
        missing := [row for row in rows if row not in report.thumbnails and table["readable"][row]]
    ):
        return
    with suppress(AuditError):
        source = open_images(report, None)

        def thumbnail(row: int) -> bytes | None:
            with suppress(AuditError):
                return as_jpeg(source.read(table["path"][row], table["content_hash"][row]), LARGE)
            return None

        made = zip(missing, threaded(thumbnail, missing), strict=True)
        report.thumbnails |= {row: jpeg for row, jpeg in made if jpeg}
