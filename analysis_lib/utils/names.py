"""Tolerant matching of column names, and of the labels of specimens, subjects and levels."""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import yaml
from pandas.api.types import infer_dtype, is_list_like

from .validation import InputError, format_suggestion

Columns = str | int | Iterable[str | int] | None

_GENOTYPE = re.compile(r"(?i)(([a-z])/?\2)+")  # such as Aa or B/b, in which case is significant
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")  # in a shorter one, such as Å, an accent is significant
# A space or underscore unless it separates two digits; a trailing .0; trailing punctuation
_INSIGNIFICANT = re.compile(r"(?<=\D)[ _]|[ _](?=\D)|(?<=\d)\.0+$|(?<=\w)[.,;:]+$")
_N_INSPECTED_LABELS = 10_000


def parse_literal(value: Any) -> Any:
    """Return the list or dictionary that a string such as "[CD4+, CD8-]" holds, or else `value`.

    As in a parameter file, every scalar stays a string, so NO is a name and not false.
    """
    if isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}"):
        with contextlib.suppress(yaml.YAMLError):
            return yaml.load(value, yaml.BaseLoader)
    return value


def parse_list(value: Any) -> list[str]:
    """Return the non-empty items, stripped, of a list or of a string with commas between them."""
    value = parse_literal(value)
    items = map(str, value) if is_list_like(value) else str(value or "").split(",")
    return [item.strip() for item in items if item.strip()]


def deduplicate_names(names: Iterable[object]) -> tuple[str, ...]:
    """Return `names` as strings, with the first free suffix (2), (3), ... on each duplicate."""
    original_names = list(map(str, names))
    reserved_names = set(original_names)
    unique_names: dict[str, None] = {}
    for name in original_names:
        candidate = name
        suffix = 1
        while candidate in unique_names or (candidate != name and candidate in reserved_names):
            suffix += 1
            candidate = f"{name} ({suffix})"
        unique_names[candidate] = None
    return tuple(unique_names)


def clean_column_names(names: Iterable[object]) -> list[str]:
    """Return unique `names` with normalized whitespace. An empty one becomes `column <index>`."""
    stripped_names = (unicodedata.normalize("NFC", " ".join(str(name).split())) for name in names)
    filled_names = (name or f"column {index}" for index, name in enumerate(stripped_names))
    return list(deduplicate_names(filled_names))


def _normalize_case(name: str) -> str:
    """Return `name` case-folded, with normalized whitespace and Unicode compatibility forms."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def normalize_column_name(name: str) -> str:
    """Return a key under which NK1.1 equals nk1/1, because cytometers rewrite punctuation."""
    return re.sub(r"[ ./_-]", " ", _normalize_case(name))


def remove_separators(name: str) -> str:
    """Return a key under which HLA-DR also equals HLADR. A separator between digits is kept."""
    return re.sub(r"(?<=[^\W\d]) (?=\w)|(?<=\w) (?=[^\W\d])", "", normalize_column_name(name))


def filter_names(requested_names: Iterable[str], names: Iterable[str]) -> list[str]:
    """Return the `names` that match one of `requested_names`. Patterns are not expanded."""
    keys = set(map(normalize_column_name, requested_names))
    if not keys:
        return []
    return [name for name in names if normalize_column_name(name) in keys]


def to_column_patterns(columns: Columns) -> list[str]:
    """Return the argument `columns` as a list of non-empty strings."""
    if columns is None:
        return []
    if isinstance(columns, str | int):
        columns = [columns]
    return [pattern for pattern in map(str, columns) if pattern]


def select_columns(
    columns: Columns, markers: Sequence[str], metadata: Sequence[str] = ()
) -> list[str]:
    """Return the names that `columns` selects, or all `markers` if it is empty.

    An item of `columns` is a name in `markers` or `metadata`, a glob pattern over `markers` such as
    "CD*", or a suffix of `markers` after an underscore, such as "Int_Bright".
    """
    matches = [
        name
        for pattern in to_column_patterns(columns)
        for name in _match_pattern(pattern, markers, metadata)
    ]
    return list(dict.fromkeys(matches or markers))


def _match_pattern(pattern: str, markers: Sequence[str], metadata: Sequence[str]) -> list[str]:
    """Return the names that one item of `columns` selects, or raise `InputError`."""
    names = [*markers, *metadata]
    for normalize in (str.strip, _normalize_case, normalize_column_name):
        key = normalize(pattern)
        matches = [name for name in names if normalize(name) == key]
        if len(matches) > 1:
            raise InputError(f"Column {pattern!r} could be {' or '.join(map(repr, matches))}.")
        if matches:
            return matches
    for glob in (_normalize_case(pattern), f"*_{_normalize_case(pattern)}"):
        matches = [name for name in markers if fnmatchcase(_normalize_case(name), glob)]
        if matches:
            return matches
    raise InputError(f"Unknown column {pattern!r}. {format_suggestion(pattern, names)}")


def format_label(label: object) -> str:
    """Return `label` as stripped text, in which the float 3.0 is "3"."""
    return f"{label:.15g}" if isinstance(label, float) else str(label).strip()


def normalize_label(label: object) -> str:
    """Return a key that is equal for two spellings of one specimen, subject or level."""
    text = format_label(label).removeprefix("'")
    if _GENOTYPE.fullmatch(text):
        return text
    text = _LONG_WORD.sub(_strip_accents, _normalize_case(text))
    return _INSIGNIFICANT.sub("", text)


def _strip_accents(word: re.Match) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word[0]))


def match_labels(
    labels: Iterable[object], known_labels: Iterable[object], *key_functions: Callable
) -> list[int]:
    """Return the index of each of `labels` in `known_labels`, or -1 if it has no unique match.

    Labels are compared as text, then by `normalize_label`, then by each of `key_functions`. Those
    that are still unmatched are compared as numbers, because a spreadsheet converts 001 to 1.
    """
    labels = list(labels)
    known_labels = list(known_labels)
    indices = [-1] * len(labels)
    for get_key in (format_label, normalize_label, *key_functions, _parse_numeric_label):
        unmatched = [position for position, index in enumerate(indices) if index < 0]
        if not unmatched:
            break
        keys = list(map(get_key, known_labels))
        key_counts = Counter(keys)
        unavailable = set(indices) if get_key is _parse_numeric_label else set()
        index_by_key = {
            key: index
            for index, key in enumerate(keys)
            if key_counts[key] == 1 and index not in unavailable
        }
        for position in unmatched:
            indices[position] = index_by_key.get(get_key(labels[position]), -1)
    return indices


def _parse_numeric_label(label: object) -> float | str:
    text = format_label(label).replace(",", ".")
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", text) else text


def find_spelling_variants(column: pd.Series, max_labels: int) -> dict[str, str]:
    """Return a map from each variant spelling in `column` to the most frequent spelling.

    It is empty unless `column` holds at most `max_labels` text labels that repeat.
    """
    head = column[:_N_INSPECTED_LABELS]
    is_text = infer_dtype(head) in ("string", "categorical")
    if not is_text or head.nunique() > min(max_labels, len(head) / 2):
        return {}
    codes, labels = pd.factorize(column, sort=True)
    counts = np.bincount(codes + 1)[1:]  # a missing value has code -1
    label_by_key: dict[str, str] = {}
    variants = {}
    for label in labels[np.argsort(-counts, kind="stable")]:
        canonical_label = label_by_key.setdefault(normalize_label(label), label)
        if canonical_label != label:
            variants[label] = canonical_label
    return variants
