import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from fixtures import datasets
from fixtures.audits import flagged, kinds, run_check, run_report
from fixtures.tables import as_csv

FIRST = datasets.CLASSES[0]


def edit(data, paths, change):
    for path in paths:
        change(Image.open(data / path)).save(data / path, quality=90)
    return paths


def of_first_class(data):
    return [path for path in datasets.pictures(data) if f"/{FIRST}/" in path]


FAULTS = {
    "blank": lambda image: Image.new("RGB", image.size, "grey"),
    "dark": lambda image: image.point(lambda value: value // 8),
    "washed-out": lambda image: image.point(lambda value: 225 + value // 9),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    "tiny": lambda image: image.resize((20, 20)),
    "odd-shape": lambda image: image.resize((480, 80)),
}


def test_each_poor_image_is_named_once_under_its_fault(data):
    paths = datasets.pictures(data)[: len(FAULTS)]
    for path, change in zip(paths, FAULTS.values(), strict=True):
        edit(data, [path], change)
    result = run_check("data/image-quality", data)
    assert result.metrics == dict.fromkeys(FAULTS, 1)
    assert flagged(result) == set(paths)


@pytest.mark.parametrize("fault", ["dark", "blurred", "tiny"])
def test_what_the_whole_set_shares_is_no_fault(data, fault):
    edit(data, datasets.pictures(data), FAULTS[fault])
    assert run_check("data/image-quality", data).status == "passed"


def test_a_page_of_text_is_an_outlier_and_a_rare_class_is_not(data):
    def page(_):
        image = Image.new("RGB", (300, 300), "white")
        ImageDraw.Draw(image).text((5, 5), "Error 404: the page was not found.\n" * 20, "black")
        return image

    foreign = edit(data, datasets.pictures(data)[:1], page)
    datasets.healthy(data, {"train": 3}, datasets.KINDS[3:4])
    assert flagged(run_check("data/outliers", data)) == set(foreign)


def marked(image):
    ImageDraw.Draw(image).rectangle((146, 4, 155, 13), "white")
    return image


@pytest.mark.parametrize(
    ("shortcut", "change"),
    [("image size", lambda image: image.resize((144, 144))), ("corners", marked)],
)
def test_a_class_that_is_marked_is_a_shortcut(data, shortcut, change):
    edit(data, of_first_class(data), change)
    result = run_check("data/shortcuts", data)
    assert kinds(result) == {shortcut: "warned"}
    assert FIRST in result.findings[0].headline


def test_a_table_column_can_be_the_shortcut(data):
    rows = [
        [path, label := path.split("/")[1], "north" if label == FIRST else "south", number % 7]
        for number, path in enumerate(datasets.pictures(data))
    ]
    (data / "labels.csv").write_text(as_csv([["path", "label", "site", "day"], *rows]))
    assert kinds(run_check("data/shortcuts", data)) == {"site": "warned"}


def test_a_class_disputed_wholesale_is_a_shift_and_not_label_noise(data):
    other = datasets.CLASSES[1]
    for number, path in enumerate(datasets.pictures(data, f"test/{FIRST}")):
        (data / path).write_bytes(datasets.jpeg(other, 5000 + number))
    report = run_report("data/label-noise,data/split-shift", data)
    assert flagged(report["data/split-shift"]) == set(datasets.pictures(data, f"test/{FIRST}"))
    assert flagged(report["data/label-noise"]) == set()


def test_random_labels_give_no_list_of_suspects(data):
    paths = datasets.pictures(data)
    rows = zip(paths, np.random.default_rng(0).choice(list("abcd"), len(paths)), strict=True)
    (data / "labels.csv").write_text(as_csv([["path", "label"], *rows]))
    assert kinds(run_check("data/label-noise", data)) == {"weak-probe": "noted"}


def test_plain_shapes_are_not_copies_of_each_other(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(24):
        image, (x, y, radius) = Image.new("RGB", (96, 96), "white"), rng.uniform(30, 45, 3)
        shape = "ellipse" if number % 2 else "rectangle"
        box = (x - radius / 2, y - radius / 2, x + radius, y + radius)
        getattr(ImageDraw.Draw(image), shape)(box, tuple(rng.integers(0, 200, 3)))
        (tmp_path / shape).mkdir(exist_ok=True)
        image.save(tmp_path / shape / f"{number}.png")
    assert run_check("data/duplicates", tmp_path).metrics["groups"] == 0


def test_a_strong_shortcut_is_in_the_verdict(data):
    edit(data, of_first_class(data), marked)
    report = run_report("data/shortcuts", data)
    assert report.to_dict()["verdict"].endswith(f"but {FIRST} can be told by the corners alone")


def test_one_harmless_leak_fails_without_saying_that_scores_mean_little(data):
    datasets.leak(data, 1)
    report = run_report("data/split-leakage", data)
    page = report.save(data.parent / "report").read_text()
    assert report.exit_status == 1
    assert "no measurable effect" in page
    assert "means little" not in page
