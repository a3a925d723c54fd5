"""Migration of format 1, in which release 0.2.0 stored FCS values as arcsinh(value / cofactor).

Gates and models of that format do not state their units. The cofactors come from their run's
`results.json`, or else are recomputed from the FCS file.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..utils.formatting import format_number
from ..utils.validation import InputError
from .table import get_provenance

type Cofactors = dict[str, float]

_MAX_ARCSINH_VALUE = 20  # no instrument's value exceeds this in arcsinh units


def read_format_1_results(sibling_path: Path) -> dict[str, Any]:
    """Return the `results.json` beside `sibling_path` if it has format 1, and otherwise {}."""
    try:
        results = json.loads(sibling_path.with_name("results.json").read_bytes())
        return results if results["format_version"] == 1 and "about" in results else {}
    except OSError, ValueError, LookupError, TypeError:
        return {}


def extract_cofactors(results: dict[str, Any]) -> Cofactors | None:
    """Return the cofactors in format 1 `results`, or None if that run used linear units."""
    about = results.get("about", {})
    if not about.get("data", "").lower().endswith(".fcs") or about["settings"]["cofactor"] == 0:
        return None
    # Format 1 recorded automatic cofactors only in this note, so its wording is part of the format.
    note_pattern = re.compile(r"Values are arcsinh.*?, with (.*) \(`cofactor`\)\.")
    cofactors = {}
    for note in results["pages"].get("load", {}).get("notes", ()):
        if match := note_pattern.fullmatch(note):
            pairs = re.findall(r"(.+?) ([\d,.]*\d)(?:, |$)", match[1])
            cofactors = {name: float(number.replace(",", "")) for name, number in pairs}
    if about["settings"]["cofactor"]:
        names = [*cofactors, *(record["column"] for record in results["columns"])]
        return dict.fromkeys(names, about["settings"]["cofactor"])
    return cofactors


def _compute_cofactors(recorded_cofactors: Cofactors, markers: Any) -> Cofactors:
    """Return `recorded_cofactors`, completed and made exact if `markers` came from an FCS file.

    A recomputed cofactor replaces a recorded one, which was rounded, only if the two agree.
    """
    cofactors = dict(recorded_cofactors)
    if not get_provenance(markers).is_fcs:
        return cofactors
    for name, column in markers.items():
        negatives = -column[column < 0]
        positives = column[column > 0]
        has_noise = len(negatives) > max(2, 0.002 * len(column)) or positives.empty
        estimate = 2 * negatives.quantile(0.68) if has_noise else positives.quantile(0.05) / 3
        cofactor = max(5.0, estimate)
        if np.isclose(recorded_cofactors.get(name, cofactor), cofactor, rtol=0.005):
            cofactors[name] = cofactor
    return cofactors


def convert_results_to_linear(results: dict[str, Any]) -> None:
    """Convert the gates in format 1 `results` in place. One with no cofactor is marked as such."""
    cofactors = extract_cofactors(results)
    if cofactors is None:
        return
    for record in results["columns"]:
        cofactor = cofactors.get(record["column"])
        if cofactor:
            for gate in record.get("gates", ()):
                old_phrase = f"gate at {format_number(gate['gate'])}"
                for key in ("gate", "gate_low", "gate_high"):
                    gate[key] = cofactor * np.sinh(gate[key])
                new_phrase = f"gate at {format_number(gate['gate'])}"
                record["sentence"] = record["sentence"].replace(old_phrase, new_phrase, 1)
        elif record.get("gates"):
            record["units"] = "arcsinh"
            record["sentence"] = f"{record['sentence'][:-1]}, in arcsinh units."


def convert_gates_to_linear(
    gates: dict[str, list], units: str, results: dict[str, Any], markers: pd.DataFrame
) -> dict[str, list]:
    """Return `gates` in linear units, given the format 1 `results` of their run, or {}.

    `units` is "arcsinh", or "0.2.0" if that release wrote the gates file, or "" if a user typed it.
    """
    thresholds = [float(str(gate).rstrip("+")) for column in gates.values() for gate in column]
    if not thresholds:
        return gates
    max_threshold = max(map(abs, thresholds))
    recorded_cofactors = extract_cofactors(results)
    is_recorded = recorded_cofactors is not None
    is_fcs = get_provenance(markers).is_fcs
    if units == "0.2.0":
        is_arcsinh = is_recorded if results else is_fcs and max_threshold <= _MAX_ARCSINH_VALUE
    elif units:
        is_arcsinh = True
    else:  # the magnitude of a typed gate is the only evidence of its units
        is_arcsinh = (is_recorded or is_fcs) and max_threshold <= _MAX_ARCSINH_VALUE / 2
    if not is_arcsinh:
        return gates
    cofactors = _compute_cofactors(recorded_cofactors or {}, markers)
    has_cofactors = all(name in cofactors for name in gates if gates[name])
    if max_threshold > _MAX_ARCSINH_VALUE or not has_cofactors or not (units or is_recorded):
        raise InputError(
            "It may be in the arcsinh units that mixcount 0.2.0 used for FCS files. Give the "
            "gates in the data's own units, with a column `units` that says linear."
        )
    return {
        name: [cofactors[name] * float(np.sinh(gate)) for gate in column]
        for name, column in gates.items()
    }


def convert_to_model_units(
    frame: pd.DataFrame, max_model_mean: float, recorded_cofactors: Cofactors, markers: Any
) -> pd.DataFrame:
    """Return the columns `frame` of `markers` in the units of a format 1 model.

    The model is in arcsinh units if `max_model_mean` is plausible for those and `frame` is not.
    """
    is_frame_linear = frame.quantile(0.99).median() > 2 * _MAX_ARCSINH_VALUE
    if max_model_mean > _MAX_ARCSINH_VALUE or not is_frame_linear:
        return frame
    cofactors = _compute_cofactors(recorded_cofactors, markers)
    if not set(frame) <= set(cofactors):
        raise InputError(
            "These values are far above the model's. If mixcount 0.2.0 made it from an FCS "
            "file, it is in arcsinh units: keep its results.json beside it, or fit it again."
        )
    return np.arcsinh(frame / pd.Series(cofactors)[frame.columns])
