"""gates.csv: written by a run, edited or typed by a user, and read back."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..gating.gates import GATE_COLUMNS
from ..gating.manual_gates import are_specs_equal, format_gate_spec, parse_gate_spec
from ..io.errors import report_file_errors
from ..io.exporters import serialize_csv, strip_formula_escape
from ..io.paths import require_file
from ..io.readers.number_format import NumberFormat, detect_decimal_mark
from ..io.sheets import read_sheet_rows, split_at_header
from ..utils.names import match_labels
from ..utils.validation import InputError, check_choice
from .records import ColumnRecord
from .summary import Summary

Gates = dict[str, list]  # each as a user types them, with a plus on the positives' of several
_ROLES = {0: "positive", 1: "bright"}


class Whose(NamedTuple):
    column: str
    specimen: str = ""
    by: str = ""  # the column that named that specimen, if the file says


class GatesFile(NamedTuple):
    gates: Gates  # by column; empty for one that is listed with none
    units: str  # "linear" or "arcsinh" if it says; "0.2.0" if that release wrote it; or empty
    edited: dict[Whose, list]  # of single specimens
    unedited: dict[Whose, list]  # likewise, under an unedited common gate
    headings: list[str]
    marked: set[str]  # the columns whose common gates it says are the user's
    standing: set[str]  # and those whose rows are as it says they were proposed


def gates_csv(summary: Summary, users: Mapping[Whose, list]) -> bytes:
    """The table of gates, and those of the `users` that this run did not use.

    A column with none has a row with the gate empty, to be filled in.
    """
    records = [record for record in summary.columns if "error" not in record]
    shown, by = {record["column"] for record in records if record["gates"]}, summary.about["by"]
    kept = {
        key: own for key, own in users.items() if key.column not in shown or key.by not in ("", by)
    }
    rows: list[dict] = []
    for record in records:
        none: list[dict] = [] if Whose(record["column"]) in kept else [{}]
        rows += [dict(record) | gate for gate in record["gates"] or none]
    for record in (record for record in records if "specimens" in record):
        theirs = [key.specimen for key in users if (key.column, key.by) == (record["column"], by)]
        rows += [
            row | {"column": record["column"], "by": by} for row in _specimen_rows(record, theirs)
        ]
    for owner, typed in kept.items():
        places, mains = parse_gate_spec(typed)
        own = [{"gate": place, "step": 0 if place in mains else -1} for place in places]
        rows += [owner._asdict() | {"kind": "given"} | gate for gate in own or [{}]]
    for row in rows:
        row |= {"units": "linear", "role": _ROLES.get(row.get("step", -1)), "set_by": "user"}
        if row.get("kind") != "given":
            row |= {"set_by": "mixcount", "proposed": row.get("gate"), "proposed_role": row["role"]}
        if re.match(r"\d", row.get("specimen") or ""):
            row["exactly"] = f"[{row['specimen']}]"
    names = ["column", *GATE_COLUMNS, "verdict", "n", "set_by", "units", "kind", "role"]
    if any(row.get("specimen") for row in rows):
        names += ["specimen", "by", "proposed", "proposed_role", "exactly"]
    return serialize_csv(pd.DataFrame(rows, columns=names))


def has_users_gates(path: Path) -> bool:
    """Whether a file that `gates_csv` wrote marks any gate as the user's."""
    try:
        with report_file_errors(path):
            names, rows = split_at_header(read_sheet_rows(path)[0], "set_by")
    except InputError:
        return False
    return any(row[names.index("set_by")] == "user" for row in rows)


def _specimen_rows(record: ColumnRecord, theirs: list[str]) -> Iterator[dict[str, Any]]:
    """Yield each specimen's gates. One that only repeats a manual gate for all follows that gate.

    `theirs` are the specimens with manual gates of their own.
    """
    common = {row["gate"] for row in record["gates"] if row["kind"] == "given"}
    for name in record["specimens"]["specimens"] if record["gates"] else ():
        own = [row for row in record["specimens"]["gates"] if row["specimen"] == name]
        if name not in theirs or any(row["kind"] != "given" for row in own):
            own = [row | {"kind": "usual"} if row["gate"] in common else row for row in own]
        yield from own or [{"specimen": name, "kind": "given"}]


def read_gates(path: str | Path) -> GatesFile:
    """From a file with the headings `column` and `gate`. Rows may stop short of the others."""
    with report_file_errors(path := require_file(path)):
        lines, separator = read_sheet_rows(path)
        names, body = split_at_header(lines, "column", "gate")
        for cells in body:
            may_be_cut = separator == "," and names[2:3] == ["gate_low"] and not any(cells[3:])
            if any(cells[len(names) :]) or (
                may_be_cut and cells[2] and "".join(cells[1:]).isdecimal()
            ):
                raise InputError(
                    f"A row of {cells[0]!r} has a cell too many. Is a comma in a number?"
                )
        return _parse([dict(zip(names, cells, strict=False)) for cells in body], names, separator)


def _parse(rows: list[dict[str, str]], names: list[str], separator: str) -> GatesFile:
    figures = [[row.get(name, "") for row in rows] for name in GATE_COLUMNS]
    notation = NumberFormat(detect_decimal_mark(figures, separator))
    numbers = notation.parse_column(figures[0], "gate")
    proposals = notation.parse_column([row.get("proposed", "") for row in rows], "proposed")
    written = {row.get("exactly", "")[1:-1] for row in rows}
    found: dict[Whose, tuple[dict, dict]] = {}
    for row, *pair in zip(rows, numbers.tolist(), proposals.tolist(), strict=True):
        if not row["column"]:
            raise InputError(f"The gate {row['gate']!r} has no column.")
        specimen = _specimen(row, written)
        key = Whose(
            strip_formula_escape(row["column"]),
            specimen,
            specimen and strip_formula_escape(row.get("by", "")),
        )
        roles = (row.get(name, "").casefold() for name in ("role", "proposed_role"))
        for own, number, role in zip(found.setdefault(key, ({}, {})), pair, roles, strict=True):
            check_choice("role", role or _ROLES[0], _ROLES.values())
            if not np.isnan(number):
                own[number] = role == _ROLES[0]
    typed = {
        key: [format_gate_spec(sorted(own.items())) for own in both] for key, both in found.items()
    }
    stand = {key for key, (own, was) in typed.items() if are_specs_equal(own, was) and was}
    gates, edited, unedited = {}, {}, {}
    for key, (own_gates, _) in typed.items():
        if not key.specimen:
            gates[key.column] = own_gates
        elif key not in stand:
            edited[key] = own_gates
        elif Whose(key.column) in stand:
            unedited[key] = own_gates
        elif kept := _beside_edits(found[key][0], *found.get(Whose(key.column), ({}, {}))):
            edited[key] = kept
    units = {row.get("units", "").casefold() for row in rows} - {""}
    if len(units) > 1 or not units <= {"linear", "arcsinh"}:
        raise InputError("Its `units` must be linear on every row, or arcsinh on every row.")
    unstated = "linear" if "units" in names else "0.2.0" if "set_by" in names else ""
    own_rows = (row for row in rows if row.get("set_by") == "user" and not row.get("specimen"))
    marked = {strip_formula_escape(row["column"]) for row in own_rows}
    standing = {key.column for key in stand if not key.specimen}
    return GatesFile(gates, min(units, default=unstated), edited, unedited, names, marked, standing)


def _specimen(row: dict[str, str], written: set[str]) -> str:
    """A spreadsheet makes 1.1 of 1.10, and a date of 3-4. The column `exactly` undoes that."""
    name, exactly = strip_formula_escape(row.get("specimen", "")), row.get("exactly", "")[1:-1]
    is_date = name not in written and re.fullmatch(r"\w+([-/.] ?\w+){1,2}( [\d:]+)?", name)
    return exactly if exactly and (is_date or match_labels([name], [exactly]) == [0]) else name


def _beside_edits(own: dict, usual: dict, proposed: dict) -> list:
    """If only a further usual gate was edited, it joins a specimen's own gate of the positives."""
    mine, now, was = (
        [place for place in gates if gates[place]] for gates in (own, usual, proposed)
    )
    further = [(place, False) for place in usual if not usual[place]]
    return (
        format_gate_spec([(mine[0], True), *further])
        if mine and now and are_specs_equal(now, was)
        else []
    )
