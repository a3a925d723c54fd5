"""The parametric bootstrap that every test here shares."""

from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np
from numpy.typing import ArrayLike

from ..utils.arrays import FloatArray
from ..utils.formatting import format_count, format_pvalue, is_minimum_pvalue
from ..utils.parallel import map_in_threads
from ..utils.progress import create_progress_bar
from ..utils.validation import MAX_REPLICATES, OptionError, check_integer, check_probability


def in_batches(
    draw: Callable[[int, int], FloatArray], n_boot: int, size: int, label: str, done: int = 0
) -> Generator[FloatArray]:
    """`draw(batch number, count)` for all replicates past those `done`, in order, on threads."""
    firsts = range(done, n_boot, size)
    batches = map_in_threads(lambda first: draw(first // size, min(size, n_boot - first)), firsts)
    with closing(batches), create_progress_bar(label, n_boot - done, "simulation") as bar:
        for batch in batches:
            bar.update(len(batch))
            yield batch


def pvalue_of(statistic: float, null: FloatArray) -> float:
    return (1 + int((null >= statistic).sum())) / (1 + len(null))


def describe_pvalue(pvalue: float, replicates: int) -> str:
    shown, runs = format_pvalue(pvalue, replicates), format_count(replicates, "simulation")
    source = (
        f", the least that {runs} can show"
        if is_minimum_pvalue(pvalue, replicates)
        else f" from {runs}"
    )
    return f"p {shown}{source}"


def wilson_interval(share: ArrayLike, n: int) -> tuple[FloatArray, FloatArray]:
    """The 95% interval of a share of n trials. It keeps its width at 0 and at 1."""
    seen, pull = np.asarray(share), 1.96**2 / n
    middle = (seen + pull / 2) / (1 + pull)
    half = np.sqrt(pull * seen * (1 - seen) + pull**2 / 4) / (1 + pull)
    return np.clip(middle - half, 0, seen), np.clip(middle + half, seen, 1)


def check_replicates(n_boot: int, alpha: float | None = None, name: str = "n_boot") -> None:
    check_integer(name, n_boot, 1, MAX_REPLICATES)
    if alpha is not None:
        check_probability("alpha", alpha)
        if 1 / (1 + n_boot) > alpha:
            raise OptionError(
                f"With {name} = {n_boot}, p cannot fall to the level {alpha:g}; "
                f"use at least {np.ceil(1 / alpha - 1):.0f}."
            )
