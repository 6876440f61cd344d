"""The kinds of setting that a lab declares. Controls, links and flags are generated from them.

Every kind takes `label` and `help`, and optionally:

- `group`, the heading it stands under, and `advanced`, which folds it away;
- `when`, such as `{"method": ("exact", "relaxed")}`: it is in use only while each named setting
  is itself in use and has one of those values.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Required, TypedDict, Unpack

import param

from workbench.core import InputError, checks
from workbench.core.device import DEVICES
from workbench.core.errors import shown
from workbench.datasets import UserFile

When = Mapping[str, tuple[object, ...]]
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class _Common(TypedDict, total=False):
    label: Required[str]
    help: Required[str]
    group: str
    advanced: bool
    when: When


@dataclass(frozen=True, kw_only=True)
class Setting:
    """How one setting is described, checked, and read from text."""

    default: Any
    label: str
    help: str
    group: str = ""
    advanced: bool = False
    when: When = field(default_factory=dict)

    def check(self, name: str, value: object) -> Any:
        """Return the clean value, or raise `InputError`."""
        raise NotImplementedError

    def parse(self, name: str, text: str) -> Any:
        """Return the value that a link, a flag or a text box spells."""
        return self.check(name, text)

    def spell(self, value: Any) -> str:
        """Return the text that `parse` reads back as exactly this value."""
        return str(value)


@dataclass(frozen=True, kw_only=True)
class Number(Setting):
    """A real or whole number; `None` too if `blank` says what that means."""

    bounds: tuple[float, float]
    open_bounds: tuple[bool, bool]
    whole: bool
    slider: tuple[float, float] | None
    log: bool
    blank: str | None

    def check(self, name: str, value: object) -> float | None:
        if value is None and self.blank is not None:
            return None
        low, high = self.bounds
        if self.whole:
            return checks.integer(name, value, at_least=int(low), at_most=int(high))
        above, below = self.open_bounds
        return checks.number(
            name,
            value,
            at_least=None if above else low,
            above=low if above else None,
            at_most=None if below else high,
            below=high if below else None,
        )

    def parse(self, name: str, text: str) -> float | None:
        if self.blank is not None and text.strip().lower() in ("", "none"):
            return None
        for convert in (int, float):
            try:
                value = convert(text)
            except ValueError:
                continue
            return self.check(name, value)
        return self.check(name, text)

    def spell(self, value: float | None) -> str:
        return "" if value is None else repr(value).removesuffix(".0")


@dataclass(frozen=True, kw_only=True)
class Choice(Setting):
    """One of fixed names, each with a label."""

    options: Mapping[str, str]

    def check(self, name: str, value: object) -> str:
        return checks.one_of(name, value, self.options)


@dataclass(frozen=True, kw_only=True)
class Flag(Setting):
    """On or off."""

    def check(self, name: str, value: object) -> bool:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, got {shown(value)}")
        return value

    def parse(self, name: str, text: str) -> bool:
        return self.check(name, _TRUTH.get(text.strip().lower(), text))

    def spell(self, value: bool) -> str:
        return str(value).lower()


@dataclass(frozen=True, kw_only=True)
class Text(Setting):
    """Free text. Python callers may give numbers, or rows of them, in its place."""

    lines: int = 1
    most: int = 1_000

    def check(self, name: str, value: object) -> str:
        text = _as_text(value)
        if text is None:
            raise InputError(f"{name} must be text or numbers, got {shown(value)}")
        if len(text) > self.most:
            raise InputError(f"{name} has {len(text):,} characters; the limit is {self.most:,}")
        return text


@dataclass(frozen=True, kw_only=True)
class Pick(Text):
    """One of the names that other settings allow, such as a column of the chosen table."""

    options_method: str

    @staticmethod
    def by_label(value: str, options: Mapping[str, str] | None) -> dict[str, str]:
        """Return a menu's entries. They include the value, even while it is not allowed."""
        entries = {label: name for name, label in (options or {}).items()}
        return entries if value in entries.values() else {value: value, **entries}


@dataclass(frozen=True, kw_only=True)
class File(Setting):
    """An upload, or a path from Python or the command line. Text never names a file."""

    accept: str

    def check(self, name: str, value: object) -> UserFile | None:
        if value is None or isinstance(value, UserFile):
            return value
        if isinstance(value, str | PathLike):
            return UserFile.from_path(value)
        raise InputError(f"{name} must be the path of a file, got {shown(value)}")

    def parse(self, name: str, text: str) -> None:
        raise InputError(f"{name} cannot be set by a link; upload the file instead")

    def spell(self, value: UserFile | None) -> str:
        return "" if value is None else value.name


def number(
    default: float | None,
    *,
    bounds: tuple[float, float],
    open_bounds: tuple[bool, bool] = (False, False),
    slider: tuple[float, float] | None = None,
    log: bool = False,
    blank: str | None = None,
    **common: Unpack[_Common],
) -> Any:
    """Declare a real number within `bounds`. A `slider` covers the useful part of them."""
    setting = Number(
        default=None if default is None else float(default),
        bounds=bounds, open_bounds=open_bounds, whole=False, slider=slider, log=log, blank=blank,
        **common,
    )  # fmt: skip
    return _declare(param.Number, setting, bounds=bounds, allow_None=blank is not None)


def integer(
    default: int | None,
    *,
    bounds: tuple[int, int],
    slider: tuple[int, int] | None = None,
    log: bool = False,
    blank: str | None = None,
    **common: Unpack[_Common],
) -> Any:
    """Declare a whole number within `bounds`."""
    setting = Number(
        default=default,
        bounds=bounds, open_bounds=(False, False), whole=True, slider=slider, log=log, blank=blank,
        **common,
    )  # fmt: skip
    return _declare(param.Integer, setting, bounds=bounds, allow_None=blank is not None)


def choice(default: str, options: Mapping[str, str], **common: Unpack[_Common]) -> Any:
    """Declare one of fixed names; `options` maps each to its label."""
    setting = Choice(default=default, options=options, **common)
    return _declare(param.Selector, setting, objects=list(options))


def pick(default: str, options_method: str, **common: Unpack[_Common]) -> Any:
    """Declare a choice among the names that the lab's method of that name maps to labels.

    When another setting makes the value impossible, a page moves it to the first name.
    """
    return _declare(param.String, Pick(default=default, options_method=options_method, **common))


def flag(default: bool, **common: Unpack[_Common]) -> Any:
    """Declare a switch."""
    return _declare(param.Boolean, Flag(default=default, **common))


def text(default: str, *, lines: int = 1, most: int = 20_000, **common: Unpack[_Common]) -> Any:
    """Declare free text of at most `most` characters."""
    return _declare(param.String, Text(default=default, lines=lines, most=most, **common))


def file(*, accept: str, **common: Unpack[_Common]) -> Any:
    """Declare a user's file; `accept` lists its endings, as in ".csv,.tsv"."""
    return _declare(param.Parameter, File(default=None, accept=accept, **common))


def device(*, when: When | None = None) -> Any:
    """Declare where heavy array work runs."""
    return choice(
        "auto",
        dict(zip(DEVICES, ("GPU if there is one", "CPU", "CUDA GPU"), strict=True)),
        label="Device",
        help="Where simulations and large array work run. The result says which did.",
        advanced=True,
        when=when or {},
    )


def _declare(parameter: Any, setting: Setting, **arguments: Any) -> Any:
    return parameter(
        default=setting.default,
        label=setting.label,
        doc=setting.help,
        constant=True,
        metadata={"setting": setting},
        **arguments,
    )


def _as_text(value: Any) -> str | None:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str | int | float):
        return str(value)
    if not isinstance(value, list | tuple):
        return None
    items = [_as_text(item) for item in value]
    nested = any(isinstance(item, list | tuple) or getattr(item, "ndim", 0) for item in value)
    return None if None in items else ("\n" if nested else ", ").join(map(str, items))
