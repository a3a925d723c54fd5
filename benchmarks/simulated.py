"""Simulated tables whose groups are hard to find."""

import numpy as np
import pandas as pd


def overlapping_groups(n, d, k=8, seed=0, skew=0.05, gap=5.5):
    """Rows and labels of k correlated, skewed groups, the largest about five times the smallest.

    All groups share strong common factors, as markers share a cell's brightness, so they overlap
    in every column and along the longest axes. Their means lie about `gap` noise sds apart.
    """
    rng = np.random.default_rng(seed)
    weights = np.geomspace(1, 0.2, k)
    labels = rng.choice(k, n, p=weights / weights.sum())
    shared = rng.normal(size=(3, d)) * 0.6
    rows = rng.normal(size=(n, d))
    rows = np.expm1(skew * rows) / skew
    for group in range(k):
        own = np.flatnonzero(labels == group)
        loadings = np.vstack([shared, rng.normal(size=(3, d)) * 0.35])
        mean = rng.normal(size=d) * gap / np.sqrt(2 * d)
        noise = rows[own] * np.exp(rng.normal(0, 0.15, d))
        rows[own] = mean + noise + rng.normal(size=(len(own), 6)) @ loadings
    return rows, labels


def missing_at_random(rows, rng, share=0.2):
    """The rows with this share of values blanked, the more often the higher the first column."""
    n, d = rows.shape
    ranks = (rows[:, 0].argsort().argsort() + 0.5) / n
    gaps = rng.random((n, d)) < (3 * ranks**2 * share * d / (d - 1))[:, None]
    gaps[:, 0] = False
    return np.where(gaps, np.nan, rows)


def simulate_stained_specimens(shares, shifts, gap=5.0, responses=0.0, n=2000, seed=0):
    """A row's `label` says whether it is positive, or has responded."""
    rng = np.random.default_rng(seed)
    parts = []
    for number, (share, shift, response) in enumerate(np.broadcast(shares, shifts, responses)):
        positive = rng.random(n) < share
        values = 100 * np.exp((rng.normal(size=n) + shift + response + gap * positive) / 2)
        columns = {"sample": f"s{number}", "x": values, "label": positive | (response > 0)}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def simulate_synapses(rng, row_count=10_000, correlation=0.3, tail_proportion=0.1):
    """Return eight correlated lognormal markers, of which the first four share a tail."""
    factor = np.sqrt(correlation) * rng.normal(size=(row_count, 1))
    logs = factor + np.sqrt(1 - correlation) * rng.normal(size=(row_count, 8))
    tail_count = int(tail_proportion * row_count)
    logs[:tail_count, :4] += rng.exponential(2, (tail_count, 1))
    names = ["GAD", "VGAT", "PV", "Gephyrin", "Synapsin", "VGlut1", "PSD95", "GluR2"]
    return pd.DataFrame(np.exp(6 + 0.6 * logs), columns=names)
