import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from auditor.inputs.pixels import Undecodable, decode, strict_pillow
from fixtures.tables import tiny

RAMP = np.tile(np.linspace(0, 1, 64), (8, 1))


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "values",
    [
        (RAMP * 65535).astype(np.uint16),
        (RAMP * 4095).astype(np.uint16),
        RAMP.astype(np.float32),
        (RAMP * 3000 - 1000).astype(np.float32),
    ],
)
def test_deep_pixels_are_scaled_not_clipped(values):
    decoded = decode(saved(Image.fromarray(values), "TIFF"))
    assert np.asarray(decoded.image)[..., 0] == pytest.approx(RAMP * 255, abs=1)
    assert decoded.clipped


def test_a_draft_keeps_the_true_size_and_the_quality():
    decoded = decode(saved(Image.new("RGB", (2000, 1500)), "JPEG", quality=60), 224)
    assert (decoded.size, decoded.image.size, decoded.jpeg_quality) == (
        (2000, 1500),
        (500, 375),
        60,
    )


def test_a_format_outside_the_allow_list_is_refused():
    with pytest.raises(Undecodable, match="supported format"):
        decode(saved(Image.new("RGB", (8, 8)), "EPS"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = tiny()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    with strict_pillow(), pytest.raises(Undecodable, match="limit"):
        decode(huge)
