"""Makes the report from the checks' results, with what the user has accepted and kept."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from auditor import wording
from auditor.cache import code_version
from auditor.compute.threads import threaded
from auditor.constants import KEY_LENGTH
from auditor.evidence.images import working_copies
from auditor.evidence.images.scan import Scan
from auditor.evidence.store import Store
from auditor.exhibits import Exhibit, Gallery, Matrix, Scatter
from auditor.report import Report, decisions
from auditor.report.accepted import Baseline, key_of
from auditor.report.decisions import Decision
from auditor.report.merging import Images, merged
from auditor.report.queue import review_queue
from auditor.report.sample_table import NO_DATASET, build_table, empty_table, summarise
from auditor.report.what_is_new import apply_baseline
from auditor.results import TargetSummary
from auditor.run_checks import Measured

BLIND = 30
REVIEWED, LARGE, SMALL, MAP = 224, 160, 96, 48


def kept_decisions(baseline: Baseline, store: Store) -> dict[int, Decision]:
    """By row, those that confirm an image's label."""
    samples, files = store.get("samples"), store.get("config").decisions
    if samples is None:
        return {}
    earlier = [*baseline.kept, *decisions.kept_in(samples.location)]
    if not (earlier or files):
        return {}
    target = samples.targets[0]
    summary = TargetSummary(target.name, list(target.classes), not target.task.exclusive)
    images = Images(samples.paths, store.get("scan").digests, samples.labels, summary)
    placed = images.place(earlier)[0] | merged(files, images)[0]
    return {row: one for row, one in placed.items() if one.confirms}


def assemble(
    name: str,
    measured: Measured,
    store: Store,
    baseline: Baseline,
    kept: dict[int, Decision],
) -> Report:
    samples, config, results = store.get("samples"), store.get("config"), measured.results
    if samples is None:
        for finding in (finding for check in results for finding in check.findings):
            finding.keys = [*finding.subjects]
        report = Report(name, results, NO_DATASET, empty_table(), {}, None, fail_on=config.fail_on)
        apply_baseline(baseline, report)
        return report
    scan = store.get("scan")
    distinct = {row for row, one in kept.items() if one.distinct}
    for check in results:
        decisions.without_kept(check, kept, distinct)
        for finding in check.findings:
            partners = set(finding.partners)  # Marked, or each would vouch for one more copy.
            by_content = [
                "~" * (samples.paths[row] in partners)
                + key_of(scan.digests[row], samples.paths[row], scan.readable[row])
                for row in finding.rows
            ]
            finding.keys = by_content + finding.samples[len(by_content) :] + finding.subjects
            finding.near_keys = [scan.digests[row][:KEY_LENGTH] for row in finding.nearly]
    report = Report(
        name=name,
        checks=results,
        dataset=summarise(samples, scan),
        samples=build_table(samples, scan, results, measured.columns, measured.groups),
        thumbnails={},
        location=str(samples.location) if samples.location else None,
        fail_on=config.fail_on,
        unread=[wording.count(len(scan.errors), "unreadable file")] * bool(scan.errors)
        + [remark.unread for remark in samples.remarks if remark.unread],
        outside_tables=samples.outside_tables,
        sketch=measured.sketch,
    )
    if measured.production:
        columns = {
            name: pd.Series(one, dtype=one.dtype) for name, one in measured.production.items()
        }
        report.production = pd.DataFrame(columns).astype({"label_next": "Int64"})
        report.production_location = str(store.get("deploy_files").location)
    apply_baseline(baseline, report)
    if samples.drawn_from:
        report.resolved.clear()  # What a sample does not show may still be there.
    if not config.no_images:
        _add_pictures(report, scan, measured.neighbours, store)
    return report


def _add_pictures(report: Report, scan: Scan, near: np.ndarray | None, store: Store) -> None:
    findings = [finding for _, finding in report.ranked_findings()]
    flagged = review_queue(report).pictured
    if near is not None:
        # The search sees only one of several equal files.
        same = pd.factorize(report.samples.get("identical_group", report.samples["content_hash"]))[
            0
        ]
        twins = {row: np.flatnonzero(same == same[row]).tolist() for row in flagged}
        report.neighbours = {
            row: [one for one in twins[row] if one != row][:2] + near[row].tolist()
            for row in flagged
        }
    labelled = scan.samples.targets[0].labelled
    report.blind_sample = scan.sample(labelled, BLIND, store.get("config").seed + 1).tolist()

    exhibits = [e for check in report.checks for e in check.exhibits]
    exhibits += [e for finding in findings for e in finding.exhibits]
    sides = {row: MAP for e in exhibits if isinstance(e, Scatter) for row in e.rows}
    sides |= {row: SMALL for rows in report.neighbours.values() for row in rows}
    sides |= dict.fromkeys(tiled(exhibits), LARGE)
    sides |= dict.fromkeys([*flagged, *report.blind_sample], REVIEWED)
    rows = sorted(row for row in sides if scan.readable[row])
    shards = store.get("cache").shards(
        "thumbnails", code_version("auditor.evidence.images.scan", *working_copies.CODE)
    )
    keys = {row: f"{scan.keys[row]} {sides[row]}" for row in rows}
    report.thumbnails = {row: shards.get(key) for row, key in keys.items()}
    missing = [row for row in rows if report.thumbnails[row] is None]
    made = threaded(lambda row: scan.thumbnail(row, sides[row]), missing)
    report.thumbnails.update(zip(missing, made, strict=True))
    shards.put({keys[row]: report.thumbnails[row] for row in missing})


def tiled(exhibits: Sequence[Exhibit]) -> Iterator[int]:
    for exhibit in exhibits:
        if isinstance(exhibit, Gallery | Matrix):
            groups = (
                [s.tiles for s in exhibit.strips]
                if isinstance(exhibit, Gallery)
                else list(exhibit.examples.values())
            )
            yield from (
                tile.image for tiles in groups for tile in tiles if isinstance(tile.image, int)
            )
