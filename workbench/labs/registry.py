"""The labs by name. Links and sweep specs store these names, so they never change."""

import importlib

from workbench.core import checks
from workbench.labs.lab import Lab

TOPICS = {
    "spr": ("spr",),
    "sprt": ("sprt", "sprt-audit"),
    "pufferfish": ("pufferfish",),
    "ndis": ("ndis", "ndis-projection", "ndis-lifting", "ndis-audit"),
    "training": ("training", "training-account"),
}


def module_name(lab: str) -> str:
    """Return the name that a lab's module has in both `labs` and `views`."""
    return lab.replace("-", "_")


def available() -> list[str]:
    """Return the names of the labs, in teaching order."""
    return [lab for labs in TOPICS.values() for lab in labs]


def find(name: str) -> type[Lab]:
    """Return a lab's class, importing only that lab."""
    checks.one_of("lab", name, available())
    module = importlib.import_module(f"workbench.labs.{module_name(name)}")
    return next(
        member
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, Lab) and vars(member).get("key") == name
    )
