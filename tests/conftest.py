import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Idle BLAS and OpenMP threads spin by default, on the cores that the other test processes need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
# Compiling makes millions of objects, which the collector would otherwise keep walking.
gc.set_threshold(50_000, 20, 100)


def pytest_collection_finish():
    """The modules and the tests live to the end, so the collector need never visit them."""
    gc.freeze()


@pytest.fixture
def ctrl_c():
    """Let SIGINT raise KeyboardInterrupt. A shell ignores it in the jobs that it backgrounds."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets; tests that ask for it skip when it is absent."""
    folder = os.environ.get("RISKBOUND_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set RISKBOUND_DATA to their folder")
    return Path(folder)
