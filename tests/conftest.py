import os

import pytest

from fixtures import datasets

collect_ignore = ["cluster"]  # `make test-ray` runs these, cut off from the network.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # As the command does, before torch loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Exporters import ONNX Runtime too.


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """One cache for all tests, so each picture is embedded once, and the user's is left alone."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("AUDITOR_CACHE_DIR"):
            base = tmp_path_factory.getbasetemp()
            shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base
            patch.setenv("AUDITOR_CACHE_DIR", str(shared / "cache"))
        yield


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    """A dataset without faults, for reading only. Plant faults in a `datasets.healthy(...)`."""
    root = datasets.healthy(tmp_path_factory.mktemp("data") / "healthy")

    def state():
        return {path: path.stat().st_mtime_ns for path in root.rglob("*")}

    before = state()
    yield root
    assert state() == before, "A test changed the shared healthy dataset."


@pytest.fixture
def data(tmp_path):
    """A healthy dataset of this test's own, to plant faults in."""
    return datasets.healthy(tmp_path / "data")
