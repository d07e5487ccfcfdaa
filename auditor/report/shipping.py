"""Whether a trained model may be shipped, and the facts that a person would decide that by."""

from auditor.results import Criterion, Results, Status

SHIP, DO_NOT_SHIP, NO_CRITERIA = "ship", "do not ship", "no criteria given"
SHOWN_HASH = 16


def criteria(results: Results) -> list[Criterion]:
    return [one for check in results.checks for one in check.criteria]


def decision(results: Results) -> str | None:
    """None for a report that scored no trained model, or is incomplete."""
    is_scored = any(check.score is not None for check in results.checks)
    if not (results.run.trained and results.dataset.targets and is_scored):
        return None
    fails = any(f.status is Status.FAILED and not f.accepted for _, f in results.ranked_findings())
    if fails or not all(one.is_met for one in criteria(results)):
        return DO_NOT_SHIP
    if results.run.sample or any(check.status is Status.CRASHED for check in results.checks):
        return None
    return SHIP if criteria(results) else NO_CRITERIA


def facts(results: Results) -> dict[str, str]:
    """By their titles, those of the checks that lead first."""
    checks = sorted(results.checks, key=lambda check: not check.leads)
    found = {title: text for check in checks for title, text in check.facts.items()}
    if decision(results):
        if used := results.run.weights.get("checkpoint"):
            found["Checkpoint"] = f"{used.name}, sha256 {used.sha256[:SHOWN_HASH]}"
        if results.run.data_sha256:
            found["Data"] = f"{results.name}, sha256 {results.run.data_sha256[:SHOWN_HASH]}"
    return found
