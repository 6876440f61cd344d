"""The corners of a lab's settings, for the tests and for benchmarks/extremes.py."""

import math


def using(lab, name):
    """Return the lab with whatever choices bring this setting into use."""
    for key in lab.presets:
        if (preset := lab.configure({}, preset=key)).uses(name):
            return preset
    pending, chosen = [name], {}
    while pending:
        for other, values in lab.settings()[pending.pop()].when.items():
            chosen[other] = values[0]
            pending.append(other)
    return lab(**chosen)


def extremes(setting):
    """Return the least and the greatest value that a numeric setting allows."""
    ends = zip(setting.bounds, setting.open_bounds, (math.inf, -math.inf), strict=True)
    return [math.nextafter(bound, inward) if is_open else bound for bound, is_open, inward in ends]
