import importlib.util
import os

import pytest
from hypothesis import HealthCheck, settings

from workbench.core.device import cuda_problem

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# Tests run side by side; BLAS threads in child processes would only fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


if importlib.util.find_spec("playwright") is None and not os.environ.get("CI"):
    collect_ignore = ["browser"]  # conda-forge's environment has no Playwright


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (missing := cuda_problem()):
        pytest.skip(f"needs a GPU: {missing}")
