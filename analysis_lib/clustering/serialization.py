"""The parts of a saved model's JSON document, and the migration of earlier documents."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..mixture.model import Mixture
from .blank_rows import BlankRule
from .cluster_labels import Membership


def serialize_mixture(mixture: Mixture) -> dict[str, Any]:
    return {
        "weights": mixture.weights,
        "means": mixture.means,
        "covariances": mixture.covariances,
        "noise_weight": mixture.noise_weight,
        "noise_box": mixture.noise_box,
    }


def deserialize_mixture(document: Mapping[str, Any], columns: Sequence[str]) -> Mixture:
    return Mixture(
        document["weights"],
        document["means"],
        document["covariances"],
        columns=tuple(columns),
        noise_weight=document.get("noise_weight", 0.0),
        noise_box=document.get("noise_box"),
    )


def serialize_membership(membership: Membership) -> dict[str, Any]:
    return {
        "component_groups": membership.component_groups,
        "overlaps": membership.overlaps,
        "names": membership.names,
        "markers": membership.markers,
    }


def deserialize_membership(document: Mapping[str, Any], columns: Sequence[str]) -> Membership:
    overlaps = np.array(document["overlaps"], float)
    names = document.get("names") or [f"group {index + 1}" for index in range(len(overlaps))]
    markers = document.get("markers")
    if markers is None:  # up to release 0.4.0, only the names recorded which markers they use
        text = " ".join(names)
        markers = [c for c in columns if re.search(rf"(^| ){re.escape(c)}([-+]| high| low)", text)]
    return Membership(
        component_groups=np.array(document["component_groups"], np.intp),
        overlaps=overlaps,
        names=tuple(names),
        markers=tuple(markers),
    )


def serialize_blank_rule(rule: BlankRule) -> dict[str, Any]:
    return {"blank_columns": rule.columns, "blank_min_zeros": rule.min_zeros}


def deserialize_blank_rule(document: Mapping[str, Any]) -> BlankRule:
    """Return the rule in `document`. Models before format 3 set no row aside as blank."""
    return BlankRule(tuple(document.get("blank_columns", ())), document.get("blank_min_zeros", 1))
