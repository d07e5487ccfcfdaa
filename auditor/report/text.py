"""The words that the terminal, the page and pytest share. Imports nothing heavy."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent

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
    if status is Status.FAILED:
        return "Do not trust the model or its score yet" if trained else "Not safe to train yet"
    if status is Status.SKIPPED:
        return "No verdict: no check ran"
    if status is Status.CRASHED:
        crashes = sum(check.status is Status.CRASHED for check in results.checks)
        return f"No verdict: {count(crashes, 'check')} crashed"
    gaps = f"; not checked: {listing(results.unchecked, 6)}" if results.unchecked else ""
    return _all_clear(results, status) + gaps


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
    urgent = (
        f for _, f in results.ranked_findings() if f.status is Status.WARNED and not f.accepted
    )
    if first := next((finding.headline for finding in urgent if finding.headline), ""):
        return f"{headline.replace('Safe to train', 'No failure found')}, but {first}"
    warnings = sum(
        f.status is Status.WARNED and not f.accepted for _, f in results.ranked_findings()
    )
    return f"{headline}, with {count(warnings, 'thing')} to look at" if warnings else headline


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
