"""Copies, leaks and look-alikes on real sets and a still camera, beside two peers' rules."""

import random
import shutil
import tempfile
from pathlib import Path

import imagehash
import numpy as np
import pandas as pd
from cleanvision import Imagelab
from PIL import Image, ImageOps
from sklearn.metrics import precision_recall_curve

import auditor
from auditor import fix
from auditor.compute.nearest import nearest
from auditor.compute.partitions import joined
from benchmarks import edits
from benchmarks.common import evidence, look_option, parser, print_table
from fixtures import lookalikes

METHODS = (
    "vision-auditor: certain",
    "With its warnings",
    "CleanVision",
    "cleanlab's rule on our features",
)


def groupings(root, look):
    """For each method, a group number by path. Ours count only where a finding warns or fails."""
    store = evidence(root, look=look)
    paths, vectors = store.get("samples").paths, store.get("embeddings").vectors
    alone, row = np.arange(len(paths)), {path: n for n, path in enumerate(paths)}

    lab = Imagelab(filepaths=[str(root / path) for path in paths], verbose=False)
    lab.find_issues({"exact_duplicates": {}, "near_duplicates": {}}, n_jobs=1, verbose=False)
    sets = lab.info["exact_duplicates"]["sets"] + lab.info["near_duplicates"]["sets"]
    sets = [[row[Path(file).relative_to(root).as_posix()] for file in files] for files in sets]
    hashed = np.array([(rows[0], other) for rows in sets for other in rows], int)

    found, similarity = nearest(vectors, vectors, 10, without=alone)
    rows, places = np.nonzero(1 - similarity < 0.13 * np.median(1 - similarity[:, 0]))
    close = np.column_stack([rows, found[rows, places]])

    copies, has_splits = store.get("copies"), store.get("samples").has_splits
    check = "data/split-leakage" if has_splits else "data/duplicates"
    findings = auditor.audit(root, select=check, look=look)[check].findings
    shown = {finding.kind for finding in findings if finding.status != "noted"}
    warned = copies.possible if "look-alikes" in shown else copies.picture
    warned = copies.scene if shown & {"scenes", "same-scene"} else warned
    groups = (copies.picture, warned, joined(alone, hashed), joined(alone, close))
    return [pd.Series(group, paths) for group in groups], store


def share_found(groups, pairs):
    return [f"{np.mean([group[a] == group[b] for a, b in pairs]):.1%}" for group in groups]


def with_best_threshold(store, near):
    """pHash and a plain cosine, each at the threshold that turns out to give the best F1."""
    samples, scan = store.get("samples"), store.get("scan")
    train, test = (np.flatnonzero(samples.splits == split) for split in ("train", "test"))
    bits = [imagehash.phash(scan.picture(row)).hash.ravel() for row in range(len(samples))]
    hashes = np.where(bits, 1, -1).astype(np.float32)
    is_listed = np.isin(np.array(samples.paths)[test], near.test)
    for name, vectors in (("pHash", hashes), ("A cosine", store.get("embeddings").vectors)):
        closest = nearest(vectors[test], vectors[train], 1)[1][:, 0]
        precision, recall, _ = precision_recall_curve(is_listed, closest)
        best = np.argmax(precision * recall / np.maximum(precision + recall, 1e-9))
        print(
            f"{name} finds {recall[best]:.1%} of cifair's, at a precision of {precision[best]:.1%}."
        )


def leaks(groups, store):
    held_out = store.get("samples").splits != "train"
    others = (group[held_out].isin(group[~held_out]).sum() for group in groups[1:])
    return [len(store.get("leaks").pictures.rows), *others]


def still_camera(flowers, root, frames):
    """Noisy frames of one photo in train, as many in val moved by 2 px, and 40 other photos."""
    scene, *others = random.Random(0).sample(sorted(flowers.rglob("*.jpg")), 41)
    scene = ImageOps.contain(Image.open(scene).convert("RGB"), (224, 224))
    for split, shift, photos in (("train", 0, others[:32]), ("val", 2, others[32:])):
        lookalikes.burst(root, f"{split}/camera", scene, frames, shift)
        (root / split / "other").mkdir()
        for photo in photos:
            shutil.copy(photo, root / split / "other")
    return root


def contact_sheet(store, listed, file):
    """A random sample of the leaks that ciFAIR does not list, to be judged by eye."""
    leak, paths = store.get("leaks").pictures, store.get("samples").paths
    pairs = [
        pair for pair in zip(leak.rows, leak.partners, strict=True) if paths[pair[0]] not in listed
    ]
    sheet = Image.new("RGB", (1440, 880), "white")
    for n, pair in enumerate(random.Random(0).sample(pairs, min(48, len(pairs)))):
        for side, row in enumerate(pair):
            picture = store.get("scan").picture(row).resize((104, 104))
            sheet.paste(picture, (n % 6 * 240 + side * 106, n // 6 * 110))
    sheet.save(file)
    print(f"{len(pairs)} flagged test images are not on ciFAIR's list; a sample is in {file}.")


def main():
    arguments = look_option(parser(__doc__))
    arguments.add_argument("--sheet", type=Path, help="where to save the contact sheet")
    options, rows = arguments.parse_args(), []
    data = options.data.absolute()

    truth = pd.read_csv(data / "cifair/truth.csv")
    groups, store = groupings(data / "cifair/data", options.look)
    near = truth[truth.judgment == "near-duplicate"]
    rows.append(
        [f"cifair: {len(near)} near-duplicates", *share_found(groups, near.to_numpy()[:, :2])]
    )
    with_best_threshold(store, near)
    if options.sheet:
        contact_sheet(store, set(truth.test), options.sheet)

    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(data / "flowers", Path(folder, "flowers"))
        planted = edits.plant(root, 60)
        groups, _ = groupings(root, options.look)
    for edit in edits.EDITS:
        pairs = [pair for name, *pair in planted if name == edit]
        rows.append([f"flowers: {edit}", *share_found(groups, pairs)])
    untouched = [group.drop([copy for *_, copy in planted]) for group in groups]
    joins = (f"{group.duplicated(keep=False).mean():.1%}" for group in untouched)
    rows.append(["flowers: untouched photos joined, true copies included", *joins])

    for name in ("office/amazon", "bone-xray"):
        groups, store = groupings(data / name, options.look)
        sizes = (f"{g.duplicated().sum()} ({g.value_counts().max()})" for g in groups)
        rows.append([f"{name}: surplus copies (largest group)", *sizes])
    rows.append(["bone-xray: leaks", *leaks(groups, store)])

    for name in ("solar", "signs"):
        groups, store = groupings(data / name, options.look)
        rows.append([f"{name}, which has no copy: leaks", *leaks(groups, store)])
    for frames in (4, 12, 2000):
        with tempfile.TemporaryDirectory() as folder:
            root = still_camera(data / "flowers", Path(folder), frames)
            found = leaks(*groupings(root, options.look))
        rows.append([f"still camera: leaks of {frames:,} val frames", *found])
    print_table(["", *METHODS], rows)
    with tempfile.TemporaryDirectory() as folder:
        report, fixed = Path(folder, "report"), Path(folder, "fixed")
        check = {"select": "data/split-leakage", "look": options.look}
        before = auditor.audit(data / "bone-xray", out=report, **check).checks[0]
        fix(report, fixed)
        after = auditor.audit(fixed, **check).checks[0]
    print("", before.findings[0].message, f"After `audit fix`: {after.summary}", sep="\n")


if __name__ == "__main__":
    main()
