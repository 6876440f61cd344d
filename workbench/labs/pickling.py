"""Sending a lab to another process, which cannot import a notebook's cells or a loaded file."""

import functools
import io
import pickle
from typing import Any

import cloudpickle

from workbench.labs import files


def dumps(value: object) -> bytes:
    """Pickle a value, with the code of whatever another process could not import."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


def check_loads_elsewhere(packed: bytes) -> None:
    """Unpickle as another process would, raising if something is named that it cannot import."""
    _Elsewhere(io.BytesIO(packed)).load()


def _is_local(module: str) -> bool:
    return module == "__main__" or files.is_loaded_file(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also carries the two caching decorators, which cloudpickle names or refuses."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION) and _is_local(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


_CACHED_FUNCTION: Any = type(functools.cache(len))


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Elsewhere(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if _is_local(module):
            raise pickle.UnpicklingError(f"{name} cannot be sent; move it to a module of its own")
        return super().find_class(module, name)
