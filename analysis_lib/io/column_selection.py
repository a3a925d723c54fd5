"""From a reader's `Source` to a `Table`: which columns are markers, and which are metadata."""

import contextlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ..utils.diagnostics import Code, Diagnostic
from ..utils.names import (
    clean_column_names,
    filter_names,
    find_spelling_variants,
    remove_separators,
    select_columns,
)
from ..utils.validation import MAX_COLUMNS, InputError
from .column_roles import (
    MAX_SPECIMENS,
    Role,
    infer_role_from_name,
    infer_role_from_values,
    infer_roles_from_names,
    is_row_number,
)
from .column_types import classify_fields, has_numeric_labels, parse_metadata, to_fields
from .readers.number_format import NumberFormat
from .readers.source import Source
from .synapse_layout import get_synapse_names
from .table import Table
from .value_checks import check_orientation

_SUMMARY_LABEL = re.compile(
    r"(?i)\s*(grand )?(totals?|sum|count|mean|average|median|sd|std|stdev|sem"
    r"|(min|max)(imum)?):?\s*"
)
_MAX_SUMMARY_ROWS = 8


@dataclass(frozen=True)
class ColumnRequest:
    """The columns that a caller asks for."""

    patterns: Sequence[str] = ()  # the argument `columns`; if empty, every marker
    extra_names: Sequence[str] = ()  # read as metadata if `patterns` excludes them
    label_names: Sequence[str] = ()  # read as metadata even if `patterns` selects them
    # An output, for several files: each file adds the patterns that it matches, and `read_files`
    # rejects those that no file matched. If None, a pattern without a match is an error at once.
    matched_patterns: set[str] | None = None


class _Selection(NamedTuple):
    markers: list[str]
    metadata_roles: dict[str, Role]
    unselected_markers: list[str]


def build_table(source: Source, name: str, request: ColumnRequest) -> Table:
    """Return the columns of `source` that `request` selects, as a table with this `name`."""
    diagnostics = list(source.diagnostics)
    number_format = source.number_format
    names = dict(enumerate(clean_column_names(source.header or [""] * len(source.roles))))
    if source.header is None and get_synapse_names(len(names)):
        diagnostics.append(Diagnostic(Code.SYNAPSE_LAYOUT, {"count": len(names)}))
        names = get_synapse_names(len(names))
    provisional_roles = {column: source.roles[index] for index, column in names.items()}
    aliases = {
        alias: names[index]
        for alias, index in source.aliases.items()
        if not filter_names([alias], provisional_roles)
    }
    marker_names, roles, unselected_markers = _select_markers(
        provisional_roles, aliases, request, source.verified_markers
    )
    requested_markers = filter_names(request.patterns, marker_names)

    undetermined_names = [
        column for column in marker_names if provisional_roles[column] is Role.UNDETERMINED
    ]
    numeric_names = set(marker_names) - set(undetermined_names)
    text_names = {*roles, *undetermined_names}
    markers, metadata = source.read_columns(
        {index: column for index, column in names.items() if column in numeric_names},
        {index: column for index, column in names.items() if column in text_names},
    )
    summary_labels = _find_summary_labels(metadata)
    if summary_labels:
        markers = markers[: -len(summary_labels)].copy()
        metadata = metadata[: -len(summary_labels)].copy()
        diagnostics.append(Diagnostic(Code.SUMMARY_ROWS, {"labels": summary_labels}))

    for column in undetermined_names:
        role = _classify_text_column(metadata[column], number_format, column in requested_markers)
        if role is Role.NUMERIC:
            markers[column] = number_format.parse_column(to_fields(metadata[column]), column)
        else:
            roles[column] = role
    if markers.shape[1] > 1:
        is_first_unnamed = source.header is not None and not source.header[0].strip()
        for column in set(markers).difference(requested_markers, source.verified_markers):
            is_unnamed = is_first_unnamed and column == names[0]
            if is_row_number(markers[column].to_numpy(), is_unnamed):
                metadata[column] = markers.pop(column).astype(int)
                roles[column] = Role.ROW_NUMBER
    if markers.empty:
        if len(metadata) == 0:
            raise InputError("The table has no rows.")
        raise InputError("No marker columns were detected. Select them with `columns`.")

    if not (request.patterns or source.verified_markers):
        check_orientation(markers, metadata)

    marker_names = [column for column in marker_names if column in markers]
    if marker_names != list(markers):
        markers = markers[marker_names]
    roles = {column: roles[column] for column in provisional_roles if column in roles}
    for column, role in roles.items():
        if role is Role.MIXED:
            diagnostics.append(_describe_mixed_column(metadata[column], number_format))
    parsed_metadata = {
        column: parse_metadata(metadata[column], number_format, role)
        for column, role in roles.items()
    }
    return Table(
        markers=_mask_missing_codes(markers, number_format.missing),
        others=pd.DataFrame(parsed_metadata, markers.index),
        name=name,
        left_out=roles,
        read_diagnostics=diagnostics,
        requested_markers=requested_markers,
        unselected_markers=unselected_markers,
        index=None if source.row_labels is None else source.row_labels[: len(markers)],
        is_fcs=source.is_fcs,
    )


def _select_markers(
    provisional_roles: dict[str, Role],
    aliases: dict[str, str],
    request: ColumnRequest,
    verified_markers: Collection[str],
) -> _Selection:
    """Return the columns to read, from their names, their `provisional_roles` and `request`.

    `verified_markers` were returned as markers by an earlier `read_table`, and remain markers.
    """
    numeric_names = []
    optional_names = []
    roles = {}
    for name, role in provisional_roles.items():
        if role in (Role.NUMERIC, Role.UNDETERMINED):
            numeric_names.append(name)
        elif role is Role.OPTIONAL:
            optional_names.append(name)
        else:
            roles[name] = infer_role_from_name(name) or role
    label_names = filter_names(request.label_names, provisional_roles)
    if not set(numeric_names).issubset(verified_markers):
        inferred_roles = infer_roles_from_names(numeric_names)
        roles |= {
            name: role for name, role in inferred_roles.items() if name not in verified_markers
        }
    roles |= dict.fromkeys(label_names, Role.LABEL)
    default_markers = [name for name in numeric_names if name not in roles]
    non_default_names = [*dict.fromkeys([*roles, *optional_names]), *aliases]

    matches = []
    if request.matched_patterns is not None:
        for pattern in request.patterns:
            # Files of one experiment may spell a marker as HLADR and as HLA-DR.
            key = remove_separators(pattern)
            variants = [name for name in default_markers if remove_separators(name) == key]
            with contextlib.suppress(InputError):
                spelling = variants[0] if len(variants) == 1 else pattern
                matches += select_columns([spelling], default_markers, non_default_names)
                request.matched_patterns.add(pattern)
    matches = select_columns(matches or request.patterns, default_markers, non_default_names)
    markers = dict.fromkeys(aliases.get(name, name) for name in matches if name not in label_names)
    if len(markers) > MAX_COLUMNS:
        raise InputError(
            f"The table has {len(markers):,} markers; the limit is {MAX_COLUMNS:,}. "
            "Select fewer with `columns`."
        )
    unselected_names = [name for name in [*default_markers, *optional_names] if name not in markers]
    roles = {name: role for name, role in roles.items() if name not in markers}
    roles |= dict.fromkeys(filter_names(request.extra_names, unselected_names), Role.NOT_SELECTED)
    return _Selection(list(markers), roles, unselected_names)


def _find_summary_labels(metadata: pd.DataFrame) -> list[str]:
    """Return the labels, such as Total or Mean, of any summary rows at the end of the table."""
    for _, column in metadata.items():
        if len(column) and _SUMMARY_LABEL.fullmatch(str(column.iloc[-1])):
            is_summary = to_fields(column).str.fullmatch(_SUMMARY_LABEL.pattern)
            count = is_summary.sum()
            if count <= _MAX_SUMMARY_ROWS and count < len(column) / 2 and is_summary[-count:].all():
                return [str(label).strip() for label in column[-count:]]
    return []


def _classify_text_column(
    column: pd.Series, number_format: NumberFormat, is_requested: bool
) -> Role:
    """Return the role of an `UNDETERMINED` `column`, from all its rows."""
    role = classify_fields(to_fields(column), number_format)
    if role is Role.UNDETERMINED:
        return Role.EMPTY
    if role is Role.NUMERIC and not is_requested and has_numeric_labels(column, number_format):
        return Role.LABEL
    return role


def _describe_mixed_column(column: pd.Series, number_format: NumberFormat) -> Diagnostic:
    fields = to_fields(column)
    index = int(number_format.parse_fields(fields).is_text.argmax())
    details = {"column": column.name, "text": fields.iloc[index][:40], "row": index + 1}
    return Diagnostic(Code.MIXED_COLUMN, details)


def _mask_missing_codes(markers: pd.DataFrame, missing_tokens: Sequence[str]) -> pd.DataFrame:
    """Return `markers` with NaN for the numbers in `missing_tokens`, so -999 matches -999.0."""
    if not missing_tokens:
        return markers
    values, is_text = NumberFormat().parse_fields(missing_tokens)
    return markers.mask(markers.isin(values[~is_text]))


def apply_value_roles(table: Table, verified_markers: Collection[str]) -> Table:
    """Return `table` with calls and category codes as metadata, unless no marker would remain.

    This follows concatenation, because a dim marker can have only 0 and 1 in one file.
    """
    roles = {
        name: None if name in verified_markers else infer_role_from_values(column)
        for name, column in table.markers.items()
    }
    if all(roles.values()):
        return table
    for name, role in roles.items():
        if role and not filter_names(table.requested_markers, [name]):
            table = table.move_to_metadata([name], role)
    return table


def merge_spelling_variants(table: Table) -> Table:
    """Return `table` with each label in its most frequent spelling. File names are unchanged."""
    for name, column in table.others.items():
        variants = find_spelling_variants(column, MAX_SPECIMENS)
        if variants and name != table.file_column:
            merged = column.astype(object).replace(variants).astype(column.dtype)
            pairs = [f"{canonical!r} = {variant!r}" for variant, canonical in variants.items()]
            diagnostic = Diagnostic(Code.SPELLING_VARIANTS, {"column": name, "variants": pairs})
            table = table.add_metadata({name: merged}, table.left_out[name])
            table = table.add_diagnostics(diagnostic)
    return table
