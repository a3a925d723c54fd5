"""Explicit serializers, so that renaming a field in the code changes no stored format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..preprocessing.transforms import Transform
from ..utils.diagnostics import Code, Diagnostic
from ..utils.validation import InputError
from .column_roles import Role
from .table import Table


def read_versioned_json(path: str | Path, format_name: str, max_version: int) -> dict[str, Any]:
    """Return the JSON document at `path`, after checking its `format` and `format_version`."""
    name = Path(path).name
    try:
        document = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be read as a {format_name} file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != format_name:
        raise InputError(f"{name} is not a {format_name} file.")
    version = document.get("format_version")
    if version not in range(1, max_version + 1):
        raise InputError(f"{name} has format version {version}; upgrade mixcount.")
    return document


def serialize_transform(transform: Transform) -> dict[str, Any]:
    return {"name": transform.name, "shift": transform.shift, "scale": transform.scale}


def deserialize_transform(record: Mapping[str, Any]) -> Transform:
    return Transform(name=record["name"], shift=record["shift"], scale=record["scale"])


def serialize_diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    """Return `diagnostic` with its message, so that a later release can show an unknown code."""
    return {
        "code": diagnostic.code.name.lower(),
        "severity": diagnostic.severity.name.lower(),
        "fields": dict(diagnostic.fields),
        "specimens": list(diagnostic.specimens),
        "message": diagnostic.format_message(),
    }


def deserialize_diagnostic(record: Mapping[str, Any]) -> Diagnostic:
    return Diagnostic(Code[record["code"].upper()], record["fields"], tuple(record["specimens"]))


def write_table_cache(table: Table, path: Path) -> None:
    """Write `table` as uncompressed Arrow, which other processes can map without copying."""
    arrays = [pa.array(column.to_numpy()) for _, column in table.markers.items()]
    arrays += [pa.Array.from_pandas(column) for _, column in table.others.items()]
    attributes = {
        "name": table.name,
        "roles": {name: role.name for name, role in table.left_out.items()},
        "diagnostics": list(map(serialize_diagnostic, table.read_diagnostics)),
        "requested_markers": table.requested_markers,
        "unselected_markers": table.unselected_markers,
        "file_column": table.file_column,
        "is_fcs": table.is_fcs,
        "is_simulated": table.is_simulated,
    }
    names = [*table.markers, *table.others]
    arrow_table = pa.table(arrays, names, metadata={"attributes": json.dumps(attributes)})
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, arrow_table.schema) as writer:
        writer.write_table(arrow_table)


def read_table_cache(path: str | Path) -> Table:
    """Return the table that `write_table_cache` wrote, with its markers memory-mapped."""
    arrow_table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    attributes = json.loads(arrow_table.schema.metadata[b"attributes"])
    roles = {name: Role[role] for name, role in attributes.pop("roles").items()}
    diagnostics = list(map(deserialize_diagnostic, attributes.pop("diagnostics")))
    markers = arrow_table.drop_columns(list(roles)).to_pandas(split_blocks=True)
    metadata = arrow_table.select(list(roles)).to_pandas() if roles else markers[[]]
    return Table(markers, metadata, left_out=roles, read_diagnostics=diagnostics, **attributes)
