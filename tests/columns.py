"""Simulated columns and assertions that the tests of gating share."""

import numpy as np
import pandas as pd

import analysis_lib as al


def get_shares(assessment, expected_verdict):
    """Return the share above each gate, after asserting the verdict."""
    assert assessment.verdict == expected_verdict
    return assessment.gate_table["share_above"].tolist()


def compute_positive_share(values, **options):
    return np.mean(values > al.assess(values, **options).gate)


def simulate_three_modes():
    """Return 80% negative, 17% dim and 3% bright values."""
    rng = np.random.default_rng(0)
    return np.repeat([60, 1200, 15_000], [4000, 850, 150]) * rng.lognormal(0, 0.3, 5000)


def simulate_staining(rng, share, n=2000):
    return np.where(rng.random(n) < share, 3000, 100) * rng.lognormal(0, 0.35, n)


def stack_specimens(samples, marker="x"):
    """Return a table with one specimen, named s0, s1, ..., for each of `samples`."""
    frames = (pd.DataFrame({marker: values, "sample": f"s{i}"}) for i, values in enumerate(samples))
    return pd.concat(frames, ignore_index=True)
