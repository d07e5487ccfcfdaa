import argparse
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision

from auditor import AuditError
from auditor.inputs.models.checkpoints import read_checkpoint
from auditor.inputs.models.trained_model import _outputs, build_trained

SMALL = "mobilenetv3_small_050"
STATE = timm.create_model(SMALL, num_classes=3).state_dict()


def prefixed(prefix):
    return {prefix + key: value for key, value in STATE.items()}


def loaded(tmp_path, saved, architecture=SMALL):
    torch.save(saved, tmp_path / "best.pt")
    return build_trained(None, architecture, read_checkpoint(tmp_path / "best.pt"))


def equal(model, state):
    return all(torch.equal(value, state[key]) for key, value in model.state_dict().items())


@pytest.mark.parametrize(
    "saved",
    [
        STATE,
        prefixed("module._orig_mod."),
        prefixed("_orig_mod.module."),
        {"state_dict": STATE, "args": argparse.Namespace(out=Path("runs")), "acc": np.float64(1)},
        {"state_dict": {**prefixed("model."), "criterion.weight": torch.ones(3)}, "epoch": 3},
        {"model": {k.replace("classifier.", "classifier.1."): v for k, v in STATE.items()}},
    ],
)
def test_the_ways_that_checkpoints_are_saved(tmp_path, saved):
    assert equal(loaded(tmp_path, saved), STATE)


@pytest.mark.parametrize("name", ["levit_128s", "vgg11", "seresnet18", "nasnetalarge", SMALL])
@pytest.mark.parametrize("classes", [3, 1000])
def test_the_head_is_found_in_any_order_of_keys(name, classes):
    with torch.device("meta"):
        state = timm.create_model(name, num_classes=classes).state_dict()
    assert _outputs(state) == _outputs(dict(sorted(state.items()))) == classes


def test_safetensors_and_torchvision(tmp_path):
    state = torchvision.models.efficientnet_b0(num_classes=3).state_dict()
    safetensors.torch.save_file(state, file := tmp_path / "model.safetensors")
    assert equal(build_trained(None, "efficientnet_b0", read_checkpoint(file)), state)


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


def test_a_pickle_is_refused_and_never_run(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    for saved in (torch.nn.Linear(1, 1), {"state_dict": STATE, "x": Trap(tmp_path / "ran")}):
        with pytest.raises(AuditError, match=r"pickled objects.*torch.save\(model.state_dict"):
            loaded(tmp_path, saved)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ({k: v for k, v in STATE.items() if k != "conv_stem.weight"}, "missing: conv_stem.weight"),
        ({**STATE, "neck.weight": torch.ones(2)}, "unexpected: neck.weight"),
        ({**STATE, "bn1.bias": torch.ones(2)}, r"bn1.bias is \(2,\)"),
        ({"epoch": 3}, "no state dict"),
    ],
)
def test_what_does_not_fit_is_named(tmp_path, saved, expected):
    with pytest.raises(AuditError, match=expected):
        loaded(tmp_path, saved)
