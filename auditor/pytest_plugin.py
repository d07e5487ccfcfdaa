"""`pytest --audit DATA`: one test for each check, from one shared audit.

Pytest loads this in every project, so without `--audit` it only declares its options.
"""

from __future__ import annotations

import contextlib
import tempfile
import traceback
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from auditor import registry
from auditor.checks.gates import CHECK as GATED_CHECK
from auditor.commands.arguments import add_options, given_options
from auditor.config import Config
from auditor.errors import AuditError
from auditor.report import Report
from auditor.report.destination import with_default_out
from auditor.report.files.junit import lines_below_gate
from auditor.report.output_folder import withdraw_verdict
from auditor.report.text import failure_text, one_line, printable, sample_note, verdict
from auditor.results import Status
from auditor.system.run_once import run_once

PREFIX = "audit_"
PLUGIN_NAME = "shared-audit"
# Names of test properties, which also reach JUnit files and cross from xdist's workers.
FINDING, RESOLVED, REPORT_PATH = "audit_finding", "audit_resolved", "audit_report"
MEETING_PLACE = "audit_meeting_place"
ABANDONED = "The worker that ran the audit was stopped before it finished."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("auditor", "auditing image data")
    group.addoption("--audit", metavar="DATA", help="audit DATA, with one test for each check")
    add_options(group.addoption, PREFIX)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.audit is not None or config.option.audit_setup is not None:
        try:
            config.pluginmanager.register(SharedAudit(config), PLUGIN_NAME)
        except AuditError as error:
            option = config.option
            salvaged = Config.salvage(option.audit_out, option.audit_sample, _start(config))
            withdraw_verdict(with_default_out(salvaged, option.audit).out)
            raise pytest.UsageError(one_line(error)) from None
    elif gate := _typed_gate(config):
        raise pytest.UsageError(f"{gate} cannot be measured without data; give --audit DATA.")


def _typed_gate(config: pytest.Config) -> str:
    """A minimum score on this very command line, as against one in `addopts` for every run."""
    flags = {str(word).partition("=")[0] for word in config.invocation_params.args}
    for name in ("audit_min_accuracy", "audit_min_recall"):
        flag, values = "--" + name.replace("_", "-"), getattr(config.option, name)
        if flag in flags and any(value.strip("0.") for value in values or ()):
            return flag
    return ""


def _start(config: pytest.Config) -> Path:
    """Pytest counts DATA as a test path when it picks its rootdir, so data from outside the
    project leads it astray, to a folder without a configuration."""
    return config.rootpath if config.inipath else config.invocation_params.dir


@pytest.fixture(scope="session")
def audit_report(pytestconfig: pytest.Config) -> Report:
    """The report on the data given with `--audit DATA`, for assertions of your own."""
    audit: SharedAudit | None = pytestconfig.pluginmanager.get_plugin(PLUGIN_NAME)
    if audit is None:
        pytest.fail("The audit_report fixture needs data: run `pytest --audit DATA`.", False)
    return audit.report()


class SharedAudit:
    """Runs the audit when a test first needs it, and only once."""

    def __init__(self, config: pytest.Config) -> None:
        self.folder = config.invocation_params.dir
        self.data: str | None = config.option.audit
        options = with_default_out(
            Config.load(given_options(config.option, PREFIX), _start(config)), self.data
        )
        self.options = replace(options, out=self.folder / (options.out or ""))
        self.checks = registry.selected(options.select, options.ignore, options.checks)
        if self.data is None:
            self.checks = [check for check in self.checks if check.id.startswith("setup/")]
        self._meeting_place: str | None = getattr(config, "workerinput", {}).get(MEETING_PLACE)
        self._outcome: Report | str | None = None
        self.resolved_told = False

    def report(self) -> Report:
        """If there is none, this process's first test fails with the reason, and the rest skip."""
        if self._outcome is None:
            self._outcome = ABANDONED  # Stays if a timeout ends this test.
            if self._meeting_place:
                self._outcome = run_once(Path(self._meeting_place), self._run, ABANDONED)
            else:
                self._outcome = self._run()
            if isinstance(self._outcome, str):
                pytest.fail(printable(self._outcome), pytrace=False)
        if isinstance(self._outcome, str):
            pytest.skip("The audit could not run; its first test says why.")
        return self._outcome

    def _run(self) -> Report | str:
        """The report, or why there is none, in a form that can cross to other workers."""
        from auditor.runner import run

        try:
            with contextlib.chdir(self.folder):  # An earlier test may have left it.
                report = run(self.data, self.options)
        except AuditError as error:
            return one_line(error)
        except Exception:
            return traceback.format_exc()
        if all(check.status is Status.SKIPPED for check in report.checks):
            reasons = [
                one_line(f"{check.id} was skipped: {check.summary}") for check in report.checks
            ]
            return "\n".join(["No check ran.", *reasons])
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """xdist's controller gives its workers one folder to meet in."""
        if self._meeting_place is None:
            folder = tempfile.TemporaryDirectory(prefix="auditor-")
            node.config.add_cleanup(folder.cleanup)
            self._meeting_place = folder.name
        if node.gateway.spec.popen:  # A worker on another machine has to audit for itself.
            node.workerinput[MEETING_PLACE] = self._meeting_place

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Spare pytest a walk through every image."""
        return True if self.data and collection_path == self.folder / self.data else None

    @pytest.hookimpl(hookwrapper=True)  # The newer kind would break every run under pluggy 1.0.
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if isinstance(collector, pytest.Session) and not outcome.excinfo:
            path = collector.path / "audit"
            checks = Checks.from_parent(collector, name="audit", nodeid="audit", path=path)
            outcome.get_result().result.append(checks)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """`-k` must not drop the test of a minimum score that was just asked for."""
        gates = [one for one in items if isinstance(one, CheckItem) and one.name == GATED_CHECK]
        yield
        if _typed_gate(config):
            items += [gate for gate in gates if gate not in items]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        outcomes = ("failed", "passed", "skipped")
        tests = [test for outcome in outcomes for test in terminalreporter.getreports(outcome)]
        properties = [pair for test in tests for pair in getattr(test, "user_properties", ())]
        lines = [value for name, value in properties if name == FINDING]
        lines += [f"RESOLVED {value}" for name, value in properties if name == RESOLVED]
        lines += {f"Report: {value}" for name, value in properties if name == REPORT_PATH}
        if lines:
            terminalreporter.section("audit")
            terminalreporter.line("\n".join(dict.fromkeys(lines)))  # Workers repeat each other.


class Checks(pytest.Collector):
    def collect(self) -> Iterator[CheckItem]:
        audit = self.config.pluginmanager.get_plugin(PLUGIN_NAME)
        assert isinstance(audit, SharedAudit)
        for check in audit.checks:
            yield CheckItem.from_parent(self, name=check.id, audit=audit)


class CheckItem(pytest.Item):
    def __init__(self, *, audit: SharedAudit, **node: Any) -> None:
        super().__init__(**node)
        self.audit = audit

    def runtest(self) -> None:
        report = self.audit.report()
        check = report[self.name]
        self.user_properties.append((REPORT_PATH, one_line(report.saved_to)))
        self.user_properties += [(FINDING, s) for s in lines_below_gate(report, check)]
        if not self.audit.resolved_told:
            self.audit.resolved_told = True
            if report.unchecked:
                self.user_properties.append((FINDING, one_line(verdict(report))))
            if report.run.sample:
                self.user_properties.append((FINDING, sample_note(report)))
            self.user_properties += [(RESOLVED, one_line(line)) for line in report.resolved]
        if report.at_gate(check) or check.status is Status.CRASHED:
            pytest.fail(failure_text(report, check, report.saved_to), pytrace=False)
        if check.status is Status.SKIPPED:
            pytest.skip(one_line(f"{check.id}: {check.summary}"))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, pytest.fail.Exception):
            return excinfo.value.msg
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
