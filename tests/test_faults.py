"""Audits that are interrupted, crowded or short of space, as processes of their own."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import time

import pytest

import auditor
from auditor import cli
from auditor.constants import CSV, JSON, MANIFEST, PAGE, SUMMARY
from fixtures import datasets

IMAGES = 480
SUMS = """
from auditor import Outcome
def check(embeddings):
    sums = embeddings.vectors[:, :32].sum(1)
    return Outcome("", {f"row{n}": float(one) for n, one in enumerate(sums)})
"""


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return datasets.healthy(tmp_path_factory.mktemp("many") / "data", {"train": IMAGES // 3})


@pytest.fixture(scope="module")
def undisturbed(many):
    (check := many.parent / "sums.py").write_text(SUMS)
    auditor.audit(many, checks=check, select="custom", embedder="resnet18", out=many.parent / "out")
    return pytest.approx(sums(many.parent / "out"), abs=0.03)


def words(data, folder, out="out", select="custom"):
    options = ["--select", select, "--embedder", "resnet18"]
    options += ["--checks", data.parent / "sums.py"] * (select == "custom")
    return list(map(str, [data, *options, "--cache-dir", folder / "cache", "--out", folder / out]))


def start(data, folder, out="out", select="custom", **how):
    command = [sys.executable, "-m", "auditor", *words(data, folder, out, select)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **how
    )


def finish(process, status=0):
    said = process.communicate()[1]
    assert process.returncode == status and "Traceback" not in said, said
    return said


def sums(folder):
    [check] = json.loads((folder / JSON).read_text())["checks"]
    assert len(check["metrics"]) == IMAGES
    return check["metrics"]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_next_audit_resumes_an_interrupted_one(
    many, undisturbed, tmp_path, capsys, how, status
):
    # A shell's background job would inherit an ignored SIGINT.
    first = start(many, tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not list(tmp_path.glob("cache/features-*/*.shard")):
        assert first.poll() is None, first.communicate()
        time.sleep(0.01)
    first.send_signal(how)
    finish(first, status)
    assert not (tmp_path / "out/report.json").exists()
    assert cli.main(words(many, tmp_path)) == 0
    left = re.search(r"Embedding images: (\d+) to do", capsys.readouterr().err)
    assert 0 < int(left[1]) < IMAGES
    assert sums(tmp_path / "out") == undisturbed


def test_two_audits_share_a_cache(many, undisturbed, tmp_path, capsys):
    for process in [start(many, tmp_path, out) for out in "ab"]:
        finish(process)
    for out in "ab":
        assert sums(tmp_path / out) == undisturbed
    assert cli.main(words(many, tmp_path)) == 0
    assert "Embedding" not in capsys.readouterr().err


@pytest.mark.parametrize(("cleared", "message"), [(True, "to the cache in"), (False, "the report")])
def test_no_room_is_a_clear_error_and_spares_the_last_report(data, tmp_path, cleared, message):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    def written():
        return {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}

    finish(start(data, tmp_path, select="data/unreadable-files"))
    before = written()
    if cleared:
        cli.main(["cache", "clear", "--cache-dir", str(tmp_path / "cache")])
    said = finish(start(data, tmp_path, select="data/unreadable-files", preexec_fn=little_room), 2)
    assert f"Cannot write {message}" in said
    after = written()
    assert all(after[name] == before[name] for name in (PAGE, JSON, CSV, MANIFEST))
    assert b"did not finish" in after[SUMMARY]
    assert not list(tmp_path.rglob("*.part"))


def stop_when(process, is_time, how):
    while not is_time():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)
    process.send_signal(how)
    finish(process, -how)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_cache_leaves_no_copy_of_an_image_behind(many, tmp_path, how):
    def audit(select):
        options = ["--no-cache", "--out", tmp_path / "out", "--select", select]
        command = [sys.executable, "-m", "auditor", many, *options]
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    stop_when(audit("data/duplicates"), lambda: any(tmp_path.glob("*/pictures-*/*")), how)
    if how == signal.SIGKILL:  # Only the next audit can clean up after that.
        finish(audit("data/unreadable-files"))
    assert not list(tmp_path.glob("auditor-*"))


def test_a_terminated_fix_leaves_no_half_dataset(many, tmp_path):
    auditor.audit(many, select="data/duplicates", look="quick", out=tmp_path / "out")
    command = [sys.executable, "-m", "auditor", "fix", tmp_path / "out", "--out", tmp_path / "new"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    stop_when(process, lambda: any(tmp_path.glob(".new-*/dataset/*")), signal.SIGTERM)
    assert {path.name for path in tmp_path.iterdir()} == {"out"}


def test_a_closed_pipe_changes_neither_the_status_nor_the_report(healthy, tmp_path):
    process = start(healthy, tmp_path, select="data/unreadable-files")
    process.stdout.close()
    process.stderr.close()
    assert process.wait() == 0
    assert (tmp_path / "out/report.html").exists()
