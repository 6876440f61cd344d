import math

import numpy as np
import pytest
from noisy_count.lab import NoisyCountLab

import workbench
from workbench.labs.testing import check_lab


def test_the_contract():
    check_lab(NoisyCountLab)


def test_the_errors_match_a_simulation():
    random, trials = np.random.default_rng(0), 200_000
    values = workbench.run(NoisyCountLab, epsilon=1, people=50).values
    first, second = random.geometric(1 - math.exp(-1), (2, trials))
    assert values["central_error"] == pytest.approx(np.std(first - second), rel=0.01)
    truthful = math.e / (1 + math.e)
    estimates = random.binomial(50, truthful, trials) / (2 * truthful - 1)
    assert values["local_error"] == pytest.approx(np.std(estimates), rel=0.01)
