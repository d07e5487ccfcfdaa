import numpy as np
import pytest
import timm
import torch

from auditor import AuditError
from auditor.compute.networks.device import Device
from auditor.compute.networks.fast_inference import FastNetwork
from auditor.inputs.models.pretrained import resolve
from fixtures.weights import edited_resnet18


def first_layer(weights):
    return weights.build(3, 96).conv1.weight


def test_a_name_a_hub_id_and_local_files_give_the_same_weights(tmp_path):
    reference = timm.create_model("resnet18", pretrained=True)
    timm.models._hub.save_for_hf(reference, tmp_path / "saved", safe_serialization=True)
    bare = edited_resnet18(tmp_path, name="weights.safetensors")
    for spec in ("resnet18", "hf-hub:timm/resnet18.a1_in1k", str(tmp_path / "saved"), bare):
        weights = resolve(spec, "--backbone")
        assert torch.equal(first_layer(weights), reference.conv1.weight)
        assert weights.preprocessing_known == (spec != bare)


def test_a_file_that_lacks_a_layer_is_refused_rather_than_left_random(tmp_path):
    with pytest.raises(AuditError, match="fit no architecture"):
        resolve(edited_resnet18(tmp_path, lambda state: state.pop("conv1.weight")), "--backbone")


def test_a_thousand_classes_get_a_new_head():
    old = timm.create_model("resnet18", pretrained=True).fc.weight
    assert not torch.allclose(resolve("resnet18", "").build(1000, 96).fc.weight, old, atol=0.05)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3_small_100"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_fast_network_has_no_batch_norm_and_the_same_features(name, precision):
    weights = resolve(name, "")
    batch = np.random.default_rng(0).normal(size=(2, 3, 64, 64)).astype(np.float32)
    expected = weights.build(0, 64).eval()(torch.from_numpy(batch)).detach()
    fast = FastNetwork(weights.build(0, 64), weights.preprocessing_at(64), Device("cpu", precision))
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in fast.model.modules())
    cosine = torch.cosine_similarity(torch.from_numpy(fast(batch)), expected)
    assert cosine.min() > (0.9999 if precision == "float32" else 0.95)
