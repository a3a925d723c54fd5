"""The summary of many columns."""

import numpy as np

from analysis_lib.report.summary import holm


def test_holm_matches_worked_example():
    adjusted = holm(np.array([0.01, np.nan, 0.04, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, np.nan, 0.06, 0.06, 0.02])
