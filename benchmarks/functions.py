"""Each public call on a small and a large simulated table."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import analysis_lib as al

from .common import print_table, timed

SIZES = ((2000, 4), (100_000, 4), (1_000_000, 4), (100_000, 40))
_INSTANT = 0.1


class Clock:
    def __init__(self):
        self.seconds = {}

    def call(self, function, *arguments, name="", **options):
        """Time a call. A result is also shown, as a notebook would show it."""

        def work():
            outcome = function(*arguments, **options)
            for show in ("_repr_mimebundle_", "_repr_html_"):
                if hasattr(outcome, show) and not isinstance(outcome, pd.DataFrame | pd.Series):
                    getattr(outcome, show)()
            plt.close("all")
            return outcome

        label = f"`{function.__qualname__}`" + f", {name}" * bool(name)
        self.seconds[label], outcome = timed(work)
        return outcome


def time_data(call, n, d, folder):
    simulation = call(al.simulate_synapses, n, seed=9, name="96 columns")
    call(al.write_synapses, folder / "study.txt", n, name="144 columns")
    simulation.table.iloc[:, 40 : 40 + d].to_csv(folder / "table.csv", index=False)
    table = call(al.read_table, folder / "table.csv")
    call(al.load, folder / "table.csv")
    call(al.open_table, str(folder / "table.csv"))
    call(al.pick_column, table, "")
    call(al.sample_rows, table.markers, 1000)
    call(al.choose_transform, table.markers.iloc[:, 0])
    call(al.choose_transforms, table.markers)
    for function in (
        al.transform,
        al.describe_columns,
        al.plot_distributions,
        al.plot_correlations,
    ):
        call(function, table.markers)
    return table, simulation.truth.kinds


def time_one_column(call, table):
    raw = table.markers.iloc[:, 0]
    column = al.transform(raw)
    two = call(al.fit, column, 2, name="one column")
    call(al.plot_fit, two, column)
    call(al.plot_test, call(al.lrt, column, 1, 2, name="one column"))
    call(al.plot_selection, call(al.select_k, column))
    call(al.plot_power, call(al.power, al.fit(column, 1), two, [50, 500, len(raw)]))
    assessment = call(al.assess, raw)
    for function in (al.plot_assessment, al.show_gates, al.show_verdict, al.rows_needed):
        call(function, assessment)
    summary = call(al.summarise, table)
    for function in (al.show_findings, al.show_columns, al.show_pages, al.show_methods):
        call(function, summary)


def time_many_columns(call, markers, kinds, folder):
    rows = al.transform(markers)
    fitted = call(al.fit, rows, 3, name="3 components in all columns")
    call(al.lrt, rows, 1, 2, n_boot=10, name="all columns, 10 replicates")
    call(al.split_lrt, rows, 3)
    for method in (fitted.mixture.logpdf, fitted.mixture.predict, fitted.mixture.predict_proba):
        call(method, rows)
    call(fitted.mixture.sample, len(rows))
    call(al.merge_components, fitted, rows)
    call(al.plot_bic, call(al.bic_grid, rows, ks=range(1, 7), name="k to 6"))
    grouping = call(al.find_groups, markers, ks=range(1, 7), name="k to 6")
    call(al.compare_components, grouping.sample, grouping.grid, method="split", name="split")
    call(al.agreement, grouping.groups, kinds)
    call(al.plot_profiles, grouping)
    call(al.plot_groups, grouping)
    call(grouping.model.save, folder / "model.json")
    call(call(al.Model.load, folder / "model.json").apply, markers)


def seconds_by_call(n, d):
    clock = Clock()
    with tempfile.TemporaryDirectory() as name:
        table, kinds = time_data(clock.call, n, d, Path(name))
        time_one_column(clock.call, table)
        time_many_columns(clock.call, table.markers, kinds, Path(name))
    return clock.seconds


def main():
    seconds_by_call(300, 3)  # imports and kernels load here
    columns = [seconds_by_call(*size) for size in SIZES]
    seconds = {call: [column[call] for column in columns] for call in columns[0]}
    slow = {call: row for call, row in seconds.items() if max(row) >= _INSTANT}
    print_table(
        "Seconds for each call",
        ["Call", *(f"{n:,} by {d}" for n, d in SIZES)],
        ([call, *(f"{cell:.2f}" for cell in row)] for call, row in slow.items()),
    )
    quick = ", ".join(call for call in seconds if call not in slow)
    print(f"Under {_INSTANT} s at every size: {quick}.\n")


if __name__ == "__main__":
    main()
