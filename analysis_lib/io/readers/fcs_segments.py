"""The binary layout of FCS 2.0 to 3.2: data sets, each with HEADER, TEXT and DATA segments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.diagnostics import Code, Diagnostic
from ...utils.validation import InputError
from ..errors import CorruptFileError
from .options import check_size
from .text_dialect import detect_encoding

HEADER_PATTERN = re.compile(rb"FCS(\d\.\d) {4}(?=[ \d]{32})")
HEADER_BYTES = 58
_VERSIONS = (b"2.0", b"3.0", b"3.1", b"3.2")
# NumPy's type for each $DATATYPE and $PnB
_DTYPES = {"I8": "u1", "I16": "u2", "I32": "u4", "I64": "u8", "F32": "f4", "D64": "f8"}


class UnsupportedFcsError(InputError):
    """The file uses a feature of FCS that cannot be read."""

    @classmethod
    def from_cause(cls, cause: str) -> UnsupportedFcsError:
        return cls(f"{cause}, so it cannot be read. Export it as FCS 3.1 or as text.")


class Keywords(dict[str, str]):
    """The TEXT segment, with keys in uppercase and without the dollar sign, such as P1N."""

    def __missing__(self, key: str) -> str:
        raise UnsupportedFcsError.from_cause(f"It lacks the keyword ${key}")

    def get_integer(self, key: str, default: int | None = None) -> int:
        """Return the value of `key` as an integer, or any `default` if it is absent or empty."""
        if default is not None and not self.get(key):
            return default
        if not self[key].isdecimal():
            raise CorruptFileError(f"${key} must be a non-negative integer; got {self[key][:20]!r}")
        return int(self[key])

    def get_channel_values(self, suffix: str) -> list[str]:
        """Return $Pn`suffix` for every channel n, with "" where it is absent."""
        channels = range(1, self.get_integer("PAR") + 1)
        return [self.get(f"P{channel}{suffix}", "") for channel in channels]

    def get_number(self, key: str, index: int = 0) -> float:
        """Return number `index` in the value of `key`, or 0 if there is none."""
        numbers = re.findall(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", self.get(key, ""))
        return float(numbers[index]) if index < len(numbers) else 0

    def get_data_type(self, channel: int) -> str:
        """Return the $DATATYPE of `channel`, which counts from 1. FCS 3.2 can set it for each."""
        return self.get(f"P{channel}DATATYPE", self["DATATYPE"]).upper()


@dataclass(frozen=True)
class DataSet:
    keywords: Keywords
    channels: FloatArray  # (n_channels, n_events), as stored
    diagnostics: list[Diagnostic]


def iter_data_sets(content: bytes) -> Iterator[DataSet]:
    """Yield the data sets in `content`, which are linked by $NEXTDATA or concatenated."""
    header = HEADER_PATTERN.match(content)
    while header:
        if header[1] not in _VERSIONS:
            raise UnsupportedFcsError.from_cause(f"It is of FCS version {header[1].decode()}")
        buffer = memoryview(content)[header.start() :]
        text_start, text_end, *data_bounds = (
            int(bytes(buffer[start : start + 8]).strip() or 0) for start in (10, 18, 26, 34)
        )
        if max(text_start, text_end) >= len(buffer):
            raise CorruptFileError("it ends within its TEXT segment")
        keywords = _parse_text_segment(buffer[text_start : text_end + 1])
        supplement_start = keywords.get_integer("BEGINSTEXT", 0)
        if supplement_start:
            supplement = buffer[supplement_start : keywords.get_integer("ENDSTEXT") + 1]
            keywords = Keywords(_parse_text_segment(supplement) | keywords)

        event_dtype = _make_event_dtype(keywords)
        # $TOT is optional in FCS 2.0, which has the bounds of DATA in its HEADER.
        capacity = (data_bounds[1] - data_bounds[0] + 1) // event_dtype.itemsize
        event_count = keywords.get_integer("TOT", capacity if header[1] == b"2.0" else None)
        check_size(event_count, keywords.get_integer("PAR"))
        data_size = event_count * event_dtype.itemsize
        data_start, diagnostics = _find_data_start(keywords, data_bounds, data_size)
        if data_start + data_size > len(buffer):
            raise CorruptFileError("it ends within its DATA segment")
        events = np.frombuffer(buffer, event_dtype, event_count, data_start)
        channels = np.array([events[name] for name in event_dtype.names or ()], float)
        yield DataSet(keywords, channels, diagnostics)

        next_offset = int(keywords.get_number("NEXTDATA")) or max(data_start + data_size, text_end)
        header = HEADER_PATTERN.search(content, header.start() + max(next_offset, 1))


def _parse_text_segment(segment: memoryview) -> Keywords:
    """Return the keywords in `segment`, whose first character is the delimiter.

    A doubled delimiter is an escaped one within a value, or an empty value right after a keyword.
    """
    text = bytes(segment).decode(detect_encoding(bytes(segment)))
    delimiter = text[:1] or "/"
    escaped = re.escape(delimiter)
    pair_pattern = rf"([^{escaped}]+){escaped}((?:[^{escaped}]|{escaped}{escaped})*)(?:{escaped}|$)"
    pairs = re.findall(pair_pattern, text)
    # A standard keyword, such as $P1G, comes last and so overrides a vendor's P1G.
    pairs.sort(key=lambda pair: pair[0].lstrip().startswith("$"))
    return Keywords(
        (key.strip("$ ").upper(), value.replace(delimiter * 2, delimiter).strip())
        for key, value in pairs
    )


def _make_event_dtype(keywords: Keywords) -> np.dtype:
    """Return the structured dtype of one event."""
    if keywords.get("MODE", "L").upper() != "L":
        raise UnsupportedFcsError.from_cause(f"It holds histograms ($MODE {keywords['MODE']})")
    byte_order = re.findall(r"\d", keywords["BYTEORD"])
    is_little_endian = byte_order == sorted(byte_order)
    if not is_little_endian and byte_order != sorted(byte_order, reverse=True):
        raise UnsupportedFcsError.from_cause(
            f"Its bytes are in the order {keywords['BYTEORD']} ($BYTEORD)"
        )
    fields = []
    for channel in range(1, keywords.get_integer("PAR") + 1):
        data_type = keywords.get_data_type(channel)
        bit_count = keywords[f"P{channel}B"]
        type_code = _DTYPES.get(data_type + bit_count.lstrip("0"))
        if type_code is None:
            raise UnsupportedFcsError.from_cause(
                f"Its values are stored in {bit_count} bits, as $DATATYPE {data_type}"
            )
        fields.append(("", ("<" if is_little_endian else ">") + type_code))
    if not fields:
        raise CorruptFileError("$PAR is 0")
    return np.dtype(fields)


def _find_data_start(
    keywords: Keywords, header_bounds: list[int], data_size: int
) -> tuple[int, list[Diagnostic]]:
    """Return the offset of the DATA segment: the one in HEADER or TEXT that has `data_size`."""
    if data_size == 0:
        return 0, []
    text_bounds = [keywords.get_integer(key, 0) for key in ("BEGINDATA", "ENDDATA")]
    candidates = [bounds for bounds in (text_bounds, header_bounds) if any(bounds)]
    # The end is inclusive, but some instruments write it as exclusive.
    starts = {start for start, end in candidates if end - start in (data_size - 1, data_size)}
    if len(starts) > 1:
        raise InputError("Its HEADER and TEXT give different DATA offsets. Export it again.")
    if not starts:
        raise CorruptFileError(
            f"its events take {data_size:,} bytes, and its DATA segment does not"
        )
    is_exact = all(end - start == data_size - 1 for start, end in candidates)
    return starts.pop(), [] if is_exact else [Diagnostic(Code.FCS_DATA_OFFSET)]
