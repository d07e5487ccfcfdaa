import os
import random
import subprocess
import sys
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ImageFile

import auditor
from auditor import registry
from auditor.progress import Progress
from fixtures import datasets
from fixtures.audits import run_report


def test_a_crashed_check_does_not_stop_the_others(healthy, monkeypatch):
    monkeypatch.setattr("auditor.checks.data.duplicates.members", None)
    report = auditor.audit(healthy, select="data/duplicates,data/split-leakage")
    assert [check.status for check in report.checks] == ["crashed", "passed"]
    assert "TypeError" in report.checks[0].traceback
    assert report.exit_status == 3


def test_file_level_findings_come_before_the_model_pass_and_files_open_once(tmp_path, monkeypatch):
    data = datasets.healthy(tmp_path / "data", {"train": 5})
    datasets.truncate(data)
    events, opened, real_open = [], Counter(), Path.open

    class Recorder(Progress):
        def early(self, result):
            events.append(result.id)

        @contextmanager
        def track(self, title, total):
            events.append(title)
            yield lambda done: None

    def counting_open(path, *arguments, **options):
        opened[path] += path.is_relative_to(data)
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", counting_open)
    run_report("data", data, progress=Recorder(), no_cache=True)
    assert events.index("data/unreadable-files") < events.index("Embedding images")
    assert list((+opened).values()) == [1] * 15


def test_the_users_global_state_is_as_it_was(tmp_path, monkeypatch):
    data = datasets.healthy(tmp_path / "data", {"train": 5})
    cut = datasets.truncate(data)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)

    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state()
        return repr(generators[:2]), generators[2].tolist(), list(warnings.filters)

    before = state()
    with torch.no_grad():
        report = run_report(None, data, no_cache=True, backbone="mobilenetv3_small_100")
    assert state() == before
    assert ImageFile.LOAD_TRUNCATED_IMAGES is True
    assert report.dataset.unreadable == cut


def test_a_threshold_reaches_its_check(data):
    datasets.truncate(data, 8)
    thresholds = {"data/unreadable-files": {"fail_share": 0.01}}
    assert run_report("data/unreadable-files", data).exit_status == 0
    assert run_report("data/unreadable-files", data, thresholds=thresholds).exit_status == 1


@pytest.mark.parametrize("check", registry.own_checks().values(), ids=lambda check: check.id)
def test_every_check_has_a_whole_manual_page(check):
    assert check.question.endswith("?")
    for heading in ("Why it matters", "How it is measured", "When it is wrong", "How to fix it"):
        assert f"{heading}:" in check.manual


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"backbone": "resnet5o"}, "did you mean resnet50"),
        ({"backbone": "resnet18.a9_in1k"}, "resnet18.a1_in1k"),
        ({"embedder": "missing.safetensors"}, "does not exist"),
        ({"device": "cuda:99"}, "no device"),
        ({"transform": "no_such_module:x"}, "Cannot import"),
    ],
)
def test_a_mistyped_option_names_its_cause(healthy, options, expected):
    with pytest.raises(auditor.AuditError, match=expected):
        auditor.audit(healthy, **{"backbone": "resnet18", **options})


def test_the_output_may_not_be_a_folder_of_the_dataset(data):
    with pytest.raises(auditor.AuditError, match="part of the dataset"):
        auditor.audit(data, out=data / "train")
    for _ in range(2):
        report = run_report("data/unreadable-files", data, out=data / "report")
        datasets.copy(data, datasets.pictures(data, "train")[0], "report/screenshot.jpg")
    assert (report.dataset.images, report.checks[0].status) == (108, "passed")


def test_weights_that_cannot_be_downloaded_stop_the_audit(healthy, tmp_path):
    offline = {**os.environ, "HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "auditor", healthy, "--out", tmp_path / "out"]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Cannot download the weights" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_first_findings_come_before_torch_is_loaded(data, tmp_path):
    code = """
import sys, auditor
from auditor.progress import Progress
class First(Progress):
    def early(self, result):
        sys.exit("torch" in sys.modules)
auditor.audit(sys.argv[1], progress=First())
sys.exit(2)
"""
    assert subprocess.run([sys.executable, "-c", code, data], cwd=tmp_path).returncode == 0
