"""The columns of new data are matched to those of a fit by name."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.arrays import select_fitted_frame

FRAME = pd.DataFrame(
    np.random.default_rng(0).normal(6, 1, (50, 2)) + [0, 50], columns=["CD3", "CD4"]
)
REORDERED_FRAME = FRAME[["CD4", "CD3"]]


@pytest.fixture(scope="module")
def mixture():
    return al.fit(FRAME, k=2).mixture


def test_logpdf_matches_columns_by_name(mixture):
    np.testing.assert_array_equal(mixture.logpdf(REORDERED_FRAME), mixture.logpdf(FRAME.to_numpy()))


def test_predict_matches_columns_by_name(mixture):
    np.testing.assert_array_equal(mixture.predict(REORDERED_FRAME), mixture.predict(FRAME))


def test_predict_rejects_missing_column(mixture):
    with pytest.raises(al.InputError, match="CD4"):
        mixture.predict(FRAME.rename(columns={"CD4": "CD8"}))


def test_plot_fit_matches_columns_by_name():
    figure = al.plot_fit(al.fit(FRAME["CD3"], k=1), REORDERED_FRAME)
    _, x_max = figure.axes[0].get_xlim()
    assert x_max < 20  # CD3 is near 6, and CD4 is near 56


def test_select_fitted_frame_rejects_array_of_other_width():
    with pytest.raises(al.InputError, match="3 columns; the fit has 2"):
        select_fitted_frame(np.eye(3), columns=("CD3", "CD4"))
