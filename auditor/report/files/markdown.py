"""summary.md: the audit for a pull request or GitHub's step summary.

GitHub finds mentions, issue numbers and links even in escaped text, but never in code. So every
word that is not plainly a word goes into a code span that it cannot close.
"""

import re
from collections.abc import Iterable

from auditor.report import shipping
from auditor.report.files.location import without_location
from auditor.report.text import SHOWN_PATHS, cost_text, printable, tally, verdict
from auditor.results import CheckResult, Finding, Results, Status

# In bytes. The sections together fit in a GitHub comment, which holds 65,536 characters.
FINDINGS_BUDGET, LIST_BUDGET, SHORT_BUDGET = 30_000, 6_000, 4_000
LONGEST_TEXT, LONGEST_PATH = 700, 200

_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_PLAIN = re.compile(r"""[("']*(?:`[^`]+`|[-+]?\d+\.\d+|[^\W_]+(?:[-.,'/][^\W_]+)*%?)[)"',.;:?!]*""")
_LINKED = re.compile(r"www\.|\bgh-\d|\b[0-9a-f]{7,40}\b", re.IGNORECASE)


def render_markdown(results: Results) -> bytes:
    writer = _Writer(results)
    ranked = results.ranked_findings()
    crashed = [check for check in results.checks if check.status is Status.CRASHED]
    open_findings = [writer.finding(check, f) for check, f in ranked if not f.accepted]
    accepted = [writer.accepted(check, f) for check, f in ranked if f.accepted]
    blocks = [
        f"## Audit of {writer.path(results.name)}: {writer.prose(verdict(results))}",
        f"Checks: {tally(results)}. The gate, at `{results.fail_on}`, "
        f"**{'fails' if results.exit_status else 'passes'}**.",
        *_section(
            "Criteria",
            [
                f"- **{'Met' if one.is_met else 'Missed'}.** "
                + writer.prose(f"{one.name}: {one.measured}; required: {one.required}")
                for one in shipping.criteria(results)
            ],
            SHORT_BUDGET,
        ),
        *_section(
            "At a glance",
            [
                f"- {writer.prose(f'{title}: {text}')}"
                for title, text in shipping.facts(results).items()
            ],
            SHORT_BUDGET,
        ),
        *_section("Crashed", [writer.reason(check) for check in crashed], LIST_BUDGET),
        *_section("Findings", open_findings, FINDINGS_BUDGET),
        *_section("Accepted", accepted, LIST_BUDGET),
        *_section(
            "Resolved", [f"- Gone: {writer.prose(r)}" for r in results.resolved], LIST_BUDGET
        ),
    ]
    if all(check.status is Status.SKIPPED for check in results.checks):
        blocks += _section("Skipped", [writer.reason(c) for c in results.checks], LIST_BUDGET)
    blocks.append("The images and every measurement are in `report.html`.")
    return ("\n\n".join(blocks) + "\n").encode()


def _section(title: str, entries: list[str], budget: int) -> Iterable[str]:
    if entries:
        yield f"### {title} ({len(entries):,})"
    for shown, entry in enumerate(entries):
        budget -= len(entry.encode()) + 2
        if budget < 0:
            yield f"And {len(entries) - shown:,} more, in the report."
            return
        yield entry


class _Writer:
    def __init__(self, results: Results) -> None:
        self.location = results.location

    def finding(self, check: CheckResult, finding: Finding) -> str:
        title = filter(
            None, [f"#### {finding.status.capitalize()}: `{check.id}`", cost_text(finding)]
        )
        blocks = [", ".join(title), self._paragraph(finding.message)]
        if finding.note:
            blocks.append(f"**What changed:** {self.prose(finding.note)}")
        if finding.samples:
            paths = [f"- {self.path(path)}" for path in finding.samples[:SHOWN_PATHS]]
            if (more := len(finding.samples) - SHOWN_PATHS) > 0:
                paths.append(f"- and {more:,} more")
            blocks.append("\n".join(paths))
        blocks.append(f"**Fix:** {self.prose(finding.fix)}")
        if finding.code and len(finding.code) <= 2 * LONGEST_TEXT:  # Half of it would not run.
            code = printable(without_location(finding.code.rstrip(), self.location))
            fence = _ticks(code).ljust(3, "`")
            blocks.append(f"{fence}\n{code}\n{fence}")
        return "\n\n".join(blocks)

    def accepted(self, check: CheckResult, finding: Finding) -> str:
        reason = f" **Reason:** {self.prose(finding.note)}" if finding.note else ""
        return f"- `{check.id}`: {self.prose(finding.message)}{reason}"

    def reason(self, check: CheckResult) -> str:
        return f"- `{check.id}`: {self.prose(check.summary)}"

    def path(self, text: str) -> str:
        return _code(self._line(text, LONGEST_PATH))

    def prose(self, text: str) -> str:
        words = _WORD.findall(self._line(text, LONGEST_TEXT))
        return " ".join(map(_inert, words))

    def _paragraph(self, text: str) -> str:
        """A leading "1." or "1)" would start a list."""
        return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", self.prose(text))

    def _line(self, text: str, longest: int) -> str:
        text = " ".join(printable(without_location(text, self.location)).splitlines())
        return text if len(text) <= longest else f"{text[:longest]} ..."


def _inert(word: str) -> str:
    """A sentence's punctuation stays outside the span, so that a path can be copied from it."""
    if _is_plain(word):
        return word
    core = word.rstrip(".,;:") or word
    if core.startswith("(") and ")" not in core[:-1]:
        return "(" + _inert(word[1:]) if core[1:] else _code(word)
    core = core[:-1] if core.endswith(")") and "(" not in core and core[:-1] else core
    return _code(core) + word[len(core) :]


def _is_plain(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word)) and ("`" in word or not _LINKED.search(word))


def _code(text: str) -> str:
    ticks, pad = _ticks(text), " " if "`" in text or not text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _ticks(text: str) -> str:
    return "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
