"""Progress and the verdict on a terminal or in a log.

Everything is printed as `Text`, which Rich never reads as markup.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from auditor.progress import Progress
from auditor.report import shipping
from auditor.report.text import (
    cost_text,
    one_line,
    reference,
    risks,
    tally,
    verdict,
    verdict_status,
)
from auditor.results import CheckResult, Finding, Results, Status
from auditor.wording import count

SHOWN_FINDINGS = 5
SECONDS_BETWEEN_LINES = 10
_STYLES = {
    Status.FAILED: "bold red",
    Status.CRASHED: "bold magenta",
    Status.WARNED: "bold yellow",
    Status.NOTED: "bold blue",
    Status.PASSED: "bold green",
    Status.SKIPPED: "bold",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has gone, as after `| head`. Rich would exit with 1, which means findings."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class TerminalProgress(Progress):
    """Writes to standard error, which leaves standard output to the verdict."""

    def __init__(self, console: Console | None = None) -> None:
        self.console = console or _Console(stderr=True)

    def say(self, line: str) -> None:
        _print_line(self.console, line)

    @contextmanager
    def track(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        stage = self._bar if self.console.is_interactive else self._lines
        with stage(one_line(title), total) as advance:
            yield advance

    def early(self, result: CheckResult) -> None:
        for finding in filter(_needs_a_look, result.findings):
            _print_entry(self.console, finding.status, [(f"{result.id}: {finding.message}", "")])

    @contextmanager
    def _bar(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        with bars.Progress(
            bars.TextColumn("{task.description:<24}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(compact=True, elapsed_when_finished=True),
            console=self.console,
            refresh_per_second=4,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(title, total=total)
            yield lambda done: bar.advance(task, done)

    @contextmanager
    def _lines(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        start = last_line = 0.0
        finished = first = 0

        def advance(done: int) -> None:
            nonlocal finished, last_line, start, first
            now = time.monotonic()
            if not finished:  # The wait for the first says little of the rate.
                start, last_line, first = now, now, done
            finished += done
            if now - last_line >= SECONDS_BETWEEN_LINES and first < finished < total:
                last_line = now
                left = _duration((now - start) * (total - finished) / (finished - first))
                self.say(f"{title}: {finished:,} of {total:,}, about {left} left")

        self.say(f"{title}: {total:,} to do")
        yield advance


def print_verdict(
    results: Results, report_path: Path | None, console: Console | None = None
) -> None:
    console = console or _Console()
    console.print()
    _print_line(console, verdict(results), _STYLES[verdict_status(results)])
    console.print()
    _print_facts(console, results)
    is_plan = bool(results.run.plan)  # Its notes are its result.
    urgent = [pair for pair in results.ranked_findings() if is_plan or _needs_a_look(pair[1])]
    for check, finding in urgent[:SHOWN_FINDINGS]:
        heading = ", ".join(filter(None, [check.id, cost_text(finding)]))
        lines = [(heading, "bold"), (finding.message, ""), (f"Fix: {finding.fix}", "")]
        if finding.note:
            lines.insert(2, (finding.note, "bold"))
        _print_entry(console, finding.status, lines)
        console.print()
    if len(urgent) > SHOWN_FINDINGS:
        _print_line(console, f"And {count(len(urgent) - SHOWN_FINDINGS, 'more finding')}.")
    _print_baseline(console, results)
    _print_risks(console, risks(results))
    nothing_ran = verdict_status(results) is Status.SKIPPED
    for check in results.checks:
        if check.status is Status.CRASHED or nothing_ran:
            _print_entry(console, check.status, [(f"{check.id}: {check.summary}", "")])
    _print_line(console, f"Checks: {tally(results)}")
    if report_path:
        _print_line(console, f"Report: {report_path}", "bold")


def _print_facts(console: Console, results: Results) -> None:
    for one in shipping.criteria(results):
        line = (
            f"{'MET' if one.is_met else 'MISSED':<8}{one.name}: {one.measured}; required: "
            f"{one.required}"
        )
        _print_line(console, line, _STYLES[Status.PASSED if one.is_met else Status.FAILED])
    facts = shipping.facts(results)
    for title, text in facts.items():
        _print_line(console, f"{title:<{max(map(len, facts))}}  {text}")
    if facts or shipping.criteria(results):
        console.print()


def _print_baseline(console: Console, results: Results) -> None:
    known = [
        f"{check.id}: {finding.note or finding.message}"
        for check, finding in results.ranked_findings()
        if finding.accepted
    ]
    for title, lines in (("Accepted in", known), ("Resolved since", results.resolved)):
        if not lines:
            continue
        _print_line(
            console, f"{title} {reference(results)}: {count(len(lines), 'finding')}", "bold"
        )
        for line in lines[:SHOWN_FINDINGS]:
            _print_line(console, f"  {line}")
        if len(lines) > SHOWN_FINDINGS:
            _print_line(console, f"  and {len(lines) - SHOWN_FINDINGS:,} more")
        console.print()


def _print_risks(console: Console, checks: list[CheckResult]) -> None:
    if not checks:
        return
    _print_line(console, "Deployment risks", "bold")
    for check in checks:
        _print_entry(console, check.status, [(check.risk, "")])
    console.print()


def _needs_a_look(finding: Finding) -> bool:
    return finding.status.rank <= Status.WARNED.rank and not finding.accepted


def _duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def _text(console: Console, line: str, style: str = "") -> Text:
    encodable = one_line(line).encode(console.encoding, "backslashreplace")
    return Text(encodable.decode(console.encoding), style)


def _print_line(console: Console, line: str, style: str = "") -> None:
    """Never broken, so that a path can be clicked and a log searched."""
    console.print(_text(console, line, style), soft_wrap=True)


def _print_entry(console: Console, status: Status, lines: list[tuple[str, str]]) -> None:
    """A status in the margin, beside (text, style) lines."""
    margin = f"{status.upper():<8}"
    if not console.is_terminal:
        for number, (text, _) in enumerate(lines):
            _print_line(console, (" " * len(margin) if number else margin) + text)
        return
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold", max_width=100)
    body = Text("\n").join(_text(console, text, style) for text, style in lines)
    grid.add_row(Text(margin, _STYLES[status]), body)
    console.print(grid)
