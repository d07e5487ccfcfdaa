"""Splits and classes that a folder promises and does not hold."""

import posixpath
from pathlib import Path

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.archives import ARCHIVE_SUFFIX
from auditor.inputs.files import Tree, suffix
from auditor.inputs.layout.placement import Placement
from auditor.inputs.samples import Remark, Samples
from auditor.inputs.spelling import split_in, split_named


def _lost_folders(tree: Tree) -> list[str]:
    return [path for path in tree.dangling if not suffix(path).isalpha()]


def refuse_dangling(tree: Tree, placement: Placement) -> None:
    """As on a machine where the disk that holds val is not mounted."""
    class_roots = placement.roots.values() if placement.has_classes else ()
    for path in _lost_folders(tree):
        parent, name = path[: path.rfind("/") + 1], posixpath.basename(path)
        if parent in class_roots or (split_named(name) and placement.top.startswith(parent)):
            raise AuditError(
                f"{path} is a link to {Path(str(tree.location), path).readlink()}, which does not "
                "exist; restore that folder, or remove the link."
            )


def absences(
    tree: Tree, placement: Placement, samples: Samples, left_out: set[str]
) -> list[Remark]:
    """`left_out` are the images that the user's options removed, and masks."""
    remarks = []
    if links := sorted(set(_lost_folders(tree)) - set(samples.paths)):
        message = f"{wording.count(len(links), 'link')} to nothing: {wording.listing(links, 2)}."
        fix = "Restore what they led to, if it belongs to the dataset."
        remarks.append(Remark("dangling-links", message, fix, links, unread="dangling links"))
    top = placement.top
    if split_named(posixpath.basename(top[:-1])):  # With one split left, it was stepped into.
        top = top[: top.rfind("/", 0, -1) + 1]
    beside = (folder.removeprefix(top) for folder in tree.folders if folder.startswith(top))
    empty = [
        top + name
        for name in beside
        if "/" not in name and not name.startswith(".")
        if name.casefold() not in map(str.casefold, samples.targets[0].classes)
        if (split := split_named(name)) and split not in samples.splits
        if not any(path.startswith(f"{top}{name}/") for path in (*tree.images, *left_out))
    ]
    unopened = [
        path
        for path in tree.others
        if ARCHIVE_SUFFIX.search(path) and (split := split_in(path)) and split not in samples.splits
    ]
    if unopened:
        named = wording.listing(unopened, 2)
        message = f"{named} may hold a split, and archives beside unpacked images are not opened."
        remarks.append(Remark("unopened-archive", message, "Unpack it.", unopened, unread=named))
    if empty:
        message = f"There is no image in {wording.listing(empty)}."
        fix = "Fetch its images, or remove the folder if the data has no such split."
        unread = f"the empty {wording.listing(empty)}"
        remarks.append(Remark("empty-split", message, fix, empty, unread=unread))
    return remarks
