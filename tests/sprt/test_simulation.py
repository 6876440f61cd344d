import tracemalloc

import numpy as np
import pytest
from scipy import stats

from tests.sprt.helpers import ALL, assert_follows, asymmetric, coded, designed
from workbench import InputError
from workbench.core import Kind, progress
from workbench.core.device import cuda_problem
from workbench.sprt import kernel, sample_path


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ("0 0 0 0 0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 6, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_gives_random123s_known_answers(inputs, words):
    found = kernel.philox(*(int(word, 16) for word in inputs.split()))
    assert " ".join(f"{word:08x}" for word in found) == words


@pytest.mark.parametrize("method", ["laplace", "privsprt", "batched"])
def test_results_depend_on_the_seed_and_not_on_threads(method):
    test = asymmetric(method)
    one, three = (test.simulate(0.2, 140_000, seed=4, threads=count) for count in (1, 3))
    assert np.array_equal(one.pmf, three.pmf)
    assert np.array_equal(one.to_h1, three.to_h1)
    assert test.simulate(0.2, 1000, seed=4).mean != test.simulate(0.2, 1000, seed=5).mean
    assert (
        test.simulate(0.2, 99, seed=np.random.default_rng(4)).mean
        == test.simulate(0.2, 99, seed=4).mean
    )


@pytest.mark.parametrize("method", ALL)
def test_a_trial_depends_on_its_number_alone_and_skipping_logarithms_changes_none(method):
    job = kernel.Job.of(asymmetric(method).rule, 0.3, 10**6, np.random.default_rng(0))
    outcomes = job.run(0, 3000)
    assert np.array_equal(outcomes[1234:], job.run(1234, 1766))
    assert np.array_equal(outcomes, job._replace(noise_bounds=np.full(256, np.inf)).run(0, 3000))


@pytest.mark.parametrize("method", ALL)
def test_the_kernel_agrees_with_plain_numpy(method):
    test, rng = asymmetric(method, max_samples=100), np.random.default_rng(0)
    paths = [sample_path(test, 0.3, seed=rng) for _ in range(800)]
    outcomes = coded((path.decision, path.steps[-1]) for path in paths)
    assert_follows(outcomes, test.simulate(0.3, 50_000))


def test_a_path_ends_beyond_a_threshold_and_a_shorter_one_is_its_beginning():
    test = designed("laplace", epsilon=0.3)
    whole = sample_path(test, 0.7, seed=1)
    assert whole.decision == "h1"
    assert whole.final_evidence >= test.thresholds(whole.steps[-1])[1]
    assert np.abs(np.diff(whole.evidence)) == pytest.approx(np.log(7 / 3))
    part = sample_path(test, 0.7, max_samples=100, seed=1)
    assert part.decision is None
    assert np.array_equal(part.evidence, whole.evidence[:100])


def test_memory_does_not_grow_with_trials():
    def peak(trials):
        tracemalloc.start()
        designed("wald").simulate(0.3, trials, threads=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    designed("wald").simulate(0.3, 10)
    assert peak(2_000_000) < 1.2 * peak(200_000)


def test_standard_errors_match_the_spread_between_seeds():
    runs = [designed("batched").simulate(0.3, 1000, seed=seed) for seed in range(200)]
    assert np.std([run.mean for run in runs]) == pytest.approx(runs[0].mean_se, rel=0.2)
    assert np.std([run.accept_h1 for run in runs]) == pytest.approx(runs[0].accept_h1_se, rel=0.25)
    assert runs[0].kind == Kind.ESTIMATE


def test_a_threaded_simulation_can_be_cancelled():
    def cancel(fraction, message):
        if fraction:
            raise progress.Cancelled

    with progress.listen(cancel), pytest.raises(progress.Cancelled):
        designed("laplace").simulate(0.3, 10**7, threads=2, device="cpu")


def test_without_a_gpu_auto_falls_back_and_cuda_says_what_is_missing():
    if cuda_problem() is None:
        pytest.skip("this machine has a GPU")
    assert designed("wald").simulate(0.3, 10, device="auto").device == "cpu"
    with pytest.raises(InputError, match="CuPy"):
        designed("wald").simulate(0.3, 10, device="cuda")


@pytest.mark.parametrize(
    "options", [{"trials": 0}, {"trials": 10**10}, {"seed": -1}, {"threads": 0}, {"device": "tpu"}]
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InputError, match=next(iter(options))):
        designed("wald").simulate(0.3, **options)


@pytest.mark.peer
@pytest.mark.parametrize(
    ("method", "function", "extra"),
    [
        ("laplace", "dp_sprt_laplace", ()),
        ("gaussian_published", "dp_sprt_gaussian", (1e-5,)),
        ("subsampled_published", "dp_sprt_subsampled", ()),
    ],
)
def test_distributions_agree_with_the_authors_package(method, function, extra):
    theirs = getattr(pytest.importorskip("dpsprt"), function)
    test, rng = designed(method, 0.2, 0.65, 1.5, alpha=0.02, beta=0.1), np.random.default_rng(0)
    runs = [
        theirs((rng.random(900) < 0.2).astype(int), 0.2, 0.65, 0.02, 0.1, 1.5, *extra, seed)[:2]
        for seed in range(1500)
    ]
    distribution = test.simulate(0.2) if method.startswith("subsampled") else test.stopping_law(0.2)
    assert_follows(coded(({-1: "h0", 0: None, 1: "h1"}[side], n) for side, n in runs), distribution)
    assert stats.ttest_1samp([n for _, n in runs], distribution.mean).pvalue > 1e-3
