"""Which gates a run follows: all of a file that was named, or the user's in the folder's own."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

from ..gating.gates import ALL_SPECIMENS
from ..gating.manual_gates import are_specs_equal, format_gate_spec, parse_gate_spec
from ..io import migrations
from ..io.errors import report_file_errors
from ..io.table import Table
from ..report.gates_file import Gates, GatesFile, Whose, gates_csv, has_users_gates, read_gates
from ..report.summary import Summary
from ..utils.names import match_labels, normalize_column_name, select_columns
from ..utils.validation import InputError, format_suggestion
from .output_directory import OutputFolder, atomically, file_digest
from .settings import whole_path
from .table_metadata import Outline


class UsersGates:
    """The folder remembers what was proposed in its gates.csv, so that an edit can be told."""

    def __init__(self, folder: OutputFolder, named: str) -> None:
        self._folder, self._own = folder, folder.path / "gates.csv"
        self._when_read = self._content()
        self.path = whole_path(named) if named else self._own
        self.is_named = self.path != self._own
        self.remarks: list[str] = []
        self.users: dict[Whose, list] = {}
        if not folder.proposed.exists():  # as in a report that was sent on
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                self._remember(json.loads((folder.path / "results.json").read_bytes()))

    def _content(self) -> str:
        return file_digest(self._own) if self._own.is_file() else ""

    def _remember(self, run: dict[str, Any]) -> None:
        proposed = {
            row["column"]: format_gate_spec([(g["gate"], g.get("step") == 0) for g in row["gates"]])
            for row in run["columns"]
            if "error" not in row and not row["gates_are_given"]
        }
        memory = {"proposed": proposed, "by": run["about"].get("by", "")}
        with atomically(self._folder.proposed) as partial:
            partial.write_text(json.dumps(memory | {"old_run": run["format_version"] == 1 and run}))

    def read(self, outline: Outline, side: str, table: Callable[[], Table]) -> dict[str, Gates]:
        """In linear units, by marker and then by specimen or ALL_SPECIMENS."""
        if not (self.is_named or self._when_read):
            return {}
        file, memory = read_gates(self.path), OutputFolder(self.path.parent).proposed
        has_memory = self.path.name == "gates.csv" and memory.exists()
        remembered = json.loads(memory.read_bytes()) if has_memory else {}
        proposed = {} if self.is_named else remembered.get("proposed", {})
        used, by = {*outline.markers, *outline.gated_markers}, outline.parted_by
        known = list(dict.fromkeys([*outline.markers, *outline.others, *outline.unread]))
        with report_file_errors(self.path):
            if by and by.casefold() in file.headings and "specimen" not in file.headings:
                raise InputError(
                    f"If its column {by.casefold()!r} says whose each gate is, rename it "
                    "`specimen`; if not, remove it."
                )
            common = _common_gates(file, proposed, known)
            if file.units != "linear":
                run = remembered.get("old_run") or migrations.read_format_1_results(self.path)
                common = migrations.convert_gates_to_linear(
                    common, file.units, run, table().markers
                )
            self.users = {Whose(marker): places for marker, places in common.items()}
            self.users |= self._single_gates(file, outline, known, remembered.get("by") or by)
        found: dict[str, Gates] = {}
        for key, places in self.users.items():
            is_low = side == "low" and key.column not in outline.parent_markers
            self.users[key] = places = _marked(places, is_low)
            if key.column in used and key.by in ("", by):
                found.setdefault(key.column, {})[key.specimen or ALL_SPECIMENS] = places
        for other in sorted({key.by for key in self.users} - {"", by}):
            self.remarks.append(
                f"Its gates for single specimens are not applied: they are by {other}, and this "
                f"run's specimens are by {by or 'none'}. A column `by` says whose they are."
            )
        return found

    def _single_gates(
        self, file: GatesFile, outline: Outline, known: list[str], usual_by: str
    ) -> dict[Whose, list]:
        """Those of single specimens. `usual_by` is the column for rows that do not name one."""
        found, by = {}, outline.parted_by
        for key, places in ((file.unedited if self.is_named else {}) | file.edited).items():
            marker, specimen = select_columns([key.column], [], known)[0], key.specimen
            if normalize_column_name(named_by := key.by or usual_by) != normalize_column_name(by):
                found[Whose(marker, specimen, named_by)] = places
            elif (place := match_labels([specimen], outline.specimens)[0]) >= 0:
                found[Whose(marker, outline.specimens[place], by)] = places
            elif key in file.edited:
                hint = format_suggestion(specimen, outline.specimens)
                raise InputError(f"Unknown specimen {specimen!r}. {hint}")
        return found

    def write(self, summary: Summary) -> str:
        """Bring gates.csv up to date, with every gate that is the user's; or say why not."""
        is_edited, by = self._folder.is_users("gates.csv"), summary.about["by"]
        if self._content() != self._when_read or (self.is_named and is_edited):
            return "gates.csv is left as you saved it. This run did not follow it."
        if self._own.is_symlink():
            return "gates.csv is a link, so it was not brought up to date."
        were_users = self.is_named and has_users_gates(self._own)
        try:
            if is_edited or were_users:
                self._folder.set_aside(["gates.csv"])
            self._folder.publish("gates.csv", gates_csv(summary, self.users))
        except PermissionError:
            return "gates.csv is open in another program, so it was not brought up to date."
        # While it holds gates by another column, a row that does not say may be one of those.
        about = {"by": min({key.by for key in self.users} - {"", by}, default=by)}
        self._remember(summary.to_dict() | {"about": about})
        return f"Your earlier gates.csv is kept in {self._folder.replaced}." if were_users else ""


def _common_gates(file: GatesFile, proposed: Gates, known: list[str]) -> Gates:
    """The gates for all specimens that are the user's, and not just as they were `proposed`."""
    common: Gates = {}
    for name, places in file.gates.items():
        # A copy that was kept open may hold an earlier run's proposals.
        is_proposed = name in proposed and (
            are_specs_equal(places, proposed[name])
            or (name in file.standing and len(places) >= len(proposed[name]))
        )
        if name in file.marked or not is_proposed:
            common.setdefault(select_columns([name], [], known)[0], []).extend(places)
    return common


def _marked(typed: list, is_low: bool) -> list:
    """Where no `role` says which gate is the positives', it is the outermost."""
    places, mains = parse_gate_spec(typed)
    main = mains or (places[:1] if is_low else places[-1:])
    return format_gate_spec([(place, place in main) for place in places])
