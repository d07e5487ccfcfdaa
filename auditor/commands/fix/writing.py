"""Writes the new dataset beside its place, and moves it there only when it is whole."""

import os
import posixpath
import re
import shlex
import stat
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from auditor import wording
from auditor.commands.fix import records
from auditor.commands.fix.label_table import LabelTable, as_utf8
from auditor.commands.fix.splitting import UNLABELLED
from auditor.compute.threads import threaded
from auditor.constants import OUTPUT_MARKER, SET_ASIDE
from auditor.errors import AuditError
from auditor.inputs.files import content_hash
from auditor.inputs.images.decoding import decode, strict_pillow, with_decoded
from auditor.inputs.samples import SPLITS
from auditor.report.destination import free_folder
from auditor.report.items import Item
from auditor.report.source import EMBEDDED, Source, as_png
from auditor.report.text import one_line
from auditor.system.permissions import denied_bits
from auditor.system.scratch import scratch_folder

STOCK_FORMATS = {
    "JPEG": "jpg jpeg",
    "PNG": "png",
    "WEBP": "webp",
    "BMP": "bmp",
    "TIFF": "tif tiff",
    "PPM": "ppm pgm",
}
KEPT_FORMATS = {**STOCK_FORMATS, "DCM": "dcm"}  # A converted scan would lose its depth and tags.
LONGEST_STEM = 200  # In bytes.


@dataclass(frozen=True, repr=False)
class Fixed:
    """What `audit fix` wrote. Its repr is what the command prints."""

    out: Path
    splits: dict[str, int]
    changes: list[records.Change]
    notes: list[str]
    options: list[str]  # For an audit of it.

    def __repr__(self) -> str:
        sizes = ", ".join(f"{split} {size:,}" for split, size in self.splits.items())
        done = Counter(action for action, *_ in self.changes)
        again = " ".join(["audit", shlex.quote(str(self.out)), *self.options])
        lines = [
            f"Wrote {self.out}: {sizes}.",
            *(f"  {size:>7,} {action}" for action, size in sorted(done.items())),
            *self.notes,
            f"Each change is in {self.out / 'changes.log'}. Next: {again}",
        ]
        return "\n".join(map(one_line, lines))


def free_target(name: str, source: Source) -> Path:
    """In the working folder, or beside the source if that is inside it."""
    if not isinstance(source.location, Path):
        return free_folder(Path(f"{name}-fixed"))
    inside = Path.cwd().is_relative_to(source.location.resolve())
    return free_folder(
        Path(os.path.relpath(source.location.resolve().parent) if inside else "", f"{name}-fixed")
    )


def check_target(out: Path, source: Source) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise AuditError(f"{out} is not empty; give --out a new folder.")
    own = [source.location.resolve()] if isinstance(source.location, Path) else []
    if any(map(out.resolve().is_relative_to, (*own, *source.tree.linked))):
        raise AuditError(
            f"{out} is inside the source, which is never changed; give --out another folder."
        )


def write_dataset(
    items: Sequence[Item], table: LabelTable, source: Source, out: Path, notes: list[str]
) -> Fixed:
    target = out.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(f".{target.name}-unfinished-", target.parent) as scratch:
            notes = notes + _write(items, table, source, draft := scratch / "dataset")
            changes = [(action, i.path, why) for i in items for action, why in i.changes]
            records.write_log(draft, changes := changes + source.left_behind, table.renamed)
            _keep_private(draft, target, source)
            draft.rename(target)
    except (OSError, MemoryError) as error:
        raise AuditError(
            f"Cannot write {out} ({wording.first_line(error)}); make room, or give another --out."
        ) from None
    sizes = Counter(item.split for item in items if item.stays)
    splits = {split: sizes[split] for split in (*SPLITS, UNLABELLED) if sizes[split]}
    renamed = [f"  {'':>7} {line}" for line in table.renamed]
    return Fixed(out, splits, changes, renamed + notes, table.options)


def _keep_private(draft: Path, target: Path, source: Source) -> None:
    folders = set(source.tree.folders) - set(source.tree.unentered)
    paths = {*source.tree.files, *folders}
    denied = denied_bits(source.location, target, paths)
    if target.exists():  # The user made it, and chose who may read it.
        denied |= ~target.stat().st_mode & 0o077
    for path in (draft, *draft.rglob("*")) if denied else ():
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~denied)


def _safe(name: str, taken: dict[str, int]) -> str:
    """A name for a file or folder that stays where it is put, is not hidden, and is new."""
    stem, ending = posixpath.splitext(re.sub(r"[/\\\0]|^[.\s]|\s$|^__MACOSX$", "_", name) or "_")
    while len(os.fsencode(stem)) > LONGEST_STEM:
        stem = stem[:-1]
    name = stem + ending
    wanted = name.casefold()
    while name.casefold() in taken:
        taken[wanted] += 1  # The last number that was tried for it.
        name = f"{stem}-{taken[wanted]}{ending}"
    taken[name.casefold()] = 1
    return name


def _loadable(item: Item, data: bytes) -> tuple[str, bytes]:
    """A name and content that a stock loader reads as the audit did, unless that costs depth."""
    stem, ending = posixpath.splitext(EMBEDDED.sub("-", posixpath.basename(item.path)))
    found = decode(data, 32)
    is_misread = (found.turned or found.hidden_colours) and not found.is_deep
    if found.format not in KEPT_FORMATS or is_misread:
        what = "its first frame, since" if found.has_pages else "since"
        item.changes.append(("converted to PNG", f"{what} ImageFolder would skip or misread it"))
        return f"{stem}.png", with_decoded(as_png, data)
    if ending[1:].lower() not in " ".join(KEPT_FORMATS.values()).split():
        stem, ending = stem + ending, "." + KEPT_FORMATS[found.format].split()[0]
    return stem + ending, data


def _write(items: Sequence[Item], table: LabelTable, source: Source, root: Path) -> list[str]:
    first, staying = table.targets[0], [item for item in items if item.stays]
    used = sorted({label for item in staying for label in item.first_labels or ()})
    taken: dict[str, int] = {}
    needs_table = (
        len(table.targets) > 1
        or first.multilabel
        or any(_safe(label, taken) != label for label in used)
        or any(item.group or item.columns for item in staying)
    )
    spelled, taken = as_utf8 if needs_table else str, {}
    folders = {label: _safe(spelled(label), taken) for label in used}
    root.mkdir()

    def load(item: Item) -> tuple[str, bytes]:
        data = source.read(item.path, item.content_hash) if item.content_hash else b""
        return ("", b"") if item.left_out else _loadable(item, data)

    written: dict[Item, tuple[str, str]] = {}
    names: dict[str, dict[str, int]] = {}
    with strict_pillow():
        for item, (name, data) in zip(items, threaded(load, items), strict=True):
            if not item.left_out:
                label = "" if first.multilabel else "".join(item.first_labels or ())
                if item.set_aside:
                    folder = f"{SET_ASIDE}/{item.picture}/{_safe(label, {})}"
                else:
                    folder = posixpath.join(
                        item.split,
                        folders.get(label, "images" if first.multilabel and item.labelled else ""),
                    )
                path = posixpath.join(folder, _safe(spelled(name), names.setdefault(folder, {})))
                (root / folder).mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(data)
                written[item] = path, content_hash(data)
    if (root / SET_ASIDE).exists():
        (root / SET_ASIDE / OUTPUT_MARKER).touch()

    # An empty folder makes ImageFolder raise, but a missing one would shift its classes in silence.
    splits = {item.split for item in staying if item.labelled and not first.multilabel}
    empty = [
        path
        for s in sorted(splits)
        for f in folders.values()
        if not (root / (path := f"{s}/{f}")).exists()
    ]
    for path in empty:
        (root / path).mkdir()
    listed = {i: written[i][0] for i in staying if needs_table and i.split != UNLABELLED}
    if listed:
        table.write(root, listed)
    records.write_manifest(root, written, listed)
    records.write_kept(root, written)
    return [
        f"Too few images to fill {wording.listing(empty)}; pass allow_empty=True to ImageFolder."
    ] * bool(empty)
