"""The SPR lab's claims, each worked out again by another route."""

import math

import numpy as np
import pandas as pd

from workbench import spr
from workbench.builtin_labs.spr.populations import Populations
from workbench.core import InputError, Kind
from workbench.spr.divergences import Divergence

SURVEYS = 20_000
_MAX_ENTRIES = 1_000_000
_MAX_SYMBOLS_LINEAR, _MAX_SYMBOLS_CUBIC = 10, 200


def read_back(mechanism: spr.Mechanism) -> float:
    """Return ε from the channel's entries. A block's rows are equal, so one of each is read."""
    _, symbols = np.unique(mechanism.labels, return_index=True)
    # Rows differ only in where the large entry stands, so any two hold the largest ratio.
    return spr.channel_epsilon(mechanism.rows(symbols[: max(2, _MAX_ENTRIES // symbols.size)]))


def table(
    people: Populations,
    best: spr.Mechanism,
    measure: str | Divergence,
    max_outputs: int | None,
    test: spr.ThresholdTest | None,
) -> pd.DataFrame:
    """Return a row for each check that is quick at this size."""
    stated, found = best.profile.epsilon(0), read_back(best)
    rows = [("ε, from the channel's entries", stated, found, Kind.EXACT)]
    problem = people.p0, people.p1, best.epsilon, measure
    if people.p0.size <= _MAX_SYMBOLS_CUBIC:
        cubic = spr.optimal_mechanism(*problem, max_outputs, method="cubic")
        rows.append(("Utility, by the paper's program", best.utility, cubic.utility, Kind.EXACT))
    if people.p0.size <= _MAX_SYMBOLS_LINEAR and max_outputs is None:
        try:
            linear = spr.linear_program(*problem)
        except InputError:
            pass  # it covers neither every divergence nor every ε
        else:
            rows.append(("Utility, by the linear program", best.utility, linear, Kind.EXACT))
    if test is not None and test.respondents < 10**12 and best.outputs <= 200:
        generator = np.random.default_rng(0)
        kept0, kept1 = (
            np.mean(
                generator.multinomial(test.respondents, law, SURVEYS) @ test.scores
                >= test.threshold
            )
            for law in best.output_laws
        )
        for name, stated, seen in ("α", test.alpha, 1 - kept0), ("β", test.beta, kept1):
            error = math.sqrt(stated * (1 - stated) / SURVEYS)
            label = f"{name}, in {SURVEYS:,} simulated surveys (± {error:.1g})"
            rows.append((label, stated, float(seen), Kind.ESTIMATE))
    return pd.DataFrame(rows, columns=["check", "stated", "found", "kind"]).astype({"kind": str})
