"""What `results.json` holds for each page. Files of earlier formats may lack the newer fields."""

from typing import Any, TypedDict

import numpy as np

from ..clustering.grouping import Grouping
from ..clustering.sample_size import GroupRows
from ..differential.results import Differences
from ..differential.shares import Shares
from ..experiment.coexpression import Coexpression
from ..experiment.experiment import Experiment
from ..gating import thresholds
from ..gating.assessment import Assessment
from ..gating.gates import ALL_SPECIMENS
from ..gating.sample_size import RowsNeeded
from ..gating.serialization import deserialize_specimen_gates, serialize_specimen_gates
from ..gating.specimen_gates import SpecimenGates
from ..io.serialization import deserialize_transform, serialize_diagnostic, serialize_transform
from ..io.table import Table
from ..model_selection.bootstrap_lrt import Comparison
from ..model_selection.power import Power
from ..utils.arrays import to_records
from ..utils.diagnostics import COMPENSATION_CODES, Severity

Rows = list[dict[str, Any]]
_SIGNS = {
    "otsu": "signal above many zeros",
    "gap": "a few far rows",
    "dip": "a shallow dip",
    "shoulder": "a shoulder",
    "foot": "a dim minority",
    "tail": "a long tail",
}


class PageRecord(TypedDict, total=False):
    page: str  # the name of its file
    sentence: str
    error: str  # only if it failed
    notes: tuple[str, ...]
    left_out: dict[str, str]  # on the load page
    table: Rows  # on the power page


class ColumnRecord(PageRecord, total=False):
    column: str
    verdict: str
    side: str
    n: int
    n_missing: int
    n_set_aside: int
    piles: Rows
    transform: dict[str, Any]
    n_groups: int
    k_test: int
    k_bic: int
    alpha: float
    tests: Rows
    evidence: str
    pvalue: float | None  # of the test that decided the verdict
    p_adjusted: float | None
    replicates: int
    misfit: float
    gates: Rows  # those for all specimens, in the table of gates
    gates_are_given: bool
    units: str  # only where gates of format 1 could not be made linear
    histogram: dict[str, list]
    rows_needed: int | None
    rows_to_separate: int | None
    rows_for_verdict: int | None
    power: list[Rows]
    rows_are: str  # what the shares are of
    n_counted: int  # and how many those are
    filter_count: int  # of the filters that selected those rows
    specimens: dict[str, Any]  # from `serialize_specimen_gates`


class GroupsRecord(PageRecord, total=False):
    n: int
    n_groups: int
    n_groups_range: tuple[int, int]
    resamples: int
    rows_sentence: str  # each of the `groups` has its `rows_needed`
    counts: Rows  # of groups, in smaller samples
    is_cut_by_user: bool
    overlap: float
    groups: Rows
    medians: Rows
    k: int
    covariance: str
    grid: Rows
    test: dict[str, Any] | None
    splits: Rows
    coexpression: Rows  # this and the next, only if a set was found
    coexpression_sentence: str
    group_rows: dict[str, list[int]]  # in each specimen


class SpecimensRecord(PageRecord, total=False):
    shares: Rows
    differences: Rows
    median_differences: Rows
    contrasts: Rows  # of both
    also: str  # the finding of the other kind
    methods: str
    method: str  # only up to 0.3.0, which compared arcsine roots


def specimens_record(shares: Shares, compared: list[Differences]) -> SpecimensRecord:
    """The clearest of the `compared` comes first."""
    notes = [*(note for one in compared for note in one.notes), *shares.notes]
    record = SpecimensRecord(
        sentence=compared[0].sentence if compared else shares.sentence,
        notes=tuple(dict.fromkeys(notes)),
        shares=to_records(shares.table),
        also=" ".join(one.finding for one in compared[1:]),
        methods=" ".join(filter(None, [shares.method, *(one.method for one in compared)])),
    )
    for one in sorted(compared, key=lambda one: one.of != "shares"):
        record["differences" if one.of == "shares" else "median_differences"] = to_records(
            one.table
        )
        rows = [{"population": "", "marker": None} | row for row in to_records(one.contrasts)]
        record.setdefault("contrasts", []).extend(rows)
    if compared:
        record["methods"] += f" {compared[0].design_sentence}"
    return record


def describe(experiment: Experiment) -> dict[str, Any]:
    """What the index says of the data: its size, and the diagnostics from reading it."""
    diagnostics = [d for d in experiment.table.read_diagnostics if d.severity >= Severity.INFO]
    compensation = [d for d in diagnostics if d.code in COMPENSATION_CODES]
    return {
        "simulated": experiment.table.is_simulated,
        "rows": int(np.count_nonzero(experiment.codes >= 0)),
        "specimens": len(experiment.names),
        "within": experiment.within,
        "compensation": " ".join(d.format_message(with_setting=False) for d in compensation),
        "diagnostics": list(map(serialize_diagnostic, diagnostics)),
    }


def gates_of(row: ColumnRecord) -> SpecimenGates:
    if "specimens" in row:
        return deserialize_specimen_gates(row["specimens"])
    return SpecimenGates(
        column=row["column"],
        side=row.get("side", "high"),
        records=[gate | {"specimen": ALL_SPECIMENS} for gate in row["gates"]],
        specimens=[ALL_SPECIMENS],
        row_counts=[row.get("n_counted", row["n"])],
        flags=[""],
        histograms=[row["histogram"]["counts"]],
        axis_limits=row["histogram"]["range"],
        transform=deserialize_transform(row["transform"]),
        filter_count=row.get("filter_count", 0),
    )


def table_record(table: Table) -> PageRecord:
    roles = {name: role.value for name, role in table.left_out.items()}
    return PageRecord(sentence=table.sentence, notes=table.notes, left_out=roles)


def power_record(power: Power) -> PageRecord:
    return PageRecord(
        sentence=f"For two example mixtures: {power.sentence}", table=to_records(power.table)
    )


def failed_column(column: str, error: str) -> ColumnRecord:
    return ColumnRecord(column=column, verdict="failed", error=error)


def column_record(assessment: Assessment, needed: RowsNeeded | None = None) -> ColumnRecord:
    edges = np.histogram_bin_edges(assessment.axis_limits, 40)
    gates = [gate.position for gate in assessment.gates_by_specimen[assessment.representative]]
    record = ColumnRecord(
        column=assessment.column,
        verdict=assessment.verdict,
        sentence=assessment.sentence,
        evidence=_evidence(assessment) + assessment.consistency,
        side=assessment.side,
        n=assessment.n,
        rows_are=assessment.denominator,
        n_counted=sum(map(len, assessment.samples.values())),
        filter_count=len(assessment.filters),
        n_missing=assessment.n_dropped,
        n_set_aside=assessment.n - len(assessment.pooled.dithered),
        piles=[{"value": at, "rows": rows} for at, rows in assessment.pooled.point_masses.items()],
        transform=serialize_transform(assessment.transform),
        n_groups=assessment.n_groups,
        gates=to_records(assessment.common_table),
        gates_are_given=any(
            gate.kind == "given" for gate in assessment.gates_by_specimen[ALL_SPECIMENS]
        ),
        histogram={
            "counts": assessment.pooled.compute_histogram(
                assessment.cleaned.values, edges
            ).tolist(),
            "range": [edges[0], edges[-1]],
            "gates": assessment.transform.apply(gates).tolist(),
        },
    )
    if ALL_SPECIMENS not in assessment.samples:
        record["specimens"] = serialize_specimen_gates(SpecimenGates.from_assessment(assessment))
    if (selection := assessment.selection) and (skew := assessment.skew_test):
        record |= ColumnRecord(
            k_test=selection.k,
            k_bic=selection.k_bic,
            alpha=selection.alpha,
            tests=to_records(selection.table),
            pvalue=None if np.isnan(assessment.pvalue) else assessment.pvalue,
            replicates=len(skew.null_distribution),
            misfit=skew.misfit,
        )
    if needed:
        record |= ColumnRecord(
            rows_needed=needed.curves[0].rows_needed() if needed.curves else None,
            rows_to_separate=needed.to_separate,
            rows_for_verdict=needed.for_verdict,
            power=[to_records(curve.table) for curve in needed.curves],
        )
    return record


def groups_record(
    grouping: Grouping,
    test: Comparison | None,
    needed: GroupRows | None,
    coexpression: Coexpression | None,
) -> GroupsRecord:
    fields = ("sentence", "k0", "k1", "statistic", "pvalue")
    record = GroupsRecord(
        sentence=grouping.sentence,
        notes=grouping.notes,
        n=len(grouping.sample),
        n_groups=grouping.groups.n_groups,
        n_groups_range=grouping.n_groups_range,
        resamples=len(grouping.search.consensus.resamples),
        is_cut_by_user=grouping.is_cut_by_user,
        overlap=grouping.overlap,
        groups=to_records((needed or grouping).table),
        medians=to_records(grouping.medians),
        splits=to_records(grouping.splits),
        k=grouping.grid.best.k,
        covariance=grouping.grid.best.covariance,
        grid=to_records(grouping.grid.table),
        test={name: getattr(test, name) for name in fields} if test else None,
    )
    if needed:
        record |= GroupsRecord(rows_sentence=needed.sentence, counts=to_records(needed.counts))
    if coexpression and len(coexpression.table):
        record["coexpression"] = to_records(coexpression.table)
        record["coexpression_sentence"] = coexpression.sentence
    return record


def _evidence(assessment: Assessment) -> str:
    """What decided the verdict, in a few words."""
    if valley := min(assessment.valleys, key=lambda valley: valley.pvalue, default=None):
        deep = f"a valley at {valley.depth:.0%} of the lower peak"
        gap = f"a gap of {valley.separation:.1f} sds"
        gap += "" if np.isnan(assessment.pvalue) else ", which skew does not explain"
        return deep if valley.pvalue <= thresholds.ALPHA else gap
    if assessment.sample_gates:
        return _SIGNS[assessment.sample_gates[0].kind]
    return {"tail": "rows beyond the control", "single": "one peak"}.get(assessment.verdict, "")
