"""The rows and columns to cluster, and their transforms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..gating.column_summary import ColumnSummary, summarize_column
from ..gating.gates import get_primary_gate
from ..gating.modality import assess_modality
from ..gating.thresholds import MAX_SIGNAL_PROPORTION, MIN_CENSORED_PROPORTION, SKEW_REPLICATES
from ..gating.valleys import Valley
from ..io.column_roles import is_design_variable, is_stain
from ..io.table import get_provenance, record_provenance
from ..preprocessing.automatic_transform import choose_common_transforms, has_common_unit
from ..preprocessing.transform_selection import TransformSpecs, choose_transforms, parse_transforms
from ..preprocessing.transforms import Transform
from ..utils.arrays import BoolArray, FloatArray
from ..utils.names import filter_names
from ..utils.parallel import map_in_threads
from ..utils.random_streams import subsample_frame
from ..utils.validation import InputError
from . import thresholds
from .blank_rows import BlankRule, fit_blank_rule
from .model import apply_transforms

_MAX_TRANSFORM_ROWS = 20_000  # from which the transforms are chosen


class ColumnProfile(NamedTuple):
    """What clustering uses of a column's modality. Values are in the column's original units."""

    gate: float  # the primary gate, or NaN
    tail_gate: float  # or 0
    valleys: tuple[Valley, ...]
    transform: Transform
    limits: FloatArray  # a value outside these two is an outlier
    has_minor_point_masses: bool  # beside a single peak, such as dropouts or clipped values


@dataclass(frozen=True, eq=False)
class PreparedRows:
    """The rows to fit. Both frames are indexed by row number, and lack outliers and blank rows."""

    raw: pd.DataFrame
    transformed: pd.DataFrame
    transforms: dict[str, Transform]
    profiles: dict[str, ColumnProfile]
    limits: FloatArray  # (2, n_columns), from the profiles
    blank_rule: BlankRule
    has_common_unit: bool  # after the transforms
    exclusion_reasons: dict[str, str]  # by column

    @property
    def is_above_valley(self) -> BoolArray:
        """For each row and column, whether the value is above the column's highest valley."""
        valleys = (profile.valleys for profile in self.profiles.values())
        return self.raw.to_numpy() > [item[-1].position if item else np.inf for item in valleys]


def prepare_rows(
    sample: pd.DataFrame, markers: pd.DataFrame, specs: TransformSpecs, cofactor: float | None
) -> PreparedRows:
    """Return `sample` prepared for clustering. It has rows of `markers`, which may be aligned."""
    requested_names = list(get_provenance(markers).requested_markers)
    if isinstance(specs, Mapping):
        requested_names += map(str, specs)
        specs_by_name = parse_transforms(list(markers), specs, None)
        specs = {name: specs_by_name[name] for name in sample}
    exclusion_reasons = _find_excluded_columns(sample, requested_names)
    names = [name for name in sample if name not in exclusion_reasons]
    if not names:
        raise InputError("No column varies, so there is nothing to group.")

    unaligned = markers.loc[sample.index, names]
    blank_rule = fit_blank_rule(unaligned)
    raw = sample.loc[~blank_rule.match_rows(unaligned), names]
    # Blank rows are included here, so that the gates are those of `assess`.
    profiles = list(map_in_threads(_profile_column, [sample[name].to_numpy() for name in names]))
    limits = np.transpose([profile.limits for profile in profiles])
    inliers = subsample_frame(raw, _MAX_TRANSFORM_ROWS)
    inliers = inliers.where((inliers >= limits[0]) & (inliers <= limits[1]))

    is_standardized = _is_standardized(inliers)
    if isinstance(specs, Mapping) or specs == "auto":
        manual_specs = specs.items() if isinstance(specs, Mapping) else ()
        specs = {name: spec for name, spec in manual_specs if spec != "auto"}
        if cofactor is None:
            automatic = [Transform()] * len(names)
            if not is_standardized:
                automatic = choose_common_transforms(
                    inliers.to_numpy(),
                    [profile.transform for profile in profiles],
                    [profile.tail_gate for profile in profiles],
                )
            specs = dict(zip(names, automatic, strict=True)) | specs
    # An explicit log takes its minimum from all rows, and refuses any negative value.
    transforms = choose_transforms(raw if specs == "log" else inliers, specs, cofactor=cofactor)
    transformed = pd.DataFrame(apply_transforms(raw, transforms, limits), raw.index, names)
    transformed = transformed.dropna(how="all")
    record_provenance(transformed)
    is_all_arcsinh = all(transform.name == "arcsinh" for transform in transforms.values())
    return PreparedRows(
        raw=raw.loc[transformed.index],
        transformed=transformed,
        transforms=transforms,
        profiles=dict(zip(names, profiles, strict=True)),
        limits=limits,
        blank_rule=blank_rule,
        has_common_unit=is_standardized or is_all_arcsinh or has_common_unit(transformed.values),
        exclusion_reasons=exclusion_reasons,
    )


def _is_standardized(frame: pd.DataFrame) -> bool:
    """Return whether the columns look like z-scores, possibly those of a larger table."""
    has_negatives = frame.min() < 0
    return bool(has_negatives.mean() > 0.8 and frame.std().max() < thresholds.MAX_STANDARDIZED_SD)


def _profile_column(values: FloatArray) -> ColumnProfile:
    column = summarize_column(np.sort(values[np.isfinite(values)]))
    modality = assess_modality(column, "high", SKEW_REPLICATES, 0)
    gate = get_primary_gate(modality.sample_gates)
    point_mass_proportion = column.point_masses.total() / column.row_count
    is_unimodal = modality.verdict in ("single", "tail")
    return ColumnProfile(
        gate=gate.position if gate else np.nan,
        tail_gate=gate.position if gate and gate.kind == "tail" else 0,
        valleys=modality.valleys,
        transform=column.transform,
        limits=_compute_outlier_limits(column),
        has_minor_point_masses=is_unimodal and 0 < point_mass_proportion < MAX_SIGNAL_PROPORTION,
    )


@np.errstate(over="ignore")
def _compute_outlier_limits(column: ColumnSummary) -> FloatArray:
    """Return the range of the inliers, zeros and large point masses, extended by its width."""
    point_masses = [
        value
        for value, count in column.point_masses.items()
        if value == 0 or count > MIN_CENSORED_PROPORTION * column.row_count
    ]
    bounds = column.transform.apply([*column.inliers.values[[0, -1]], *point_masses])
    limits = [bounds.min() - np.ptp(bounds), bounds.max() + np.ptp(bounds)]
    return column.transform.invert(limits).clip(-1e300, 1e300)


def _find_excluded_columns(frame: pd.DataFrame, requested_names: Sequence[str]) -> dict[str, str]:
    """Return the reason for each column that is not clustered."""
    finite = {str(name): column[np.isfinite(column)].to_numpy() for name, column in frame.items()}
    max_count = max(map(len, finite.values()), default=0)
    reasons = {}
    for name, values in finite.items():
        if len(values) < max(max_count / 2, 1):
            reasons[name] = "most of its values are missing"
        elif values.min() == values.max():
            reasons[name] = "it is constant"
    designs = [name for name in finite if name not in reasons and is_design_variable(finite[name])]
    # If most columns have few levels, they are the markers.
    if len(designs) <= (len(finite) - len(reasons)) / 2:
        reasons |= dict.fromkeys(designs, "its few levels look like a design variable")
    stains = [
        name for name in finite if is_stain(name) and not filter_names(requested_names, [name])
    ]
    if len(set(finite) - {*reasons, *stains}) > 1:
        reasons |= dict.fromkeys(stains, "a nuclear or viability stain, unless named in `columns`")
    return reasons
