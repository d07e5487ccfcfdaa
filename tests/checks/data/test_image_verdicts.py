"""What the checks of files and of single images decide from given evidence."""

from dataclasses import replace

import numpy as np
import pytest

from auditor.checks.data import (
    embedding_map,
    image_quality,
    loader_mismatch,
    outliers,
    unreadable_files,
)
from auditor.evidence.data.outliers import OutlierScores
from auditor.evidence.images.layout import Layout
from auditor.evidence.images.quality import Measure, Quality
from auditor.inputs.samples import ClassFolders, Remark
from fixtures.audits import kinds
from fixtures.data_evidence import make_samples, make_scan, rows_of

PETS = make_samples(train=(200, 200))
SMALL = make_samples(train=(2, 2), val=(2, 2))


def first(values, rest):
    """A value for each row of PETS."""
    return np.array([*values, *[rest] * (len(PETS) - len(values))], float)


def make_quality(spans=(), deviations=9, **ratios):
    """The arguments give the first rows' values, and the other rows are typical."""
    span = first(spans, 1)
    measures = {name: Measure(first(own, 1), first([], deviations)) for name, own in ratios.items()}
    return Quality(span, span < 0.025, measures)


def quality(side=200, **measured):
    return image_quality.check(PETS, make_scan(PETS, width=side), make_quality(**measured))


def find_outliers(scores, **measured):
    found = OutlierScores(first(scores, 1), np.arange(400), np.ones(400), 5, 1.0, 1.0)
    return outliers.check(PETS, found, make_quality(**measured), frozenset())


def unreadable(samples, rows):
    return unreadable_files.check(samples, make_scan(samples, rows))


def image_folder(samples=SMALL, val=("cat", "dog"), train=("cat", "dog"), clutter=(), **facts):
    roots, subfolders = {"train": "train/", "val": "val/"}, {"train": train, "val": val}
    samples = replace(samples, class_folders=ClassFolders(roots, subfolders, list(clutter), []))
    return loader_mismatch.check(samples, make_scan(samples, **facts))


@pytest.mark.parametrize(
    ("measured", "status"),
    [
        ({"dark": [0.28]}, None),
        ({"dark": [0.27]}, "noted"),
        ({"dark": [0.27, 0.27]}, "warned"),
        ({"dark": [0.1], "deviations": 3.5}, None),
        ({"spans": [0.025]}, None),
        ({"spans": [0.024]}, "warned"),
        ({"tiny": [0.1], "side": 112}, None),
        ({"tiny": [0.1], "side": 111}, "noted"),
    ],
)
def test_an_image_is_poor_if_it_is_far_below_the_median(measured, status):
    assert kinds(quality(**measured)) == ({"poor": status} if status else {})


def test_each_poor_image_counts_once_and_the_worst_comes_first():
    outcome = quality(dark=[0.2, 0.1], blurred=[0.1, 1, 0.1])
    assert outcome.metrics == {"blank": 0, "dark": 2, "blurred": 1}
    assert rows_of(outcome, "poor") == [1, 0, 2]
    assert outcome.summary.endswith("2 dark and 1 blurred.")


def test_outliers_are_flagged_under_the_threshold_and_the_most_unusual_comes_first():
    assert kinds(find_outliers([0.35])) == {}
    outcome = find_outliers([0.34, 0.1, 0.35, 0.41])
    assert (kinds(outcome), rows_of(outcome, "outliers")) == ({"outliers": "warned"}, [1, 0])
    assert list(outcome.findings[0].nearly) == [2]


def test_blank_and_unreadable_images_are_no_outliers():
    outcome = find_outliers([0.1, np.nan], spans=[0])
    assert (kinds(outcome), outcome.summary) == ({}, "Found 0 outliers in 399 images.")


@pytest.mark.parametrize(
    ("size", "bad", "status"),
    [(50, 0, None), (50, 10, "warned"), (50, 11, "failed"), (10, 5, "warned"), (10, 6, "failed")],
)
def test_unreadable_files_fail_beyond_a_tenth_and_beyond_five(size, bad, status):
    outcome = unreadable(make_samples(train=(size, size)), range(bad))
    assert kinds(outcome) == ({"unreadable": status} if status else {})
    assert outcome.metrics == {"files": 2 * size, "unreadable": bad}


@pytest.mark.parametrize(("rows", "lost"), [([0, 1], "cat in train"), ([4, 5, 6, 7], "val")])
def test_losing_a_whole_class_or_split_fails(rows, lost):
    outcome = unreadable(SMALL, rows)
    assert (kinds(outcome), rows_of(outcome, "unreadable")) == ({"unreadable": "failed"}, rows)
    assert outcome.findings[0].message.endswith(f"no readable image for {lost}.")


def test_what_the_reader_left_out_is_reported():
    remarks = [Remark("missing", "", "", ["a.jpg"]), Remark("stray", "", "", [], harmless=True)]
    outcome = unreadable(replace(SMALL, remarks=remarks), [])
    assert kinds(outcome) == {"missing": "warned", "stray": "noted"}


def test_image_folder_reads_tidy_folders_rightly():
    outcome = image_folder()
    assert (kinds(outcome), outcome.metrics) == ({}, {"mismatches": 0})


def test_a_class_folder_that_val_lacks_shifts_the_indices():
    outcome = image_folder(make_samples(train=(2, 2), val=(0, 2)), val=["dog"])
    assert kinds(outcome) == {"shifted-indices": "failed"}
    assert rows_of(outcome, "shifted-indices") == [4, 5]
    assert "dog the class index 1 in train but 0 in val" in outcome.findings[0].message


@pytest.mark.parametrize("fault", ["turned", "clipped", "hidden_colours"])
def test_pixels_that_a_loader_misreads_warn(fault):
    outcome = image_folder(**{fault: np.arange(8) == 3})
    assert (kinds(outcome), rows_of(outcome, fault)) == ({fault: "warned"}, [3])


def test_skipped_files_hidden_files_and_empty_folders_warn():
    samples = replace(SMALL, paths=["train/cat/0.gif", *SMALL.paths[1:]])
    clutter = ["train/cat/._1.jpg", "train/cat/.DS_Store"]
    outcome = image_folder(samples, val=["cat", "dog", "fox"], clutter=clutter)
    assert kinds(outcome) == dict.fromkeys(["dropped", "clutter", "empty-folders"], "warned")
    assert rows_of(outcome, "dropped") == [0]
    assert [finding.samples for finding in outcome.findings[1:]] == [clutter[:1], ["val/fox"]]


@pytest.mark.parametrize(("names", "expected"), [("1 2", {}), ("10 2", {"order": "noted"})])
def test_numbers_that_sort_as_text_are_noted(names, expected):
    cat, dog = classes = tuple(names.split())
    paths = [path.replace("cat", cat).replace("dog", dog) for path in SMALL.paths]
    samples = replace(SMALL, paths=paths, targets=[replace(SMALL.targets[0], classes=classes)])
    assert kinds(image_folder(samples, classes, classes)) == expected


def test_the_map_shows_its_points_and_always_passes():
    layout = Layout("t-SNE", np.array([5, 2]), np.array([[0.0, 1.0], [2.0, 3.0]]))
    outcome = embedding_map.check(layout, make_scan(SMALL, unreadable=[0]))
    (scatter,) = outcome.exhibits
    assert (scatter.rows, scatter.x, scatter.y) == ([5, 2], [0, 2], [1, 3])
    assert (kinds(outcome), outcome.summary) == ({}, "t-SNE map of 2 of the 7 images.")
