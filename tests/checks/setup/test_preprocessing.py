import numpy as np
import pytest
from PIL import Image, ImageOps
from torchvision import transforms as T

from fixtures.audits import kinds, run_check

CHECK = "setup/preprocessing"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CROP, NORMALIZE = [T.Resize(256), T.CenterCrop(224)], [T.ToTensor(), T.Normalize(MEAN, STD)]
AUGMENT = [T.RandomResizedCrop(224), T.ColorJitter(0.4, 0.4, 0.4, 0.1), T.RandomRotation(20)]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([*CROP, *NORMALIZE], {}),
        ([*AUGMENT, T.TrivialAugmentWide(), *NORMALIZE, T.RandomErasing()], {}),
        ([*CROP, T.Grayscale(3), *NORMALIZE], {}),
        ([*CROP, T.ToTensor()], {"normalization": "warned"}),
        ([*CROP, T.ToTensor(), T.Normalize(0.5, 0.5)], {"normalization": "warned"}),
        ([*CROP, T.PILToTensor()], {"range": "failed"}),
        ([*CROP, T.ToTensor(), lambda x: x / 255], {"range": "failed"}),
        ([*CROP, T.ToTensor(), lambda x: x.flip(0), NORMALIZE[1]], {"channel-order": "warned"}),
        ([*CROP, *NORMALIZE, lambda x: x.flip(0)], {"channel-order": "warned"}),
        ([lambda image: ImageOps.pad(image, (224, 224)), *NORMALIZE], {"padded": "warned"}),
        ([T.Resize((128, 128)), *NORMALIZE], {"size": "noted"}),
    ],
)
def test_a_transform_is_judged_by_what_it_does(healthy, steps, expected):
    assert kinds(run_check(CHECK, healthy, transform=T.Compose(steps))) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"mean": MEAN, "std": STD, "size": 224}, {}),
        ({"mean": "123.675,116.28,103.53", "std": "58.395,57.12,57.375"}, {}),
        ({"mean": 0.5, "std": 0.5}, {"normalization": "warned"}),
        ({"size": 160}, {"size": "noted"}),
    ],
)
def test_stated_values_are_compared_with_the_weights(healthy, options, expected):
    assert kinds(run_check(CHECK, healthy, **options)) == expected


def test_the_fix_follows_the_weights_and_its_code_passes(healthy):
    options = {"backbone": "vit_tiny_patch16_224"}
    (finding,) = run_check(CHECK, healthy, mean=MEAN, std=STD, **options).findings
    exec(finding.code, pasted := {})
    assert run_check(CHECK, healthy, transform=pasted["transform"], **options).status == "passed"


def test_the_fix_of_a_training_transform_keeps_its_augmentation(healthy):
    (finding,) = run_check(CHECK, healthy, transform=T.Compose([*AUGMENT, T.ToTensor()])).findings
    exec(finding.code, pasted := {})
    fixed = T.Compose([*AUGMENT, *pasted["last_steps"]])
    assert run_check(CHECK, healthy, transform=fixed).status == "passed"


def test_a_transform_is_found_by_module_and_name(healthy, tmp_path, monkeypatch):
    source = "from torchvision import transforms as T\ndef make():\n    return T.ToTensor()\n"
    (tmp_path / "my_transforms.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    result = run_check(CHECK, healthy, transform="my_transforms:make")
    assert "uses no normalization" in result.findings[0].message


def test_channel_statistics_are_those_of_the_pixels(tmp_path):
    for name, level in (("a", 51), ("b", 153)):
        (tmp_path / name).mkdir()
        Image.new("RGB", (40, 40), (level,) * 3).save(tmp_path / name / "0.png")
    metrics = run_check(CHECK, tmp_path, mean=MEAN, std=STD).metrics
    assert [metrics[f"mean_{c}"] for c in "rgb"] == pytest.approx((0.4 - np.array(MEAN)) / STD)
    assert [metrics[f"std_{c}"] for c in "rgb"] == pytest.approx(0.2 / np.array(STD))


@pytest.mark.parametrize(
    ("augmentation", "mean", "status"),
    [
        (T.ColorJitter(brightness=(0.5, 0.9)), (0.485, 0.456, 0.406), "passed"),
        (T.ColorJitter(0.4, 0.4, 0.4, 0.1), (0.485, 0.456, 0.406), "passed"),
        (T.RandomHorizontalFlip(), (0.406, 0.456, 0.485), "warned"),
    ],
)
def test_a_random_transform_is_judged_as_exactly_as_it_can_be(augmentation, mean, status, healthy):
    steps = [T.Resize((224, 224)), augmentation, T.ToTensor()]
    transform = T.Compose([*steps, T.Normalize(mean, (0.229, 0.224, 0.225))])
    assert run_check("setup/preprocessing", healthy, transform=transform).status == status
