"""The settings that determine an experiment's gates, and the dependencies between its markers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

import pandas as pd

from ..io.table import sample_rows
from ..model_selection.bootstrap import check_replicates
from ..preprocessing.transform_selection import TransformSpec, TransformSpecs, choose_transforms
from ..utils.validation import MAX_K, check_choice, check_integer, check_seed
from . import thresholds
from .filter_expressions import Filters, Population, has_cluster_term, list_gated_markers
from .manual_gates import GateSpecs
from .modality import SIGNS


@dataclass(frozen=True)
class AssessmentOptions:
    """The scalar options of `assess`."""

    side: str = "high"
    n_rows: int = 0
    max_k: int = 6
    alpha: float = 0.05
    n_boot: int = 999
    n_boot_skew: int = thresholds.SKEW_REPLICATES
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("side", self.side, SIGNS)
        check_seed(self.seed)
        check_integer("n_rows", self.n_rows, 0, 10**12)
        check_integer("max_k", self.max_k, 2, MAX_K)
        check_replicates(self.n_boot, self.alpha)
        check_replicates(self.n_boot_skew, thresholds.ALPHA, "n_boot_skew")


@dataclass(frozen=True, eq=False)
class GatingSettings:
    """The arguments of `find_specimens`, parsed and matched with the columns of one table."""

    markers: pd.DataFrame  # of that table, which the transform "study" depends on
    within: Filters = ()
    populations: Mapping[str, Population] = field(default_factory=dict)
    manual_gates: Mapping[str, GateSpecs] = field(default_factory=dict)  # by marker
    control_filters: Filters = ()
    control_values: Any = None  # an array or a table, instead of `control_filters`
    transform: TransformSpecs = "auto"
    cofactor: float | None = None
    transform_specs: Mapping[str, TransformSpec] = field(default_factory=dict)  # those, by column
    options: AssessmentOptions = field(default_factory=AssessmentOptions)

    @property
    def parent_markers(self) -> list[str]:
        return list_gated_markers(self.within)

    @property
    def control_markers(self) -> list[str]:
        return list_gated_markers(self.control_filters)

    @property
    def has_cluster_filters(self) -> bool:
        return any(has_cluster_term(item.filters) for item in self.populations.values())

    @cached_property
    def ancestry(self) -> dict[str, Filters]:
        """For each marker that a filter gates, the filters that precede it in all of its uses.

        A marker that selects the control has none, because every other gate may depend on it.
        """
        ancestry: dict[str, Filters] = dict.fromkeys(self.control_markers, ())
        paths = [item.parent_filters + item.filters for item in self.populations.values()]
        for path in [(), *paths]:
            filters = self.within + path
            for index, item in enumerate(filters):
                for marker in list_gated_markers([item], expand_populations=False):
                    pairs = zip(filters[:index], ancestry.get(marker, filters), strict=False)
                    prefix = takewhile(lambda p: p[0] == p[1] and not has_cluster_term(p), pairs)
                    ancestry[marker] = tuple(ancestor for ancestor, _ in prefix)
        return ancestry

    def get_candidate_filters(self, marker: str) -> tuple[Filters, Filters]:
        """Return the wider and the narrower choice of filters for assessing `marker`.

        The first is `within`, or none if the marker is needed to evaluate that. The second is the
        marker's ancestors.
        """
        ancestors = self.ancestry.get(marker, self.within)
        return self.within if len(ancestors) >= len(self.within) else (), ancestors

    def list_dependencies(self, marker: str) -> list[str]:
        """Return the markers whose gates are required to assess `marker`."""
        if marker in self.control_markers:
            return []
        return list_gated_markers(self.control_filters + self.ancestry.get(marker, self.within))

    def get_transform_spec(self, column: str) -> TransformSpec:
        spec = self.transform_specs.get(column, "auto")
        return self._study_transforms.get(column, spec) if spec == "study" else spec

    @cached_property
    def _study_transforms(self) -> Mapping[str, TransformSpec]:
        sample = sample_rows(self.markers, self.options.n_rows, seed=self.options.seed)
        return choose_transforms(sample, "study")
