"""Labs from a single Python file."""

import hashlib
import importlib.machinery
import importlib.util
import sys
import traceback
from os import PathLike
from pathlib import Path
from types import ModuleType

import cloudpickle

from workbench.core import InputError
from workbench.labs import declaration
from workbench.labs.lab import Lab

_MODULE_PREFIX = "_workbench_file_"


def load(path: str | PathLike[str]) -> dict[str, type[Lab]]:
    """Run a Python file, and return the labs that it defines.

    The file can import the modules beside it. Like any program, load only one that you trust.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    dict of str to type
        Each `Lab` class that the file defines with a `key` of its own, by that key.

    Raises
    ------
    InputError
        If the file cannot be run, defines no lab, or defines one that could not be served.

    Examples
    --------
    >>> import workbench
    >>> result = workbench.run(load("my_lab.py")["gaussian"], noise=2)  # doctest: +SKIP
    """
    module = _execute(Path(path).expanduser())
    found: dict[str, type[Lab]] = {}
    for lab in vars(module).values():
        defined_here = isinstance(lab, type) and lab.__module__ == module.__name__
        if defined_here and issubclass(lab, Lab) and "key" in vars(lab):
            fault = next(declaration.faults(lab), None)
            if fault is None and found.setdefault(lab.key, lab) is not lab:
                fault = f"another lab has the key {lab.key!r}"
            if fault is not None:
                raise InputError(f"lab {lab.__name__} in {str(path)!r} cannot be used: {fault}")
    if not found:
        raise InputError(f"file {str(path)!r} defines no subclass of Lab with a `key`")
    return found


def is_loaded_file(module: str) -> bool:
    """Say whether a module's name is one that `load` made up."""
    return module.startswith(_MODULE_PREFIX)


def file_name(lab: type[Lab]) -> str | None:
    """Return the name, without its folder, of the file that `load` took a lab from."""
    if not is_loaded_file(lab.__module__):
        return None
    # A module's name travels with its classes to other processes, where the module does not.
    return bytes.fromhex(lab.__module__.rpartition("_")[2]).decode()


def _execute(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"file {str(path)!r} does not exist")
    location = path.resolve()
    # A name of its own, so that a file called lab.py or random.py hides no other module.
    folder = hashlib.sha256(bytes(location.parent)).hexdigest()[:12]
    name = f"{_MODULE_PREFIX}{folder}_{location.name.encode().hex()}"
    loader = importlib.machinery.SourceFileLoader(name, str(location))
    spec = importlib.util.spec_from_file_location(name, location, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(location.parent) not in sys.path:
        sys.path.append(str(location.parent))
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(location)]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(
            f"file {str(path)!r} failed{place}: {type(error).__name__}: {error}"
        ) from error
    # No other process can import that name, so workers and exports get the classes themselves.
    cloudpickle.register_pickle_by_value(module)
    return module
