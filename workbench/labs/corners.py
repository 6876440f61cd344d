"""The corners of a lab's settings, where its checks and benchmarks try it."""

import math
from typing import Any

from workbench.labs.lab import Lab
from workbench.labs.setting_types import Choice, Flag, Number, Setting


def starting_points(lab: type[Lab]) -> dict[str, Lab]:
    """Return the lab at its defaults and at each preset that differs, under a name for messages."""
    found = {"the defaults": lab()}
    for key in lab.presets:
        if (preset := lab.configure({}, preset=key)).in_use() != lab().in_use():
            found[f"the preset {key!r}"] = preset
    return found


def corners(lab: type[Lab], *, numbers: bool = True) -> dict[str, Lab]:
    """Return the lab with one setting at a time at one of its `extremes`."""
    return {
        f"{name}={value!r}": using(lab, name).replace(**{name: value})
        for name, setting in lab.settings().items()
        if numbers or not isinstance(setting, Number)
        for value in extremes(setting)
    }


def using(lab: type[Lab], name: str) -> Lab:
    """Return the lab with whatever choices bring this setting into use."""
    for start in starting_points(lab).values():
        if start.uses(name):
            return start
    pending, chosen = [name], {}
    while pending:
        for other, values in lab.settings()[pending.pop()].when.items():
            chosen[other] = values[0]
            pending.append(other)
    return lab(**chosen)


def extremes(setting: Setting) -> list[Any]:
    """Return a number's least and greatest values, or every value of a choice or a switch."""
    if isinstance(setting, Choice):
        return list(setting.options)
    if isinstance(setting, Flag):
        return [False, True]
    if not isinstance(setting, Number):
        return []
    ends = zip(setting.bounds, setting.open_bounds, (math.inf, -math.inf), strict=True)
    return [
        math.nextafter(bound, inward) if is_open or math.isinf(bound) else bound
        for bound, is_open, inward in ends
    ] + [None] * (setting.blank is not None)
