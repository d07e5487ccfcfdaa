"""The sets of photos that the speed benchmarks run on, as class folders."""

import random
import shutil

from PIL import Image, ImageOps

from auditor.config import Config
from auditor.inputs.readers import read_dataset

SOURCES = {
    "flowers": {},
    "office/amazon": {},
    "office/webcam": {},
    "clothing": {"label_column": "label"},
    "bone-xray": {},
}


def merged(data, folder):
    """Every labelled photo of the sources, without their splits."""
    if folder.exists():
        return folder
    for name, options in SOURCES.items():
        samples = read_dataset(data / name, Config.load(options))
        target = samples.targets[0]
        for row, path in enumerate(samples.paths):
            source = data / name / path
            if target.labelled[row] and source.exists():
                home = folder / f"{name.partition('/')[0]}-{target.text(row)}"
                home.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, home / f"{name.rpartition('/')[2]}-{row}{source.suffix}")
    return folder


def mosaics(photos, folder, count, seed=0):
    """Any number of new pictures, each of four photos of one class. Returns their paths."""
    rng, files, made = random.Random(seed), sorted(photos.glob("*/*")), []
    classes = {home: sorted(home.iterdir()) for home in photos.iterdir()}
    tiles = {}
    for number in range(count):
        home, mosaic = rng.choice(files).parent, Image.new("RGB", (400, 300))
        for corner in ((0, 0), (200, 0), (0, 150), (200, 150)):
            if (file := rng.choice(classes[home])) not in tiles:
                tiles[file] = ImageOps.fit(Image.open(file).convert("RGB"), (200, 150))
            mosaic.paste(tiles[file], corner)
        made.append(folder / home.name / f"mosaic-{number}.jpg")
        made[-1].parent.mkdir(parents=True, exist_ok=True)
        mosaic.save(made[-1], quality=88)
    return made


def resized(photos, folder, count, size):
    """The same few photos at any size."""
    for file in random.Random(0).sample(sorted(photos.glob("flowers-*/*")), count):
        (home := folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(file).convert("RGB").resize(size).save(home / file.name, quality=92)
    return folder


def drawn(source, folder, count):
    """A random part of a dataset, in its own layout."""
    for file in random.Random(0).sample(sorted(source.rglob("*.*")), count):
        (copy := folder / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder
