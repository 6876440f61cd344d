"""A million-row CSV through `read_table`, beside `pandas.read_csv` told the file's dialect."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import heading, in_turn, row
from workbench import datasets

ROWS = 1_000_000
MAX_RATIO = 5


def survey() -> pd.DataFrame:
    """Return whole numbers, decimals with gaps, and categories."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "age": random.integers(18, 90, ROWS),
            "region": random.choice(["North", "South East", "Île-de-France", "West"], ROWS),
            "income": np.where(random.random(ROWS) < 0.02, np.nan, random.lognormal(10, 1, ROWS)),
            "smoker": random.choice(["yes", "no"], ROWS),
            "score": random.normal(size=ROWS),
        }
    ).round({"income": 2, "score": 4})


def main() -> None:
    table = survey()
    numbers = pd.DataFrame(np.random.default_rng(1).integers(0, 100, (ROWS, 4)), columns=[*"abcd"])
    adult = datasets.load("adult").sample(ROWS, replace=True, random_state=0, ignore_index=True)
    european = {"sep": ";", "decimal": ","}
    cases = (
        ("a survey, 6 columns", table, {}, {}),
        (
            "the same with semicolons, decimal commas, CRLF and NA",
            table,
            {**european, "lineterminator": "\r\n", "na_rep": "NA"},
            european,
        ),
        ("small whole numbers, 4 columns", numbers, {}, {}),
        ("rows of Adult, 15 columns, text in quotes", adult, {"quoting": 2}, {}),
    )
    heading("Reading a million-row CSV")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, written, write, read in cases:
            written.to_csv(path, index=False, **write)
            pd.testing.assert_frame_equal(datasets.read_table(path), written, check_exact=True)
            ours, theirs = in_turn(
                functools.partial(datasets.read_table, path),
                functools.partial(pd.read_csv, path, **read),
                repeats=21,
            )
            row(
                f"`read_table` against `pandas.read_csv`: {name} "
                f"({path.stat().st_size / 1e6:.0f} MB)",
                f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.2f}×",
                f"at most {MAX_RATIO}×",
                ours <= MAX_RATIO * theirs,
            )


if __name__ == "__main__":
    main()
