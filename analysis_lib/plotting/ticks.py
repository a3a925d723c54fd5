"""Axis ticks on a transformed scale, labeled in the column's original units."""

import numpy as np

from ..preprocessing.transforms import Transform


def compute_ticks(
    transform: Transform, low: float, high: float, max_ticks: int
) -> dict[float, str]:
    """Return tick labels by position, for an axis from `low` to `high` on the transformed scale.

    Candidates are tried from the roundest value, and accepted if they are not too close to a tick.
    """
    minimum, maximum = transform.invert([low, high])
    width = maximum - minimum
    step = 10.0 ** np.floor(np.log10(width / max_ticks))
    step *= next(factor for factor in (1, 2, 5, 10) if width / step / factor < max_ticks)
    multiples = np.arange(np.ceil(minimum / step), maximum / step + 1e-9)
    candidates = (multiples * step + 0.0).tolist()  # adding 0.0 turns -0.0 into 0.0
    if transform.name in ("log", "arcsinh") and maximum > 4 * minimum:
        max_exponent = np.floor(np.log10(max(-minimum, abs(maximum))))
        decades = 10.0 ** (max_exponent - np.arange(12))
        round_values = np.outer(np.outer((1, 3, 2, 5), decades), (1, -1)).ravel()
        candidates = [0.0, *round_values, *candidates]
    ticks: dict[float, str] = {}
    for value in candidates:
        position = float(transform.apply(value))
        is_in_domain = transform.name != "log" or value - transform.shift >= transform.scale / 2
        has_room = all(abs(position - other) >= (high - low) / max_ticks for other in ticks)
        if is_in_domain and has_room and low <= position <= high:
            ticks[position] = f"{value / 1e6:,.10g}M" if abs(value) >= 1e6 else f"{value:,.10g}"
    return ticks
