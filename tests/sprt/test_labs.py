import inspect
import math

import numpy as np
import pytest

import workbench
from tests.sprt.helpers import ALL, designed
from workbench import InputError, sprt
from workbench.builtin_labs.sprt.settings import LABELS, SequentialLab
from workbench.views.panels import view_of

QUICK = {"p0": 0.15, "p1": 0.75, "epsilon": 4, "alpha": 0.15, "beta": 0.2, "trials": 500}


def test_the_answer_names_the_best_sound_method_and_its_saving():
    result = workbench.run("sprt", device="cpu")
    assert result.answer == (
        "Batched (in batches of 9) is the best sound method: 16.3 samples on average, "
        "19.6 times fewer than the published Laplace test's 321."
    )
    values = result.values
    assert values["saving"] == values["laplace_samples"] / values["best_samples"]
    assert abs(values["simulated_samples"] - values["samples"]) < 3
    assert "standard error of 0.62" in result.summary.notes[-1]
    assert (values["device_used"], values["epsilon_proved"]) == ("cpu", 1)
    assert (result.kinds["samples"], result.kinds["least_samples"]) == ("exact", "lower bound")


def test_the_labs_default_tuning_is_the_librarys():
    # The labs leave a default out of their call of `design`.
    arguments = inspect.signature(sprt.design).parameters
    for name in ("gamma", "s", "kappa", "batch_size"):
        assert SequentialLab.settings()[name].default == arguments[name].default


def test_the_best_method_is_computed_and_is_never_an_unsound_one():
    assert workbench.run("sprt", epsilon=30, method="wald").values["best_method"] == "calibrated"
    result = workbench.run("sprt", kappa=0, method="laplace")
    assert result.values["samples"] < result.values["best_samples"]
    assert result.values["best_method"] == "batched"
    assert result.values["laplace_samples"] == pytest.approx(320.9, abs=0.1)
    assert "no longer guaranteed" in result.summary.warnings[0]


def test_close_hypotheses_get_a_labelled_estimate_and_a_low_cap_no_winner():
    result = workbench.run("sprt", p0=0.5, p1=0.51, trials=10)
    assert (result.kinds["samples"], result.kinds["best_samples"]) == ("estimate", "exact")
    assert "about" in result.answer
    assert any("Calibrated is left out" in note for note in result.summary.notes)
    result = workbench.run("sprt", max_samples=5)
    assert result.values["best_method"] is None
    assert "undecided" in result.summary.warnings[-1]
    with pytest.raises(InputError, match="must differ"):
        workbench.run("sprt", p0=0.7)


@pytest.mark.parametrize("lab", ["sprt", "sprt-audit"])
@pytest.mark.parametrize("method", ALL)
def test_every_method_draws_and_the_one_that_is_not_private_is_flagged(lab, method):
    result = workbench.run(lab, method=method, **QUICK)
    quick = [name for name, part in result.lab.parts().items() if not part.slow]
    tables = {name: result.table(name) for name in quick}
    charts = [chart.of(result.lab, tables) for chart in view_of(type(result.lab)).charts.values()]
    axes = [chart.get(0).kdims[0].label for chart in charts if chart is not None]
    texts = [
        " ".join(result.summary.warnings),
        *axes,
        *(table["method"][0] for table in tables.values()),
    ]
    assert len(axes) == 2
    assert {"not ε-DP" in text for text in texts} == {method == "subsampled_published"}


@pytest.mark.slow
def test_tables_agree_with_the_library():
    result = workbench.run("sprt", method="calibrated", **{**QUICK, "p0": 0.75, "p1": 0.15})
    test = designed("calibrated", 0.75, 0.15, 4, alpha=0.15, beta=0.2)
    totals = result.table("distribution").groupby(["hypothesis", "kind"])["probability"].sum()
    assert totals.tolist() == pytest.approx([1] * 4, abs=0.01)
    comparison = result.table("comparison").set_index("method")
    assert comparison.index.tolist() == list(LABELS.values())
    assert comparison.loc["Calibrated", "samples_h0"] == pytest.approx(test.stopping_law(0.75).mean)
    assert comparison.loc[LABELS["subsampled_published"], "epsilon_upper_bound"] == math.inf
    curve = result.table("by_rate").query("method == 'Calibrated'")
    assert (np.diff(curve["accept_h1"]) < 0).all()
    assert np.interp(0.75, curve["p"], curve["accept_h1"]) == pytest.approx(0.15, rel=0.01)
    means = result.table("by_epsilon").pivot_table("samples", "epsilon", "method")
    assert set(means) == {*LABELS.values(), "Lower bound"}
    assert (
        means.loc[0.1].drop("Lower bound")[["Batched", "Laplace"]] > means["Lower bound"].max()
    ).all()


def test_the_audit_lab_tells_the_three_stories():
    refuted, wald, laplace = (
        workbench.run("sprt-audit", preset=name) for name in ("subsampled", "wald", "turning")
    )
    assert refuted.values["refuted"]
    assert refuted.kinds["loss"] == "confidence bound"
    assert "refutes the claimed ε = 1" in refuted.answer
    assert wald.values["loss"] == math.inf
    assert 0.99 < laplace.values["loss"] <= 1
    assert laplace.table("losses")["loss"].max() <= 1 + 1e-9
    verdicts = refuted.table("comparison").set_index("method")["verdict"]
    assert verdicts[verdicts == "refuted"].index.tolist() == [LABELS["subsampled_published"]]
