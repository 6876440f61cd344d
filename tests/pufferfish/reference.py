"""Slow versions of the mathematics, in fractions and 60 digits, that share no code with it."""

from collections import Counter
from fractions import Fraction
from itertools import pairwise

import mpmath
from hypothesis import strategies as st

from workbench.pufferfish import Distribution, Users

mp = mpmath.mp.clone()
mp.dps = 60


def pmf(values, weights):
    masses = Counter()
    for value, weight in zip(values, weights, strict=True):
        masses[Fraction(str(value))] += Fraction(str(weight))
    total = sum(masses.values())
    return {value: mass / total for value, mass in sorted(masses.items()) if mass}


def distribution(masses):
    return Distribution(list(masses), list(masses.values()))


def users(others):
    return [Users(distribution(masses), presence, count) for masses, presence, count in others]


def real(number):
    number = Fraction(number)
    return mp.mpf(number.numerator) / number.denominator


def with_others(masses, others):
    for theirs, presence, count in others:
        presence = Fraction(str(presence))
        report = Counter({value: mass * presence for value, mass in theirs.items()})
        report[Fraction(0)] += 1 - presence
        for _ in range(count):
            sums = Counter()
            for x, mass in masses.items():
                for y, chance in report.items():
                    sums[x + y] += mass * chance
            masses = +sums
    return masses


def plan(p, q):
    first, second = ([list(atom) for atom in sorted(side.items())] for side in (p, q))
    moves = []
    while first:
        mass = min(first[0][1], second[0][1])
        moves.append((first[0][0], second[0][0], mass))
        for side in (first, second):
            side[0][1] -= mass
            if not side[0][1]:
                side.pop(0)
    return moves


def moment_epsilons(p, q, scale):
    """The ε that the plan's rows prove at this scale, and that its columns prove."""
    sides = Counter(), Counter()
    for x, y, mass in plan(p, q):
        growth = mp.exp(real(abs(x - y)) / scale)
        sides[0][x] += real(mass / p[x]) * growth
        sides[1][y] += real(mass / q[y]) * growth
    return [mp.log(max(side.values())) for side in sides]


def density(masses, scale):
    atoms = [(real(x), real(mass)) for x, mass in masses.items()]
    return lambda y: mp.fsum(w * mp.exp(-abs(y - x) / scale) for x, w in atoms) / (2 * scale)


def epsilon(p, q, scale, extra=()):
    places = sorted({*p, *q})
    if scale == 0:
        return max(abs(mp.log(real(p[x] / q[x]))) if x in p and x in q else mp.inf for x in places)
    f, g = density(p, scale), density(q, scale)
    return max(abs(mp.log(f(real(y)) / g(real(y)))) for y in [*places, *extra])


def delta(p, q, scale, level):
    """Find where each density exceeds e^ε times the other, and take the chance of that set."""
    places = [real(x) for x in sorted({*p, *q})]
    factor = mp.exp(level)

    def below(masses, y):
        tails = ((real(w), (y - real(x)) / scale) for x, w in masses.items())
        return mp.fsum(w * (mp.exp(z) / 2 if z < 0 else 1 - mp.exp(-z) / 2) for w, z in tails)

    def one_way(first, second):
        f, g = density(first, scale), density(second, scale)
        cuts = list(places)
        for low, high in pairwise(places):
            if (side := f(low) > factor * g(low)) != (f(high) > factor * g(high)):
                for _ in range(45):
                    middle = (low + high) / 2
                    same = (f(middle) > factor * g(middle)) == side
                    low, high = (middle, high) if same else (low, middle)
                cuts.append(low)
        levels = [
            0,
            *(below(first, y) - factor * below(second, y) for y in sorted(cuts)),
            1 - factor,
        ]
        return mp.fsum(max(0, after - before) for before, after in pairwise(levels))

    return max(one_way(p, q), one_way(q, p))


VALUES = st.one_of(st.integers(-6, 6), st.sampled_from([0.1, 0.3, -2.75, 1 / 3, 40]))


def pmfs(values=VALUES, max_size=5):
    weights = st.one_of(st.integers(1, 9), st.sampled_from([0.1, 0.2, 0.7, 1e-13, 1e-200]))
    atoms = st.lists(st.tuples(values, weights), min_size=1, max_size=max_size)
    return atoms.map(lambda pairs: pmf(*zip(*pairs, strict=True)))


def crowds():
    group = st.tuples(pmfs(max_size=3), st.sampled_from([0.3, 0.9, 1]), st.integers(1, 2))
    return st.lists(group, min_size=1, max_size=2)


epsilons = st.sampled_from([1e-4, 0.01, 0.1, 0.3, 0.5, 1.0, 3.0, 50.0, 900.0])
