"""From the options of `assess` and `find_specimens` to `GatingSettings`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..gating.filter_expressions import parse_filters
from ..gating.manual_gates import match_specimens
from ..gating.settings import GatingSettings
from ..io.table import Table
from ..preprocessing.transform_selection import parse_transforms
from ..utils.names import parse_literal
from ..utils.validation import InputError, check_choice


def update_settings(
    settings: GatingSettings,
    table: Table,
    specimens: Collection[str],
    gates: Mapping[str, Any] | None,
    **options: Any,
) -> GatingSettings:
    """Return `settings` with the manual `gates` added, and the `options` that are not None.

    If there are none, the result is `settings` itself.
    """
    options = {name: value for name, value in options.items() if value is not None}
    scalar_names = vars(settings.options)
    for name in options:
        check_choice("option", name, ("control", "transform", "cofactor", *scalar_names))
    if gates is None and not options:
        return settings
    scalar_options = {name: options.pop(name) for name in scalar_names if name in options}
    changes: dict[str, Any] = {"options": replace(settings.options, **scalar_options)}

    if "control" in options:
        control = options.pop("control")
        if isinstance(control, str | list | tuple) and all(isinstance(c, str) for c in control):
            changes |= {"control_filters": parse_filters(control, table), "control_values": None}
        else:
            changes |= {"control_filters": (), "control_values": control}
    if options:
        transform = parse_literal(options.get("transform", settings.transform))
        cofactor = options.get("cofactor", settings.cofactor)
        specs = parse_transforms([*table.markers, *table.others], transform, cofactor)
        changes |= {"transform": transform, "cofactor": cofactor, "transform_specs": specs}

    gates = parse_literal(gates)
    if not isinstance(gates, Mapping | None):
        raise InputError(f'`gates` must be by column, as in {{"CD4": 800}}; got {gates!r}.')
    manual_gates = dict(settings.manual_gates)
    for column, spec in (gates or {}).items():
        name = str(table.column(column).name)
        manual_gates[name] = {**manual_gates.get(name, {}), **match_specimens(spec, specimens)}
    return replace(settings, manual_gates=manual_gates, **changes)
