import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from workbench import InputError, ndis

TABLE = pd.DataFrame({"a": [1.0, 2, 6], "t": [10, 20, 60]})


def test_features_are_scaled_and_encoded():
    table = pd.DataFrame(
        {"a": [1e308, -1e308, 0, np.inf], "b": list("xyxx"), "c": 7, "t": [3, 1, 2, 1]}
    )
    found = ndis.encode_table(table, "t", positive="2", scaling="range")
    assert found.names == ("a", "b = x", "b = y", "c")
    assert found.rows.tolist() == [[1, 1, 0, 0], [-1, 0, 1, 0], [0, 1, 0, 0]]
    assert found.target.tolist() == [-1, -1, 1]


def test_a_numeric_target_is_standardised_like_the_features():
    found = ndis.encode_table(TABLE, "t", features=TABLE.columns[:1])
    expected = np.array([-2, -1, 3]) / np.sqrt(14 / 3)
    assert found.rows[:, 0] == pytest.approx(expected)
    assert found.target == pytest.approx(expected)
    assert not found.two_classes
    assert "only if those are public" in found.notes[0]


def test_without_scaling_nothing_is_taken_to_be_public():
    found = ndis.encode_table(TABLE, "t", scaling="none")
    assert (found.rows.tolist(), found.notes) == ([[1], [2], [6]], ())


@pytest.mark.parametrize(
    "change",
    [
        {"table": [[1, 2]]},
        {"table": TABLE[["t", "t"]]},
        {"target": "u"},
        {"features": "a"},
        {"positive": 10},
        {"scaling": "log"},
    ],
)
def test_bad_arguments_are_refused(change):
    with pytest.raises(InputError, match=f"^{next(iter(change))} must"):
        ndis.encode_table(**{"table": TABLE, "target": "t", **change})


def test_importing_the_topic_does_not_need_pandas():
    script = "import sys, workbench.ndis; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
