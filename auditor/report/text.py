"""The words that the terminal, the page and pytest share. Imports nothing heavy."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent

from auditor.report import shipping
from auditor.results import CheckResult, Finding, Results, Status
from auditor.wording import count, listing, percent

SHOWN_PATHS = 5
# Control characters, overrides of text direction, and the stray bytes of names that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spells out what a terminal would obey or an encoder refuse. Line breaks are kept."""
    return _UNPRINTABLE.sub(lambda match: _spelled_out(match[0]), str(text))


def one_line(text: object) -> str:
    """For a log, where a line that a name began could pass for a verdict or for a CI command."""
    return re.sub("[\n\u2028\u2029]", lambda match: _spelled_out(match[0]), printable(text))


def _spelled_out(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # Shown as the byte that is in the file's name.
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()


def verdict_status(results: Results) -> Status:
    """The status that the headline stands for."""
    worst = min(map(_new_status, results.checks), key=lambda s: s.rank, default=Status.SKIPPED)
    if shipping.decision(results) == shipping.DO_NOT_SHIP:
        return Status.FAILED
    return Status.PASSED if worst is Status.NOTED else worst


def _new_status(check: CheckResult) -> Status:
    """The check's status without the findings that a baseline accepts."""
    if check.status is Status.CRASHED or not any(f.accepted for f in check.findings):
        return check.status
    new = (finding.status for finding in check.findings if not finding.accepted)
    return min(new, key=lambda status: status.rank, default=Status.PASSED)


def accepted(results: Results) -> list[Finding]:
    return [finding for _, finding in results.ranked_findings() if finding.accepted]


def verdict(results: Results) -> str:
    """The headline. Only a whole audit that measured all it tried may say that training is safe."""
    status = verdict_status(results)
    trained = results.run.trained
    if plan := results.run.plan:
        return f"Train {plan.backbone} with {plan.script}"
    gaps = f"; not checked: {listing(results.unchecked, 6)}" if results.unchecked else ""
    if compared := results.run.compared:
        return _with_findings(compared.conclusion, results) + gaps
    if decision := shipping.decision(results):
        return _ship_or_not(decision, results) + gaps * (decision != shipping.DO_NOT_SHIP)
    if status is Status.FAILED:
        return "Do not trust the model or its score yet" if trained else "Not safe to train yet"
    if status is Status.SKIPPED:
        return "No verdict: no check ran"
    if status is Status.CRASHED:
        crashes = sum(check.status is Status.CRASHED for check in results.checks)
        return f"No verdict: {count(crashes, 'check')} crashed"
    return _all_clear(results, status) + gaps


def _open(results: Results, status: Status) -> list[Finding]:
    return [f for _, f in results.ranked_findings() if f.status is status and not f.accepted]


def _ship_or_not(decision: str, results: Results) -> str:
    criteria = shipping.criteria(results)
    if decision == shipping.DO_NOT_SHIP:
        missed = [f for check in results.checks if check.criteria for f in check.findings]
        failures = sorted(
            _open(results, Status.FAILED), key=lambda f: not any(f is one for one in missed)
        )
        otherwise = (
            f"{count(len(failures), 'defect')} would spoil the model or its score"
            if failures
            else "it misses a criterion, though the baseline accepts that"
        )
        return f"Do not ship: {next((f.headline for f in failures if f.headline), otherwise)}"
    within = " in the selected checks" * results.run.partial
    if decision == shipping.NO_CRITERIA:
        is_new = any(finding.status is Status.FAILED for finding in accepted(results))
        return _with_findings(
            f"No criteria given for shipping; no {'new ' * is_new}failure found{within}", results
        )
    met = {1: "its criterion", 2: "both criteria"}.get(
        len(criteria), f"all {len(criteria)} criteria"
    )
    return _with_findings(f"Ship: it meets {met}{within}", results)


def _with_findings(headline: str, results: Results) -> str:
    urgent = _open(results, Status.FAILED) + _open(results, Status.WARNED)
    if first := next((finding.headline for finding in urgent if finding.headline), ""):
        return f"{headline.replace('Safe to train', 'No failure found')}, but {first}"
    return f"{headline}, with {count(len(urgent), 'thing')} to look at" if urgent else headline


def reference(results: Results) -> str:
    """What `resolved` and the findings' notes are relative to."""
    return "the old report" if results.run.compared else "the baseline"


def _all_clear(results: Results, status: Status) -> str:
    known = {finding.status for finding in accepted(results)}
    sample = results.run.sample
    within = f" in a sample of {sample.images:,}" if sample else ""
    if status is Status.PASSED and known & {Status.FAILED, Status.WARNED}:
        return f"Nothing new{within}"
    if Status.FAILED in known:
        headline = f"No new failure{within}"
    elif sample:
        headline = f"No failure{within}"
    elif results.run.partial:
        headline = "No failure in the selected checks"
    elif results.run.trained or results.unchecked:
        headline = "No failure found"
    else:
        headline = "Safe to train"
    return _with_findings(headline, results)


def only_slight_failures(results: Results) -> bool:
    return all(
        f.is_slight
        for _, f in results.ranked_findings()
        if f.status is Status.FAILED and not f.accepted
    )


def sample_note(results: Results) -> str:
    sample = results.run.sample
    assert sample
    return f"Only a sample of {sample.images:,} of the {sample.of:,} images was audited."


def risks(results: Results) -> list[CheckResult]:
    """The checks that speak of deployment, the most urgent first."""
    return sorted((c for c in results.checks if c.risk), key=lambda check: check.status.rank)


def status_counts(results: Results) -> dict[Status, int]:
    counts = Counter(check.status for check in results.checks)
    return {status: counts[status] for status in Status if counts[status]}


def tally(results: Results) -> str:
    """Such as "1 failed, 2 warned, 9 passed"."""
    counts = ", ".join(f"{n} {status}" for status, n in status_counts(results).items())
    known = f" ({count(size, 'finding')} accepted)" if (size := len(accepted(results))) else ""
    return (counts or "no checks") + known


def cost_text(finding: Finding) -> str:
    return f"{percent(finding.cost)} accuracy at stake" if finding.cost else ""


def crashed_in(checks: Iterable[CheckResult]) -> list[str]:
    """Whose bugs their crashes are."""
    return sorted({check.custom_file or "vision-auditor" for check in checks})


def failure_text(results: Results, check: CheckResult, report_path: Path | None) -> str:
    """Why this check fails the run, for a reader who has only a CI log."""
    if check.status is Status.CRASHED:
        parts = [
            f"{check.id} crashed: {one_line(check.summary)}\n"
            f"This is a bug in {one_line(crashed_in([check])[0])}, not a finding about your data.",
            indent(check.traceback.rstrip(), "| "),
        ]
    else:
        parts = [_finding_text(check, finding) for finding in results.at_gate(check)]
    parts = [part for part in parts if part] or [
        one_line(f"{check.id} {check.status}: {check.summary}")
    ]
    if report_path:
        parts.append(one_line(f"Report: {report_path}"))
    return printable("\n\n".join(parts))


def _finding_text(check: CheckResult, finding: Finding) -> str:
    lines = [f"{check.id} {finding.status}: {finding.message}"]
    if finding.note:
        lines.append(finding.note)
    lines += [f"  - {path}" for path in finding.samples[:SHOWN_PATHS]]
    if len(finding.samples) > SHOWN_PATHS:
        lines.append(f"  and {len(finding.samples) - SHOWN_PATHS:,} more")
    lines = [*map(one_line, lines), one_line(f"Fix: {finding.fix}")]
    if finding.code:
        lines.append(indent(finding.code.rstrip(), "    "))
    return "\n".join(lines)
