"""Runs the selected checks on the evidence that they ask for."""

import platform
import time
import traceback
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from auditor import catalog, words
from auditor.assembly import assemble, kept_decisions
from auditor.baseline import load_baseline
from auditor.cache import cache_folder, open_cache
from auditor.config import Config
from auditor.errors import AuditError, Unavailable
from auditor.evidence.checkpoint import measure as read_given_checkpoint
from auditor.evidence.store import Store
from auditor.formats import OUTPUT_MARKER
from auditor.inputs.dataset import read_dataset
from auditor.inputs.pixels import strict_pillow
from auditor.inputs.samples import Samples, Target
from auditor.progress import Progress
from auditor.render import output_folder
from auditor.report import Report
from auditor.results import CheckResult, Outcome, Status
from auditor.version import __version__

MODELS = ("backbone", "embedder")
LIBRARIES = ("torch", "torchvision", "timm", "scikit-learn", "cleanlab", "pillow", "numpy")


def run(
    data: Any,
    config: Config,
    progress: Progress | None = None,
    recorded: Mapping[str, Any] | None = None,
    name: str = "setup",
) -> Report:
    """`recorded` is evidence from the user's training code, and `name` stands in for the data's."""
    progress = progress or Progress()
    checks = catalog.selected(config.select, config.ignore)
    if data is None and recorded is None and config.setup is None:
        raise AuditError("There is nothing to audit; give DATA, or a setup.")
    # Libraries' warnings are of no use to the user, and some libraries edit the filters.
    with warnings.catch_warnings(action="ignore"), open_cache(config) as cache:
        start = time.perf_counter()
        samples = None if data is None else read_dataset(data, config)
        checkpoint = read_given_checkpoint(config) if samples else None
        if samples and checkpoint:
            samples = checkpoint.split(samples)
        keep_out_of(samples.location if samples else None, config)
        if config.out:
            output_folder.prepare(config.out)
        name = samples.name if samples else name
        baseline = load_baseline(config, name)
        reviewed = kept_decisions(baseline, samples, config)
        if samples:
            progress.say(samples.layout)
        if recorded is None and config.setup is not None:
            from auditor.evidence.recording.handover import record_setup

            recorded = record_setup(config.setup, config.seed)
        store = Store(
            config=config,
            samples=samples,
            checkpoint=checkpoint,
            cache=cache,
            progress=progress,
            **recorded or {},
        )
        with strict_pillow():
            columns: dict[str, np.ndarray] = {}
            results = _run_all(checks, store, columns)
            report = assemble(name, results, columns, store, baseline, reviewed)
        report.run = describe_run(store, time.perf_counter() - start)
        if config.out:
            report.save(config.out)
    return report


def keep_out_of(location: Path | None, config: Config) -> None:
    """An output folder is never read as data, so it must not be one that holds data."""
    if location is None:
        return
    data, out = location.resolve(), config.out.resolve() if config.out else None
    if out and out.is_relative_to(data) and out.is_dir():
        in_use = any(out.iterdir()) and not (out / OUTPUT_MARKER).exists()
        if in_use or out == data:
            raise AuditError(
                f"{config.out} is part of the dataset; give --out a folder of its own."
            )
    cache = cache_folder(config).resolve()
    if not config.no_cache and cache.is_relative_to(data):
        raise AuditError(f"The cache, {cache}, is inside the dataset; move it with --cache-dir.")


def _run_all(
    checks: Sequence[catalog.Check], store: Store, columns: dict[str, np.ndarray]
) -> list[CheckResult]:
    needs = {check.id: store.closure(check.needs) for check in checks}
    if store.get("samples") is None:
        checks = [check for check in checks if "samples" not in needs[check.id]]
        return [_run_one(check, store, False, columns) for check in checks]
    # Anything that the user may have mistyped is tried before the long passes.
    for name in ("device", "deploy_files", "user_transform", *MODELS, "network"):
        if any(name in needed for needed in needs.values()):
            store.get(name)
    store.get("scan")
    results = {}
    for check in sorted(checks, key=lambda check: not needs[check.id].isdisjoint(MODELS)):
        results[check.id] = _run_one(check, store, "target" in needs[check.id], columns)
        if needs[check.id].isdisjoint(MODELS):
            store.get("progress").early(results[check.id])
    return [results[check.id] for check in checks]


def _run_one(
    check: catalog.Check, store: Store, per_target: bool, columns: dict[str, np.ndarray]
) -> CheckResult:
    samples: Samples = store.get("samples")
    thresholds = store.get("config").thresholds.get(check.id, {})
    targets: Sequence[Target | None] = samples.targets if per_target else [None]
    result = CheckResult(check.id, check.question, Status.SKIPPED, "")
    statuses, summaries = [], []
    for index, target in enumerate(targets):
        prefix = f"{target.name}: " if target and len(targets) > 1 else ""
        suffix = f":{target.name}" if target and index else ""
        try:
            evidence = [store.get(name, target) for name in check.needs]
            outcome = check.load()(*evidence, **thresholds)
        except AuditError:
            raise
        except Unavailable as reason:
            summaries.append(f"{prefix}{reason}")
        except Exception as error:
            statuses.append(Status.CRASHED)
            summaries.append(f"{prefix}{type(error).__name__}: {words.first_line(error)}")
            result.traceback += _without_folders(error)
        else:
            statuses.extend([Status.PASSED, *(finding.status for finding in outcome.findings)])
            summaries.append(prefix + outcome.summary)
            _merge(result, outcome, samples, prefix, suffix)
            columns.update({name + suffix: values for name, values in outcome.columns.items()})
    result.status = min(statuses, key=lambda status: status.rank, default=Status.SKIPPED)
    result.status = Status.CRASHED if result.traceback else result.status
    result.summary = " ".join(summaries)
    return result


def _merge(
    result: CheckResult, outcome: Outcome, samples: Samples, prefix: str, suffix: str
) -> None:
    for finding in outcome.findings:
        finding.message, finding.kind = prefix + finding.message, finding.kind + suffix
        finding.size = (
            finding.cost if finding.size is None and not len(finding.rows) else finding.size
        )
        finding.size = None if finding.size is None else round(float(finding.size), 4)
        finding.rows = [int(row) for row in finding.rows]
        finding.samples = [*(samples.paths[row] for row in finding.rows), *finding.samples]
    result.risk = " ".join(filter(None, [result.risk, outcome.risk and prefix + outcome.risk]))
    result.findings += outcome.findings
    result.exhibits += [replace(e, title=prefix + e.title) for e in outcome.exhibits]
    measured = {name: value for name, value in outcome.metrics.items() if np.isfinite(value)}
    result.metrics |= {name + suffix: np.asarray(value).item() for name, value in measured.items()}


def _without_folders(error: Exception) -> str:
    """A traceback for the report, which names no folder of the user's machine."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [
        f"  {'/'.join(Path(frame.filename).parts[-3:])}:{frame.lineno} in {frame.name}\n"
        f"    {frame.line}\n"
        for frame in frames
    ]
    return "".join([*lines, *traceback.format_exception_only(error)])


def describe_run(store: Store, seconds: float) -> dict[str, Any]:
    config, samples, device = store.get("config"), store.get("samples"), store.peek("device")
    weights = {role: found for role in MODELS if (found := store.peek(role))}
    timings = {**store.timings, "total": seconds}
    return {
        "versions": {
            "vision-auditor": __version__,
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in LIBRARIES},
        },
        "seed": config.seed,
        "device": f"{device.name}, {device.precision}" if device else "none needed",
        "weights": {role: {"name": w.name, "sha256": w.sha256} for role, w in weights.items()},
        "timings": {stage: round(spent, 3) for stage, spent in timings.items()},
        "no_images": config.no_images,
        "source": {
            "listing": samples.listing if samples else None,
            "tables": samples.tables if samples else {},
            "group_column": samples.group_name if samples else "",
        },
        "trained": config.has_model or config.predictions is not None,
        "partial": bool(config.select or config.ignore),
    }
