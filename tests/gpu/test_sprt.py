"""The CUDA kernel against the CPU kernel, on a real GPU."""

import numpy as np
import pytest

from tests.sprt.helpers import ALL, assert_follows, asymmetric, designed
from workbench import sprt
from workbench.core import device
from workbench.sprt import cuda, kernel

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(
    "source", [0.3, np.arange(70, dtype=np.uint8) % 3 // 2], ids=["rate", "stream"]
)
def test_every_trial_matches_the_cpu(method, source):
    job = kernel.Job.of(asymmetric(method).rule, source, 5000, np.random.default_rng(11))
    found = cuda.DeviceJob(job, device.namespace("cuda")).run(12_345, 50_001)
    assert np.array_equal(device.to_host(found), job.run(12_345, 50_001))


def test_several_chunks_add_up_to_the_cpu_result_and_the_exact_distribution():
    test = designed("batched")
    on_gpu, on_cpu = (test.simulate(0.3, 9_000_000, device=where) for where in ("auto", "cpu"))
    assert on_gpu.device == "cuda"
    assert np.array_equal(on_gpu.pmf, on_cpu.pmf)
    assert_follows(on_gpu, test.stopping_law(0.3))


def test_an_audit_gives_the_same_bound():
    test = designed("subsampled_published")
    on_gpu, on_cpu = (sprt.audit(test, device=where) for where in ("cuda", "cpu"))
    assert on_gpu.laws[0].device == "cuda"
    assert on_gpu.loss == on_cpu.loss
