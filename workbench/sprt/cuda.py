"""Launching kernel.cu through CuPy."""

import functools
from importlib import resources
from typing import Any

import numpy as np

from workbench.sprt.kernel import Job

NAME = "run_trials"
# Fused multiply-add would round differently from the CPU kernel.
OPTIONS = ("--fmad=false",)
_BLOCK = 128


def source() -> str:
    """Return the kernel's CUDA C++."""
    return resources.files(__package__).joinpath("kernel.cu").read_text(encoding="ascii")


class DeviceJob:
    """A job copied to the GPU."""

    def __init__(self, job: Job, cupy: Any) -> None:
        self._cupy = cupy
        # RawKernel casts nothing, so every scalar carries the type that the kernel declares.
        self._arguments = (
            cupy.asarray(np.array(job.plan, dtype=np.float64)),
            np.uint32(job.key0),
            np.uint32(job.key1),
            cupy.asarray(np.ascontiguousarray(job.noise_bounds, dtype=np.float64)),
            cupy.asarray(np.ascontiguousarray(job.scores, dtype=np.int64)),
            np.int32(job.scores.size),
            cupy.asarray(np.ascontiguousarray(job.stream, dtype=np.uint8)),
            np.int32(job.stream.size),
        )

    def run(self, first: int, trials: int) -> Any:
        """Return what `Job.run` does, in an array on the GPU."""
        outcomes = self._cupy.empty(trials, dtype=np.int32)
        arguments = (*self._arguments, np.uint32(first), np.uint32(trials), outcomes)
        _kernel(self._cupy)((-(-trials // _BLOCK),), (_BLOCK,), arguments)
        return outcomes


@functools.cache
def _kernel(cupy: Any) -> Any:
    return cupy.RawKernel(source(), NAME, options=OPTIONS)
