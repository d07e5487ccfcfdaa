import numpy as np
import pytest
from PIL import Image, ImageDraw

from auditor.commands.demo.pictures import draw
from auditor.compute import knn
from auditor.evidence.duplicates.copies import Copies
from fixtures import datasets, lookalikes
from fixtures.audits import flagged, kinds, later_side, run_check, run_report

CHECK = "data/split-leakage"
FEW = {"train": 4, "val": 2, "test": 2}
FIRST = datasets.CLASSES[0]
SCENE = draw("tree", 7, (96, 96))


def test_the_held_out_copies_get_the_flag(data):
    leaked = datasets.leak(data, 1, "val", datasets.CLASSES[1])
    for label, edit in zip(datasets.CLASSES, ("flipped", "exact", "resized"), strict=True):
        leaked += datasets.leak(data, label=label, edit=edit)
    result = run_check(CHECK, data)
    assert kinds(result) == {"pictures": "failed"}
    assert later_side(result) == set(leaked)
    assert len([path for path in flagged(result) if path.startswith("train/")]) == len(leaked) - 1
    assert {"accuracy_with", "accuracy_without"} <= set(result.metrics)


@pytest.mark.parametrize("subject", [lookalikes.form, lookalikes.part, lookalikes.dial])
def test_things_on_one_rig_are_not_copies(tmp_path, subject):
    data = lookalikes.rig(tmp_path, subject, {"train": 12, "val": 4})
    report = run_report(f"{CHECK},data/duplicates", data)
    assert report.exit_status == 0
    assert report.samples["picture_group"].is_unique


def test_a_set_that_is_all_one_scene_still_has_its_labels_judged(tmp_path):
    data = lookalikes.rig(tmp_path, lookalikes.form, {"train": 24})
    assert run_check("data/label-noise", data).status != "skipped"


def test_a_true_copy_among_look_alikes_fails(tmp_path):
    data = lookalikes.rig(tmp_path, lookalikes.form, {"train": 12, "val": 4})
    copy = datasets.copy(data, "train/plain/000.jpg", "val/plain/copy.jpg", "flipped")
    result = run_check(CHECK, data)
    assert (result.status, later_side(result, "pictures")) == ("failed", {copy})


@pytest.mark.parametrize(
    ("earlier", "found"), [("train", {"scenes": "warned"}), ("val", {"val_to_test": "warned"})]
)
def test_a_single_possible_copy_warns(data, earlier, found):
    picture = Image.open(data / datasets.pictures(data, earlier)[0])
    ImageDraw.Draw(picture).text((10, 10), "(c) 2020", "black")
    picture.save(data / f"test/{FIRST}/stamped.jpg")
    result = run_check(CHECK, data, thresholds={CHECK: {"scene_share": 0.5}})
    assert (kinds(result), later_side(result)) == (found, {f"test/{FIRST}/stamped.jpg"})
    assert result.summary.startswith("Of 49 held-out images, 1 has a")


@pytest.mark.parametrize(("frames", "most_exact"), [(4, 20_000), (12, 20_000), (40, 30)])
def test_a_still_camera_fails_however_many_its_frames(tmp_path, monkeypatch, frames, most_exact):
    monkeypatch.setattr(knn, "MOST_EXACT", most_exact)
    data = datasets.healthy(tmp_path, FEW)
    lookalikes.burst(data, f"train/{FIRST}", SCENE, frames)
    leaked = lookalikes.burst(data, f"val/{FIRST}", SCENE, frames, shift=2)
    result = run_check(CHECK, data)
    assert (kinds(result), later_side(result)) == ({"pictures": "failed"}, set(leaked))
    assert f"Remove the {frames} copies" in result.findings[0].fix


def test_a_still_camera_in_val_and_test_warns(tmp_path):
    data = datasets.healthy(tmp_path, FEW)
    lookalikes.burst(data, f"val/{FIRST}", SCENE, 12)
    leaked = lookalikes.burst(data, f"test/{FIRST}", SCENE, 12, shift=2)
    result = run_check(CHECK, data)
    assert (kinds(result), later_side(result)) == ({"val_to_test": "warned"}, set(leaked))


def test_a_still_camera_warns_where_something_moves(tmp_path):
    data, rng = datasets.healthy(tmp_path, FEW), np.random.default_rng(0)
    for number in range(48):
        frame, (y, x) = SCENE.copy(), (8 + 11 * place for place in divmod(number, 7))
        ImageDraw.Draw(frame).ellipse((x, y, x + 5, y + 5), "black")
        split, shift = (("train", 0), ("val", 2))[number % 2]
        lookalikes.shot(frame, rng, shift=(shift, 0)).save(data / split / FIRST / f"{number}.png")
    result = run_check(CHECK, data)
    assert kinds(result) == {"scenes": "warned"}
    assert later_side(result) == {f"val/{FIRST}/{number}.png" for number in range(1, 48, 2)}


def test_shared_and_blank_groups_are_found_in_a_table_and_not_named(tmp_path):
    paths = datasets.pictures(datasets.healthy(tmp_path, FEW))
    in_train, in_val, blank = (datasets.pictures(tmp_path, split)[0] for split in FEW)
    patients, lines = {in_train: "Jane Doe", in_val: "Jane Doe", blank: ""}, []
    for number, path in enumerate(paths):
        split, label, _ = path.split("/")
        lines.append(f"{path},{label},{split},{patients.get(path, number)}")
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,split,patient", *lines]))
    result = run_check(CHECK, tmp_path, labels=tmp_path / "labels.csv", group_column="patient")
    assert kinds(result) == {"groups": "failed", "missing-groups": "warned"}
    assert (later_side(result, "groups"), later_side(result, "missing-groups")) == (
        {in_val},
        {blank},
    )
    assert "jane" not in repr([vars(result), *map(vars, result.findings)]).lower()
    assert result.unchecked == ["leaks by patient"]


@pytest.mark.parametrize("split", ["train", "val"])
def test_nothing_to_compare_is_no_pass(tmp_path, split):
    data = datasets.healthy(tmp_path, {split: 4})
    (data / "test").mkdir()
    (data / "test/unlabelled.jpg").touch()
    result = run_check(CHECK, data)
    assert (result.status, result.unchecked) == ("skipped", ["split leakage"])
    assert "no readable" in result.summary


def test_a_certain_copy_leaks_though_it_lies_in_another_group():
    """Row 1 is a copy of row 2, whose twin is row 3. Row 0 is only a copy of that copy."""
    identical, picture, scene = map(np.array, ([0, 1, 2, 2], [0, 0, 2, 2], [0, 0, 0, 0]))
    copies = Copies(identical, picture, scene, scene, True, links=np.array([(0, 1), (1, 2)]))
    assert copies.copy_among(np.arange(4) == 3).tolist() == [-1, 3, 3, 3]


def test_copies_of_faint_pictures_fail(tmp_path):
    """As of a road's surface: a few grey levels of contrast, on a bright ground."""
    data, rng = datasets.healthy(tmp_path, {"train": 4, "val": 2}), np.random.default_rng(0)
    label, copies = datasets.CLASSES[0], set()
    for number in range(6):
        coarse = Image.fromarray(rng.normal(170, 6, (24, 24)).astype(np.uint8))
        faint = coarse.resize((192, 192), Image.Resampling.BICUBIC)
        faint.save(data / f"train/{label}/faint_{number}.png")
        faint.save(data / (path := f"val/{label}/faint_{number}.jpg"), quality=70)
        copies.add(path)
    assert later_side(run_check(CHECK, data), "pictures") == copies
