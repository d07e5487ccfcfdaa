import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from auditor.errors import AuditError
from auditor.report.files import manifest
from auditor.report.files.location import without_location
from auditor.report.files.report_json import render_json
from auditor.report.files.samples_csv import render_csv
from auditor.results import Status
from fixtures.results import AWKWARD_NAMES, CLASSES, LOCATION, make_check, make_report


def csv_rows(samples):
    return list(csv.DictReader(io.StringIO(render_csv(samples).decode())))


def test_json_keeps_the_contract():
    report = make_report(AWKWARD_NAMES)
    data = json.loads(render_json(report).decode())
    assert data == report.to_dict()
    assert data.keys() >= {"schema", "versions", "seed", "weights", "timings"}
    assert data["dataset"].keys() >= {"images", "classes", "splits", "counts", "unreadable"}
    assert data["dataset"]["classes"] == sorted(AWKWARD_NAMES)
    leak = next(check for check in data["checks"] if check["id"] == "data/split-leakage")
    assert (leak["status"], leak["metrics"]) == ("failed", {"share": 0.68})
    [finding] = leak["findings"]
    assert finding.keys() == {
        *("message", "fix", "samples", "status", "kind", "code", "cost", "remedy"),
        *("partners", "drifts", "resplits", "subjects", "needs_review"),
        *(
            "accepted",
            "note",
            "size",
            "keys",
            "near_keys",
            "headline",
            "is_slight",
        ),
    }
    assert (data["name"], data["resolved"]) == ("flowers", [])
    assert finding["samples"] == report.samples["path"][240:280].tolist()


def test_json_is_strict():
    metrics = {"nan": float("nan"), "infinite": np.float32("inf"), "count": np.int64(3)}
    report = make_report(checks=[make_check("data/a", Status.PASSED, metrics=metrics)])
    [check] = json.loads(render_json(report))["checks"]
    assert check["metrics"] == {"nan": None, "infinite": None, "count": 3}


def test_only_the_manifest_holds_the_location(tmp_path):
    error = f"cannot open '{LOCATION}/a.jpg'"
    make_report(checks=[make_check("data/a", Status.CRASHED, error, traceback=error)]).save(
        tmp_path
    )
    for name in ("report.html", "report.json", "samples.csv"):
        assert LOCATION not in (tmp_path / name).read_text(encoding="utf-8")
    assert manifest.read_manifest(tmp_path / "manifest.parquet").location == LOCATION


def test_paths_that_only_resemble_the_location_are_kept():
    text = "train/data/a.jpg and /data2/b.jpg"
    assert without_location(f"{text}, /data/c.jpg in /data.", "/data") == f"{text}, c.jpg in data."


def test_csv_has_the_documented_columns_and_every_row():
    samples = make_report().samples.assign(**{"label:kids": "yes"})
    rows = csv_rows(samples)
    assert ",".join(rows[0]) == (
        "path,split,label,flags,duplicate_group,label_error_probability,suggested_label,"
        "prediction,label:kids,content_hash,readable"
    )
    assert [row["path"] for row in rows] == samples["path"].tolist()
    assert (rows[1]["duplicate_group"], rows[50]["duplicate_group"]) == ("1", "")


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        ("=SUM(1)", "'=SUM(1)"),
        (" @a", "' @a"),
        ("-1+2", "'-1+2"),
        ("-1", "-1"),
        ('猫,"', '猫,"'),
        ("caf\udce9", "caf\\xe9"),
    ],
)
def test_csv_cells_stay_text(label, cell):
    assert csv_rows(make_report([label], checks=[]).samples)[0]["label"] == cell


@pytest.mark.parametrize("classes", [CLASSES, AWKWARD_NAMES])
def test_manifest_round_trips(tmp_path, classes):
    report = make_report(classes, location="/srv/caf\udce9")
    report.samples["target:tags"] = [[], classes, None] * 100
    path = tmp_path / "manifest.parquet"
    path.write_bytes(manifest.render_manifest(report))
    read = manifest.read_manifest(path)
    pd.testing.assert_frame_equal(read.samples, report.samples, check_exact=True)
    assert (read.location, read.targets) == (report.location, report.dataset.targets)


def test_unusable_manifests_are_explained(tmp_path, monkeypatch):
    (tmp_path / "damaged").write_bytes(b"PAR1")
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "foreign")
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "MANIFEST_VERSION", 99)
        (tmp_path / "newer").write_bytes(manifest.render_manifest(make_report()))
    for name in ("missing", "damaged", "foreign", "newer"):
        with pytest.raises(AuditError, match="run the audit again"):
            manifest.read_manifest(tmp_path / name)
