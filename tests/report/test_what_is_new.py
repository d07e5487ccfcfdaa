import io

import pytest
from rich.console import Console

from auditor.report.html.page import render_page
from auditor.report.terminal import print_verdict
from auditor.report.text import failure_text, verdict
from auditor.results import Status
from fixtures.results import make_check, make_report


def with_accepted(*statuses, **fields):
    report = make_report(**fields)
    for _, finding in report.ranked_findings():
        if finding.status in statuses:
            finding.accepted, finding.note = True, "Known since May."
    return report


@pytest.mark.parametrize(
    ("statuses", "headline"),
    [
        (["failed", "warned"], "Nothing new"),
        (["failed"], "No new failure, with 3 things to look at"),
        (["warned"], "Not safe to train yet"),
    ],
)
def test_the_headline_speaks_of_what_is_new(statuses, headline):
    assert verdict(with_accepted(*statuses)) == headline


def test_reasons_and_resolved_findings_are_shown():
    report = with_accepted("failed", "warned", resolved=["data/gone: Two copies."])
    print_verdict(report, None, Console(file=(file := io.StringIO()), force_terminal=False))
    assert "FAILED" not in file.getvalue()
    for output in (file.getvalue(), render_page(report).decode()):
        assert "Known since May." in output
        assert "data/gone: Two copies." in output


def test_a_failure_says_what_is_new():
    report = make_report()
    report["data/split-leakage"].findings[0].note = "1 image is new."
    assert "1 image is new." in failure_text(report, report["data/split-leakage"], None)


def test_the_first_screen_names_the_next_step():
    def first_step(report):
        return render_page(report).decode().split("Next step</h2>")[1].split("</li>")[0]

    assert "Start the review" in first_step(make_report())
    assert "audit fix" in first_step(with_accepted("warned"))
    assert "Train" in first_step(make_report(checks=[make_check("a/b", Status.PASSED)]))


def test_only_a_models_score_leads_the_page():
    batch = make_check("a/batch", Status.PASSED, metrics={"accuracy": 1})
    model = make_check("a/b", Status.PASSED, score=0.812)
    page = render_page(make_report(checks=[batch, model])).decode()
    assert "<b>81.2%</b>" in page
    assert "<b>100.0%</b>" not in page
