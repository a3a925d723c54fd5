"""What a batch must know of its table to plan its pages, kept so that a rerun need not read it."""

from dataclasses import dataclass
from typing import Any

from ..differential.design import read_design
from ..experiment.construction import find_specimens
from ..io.table import Table
from ..report.records import describe
from ..utils.validation import InputError
from .settings import Settings


@dataclass(frozen=True)
class Outline:
    markers: list[str]
    others: list[str]
    unread: list[str]
    by: list[str]  # the setting, with the condition added if it varies within those specimens
    parted_by: str  # the columns that name the specimens
    specimens: list[str]
    parent_markers: list[str]
    gated_markers: list[str]  # those, the control's and the named populations'
    dependencies: dict[str, list[str]]  # for each marker, those whose gates select its rows
    described: dict[str, Any]
    design: str  # in a sentence

    @classmethod
    def of(cls, table: Table, settings: Settings) -> Outline:
        """Refuses a design that no page could use."""
        if len(table.markers) < 3:
            raise InputError(f"{table.name} has too few rows: {len(table.markers)}; a fit takes 3.")
        by, asked = settings.by, settings.model_dump(include={"within", "populations", "control"})
        experiment = find_specimens(table, by=by, **asked)
        if settings.compare:
            given = [
                n for n in (settings.paired, settings.unit) if n.casefold() not in ("", "none")
            ]
            named = [str(table.column(name).name) for name in (*given, settings.compare)]
            varying = [name for name in dict.fromkeys(named) if name not in experiment.conditions]
            if varying and (experiment.has_specimens or given):
                by = [*experiment.by, *varying]
                experiment = find_specimens(table, by=by, **asked)
            read_design(
                experiment, settings.compare, settings.paired, settings.adjust, settings.unit
            )
        gating = experiment.settings
        design = [experiment.specimens_sentence]
        if settings.within:
            but = ", but for the markers that choose those rows" if gating.parent_markers else ""
            design.append(f"Everything is within {', '.join(settings.within)}{but}.")
        return cls(
            list(experiment.markers),
            list(experiment.table.others),
            list(table.unselected_markers),
            by,
            " and ".join(experiment.by),
            list(experiment.names) if experiment.has_specimens else [],
            list(gating.parent_markers),
            list(gating.ancestry),
            {
                name: gating.list_dependencies(name)
                for name in [*experiment.markers, *gating.ancestry]
            },
            describe(experiment),
            " ".join(design).strip(),
        )
