import psutil
import pytest


@pytest.fixture(scope="session", autouse=True)
def no_network():
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "These run only where they can reach nothing: run `make test-ray`."
