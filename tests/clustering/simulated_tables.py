"""Simulated tables with known clusters, shared by the tests of clustering."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.verdicts import counts

BLOOD_MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD20", "blank"]


def simulate_blood_counts(row_count=3000):
    rng = np.random.default_rng(1)
    labels = rng.choice(3, row_count, p=[0.6, 0.25, 0.15])
    is_positive = np.array([[1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0]], bool)
    shape = (row_count, 6)
    values = np.where(is_positive[labels], counts(rng, 90, 8, shape), counts(rng, 0.6, 1, shape))
    return pd.DataFrame(values, columns=BLOOD_MARKERS, dtype=float), labels


def simulate_two_clusters(row_count=2000, column_count=5):
    labels = np.arange(row_count) % 3 == 0
    noise = np.random.default_rng(1).normal(size=(row_count, column_count))
    return noise + 10 + 6 * labels[:, None], labels


def simulate_tissue(row_count=3000):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, row_count, p=[0.5, 0.3, 0.2])
    means = np.array([[7, 7, 4, 5, 5, 6], [7, 4, 4, 5, 5, 6], [4, 4, 7, 5, 5, 6]])[labels]
    columns = ["CD3", "CD4", "CD20", "NCAM", "SMA", "DAPI"]
    return pd.DataFrame(rng.lognormal(means, 0.25), columns=columns)


def assert_recovered(grouping, labels, min_rand_index=0.98):
    assert grouping.groups.n_groups == len(set(labels))
    assert adjusted_rand_score(labels, grouping.labels) >= min_rand_index
