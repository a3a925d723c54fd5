"""The role of a column, a marker or some kind of metadata, inferred from its name and values."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from importlib.resources import files

import numpy as np
import pandas as pd

from ..utils.arrays import FloatArray


class Role(StrEnum):
    """What a column holds. The value is the description that is shown to users."""

    # Provisional roles, which a reader assigns from the first rows
    NUMERIC = "numbers"
    UNDETERMINED = "undetermined"  # read as text, and classified from all its rows
    OPTIONAL = "optional"  # numeric, and read only if `columns` names it

    # Metadata
    ANNOTATION = "an annotation"
    BARCODE = "a barcode channel"
    BINARY_CALL = "a binary classification"
    CONDITION = "a condition"
    EMBEDDING = "an embedding"
    EMPTY = "empty"
    ID = "an id"
    INSTRUMENT = "an instrument's reading"
    LABEL = "a label"
    LOG_COPY = "the same channel, on a log scale"
    MIXED = "numbers mixed with text"
    NOT_SELECTED = "not in `columns`"
    POSITION = "a position"
    PULSE_HEIGHT = "a pulse height whose area is present"
    ROW_NUMBER = "row numbers"
    SCATTER = "light scatter"
    SHAPE = "a shape measure"
    SPECIMEN_CONSTANT = "constant within each specimen"
    TEXT = "text"
    TIME = "a time"
    UNCOMPENSATED = "the same channel, uncompensated"


def _compile_patterns(section: dict[str, list[str]]) -> dict[Role, re.Pattern]:
    return {Role[name]: re.compile("|".join(patterns)) for name, patterns in section.items()}


_NAMES = tomllib.loads(files(__package__).joinpath("column_names.toml").read_text("utf-8"))
_NAME_PATTERNS = _compile_patterns(_NAMES["names"])
_DETECTOR_PATTERNS = _compile_patterns(_NAMES["detectors"])
_PHRASE_PATTERNS = _compile_patterns(_NAMES["phrases"])
_KEYWORDS = {Role[name]: set(words.split()) for name, words in _NAMES["keywords"].items()}
_KNOWN_WORDS = set(_NAMES["words"]["qualifiers"].split()).union(*_KEYWORDS.values())
_MORPHOMETRIC_WORDS = set(_NAMES["words"]["morphometric"].split())
_STAIN_PATTERN = re.compile("|".join(_NAMES["stains"]["patterns"]), re.IGNORECASE)
_UNIT_SUFFIX = re.compile(r"(?<=.)( *\(([^()]|\([^()]*\))*\)| *\[.*\]|[ _]([µμu]m|px))$")
_AREA_SUFFIX = re.compile(r"-(A|Area|AREA)$")
_HEIGHT_SUFFIX = re.compile(r"-(H|Height|HEIGHT)$")

COMPENSATED_PREFIX = re.compile(r"(?i)(FJ)?Comp-")
FCS_TYPE_ROLES = {value: Role[name] for value, name in _NAMES["fcs_types"].items()}
# column_names.toml describes each of these lists.
SPECIMEN_KEYWORDS: list[str] = _NAMES["words"]["specimens"].split()
SUBJECT_KEYWORDS: list[str] = _NAMES["words"]["subjects"].split()
GROUPING_KEYWORDS = SPECIMEN_KEYWORDS + SUBJECT_KEYWORDS
UNIT_KEYWORDS: list[str] = SUBJECT_KEYWORDS + _NAMES["words"]["units"].split()
LOCAL_KEYWORDS: list[str] = _NAMES["words"]["local"].split()
CONTAINER_KEYWORDS: list[str] = _NAMES["words"]["containers"].split()
BATCH_KEYWORDS: list[str] = _NAMES["words"]["batches"].split()
MAX_SPECIMENS = 2000
_MAX_DESIGN_LEVELS = 12


def is_stain(name: str) -> bool:
    """Return whether `name` is that of a nuclear or viability dye."""
    return bool(_STAIN_PATTERN.search(name))


def get_keyword(name: object) -> str:
    """Return `name` in lowercase without punctuation or an id suffix: Sample_ID gives "sample"."""
    alphanumerics = re.sub(r"[\W_]", "", str(name).casefold())
    return re.sub(r"(id|code|name|number|num|no)$", "", alphanumerics)


def has_keyword(name: object, keywords: Sequence[str]) -> bool:
    """Return whether `get_keyword(name)` is one of `keywords`."""
    return get_keyword(name) in keywords


def infer_role_from_name(name: str) -> Role | None:
    """Return the metadata role that `name` implies, or None if it can be a marker's."""
    detector = _get_detector(name)
    words = _split_words(detector)
    for patterns, text in (
        (_NAME_PATTERNS, name),
        (_DETECTOR_PATTERNS, detector),
        (_PHRASE_PATTERNS, " ".join(words)),
    ):
        for role, pattern in patterns.items():
            if pattern.fullmatch(text):
                return role
    if _KNOWN_WORDS.issuperset(words):
        for role, keywords in _KEYWORDS.items():
            if keywords.intersection(words):
                return role
    return None


def _get_detector(name: str) -> str:
    """Return "PE-A" for FlowJo's "Comp-PE-A :: CD4", and any other `name` unchanged."""
    return COMPENSATED_PREFIX.sub("", name.partition(" :: ")[0])


def _split_words(name: str) -> list[str]:
    """Return the lowercase words of `name`, split at camel case, without numbers or a unit."""
    name = _UNIT_SUFFIX.sub("", unicodedata.normalize("NFKC", name))
    name = re.sub(r"(?<=[a-z])(?=[A-Z])(?!SOM)", " ", name).casefold()  # FlowSOM is one word
    name = re.sub(r"([μu]m|sne|umap|[fs]sc)\d+", r"\1", name)
    return [word for word in re.findall(r"[^\W_]+", name) if not word.isdecimal()]


def infer_roles_from_names(names: Sequence[str]) -> dict[str, Role]:
    """Return the role of each numeric column in `names` that is not a marker.

    If no marker would remain, as in a table of shape measures, only ids are returned.
    """
    detectors = {name: _get_detector(name) for name in names}
    compensated = {detectors[name] for name in names if COMPENSATED_PREFIX.match(name)}
    redundant_heights = _find_redundant_heights(set(detectors.values()))
    roles = {}
    for name, detector in detectors.items():
        if detector in compensated and not COMPENSATED_PREFIX.match(name):
            roles[name] = Role.UNCOMPENSATED
        elif detector in redundant_heights:
            roles[name] = Role.PULSE_HEIGHT
        elif role := infer_role_from_name(name):
            roles[name] = role

    stems = {name: _UNIT_SUFFIX.sub("", name).casefold() for name in names}
    # Width is a pulse width in cytometry, but a dimension in a table that has a length or height.
    if {"length", "height"} & set(stems.values()):
        roles = {name: role for name, role in roles.items() if stems[name] != "width"}
    coordinates = _find_coordinates(stems)
    if len(roles) + len(coordinates) < len(names):
        roles |= dict.fromkeys(coordinates, Role.POSITION)
    if len(roles) == len(names):
        return {name: role for name, role in roles.items() if role is Role.ID}
    markers = [name for name in names if name not in roles]
    if Role.SHAPE in roles.values() and _is_morphometric(markers):
        return {name: role for name, role in roles.items() if role is not Role.SHAPE}
    return roles


def _find_coordinates(stems: dict[str, str]) -> list[str]:
    """Return the names whose stems are x and y, or xm1 and ym1, and any matching z.

    Both x and y must be present, because Ym1 is also the name of a protein.
    """
    known_stems = set(stems.values())
    return [
        name
        for name, stem in stems.items()
        if re.fullmatch(r"[xyz](m\d+)?", stem) and {f"x{stem[1:]}", f"y{stem[1:]}"} <= known_stems
    ]


def _is_morphometric(markers: list[str]) -> bool:
    """Return whether most `markers` describe shape, so that areas and the like are markers too."""
    count = sum(not _MORPHOMETRIC_WORDS.isdisjoint(_split_words(name)) for name in markers)
    return count > len(markers) / 2


def _find_redundant_heights(detectors: set[str]) -> set[str]:
    """Return the pulse heights that have an area too, unless most channels have only a height."""
    area_stems = {_AREA_SUFFIX.sub("", name) for name in filter(_AREA_SUFFIX.search, detectors)}
    heights = {n for n in filter(_HEIGHT_SUFFIX.search, detectors) if not infer_role_from_name(n)}
    redundant_heights = {name for name in heights if _HEIGHT_SUFFIX.sub("", name) in area_stems}
    return redundant_heights if len(redundant_heights) > len(heights) / 2 else set()


def infer_role_from_values(column: pd.Series) -> Role | None:
    """Return the metadata role that a numeric `column`'s values imply, or None for a marker."""
    name = str(column.name)
    values = column.to_numpy()
    # The first rows reject most columns without a pass over the rest.
    if _is_binary(values[:100]) and _is_binary(values):
        if column.count() == 0:
            return Role.EMPTY
        if column.nunique() == 2 or re.search(r"(?i)positiv|classif", name):
            return Role.BINARY_CALL
    if has_keyword(name, GROUPING_KEYWORDS) and is_categorical(column):
        return Role.LABEL
    # The values distinguish an id such as `clinicid` from a marker such as `lipid`.
    is_named_as_id = name.casefold().endswith("id") and (column.dropna() % 1 == 0).all()
    if is_named_as_id and (is_categorical(column) or column.is_monotonic_increasing):
        return Role.ID
    return None


def _is_binary(values: FloatArray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def is_categorical(column: pd.Series) -> bool:
    """Return whether `column`'s values occur in runs or with similar frequencies.

    Category codes do, whereas the frequencies of a marker's counts decay toward its tail.
    """
    codes, _ = pd.factorize(column.dropna())
    counts = np.bincount(codes, minlength=1)
    return bool(_has_long_runs(codes, counts) or counts.min() >= max(2, counts.max() / 10))


def is_row_number(values: FloatArray, is_unnamed: bool) -> bool:
    """Return whether `values` are consecutive integers or, if `is_unnamed`, any integers.

    pandas and R write the index as an unnamed first column, and concatenation makes it repeat.
    """
    if (values[:100] != values[:100].round()).any():
        return False
    if is_unnamed:
        return bool((values == values.round()).all())
    return len(values) >= 10 and bool((np.diff(values) == 1).all())


def is_design_variable(values: FloatArray) -> bool:
    """Return whether the finite `values` are a few levels that were assigned, such as doses.

    A count or a questionnaire item also has few levels, but evenly spaced and in random order.
    """
    if len(np.unique(values[:1000])) > _MAX_DESIGN_LEVELS:
        return False
    levels, counts = np.unique(values, return_counts=True)
    if not 2 <= len(levels) <= min(_MAX_DESIGN_LEVELS, len(values) / 5):
        return False
    spacings = np.diff(levels[counts >= 0.05 * len(values)])
    is_unevenly_spaced = len(spacings) > 1 and not np.allclose(spacings, spacings[0], rtol=0.05)
    is_balanced = np.ptp(counts) <= 1
    return bool(
        len(levels) == 2 or is_unevenly_spaced or is_balanced or _has_long_runs(values, counts)
    )


def _has_long_runs(values: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether `values` changes under 20% as often as it would in random order."""
    expected_changes = len(values) - (counts**2).sum() / max(len(values), 1)
    return np.count_nonzero(np.diff(values)) < 0.2 * expected_changes
