"""Experiments: real ones against their experts, the comparison's level and power, and scale."""

import json
import shutil
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency
from sklearn.metrics import f1_score

import analysis_lib as al
from analysis_lib.io.column_roles import Role

from .common import BIN, LABELLED, has_real_data, measure, print_table
from .real_gates import score


def dose_rows():
    table = al.read_table(LABELLED / "activation_tcells.csv.gz")
    found = al.shares(table, by="sample", within=["CD4+", "CD8-"], groups=False)
    ours = found.table.query("population == 'CD69+'").set_index("specimen")["share"]
    label = table.column("label")
    theirs = label[label.str.startswith("CD4")].eq("CD4 T CD69+").groupby(table.column("sample"))
    both = pd.DataFrame({"ours": ours, "theirs": theirs.mean()})
    for dose, own in both.groupby(found.experiment.conditions["ova"]).mean().iterrows():
        yield dose, f"{own['ours']:.2%}", f"{own['theirs']:.2%}"


def gate_rows():
    """Against the known gates of specimens: with all in view, each alone, and one for all."""
    known = pd.read_csv(LABELLED / "gates.csv", dtype={"sample": str}).dropna(subset="sample")
    rows = []
    for (name, marker, parent), own in known.fillna("").groupby(["file", "marker", "parent"]):
        table = pd.read_csv(LABELLED / name, dtype={"sample": str})
        table = (table.query(parent) if parent else table)[[marker, "sample"]].dropna()
        together = al.shares(table, by="sample").gates.set_index("specimen")["gate"]
        for_all = al.assess(table[marker]).gate
        for row in own.itertuples():
            values = table[marker][table["sample"] == row.sample]
            gates = together[row.sample], al.assess(values).gate, for_all
            for way, gate in zip(("Ours", "Each alone", "One for all"), gates, strict=True):
                error = np.mean(values > (gate or np.inf)) - np.mean(values > row.threshold)
                rows.append((way, name, 100 * abs(error), *score(values, row.threshold, gate)))
    table = pd.DataFrame(rows, columns=["way", "file", "points", "f1", "called"])
    for way, own in table.groupby(["way", "file"]).mean().groupby("way").mean().iterrows():
        yield way, f"{own.f1:.3f}", f"{own.points:.1f}", f"{own.called:.1%}"


def population_rows():
    """Textbook conditions, model-written, against the authors' labels."""
    known = pd.read_csv(LABELLED / "populations.csv", keep_default_na=False)
    for name, own in known.groupby("file"):
        table, scores = pd.read_csv(LABELLED / name), []
        for row in own.itertuples():
            found = al.shares(table, populations={"ours": row.conditions})
            scored = ~table["label"].isin(row.not_scored.split("|"))
            truth, ours = (table["label"] == row.label)[scored], found.labels.notna()[scored]
            scores.append(2 * (truth & ours).sum() / (truth.sum() + ours.sum()))
        named = dict(zip(own["label"], own["conditions"], strict=True))
        together = al.shares(table, populations=named).labels[scored].astype(object).fillna("")
        as_one = f1_score(table["label"][scored], together, labels=list(named), average="macro")
        yield name, len(own), f"{np.mean(scores):.3f}", f"{as_one:.3f}"


def batch_rows():
    table = al.read_table(LABELLED / "cytof_multicentre.csv.gz")
    sample, label = table.column("sample"), table.column("label")
    truth = pd.crosstab(sample[label > 0], label[label > 0], normalize="index")
    for name, source in (("pooled as they are", table), ("lined up", al.find_specimens(table))):
        groups = pd.Series(al.find_groups(source).labels)
        later = (sample > "s08").groupby(groups).mean()[groups.value_counts(normalize=True) > 0.005]
        errors = []
        for voters in (label >= 0, label > 0):
            called = groups.map(pd.crosstab(groups[voters], label[voters]).idxmax(axis=1))
            counted = voters & (called > 0)
            shares = pd.crosstab(sample[counted], called[counted], normalize="index")
            errors.append(f"{100 * (shares - truth).abs().max(axis=None):.1f}")
        yield name, groups.max(), (np.abs(later - 0.5) > 0.4).sum(), *errors


def response_rows():
    table = al.read_table(LABELLED / "bcrxl.csv.gz")
    for within in ("CD20+", "CD3-,CD20+"):
        found = al.shares(table, within=within, control="condition=Ref")
        row = found.compare("condition", paired="donor").table.set_index("population").loc["pS6+"]
        effect = f"{100 * row.effect:+.0f} ({100 * row.low:.0f} to {100 * row.high:.0f})"
        yield within, effect, f"{row.pvalue:.2g}", f"{row.p_adjusted:.2g}"


def trial(specimens, treated, seed):
    table = al.simulate_experiment(specimens, 1000, treated=treated, seed=seed)
    table = table.move_to_metadata(["CD4"], Role.NOT_SELECTED)
    found = al.shares(table, by="sample")
    truth = table.column("label").eq("activated").groupby(table.column("sample")).mean()
    error = (found.table.set_index("specimen")["share"] - truth).abs().mean()
    gate = al.find_specimens(table, by="none").assess("CD69").gate
    pooled = pd.crosstab(table.column("condition"), table.markers["CD69"] > gate)
    pvalues = found.compare("condition").table["pvalue"][0], chi2_contingency(pooled).pvalue
    return *np.less_equal(pvalues, 0.05), error


def level_rows(trials=1000):
    with joblib.Parallel(-1) as parallel:
        for specimens in (4, 12):
            for treated, count in ((0.1, trials), (0.15, trials // 4)):
                runs = (joblib.delayed(trial)(specimens, treated, seed) for seed in range(count))
                rates = np.mean(parallel(runs), axis=0)
                yield specimens, f"10% v {treated:.0%}", count, *(f"{r:.1%}" for r in rates)


def write_files(folder, count, n=100_000, d=20):
    """Six simulated kinds of cell, each bright in some markers, stained anew in every file."""
    folder.mkdir()
    rng = np.random.default_rng(3)
    bright = rng.random((6, d)) < 0.3
    for number in range(count):
        kinds = rng.choice(6, n, p=rng.dirichlet([60, 40, 30, 20, 10, 4 + 4 * (number % 2)]))
        scores = rng.normal(size=(n, d)) + 5 * bright[kinds] + rng.normal(0, 0.4, d)
        cells = pd.DataFrame(100 * np.exp(scores / 2), dtype=np.float32).add_prefix("CD")
        cells.to_parquet(folder / f"mouse{number}.parquet")
    sheet = {
        "file": [f"mouse{number}" for number in range(count)],
        "arm": ["a", "b"] * (count // 2),
    }
    pd.DataFrame(sheet).to_csv(folder / "sheet.csv", index=False)
    return [f"CD{marker}" for marker in np.flatnonzero(bright.any(axis=0))]


def hierarchy(markers):
    """Ten populations, up to four deep, cut by ten markers."""
    a, b, c, d, e, f, g, h, i, j = markers[:10]
    named = {"p0": [f"{a}-"], "p1": ["p0", f"{b}+", f"{c}-"], "p2": ["p0", f"{b}-", f"{c}+"]}
    named |= {"p3": ["p0", f"{b}-", f"{c}-"], "p4": ["p1", f"{d}+", f"{e}-"], "p5": ["p1", f"{d}-"]}
    named |= {"p6": ["p2", f"{f}-", f"{g}-"], "p7": ["p3", f"{h}-"], "p8": ["p7", f"{i}-|{j}+"]}
    return named | {"p9": ["p1|p2"]}


def scale_rows():
    for count in (10, 100):
        with tempfile.TemporaryDirectory() as name:
            markers = write_files(folder := Path(name) / "files", count)
            options = ("--out", Path(name) / "out", "-p", "compare", "arm")
            named = ("-p", "populations", json.dumps(hierarchy(markers)))
            for kind, own in (("Ten named", named), ("Positives and groups", ())):
                yield count, kind, *measure(BIN / "mixcount", "run", folder, *options, *own)
                shutil.rmtree(options[1])


def main():
    if has_real_data():
        print_table("CD69+ among CD4 T cells", ["Dose", "Ours", "The expert's"], dose_rows())
        header = ["Gates", "F1", "Error in a share, points", "Blank markers, positive"]
        print_table("Gates in each specimen, mean of the experiments", header, gate_rows())
        header = ["Table", "Populations", "F1, each alone", "F1, as one hierarchy"]
        print_table("Named populations", header, population_rows())
        header = ["Specimens", "Groups", "Of one batch", "Worst error, points"]
        print_table("Groups across a batch shift", [*header, "Unlabelled left out"], batch_rows())
        header = ["Within", "pS6+, change in points", "p", "Adjusted p"]
        print_table("B cells, stimulated", header, response_rows())
    header = [
        "Specimens an arm",
        "Truth",
        "Trials",
        "Rejected",
        "By pooled rows",
        "Error in a share",
    ]
    print_table("Simulated experiments", header, level_rows())
    print_table(
        "Files of 100,000 rows by 20", ["Files", "Populations", "Seconds", "Peak GB"], scale_rows()
    )


if __name__ == "__main__":
    main()
