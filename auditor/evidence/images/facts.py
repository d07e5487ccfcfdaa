"""Everything that is learned from one file's bytes, in one decoding."""

import hashlib
import io
from functools import partial
from typing import Any

import cv2
import numpy as np
from PIL import Image

from auditor.inputs.files import content_hash
from auditor.inputs.images import decoding
from auditor.inputs.images.bit_depth import Ranges

SHORT_SIDE, LONG_SIDE = 224, 448  # Of the working copy, which all later stages read.
LOSSLESS_UP_TO = 96 * 96
TINY, SKETCH = 8, 32  # Sides of the squares that colour and likeness are first judged from.

FACTS = np.dtype(
    [
        ("width", "i4"),
        ("height", "i4"),
        ("bytes", "i8"),
        ("format", "U4"),
        ("mode", "U6"),
        ("jpeg_quality", "i2"),
        ("has_pages", "?"),
        ("extent", "f8", 2),  # Of deep pixels.
        ("taken", "f8"),
        ("camera", "u4"),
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


def pixel_hash(image: Image.Image | np.ndarray) -> str:
    values = np.asarray(image)
    digest = hashlib.sha256(repr(values.shape).encode())
    digest.update(values.data)
    return digest.hexdigest()[:32]


def survey(data: bytes, ranges: Ranges, most_bytes: int = 0) -> tuple[bytes, bytes]:
    """One FACTS record, and the sketch followed by the working copy. Raises `Undecodable`."""
    return decoding.with_decoded(partial(_survey, data), data, SHORT_SIDE, ranges, most_bytes)


def _identity(data: bytes, decoded: decoding.Decoded, values: np.ndarray) -> str:
    """Equal only for files that hold the same, whatever an 8-bit first page shows of them."""
    if decoded.has_pages or (decoded.is_deep and decoded.deep_pixels is None):
        return content_hash(data)
    if decoded.deep_pixels is not None:
        return pixel_hash(decoded.deep_pixels.astype(np.float64))
    return pixel_hash(values) if decoded.image.size == decoded.size else ""


def _survey(data: bytes, decoded: decoding.Decoded) -> tuple[bytes, bytes]:
    values = np.asarray(decoded.image)
    small = _shrink(values)
    copy, coarse = _encode(small), cv2.resize(small, (SKETCH, SKETCH), interpolation=cv2.INTER_AREA)
    facts = {
        "width": decoded.size[0],
        "height": decoded.size[1],
        "bytes": len(data),
        "pixel_hash": _identity(data, decoded, values),
        "copy_hash": content_hash(copy),
        **_looks(small, coarse),
    }
    record = tuple(facts[n] if n in facts else getattr(decoded, n) for n in FACTS.names or ())
    sketch = cv2.cvtColor(coarse, cv2.COLOR_RGB2GRAY)
    return np.array(record, FACTS).tobytes(), sketch.tobytes() + copy


def _shrink(values: np.ndarray) -> np.ndarray:
    height, width = values.shape[:2]
    scale = min(SHORT_SIDE / min(height, width), LONG_SIDE / max(height, width))
    if scale >= 1:
        return values
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def _encode(small: np.ndarray) -> bytes:
    image = Image.fromarray(small)
    if image.width * image.height > LOSSLESS_UP_TO:
        return decoding.encode_jpeg(image, 92)
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()


def _looks(small: np.ndarray, coarse: np.ndarray) -> dict[str, Any]:
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    mean, spread = (float(value.item()) for value in cv2.meanStdDev(grey))
    below = np.cumsum(cv2.calcHist([grey], [0], None, [256], [0, 256])) / grey.size
    shadow, highlight = np.searchsorted(below, (0.005, 0.995))
    # The strongest fine detail against the tonal range: a sharp subject on a soft ground is sharp.
    detail = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    finer = np.cumsum(cv2.calcHist([detail], [0], None, [256], [0, 256])) / grey.size
    return {
        "brightness": mean / 255,
        "highlight": highlight / 255,
        "shadow": shadow / 255,
        "contrast": spread / 255,
        "saturation": float(np.ptp(coarse.transpose(2, 0, 1).copy(), axis=0).mean()) / 255,
        "sharpness": (np.searchsorted(finer, 0.995) + 0.5) / max(highlight - shadow, 16),
        "tiny": cv2.resize(coarse, (TINY, TINY), interpolation=cv2.INTER_AREA),
    }
