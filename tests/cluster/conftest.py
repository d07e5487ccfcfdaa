import psutil
import pytest

from auditor.compute import ray_engine
from fixtures import datasets


@pytest.fixture(scope="session", autouse=True)
def no_network():
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "These run only where they can reach nothing: run `make test-ray`."


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(ray_engine, "SHARD", 16)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    data = datasets.healthy(tmp_path_factory.mktemp("data"), {"train": 70, "test": 20})
    datasets.leak(data, edit="flipped")
    datasets.duplicate(data)
    datasets.mislabel(data, 6)
    datasets.truncate(data, folder=f"train/{datasets.CLASSES[2]}")
    return data
