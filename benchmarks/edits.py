"""The ways in which a picture gets copied."""

import random

from PIL import Image, ImageEnhance, ImageOps


def colour_shift(image, rng):
    channels = [band.point(lambda v, g=rng.uniform(0.75, 1.25): v * g) for band in image.split()]  # noqa: B008
    return ImageEnhance.Color(Image.merge("RGB", channels)).enhance(rng.uniform(0.6, 1.4))


def crop(image, rng):
    """80% of each side, anywhere."""
    left, top = (rng.uniform(0, 0.2) * side for side in image.size)
    return image.crop((left, top, left + 0.8 * image.width, top + 0.8 * image.height))


EDITS = {
    "resize": lambda image, rng: ImageOps.scale(image, 0.5),
    "JPEG quality 30": lambda image, rng: image,
    "colour shift": colour_shift,
    "flip": lambda image, rng: rng.choice([ImageOps.mirror, ImageOps.flip])(image),
    "quarter turn": lambda image, rng: image.rotate(rng.choice([90, 270]), expand=True),
    "80% crop": crop,
    "10° turn": lambda image, rng: image.rotate(rng.choice([10, -10]), Image.Resampling.BILINEAR),
}


def plant(root, per_edit, seed=0):
    """Add copies beside distinct originals, and return (edit, original, copy) as relative paths."""
    rng = random.Random(seed)
    originals = rng.sample(sorted(root.rglob("*.jpg")), per_edit * len(EDITS))
    planted = []
    for number, original in enumerate(originals):
        name = list(EDITS)[number % len(EDITS)]
        copy = original.with_name(f"copy_{number}.jpg")
        edited = EDITS[name](Image.open(original).convert("RGB"), rng)
        edited.save(copy, quality=30 if "JPEG" in name else 90)
        planted.append((name, *(path.relative_to(root).as_posix() for path in (original, copy))))
    return planted
