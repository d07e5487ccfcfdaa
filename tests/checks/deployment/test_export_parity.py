import copy

import pytest
import torch
from torchvision import transforms as T

import auditor
from fixtures import models
from fixtures.audits import kinds, run_check

CHECK = "deployment/export-parity"


@pytest.fixture(scope="module")
def exported(healthy, tmp_path_factory):
    return models.as_onnx(models.fine_tuned(healthy), tmp_path_factory.mktemp("onnx") / "m.onnx")


def parity(data, export, **options):
    return run_check(
        CHECK,
        data,
        model=models.fine_tuned(data),
        transform=models.transform(),
        export=export,
        **options,
    )


def test_a_true_export_agrees(healthy, exported):
    result = parity(healthy, exported, export_transform=models.transform())
    assert (result.status, result.metrics["agreement"]) == ("passed", 1)
    assert result.metrics["largest_gap"] < 1e-3


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [
        (T.Lambda(lambda image: image), T.Lambda(lambda x: x.flip(0)), "BGR"),
        (T.Compose([T.Resize(96), T.CenterCrop(64)]), T.Lambda(lambda x: x), "resizes or crops"),
        (T.Lambda(lambda image: image), T.Lambda(lambda x: 60 * x), "std"),
        (T.Lambda(lambda image: image), T.Resize(32), "it takes 64 x 64 px"),
    ],
)
def test_a_slip_in_the_serving_transform_is_named(healthy, exported, first, last, cause):
    result = parity(
        healthy, exported, export_transform=T.Compose([first, models.transform(), last])
    )
    assert result.status in ("failed", "warned") and cause in result.findings[0].message


def test_coarse_weights_fail_and_show_where(healthy, tmp_path):
    coarse = copy.deepcopy(models.fine_tuned(healthy))
    for weight in (one for one in coarse.parameters() if one.ndim > 1):
        step = weight.abs().max() / 2
        weight.data = torch.round(weight / step) * step
    result = parity(healthy, models.as_program(coarse, tmp_path / "m.pt2"))
    assert kinds(result) == {"differs": "failed"}
    assert "weights or operations" in result.findings[0].message
    assert result.findings[0].samples and result.findings[0].exhibits[0].strips


def test_an_export_without_its_model_is_refused(healthy, exported):
    with pytest.raises(auditor.AuditError, match="--checkpoint"):
        auditor.audit(healthy, export=exported)
