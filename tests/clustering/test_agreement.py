"""`agreement`, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

import analysis_lib as al
from tests.clustering.simulated_tables import simulate_two_clusters


def test_agreement_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 500, p=[0.5, 0.3, 0.2])
    clusters = np.where(rng.random(500) < 0.2, rng.integers(3, size=500), codes)
    scores = al.agreement(clusters, pd.Series(np.array(["B", "NK", "T"])[codes])).scores
    assert scores["group"].tolist() == [0, 1, 2]
    expected = np.transpose(precision_recall_fscore_support(codes, clusters, average=None))
    np.testing.assert_allclose(scores[["precision", "recall", "f1", "rows"]], expected)


def test_agreement_refuses_when_every_label_is_ignored():
    with pytest.raises(al.InputError, match="No row has both"):
        al.agreement([1, 2], pd.Series(["a", "a"]), ignore="a")


def test_agreement_aligns_reordered_series():
    X, labels = simulate_two_clusters(1200, 2)
    table = pd.DataFrame(X, index=[f"cell{index}" for index in range(1200)], columns=["a", "b"])
    reordered = pd.Series(labels, table.index).sort_values()
    assert al.agreement(al.find_groups(table), reordered).adjusted_rand_index == 1
