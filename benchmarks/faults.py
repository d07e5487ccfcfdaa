"""Planted shortcuts and outliers in flowers, and silence on random splits of it."""

import random
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

import auditor
from benchmarks.common import evidence, look_option, parser, print_table


def marked(image):
    ImageDraw.Draw(image).rectangle((4, 4, 20, 20), "white")
    return image


def shortcut(flowers, change):
    """Every photo is saved again, so that its JPEG quality gives nothing away."""
    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(flowers, Path(folder, "flowers"))
        for path in root.rglob("*.jpg"):
            image = Image.open(path).convert("RGB")
            (change(image) if path.parent.name == "daisy" else image).save(path, quality=90)
        result = auditor.audit(
            root, select="data/shortcuts", embedder="mobilenetv3_small_100"
        ).checks[0]
    return " ".join([result.status, *(f"({finding.kind})" for finding in result.findings)])


def outliers(flowers, source, look):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(flowers, Path(folder, "flowers"))
        classes = sorted(path for path in root.iterdir() if path.is_dir())
        for number, path in enumerate(rng.sample(sorted(source.rglob("*.jpg")), 10)):
            shutil.copyfile(path, rng.choice(classes) / f"foreign_{number}.jpg")
        table = auditor.audit(root, select="data/outliers", look=look).samples
    flagged, foreign = table["flags"] != "", table["path"].str.contains("foreign")
    return f"{(flagged & foreign).sum()} of 10 found, and {(flagged & ~foreign).sum()} others"


def random_splits(flowers, look):
    store = evidence(flowers)
    samples, picture = store.get("samples"), store.get("copies").picture
    paths = [flowers / samples.paths[row] for row in np.unique(picture)]
    frame = pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]})
    leaks = shifts = 0
    for seed in range(20):
        splits = np.random.default_rng(seed).choice(
            ["train", "val", "test"], len(frame), p=[0.7, 0.15, 0.15]
        )
        report = auditor.audit(
            frame.assign(split=splits), select="data/split-leakage,data/split-shift", look=look
        )
        leaks += report["data/split-leakage"].status == "failed"
        shifts += report["data/split-shift"].status == "warned"
    return f"{leaks} leakage failures, {shifts} shift warnings"


def main():
    options = look_option(parser(__doc__)).parse_args()
    data, look = options.data.absolute(), options.look
    flowers = data / "flowers"
    rows = [
        ["No change", shortcut(flowers, lambda image: image)],
        ["Daisies saved at 200 x 200", shortcut(flowers, lambda image: image.resize((200, 200)))],
        ["Daisies with a 16 px corner mark", shortcut(flowers, marked)],
        *(
            [f"1% of images from {s}", outliers(flowers, data / s, look)]
            for s in ("office", "clothing", "bone-xray")
        ),
        ["20 random splits without copies", random_splits(flowers, look)],
    ]
    print_table(["Planted in flowers", "Result"], rows)


if __name__ == "__main__":
    main()
