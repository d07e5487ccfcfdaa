"""What a probe scores when images are given the shortcut of another class."""

import io
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from auditor.cache import code_version
from auditor.compute import linear_probe
from auditor.evidence.data.leakage_cost import STRENGTH
from auditor.evidence.data.shortcuts import Shortcut, Shortcuts
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.embeddings import Embeddings, unit
from auditor.evidence.images.features import Features
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.inputs.images.decoding import encode_jpeg
from auditor.inputs.samples import Target
from auditor.progress import Progress

EACH_SIDE, LEAST = 32, 5
CORNER, BORDER = 0.15, 0.04  # Of the picture's side.
REVERSIBLE = ("corners", "border", "image size", "JPEG quality")


@dataclass(frozen=True)
class Reversal:
    target: Target
    shortcuts: Shortcuts
    scan: Scan
    groups: Groups
    embeddings: Embeddings
    features: Features
    progress: Progress

    def __call__(self, shortcut: Shortcut) -> tuple[float, float, int] | None:
        """Accuracy with the shortcut of their own side and of the other, on so many images."""
        rows, target = self.shortcuts.rows, self.target
        inside = self.shortcuts.present[:, shortcut.lift.argmax()]
        held = self.groups.folds(rows, target.labels[rows]) < 2
        own, other = (rows[held & side][:EACH_SIDE] for side in (inside, ~inside))
        size = min(len(own), len(other))
        if shortcut.is_column or shortcut.name not in REVERSIBLE or size < LEAST:
            return None
        own, other, fitter = own[:size], other[:size], partial(linear_probe.fit, strength=STRENGTH)
        train, tried = rows[~held], np.concatenate([own, other])
        model = linear_probe.fit_rows(
            self.features.vectors, train, target.labels[train], len(target.classes), fitter
        )

        def accuracy(donors: np.ndarray) -> float:
            encoder, scan, code = self.embeddings.encoder, self.scan, code_version(__name__)
            keys = [
                f"{code} {shortcut.name} {scan.keys[a]} {scan.keys[b]}"
                for a, b in zip(tried, donors, strict=True)
            ]
            vectors = encoder.encode(
                keys,
                lambda n: encoder.preprocessing(self._given(shortcut.name, tried[n], donors[n])),
                "Reversing a shortcut",
                self.progress,
            )
            found = model.decide(self.features.project(unit(vectors)), np.arange(len(tried)))
            return float(target.task.correct(found, target.labels[tried]).mean())

        # The control is edited too, so that the edit itself costs both alike.
        alike = np.concatenate([np.roll(own, 1), np.roll(other, 1)])
        return accuracy(alike), accuracy(np.concatenate([other, own])), len(tried)

    def _given(self, name: str, row: int, donor: int) -> Image.Image:
        picture, facts = self.scan.picture(row), self.scan.facts[donor]
        if name == "image size":
            return picture.resize(
                (min(facts["width"], picture.width), min(facts["height"], picture.height))
            )
        if name == "JPEG quality":
            return Image.open(io.BytesIO(encode_jpeg(picture, int(facts["jpeg_quality"]) or 100)))
        reach = CORNER if name == "corners" else BORDER
        across, down = (np.abs(np.linspace(-0.5, 0.5, side)) > 0.5 - reach for side in picture.size)
        mask = down[:, None] & across if name == "corners" else down[:, None] | across
        return Image.composite(
            self.scan.picture(donor).resize(picture.size), picture, Image.fromarray(mask)
        )


@provider
def reversal(
    target: Target,
    shortcuts: Shortcuts,
    scan: Scan,
    groups: Groups,
    embeddings: Embeddings,
    features: Features,
    progress: Progress,
) -> Reversal:
    return Reversal(target, shortcuts, scan, groups, embeddings, features, progress)
