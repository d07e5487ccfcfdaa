import json
import random
import shutil
from collections import Counter
from itertools import product

import pytest
from PIL import Image
from torchvision.datasets import ImageFolder

import auditor
from auditor import fix
from auditor.cli import main
from auditor.commands.demo.pictures import draw
from auditor.compute.splitting import deal_splits, proportions
from fixtures import awkward, datasets
from fixtures.audits import flagged, run_report
from fixtures.tables import as_csv, read, rows_of

FIRST, SECOND, THIRD = datasets.CLASSES
CHECKS = "data/duplicates,data/split-leakage,data/unreadable,data/label-noise,data/loader"


def audited(data, **options):
    return run_report(CHECKS, data, out=data.parent / "report", **options)


def fixed(data, **options):
    fix(data.parent / "report", data.parent / "fixed", **options)
    return data.parent / "fixed"


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def decide(report, folder, *choices):
    rows = report.samples.set_index("path")
    decisions = [
        {
            "path": path,
            "content_hash": rows.content_hash[path],
            "label": rows.label[path],
            "action": action,
        }
        | ({"labels": {"label": labels}} if labels else {})
        for path, action, *labels in choices
    ]
    (folder / "decisions.json").write_text(json.dumps({"version": 1, "decisions": decisions}))
    return folder / "decisions.json"


def test_the_defaults_mend_what_is_certain_and_nothing_else(data):
    datasets.leak(data, 2, edit="flipped")
    near = datasets.duplicate(data, 1, f"train/{SECOND}", edit="resized")
    datasets.duplicate(data, 1, f"val/{SECOND}")
    conflict = datasets.duplicate(data, 1, f"train/{THIRD}", f"train/{SECOND}")
    wrong = datasets.mislabel(data, 1)
    datasets.truncate(data, 1, f"val/{THIRD}")
    before = contents(data)
    audited(data)
    out = fixed(data)

    assert contents(out / "test") == contents(data / "test")
    assert all((out / path).exists() for path in (*near, *wrong))
    assert len(datasets.pictures(out, "set-aside")) == 2
    assert not (out / conflict[0]).exists()
    actions = Counter(
        line.partition(": '")[0] for line in (out / "changes.log").read_text().splitlines()
    )
    assert actions == {
        "left out: leak": 2,
        "left out: identical copy": 1,
        "left out: damaged or missing": 1,
        "set aside: conflicting labels": 2,
    }
    again = run_report(CHECKS, out)
    assert [c.id for c in again.checks if c.status != "passed"] == [
        "data/duplicates",
        "data/label-noise",
    ]
    assert again.dataset.splits == {s: len(ImageFolder(out / s)) for s in ("train", "val", "test")}
    for path in out.rglob("*.jpg"):
        path.write_bytes(b"edited")
    assert contents(data) == before


def test_decisions_apply_and_keeps_carry_into_later_audits(data):
    kept, relabelled, dropped = datasets.mislabel(data, 3)
    choices = (kept, "keep"), (relabelled, "relabel", FIRST), (dropped, "drop")
    file = decide(audited(data), data.parent, *choices)
    assert flagged(audited(data, decisions=file)["data/label-noise"]) == {relabelled, dropped}
    out = fixed(data, decisions=file)
    moved = [path for path in datasets.pictures(out) if "moved" in path]
    assert moved == [relabelled.replace(f"/{SECOND}/", f"/{FIRST}/"), kept]
    assert run_report("data/label-noise", out).checks[0].status == "passed"


def test_suggested_labels_are_taken_only_on_request(data):
    wrong = datasets.mislabel(data, 3)
    audited(data)
    out = fixed(data, relabel_above=0.9)
    assert all((out / path.replace(f"/{SECOND}/", f"/{FIRST}/")).exists() for path in wrong)


def test_a_repair_that_would_gut_a_class_stops_and_resplitting_works(data, capsys):
    datasets.leak(data, 15, edit="resized")
    audited(data)
    command = ["fix", str(data.parent / "report/report.json"), "--out", str(data.parent / "fixed")]
    assert main(command) == 2
    assert "--resplit" in capsys.readouterr().err
    assert main([*command, "--resplit"]) == 0
    again = run_report("data/split-leakage", data.parent / "fixed")
    assert (again.checks[0].status, again.dataset.images) == ("passed", 123)


def test_without_splits_groups_stay_together_and_every_column_survives(tmp_path):
    data = datasets.healthy(tmp_path / "data", splits=False)
    paths = datasets.pictures(data)
    names = dict(zip(datasets.CLASSES, ("../up", "=SUM(1)", "猫"), strict=True))
    rows = [
        [path, names[path.split("/")[0]], n % 2, f"p{n % 27}", n] for n, path in enumerate(paths)
    ]
    (data / "labels.csv").write_text(
        as_csv([["path", "kind", "odd", "patient", "age"], *rows]), "utf-8"
    )
    options = {"label_column": ["kind", "odd"], "group_column": "patient"}
    audited(data, **options)
    samples = read(fixed(data), **options)
    assert Counter(label for *_, label in rows_of(samples)) == dict.fromkeys(names.values(), 36)
    assert len(set(zip(samples.groups, samples.splits, strict=True))) == 27
    assert sorted(map(int, samples.columns["age"])) == list(range(108))
    assert {path.name for path in tmp_path.iterdir()} == {"data", "report", "fixed"}


@pytest.mark.parametrize(
    "name", ["zip", "hf_parquet", "other_formats", "exif_rotated", "capital_class_in_val"]
)
def test_any_source_becomes_what_image_folder_reads_rightly(tmp_path, name):
    case = dict(awkward.all_cases(awkward.clean_items()))[name]
    audited(data := awkward.write(case, tmp_path / "data"))
    out, expected = fixed(data), awkward.expect(case)["counts"]
    for split, counts in expected.items():
        loaded = ImageFolder(out / split)
        assert Counter(loaded.classes[label] for _, label in loaded) == counts
        assert {image.size for image, _ in loaded} == {(64, 48)}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda data, path: Image.open(data / path).rotate(5).save(data / path), "has changed"),
        (lambda data, path: datasets.copy(data, path, f"{path}.jpg"), "added or removed"),
        (lambda data, path: shutil.copytree(data / "val", data.parent / "fixed"), "not empty"),
    ],
)
def test_a_refusal_leaves_no_half_dataset(data, change, expected):
    audited(data)
    change(data, datasets.pictures(data)[-1])
    before = contents(data.parent)
    with pytest.raises(auditor.AuditError, match=expected):
        fixed(data)
    assert contents(data.parent) == before


def test_splits_are_stratified_and_a_class_of_three_reaches_each():
    labels = [["rare"]] * 3 + [["small"]] * 20 + [["large"]] * 200
    splits = deal_splits(range(len(labels)), labels, proportions(len(labels)), seed=0)
    tally = Counter(zip((own[0] for own in labels), splits, strict=True))
    found = [
        [tally[label, split] for split in ("train", "val", "test")]
        for label in ("rare", "small", "large")
    ]
    assert found == [[1, 1, 1], [12, 4, 4], [120, 40, 40]]


def test_a_kept_label_outlives_suggestions_and_a_second_fix(data):
    kept = datasets.mislabel(data, 3)[0]
    first = fixed(
        data, decisions=decide(audited(data), data.parent, (kept, "keep")), relabel_above=0.5
    )
    audited(first)
    fix(data.parent / "report", second := data.parent / "second", relabel_above=0.5)
    assert (second / kept).exists()
    assert run_report("data/label-noise", second).checks[0].status == "passed"


def test_a_fixed_dataset_passes_though_it_was_augmented_before_the_split(data):
    """Each crop is saved several times, so that its own copies are its nearest."""
    rng = random.Random(0)
    for number, crop in product(range(4), range(4)):
        left, top = rng.randrange(30), rng.randrange(30)
        picture = draw(FIRST, 70 + number, (160, 160)).crop((left, top, left + 130, top + 130))
        for quality in range(80, 80 + 3 * rng.randrange(3, 6), 3):
            split = "val" if (crop, quality) == (0, 80) else "train"
            picture.save(data / f"{split}/{FIRST}/{number}_{crop}_{quality}.jpg", quality=quality)
    assert audited(data).exit_status == 1
    assert run_report("data/split-leakage", fixed(data)).exit_status == 0


def test_probabilities_that_were_not_shown_to_hold_relabel_nothing(data):
    wrong = datasets.mislabel(data, 3)
    report = run_report(["data/label-noise", "data/duplicates"], data)
    report["data/label-noise"].metrics["calibrated"] = 0
    result = auditor.fix(report, out := data.parent / "fixed", relabel_above=0.5)
    assert all((out / path).exists() for path in wrong)
    assert "could not show that its probabilities hold" in result.notes[0]
