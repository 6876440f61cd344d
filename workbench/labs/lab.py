"""A lab: fixed settings, a summary, and tables computed on demand."""

import functools
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import pandas as pd
import param

from workbench.core import InputError, checks
from workbench.core.errors import listed
from workbench.labs.memo import Memo
from workbench.labs.settings import File, Pick, Setting, When
from workbench.labs.summary import Summary

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Preset:
    """A titled starting point: the settings that differ from the defaults."""

    title: str
    settings: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Clues:
    """How a user's file was read, shown beside a refusal since it may be the cause."""

    remarks: Sequence[str]
    rows: pd.DataFrame


@dataclass(frozen=True)
class Part:
    """What `part` declares about a table."""

    title: str
    reads: tuple[str, ...]
    slow: bool
    on_request: bool
    when: When


def part(
    title: str,
    *,
    reads: Collection[str],
    slow: bool = False,
    on_request: bool = False,
    when: When | None = None,
) -> Callable[[Method], Method]:
    """Mark a method as a table. It returns a DataFrame, or yields ever more complete ones.

    It is recomputed only when a setting in `reads` changes, so reading any other is an error.
    `slow` parts queue apart from the quick ones, and those `on_request` wait to be asked for.
    With `when`, the table exists only while those settings have one of those values.
    """

    def mark(method: Method) -> Method:
        vars(method)["part"] = Part(title, tuple(reads), slow or on_request, on_request, when or {})
        return method

    return mark


def shared(*, reads: Collection[str], keep: int = 2) -> Callable[[Method], Method]:
    """Remember a method's last `keep` results, by the settings in `reads` and its arguments.

    The memory passes along `Lab.replace` and nowhere else, so visitors never share it.
    """

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def remembered(lab: "Lab", *arguments: Hashable) -> Any:
            key = (lab.values_of(reads), arguments)
            return lab._memo.get(
                method.__qualname__, key, lambda: method(lab._reading(reads), *arguments), keep
            )

        return cast(Method, remembered)

    return decorate


class Lab(param.Parameterized):
    """One question at one choice of settings, which never change; `replace` gives another.

    A subclass names itself, declares settings from `labs.settings`, writes `summary`, and
    marks its tables with `part`.
    """

    key: ClassVar[str]
    title: ClassVar[str]
    question: ClassVar[str]
    presets: ClassVar[Mapping[str, Preset]] = {}

    def __init__(self, **settings: Any) -> None:
        known = self.settings()
        super().__init__(  # type: ignore[no-untyped-call]
            **{
                checks.one_of("setting", name, known): known[name].check(name, value)
                for name, value in settings.items()
            }
        )
        self._memo = Memo()

    @classmethod
    @functools.cache
    def settings(cls) -> dict[str, Setting]:
        """Return the declared settings: the lab's own in order, then the inherited ones."""
        found: dict[str, Setting] = {}
        for owner in cls.__mro__:
            for name, member in vars(owner).items():
                if isinstance(member, param.Parameter) and "setting" in (member.metadata or {}):
                    found.setdefault(name, (member.metadata or {})["setting"])
        return found

    @classmethod
    @functools.cache
    def parts(cls) -> dict[str, Part]:
        """Return the declared tables, in the same order."""
        found: dict[str, Part] = {}
        for owner in cls.__mro__:
            for name, member in vars(owner).items():
                if isinstance(getattr(member, "part", None), Part):
                    found.setdefault(name, member.part)
        return found

    @classmethod
    def groups(cls) -> dict[str | None, list[str]]:
        """Return the settings under each heading of a form; the advanced ones are under None."""
        settings = cls.settings()
        found: dict[str | None, list[str]] = {}
        for name, setting in settings.items():
            # A file belongs right after the choice that asks for it, even when it is inherited.
            choice = next(iter(setting.when), name)
            if isinstance(setting, File) and (
                beside := found.get(settings[choice].group, [])
            ).count(choice):
                beside.insert(beside.index(choice) + 1, name)
            elif not setting.advanced:
                found.setdefault(setting.group, []).append(name)
        return {**found, None: [name for name in settings if settings[name].advanced]}

    @classmethod
    def configure(cls, settings: Mapping[str, Any], *, preset: str | None = None) -> Self:
        """Build the lab from a caller's settings, on top of a preset.

        A setting brings along the choice that it needs: giving a file selects that file.
        """
        chosen = dict(settings)
        known = cls.settings()
        pending = [name for name in chosen if name in known and chosen[name] is not None]
        while pending:
            for other, values in known[pending.pop()].when.items():
                if other not in chosen and len(values) == 1:
                    chosen[other] = values[0]
                    pending.append(other)
        if preset is None:
            return cls(**chosen)
        return cls(
            **{**cls.presets[checks.one_of("preset", preset, cls.presets)].settings, **chosen}
        )

    def replace(self, **changes: Any) -> Self:
        """Return the lab with some settings changed, keeping what `shared` methods remember."""
        other = type(self)(**{**self.all_values(), **changes})
        other._memo = self._memo
        return other

    def all_values(self) -> dict[str, Any]:
        """Return every setting's value."""
        return {name: getattr(self, name) for name in self.settings()}

    def values_of(self, names: Collection[str]) -> tuple[Hashable, ...]:
        """Return the named settings' values, as a key for what depends on them alone."""
        return tuple(getattr(self, name) for name in names)

    def meets(self, when: When) -> bool:
        """Say whether each named setting is in use and has one of its listed values."""
        return all(getattr(self, name) in when[name] and self.uses(name) for name in when)

    def uses(self, name: str) -> bool:
        """Say whether a setting matters, given the others."""
        return self.meets(self.settings()[name].when)

    def offers(self, name: str) -> bool:
        """Say whether a table exists at these settings."""
        return self.meets(self.parts()[name].when)

    def in_use(self) -> dict[str, Any]:
        """Return the settings that matter, with their values."""
        return {name: value for name, value in self.all_values().items() if self.uses(name)}

    def picks(self) -> Iterator[tuple[str, Mapping[str, str]]]:
        """Yield each `pick` setting in use, with the names it may take. This may read a file."""
        for name, setting in self.settings().items():
            if isinstance(setting, Pick) and self.uses(name):
                yield name, getattr(self, setting.options_method)()

    def summary(self) -> Summary | Iterator[Summary]:
        """Answer the question. A slow answer may yield provisional summaries first.

        This is where settings that do not fit together raise `InputError`, before any yield.
        """
        raise NotImplementedError

    def clues(self) -> Clues | None:
        """Return what may explain a refused summary, if anything."""
        return None

    def summaries(self) -> Iterator[Summary]:
        """Yield the summary, after any provisional ones."""
        for name, options in self.picks():
            value = getattr(self, name)
            if value not in options and value == self.settings()[name].default:
                # The caller never gave this value: it belongs to the lab's opening example.
                raise InputError(
                    f"{name} must be set for this table, to {listed(options, 20, 'or')}"
                )
            checks.one_of(name, value, options)
        ignored = [
            f"The setting {name} has no effect with these choices."
            for name, setting in self.settings().items()
            if not self.uses(name) and getattr(self, name) != setting.default
        ]
        result = self.summary()
        for summary in [result] if isinstance(result, Summary) else result:
            yield replace(summary, notes=(*summary.notes, *ignored)) if ignored else summary

    def stream(self, name: str) -> Iterator[pd.DataFrame]:
        """Yield a table, after any partial ones."""
        declared = self.parts()[checks.one_of("table", name, self.parts())]
        if not self.offers(name):
            needs = " and ".join(f"{key} in {list(among)}" for key, among in declared.when.items())
            raise InputError(f"table {name!r} exists only with {needs}")
        result = getattr(self._reading(declared.reads), name)()
        yield from [result] if isinstance(result, pd.DataFrame) else result

    @classmethod
    def warm(cls) -> None:
        """Load or compile what the default page needs, so that no visitor waits for it."""
        lab = cls()
        list(lab.summaries())
        for name, declared in cls.parts().items():
            if lab.offers(name) and not declared.on_request:
                next(lab.stream(name))

    def _reading(self, names: Collection[str]) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _undeclared=self.settings().keys() - set(names))
        return twin

    if not TYPE_CHECKING:  # a type checker would take this to allow any attribute

        def __getattribute__(self, name: str) -> Any:
            # A table that outlived a change of one of its inputs would show a wrong figure.
            if name in object.__getattribute__(self, "__dict__").get("_undeclared", ()):
                raise RuntimeError(f"{name!r} was read but is not declared in `reads`")
            return object.__getattribute__(self, name)
