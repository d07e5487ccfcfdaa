"""One audit, from the user's input to the saved report."""

import platform
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from auditor import registry, reruns
from auditor.cache import Cache, cache_folder, open_cache
from auditor.checks import gates
from auditor.compute.engine import Engine
from auditor.config import SHEET_OPTIONS, Config
from auditor.constants import OUTPUT_MARKER, PRODUCTION, __version__
from auditor.errors import AuditError
from auditor.evidence.options import checkpoint as read_given_checkpoint
from auditor.evidence.store import Store
from auditor.inputs.images.decoding import strict_pillow
from auditor.inputs.layout.account import Role
from auditor.inputs.readers import read_dataset
from auditor.inputs.samples import Samples
from auditor.inputs.sampling import draw
from auditor.progress import Progress
from auditor.report import Report, output_folder
from auditor.report.accepted import load_baseline, model_for
from auditor.report.build import assemble, kept_decisions
from auditor.report.destination import apart
from auditor.report.sample_table import account_of, data_hash
from auditor.results import ModelUsed, Run, SampleSize, SourceState
from auditor.run_checks import add_custom, measure

LIBRARIES = ("torch", "torchvision", "timm", "scikit-learn", "cleanlab", "pillow", "numpy")


def run(
    data: Any,
    config: Config,
    progress: Progress | None = None,
    recorded: Mapping[str, Any] | None = None,
    name: str = "setup",
) -> Report:
    """`recorded` is evidence from the user's training code, and `name` is used without data."""
    progress = progress or Progress()
    config = apart(config, has_data=data is not None)
    output_folder.withdraw_verdict(config.out)
    checks = registry.selected(config.select, config.ignore, config.checks)
    if data is None and recorded is None and config.setup is None:
        raise AuditError("There is nothing to audit; give DATA, or a setup.")
    if data is not None and find_spec("cv2") is None:
        raise AuditError("Reading images needs any OpenCV; `pip install opencv-python-headless`.")
    gates.refuse_unmeasurable(config, checks, data is not None)
    start = time.perf_counter()
    with open_run(data, config, progress) as store:
        samples = store.get("samples")
        name = samples.name if samples else name
        baseline = load_baseline(config, name)
        if config.look == "auto":
            config = replace(config, look=baseline.look)
        if recorded is None and config.setup is not None:
            from auditor.recording.handover import record_setup

            recorded = record_setup(config.setup, config.seed, config.allow)
        store.give(config=config, **recorded or {})
        with strict_pillow():
            store.give(kept=frozenset(kept := kept_decisions(baseline, store)))
            if (
                samples
                and config.is_trained
                and (model := baseline.model or model_for(config, _hashes(store)))
            ):
                store.give(accepted_model=model)
            is_preflight = samples is not None and recorded is None
            own = [check for check in checks if not check.is_custom]
            measured = (reruns.recall_or_measure if is_preflight and own else measure)(own, store)
            add_custom(measured, checks[len(own) :], store)
            gates.refuse_unmeasured(config, measured.results, samples is not None)
            report = assemble(name, measured, store, baseline, kept)
        report.run = describe_run(store, measured.run, time.perf_counter() - start)
        report.run.data_sha256 = data_hash(report.samples) if samples else ""
        report.run.trained |= "fit" in (recorded or ())  # A whole training was watched.
        embeddings = store.peek("embeddings")
        report._config, report._vectors = config, embeddings and embeddings.vectors
        report._in_memory = None if report.location else samples
        if config.out:
            report.save(config.out)
    return report


def _hashes(store: Store) -> Iterator[str]:
    """Lazy, since a mistyped option is to be refused before the images are read."""
    yield from store.get("scan").digests


@contextmanager
def open_run(data: Any, config: Config, progress: Progress) -> Iterator[Store]:
    """Reads the data, and refuses an unusable output folder before any long work."""
    # Libraries' warnings are of no use to the user, and some libraries edit the filters.
    with warnings.catch_warnings(action="ignore"), open_cache(config, progress) as cache:
        samples = None if data is None else read_dataset(data, config)
        checkpoint = read_given_checkpoint(config) if samples else None
        if samples and checkpoint:
            samples = checkpoint.split(samples)
        if samples and config.sample:
            samples = draw(samples, config.sample, config.seed)
        keep_out_of(samples, config)
        if config.out:
            output_folder.prepare(config.out, [PRODUCTION] * bool(config.deploy))
        if samples:
            progress.say(samples.layout)
            for files in account_of(samples):
                if files.role != Role.SAMPLE:
                    progress.say(f"  {files}")
        with _open_engine(config, samples, cache) as engine:
            yield Store(
                config=config,
                samples=samples,
                checkpoint=checkpoint,
                cache=cache,
                progress=progress,
                engine=engine,
            )


def _open_engine(
    config: Config, samples: Samples | None, cache: Cache
) -> AbstractContextManager[Engine]:
    if config.engine == "ray" and samples:
        from auditor.compute.ray_engine import RayEngine

        return RayEngine(config, samples, cache)
    if config.ray_address and samples:
        raise AuditError("--ray-address is of use only with --engine ray; give both, or neither.")
    return nullcontext(Engine())


def keep_out_of(samples: Samples | None, config: Config) -> None:
    """An output folder is never read as data, so it must not be one that holds data."""
    if samples is None or not isinstance(samples.location, Path):
        return
    out, cache = config.out and config.out.resolve(), cache_folder(config).resolve()
    for data in (samples.location.resolve(), *samples.linked):
        if out and out.is_relative_to(data) and out.is_dir():
            in_use = any(out.iterdir()) and not (out / OUTPUT_MARKER).exists()
            if in_use or out == data:
                raise AuditError(
                    f"{config.out} is part of the dataset; give --out a folder of its own."
                )
        if not config.no_cache and cache.is_relative_to(data):
            raise AuditError(
                f"The cache, {cache}, is inside the dataset; move it with --cache-dir."
            )


def describe_run(store: Store, models: Run, seconds: float) -> Run:
    config, samples = store.get("config"), store.get("samples")
    whole = samples.drawn_from if samples else None
    timings = {**store.timings, "total": seconds}
    given = {name: value for name in SHEET_OPTIONS if (value := getattr(config, name))}
    file = store.get("checkpoint")
    return replace(
        models,
        weights=models.weights
        | ({"checkpoint": ModelUsed(file.name, file.sha256)} if file else {}),
        score_by=list(config.score_by),
        versions={
            "vision-auditor": __version__,
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in LIBRARIES},
        },
        seed=config.seed,
        timings={stage: round(spent, 3) for stage, spent in timings.items()},
        no_images=config.no_images,
        source=(
            SourceState(samples.listing, samples.tables, samples.group_name, given)
            if samples
            else SourceState()
        ),
        trained=config.is_trained,
        partial=bool(config.select or config.ignore),
        sample=SampleSize(len(samples), len(whole)) if whole else None,
    )
