"""A composition never claims more than its pairs do."""

import numpy as np
import pytest

from workbench import InputError, Kind, pld, training


def test_probabilities_under_the_wrong_distribution_are_refused():
    swapped = np.log([3, 1 / 3]), np.array([0.25, 0.75])
    with pytest.raises(InputError, match="no pair has these losses"):
        pld.DiscretePair((swapped, swapped), (0, 0))


@pytest.mark.parametrize("kind", [Kind.EXACT, Kind.LOWER_BOUND])
def test_an_upper_bound_cannot_be_relabelled(kind):
    with pytest.raises(InputError, match="kind must be"):
        pld.ComposedProfile([(pld.SubsampledGaussianPair(1), 1)], neighbours="any", kind=kind)


def test_sampled_pairs_weaken_the_kind():
    mechanism = training.BSR(4), training.BallsInBins(4)
    run = {"noise_multiplier": 2, "steps": 8, "seed": 0}
    estimate = training.account(*mechanism, **run, samples=256).terms()
    bound = training.certify(*mechanism, **run, delta=0.01).terms()
    proved = [(pld.SubsampledGaussianPair(1), 1)]
    kinds = [
        pld.ComposedProfile(terms, neighbours="any").kind
        for terms in (proved, proved + bound, proved + bound + estimate)
    ]
    assert kinds == [Kind.UPPER_BOUND, Kind.CONFIDENCE_BOUND, Kind.ESTIMATE]
