"""What a notebook uses."""

import contextlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import auditor
from auditor.constants import OUTPUTS
from fixtures import datasets

SMALL = "mobilenetv3_small_100"
SELECT = "data/duplicates,data/split-leakage"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    root = tmp_path_factory.mktemp("api")
    data = datasets.healthy(root / "data")
    datasets.leak(data, 2)
    return auditor.audit(data, select=SELECT, embedder=SMALL, out=root / "out")


def test_a_loaded_report_equals_the_one_that_was_saved(audited):
    loaded = auditor.load(audited.saved_to.parent)
    assert loaded.to_dict() == audited.to_dict()
    assert loaded.samples.equals(audited.samples) and loaded.run == audited.run
    leak = "data/split-leakage"
    assert loaded[leak].findings[0].rows == audited[leak].findings[0].rows
    assert loaded[leak].findings[0].remedy == "audit-fix"
    with pytest.raises(AssertionError, match=leak):
        loaded.assert_healthy()


def test_saving_a_loaded_report_keeps_its_pictures(audited, tmp_path):
    loaded = auditor.load(audited.saved_to)
    loaded.save(tmp_path)
    for name in OUTPUTS:
        assert (tmp_path / name).read_bytes() == audited.saved_to.with_name(name).read_bytes()
    assert "data:image/jpeg" in loaded._repr_html_()


def test_a_released_report_loads():
    report = auditor.load(Path(__file__).parents[1] / "fixtures/released/v1/report")
    assert (report.exit_status, len(report.samples)) == (1, 57)
    assert repr(report).startswith("Report on data: Not safe to train yet")


def test_the_embeddings_are_the_same_however_the_report_was_come_by(audited):
    vectors = audited.embeddings
    assert len(vectors) == len(audited.samples)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-4)
    replayed = auditor.audit(audited.location, select=SELECT, embedder=SMALL)
    without = auditor.audit(audited.location, select="data/unreadable-files", embedder=SMALL)
    for report in (
        replayed,
        without,
        auditor.load(audited.saved_to),
        pickle.loads(pickle.dumps(audited)),
    ):
        assert np.array_equal(report.embeddings, vectors)


def test_there_are_no_embeddings_of_changed_data(data):
    report = auditor.audit(data, select="data/unreadable-files", embedder=SMALL)
    first, second = (data / path for path in datasets.pictures(data)[:2])
    shutil.copyfile(first, second)
    with pytest.raises(auditor.AuditError, match="has changed"):
        _ = report.embeddings


def test_fix_takes_a_report_or_its_folder(audited, tmp_path):
    first = auditor.fix(audited, tmp_path / "a")
    second = auditor.fix(str(audited.saved_to.parent), str(tmp_path / "b"))
    assert first.changes == second.changes and len(first.changes) == 2
    assert datasets.pictures(first.out) == datasets.pictures(second.out)
    assert repr(first).startswith(f"Wrote {first.out}: train {first.splits['train']}")
    auditor.audit(first.out, select=SELECT, embedder=SMALL).assert_healthy()


def test_a_plan_keeps_the_images_that_a_fix_keeps(audited, tmp_path):
    options = {"budget": 0.01, "size": 64, "embedder": SMALL, "out": tmp_path / "plan"}
    plan = auditor.plan(audited.location, backbones=[SMALL], **options)
    assert (tmp_path / "plan" / plan.run.plan.script).exists()
    split = json.loads((tmp_path / "plan/split.json").read_text())
    planned = {path for name in ("train", "val", "test") for path, _ in split[name]}
    fixed = auditor.fix(audited, tmp_path / "fixed")
    assert planned == set(audited.samples["path"]) - {path for _, path, _ in fixed.changes}
    with pytest.raises(auditor.AuditError, match="no option 'checkpoint'"):
        auditor.plan(audited.location, checkpoint="best.pt")


def test_the_reprs_are_short(audited):
    check = audited["data/split-leakage"]
    assert repr(check).startswith("<Check data/split-leakage, failed, 1 finding: '2 of ")
    assert repr(check.findings[0]).startswith("<Finding 'pictures', failed, 4 images: '2 of ")
    assert "failed data/split-leakage: 2 of " in repr(audited)
    assert max(len(repr(one)) for one in (audited, check, check.findings[0])) < 400
    with pytest.raises(KeyError, match="it has data/duplicates"):
        audited["data/leakage"]


def test_embeddings_of_data_in_memory_and_of_moved_data(data, tmp_path):
    options = {"select": "data/unreadable-files", "embedder": SMALL}
    report = auditor.audit(data, **options, out=tmp_path / "out")
    images = [(data / path).read_bytes() for path in report.samples["path"]]
    frame = report.samples[["label"]].assign(image=images)
    assert np.array_equal(auditor.audit(frame, **options).embeddings, report.embeddings)
    assert list(report) == ["data/unreadable-files"]
    (tmp_path / "pyproject.toml").write_text(f'[tool.auditor]\nembedder = "{SMALL}"')
    with contextlib.chdir(tmp_path):
        moved = auditor.load("out", data=data.rename("elsewhere"))
        assert np.array_equal(moved.embeddings, report.embeddings)
