"""What the reader should do now, for the page's first screen."""

from dataclasses import dataclass

from auditor.report.queue import Queue
from auditor.report.text import only_slight_failures, verdict_status
from auditor.results import Remedy, Results, Status
from auditor.wording import count, listing


@dataclass
class Step:
    title: str
    detail: str
    action: str = ""  # "review", "fix", or a place in the page.
    findings: tuple[int, ...] = ()  # Those to review, counted from 1.


def next_steps(results: Results, queue: Queue, can_fix: bool, resplits: bool) -> list[Step]:
    status = verdict_status(results)
    if status in (Status.SKIPPED, Status.CRASHED):
        return []
    if results.run.compared:
        if status is Status.FAILED:
            return [
                Step(
                    "See what got worse",
                    "If it is meant, `audit accept` the new report.",
                    "#finding-1",
                )
            ]
        return [Step("Accept the new report", "With `audit accept`, later audits are held to it.")]
    if results.run.sample:
        return [Step("Audit all the images", "Leave out `--sample`; this run's work is reused.")]
    mechanical, by_hand, by_eye = [], [], []
    for number, (_, finding) in enumerate(results.ranked_findings(), 1):
        if finding.accepted or finding.status.rank > Status.WARNED.rank:
            continue
        if can_fix and (finding.remedy is Remedy.AUDIT_FIX or finding.resplits):
            mechanical.append(number)
        elif finding.status is Status.FAILED or finding.headline:
            by_hand.append(number)
        elif queue.by_finding[number - 1]:
            by_eye.append(number)
    steps = []
    if by_hand:
        detail = "This needs a change of yours; the finding says which."
        steps.append(Step(f"Fix {_named(by_hand)}", detail, f"#finding-{by_hand[0]}"))
    if by_eye:
        suspects = {
            row for number in by_eye for case in queue.by_finding[number - 1] for row in case
        }
        detail = f"Keep, relabel or drop the {count(len(suspects), 'image')} of {_named(by_eye)}."
        steps.append(Step("Review the suspects", detail, "review", tuple(by_eye)))
    if can_fix and (mechanical or by_eye):
        done = (
            ["applies your choices"] * bool(by_eye)
            + [f"fixes {_named(mechanical)}"] * bool(mechanical)
            + ["makes new splits"] * resplits
        )
        steps.append(
            Step("Write a fixed copy", f"It {listing(done)}. The original stays as it is.", "fix")
        )
    return [*steps, _last_step(results, status)]


def _named(numbers: list[int]) -> str:
    return f"{'finding' if len(numbers) == 1 else 'findings'} {listing(numbers)}"


def _last_step(results: Results, status: Status) -> Step:
    trained = results.run.trained
    if plan := results.run.plan:
        return Step("Train", f"Run `python {plan.script}`, then audit it with `--checkpoint`.")
    if status is Status.FAILED:
        then = "Retrain, and audit again" if trained else "Audit again, then train"
        if only_slight_failures(results):
            return Step(then, "This costs little so far, but is certain and quick to fix.")
        return Step(then, "Until the failures are gone, a score means little.")
    if any(f.accepted and f.status is Status.FAILED for _, f in results.ranked_findings()):
        return Step("Carry on", "The accepted failures are still there, but none has grown.")
    if any(check.risk for check in results.checks):
        return Step("Weigh the deployment risks", "They are summed up below.", "#risks")
    if trained and not results.dataset.targets:
        return Step("Audit the trained model", "Run `audit DATA --checkpoint FILE`.")
    if trained:
        return Step("Try it on production images", "Audit again with `--deploy FOLDER`.")
    if results.unchecked:
        return Step("See what was not checked", "Each skipped check says why.", "#checks")
    if results.run.partial:
        return Step("Train", "Nothing in the selected checks stands in the way.")
    if not results.dataset.targets:
        return Step("Train", "Nothing in the training code stands in the way.")
    return Step("Train", "Then audit the model with `--checkpoint FILE`.")
