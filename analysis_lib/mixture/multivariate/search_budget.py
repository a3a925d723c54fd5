"""How hard the search tries, and how long that takes.

Both are rules on the table's size and never on the clock, so that a seed fixes the result.
"""

from typing import NamedTuple

import numpy as np

from ...utils.arrays import FloatArray
from .em import Heats
from .splits import CUTS, Cut

TO_THE_TOP = ((10, 1),) * 50
_BRIEF: Heats = ((4, 1), (10, 1))
MANY_COLUMNS = 16  # with more, each start costs too much to try them all


class Effort(NamedTuple):
    cuts: tuple[Cut, ...]  # of each component
    own_rows: int  # of a component, to seek its splits on
    restarts: int
    first_heats: Heats
    last_heats: Heats
    racing_rows: int = 0  # if not 0, the first heats are run on a sample of so many
    scouted: int = 0  # if not 0, only so many splits go on from a trial on their parents' rows
    lloyd_steps: int = 2


def size_classes(n: float, d: int) -> tuple[bool, bool]:
    """Whether a table is small, and whether large. A row's posteriors cost about 16 columns."""
    return n * d <= 5_000, n * (d + 16) > 1_200_000


def tolerance_for(n: float, d: int, prices: FloatArray) -> FloatArray:
    """A small share of what BIC charges for one more component, which has `prices` parameters."""
    return (1e-4 if size_classes(n, d)[0] else 1e-3) * prices * np.log(n) / 2


def effort_for(n: int, d: int, code: str, k: int, fills: bool, leaps: bool) -> Effort:
    """The first fits get most, as they are cheap and every later one builds on them."""
    if leaps:
        effort = Effort((), 0, 1, ((4, 1),), ((14, 1),), lloyd_steps=8)
    elif size_classes(n, d)[0] and d <= 2 * MANY_COLUMNS:
        effort = _with_few_rows(n, d, k)
    else:
        effort = _with_many_columns(n, d, code, k) if d > MANY_COLUMNS else _with_many_rows(n, d, k)
    # A sample that `fills` the gaps is worth having even if it is no shorter.
    sample = min(max(2000, 160 * d), n)
    return effort._replace(racing_rows=sample if sample < n or fills else 0)


def _with_few_rows(n: int, d: int, k: int) -> Effort:
    """With the fewest, a step's time is mostly Python's, so they get fewer steps."""
    extra = TO_THE_TOP[: n * d // 1000]
    if k > 4:
        return Effort(CUTS[2:4], 48, 2 * len(extra), ((3, 4),), ((5, 1), (6, 1), *extra))
    restarts = round({2: 6, 3: 8, 4: 16}[k] * np.clip(n * d / 450, 1, k))
    heats = ((3, 3 * k + restarts // 3), (4, 2 * k)), ((4, 2), (6, 1), (12, 1), (12, 1), *extra)
    return Effort(CUTS[:-1], 48, restarts, *heats)


def _with_many_rows(n: int, d: int, k: int) -> Effort:
    is_large = size_classes(n, d)[1]
    if k > 4:
        last_heats = _BRIEF if is_large else ((4, 2), (6, 1), *TO_THE_TOP[:2])
        return Effort(CUTS, 300, 6, ((3, 3), (5, 1)), last_heats, scouted=3, lloyd_steps=5)
    last_heats = _BRIEF if is_large else ((5, 4), (8, 2), *TO_THE_TOP[:4])
    return Effort(CUTS, 300, 12 * k, ((4, 14), (5, 4 if is_large else 7)), last_heats)


def _with_many_columns(n: int, d: int, code: str, k: int) -> Effort:
    own_rows = min(max(2000, 40 * d), max(14000, 350 * d) // k, 3 * n // k)
    room = 5 * 10**6 // (k * d * (1 if code[2] == "I" else d))  # for so many starts, in memory
    is_cheap = code[2] == "I" or code == "EEE"
    if k <= 9 and (is_cheap or not size_classes(n, d)[1]):
        heats = ((4, 5), (6, 2)), ((5, 2), (6, 1), (10, 1))
        cuts = CUTS[3:] + CUTS[5:7] * (12 // k)  # a sought direction depends on where it starts
        return Effort(cuts, own_rows, min(9, room), *heats, scouted=3, lloyd_steps=8)
    restarts = min(3 if is_cheap or k <= 6 else 0, room)
    return Effort(CUTS[3:], own_rows, restarts, ((3, 2), (5, 1)), _BRIEF, scouted=2, lloyd_steps=6)


def ladder_seconds(n: int, d: int, model: str, k: int, gap_share: float = 0.0) -> float:
    """What one core takes to fit 1 to k components, to a factor of two or three.

    Fitted to times on normal rows, from 150 by 3 to 50,000 by 40 and 5,000 by 96.
    """
    is_small, is_large = size_classes(n, d)
    per_row, per_step = 7e-9 * (d + 16), 6e-5
    if gap_share:
        per_row += 6e-7 * (1 + gap_share * d)
    if model[2] != "I":
        per_row += 6e-10 * d**2
        per_step += (4e-8 if model[1] == model[2] else 2e-7) * d**3
    return (1 if is_small else 0.7 if is_large else 1.7) * k**1.5 * (n * per_row + per_step)
