"""How much Laplace noise hides this secret in a sum over my table?"""

from collections.abc import Iterator

import pandas as pd

from workbench.builtin_labs.pufferfish import tables
from workbench.builtin_labs.pufferfish.settings import (
    CLASSES,
    MAX_WORK_FOR_CURVES,
    MODEL,
    PAIRS,
    PRESETS,
    SUMMED,
    SecretInTable,
)
from workbench.core import InputError
from workbench.core.errors import counted
from workbench.core.formatting import format_number
from workbench.labs import Summary, Value, part, shared
from workbench.pufferfish import MIN_SCALE, Noise, Secret

_CHOICE = ("epsilon", "method", "given_scale")
_NOISE = (*MODEL, *_CHOICE)
_FEW_ROWS = 30
_MAX_NAMED = 8

_ASSUMPTIONS = (
    "This is Pufferfish privacy, not differential privacy. It assumes that people's values are "
    "independent of one another, and it covers one release of the sum. These results come from "
    "the raw table: publish only the release's noisy sum."
)
_CLASS_ASSUMPTIONS = (
    "The observer is taken to know how each class is distributed in this table, and nothing more "
    "about the person. Those distributions, and so θ, are treated as public."
)
_NO_NOISE = (
    "No noise means that the exact sum is published. It hides only which of these possibilities "
    "holds, and only from an observer whose beliefs are these two distributions. Anyone who knows "
    "the other rows learns the person's own value."
)


class PufferfishLab(SecretInTable):
    """The least Laplace noise that hides one person's secret in the sum of a column."""

    key = "pufferfish"
    topic = "pufferfish"
    page = f"{__package__}.page"
    title = "Secrets in sums"
    question = "How much Laplace noise hides this secret in a sum over my table?"
    presets = PRESETS

    @shared(reads=_NOISE)
    def noise(self) -> Noise:
        """Return the noise in use: the rule's, or the user's own scale."""
        return self._chosen(self.among_others())

    def _chosen(self, secret: Secret) -> Noise:
        # `calibrate` refuses a rule that does not fit the pairs, even beside a given scale.
        if self.given_scale is None or not secret.applies(self.method):
            return secret.calibrate(self.epsilon, self.method)
        if 0 < self.given_scale < MIN_SCALE:
            raise InputError(
                f"given_scale must be 0 or at least {MIN_SCALE}, got {self.given_scale}"
            )
        return secret.noise(self.given_scale)

    def summary(self) -> Summary:
        secret, noise, column = self.among_others(), self.noise(), self.column()
        published, relaxed, exact = (
            secret.calibrate(self.epsilon, rule) for rule in ("kantorovich", "relaxed", "exact")
        )
        achieved, achieved_kind = secret.pure_epsilon(noise.scale)
        error = noise.error_bound(0.05)
        values = {
            "scale": Value(
                "Noise scale θ", noise.scale, noise.kind if self.given_scale is None else None, "up"
            ),
            "epsilon_read_back": Value("Achieved ε", achieved, achieved_kind, "up"),
            "kantorovich_scale": Value("Kantorovich θ", published.scale, published.kind, "up"),
            "relaxed_scale": Value("Relaxed θ", relaxed.scale, relaxed.kind, "up"),
            "exact_scale": Value("Least θ", exact.scale, exact.kind, "up"),
            "saved_percent": Value("Noise saved, %", noise.percent_saved(published)),
            "likely_error": Value("95% error of the sum", error, rounding="up"),
        }
        warnings = [*self.data_warnings(), *self._small_classes(), *self._missing()]
        if noise.scale == 0 and achieved <= self.epsilon:
            warnings.insert(0, _NO_NOISE)
        if achieved > self.epsilon:
            warnings.insert(0, f"Your θ does not meet {self._target()}.")
        if self.order.strip() and not column.categories:
            warnings.append(f"The order has no effect, since {self.summed} holds numbers.")
        warnings += self._credit_for_others(exact)
        notes = [*self._notes(noise, error), *self.data_notes()]
        return Summary(self._answer(values), values, warnings, notes)

    def _answer(self, values: dict[str, Value]) -> str:
        first, second = self.alone()[1][0]
        hidden = {
            "classes": f"whether someone has {self.secret} = {first} or {second}",
            "absent": f"whether someone with {self.secret} = {first} took part",
            "all": f"someone's {self.secret}",
            "values": f"whether someone reported {first} or {second}",
            "value-absent": f"whether someone reported {first} or was absent",
        }[self.compare] + f" in the sum of {self.summed}"
        scale, target = values["scale"].text, self._target()
        if self.given_scale is not None:
            return (
                f"Your θ = {scale} gives ε = {values['epsilon_read_back'].text} for "
                f"{hidden}; {target} needs θ = {values['exact_scale'].text}."
            )
        other, name = "kantorovich_scale", "the published Kantorovich rule asks for"
        if self.method in ("kantorovich", "maximum", "sensitivity"):
            other, name = "exact_scale", "exact calibration needs"
        opening = f"Laplace noise of scale θ = {scale} hides"
        if values["scale"].value == 0:
            opening = "No noise is needed to hide"
        return f"{opening} {hidden} at {target}, where {name} θ = {values[other].text}."

    def _target(self) -> str:
        return f"ε = {format_number(self.epsilon, 'up')}"

    def _small_classes(self) -> list[str]:
        if not self.uses("secret"):
            return []
        compared = [getattr(self, side) for side in ("first", "second") if self.uses(side)]
        sizes = {name: self.classes()[name].size for name in compared or self.classes()}
        small = [
            f"{name} ({counted(size, 'row')})" for name, size in sizes.items() if size < _FEW_ROWS
        ]
        if not small:
            return []
        return [
            f"Few rows: {_short_list(small)}. So small a sample can miss values that the class "
            "really takes, and then θ is too small. It also says much about those few people."
        ]

    def _missing(self) -> list[str]:
        column = self.column()
        if not column.missing:
            return []
        treated = "coded as a category of its own" if column.categories else "counted as 0"
        return [f"{self.summed} is missing in {counted(column.missing, 'row')}, and {treated}."]

    def _credit_for_others(self, exact: Noise) -> list[str]:
        if not self.among_others().other_users:
            return []
        alone = self.alone()[0].calibrate(self.epsilon, "exact").scale
        if exact.scale == alone:
            return []
        return [
            f"The least θ relies on {self.others:,} other users whose values the observer does "
            f"not know. Without them it is {format_number(alone, 'up')}."
        ]

    def _notes(self, noise: Noise, error: float) -> Iterator[str]:
        if self.compare == "all":
            yield "The hardest pair is {} against {}.".format(*self.alone()[1][noise.hardest])
        if error and (total := abs(float(self.total()))):
            share = format_number(100 * error / total, "up", 2)
            yield f"19 times in 20, the error is within {share}% of the column's sum."
        yield _ASSUMPTIONS
        if self.uses("secret"):
            yield _CLASS_ASSUMPTIONS
            if (shown := len(self.comparable())) < len(self.classes()):
                yield f"The heat map holds the {shown} largest of {len(self.classes()):,} classes."
        if categories := self.column().categories:
            codes = _short_list([f"{name} = {code}" for code, name in enumerate(categories)])
            yield f"{self.summed} is text, coded {codes}. Another order gives another θ."

    @part(
        "Transport plan",
        reads=PAIRS,
        when={"compare": ("classes", "absent", "values", "value-absent")},
    )
    def plan(self) -> pd.DataFrame:
        secret, names = self.alone()
        return tables.plan(secret.plans[0], names[0])

    @part("Transport plan of the hardest pair", reads=_NOISE, when={"compare": ("all",)})
    def hardest_plan(self) -> pd.DataFrame:
        (secret, names), hardest = self.alone(), self.noise().hardest
        return tables.plan(secret.plans[hardest], names[hardest])

    @part("Output densities and their log ratio", reads=_NOISE)
    def outputs(self) -> pd.DataFrame:
        noise = self.noise()
        densities = self.among_others().output_densities(noise.scale, noise.hardest)
        return tables.outputs(densities, noise.scale, self.alone()[1][noise.hardest])

    @part("Every rule at this ε", reads=(*MODEL, "epsilon"))
    def rules(self) -> pd.DataFrame:
        return tables.rules(self.among_others(), self.epsilon)

    @part("θ against ε", reads=MODEL, slow=True)
    def curves(self) -> Iterator[pd.DataFrame]:
        return tables.curves(self.among_others(MAX_WORK_FOR_CURVES))

    @part("δ against ε", reads=_NOISE, slow=True)
    def profile(self) -> pd.DataFrame:
        return tables.deltas(self.noise().profile, self.epsilon)

    @part(
        "θ for every pair of classes",
        reads=(*CLASSES, "epsilon"),
        slow=True,
        when={"compare": ("classes", "absent", "all")},
    )
    def class_pairs(self) -> pd.DataFrame:
        return tables.class_pairs(*self.every_pair(), self.epsilon)

    @part("How the summed column was coded", reads=SUMMED)
    def coding(self) -> pd.DataFrame:
        column = self.column()
        if column.categories:
            codes = map(str, column.values)
            rows = list(zip(column.categories, codes, column.counts(), strict=True))
        else:
            low, high = (f"{value:,}".removesuffix(".0") for value in column.values[[0, -1]])
            rows = [("Numbers, kept as they are", f"{low} to {high}", column.index.size)]
        return pd.DataFrame(rows, columns=["category", "code", "rows"])

    @part("A private release of the sum", reads=(*PAIRS, *_CHOICE), on_request=True)
    def release(self) -> pd.DataFrame:
        # The table's rows need not be the others of the settings, so no credit is taken for them.
        secret, _ = self.alone()
        noise = self._chosen(secret)
        epsilon, kind = secret.pure_epsilon(noise.scale)
        row = {
            "noisy_sum": noise.release(self.total()),
            "likely_error": noise.error_bound(0.05),
            "scale": noise.scale,
            "epsilon": epsilon,
            "kind": str(kind),
        }
        return pd.DataFrame([row])


def _short_list(items: list[str]) -> str:
    more = len(items) - _MAX_NAMED
    return ", ".join(items[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")
