"""A sample made ready for fitting: redundant columns out, the rest centred, floors set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...preprocessing.quantization import count_distinct, detect_quantization
from ...utils.arrays import FloatArray, Sample
from ...utils.formatting import format_count
from ...utils.parallel import limit_blas_threads
from ...utils.random_streams import subsample_rows
from ...utils.validation import InputError
from ..model import Mixture
from .arrays import Samples

MAX_COLUMNS = 500
_ROWS_TO_INSPECT = 20_000


@dataclass(frozen=True, eq=False)
class CentredTable:
    rows: FloatArray  # (values - origin) / unit, of the kept columns; NaN in the gaps
    counts: FloatArray
    columns: tuple[str, ...]
    origin: FloatArray
    unit: float
    steps: FloatArray  # each column's rounding, or 0, in the rows' unit
    floors: FloatArray  # least variances, in the rows' unit
    box: FloatArray  # (2, d) each column's least and greatest value, in the data's units
    is_moderate: bool  # float32 can hold the squares of the rows
    n_values: float  # those that are not missing
    complete_share: float  # of the rows
    n_dropped: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, sample: Sample) -> CentredTable:
        values, (n, d) = sample.values, sample.values.shape
        if d > MAX_COLUMNS:
            raise InputError(f"At most {MAX_COLUMNS} columns can be fitted together, not {d:,}.")
        if sample.n < 3:
            raise InputError(f"Too few rows: {sample.n}, where a fit takes at least 3.")
        inspected = subsample_rows(values, _ROWS_TO_INSPECT)
        if np.isnan(inspected).all(axis=0).any():
            inspected = values
        lows, highs = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        present = [column[~np.isnan(column)] for column in inspected.T]
        # Medians keep the bulk's digits in float32 beside an outlier.
        middles = np.array([np.median(column) for column in present])
        offsets = (np.abs(column - middle) for column, middle in zip(present, middles, strict=True))
        spreads = np.array([np.sort(offset)[int(0.9 * len(offset))] for offset in offsets])
        spreads = np.where(spreads > 0, spreads, highs - lows)
        with limit_blas_threads():
            kept, notes = _informative_columns(inspected - middles, spreads, sample.columns)
        origin = middles[kept]
        unit = float(2 ** np.round(np.log2(np.median(spreads[kept]))))  # whole numbers stay exact
        for column in kept:
            least, most = spreads[column], highs[column] - lows[column]
            if least < max(1e-30 * unit, 1e-140) or most > min(1e32 * unit, 1e31 * least, 1e145):
                raise InputError(
                    f"Column {sample.columns[column]!r} runs from {lows[column]:.3g} to "
                    f"{highs[column]:.3g}, too wide or narrow a range to fit with the others. "
                    "Rescale it, or mark its extreme values as missing."
                )
        sds = np.array([present[column].std() or np.nanstd(values[:, column]) for column in kept])
        rows = np.empty((n, len(kept)))
        for start in range(0, n, 4096):
            rows[start : start + 4096] = (values[start : start + 4096, kept] - origin) / unit
        steps, least_sds = np.array([_resolution(present[column]) for column in kept]).T / unit
        floors = np.where(least_sds > 0, least_sds, 0.1 * sds / unit) ** 2
        counts = np.ones(n) if sample.counts is None else np.array(sample.counts, float)
        gaps = np.isnan(rows).sum(axis=1)
        if gaps.any():
            # Neighbours with the same gaps share most of their work.
            order = np.lexsort([*np.packbits(np.isnan(rows), axis=1).T, gaps])
            rows, counts, gaps = rows[order], counts[order], gaps[order]
            notes += (
                f"{format_count(counts[gaps > 0].sum(), 'row')} with gaps "
                "counted for the values that are there.",
            )
        is_moderate = spreads[kept].min() / unit > 1e-9 and (highs - lows)[kept].max() / unit < 1e9
        return cls(
            rows,
            counts,
            tuple(sample.columns[column] for column in kept),
            origin,
            unit,
            steps,
            floors,
            box=np.array([lows, highs])[:, kept],
            is_moderate=bool(is_moderate),
            n_values=float(np.sum(counts * (len(kept) - gaps))),
            complete_share=float(np.average(gaps == 0, weights=counts)),
            n_dropped=sample.n_dropped,
            notes=sample.notes + notes,
        )

    @cached_property
    def gap_share(self) -> float:
        return float(1 - self.n_values / (self.counts.sum() * len(self.columns)))

    @cached_property
    def repeated_rows(self) -> NDArray[np.intp]:
        """Each row's number, as often as it was seen."""
        return np.repeat(np.arange(len(self.rows)), self.counts.astype(int))

    def samples(self, rows: FloatArray, counts: FloatArray, noise: bool) -> Samples:
        """Rows (samples, n, d) like this table's, made ready for EM."""
        ranges = np.nanmax(rows, axis=1) - np.nanmin(rows, axis=1) if noise else 0
        log_ranges = np.log(np.maximum(ranges, np.sqrt(self.floors))) if noise else None
        return Samples(rows, counts, self.floors, self.complete_share, self.is_moderate, log_ranges)

    @cached_property
    def _gap_driver(self) -> tuple[int, NDArray[np.intp]]:
        """The column that best foretells the others' gaps, and the rows that have it, in its order.

        Gaps that crowd at one end let a component there overfit. Replicates must allow the same.
        """
        rows = self.rows[self.repeated_rows]
        gaps, strongest = np.isnan(rows).sum(axis=1), -1.0
        shuffled = np.random.default_rng(0).permutation(len(rows))  # or ties would sort by gaps
        for column, values in enumerate(rows.T):
            order = shuffled[np.argsort(values[shuffled], kind="stable")]
            places = order[~np.isnan(values[order])]
            trend = np.linspace(-1, 1, len(places))
            strength = abs(np.sum(trend * gaps[places])) / np.sqrt(len(places))
            if strength > strongest:
                strongest, driver = strength, (column, places)
        return driver

    def imitate(self, mixture: Mixture, count: int, rng: np.random.Generator) -> NDArray:
        """Samples from a mixture, (count, n, d), with this table's scale, rounding and gaps."""
        drawn = mixture.sample(count * len(self.repeated_rows), rng)
        drawn -= self.origin
        drawn /= self.unit
        for column in np.flatnonzero(self.steps):
            drawn[:, column] = np.round(drawn[:, column] / self.steps[column]) * self.steps[column]
        samples = drawn.reshape(count, -1, len(self.columns))
        if self.gap_share:
            driver, places = self._gap_driver
            seen = samples[:, places]
            ranks = seen[:, :, driver].argsort(axis=1)
            samples[:, places] = seen[np.arange(count)[:, None], ranks]
            samples[:, np.isnan(self.rows)[self.repeated_rows]] = np.nan
        return samples


def _resolution(column: FloatArray) -> tuple[float, float]:
    """A column's rounding step, and the least sd that keeps a component off its ties."""
    rounding = detect_quantization(*count_distinct(column))
    values = rounding.values
    spread = (values[3 * len(values) // 4] - values[len(values) // 4]) / 1.35
    least = 1e-9 * spread
    if rounding.step:
        # At 0.6 steps a component gains nothing by sitting on one rounded value.
        least = np.clip(column.std() / 2, rounding.step / np.sqrt(12), 0.6 * rounding.step)
    elif not rounding.is_exact:
        least = 0.6 * np.median(
            (rounding.upper - rounding.lower).repeat(rounding.counts.astype(int))
        )
    if rounding.counts[rounding.find_point_masses()].sum() > 0:
        least = max(least, 0.05 * min(spread, column.std()))
    return rounding.step, least


def _informative_columns(
    centred: FloatArray, spreads: FloatArray, names: tuple[str, ...]
) -> tuple[NDArray[np.intp], tuple[str, ...]]:
    """The columns that are neither constant nor determined by earlier ones, and why others went."""
    varies = spreads > 0
    notes = [f"Left out {names[column]!r}: it is constant." for column in np.flatnonzero(~varies)]
    if not varies.any():
        raise InputError("Every column is constant.")
    # One wild row would make all columns look alike, so the farthest rows are shrunk.
    is_seen = ~np.isnan(centred)
    offsets = np.where(is_seen, centred, 0) / np.where(varies, spreads, 1)
    reach = np.abs(offsets).max(axis=1)
    is_complete = is_seen.all(axis=1)
    twins = _twins_despite_gaps(offsets[reach < 10], is_seen[reach < 10])
    if is_complete.sum() > 2 * len(names) + 10:
        offsets, reach = offsets[is_complete], reach[is_complete]
    offsets -= offsets[reach.argmin()]
    offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True) / 10, 1)
    lengths = np.linalg.norm(offsets, axis=0) + 1e-100
    products = offsets.T @ offsets / np.outer(lengths, lengths)
    twins |= np.abs(products) > 1 - 1e-10
    remainder, kept = products.copy(), list[int]()
    for column in np.flatnonzero(varies).tolist():
        if twins[column, kept].any():
            twin = names[kept[twins[column, kept].argmax()]]
            notes.append(f"Left out {names[column]!r}: it duplicates {twin!r}.")
        elif products[column, column] < 0.5:  # it varies only in rows that were not inspected
            kept.append(column)
        elif remainder[column, column] > 1e-10:
            remainder -= np.outer(remainder[column], remainder[column]) / remainder[column, column]
            kept.append(column)
        elif len(kept) + 1 < len(offsets):
            notes.append(f"Left out {names[column]!r}: it is collinear with earlier columns.")
        else:  # with so few rows, any column is a combination of the others
            kept.append(column)
    return np.array(kept), tuple(notes)


def _twins_despite_gaps(offsets: FloatArray, is_seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which pairs of columns, (d, d), agree on the ten or more rows that have both."""
    if is_seen.all():
        return np.zeros((is_seen.shape[1],) * 2, bool)
    seen = is_seen.astype(float)
    shared, sums = seen.T @ seen, offsets.T @ seen
    spreads = shared * (np.square(offsets).T @ seen) - sums**2
    products = shared * (offsets.T @ offsets) - sums * sums.T
    varies = np.minimum(spreads, spreads.T) > 1e-6 * shared**2
    return (shared >= 10) & varies & (products**2 > (1 - 1e-10) * spreads * spreads.T)
