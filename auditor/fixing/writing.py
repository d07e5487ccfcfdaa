"""Writes the new dataset beside its place, and moves it there only when it is whole."""

import io
import json
import posixpath
import re
import shlex
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from auditor import words
from auditor.decisions import Decision, dump_decisions
from auditor.errors import AuditError
from auditor.evidence.parallel import threaded
from auditor.fixing.items import Item
from auditor.fixing.source import Source
from auditor.fixing.splitting import UNLABELLED
from auditor.formats import FIXED_MANIFEST_VERSION, KEPT_DECISIONS, OUTPUT_MARKER
from auditor.inputs.pixels import decode, strict_pillow
from auditor.inputs.samples import SPLITS
from auditor.inputs.tree import content_hash
from auditor.render.text import printable
from auditor.results import TargetSummary

SET_ASIDE = "set-aside"
STOCK_FORMATS = {
    "JPEG": "jpg jpeg",
    "PNG": "png",
    "WEBP": "webp",
    "BMP": "bmp",
    "TIFF": "tif tiff",
    "PPM": "ppm pgm",
}


def check_target(out: Path, source: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise AuditError(f"{out} is not empty; give --out a new folder.")
    if out.resolve().is_relative_to(source.resolve()):
        raise AuditError(
            f"{out} is inside the source, which is never changed; give --out another folder."
        )


def write_dataset(
    items: Sequence[Item],
    targets: Sequence[TargetSummary],
    report: dict[str, Any],
    source: Source,
    out: Path,
) -> list[str]:
    target = out.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=f".{target.name}-unfinished-", dir=target.parent
        ) as draft:
            notes = _write(items, targets, report, source, Path(draft, "dataset"))
            Path(draft, "dataset").rename(target)
    except OSError as error:
        raise AuditError(
            f"Cannot write {out} ({words.first_line(error)}); make room, or give another --out."
        ) from None
    sizes = Counter(item.split for item in items if item.stays)
    done = Counter(action for item in items for action, _ in item.changes)
    group = report["source"]["group_column"]
    options = [f"--label-column {shlex.quote(t.name)}" for t in targets if len(targets) > 1]
    options += [f"--group-column {shlex.quote(group)}"] * bool(group)
    return [
        f"Wrote {out}: "
        + ", ".join(f"{s} {sizes[s]:,}" for s in (*SPLITS, UNLABELLED) if sizes[s])
        + ".",
        *(f"  {size:>7,} {action}" for action, size in sorted(done.items())),
        *notes,
        f"Each change is in {out / 'changes.log'}. Next: "
        f"{' '.join(['audit', shlex.quote(str(out)), *options])}",
    ]


def _safe(name: str, taken: dict[str, int]) -> str:
    """A name for a file or folder that stays where it is put, is not hidden, and is new."""
    stem, ending = posixpath.splitext(re.sub(r"[/\\\0]|^[.\s]|\s$|^__MACOSX$", "_", name) or "_")
    stem = stem.encode(errors="surrogateescape")[:200].decode(errors="ignore") or "_"
    name = stem + ending
    wanted = name.casefold()
    while name.casefold() in taken:
        taken[wanted] += 1  # The last number that was tried for it.
        name = f"{stem}-{taken[wanted]}{ending}"
    taken[name.casefold()] = 1
    return name


def _loadable(item: Item, data: bytes) -> tuple[str, bytes]:
    """A name and content that a stock loader reads as the audit did."""
    stem, ending = posixpath.splitext(posixpath.basename(item.path).replace(".parquet#", "-"))
    decoded = decode(data, 32)
    if (
        decoded.format not in STOCK_FORMATS
        or decoded.turned
        or decoded.clipped
        or decoded.hidden_colours
    ):
        decode(data).image.save(buffer := io.BytesIO(), "PNG", compress_level=3)
        item.changes.append(("converted to PNG", "since ImageFolder would skip or misread it"))
        return f"{stem}.png", buffer.getvalue()
    if ending[1:].lower() not in " ".join(STOCK_FORMATS.values()).split():
        stem, ending = stem + ending, "." + STOCK_FORMATS[decoded.format].split()[0]
    return stem + ending, data


def _write(
    items: Sequence[Item],
    targets: Sequence[TargetSummary],
    report: dict[str, Any],
    source: Source,
    root: Path,
) -> list[str]:
    first, taken = targets[0], dict[str, int]()
    used = sorted({label for item in items if item.stays for label in item.first_labels or ()})
    folders = {label: _safe(label, taken) for label in used}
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
                path = posixpath.join(folder, _safe(name, names.setdefault(folder, {})))
                (root / folder).mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(data)
                written[item] = path, content_hash(data)
    if (root / SET_ASIDE).exists():
        (root / SET_ASIDE / OUTPUT_MARKER).touch()

    staying = [item for item in items if item.stays]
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
    is_plain = (
        len(targets) == 1 and not first.multilabel and all(a == b for a, b in folders.items())
    )
    if not is_plain or any(item.group or item.columns for item in staying):
        _label_table(root, staying, written, targets, report["source"]["group_column"])
    _records(root, items, written)
    return [
        f"Too few images to fill {words.listing(empty)}; pass allow_empty=True to ImageFolder."
    ] * bool(empty)


def _label_table(
    root: Path,
    items: Sequence[Item],
    written: dict[Item, tuple[str, str]],
    targets: Sequence[TargetSummary],
    group: str,
) -> None:
    """For what folders cannot say."""
    items = [item for item in items if item.split != UNLABELLED]
    columns: dict[str, list] = {
        name: [item.columns[name] for item in items] for name in items[0].columns
    }
    for target in targets:
        labels = [item.labels[target.name] for item in items]
        name = target.name if len(targets) > 1 else "label"
        columns[name] = labels if target.multilabel else [own and own[0] for own in labels]
    columns |= {group: [item.group for item in items]} if group else {}
    columns |= {
        "path": [written[item][0] for item in items],
        "split": [item.split for item in items],
    }
    pq.write_table(pa.table(columns), root / "labels.parquet")


def _records(root: Path, items: Sequence[Item], written: dict[Item, tuple[str, str]]) -> None:
    images = [
        {"path": path, "content_hash": digest, "source": item.path, "labels": item.labels}
        | {"split": SET_ASIDE if item.set_aside else item.split}
        for item, (path, digest) in written.items()
    ]
    (root / "manifest.json").write_text(
        json.dumps({"version": FIXED_MANIFEST_VERSION, "images": images}, indent=1)
    )
    lines = (f"{action}: {item.path!r}, {why}" for item in items for action, why in item.changes)
    (root / "changes.log").write_text("".join(f"{printable(line)}\n" for line in lines), "utf-8")
    kept = [
        Decision(*written[item], "|".join(item.first_labels or ()), "keep")
        for item in items
        if item.stays and item.kept
    ]
    if kept:
        (root / KEPT_DECISIONS).write_bytes(dump_decisions("", kept))
