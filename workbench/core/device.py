"""The choice between the CPU and a CUDA GPU."""

import functools
import importlib
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from workbench.core import checks
from workbench.core.errors import InputError

DEVICES = ("auto", "cpu", "cuda")


def resolve(device: str) -> Literal["cpu", "cuda"]:
    """Return the device that will run: "auto" falls back to the CPU, "cuda" does not."""
    if checks.one_of("device", device, DEVICES) == "cpu":
        return "cpu"
    if (missing := cuda_problem()) is None:
        return "cuda"
    if device == "cuda":
        raise InputError(f"device 'cuda' cannot be used: {missing}. Use 'cpu' or 'auto'.")
    return "cpu"


@functools.cache
def cuda_problem() -> str | None:
    """Return what keeps CUDA from working here, or None if it works."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        return "CuPy is not installed (it comes with the 'gpu' extra)"
    try:
        if not cupy.cuda.is_available():
            return "CuPy is installed but finds no CUDA driver or GPU"
        cupy.arange(2).sum().item()  # needs the runtime compiler as well as the driver
    except Exception as error:
        return f"CuPy is installed but cannot run a kernel ({error})"
    return None


def namespace(device: str) -> Any:
    """Return the array library of the device that will run: NumPy or CuPy."""
    return importlib.import_module("cupy") if resolve(device) == "cuda" else np


def name_of(xp: Any) -> Literal["cpu", "cuda"]:
    """Return the device on which an array library keeps its arrays."""
    return "cuda" if xp.__name__ == "cupy" else "cpu"


def to_host(array: Any) -> NDArray[Any]:
    """Copy an array from any namespace into NumPy. CuPy refuses to do so implicitly."""
    if isinstance(array, np.ndarray | np.generic):
        return np.asarray(array)
    return np.asarray(array.get()) if hasattr(array, "get") else np.from_dlpack(array)
