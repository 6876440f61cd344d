import numpy as np
import pytest
from hypothesis import given

from tests.pufferfish import reference
from tests.pufferfish.reference import distribution, pmfs
from workbench.pufferfish import Distribution, transport_plan


@given(pmfs(max_size=8), pmfs(max_size=8))
def test_plan_equals_the_one_built_in_fractions(p, q):
    plan, moves = transport_plan(distribution(p), distribution(q)), reference.plan(p, q)
    expected = np.array(moves, dtype=float).T
    np.testing.assert_allclose([plan.sources, plan.targets, plan.masses], expected, rtol=1e-15)
    assert plan.largest_move == float(max(abs(x - y) for x, y, _ in moves))


def test_decimal_ties_invent_no_move():
    p, q = Distribution([0, 1, 10], [0.1, 0.2, 0.7]), Distribution([1, 10], [0.3, 0.7])
    assert transport_plan(p, q).largest_move == 1


def test_counts_too_large_for_int64_keep_their_last_digit():
    p, q = Distribution([0, 9], [2**61, 2**61 + 1]), Distribution([0, 9], [2**61 - 1, 2**61])
    assert transport_plan(p, q).largest_move == 9


@pytest.mark.peer
def test_plan_matches_pot():
    ot = pytest.importorskip("ot")
    rng = np.random.default_rng(0)
    p, q = (Distribution(rng.normal(size=size), rng.random(size)) for size in (60, 45))
    plan = transport_plan(p, q)
    dense = np.zeros((60, 45))
    rows, columns = p.values.searchsorted(plan.sources), q.values.searchsorted(plan.targets)
    dense[rows, columns] = plan.masses
    theirs = ot.emd_1d(*(np.array(x) for x in (p.values, q.values, p.probs, q.probs)))
    np.testing.assert_allclose(dense, theirs, atol=1e-14)
