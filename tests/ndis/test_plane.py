import math

import numpy as np
import pytest
from scipy import stats

from tests.ndis.references import random_gaussians
from workbench import InputError
from workbench.ndis import GaussianPair

MEAN0, COV0, MEAN1, COV1 = random_gaussians(np.random.default_rng(0), 2, gap=0.6)
PLANE = GaussianPair(MEAN0, COV0, MEAN1, COV1).plane()


def test_ellipses_lie_at_their_mahalanobis_distance():
    x, y = PLANE.ellipses(3, points=20)
    for side, (mean, cov) in enumerate([(MEAN0, COV0), (MEAN1, COV1)]):
        offsets = np.array([x[side], y[side]]) - mean[:, None]
        assert (offsets * np.linalg.solve(cov, offsets)).sum(axis=0) == pytest.approx([9] * 20)


@pytest.mark.parametrize(("direction", "sign"), [("forward", 1), ("reverse", -1)])
def test_the_region_is_where_the_log_densities_differ_by_epsilon(direction, sign):
    x, low, high = PLANE.loss_region(0.3, direction, points=50)
    y = np.linspace(-3, 3, 101)[:, None]
    points = np.stack(np.broadcast_arrays(x, y), axis=-1)
    first, second = stats.multivariate_normal(MEAN0, COV0), stats.multivariate_normal(MEAN1, COV1)
    expected = sign * (first.logpdf(points) - second.logpdf(points)) > 0.3
    assert 0.05 < expected.mean() < 0.95
    assert (((low[:, None] < y) & (y < high[:, None])).any(axis=0) == expected).all()


def test_many_dimensions_give_the_two_most_revealing_axes():
    plane = GaussianPair([0.1, 0, 4], np.diag([1, 3, 4]), [0, 0, 0], np.diag([1, 1, 4])).plane()
    assert plane.whitened
    assert plane.means == pytest.approx(np.array([[2, 0], [0, 0]]))
    assert plane.covs == pytest.approx(np.array([np.diag([1, 3]), np.eye(2)]))


def test_repeated_and_composed_draws_are_further_axes():
    one, other = GaussianPair(1, 2, 0, 1), GaussianPair(5, 3, 7, 4)
    composed = one.compose(other).plane()
    assert composed.means.tolist() == [[1, 5], [0, 7]]
    assert composed.covs.tolist() == [[[2, 0], [0, 3]], [[1, 0], [0, 4]]]
    assert one.repeat(2).plane().means.tolist() == [[1, 1], [0, 0]]
    nine = one.repeat(9).plane()
    assert nine.means[0] == pytest.approx([3, 0])
    assert nine.covs[0] == pytest.approx(2 * np.eye(2))


def test_a_disjoint_pair_keeps_its_coordinates_and_has_no_region():
    plane = GaussianPair([1, 2, 3], np.diag([1, 1, 0]), [0, 0, 0], np.eye(3)).plane()
    assert (plane.disjoint, plane.whitened, plane.means[0].tolist()) == (True, False, [1, 2])
    _, low, high = plane.loss_region(0)
    assert (low == high).all()


def test_bad_arguments_are_refused():
    for call, message in [
        (lambda: PLANE.ellipses(0), "radius"),
        (lambda: PLANE.ellipses(points=10**9), "points"),
        (lambda: PLANE.loss_region(math.nan), "epsilon"),
        (lambda: PLANE.loss_region(1, "both"), "direction"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
