"""One lab per question: settings in, numbers out."""

from workbench.labs.lab import Lab, Preset, part, shared
from workbench.labs.registry import available, find
from workbench.labs.result import Result
from workbench.labs.summary import Summary, Value

__all__ = ["Lab", "Preset", "Result", "Summary", "Value", "available", "find", "part", "shared"]
