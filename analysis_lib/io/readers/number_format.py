"""Parsing of numbers as locales and spreadsheets write them."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from ...utils.arrays import BoolArray, FloatArray
from ...utils.validation import InputError

type Fields = Sequence[str] | pd.Series

MISSING_TOKENS = (
    *("", "NA", "N/A", "n.a.", "NaN", "-NaN", "NULL", "None", "<NA>", "missing", "ND", "n.d."),
    *("-", "--", "–", "—", ".", "?", "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!"),
)
_THOUSANDS_SEPARATORS = " \u00a0\u202f'’"  # in addition to a point or a comma
_ACCOUNTING_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")  # (5) or 5-
_SMALL_INTEGER = re.compile(r"(?m)^ *-?\d{1,3} *$")
_POSSIBLE_THOUSANDS = re.compile(r"(?m)^ *-?[1-9]\d{0,2}\.\d{3} *$")


class ParsedFields(NamedTuple):
    values: FloatArray  # NaN where a field is missing or is text
    is_text: BoolArray

    @property
    def is_numeric(self) -> bool:
        """Whether there are finite numbers, and at least as many as there are text fields."""
        return bool(np.isfinite(self.values).sum() >= max(1, self.is_text.sum()))


@dataclass(frozen=True)
class NumberFormat:
    """The decimal mark and the missing-value tokens of one file."""

    decimal: str = "."
    missing: tuple[str, ...] = ()  # in addition to `MISSING_TOKENS`
    is_decimal_known: bool = True  # if false, `decimal` is a default, and 1,234 is not a number

    @cached_property
    def _missing_tokens(self) -> set[str]:
        return {token.strip().casefold() for token in (*MISSING_TOKENS, *self.missing)}

    @cached_property
    def _thousands_pattern(self) -> re.Pattern:
        separators = _THOUSANDS_SEPARATORS
        if self.is_decimal_known:
            separators += "," if self.decimal == "." else "."
        decimal = re.escape(self.decimal)
        return re.compile(rf"[+-]?[1-9]\d{{0,2}}([{separators}]\d{{3}})+({decimal}\d*)?")

    def parse_field(self, field: str) -> float | None:
        """Return the value of `field`: NaN if it is missing, or None if it is text."""
        field = field.strip().replace("−", "-")
        if field.casefold() in self._missing_tokens:
            return np.nan
        if match := _ACCOUNTING_NEGATIVE.fullmatch(field):
            field = f"-{match[1] or match[2]}"
        if self._thousands_pattern.fullmatch(field):
            field = re.sub(rf"[^\d+\-{self.decimal}]", "", field)
        if "_" in field or (self.decimal == "," and "." in field):
            return None
        try:
            return float(field.replace(self.decimal, "."))
        except ValueError:
            return None

    def parse_fields(self, fields: Fields) -> ParsedFields:
        """Return the values of `fields`, and a mask of those that are text."""
        if not self.missing:
            with contextlib.suppress(pa.ArrowInvalid):  # Arrow is faster, but parses fewer forms
                strings = pa.array(fields, pa.string())
                if self.decimal == ",":  # a point then groups thousands, so the cast must fail
                    strings = compute.replace_substring(strings, ".", "_")
                    strings = compute.replace_substring(strings, ",", ".")
                values = np.array(strings.cast(pa.float64()))
                return ParsedFields(values, np.zeros(len(values), bool))
        results = list(map(lru_cache(4096)(self.parse_field), fields))
        is_text = np.array([result is None for result in results], bool)
        return ParsedFields(np.array(results, float), is_text)

    def parse_column(self, fields: Fields, name: str, row_offset: int = 0) -> FloatArray:
        """Return the values of column `name`, or raise `InputError` for its first text field."""
        values, is_text = self.parse_fields(fields)
        if is_text.any():
            index = int(is_text.argmax())
            row_number = row_offset + index + 1
            hint = " If it is a name, set `header` to its line, from 1." if row_number == 1 else ""
            raise InputError(
                f"Row {row_number} of column {name!r} holds "
                f"{list(fields)[index][:40]!r}, which is not a number. "
                f"Correct it, or use the setting `missing` or `decimal`.{hint}"
            )
        return values


def detect_decimal_mark(columns: Sequence[Sequence[str]], separator: str, default: str = "") -> str:
    """Return the decimal mark, "." or ",", under which more fields of `columns` are numbers.

    If every mark is followed by exactly three digits, it could separate thousands instead. Unless
    the field `separator` or the absence of small integers decides that, `default` is returned,
    or `InputError` is raised if there is none.
    """
    texts = ["\n".join(fields) for fields in columns]
    if not any(_can_have_decimal_comma(text, separator) for text in texts):
        return "."
    point_advantage = 0
    ambiguous_columns = []
    for fields, text in zip(columns, texts, strict=True):
        with_point = NumberFormat(".").parse_fields(fields)
        with_comma = NumberFormat(",").parse_fields(fields)
        if with_point.is_numeric or with_comma.is_numeric:
            point_advantage += int(with_comma.is_text.sum() - with_point.is_text.sum())
            differs = (with_point.values < with_comma.values) | (
                with_point.values > with_comma.values
            )
            if differs.any():
                has_integers = bool(_SMALL_INTEGER.search(text))
                ambiguous_columns.append((has_integers, fields[int(differs.argmax())].strip()))
    if point_advantage or not ambiguous_columns:
        return "," if point_advantage < 0 else "."
    has_integers, field = max(ambiguous_columns)
    if "." in field and (separator == "," or not has_integers):
        return "."
    if "," in field and separator == ";" and not has_integers:
        return ","
    if default:
        return default
    raise InputError(
        f"The mark in {field!r} could be a decimal mark or could group thousands. "
        "Set `decimal` to '.' or ','."
    )


def _can_have_decimal_comma(text: str, separator: str) -> bool:
    """Return whether a column, with one field on each line of `text`, needs both marks tried."""
    if "," in text or re.search(r"\.\d{3}\.", text):
        return True
    if separator == ",":
        return False
    return bool(_POSSIBLE_THOUSANDS.search(text) and _SMALL_INTEGER.search(text))
