import os
import signal
import tempfile

import pytest

# No test may reach OpenML, a model hub, or the caches of whoever runs the tests.
_cache = tempfile.TemporaryDirectory(prefix="tabsweep-tests-")
os.environ |= {
    "XDG_CACHE_HOME": _cache.name,
    "XDG_CONFIG_HOME": _cache.name,
    "TABSWEEP_OPENML_URL": "http://127.0.0.1:9/api/v1/xml",
    "HF_HUB_OFFLINE": "1",
    "HF_HOME": _cache.name,
    # Tests run side by side, and their arrays are too small to gain from threads.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
for name in ("RAY_ADDRESS", "TABPFN_TOKEN"):
    os.environ.pop(name, None)
# A shell's background job inherits an ignored Ctrl-C, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def ray_running():
    """One real local Ray for a module's runs, as when a user has called ray.init()."""
    from tabsweep.orchestrator.execution.session import ray_session

    with ray_session():
        yield
