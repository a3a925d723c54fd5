"""The options of `read_table` that override format detection, and the size limits."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ...utils.validation import (
    MAX_COLUMNS,
    InputError,
    OptionError,
    check_choice,
    check_integer,
    check_positive,
    format_suggestion,
)

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
SEPARATOR_NAMES = {character: name for name, character in SEPARATORS.items()}
MAX_VALUES = 1_000_000_000  # 8 GB as float64


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for reading a file. An empty value or None means that it is detected."""

    separator: str = ""  # a key of `SEPARATORS`
    decimal: str = ""
    header: int | None = None  # the line number of the header, from 1; 0 if there is none
    encoding: str = ""
    missing: tuple[str, ...] = ()
    sheet: str = ""
    layer: str = ""
    compensate: bool | str = True  # "always" skips the test for compensated values
    cofactor: float | None = None  # if set, markers are returned as arcsinh(value / cofactor)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> ReadOptions:
        """Return validated options from the keyword `arguments` of `read_table`."""
        option_names = [field.name for field in fields(cls)]
        for name in set(arguments).difference(option_names):
            suggestion = format_suggestion(name, ["columns", "keep", "conditions", *option_names])
            raise OptionError(f"Unknown reading option {name!r}. {suggestion}")
        values = dict(arguments)
        if values.get("separator"):
            values["separator"] = SEPARATOR_NAMES.get(values["separator"], values["separator"])
            check_choice("separator", values["separator"], SEPARATORS)
        if values.get("decimal"):
            check_choice("decimal mark", values["decimal"], (".", ","))
        if values.get("encoding"):
            _check_encoding(values["encoding"])
        if values.get("header") is not None:
            check_integer("header", values["header"], 0, 10**9)
        if isinstance(values.get("compensate"), str):
            check_choice("`compensate`", values["compensate"], ["always"])
        if values.get("cofactor"):
            check_positive("cofactor", values["cofactor"])
        missing_tokens = np.ravel(np.array(values.get("missing", ()), object))
        values["missing"] = tuple(map(str, missing_tokens))
        return cls(**values)


def _check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError, TypeError:
        raise OptionError(
            f"Unknown encoding {encoding!r}. Use a Python codec, such as utf-8 or cp1252."
        ) from None


def check_size(n_rows: int, n_columns: int) -> None:
    """Raise `InputError` if a table of this shape exceeds `MAX_COLUMNS` or `MAX_VALUES`."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}. Is it transposed?"
        )
    if n_rows * n_columns > MAX_VALUES:
        raise InputError(
            f"The table has over {MAX_VALUES:,} values, which is the limit. Select fewer `columns`."
        )
