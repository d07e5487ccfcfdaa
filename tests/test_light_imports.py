import subprocess
import sys

import pytest

HEAVY = {"torch", "timm", "sklearn", "pandas", "numpy", "matplotlib", "PIL"}


def imported_by(*arguments, cwd):
    command = [sys.executable, "-X", "importtime", *arguments]
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


@pytest.mark.parametrize("words", ["--help", "--version", "checks", "checks data/unreadable-files"])
def test_the_command_answers_without_heavy_imports(words, tmp_path):
    modules = imported_by("-m", "auditor", *words.split(), cwd=tmp_path)
    assert "auditor.cli" in modules
    assert not modules & HEAVY


@pytest.mark.parametrize("options", [[], ["--audit=data", "-k", "test_imports"]])
def test_the_plugin_loads_and_collects_without_heavy_imports(pytester, monkeypatch, options):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Other plugins answer for their own.
    pytester.makepyfile(f"""
        import sys

        def test_imports():
            assert "auditor.pytest_plugin" in sys.modules
            assert not sys.modules.keys() & {HEAVY}
    """)
    pytester.runpytest_subprocess("-p", "auditor.pytest_plugin", *options).assert_outcomes(passed=1)


def test_a_rerun_on_unchanged_data_loads_no_numerical_library(healthy, tmp_path):
    arguments = ("-m", "auditor", str(healthy), "--select", "data/unreadable-files")
    imported_by(*arguments, cwd=tmp_path)
    assert not imported_by(*arguments, cwd=tmp_path) & {"torch", "sklearn", "scipy.stats"}


def test_the_first_finding_and_a_whole_rerun_do_not_wait_for_torch(tmp_path):
    code = (
        "from auditor import registry; from auditor.evidence import store\n"
        "given = dict.fromkeys('config samples cache progress checkpoint engine'.split())\n"
        "for check in registry.selected((), ()): store.Store(**given).closure(check.needs)"
    )
    modules = imported_by("-c", code, cwd=tmp_path)
    assert "cv2" in modules and not modules & {"torch", "sklearn"}
