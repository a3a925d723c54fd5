"""The reader of flow and mass cytometry files. Values are linear and compensated."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...utils.diagnostics import Code, Diagnostic
from ...utils.validation import InputError
from ..column_roles import FCS_TYPE_ROLES, Role, infer_roles_from_names
from ..errors import CorruptFileError
from .fcs_compensation import apply_compensation
from .fcs_scaling import convert_to_linear, find_log_copies
from .fcs_segments import (
    HEADER_BYTES,
    HEADER_PATTERN,
    DataSet,
    Keywords,
    iter_data_sets,
)
from .options import ReadOptions
from .source import Source, make_frame_source

_WELL_KEYWORDS = ("WELLID", "WELL ID", "GTI$WELL", "LOCATIONID", "SMNO", "SRC")


def is_fcs(path: Path) -> bool:
    """Return whether the file at `path` starts with an FCS header, whatever its extension."""
    with path.open("rb") as file:
        return bool(HEADER_PATTERN.match(file.read(HEADER_BYTES)))


def read_fcs(path: Path, options: ReadOptions) -> dict[str, Source]:
    """Return a source for each well of a plate file, or one for the first data set, under ""."""
    data_sets = []
    try:
        for data_set in iter_data_sets(path.read_bytes()):
            data_sets.append(data_set)
    except InputError, CorruptFileError:
        if not data_sets:
            raise
        data_sets[0].diagnostics.append(Diagnostic(Code.FCS_UNREADABLE_DATA_SET))
        del data_sets[1:]
    wells = _group_by_well(data_sets) if len(data_sets) > 1 else {"": data_sets[0]}
    if not wells:
        data_sets[0].diagnostics.append(Diagnostic(Code.FCS_UNRELATED_DATA_SETS))
        wells = {"": data_sets[0]}
    empty_wells = [well for well, data_set in wells.items() if data_set.channels.size == 0]
    if len(empty_wells) == len(wells):
        raise InputError("It has no events ($TOT is 0).")
    if empty_wells:
        for data_set in data_sets:
            data_set.diagnostics.append(Diagnostic(Code.FCS_EMPTY_WELLS, {"wells": empty_wells}))
    return {
        well: _make_source(data_set, options)
        for well, data_set in wells.items()
        if well not in empty_wells
    }


def _group_by_well(data_sets: list[DataSet]) -> dict[str, DataSet]:
    """Return `data_sets` by well, if they have the same channels and name different wells."""
    panels = {tuple(data_set.keywords.get_channel_values("N")) for data_set in data_sets}
    if len(panels) == 1:
        for keyword in _WELL_KEYWORDS:
            wells = {data_set.keywords.get(keyword, ""): data_set for data_set in data_sets}
            if len(wells) == len(data_sets) and "" not in wells:
                return wells
    return {}


def _make_source(data_set: DataSet, options: ReadOptions) -> Source:
    """Return the source for `data_set`, whose channels are converted in place."""
    keywords = data_set.keywords
    channels = data_set.channels
    diagnostics = list(data_set.diagnostics)
    roles = _infer_channel_roles(keywords)
    if keywords.get("TRANSFORMATION") == "custom":  # written by flowCore
        diagnostics.append(Diagnostic(Code.TRANSFORMED_BY_FLOWCORE))
    else:
        diagnostics += convert_to_linear(channels, keywords)
        roles |= dict.fromkeys(find_log_copies(channels, keywords), Role.LOG_COPY)
        diagnostics += apply_compensation(channels, keywords, options.compensate)
    detectors = keywords.get_channel_values("N")
    names = _name_channels(keywords.get_channel_values("S"), detectors, roles)
    frame = pd.DataFrame(channels.T, columns=names, copy=False)
    source = make_frame_source(frame, options, diagnostics=diagnostics, roles=roles)
    aliases = {detector: index for index, detector in enumerate(detectors)}
    return replace(source, aliases=aliases, is_fcs=True)


def _infer_channel_roles(keywords: Keywords) -> dict[int, Role]:
    """Return the roles, by index, of the channels that their keywords show not to be markers."""
    detectors = keywords.get_channel_values("N")
    role_by_detector = infer_roles_from_names(detectors)
    # FCS 3.2 describes each channel by $PnTYPE, $PnFEATURE and its physical detector, $PnDET.
    types = [value.casefold().replace("_", " ") for value in keywords.get_channel_values("TYPE")]
    features = [value.casefold() for value in keywords.get_channel_values("FEATURE")]
    sources = list(zip(types, keywords.get_channel_values("DET"), strict=True))
    area_sources = {source for source, f in zip(sources, features, strict=True) if f == "area"}
    roles = {}
    for index, detector in enumerate(detectors):
        if types[index] in FCS_TYPE_ROLES:
            roles[index] = FCS_TYPE_ROLES[types[index]]
        elif types[index] == "raw fluorescence" and "unmixed fluorescence" in types:
            roles[index] = Role.UNCOMPENSATED
        elif features[index] == "height" and sources[index] in area_sources:
            roles[index] = Role.PULSE_HEIGHT
        elif features[index] not in ("", "area", "height"):  # a pulse width or an imaging feature
            roles[index] = Role.INSTRUMENT
        # A palladium channel is a barcode only if it has no stain, so its column's name decides.
        elif role_by_detector.get(detector) not in (None, Role.BARCODE):
            roles[index] = role_by_detector[detector]
    return roles


def _name_channels(stains: list[str], detectors: list[str], roles: dict[int, Role]) -> list[str]:
    """Return each channel's stain, or else its detector. An ambiguous stain gets both."""
    names = [stain or detector for stain, detector in zip(stains, detectors, strict=True)]
    marker_names = [name for index, name in enumerate(names) if index not in roles]
    unique_names = []
    for index, name in enumerate(names):
        competing_names = names if index in roles else marker_names
        is_ambiguous = competing_names.count(name) > 1
        unique_names.append(f"{name} ({detectors[index]})" if is_ambiguous else name)
    return unique_names
