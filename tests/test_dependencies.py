"""What the libraries that we bring do to the user's environment, and the optional ones."""

import io
import os
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image

from auditor.inputs.images.decoding import decode
from fixtures import models
from hatch_build import is_provided

OURS = "opencv-python-headless"


def python(code, *arguments, **settings):
    own = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=own | settings, text=True)


@pytest.mark.parametrize(
    ("has_module", "records", "provided"),
    [
        (False, [], False),
        (True, [OURS], False),
        (True, [], True),
        (True, ["opencv-contrib-python"], True),
        (True, [OURS, "opencv-python"], True),
    ],
)
def test_another_build_of_opencv_is_left_in_place(tmp_path, has_module, records, provided):
    (tmp_path / ("cv2" if has_module else "other")).mkdir()
    for name in records:
        (record := tmp_path / f"{name.replace('-', '_')}-4.0.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 4.0\n")
    assert is_provided("cv2", OURS, tmp_path) == provided


def test_onnx_runtime_keeps_no_record_of_its_user(tmp_path):
    file = models.as_onnx(torch.nn.Flatten().eval(), tmp_path / "model.onnx")
    (home := tmp_path / "home").mkdir()
    code = "import sys; from auditor.system.onnx_runtime import session; session(sys.argv[1])"
    python(code, file, HOME=str(home), XDG_CACHE_HOME=str(home), CI="")
    assert not list(home.iterdir())


def test_umap_keeps_clusters_apart():
    code = """
import numpy as np
from auditor.evidence.images.layout import _umap
vectors = np.random.default_rng(0).normal(size=(40, 4)) + 20 * (np.arange(40) % 2)[:, None]
points = _umap(vectors, 0)
gaps = np.linalg.norm(points[:, None] - points, axis=2) + 99 * np.eye(40)
print((gaps.argmin(1) % 2 == np.arange(40) % 2).all())
"""
    assert python(code, NUMBA_DISABLE_JIT="1").strip() == "True"  # Compiling takes a minute.


def test_a_turned_heic_photo_is_read_upright():
    pixels = np.zeros((64, 128, 3), np.uint8)
    pixels[:, :64] = 200, 30, 30
    (exif := Image.Exif())[0x0112] = 6
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file := io.BytesIO(), exif=exif.tobytes())
    seen = np.asarray(decode(file.getvalue()).image).astype(int)
    assert seen.shape == (128, 64, 3)
    assert np.abs(seen[16, 32] - (200, 30, 30)).max() < 12 and seen[112, 32].max() < 12
