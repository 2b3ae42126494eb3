"""Results that release 99041af saved, in version 2 of the format, open whole and still predict."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shipped import PROBLEMS

import cvxc

FOLDER = Path(__file__).parent / "99041af"
SAVED = json.loads((FOLDER / "report.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_it_opens_whole(suffix):
    fit = cvxc.load(FOLDER / f"report{suffix}")
    assert (SAVED["version"], fit.status, fit.objective) == (2, SAVED["status"], SAVED["objective"])
    for name, values in (SAVED["variables"] | SAVED["outputs"]).items():
        np.testing.assert_array_equal(fit[name], np.array(values, float))
        assert fit.labels(name) == SAVED["labels"].get(name, fit.labels(name))


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_it_predicts(suffix):
    """With an intercept, the fitted values of least squares have the mean of the response."""
    table = pd.read_csv(PROBLEMS / "data" / "stackloss.csv")
    guess = cvxc.load(FOLDER / f"report{suffix}").predict({"D_test": table})["guess"]
    assert guess.mean() == pytest.approx(table["stackloss"].mean())
