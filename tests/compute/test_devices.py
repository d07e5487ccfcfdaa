"""The fast networks, and as much of the GPU's logic as a CPU can show."""

import numpy as np
import pytest
import torch

import auditor
from auditor.commands.demo.pictures import KINDS, draw
from auditor.compute import linear_probe, products
from auditor.compute.networks import device
from auditor.compute.networks.device import Device, choose
from auditor.compute.networks.fast_inference import FastNetwork
from auditor.config import DEFAULT_EMBEDDER
from auditor.errors import AuditError
from auditor.evidence.images import encoder
from auditor.evidence.images.embeddings import unit
from auditor.evidence.images.encoder import Encoder
from auditor.inputs.models.preprocessing import TORCHVISION
from auditor.inputs.models.pretrained import resolve
from benchmarks.common import evidence


@pytest.mark.parametrize(
    ("name", "precision", "least"),
    [
        (DEFAULT_EMBEDDER, "bfloat16", 0.99),
        (DEFAULT_EMBEDDER, "float16", 0.999),
        (DEFAULT_EMBEDDER, "int8", 0.97),
        ("resnet18", "float32", 0.9999),
        ("resnet18", "bfloat16", 0.99),
    ],
)
def test_a_fast_network_gives_timms_features_whatever_the_batch(name, precision, least):
    weights = resolve(name, "")
    preprocessing = weights.preprocessing_at(112)
    squares = np.stack([preprocessing.fit(draw(kind, 0)) for kind in KINDS[:3]])
    batch = preprocessing.normalize(squares)
    with torch.no_grad():
        expected = unit(weights.build(0, 112).eval()(torch.from_numpy(batch)).numpy())
    if precision == "int8":
        network = Encoder(weights, preprocessing, Device("cpu", "float32"), None).network
        assert np.allclose(network(batch[:1]), network(batch)[:1], atol=1e-4)
    else:
        network = FastNetwork(weights.build(0, 112), preprocessing, Device("cpu", precision))
    for inputs in (batch, squares):
        assert (unit(network(inputs)) * expected).sum(1).min() > least


class Cramped(torch.nn.Module):
    def __init__(self, room, error):
        super().__init__()
        self.room, self.error, self.tried = room, error, []

    def forward(self, images):
        self.tried.append(len(images))
        if len(images) > self.room:
            raise self.error
        return images.flatten(1)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError, RuntimeError("MPS backend out of memory")]
)
def test_a_batch_that_does_not_fit_is_halved_and_stays_so(error):
    batch, model = np.arange(16, dtype=np.float32).reshape(16, 1, 1, 1), Cramped(5, error)
    network = FastNetwork(model, TORCHVISION, Device("cpu", "float32"))
    for _ in range(2):
        assert network(batch).ravel().tolist() == list(range(16))
    assert model.tried == [16, 8, *[4] * 8]
    model.room = 0
    with pytest.raises(AuditError, match="Not even one image fits"):
        network(batch)


@pytest.mark.parametrize(("native", "precision"), [(True, "bfloat16"), (False, "float16")])
def test_a_gpu_is_chosen_and_runs_in_half_precision(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    monkeypatch.setattr(device, "_fault_of", lambda name: "")
    assert choose("auto") == Device("cuda", precision)
    assert choose("cuda:1").name == "cuda:1"
    with pytest.raises(AuditError, match="no device 'cuda:2'"):
        choose("cuda:2")


def test_a_model_that_does_not_fit_is_a_clear_error(healthy, monkeypatch):
    def no_room(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch.nn.Module, "to", no_room)
    with pytest.raises(AuditError, match="out of memory"):
        auditor.audit(healthy, select="data/outliers", embedder="resnet18", no_cache=True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that does not work")
def test_a_gpu_that_does_not_work_is_passed_over_with_a_line(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    said = []
    assert choose("auto", said.append).is_cpu
    assert said[0].startswith("Using the CPU, since cuda does not work here (")
    with pytest.raises(AuditError, match="cuda does not work"):
        choose("cuda")


def test_worker_processes_decode_as_threads_do(healthy, monkeypatch, tmp_path):
    def vectors(cache):
        return evidence(healthy, embedder="resnet18", cache_dir=cache).get("embeddings").vectors

    by_threads = vectors(tmp_path / "a")
    monkeypatch.setattr(encoder, "LEAST_SENT", 1)
    assert np.array_equal(vectors(tmp_path / "b"), by_threads)


def test_a_probe_is_the_same_with_its_products_in_torch(monkeypatch):
    features = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    labels = features[:, :3].argmax(1)
    expected = linear_probe.fit(features, labels, 3)(features)
    monkeypatch.setattr(products, "LEAST_CELLS", 0)
    with products.multiplying_on("cpu"):
        assert np.allclose(linear_probe.fit(features, labels, 3)(features), expected, atol=0.01)
