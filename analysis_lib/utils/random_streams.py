"""Seeded random number generators and subsamples."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def spawn_rng(seed: int, *spawn_key: int) -> np.random.Generator:
    """Return an independent generator for `spawn_key`, unaffected by threads or call order."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=spawn_key))


def subsample_rows(values: NDArray, max_rows: int, seed: int = 0) -> NDArray:
    """Return at most `max_rows` rows of `values`, drawn without replacement, in their order.

    The draw is random because a fixed stride could miss a population whose rows are interleaved.
    """
    if len(values) <= max_rows:
        return values
    indices = np.random.default_rng(seed).choice(len(values), max_rows, replace=False)
    return values[np.sort(indices)]


def subsample_frame(frame: pd.DataFrame, max_rows: int, seed: int = 0) -> pd.DataFrame:
    """Return at most `max_rows` rows of `frame`, drawn as in `subsample_rows`."""
    if len(frame) <= max_rows:
        return frame
    return frame.take(subsample_rows(np.arange(len(frame)), max_rows, seed))
