"""A `results.json` of an earlier format, brought up to today's with the meaning that it had."""

from typing import Any

from ..io import migrations
from ..io.serialization import serialize_diagnostic
from ..utils.diagnostics import Code, Diagnostic
from .records import ColumnRecord


def columns_of(stored: dict[str, Any]) -> list[ColumnRecord]:
    columns = stored["columns"]
    if stored["format_version"] == 1:
        migrations.convert_results_to_linear(stored)
    return list(map(_with_steps, columns)) if stored["format_version"] < 3 else columns


def migrate_about(about: dict[str, Any]) -> dict[str, Any]:
    """Return `about` with `diagnostics` and `run_id`, which releases up to 0.4.0 lacked."""
    diagnostics = [
        serialize_diagnostic(Diagnostic(Code.UNREADABLE_FILE, {"cause": cause}))
        for cause in about.get("unreadable", ())
    ]
    run_id = about.get("command", "").partition(" --again ")[2]
    return {"diagnostics": diagnostics, "run_id": run_id} | about


def _with_steps(record: Any) -> ColumnRecord:
    """Up to format 2, the outermost gate defined the positives, and only its rows were counted."""
    for step, gate in enumerate(record.get("gates", [])[::-1]):
        gate["step"] = -step
    if old := record.get("specimens"):
        is_high, rows = old["side"] == "high", []
        fields = map(old.pop, ("gates", "are_given", "beyond"))
        for name, n, gates, is_given, beyond in zip(
            old["specimens"], old["rows"], *fields, strict=True
        ):
            for step, gate in enumerate(gates, 1 - len(gates) if is_high else 0):
                above = None if step else beyond if is_high else n - beyond
                row = {"specimen": name, "kind": "given" if is_given else "carried", "gate": gate}
                rows.append(row | {"step": step, "rows_above": above})
        old["gates"] = rows
        del old["common"]
    return record
