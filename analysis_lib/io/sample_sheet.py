"""A sample sheet, which has a row of conditions for each specimen, joined to a table."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..utils.diagnostics import Code, Diagnostic
from ..utils.names import clean_column_names, filter_names, format_label, match_labels
from ..utils.validation import InputError
from .column_roles import GROUPING_KEYWORDS, MAX_SPECIMENS, Role, has_keyword, infer_role_from_name
from .column_types import parse_metadata
from .errors import report_file_errors
from .paths import FILE_SUFFIXES, make_path_key
from .readers.number_format import NumberFormat, detect_decimal_mark
from .sheets import read_sheet_rows
from .specimens import get_levels
from .table import Table


class _Evidence(NamedTuple):
    """Evidence that a pair of columns is the join key, in decreasing order of importance."""

    is_mostly_unique: bool
    is_file_column: bool
    is_explicit: bool  # the sheet has file extensions, or the same column name as the table
    has_specimen_keyword: bool


@dataclass(frozen=True)
class _JoinKey:
    sheet_column: str
    table_column: str
    specimens: pd.Series  # the table's label for each row of the sheet that matches one
    evidence: _Evidence

    @property
    def match_count(self) -> int:
        return self.specimens.nunique()


@dataclass(frozen=True)
class SampleSheet:
    path: Path
    frame: pd.DataFrame  # of strings
    separator: str
    join_keys: list[_JoinKey]  # the candidates


def read_sample_sheet(path: Path, table: Table, *, is_requested: bool) -> SampleSheet:
    """Return the sheet at `path`, or raise `InputError` if it names no specimens of `table`.

    If the user set it as `conditions` (`is_requested`), more columns of `table` can be the key.
    """
    with report_file_errors(path):
        rows, separator = read_sheet_rows(path)
        frame = _make_frame(rows)
        join_keys = list(_iter_join_keys(table, frame, is_requested))
        if not join_keys:
            raise InputError("No column holds the specimens' names, once each.")
    return SampleSheet(path, frame, separator, join_keys)


def _make_frame(rows: list[list[str]]) -> pd.DataFrame:
    """Return `rows` below their header. A sheet may have no numbers, so it is found by its names.

    The header is the first row with a name such as `file`, or else the first that has as many
    fields as the median row. A row that starts with a label such as `Date:` is a title.
    """
    fields = pd.DataFrame(zip_longest(*rows, fillvalue="")).T
    fields = fields.loc[:, (fields != "").any()]
    if fields.shape[1] < 2:
        raise InputError("It needs a column of the specimens' names, and one for each condition.")
    has_unnamed_index = (fields.iloc[:, 0] == "") & (fields.iloc[:, 1] != "")
    field_counts = (fields != "").sum(axis=1) + has_unnamed_index
    field_counts = field_counts.mask(fields.iloc[:, 0].str.endswith(":"), 0)
    is_keyword = fields.map(has_keyword, keywords=GROUPING_KEYWORDS)
    is_header = (is_keyword & (is_keyword.sum() == 1)).any(axis=1) & (field_counts > 1)
    if not is_header.any():
        is_header = field_counts >= field_counts[field_counts > 1].median()
    header_index = is_header.argmax()
    names = clean_column_names(fields.iloc[header_index])
    return fields[header_index + 1 :].set_axis(names, axis=1).drop_duplicates()


def _iter_join_keys(table: Table, frame: pd.DataFrame, is_requested: bool) -> Iterator[_JoinKey]:
    """Yield each pair of columns in which `frame` names specimens of `table`, about once each."""
    table_columns = [name for name in table.others if has_keyword(name, GROUPING_KEYWORDS)]
    if table.file_column:
        table_columns.append(table.file_column)
    if is_requested:
        table_columns += [*table.ids, *filter_names(frame, [*table.others, *table.markers])]
    for table_column in dict.fromkeys(table_columns):
        column = table.column(table_column)
        if not 0 < column.nunique() <= min(MAX_SPECIMENS, len(column) / 2):
            continue
        _, labels = get_levels(column)
        get_path_key = make_path_key(labels)
        is_file_column = table_column == table.file_column
        for sheet_column, fields in frame.items():
            indices = pd.Series(match_labels(fields, labels, get_path_key), frame.index)
            specimens = indices[indices >= 0].map(labels.__getitem__)
            unique_proportion = specimens.nunique() / max(len(specimens), 1)
            if unique_proportion < 0.5:
                continue
            has_same_name = not is_file_column and filter_names([sheet_column], [table_column])
            evidence = _Evidence(
                is_mostly_unique=unique_proportion >= 0.75,
                is_file_column=is_file_column,
                is_explicit=bool(has_same_name) or any(map(FILE_SUFFIXES.search, fields)),
                has_specimen_keyword=has_keyword(table_column, GROUPING_KEYWORDS),
            )
            yield _JoinKey(sheet_column, table_column, specimens, evidence)


def _select_join_key(join_keys: list[_JoinKey], table: Table) -> _JoinKey:
    """Return the best of `join_keys`, or raise `InputError` if a plausible one contradicts it."""

    def map_to_sheet_rows(key: _JoinKey) -> pd.Series:
        row_by_specimen = {specimen: row for row, specimen in key.specimens.items()}
        return table.column(key.table_column).map(row_by_specimen).astype(float)

    best = max(join_keys, key=lambda key: (key.evidence, key.match_count))
    duplicates = best.specimens[best.specimens.duplicated()]
    if len(duplicates):
        raise InputError(f"{format_label(duplicates.iloc[0])!r} has two rows that differ.")
    for key in join_keys:
        has_advantage = any(map(operator.gt, key.evidence, best.evidence, strict=True))
        is_comparable = key.evidence == best.evidence or (
            key.evidence.is_mostly_unique and has_advantage
        )
        is_plausible = key.match_count > best.match_count * (0.5 if is_comparable else 2)
        if is_plausible and (map_to_sheet_rows(best) - map_to_sheet_rows(key)).abs().max() > 0:
            raise InputError(
                f"It could be joined by {best.sheet_column!r} as the table's "
                f"{best.table_column!r} or by {key.sheet_column!r} as the table's "
                f"{key.table_column!r}, and they disagree. Write files' names with their extension "
                "or, for one table, use that table's column name."
            )
    return best


def join_sample_sheet(table: Table, sheet: SampleSheet, decimal: str) -> Table:
    """Return `table` with the columns of `sheet` added as conditions.

    The setting `decimal` is used only if the sheet's own decimal mark is ambiguous.
    """
    with report_file_errors(sheet.path):
        key = _select_join_key(sheet.join_keys, table)
        codes, labels = get_levels(table.column(key.table_column))
        if match_labels([key.sheet_column], labels, make_path_key(labels)) != [-1]:
            raise InputError(f"It needs a header row above {key.sheet_column!r}.")
        conditions = sheet.frame.loc[key.specimens.index].drop(columns=key.sheet_column)
        conditions = conditions.set_axis(key.specimens).reindex(labels, fill_value="")
        fields = [list(column) for _, column in conditions.items()]
        number_format = NumberFormat(detect_decimal_mark(fields, sheet.separator, decimal))
    summary = {"file": sheet.path.name, "key": key.sheet_column, "columns": list(conditions)}
    diagnostics = [Diagnostic(Code.SAMPLE_SHEET, summary)]

    # A column of the table is replaced only if it is constant within each specimen.
    replaced_names = [
        name
        for name in filter_names(conditions, table.others)
        if name != key.table_column and table.others[name].groupby(codes).nunique().max() <= 1
    ]
    if replaced_names:
        diagnostics.append(Diagnostic(Code.REPLACED_CONDITIONS, {"columns": replaced_names}))
        roles = {name: role for name, role in table.left_out.items() if name not in replaced_names}
        table = replace(table, others=table.others.drop(columns=replaced_names), left_out=roles)
    unlisted_specimens = list(map(format_label, labels.difference(key.specimens)))
    if unlisted_specimens:
        diagnostics.append(Diagnostic(Code.UNLISTED_SPECIMENS, {"specimens": unlisted_specimens}))

    existing_names = [*table.markers, *table.others]
    unique_names = clean_column_names([*existing_names, *conditions])[len(existing_names) :]
    columns = {}
    for unique_name, (name, column) in zip(unique_names, conditions.items(), strict=True):
        levels = pd.Categorical(parse_metadata(column, number_format, infer_role_from_name(name)))
        columns[unique_name] = levels.take(codes, allow_fill=True)
    if key.table_column in table.markers:
        table = table.move_to_metadata([key.table_column], Role.LABEL)
    return table.add_metadata(columns, Role.CONDITION).add_diagnostics(*diagnostics)
