"""How the script splits its data: what its other loaders share with the one that trains."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor.errors import AuditError
from auditor.evidence.setup.habits import HeldOut
from auditor.inputs.files import content_hash
from auditor.inputs.spelling import is_only_split, split_named
from auditor.recording import items
from auditor.recording.census import Served, census, indices
from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.passes import Pass
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.loaders import base_dataset

MOST_KNOWN = 0.9


def role_of(names: Iterable[str]) -> str:
    """Such as "val" for `validloader`. A function may call any of them `test_loader`."""
    found = {
        split
        for name in names
        if (split := split_named(name.lower().replace("loader", "_").replace("dl", "_")))
        if "eval" not in name.lower()
    }
    return next((split for split in ("train", "val", "test") if split in found), "")


def scored_feeds(recorder: Recorder) -> list[Feed]:
    """Up to the training of another fold, unless that goes on with the same weights."""
    train, found, began = recorder.start and recorder.start.first.feed, list[Feed](), False
    for feed in recorder.feeds.values():
        if feed.continues:
            continue
        if feed.trains and began and train and feed.loader.dataset is not train.loader.dataset:
            break
        if feed.trains and began and found and indices(feed.loader) != indices(train.loader):  # type: ignore[union-attr]
            break
        began |= feed is train
        found += [feed] * (bool(feed.stages) and not feed.trains)
    return found


def survey_splits(
    recorder: Recorder, trained: list[Served] | None, may_interrupt: bool
) -> tuple[list[HeldOut], dict[int, int], str]:
    """Also the size of each class in training, if every label is known, and its folder's split."""
    train = recorder.start and recorder.start.first.feed
    if not train:
        return [], {}, ""
    order, found = list(recorder.feeds.values()), []
    for feed in scored_feeds(recorder):
        one = _compare(feed, census(feed.loader, may_interrupt), trained)
        # Afterwards, all images may be run through the model to be looked at.
        if not (feed.is_late and not one.role and (one.shared or 0) >= len(trained or ())):
            carried = any(earlier.continues for earlier in order[: order.index(feed)])
            found.append(replace(one, carried=carried, **_coverage(feed, one.size)))
    other_role = role_of(name for name in train.names if role_of([name]) != "train")
    if not found and train_scorings(recorder) and other_role and trained:
        found = [HeldOut(train.where, other_role, "", len(trained), len(trained))]
    labels = [one.label for one in trained or ()]
    sizes = Counter(label for label in labels if label is not None)
    return (
        found,
        {} if None in labels else dict(sizes),
        _folder_of(trained[0].file if trained else "")[0],
    )


def train_scorings(recorder: Recorder) -> list[Pass]:
    """The passes over the training loader that only score it."""
    train = recorder.start and recorder.start.first.feed
    return [
        one
        for one in recorder.passes
        if one.feed is train and not (one.has_gradients or one.is_foreign)
    ]


def _coverage(feed: Feed, size: int) -> dict[str, Any]:
    loader = feed.loader
    return {
        "is_late": feed.is_late,
        "dropped": size % loader.batch_size if loader.drop_last and loader.batch_size else 0,
        "resampled": bool(getattr(loader.sampler, "replacement", False)),
        "one_batch": feed.epochs > 1 and not feed.ended and feed.longest == 1 < (feed.length or 0),
    }


def _compare(feed: Feed, own: list[Served] | None, trained: list[Served] | None) -> HeldOut:
    folder, unused_val = _folder_of(own[0].file if own else "")
    if trained and folder == _folder_of(trained[0].file)[0]:  # Such as a project called test.
        folder = unused_val = ""
    about = functools.partial(
        HeldOut, feed.where, role_of(feed.names), folder, len(own or ()), unused_val=unused_val
    )
    if not own or not trained:
        return about(None)
    sources, files = (
        {one.source for one in trained},
        {_real(one.file) for one in trained if one.file},
    )
    # Items that are tiles of a few large files cannot be told apart by those.
    by_file = len(files) > len(sources) / 20
    shared = [
        one
        for one in own
        if one.source in sources or (by_file and one.file and _real(one.file) in files)
    ]
    known = (
        sum(bool(one.file or one.pixels) for one in side) / len(side) for side in (own, trained)
    )
    is_one_dataset = len({one.source[0] for one in (*own, *trained)}) == 1
    if not shared and not is_one_dataset and min(known) < MOST_KNOWN:
        return about(None)
    if files and not by_file:
        return about(len(shared) if shared or is_one_dataset else None)
    copies = _copies(sorted(set(own) - set(shared), key=lambda one: one.source), trained)
    example = next((os.path.relpath(one.file) for one in (*shared, *copies) if one.file), "")
    return about(len(shared), len(copies), example)


@functools.lru_cache(4096)
def _real_folder(folder: str) -> str:
    return os.path.realpath(folder)


def _real(file: str) -> str:
    folder, name = os.path.split(file)
    return f"{_real_folder(folder)}/{name}"


def _copies(own: list[Served], trained: list[Served]) -> list[Served]:
    """Only files of one size are read."""

    def size(file: str) -> int:
        return Path(file).stat().st_size if Path(file).is_file() else -1

    @functools.cache
    def digest(file: str) -> str:
        return content_hash(Path(file).read_bytes())

    pixels, by_size = {one.pixels for one in trained} - {""}, defaultdict(set)
    for file in {one.file for one in trained} - {""} if own else ():
        by_size[size(file)].add(file)
    by_size.pop(-1, None)
    digests = functools.cache(lambda length: set(map(digest, by_size[length])))
    return [
        one
        for one in own
        if one.pixels in pixels
        or (one.file and size(one.file) in by_size and digest(one.file) in digests(size(one.file)))
    ]


def _folder_of(file: str) -> tuple[str, str]:
    """The split in a file's path, and a folder for validation beside it."""
    for folder in list(Path(file).parents)[:3] if file else ():
        if is_only_split(folder.name):
            beside = (
                one for one in folder.parent.glob("*") if one.is_dir() and is_only_split(one.name)
            )
            val = next((one.name for one in beside if split_named(one.name) == "val"), "")
            return split_named(folder.name) or "", val
    return "", ""


def files_and_labels(recorder: Recorder) -> dict[str, list[tuple[str, Any]]]:
    """For `--with-data`. The items of a dataset of the user's own are really read."""
    train = recorder.start and recorder.start.first.feed
    others = [feed for feed in scored_feeds(recorder) if role_of(feed.names) != "train"]
    classes = getattr(base_dataset(train.loader.dataset), "classes", None) if train else None
    names = dict(enumerate(classes)) if isinstance(classes, list | tuple) else {}
    rows: dict[str, list[tuple[str, int]]] = {"train": _rows(train)} if train else {}
    for feed in others:
        if role := role_of(feed.names) or ("" if feed.is_late else "val"):
            rows.setdefault(role, []).extend(_rows(feed))
    return {
        split: list(dict.fromkeys((file, names.get(label, label)) for file, label in own))
        for split, own in rows.items()
    }


def _rows(feed: Feed) -> list[tuple[str, int]]:
    served, rows = census(feed.loader, False) or [], []
    dataset = items.private_copy(feed.loader.dataset)
    for index, one in zip(indices(feed.loader) or (), served, strict=True):
        item = one if one.label is not None else items.read(dataset, index, feed.loader.collate_fn)
        if not item.file or item.label is None:
            raise AuditError(
                "--with-data needs loaders that give one class for each image file; audit the data "
                "with `audit DATA` instead."
            )
        rows.append((os.path.abspath(item.file), item.label))  # noqa: PTH100
    return rows
