import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter
from sklearn.datasets import load_sample_image

from auditor.evidence.deployment.corruptions import CORRUPTIONS

PHOTO = Image.fromarray(load_sample_image("flower.jpg")).resize((300, 224))
BY_NAME = {corruption.name: corruption for corruption in CORRUPTIONS}


def warped(degrees, zoom):
    matrix = cv2.getRotationMatrix2D((149.5, 111.5), degrees, zoom)
    return cv2.warpAffine(np.asarray(PHOTO), matrix, PHOTO.size, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(
    ("name", "level", "expected"),
    [
        ("blur", 0.02, PHOTO.filter(ImageFilter.GaussianBlur(0.02 * 224))),
        ("low light", 0.4, ImageEnhance.Brightness(PHOTO).enhance(0.4)),
        ("colour cast", 0.25, (np.asarray(PHOTO) * [1.25, 1, 0.75]).clip(0, 255)),
        ("rotation", 25, warped(25, 1)),
        ("zooming out", 0.6, warped(0, 0.6)),
    ],
)
def test_a_corruption_is_what_pillow_or_opencv_makes(name, level, expected):
    found = np.asarray(BY_NAME[name].apply(PHOTO, level, "cpu"), float)
    assert np.abs(found - np.asarray(expected)).mean() < 1


@pytest.mark.parametrize("size", [(1, 1), (448, 224), (224, 448)])
def test_noise_has_its_strength_and_any_working_copy_keeps_its_size(size):
    grey = Image.new("RGB", size, "grey")
    assert {one.apply(grey, one.levels[2], "cpu").size for one in CORRUPTIONS} == {size}
    if size != (1, 1):
        assert np.std(BY_NAME["noise"].apply(grey, 20, "cpu")) == pytest.approx(20, abs=0.2)
