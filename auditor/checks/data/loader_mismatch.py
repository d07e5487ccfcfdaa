from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np

from auditor import wording
from auditor.checks.galleries import gallery, strip
from auditor.evidence.images.scan import Scan
from auditor.exhibits import Table
from auditor.inputs.samples import ClassFolders, Samples
from auditor.inputs.spelling import in_natural_order, tidy
from auditor.results import Finding, Outcome, Status

IMAGE_FOLDER_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
PILLOW_LIMIT = 2 * 89_478_485  # Above twice its default MAX_IMAGE_PIXELS, Pillow raises.
PIXEL_FAULTS = {
    "turned": (
        "an EXIF rotation that `Image.open` ignores, so the model sees them sideways or mirrored",
        "import PIL.ImageOps\n\n"
        "image = PIL.ImageOps.exif_transpose(PIL.Image.open(path)).convert('RGB')",
    ),
    "clipped": (
        "16-bit or float pixels that `convert('RGB')` clips to white or black",
        "import numpy as np\nimport PIL.Image\n\n"
        "low, high = {}  # One range for the whole dataset.\n"
        "pixels = (np.asarray(PIL.Image.open(path), np.float32) - low) / (high - low)\n"
        "image = PIL.Image.fromarray((pixels.clip(0, 1) * 255).astype(np.uint8)).convert('RGB')",
    ),
    "hidden_colours": (
        "transparency that `convert('RGB')` drops, which changes what the model sees",
        "import PIL.Image\n\nrgba = PIL.Image.open(path).convert('RGBA')\n"
        "white = PIL.Image.new('RGBA', rgba.size, 'white')\n"
        "image = PIL.Image.alpha_composite(white, rgba).convert('RGB')",
    ),
}


def check(samples: Samples, scan: Scan) -> Outcome:
    """Would torchvision's ImageFolder read this dataset wrongly?

    Why it matters: ImageFolder numbers the classes of each split separately, skips some formats,
    reads hidden files and masks, ignores EXIF rotation and clips 16-bit pixels, all without a
    warning. It crashes on a HEIC file named .jpg, and on images beyond Pillow's pixel limit.

    How it is measured: ImageFolder's rules are applied to your folders and files. Class indices
    that differ between splits fail, numeric class names that sort out of order are noted, and
    everything else warns. With a label table, only the rules about pixels apply; they hold for any
    loader that calls `Image.open(path).convert("RGB")`. timm's reader differs in giving no index to
    an empty folder, and Hugging Face's in applying EXIF rotation.

    When it is wrong: your own data loader may already handle all of this.

    How to fix it: give every split the same class folders, and open images with the code in the
    finding.
    """
    findings: list[Finding] = []
    if samples.class_folders:
        findings += _shifted(samples, samples.class_folders)
        findings += _renumbered_by_timm(samples, samples.class_folders)
        findings += _listing(samples, scan, samples.class_folders)
    findings += _unopenable(samples, scan)
    for fault, (fact, code) in PIXEL_FAULTS.items():
        if fault == "turned" and samples.upright:
            continue
        if len(rows := np.flatnonzero(scan.facts[fault])):
            message = f"{wording.count(len(rows), 'image')} {wording.have(len(rows))} {fact}."
            code = code.format(scan.ranges.get(scan.facts["mode"][rows[0]][0], (0, 65535)))
            shown = gallery("How these images should look", [strip(samples, rows)])
            fix = "Open images with this code, both in training and in production."
            findings.append(
                Finding(Status.WARNED, fault, message, fix, code, rows, exhibits=[shown])
            )
    summary = "A standard data loader would read the same images and labels as the audit."
    if findings:
        ways = wording.count(len(findings), "way")
        summary = f"A standard data loader would misread this data in {ways}."
    return Outcome(summary, {"mismatches": len(findings)}, findings)


def _shifted(samples: Samples, folders: ClassFolders) -> Iterator[Finding]:
    target, index = samples.targets[0], {}
    places = {
        s: {name: k for k, name in enumerate(names)} for s, names in folders.subfolders.items()
    }
    for row in np.flatnonzero(target.labelled):
        split, path = samples.splits[row], samples.paths[row]
        if path.startswith(root := folders.roots[split]):
            index[row] = places[split][path.removeprefix(root).partition("/")[0]]
    in_train = {target.labels[row]: k for row, k in index.items() if samples.splits[row] == "train"}
    rows = [
        row
        for row, k in index.items()
        if samples.splits[row] != "train" and in_train.get(target.labels[row], k) != k
    ]
    if rows:
        lines = {
            (target.text(row), in_train[target.labels[row]], str(samples.splits[row]), index[row])
            for row in rows
        }
        name, train_index, split, own = min(lines)
        odd = set(folders.subfolders["train"]) ^ set(folders.subfolders[split])
        columns = ("Class", "Index in train", "Split", "Index in that split")
        yield Finding(
            Status.FAILED,
            "shifted-indices",
            f"ImageFolder would give {name} the class index {train_index} in train but {own} in "
            f"{split}, so {wording.count(len(rows), 'held-out image')} would be scored against the "
            "wrong class. Only one of the two splits has a folder for "
            f"{wording.listing(map(_visible, sorted(odd)))}.",
            "Give every split exactly the same class folders, or map classes by name.",
            "held_out.samples = [(path, train.class_to_idx[held_out.classes[index]])\n"
            "                    for path, index in held_out.samples]",
            rows,
            exhibits=[Table("Class indices that differ", columns, sorted(lines))],
            needs_review=False,
        )


def _renumbered_by_timm(samples: Samples, folders: ClassFolders) -> Iterator[Finding]:
    """timm numbers only the folders that hold an image, in natural order."""
    whole = samples.drawn_from or samples
    target, places = whole.targets[0], {}
    for split in folders.roots:
        present = np.flatnonzero(target.counts(whole.splits == split))
        names = sorted((target.classes[k] for k in present), key=in_natural_order)
        places[split] = {name: k for k, name in enumerate(names)}
    train = places.pop("train", {})
    for split, own in places.items():
        empty = sorted(set(folders.subfolders[split]) & train.keys() - own.keys())
        if empty and (moved := [name for name in own if train.get(name, own[name]) != own[name]]):
            yield Finding(
                Status.WARNED,
                "timm-indices",
                f"timm's reader skips the empty folder {folders.roots[split]}{empty[0]}, so it "
                f"would give {moved[0]} the class index {train[moved[0]]} in train but "
                f"{own[moved[0]]} in {split}, and score it against the wrong class.",
                "Give timm a `--class-map` file, or put an image of each class in each split.",
                subjects=moved,
            )
            return


def _unopenable(samples: Samples, scan: Scan) -> Iterator[Finding]:
    heic = np.flatnonzero(scan.facts["format"] == "HEIC")
    if rows := [row for row in heic if samples.paths[row].lower().endswith(IMAGE_FOLDER_SUFFIXES)]:
        message = (
            f"{wording.count(len(rows), 'file')} {wording.are(len(rows))} HEIC under another "
            f"extension, such as {samples.paths[rows[0]]}. `Image.open` would raise "
            "UnidentifiedImageError in the middle of an epoch."
        )
        code = "import pillow_heif\n\npillow_heif.register_heif_opener()"
        yield Finding(
            Status.WARNED, "misnamed", message, "Convert them, or run this first.", code, rows
        )
    pixels = scan.facts["width"].astype(np.int64) * scan.facts["height"]
    if len(huge := np.flatnonzero(pixels > PILLOW_LIMIT)):
        message = (
            f"{wording.count(len(huge), 'image')} {wording.have(len(huge))} more than Pillow's "
            f"limit of {PILLOW_LIMIT:,} pixels, so `Image.open` would raise "
            "DecompressionBombError."
        )
        code = f"import PIL.Image\n\nPIL.Image.MAX_IMAGE_PIXELS = {pixels.max()}"
        yield Finding(
            Status.WARNED, "too-large", message, "Shrink them, or raise the limit.", code, huge
        )


def _visible(name: str) -> str:
    """Shows the difference between two names that look the same."""
    return name if name == tidy(name) else ascii(name)


def _listing(samples: Samples, scan: Scan, folders: ClassFolders) -> Iterator[Finding]:
    labelled = samples.targets[0].labelled
    roots = [
        root for split, root in folders.roots.items() if labelled[samples.splits == split].any()
    ]

    def in_class(path: str) -> bool:
        return any(path.startswith(root) and "/" in path.removeprefix(root) for root in roots)

    def is_listed(path: str) -> bool:
        return path.lower().endswith(IMAGE_FOLDER_SUFFIXES)

    rows = [r for r in np.flatnonzero(scan.readable & labelled) if not is_listed(samples.paths[r])]
    if rows:
        endings = sorted({PurePosixPath(samples.paths[row]).suffix or "none" for row in rows})
        message = (
            f"ImageFolder would silently skip {wording.count(len(rows), 'image')} with a file "
            f"extension that it does not accept: {wording.listing(endings)}."
        )
        fix = "Convert them to JPEG or PNG, or give ImageFolder your own `is_valid_file`."
        yield Finding(Status.WARNED, "dropped", message, fix, rows=rows)
    clutter = [path for path in folders.clutter if in_class(path) and is_listed(path)]
    if extra := clutter + [path for path in folders.loops if in_class(path)]:
        message = (
            f"ImageFolder would read hidden files or symlink loops as data ({len(extra):,} in "
            f"all), and then crash or repeat images: {wording.listing(extra, 2)}."
        )
        yield Finding(Status.WARNED, "clutter", message, "Delete them.", samples=extra)
    if masks := [path for path in folders.masks if in_class(path) and is_listed(path)]:
        message = (
            f"ImageFolder would train on {wording.count(len(masks), 'segmentation mask')} in the "
            f"class folders, which the audit left out: {wording.listing(masks, 2)}."
        )
        fix = "Move them out, or give ImageFolder your own `is_valid_file`."
        yield Finding(Status.WARNED, "masks", message, fix, samples=masks)
    filled = {
        root + path.removeprefix(root).partition("/")[0]
        for path in (*(samples.drawn_from or samples).paths, *clutter)
        for root in roots
        if path.startswith(root) and is_listed(path)
    }
    split_of = {root: split for split, root in folders.roots.items()}
    every = [root + name for root in roots for name in folders.subfolders[split_of[root]]]
    if empty := [folder for folder in every if folder not in filled]:
        message = (
            f"ImageFolder would treat {wording.listing(empty)} as a class, find no supported "
            "image there, and raise FileNotFoundError."
        )
        fix = "Delete the folder, or if it is a real class, pass `allow_empty=True`."
        yield Finding(Status.WARNED, "empty-folders", message, fix, samples=empty)
    classes = samples.targets[0].classes
    if all(map(str.isdecimal, classes)) and list(classes) != sorted(classes, key=int):
        message = (
            f"ImageFolder sorts class names as text ({', '.join(classes[:12])}), so a class's "
            "index is not always its number."
        )
        fix = "Turn predicted indices into names with `dataset.classes`."
        yield Finding(Status.NOTED, "order", message, fix)
