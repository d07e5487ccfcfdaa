"""Whose weights a model has, and what they expect."""

import json

import pytest
import torch
from torchvision import models
from transformers import ViTConfig, ViTModel

from auditor.recording.provenance import recognise, shows_training


def test_torchvisions_weights_bring_their_own_preprocessing():
    fetched = models.ViT_B_16_Weights.IMAGENET1K_SWAG_E2E_V1
    name, expected = recognise(models.squeezenet1_1(), fetched)
    assert "SWAG_E2E" in name
    assert (expected.size, expected.crop, expected.interpolation) == (384, 1.0, "bicubic")


@pytest.mark.parametrize(("normalizes", "mean"), [(True, (0.5,) * 3), (False, (0.0,) * 3)])
def test_a_transformers_model_brings_that_of_its_processor(tmp_path, normalizes, mean):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    model = ViTModel(ViTConfig(**sizes, name_or_path=str(tmp_path)))
    stated = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "size": {"height": 96, "width": 96}}
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps(stated | {"do_normalize": normalizes})
    )
    expected = recognise(model)[1]
    assert (expected.mean, expected.size) == (mean, 96)


def test_one_small_random_layer_never_passes_for_trained():
    layers = torch.rand(300, 8, 3, 3, 3, generator=torch.Generator().manual_seed(0)) - 0.5
    assert not any(shows_training([layer]) for layer in layers)
