"""Work that is skipped only where it could not change an answer."""

import numpy as np
import pytest

import analysis_lib as al


def test_steps_past_the_chosen_k_stop_at_ten_exceedances_of_the_same_draws():
    rows = np.random.default_rng(3).normal(size=300)
    quick, full = (al.select_k(rows, max_k=3, n_boot=399, early_stop=s) for s in (True, False))
    assert quick.k == full.k == 1
    for short, whole, enough in zip(quick.tests, full.tests, (20, 10), strict=True):
        null = short.null_distribution
        assert (null >= short.statistic).sum() == enough
        np.testing.assert_array_equal(null, whole.null_distribution[: len(null)])


@pytest.mark.parametrize(("shift", "kind"), [(5, al.SplitTest), (0, al.LikelihoodRatioTest)])
def test_only_a_decisive_split_test_stands_in_for_a_bootstrap_of_seconds(shift, kind):
    rows = np.random.default_rng(0).normal(size=(600, 3))
    rows[:200] += shift
    # The estimated duration of 2,599 replicates just exceeds the threshold of 1 second.
    test = al.compare_components(rows, al.bic_grid(rows, ks=[1, 2]), 1, 2, n_boot=2599)
    assert type(test) is kind and (test.pvalue < 1e-5) == bool(shift)
