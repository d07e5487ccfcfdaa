"""Which flagged images a review offers, alone or in groups, and in what order."""

from dataclasses import dataclass
from itertools import zip_longest

from auditor.results import Finding, Remedy, Results

MOST_PICTURED, MOST_MEMBERS, PICTURED_MEMBERS = 400, 200, 12
Case = tuple[int, ...]  # The rows that are seen and decided at once.


@dataclass(frozen=True)
class Queue:
    cases: list[Case]
    by_finding: list[list[Case]]  # In the order of the findings.
    flagged: int  # How many images it would have without the cap.

    @property
    def rows(self) -> list[int]:
        return list(dict.fromkeys(row for case in self.cases for row in case))

    @property
    def pictured(self) -> list[int]:
        return list(dict.fromkeys(row for case in self.cases for row in case[:PICTURED_MEMBERS]))


def review_queue(results: Results, most: int | None = None) -> Queue:
    """Each finding lists its most suspect first, so those are what a cap leaves."""
    findings, most = [finding for _, finding in results.ranked_findings()], most or MOST_PICTURED
    if not results.dataset.targets or results.run.compared:
        return Queue([], [[] for _ in findings], 0)
    readable = results.samples["readable"].tolist()
    offered = [[case for case in _cases(finding) if readable[case[0]]] for finding in findings]
    chosen, rows = set[Case](), set[int]()
    # In turns, so that one large finding cannot crowd out the others.
    for turn in zip_longest(*(cases[:most] for cases in offered)):
        for case in filter(None, turn):
            if len(rows) < most or rows.issuperset(case):
                chosen.add(case)
                rows.update(case[:PICTURED_MEMBERS])
    by_finding = [[case for case in cases if case in chosen] for cases in offered]
    # A person's time goes first to what `audit fix` cannot decide alone.
    order = sorted(
        range(len(findings)),
        key=lambda n: (findings[n].accepted, findings[n].remedy is Remedy.AUDIT_FIX),
    )
    cases = dict.fromkeys(case for n in order for case in by_finding[n])
    flagged = {row for one in findings if one.needs_review for row in one.rows if readable[row]}
    return Queue(list(cases), by_finding, len(flagged))


def _cases(finding: Finding) -> list[Case]:
    """Both ends of a large group are shown, since its splits and labels are in order."""
    if not finding.needs_review:
        return []
    group_of: dict[int, Case] = {}
    for group in finding.groups:
        ends = dict.fromkeys(
            [*group[: PICTURED_MEMBERS // 2], *group[-PICTURED_MEMBERS // 2 :], *group]
        )
        group_of |= dict.fromkeys(group, tuple(ends)[:MOST_MEMBERS])
    return list(dict.fromkeys(group_of.get(row, (row,)) for row in map(int, finding.rows)))


def reasons_of(finding: Finding) -> dict[int, str]:
    """Each row's own, where it has one. That of a copy names what it matches."""
    paths, found = dict(zip(map(int, finding.rows), finding.samples, strict=False)), {}
    for group in finding.groups:
        for row in group:
            other = group[0] if row != group[0] else group[-1]
            if other != row and other in paths:
                more = f" and {len(group) - 2:,} more" * (len(group) > 2)
                found[int(row)] = f"It matches {paths[other]}{more}."
    return found | dict(finding.reasons)
