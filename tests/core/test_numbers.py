import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.core import InputError, checks, device, progress, roots
from workbench.core.formatting import format_number


@given(st.floats(1e-300, 1e300))
def test_text_rounds_the_way_it_is_told(value):
    down, up = (float(format_number(value, way).replace(",", "")) for way in ("down", "up"))
    assert value * (1 - 1e-3) <= down <= value * (1 + 1e-13)
    assert value * (1 - 1e-13) <= up <= value * (1 + 1e-3)


@given(st.floats(1e-200, 1e200), st.sampled_from(["smooth", "step", "flat", "nan"]))
def test_the_search_ends_just_on_the_passing_side(root, shape):
    excess = {
        "smooth": lambda x: 1 - x / root,
        "step": lambda x: 1 if x < root else -1,
        "flat": lambda x: max(0, 1 - x / root),
        "nan": lambda x: math.nan if x < root else -1,
    }[shape]
    found = roots.smallest_passing(excess)
    assert excess(found) <= 0
    assert found == pytest.approx(root, rel=1e-11, abs=0)


def test_a_search_with_no_crossing():
    assert roots.smallest_passing(lambda x: 1) == math.inf
    assert roots.smallest_passing(lambda x: -1) == 0


@given(st.integers(1, 300), st.integers(0, 400))
def test_the_integer_search(least, start):
    found = roots.smallest_passing_integer(lambda n: n >= least, start, most=200)
    assert found == (least if least <= 200 else None)


@pytest.mark.parametrize("value", [math.nan, math.inf, -1, "1", None, True, 1j, 10**400, [1]])
def test_checks_name_the_argument(value):
    with pytest.raises(InputError, match="rate must be"):
        checks.number("rate", value, at_least=0)
    with pytest.raises(InputError, match="steps must be"):
        checks.integer("steps", value, at_least=0, at_most=10)


def test_huge_weights_do_not_overflow():
    assert checks.weights("p", [1e308, 1e308]).tolist() == [0.5, 0.5]


def test_nested_progress_counts_as_its_share():
    heard = []
    with progress.listen(lambda fraction, _: heard.append(fraction)), progress.share(0.5, 1):
        list(progress.steps("ab"))
    assert heard == [0.5, 0.75]


def test_a_missing_gpu_falls_back_or_says_why(monkeypatch):
    monkeypatch.setattr(device, "cuda_problem", lambda: "CuPy is not installed")
    assert device.resolve("auto") == "cpu"
    with pytest.raises(InputError, match="CuPy is not installed"):
        device.resolve("cuda")
