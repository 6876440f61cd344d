"""The Pufferfish lab's settings and presets, and the secret that they describe."""

import itertools
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from workbench.builtin_labs.pufferfish import columns
from workbench.builtin_labs.pufferfish.tables import RULES, Names
from workbench.core import InputError, checks
from workbench.core.checks import Ints
from workbench.core.errors import counted, shown
from workbench.labs import Preset, common, settings, shared
from workbench.labs.tables import TABLE, TableLab, dataset_setting
from workbench.pufferfish import ABSENT, Distribution, Secret, Users

MAX_COMPARED = 60
MAX_VALUES_COMPARED = 2_000_000
# Limits on adding up the other users, below `Secret`'s default so that a page answers in seconds.
# The curves calibrate at many ε, so they get less.
MAX_WORK, MAX_WORK_FOR_CURVES = 2e8, 3e6

SUMMED = (*TABLE, "summed", "order")
CLASSES = (*SUMMED, "secret")
PAIRS = (*CLASSES, "compare", "first", "second", "first_value", "second_value")
MODEL = (*PAIRS, "others", "presence")
_BY_CLASS = ("classes", "absent", "all")


def _preset(title: str, dataset: str, summed: str, secret: str, **rest: Any) -> Preset:
    return Preset(title, {"dataset": dataset, "summed": summed, "secret": secret, **rest})


_YES_NO = {"first": "yes", "second": "no"}
PRESETS = {
    "adult-education": Preset("Adult: race, in years of education", {}),
    "adult-absent": Preset("Adult: taking part at all", {"compare": "absent"}),
    "adult-income": _preset(
        "Adult: sex, in a count of high earners",
        "adult",
        "income",
        "sex",
        first="Male",
        second="Female",
    ),
    "adult-occupations": _preset(
        "Adult: every occupation, in hours worked",
        "adult",
        "hours-per-week",
        "occupation",
        compare="all",
    ),
    "bank-absent": _preset(
        "Bank: a married client, in a count of loans",
        "bank",
        "loan",
        "marital",
        compare="absent",
        first="married",
    ),
    "bank-marital": _preset(
        "Bank: a loan, in marital status", "bank", "marital", "loan", epsilon=0.1, **_YES_NO
    ),
    "student-romantic": _preset(
        "Student: study plans, in a count of couples",
        "student-por-romantic",
        "romantic",
        "higher",
        epsilon=0.1,
        **_YES_NO,
    ),
    "student-grades": _preset(
        "Student: study plans, in final grades", "student-por-grades", "G3", "higher", **_YES_NO
    ),
}


class SecretInTable(TableLab):
    """A sum over a table, and what is to stay hidden about one of its rows."""

    epsilon: float = common.epsilon(
        "The two output densities must stay within a factor e^ε of each other.",
        default=0.5,
        bounds=(1e-6, 1000),
        slider=(0.01, 10),
        group="Privacy",
    )
    method: str = settings.choice(
        "exact",
        RULES,
        label="Rule",
        help="How the noise is chosen. Maximum and moment need one side fixed or absent, and "
        "Bernoulli a column of 0s and 1s.",
        group="Privacy",
    )
    given_scale: float | None = settings.number(
        None,
        bounds=(0, 1e15),
        blank="calibrate",
        label="Your own θ",
        help="A noise scale to check, in place of the rule's. Blank: use the rule.",
        group="Privacy",
        advanced=True,
    )
    dataset: str = dataset_setting()
    summed: str = settings.pick(
        "education-num",
        "summed_options",
        label="Column to add up",
        help="Its sum is released. Text is coded 0, 1, 2, …",
        group="Data",
    )
    order: str = settings.text(
        "",
        lines=2,
        label="Order of its categories",
        help="For text: the categories to code 0, 1, 2, …, with commas between them or one on "
        "each line. The rest follow alphabetically.",
        group="Data",
    )
    compare: str = settings.choice(
        "classes",
        {
            "classes": "One class or another",
            "absent": "One class, or absent",
            "all": "Every pair of classes",
            "values": "One value or another",
            "value-absent": "One value, or absent",
        },
        label="What to hide",
        help="The possibilities that an observer must not tell apart for one person.",
        group="Secret",
    )
    secret: str = settings.pick(
        "race",
        "secret_options",
        label="Secret column",
        help="Its values are the classes.",
        group="Secret",
        when={"compare": _BY_CLASS},
    )
    first: str = settings.pick(
        "White",
        "first_options",
        label="First class",
        help="The person's value is drawn from the rows of this class.",
        group="Secret",
        when={"compare": ("classes", "absent")},
    )
    second: str = settings.pick(
        "Asian-Pac-Islander",
        "second_options",
        label="Second class",
        help="Or it is drawn from the rows of this one.",
        group="Secret",
        when={"compare": ("classes",)},
    )
    first_value: float = settings.number(
        13,
        bounds=(-1e12, 1e12),
        label="First value",
        help="The person reports exactly this number.",
        group="Secret",
        when={"compare": ("values", "value-absent")},
    )
    second_value: float = settings.number(
        9,
        bounds=(-1e12, 1e12),
        label="Second value",
        help="Or exactly this one.",
        group="Secret",
        when={"compare": ("values",)},
    )
    others: int = settings.integer(
        0,
        bounds=(0, 1_000_000),
        label="Other users",
        help="How many others to take credit for, each drawn from the whole column and unknown "
        "to the observer. With 0 the answer holds whatever the others add.",
        group="Other users",
        advanced=True,
    )
    presence: float = settings.number(
        1,
        bounds=(0, 1),
        slider=(0, 1),
        label="Their presence",
        help="The chance that each of the others reports a value; otherwise they add 0.",
        group="Other users",
        advanced=True,
    )

    @shared(reads=TABLE, keep=1)
    def summed_options(self) -> Mapping[str, str]:
        """Return the columns, numbers first."""
        numeric = list(self.data().select_dtypes("number"))
        return {name: name for name in (*numeric, *self.data())}

    @shared(reads=TABLE, keep=1)
    def secret_options(self) -> Mapping[str, str]:
        """Return the columns, those that look like classes first."""
        return {name: name for name in columns.likely_secrets(self.data())}

    def first_options(self) -> Mapping[str, str]:
        """Return the classes, largest first."""
        return {
            name: f"{name} ({counted(rows.size, 'row')})" for name, rows in self.classes().items()
        }

    def second_options(self) -> Mapping[str, str]:
        """Return the other classes."""
        self._need_two_classes()
        return {name: label for name, label in self.first_options().items() if name != self.first}

    @shared(reads=SUMMED, keep=1)
    def column(self) -> columns.SummedColumn:
        """Return the summed column as numbers."""
        name = checks.one_of("summed", self.summed, self.summed_options())
        return columns.summed_column(self.data()[name], self.order)

    @shared(reads=SUMMED, keep=1)
    def total(self) -> Fraction:
        """Return the true sum."""
        return self.column().total()

    @shared(reads=(*TABLE, "secret"), keep=1)
    def classes(self) -> dict[str, Ints]:
        """Return the rows of each class, largest first."""
        name = checks.one_of("secret", self.secret, self.secret_options())
        return columns.classes_of(self.data()[name])

    @shared(reads=CLASSES, keep=MAX_COMPARED + 2)
    def class_distribution(self, name: str) -> Distribution:
        """Return the distribution of the summed column within a class."""
        return self.column().distribution(self.classes()[name])

    @shared(reads=CLASSES, keep=1)
    def comparable(self) -> list[str]:
        """Return as many of the largest classes as can be compared in every pair."""
        names: list[str] = []
        values = 0
        for name in itertools.islice(self.classes(), MAX_COMPARED):
            values += self.class_distribution(name).values.size
            if values * len(names) > MAX_VALUES_COMPARED:
                break
            names.append(name)
        return names

    @shared(reads=CLASSES, keep=1)
    def every_pair(self) -> tuple[Secret | None, list[Names]]:
        """Return the pairs of comparable classes, without other users, and their names."""
        names = list(itertools.combinations(self.comparable(), 2))
        pairs = [
            (self.class_distribution(first), self.class_distribution(second))
            for first, second in names
        ]
        return Secret(pairs) if pairs else None, names

    @shared(reads=PAIRS, keep=1)
    def alone(self) -> tuple[Secret, list[Names]]:
        """Return the secret pairs without other users, and the names of their sides."""
        if self.compare == "all":
            self._need_two_classes()
            secret, names = self.every_pair()
            if secret is None or len(self.comparable()) < len(self.classes()):
                raise InputError(
                    f"compare 'all' takes at most {MAX_COMPARED} classes, and "
                    f"{MAX_VALUES_COMPARED:,} different values counted over all pairs. Here that "
                    f"allows {len(self.comparable())} of the {len(self.classes()):,} classes of "
                    f"{shown(self.secret)}: compare two of them, or group them first."
                )
            return secret, names
        sides: list[tuple[str, Distribution]] = []
        for side in ("first", "second"):
            if side == "second" and self.compare.endswith("absent"):
                sides.append(("absent", ABSENT))
            elif self.compare in _BY_CLASS:
                name = checks.one_of(side, getattr(self, side), getattr(self, f"{side}_options")())
                sides.append((name, self.class_distribution(name)))
            else:
                value = getattr(self, f"{side}_value")
                sides.append((repr(value).removesuffix(".0"), Distribution.point(value)))
        (first, p), (second, q) = sides
        return Secret([(p, q)]), [(first, second)]

    @shared(reads=MODEL, keep=2)
    def among_others(self, max_work: float = MAX_WORK) -> Secret:
        """Return the secret pairs with the other users."""
        secret, _ = self.alone()
        if not (self.others and self.presence):
            return secret
        others = Users(self.column().distribution(), self.presence, self.others)
        return Secret(secret.pairs, others, max_work=max_work)

    def _need_two_classes(self) -> None:
        if len(self.classes()) < 2:
            raise InputError(
                f"secret column {shown(self.secret)} has only one class. Choose another column, "
                "or compare this class with absence."
            )
