"""Slow answers in 400-digit arithmetic, sharing no code with the package."""

import itertools

from mpmath import mp, mpf

from workbench import spr


def divergence_of(first, second, divergence):
    pairs = list(zip(first, second, strict=True))
    if isinstance(divergence, spr.Renyi):
        order = mpf(divergence.order)
        return mp.log(sum(a**order * b ** (1 - order) for a, b in pairs)) / (order - 1)
    if isinstance(divergence, spr.HockeyStick):
        return sum(max(a - divergence.gamma * b, 0) for a, b in pairs)
    if isinstance(divergence, spr.Lr):
        return sum(abs(a - b) ** divergence.r for a, b in pairs) ** (1 / mpf(divergence.r))
    term = {
        "kl": lambda a, b: a * mp.log(a / b),
        "reverse_kl": lambda a, b: b * mp.log(b / a),
        "tv": lambda a, b: abs(a - b) / 2,
        "hellinger": lambda a, b: (mp.sqrt(a) - mp.sqrt(b)) ** 2 / 2,
        "chi2": lambda a, b: (a - b) ** 2 / b,
    }[divergence]
    return sum(term(a, b) for a, b in pairs)


def best_by_enumeration(weights0, weights1, epsilon, divergence, max_outputs=None):
    """Try every way to cut the symbols, sorted by ratio, into runs."""
    with mp.workdps(400):
        total0, total1 = sum(map(mpf, weights0)), sum(map(mpf, weights1))
        symbols = [
            (mpf(a) / total0, mpf(b) / total1)
            for a, b in zip(weights0, weights1, strict=True)
            if a or b
        ]
        symbols.sort(key=lambda pair: pair[0] / sum(pair))
        boost, best = mp.expm1(epsilon), 0
        for count in range(1, min(max_outputs or len(symbols), len(symbols))):
            for inner in itertools.combinations(range(1, len(symbols)), count):
                runs = [symbols[i:j] for i, j in itertools.pairwise((0, *inner, len(symbols)))]
                distributions = [
                    [
                        (1 + boost * sum(pair[side] for pair in run)) / (boost + len(runs))
                        for run in runs
                    ]
                    for side in (0, 1)
                ]
                best = max(best, divergence_of(*distributions, divergence))
        return float(best)
