"""Everything that is learned from one file's bytes, in one decoding."""

import hashlib
import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from auditor.inputs import pixels

SHORT_SIDE, LONG_SIDE = 224, 448  # Of the working copy, which all later stages read.
LOSSLESS_UP_TO = 96 * 96
TINY = 8

FACTS = np.dtype(
    [
        ("width", "i4"),
        ("height", "i4"),
        ("bytes", "i8"),
        ("format", "U4"),
        ("mode", "U6"),
        ("jpeg_quality", "i2"),
        ("turned", "?"),
        ("clipped", "?"),
        ("hidden_colours", "?"),
        ("pixel_hash", "S32"),  # Empty for a JPEG that was decoded as a draft.
        ("copy_hash", "S32"),  # Of the working copy.
        ("brightness", "f4"),  # This and the next four run from 0 to 1.
        ("highlight", "f4"),
        ("shadow", "f4"),
        ("contrast", "f4"),
        ("saturation", "f4"),
        ("sharpness", "f4"),
        ("tiny", "u1", (TINY, TINY, 3)),
    ]
)


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def pixel_hash(image: Image.Image) -> str:
    return content_hash(repr(image.size).encode() + image.tobytes())


def survey(data: bytes) -> tuple[bytes, bytes]:
    """The file's facts, as one FACTS record, and its working copy. Raises `Undecodable`."""
    decoded = pixels.decode(data, SHORT_SIDE)
    small = _shrink(decoded.image)
    copy = _encode(small)
    facts = {
        "width": decoded.size[0],
        "height": decoded.size[1],
        "bytes": len(data),
        "pixel_hash": pixel_hash(decoded.image) if decoded.image.size == decoded.size else "",
        "copy_hash": content_hash(copy),
        **_looks(small),
    }
    record = tuple(facts[n] if n in facts else getattr(decoded, n) for n in FACTS.names or ())
    return np.array(record, FACTS).tobytes(), copy


def _shrink(image: Image.Image) -> np.ndarray:
    scale = min(SHORT_SIDE / min(image.size), LONG_SIDE / max(image.size))
    if scale >= 1:
        return np.asarray(image)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    if scale < 0.25:  # Spares a second full-size array.
        image = image.reduce(int(0.5 / scale))
    return cv2.resize(np.asarray(image), size, interpolation=cv2.INTER_AREA)


def _encode(small: np.ndarray) -> bytes:
    image = Image.fromarray(small)
    if image.width * image.height > LOSSLESS_UP_TO:
        return pixels.encode_jpeg(image, 92)
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()


def _looks(small: np.ndarray) -> dict[str, Any]:
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    mean, spread = (float(value.item()) for value in cv2.meanStdDev(grey))
    below = np.cumsum(cv2.calcHist([grey], [0], None, [256], [0, 256])) / grey.size
    shadow, highlight = np.searchsorted(below, (0.005, 0.995))
    coarse = cv2.resize(small, (32, 32), interpolation=cv2.INTER_AREA)
    # The strongest fine detail against the tonal range: a sharp subject on a soft ground is sharp.
    detail = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    finer = np.cumsum(cv2.calcHist([detail], [0], None, [256], [0, 256])) / grey.size
    return {
        "brightness": mean / 255,
        "highlight": highlight / 255,
        "shadow": shadow / 255,
        "contrast": spread / 255,
        "saturation": float(np.ptp(coarse, axis=2).mean()) / 255,
        "sharpness": (np.searchsorted(finer, 0.995) + 0.5) / max(highlight - shadow, 16),
        "tiny": cv2.resize(coarse, (TINY, TINY), interpolation=cv2.INTER_AREA),
    }
