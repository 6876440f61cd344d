import math

import numpy as np
import pytest
from scipy import special

from tests.pufferfish import reference
from workbench.core import Kind, progress
from workbench.pufferfish import Distribution, Secret, Users, account, calibrate, tilted_fft
from workbench.pufferfish.crowd import Crowd
from workbench.pufferfish.pair import SecretPair

NARROW, WIDE = Distribution([0, 1, 2], [1, 8, 1]), Distribution([0, 1, 2], [4, 2, 4])
# The same mean, and rare extremes that make the tails say less than the middle does.
INNER, OUTER = Distribution([0, 3, 6], [1, 8, 1]), Distribution([0, 1, 5, 6], [1, 4, 4, 1])


def exact_log_masses(weights, count):
    """Raise a polynomial to a power as one big integer, with a block of bits per coefficient."""
    width = math.ceil(count * math.log2(sum(weights)) / 8) + 1
    power = sum(weight << (8 * width * k) for k, weight in enumerate(weights)) ** count
    digits = power.to_bytes(width * (count * (len(weights) - 1) + 1), "little")
    counts = (int.from_bytes(digits[k : k + width], "little") for k in range(0, len(digits), width))
    logs = np.array([math.log(ways) if ways else -math.inf for ways in counts])
    return logs - count * math.log(sum(weights))


def test_45000_users_are_right_in_both_tails():
    _, (upper, lower) = Crowd.of(Users(Distribution.bernoulli(0.16), 0.9, 45_000)).log_masses()
    assert upper.size == 45_001
    assert (upper - lower).max() < 2e-8
    mp, chance = reference.mp, reference.real("0.144")
    for k in (0, 1, 2, 50, 3_000, 6_480, 7_000, 22_222, 44_900, 44_999, 45_000):
        true = mp.log(mp.binomial(45_000, k) * chance**k * (1 - chance) ** (45_000 - k))
        assert lower[k] <= true <= upper[k]


@pytest.mark.parametrize(
    ("weights", "count"),
    [
        ([3, 1, 4, 1, 5], 300),
        ([1, 0, 0, 0, 0, 0, 0, 1, 1], 150),
        ([10**6, *[0] * 30, 1, 0, 2], 40),
        ([1, 10**60, 1], 20),
    ],
)
def test_windows_and_direct_sums_enclose_the_true_masses(weights, count):
    true = exact_log_masses(weights, count)
    crowd = Crowd.of(Users(Distribution(range(len(weights)), weights), count=count))
    upper, lower = tilted_fft.log_mass_bounds(crowd.groups)
    assert (lower <= true).all() and (true <= upper).all()
    assert np.exp(upper).sum() - np.exp(lower).sum() < 1e-8
    places, (upper, lower) = crowd.log_masses()
    assert places.tolist() == np.flatnonzero(true > -np.inf).tolist()
    assert (lower <= true[places]).all() and (true[places] <= upper).all()
    assert (upper - lower).max() < 1e-8


def test_windows_agree_with_direct_sums_for_several_groups():
    crowd = Crowd.of([Users(WIDE, 0.7, 200), Users(Distribution([-2, 1, 3], [1, 2, 3]), 0.4, 150)])
    places, direct = crowd.log_masses()
    np.testing.assert_allclose(
        tilted_fft.log_mass_bounds(crowd.groups)[:, places], direct, atol=1e-6
    )


def test_bounds_on_the_whole_sum_enclose_the_true_masses():
    # The log of so tiny a mass has a rounding error far above that of the other users' masses.
    p, q = reference.pmf([0, 9], [1, 1e-200]), reference.pmf([0, 9], [1e-100, 3])
    others = [(reference.pmf([0, 1], [1, 2]), 0.9, 3)]
    crowd = Crowd.of(reference.users(others))
    sums, counted = SecretPair(*map(reference.distribution, (p, q)), crowd).largest_sum()
    assert counted == 3
    for masses, upper, lower in zip((p, q), sums.logs[:2], sums.logs[2:], strict=True):
        whole = sorted(reference.with_others(masses, others).items())
        for (_, mass), high, low in zip(whole, upper, lower, strict=True):
            assert low <= reference.mp.log(reference.real(mass)) <= high


def binomial_epsilon(p, q, scale, count, chance):
    """The exact ε among Bernoulli users, with NumPy's running log-sum-exp."""
    k = np.arange(count + 1)
    others = special.gammaln(count + 1) - special.gammaln(k + 1) - special.gammaln(count - k + 1)
    others += k * math.log(chance) + (count - k) * math.log1p(-chance)
    places = np.arange(count + 7) / scale
    densities = []
    for side in (p, q):
        logs = np.full(count + 7, -np.inf)
        for value, prob in zip(side.values.astype(int), side.probs, strict=True):
            logs[value + k] = np.logaddexp(logs[value + k], others + math.log(prob))
        left = np.logaddexp.accumulate(logs + places) - places
        right = np.logaddexp.accumulate((logs - places)[::-1])[::-1]
        densities.append(np.logaddexp(left, np.append(right[1:], -np.inf) + places))
    return np.abs(densities[0] - densities[1]).max()


def test_45000_users_where_the_tail_bound_is_not_the_answer():
    others = Users(Distribution.bernoulli(0.5), 0.8, 45_000)
    noise = calibrate(INNER, OUTER, 0.3, others=others)
    assert noise.kind == noise.profile.kind == Kind.EXACT
    assert binomial_epsilon(INNER, OUTER, noise.scale, 45_000, 0.4) == pytest.approx(0.3, rel=1e-6)
    # Here the worst output is far from both the bulk and the ends.
    found = account(INNER, OUTER, 0.2, others).epsilon(0)
    assert found == pytest.approx(binomial_epsilon(INNER, OUTER, 0.2, 45_000, 0.4), rel=1e-6)
    tilt = np.exp(5 * np.arange(7))
    tails = math.log(tilt[[0, 1, 5, 6]] @ OUTER.probs / (tilt[[0, 3, 6]] @ INNER.probs))
    assert found > 10 * tails


def test_a_crowd_never_hides_a_fixed_value_but_does_shrink_delta():
    profile = account(1, 0, scale=1, others=Users(Distribution.bernoulli(0.16), 0.9, 45_000))
    assert profile.epsilon(0) == 1
    std = math.sqrt(45_000 * 0.144 * 0.856 + 2)
    assert profile.advantage == pytest.approx(1 / (std * math.sqrt(2 * math.pi)), rel=1e-3)


def test_a_crowd_too_large_to_add_up_gives_a_labelled_bound():
    others = Users(Distribution([0, 1, math.pi, math.e, 10**7], [1] * 5), count=10**12)
    noise = calibrate(NARROW, WIDE, 0.1, others=others)
    assert 1.6835626 < noise.scale <= calibrate(NARROW, WIDE, 0.1).scale
    assert noise.profile.kind == Kind.UPPER_BOUND
    assert noise.profile.epsilon(0) <= 0.1


def test_delta_from_part_of_the_crowd_is_a_bound_even_where_epsilon_is_exact():
    others = Users(WIDE, count=1000)
    whole, part = Secret([(1, 0)], others), Secret([(1, 0)], others, max_work=1e5)
    assert part.pure_epsilon(1) == whole.pure_epsilon(1) == (1, Kind.EXACT)
    assert part.profile(1).advantage > 2 * whole.profile(1).advantage
    assert (part.profile(1).kind, whole.profile(1).kind) == (Kind.UPPER_BOUND, Kind.EXACT)


def test_each_user_may_have_their_own_presence():
    others = [Users(Distribution.bernoulli(0.5), presence) for presence in np.linspace(0, 1, 500)]
    noise = calibrate(NARROW, WIDE, 0.1, others=others)
    assert noise.scale == pytest.approx(1.683562652)
    assert noise.profile.kind == Kind.EXACT


def test_users_who_add_nothing_uncertain_change_nothing():
    others = [Users(7, count=10**9), Users(WIDE, presence=0, count=5), Users(WIDE, count=0)]
    assert calibrate(NARROW, WIDE, 0.1, others=others).scale == calibrate(NARROW, WIDE, 0.1).scale


def test_adding_up_a_crowd_can_be_cancelled():
    def cancel(fraction, message):
        if "other users" in message:
            raise progress.Cancelled

    with progress.listen(cancel), pytest.raises(progress.Cancelled):
        account(1, 0, 1, Users(WIDE, count=100_000))
