"""Structured messages about the input. Code branches on a `Code`, and never on message text."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from pathlib import Path
from typing import Any

from .formatting import format_list

_MAX_LISTED_ITEMS = 12


class Severity(IntEnum):
    """Where a diagnostic is shown. Each level includes the destinations of the lower ones."""

    DETAIL = 0  # `Table.notes` and the load page
    INFO = 1  # the terminal and the index page
    WARNING = 2  # Python's `warnings`


DETAIL = Severity.DETAIL
INFO = Severity.INFO
WARNING = Severity.WARNING


class Code(Enum):
    """Each kind of diagnostic: its severity, its message template, and any related setting."""

    def __init__(self, severity: Severity, template: str, setting: str = "") -> None:
        self.severity = severity
        self.template = template
        self.setting = setting

    # Text files and workbooks
    ENCODING = DETAIL, "The encoding is {encoding}", "encoding"
    SEPARATOR = DETAIL, "The separator is a {separator}", "separator"
    DECIMAL_MARK = DETAIL, "The decimal mark is a {mark}", "decimal"
    HEADER_LINE = DETAIL, "The header ends on line {line}", "header"
    NO_HEADER = DETAIL, "There is no header", "header"
    TITLE_LINES = DETAIL, "Lines skipped above the table: {count}", "header"
    WORKSHEET = DETAIL, "Read sheet {name!r}, of {count}", "sheet"
    MERGED_RANGES = DETAIL, "Merged ranges whose value was given to each of their rows: {count}"
    SYNAPSE_LAYOUT = INFO, "Assigned the synapse study's names to {count} unnamed columns", "header"
    SUMMARY_ROWS = WARNING, "Skipped the summary rows at the end of the table: {labels}"

    # Parquet and AnnData
    UNSUPPORTED_COLUMNS = INFO, "Skipped binary or nested columns: {columns}"
    LAYER = DETAIL, "The markers are those of {layer}, as stored", "layer"
    OTHER_LAYERS = DETAIL, "Matrices that were not read: {layers}", "layer"

    # FCS
    FCS_DATA_OFFSET = DETAIL, "The DATA offsets are inexact, so the events were located by size"
    FCS_UNREADABLE_DATA_SET = WARNING, "Only the first data set was read: a later one is damaged"
    FCS_UNRELATED_DATA_SETS = (
        WARNING,
        "Only the first data set was read: the data sets differ in their channels or name no wells",
    )
    FCS_LINEAR_FLOATS = INFO, "{channel} holds linear floats, so its ${keyword} was not applied"
    FCS_LOG_FLOATS = INFO, "{channel} holds logarithms as floats, which were converted to linear"
    FCS_GAINS = INFO, "Divided by their gain ($PnG): {channels}"
    FCS_EMPTY_WELLS = WARNING, "Skipped the wells that have no events: {wells}"
    COMPENSATED = INFO, "Compensated {count} channels by the file's spillover matrix", "compensate"
    TRANSFORMED_BY_FLOWCORE = (
        INFO,
        "R's flowCore has transformed the values, so they are read as stored",
    )
    ALREADY_COMPENSATED_BY_NAME = (
        INFO,
        "The channels are named as compensated, so they are read as stored",
    )
    ALREADY_COMPENSATED_BY_VALUE = (
        WARNING,
        "The values show no spillover, so they are assumed to be compensated already",
        "compensate",
    )
    COMPENSATION_DISABLED = INFO, "Not compensated, as requested", "compensate"
    NO_SPILLOVER_MATRIX = INFO, "Not compensated: the file has no spillover matrix"
    DFC_NOT_APPLIED = (
        INFO,
        "The $DFCiTOj coefficients were not applied: FCS 2.0 uses them to record the compensation "
        "that the instrument performed",
    )
    UNLABELED_SPILLOVER_MATRIX = WARNING, "Not compensated: the matrix does not name its channels"
    ABSENT_SPILLOVER_CHANNELS = (
        WARNING,
        "The spillover matrix lists channels that the file lacks: {channels}",
    )

    # Several files
    CONCATENATED = DETAIL, "Each {unit} is a specimen: {count:,} in all"
    UNREADABLE_FILE = WARNING, "Skipped: {cause}"
    SKIPPED_SUBDIRECTORIES = (
        WARNING,
        "Skipped subdirectories, which only a pattern such as study/**/*.csv reads: {directories}",
    )
    DUPLICATE_FILES = WARNING, "Skipped as copies of {original}: {copies}"
    MIXED_COMPENSATION = (
        WARNING,
        "The spillover matrix was applied in some files, but not in {files}",
    )
    MISSING_MARKER = WARNING, "{marker} is missing from {specimens}"

    # Sample sheets and labels
    SAMPLE_SHEET = INFO, "Conditions from {file}, joined on its column {key!r}: {columns}"
    REPLACED_CONDITIONS = WARNING, "The sample sheet replaces these columns of the table: {columns}"
    UNLISTED_SPECIMENS = WARNING, "The sheet has no row for {specimens}"
    SPELLING_VARIANTS = WARNING, "Merged spellings of {column}: {variants}"

    # Columns and values
    METADATA_COLUMNS = DETAIL, "Not markers, unless named in `columns`: {columns}"
    MIXED_COLUMN = (
        WARNING,
        "{column} is not a marker: it mixes numbers with text, such as {text!r} in row {row}",
        "missing",
    )
    IGNORED_COLUMNS = (
        WARNING,
        "Excluded as metadata: {columns}. To use them, pass read_table(data, columns=[...]) with "
        "the name of every marker",
    )
    DUPLICATE_ROWS = (
        WARNING,
        "{count:,} of {total:,} rows repeat an earlier row, as stacked imputations do. Verdicts "
        "and groups of this table use each row once; shares and mixture fits count every copy",
    )
    POOLED_SPECIMENS = (
        WARNING,
        "`load` pools the specimens that are identified by {columns}, so differences between them "
        "can look like populations. Use `read_table`, which keeps them apart",
    )
    MISSING_VALUES = DETAIL, "Missing or infinite values: {counts}", "missing"
    ARCSINH = INFO, "Markers are arcsinh(value / {cofactor:g})", "cofactor"


COMPENSATION_CODES = (
    Code.COMPENSATED,
    Code.TRANSFORMED_BY_FLOWCORE,
    Code.ALREADY_COMPENSATED_BY_NAME,
    Code.ALREADY_COMPENSATED_BY_VALUE,
    Code.COMPENSATION_DISABLED,
    Code.DFC_NOT_APPLIED,
    Code.NO_SPILLOVER_MATRIX,
    Code.UNLABELED_SPILLOVER_MATRIX,
)


@dataclass(frozen=True)
class Diagnostic:
    """One fact about how the input was read."""

    code: Code
    fields: Mapping[str, Any] = field(default_factory=dict)  # JSON values for the template
    specimens: tuple[str, ...] = ()  # the files that it applies to, if not all of them

    @property
    def severity(self) -> Severity:
        return self.code.severity

    def format_message(self, *, with_setting: bool = True) -> str:
        """Return one sentence, which ends with the related setting if `with_setting` is true."""
        values = {name: _format_field(value) for name, value in self.fields.items()}
        message = self.code.template.format_map(values)
        if self.specimens:
            message = f"In {format_list(self.specimens, _MAX_LISTED_ITEMS)}: {message}"
        if with_setting and self.code.setting:
            message += f" (`{self.code.setting}`)"
        return message if message.endswith((".", "?")) else f"{message}."


def _format_field(value: Any) -> Any:
    """Return a list as "a, b and c", a dictionary as "a (1), b (2)", and other values unchanged."""
    if isinstance(value, dict):
        return ", ".join(f"{key} ({item})" for key, item in value.items())
    return format_list(value, _MAX_LISTED_ITEMS) if isinstance(value, list) else value


class InputWarning(UserWarning):
    """A `Diagnostic` of severity `WARNING`, as Python's `warnings` module receives it."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return self.diagnostic.format_message()


def emit_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    """Issue an `InputWarning`, attributed to the user's code, for each warning in `diagnostics`."""
    package_directory = str(Path(__file__).parents[1])
    for diagnostic in diagnostics:
        if diagnostic.severity is WARNING:
            warnings.warn(InputWarning(diagnostic), skip_file_prefixes=(package_directory,))
