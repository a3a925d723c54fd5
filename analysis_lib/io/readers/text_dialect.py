"""The lines of a delimited text file: their encoding, comments and field separator."""

import csv
import re
from collections.abc import Iterable
from itertools import filterfalse
from statistics import mode

from bs4 import UnicodeDammit

from ...utils.validation import InputError
from .options import SEPARATORS

HEAD_BYTES = 2**20  # from which a file's encoding and layout are detected
BLANK_CHARACTERS = ' \t\r\n,;|"\u00a0\x1a'  # a line of only these is an empty row

_NUMBER_PATTERN = re.compile(
    r"[+\-−]?(\d+([.,'’ \u00a0\u202f]\d{3})*([.,]\d+|\.)?|[.,]\d+)([eE][+-]?\d+)?"
)
_N_SEPARATOR_LINES = 40


def detect_encoding(content: bytes) -> str:
    """Return the encoding of `content`, which is a whole file or its first `HEAD_BYTES`."""
    if len(content) == HEAD_BYTES:  # the last line may end within a character
        content = content.rpartition(b"\n")[0]
    detector = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return detector.original_encoding or "utf-8"


def is_comment(line: str) -> bool:
    """Return whether `line` is a comment. One that starts with #N/A, #1 or "# 5," is not."""
    return line.startswith("#") and bool(re.match(r"#[ #](?!\d+[a-zA-Z]?[,;|\t])", line))


def is_data_line(line: str, separator: str, field_count: int) -> bool:
    """Return whether `line` is neither empty nor a comment, in a table of `field_count` columns."""
    if not line.startswith("#"):
        return bool(line.lstrip(BLANK_CHARACTERS))
    return not is_comment(line) and len(split_line(line, separator)) == field_count


def split_line(line: str, separator: str) -> list[str]:
    """Return the fields of `line`. If `separator` is a space, a run of whitespace counts once."""
    if separator == " ":
        line = " ".join(line.split())
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def find_field_count(rows: Iterable[list[str]]) -> int:
    """Return the modal length of `rows`. A tie goes to the later rows, as titles come first."""
    lengths = [len(row) for row in rows if not is_comment(f"{row[0]},")]
    return mode(lengths[::-1] or [1])


def detect_separator(lines: list[str], *, is_numeric: bool = True) -> str:
    """Return the separator that puts the most characters of `lines` in numeric fields.

    If `is_numeric` is false, it is the one that splits the most lines.
    """
    lines = [line.rstrip("\r\n") for line in lines if line.strip(BLANK_CHARACTERS)]
    lines = lines[-_N_SEPARATOR_LINES:]

    def score_separator(separator: str) -> int:
        rows = [split_line(line, separator) for line in lines]
        if not is_numeric:
            return sum(len(row) > 1 for row in rows)
        field_count = find_field_count(rows)
        fields = [field.strip() for row in rows if len(row) == field_count > 1 for field in row]
        return sum(len(field) for field in fields if _NUMBER_PATTERN.fullmatch(field))

    scores = {separator: score_separator(separator) for separator in SEPARATORS.values()}
    # Text fields contain spaces, so another separator wins if half the lines have it in their text.
    texts = ["".join(filterfalse(_NUMBER_PATTERN.fullmatch, line.split(" "))) for line in lines]
    if any(
        score and sum(separator in text for text in texts) >= len(lines) / 2
        for separator, score in scores.items()
    ):
        del scores[" "]
    return max(scores, key=scores.__getitem__)


def detect_table_separator(lines: dict[int, str], decimal: str) -> str:
    """Return the separator of a numeric table, given its `lines` by index and any `decimal` mark.

    A line such as 1,5 has two integers or one decimal number. In the second case, ";" is returned.
    """
    separator = detect_separator(list(lines.values()))
    if separator != "," or decimal == ".":
        return separator
    ambiguous_indices = [
        index
        for index, line in lines.items()
        if re.fullmatch(r"-?\d+,\d+([eE][+-]?\d+)?", line.strip())
    ]
    if not ambiguous_indices or len(ambiguous_indices) < (len(lines) - 1) / 2:
        return ","
    first_index = ambiguous_indices[0]
    if any("." in line for index, line in lines.items() if index > first_index):
        return ","
    if decimal == ",":
        return ";"
    header_lines = [
        line for index, line in lines.items() if index < first_index and re.search(r"[^\W\d]", line)
    ]
    if header_lines:
        return "," if len(split_line(header_lines[-1], ",")) == 2 else ";"
    # A single integer, or a leading zero as in 1,05, shows that there is one column.
    if any(re.fullmatch(r"\s*-?\d+(,0\d+)?\s*", line) for line in lines.values()):
        return ";"
    raise InputError(
        f"Line {first_index + 1}, {lines[first_index].strip()!r}, could be two numbers or one with "
        "a decimal comma. Set `decimal` to '.' or ','."
    )
