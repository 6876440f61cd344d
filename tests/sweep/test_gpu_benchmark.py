"""The GPU benchmark cannot run here, so these keep it ready to."""

import math

import pytest

from benchmarks import gpu
from tests.sweep import processes

WITHOUT_THE_REST = """
import runpy, sys
for name in "param pyarrow dask distributed panel holoviews bokeh pooch matplotlib cupy".split():
    sys.modules[name] = None
runpy.run_module("benchmarks.gpu", run_name="__main__")
"""


@pytest.mark.parametrize(("measure", "prepare", "size", "least"), gpu.WORKLOADS)
def test_each_workload_runs_small_on_the_cpu(measure, prepare, size, least):
    assert math.isfinite(prepare(min(size // 50, 2_000))("cpu"))


def test_without_a_gpu_it_says_what_is_missing_and_reports_nothing():
    with processes.python("-c", WITHOUT_THE_REST) as process:
        report, complaint = process.communicate(timeout=120)
    assert (process.returncode, report) == (1, "")
    assert complaint.startswith("No GPU benchmark was run: CuPy is not installed")
