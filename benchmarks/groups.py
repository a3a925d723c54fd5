"""`find_groups` against the labels of real tables, on simulated ones, and against the clock."""

import tracemalloc

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

import analysis_lib as al
from analysis_lib.utils.parallel import map_in_threads

from .common import LABELLED, has_real_data, print_table, timed
from .simulated import overlapping_groups, simulate_synapses

SHAPES = {
    "normal": lambda scores: scores,
    "lognormal": lambda scores: 100 * np.exp(0.7 * scores),
    "skewed about zero": lambda scores: np.expm1(0.3 * scores),
}


def one_population(rng, n, d, shape):
    """Its columns are independent, or share a factor, by the toss of a coin."""
    shared = rng.choice([0, 0.6])
    return SHAPES[shape](
        np.sqrt(1 - shared**2) * rng.normal(size=(n, d)) + shared * rng.normal(size=(n, 1))
    )


def cell_types(rng, n, d, k):
    """Ion counts of k types, the rarest a tenth of the commonest, each with its own markers."""
    weights = np.geomspace(1, 0.1, k)
    labels = rng.choice(k, n, p=weights / weights.sum())
    codes = rng.choice(2 ** min(d, 40), k, replace=False)
    is_on = (codes[:, None] >> np.arange(d) & 1).astype(bool)[labels]
    rows = rng.lognormal(4.5, 0.4, (n, d)).round()
    rows[~is_on] = rng.negative_binomial(1, 1 / 1.6, (~is_on).sum())
    return rows, labels


def agreement(truth, found):
    """The adjusted Rand index, and the mean F1 of the true populations, matched one to one."""
    both = pd.crosstab(truth, found).to_numpy()
    f1 = 2 * both / np.add.outer(both.sum(axis=1), both.sum(axis=0))
    return adjusted_rand_score(truth, found), f1[linear_sum_assignment(f1, True)].sum() / len(f1)


def real_tables():
    known = pd.read_csv(LABELLED / "groups.csv", dtype={"sample": str}, keep_default_na=False)
    for case in known.itertuples():
        table = pd.read_csv(LABELLED / case.file, dtype={"label": str})
        table = (table[table["sample"] == case.sample] if case.sample else table)[:10_000]
        yield case, table.loc[:, :"label"].iloc[:, :-1].reset_index(drop=True), table["label"]


def real_rows():
    """Means over five seeds, and over the specimens of one file."""
    rows = []
    for case, markers, labels in real_tables():
        scored = ~labels.isin(case.not_scored.split("|")).to_numpy()
        truth = labels[scored].to_numpy()
        found = [al.find_groups(markers, seed=seed) for seed in range(5)]
        counts, k = np.array([each.groups.n_groups for each in found]), len(set(truth))
        low, high = np.transpose([each.n_groups_range for each in found])
        others = ~np.eye(5, dtype=bool)
        same = (counts == counts[:, None])[others].mean()
        held = ((low <= counts[:, None]) & (counts[:, None] <= high))[others].mean()
        scores = [[agreement(truth, c.labels[scored]) for c in (g, g.cut(k))] for g in found]
        peers = case.flowsom_ari, case.flowsom_f1, case.leiden_ari, case.leiden_f1
        doubt = same, held, np.mean((high - low) / counts)
        rows.append([case.file, k, counts.mean(), *np.mean(scores, axis=0).ravel(), *peers, *doubt])
    means = pd.DataFrame(rows).groupby(0).mean()
    means.loc["mean"] = means.mean()
    for file, (k, count, *scores, same, held, width) in means.iterrows():
        pairs = (f"{a:.2f}, {f:.2f}" for a, f in np.reshape(scores, (4, 2)))
        name = file if file == "mean" else f"`{file.removesuffix('.csv.gz')}`"
        yield name, f"{k:.0f}", f"{count:.0f}", *pairs, f"{same:.0%}", f"{held:.0%}", f"{width:.2f}"


def needed_rows(runs=20):
    """At the rows that a sound group is said to take, how often `find_groups` itself finds it."""
    for case, markers, _ in real_tables():
        if not case.file.startswith(("flowsom", "cytof", "hipc", "olive", "ddpcr")):
            continue
        whole, rates = al.find_groups(markers), []
        table = al.rows_needed(whole).table.query("sound").dropna(subset="rows_needed")
        for group, n in zip(table["group"], table["rows_needed"], strict=True):
            samples = (markers.sample(min(n, len(markers)), random_state=s) for s in range(runs))
            rates.append(
                np.mean([is_found(whole.labels[own.index] == group, own) for own in samples])
            )
        name = f"`{case.file.removesuffix('.csv.gz')}`"
        yield name, len(rates), f"{np.mean(rates):.0%}", f"{min(rates):.0%}", f"{max(rates):.0%}"


def is_found(members, sample):
    labels = al.find_groups(sample).labels
    groups = [labels == group for group in np.unique(labels[labels > 0])]
    return (
        len(groups) > 1 and max((g & members).sum() / (g | members).sum() for g in groups) >= 2 / 3
    )


def count_of_single(shape, n, d, runs):
    def groups(seed):
        rows = one_population(np.random.default_rng([n, d, seed]), n, d, shape)
        return al.find_groups(rows, seed=seed).groups.n_groups

    return list(map_in_threads(groups, range(runs))).count(1)


def count_single_class_results():
    """Return how many classes of the small real tables are one cluster alone, and their number."""
    counts = [
        al.find_groups(markers[labels.to_numpy() == label]).groups.n_groups
        for _, markers, labels in real_tables()
        for label, size in labels.value_counts().items()
        if len(markers) < 1000 and size >= 30
    ]
    return counts.count(1), len(counts)


def summarize_synapse_runs(run_count=10):
    for correlation in (0.1, 0.3, 0.6):
        single_count = 0
        first_set_count = 0
        for seed in range(run_count):
            table = simulate_synapses(np.random.default_rng(seed), correlation=correlation)
            single_count += al.find_groups(table).groups.n_groups == 1
            marker_sets = al.find_coexpression(table).table["markers"].tolist()
            first_set_count += marker_sets[:1] == ["GAD+ VGAT+ PV+ Gephyrin+"]
        yield correlation, run_count, single_count, first_set_count


def speed_rows():
    for n, d in ((10_000, 10), (10_000, 40), (1_000_000, 40)):
        rows, labels = cell_types(np.random.default_rng(7), n, d, 12)
        seconds, found = timed(lambda rows=rows: al.find_groups(rows), 3 if n < 10**6 else 1)
        tracemalloc.start()
        al.find_groups(rows)
        peak = tracemalloc.get_traced_memory()[1] + rows.nbytes
        tracemalloc.stop()
        index = adjusted_rand_score(labels, found.labels)
        yield (
            f"{n:,} by {d}",
            f"{seconds:.2f}",
            f"{rows.nbytes / 1e6:.0f}",
            f"{peak / 1e6:.0f}",
            f"{index:.2f}",
        )


def main():
    if has_real_data():
        scores = ["`find_groups`", "Told the number", "FlowSOM, told", "Leiden"]
        print_table(
            "Adjusted Rand index and mean F1 on real tables; and counts between seeds",
            ["Table", "Labels", "Groups", *scores, "Same count", "In range", "Width"],
            real_rows(),
        )
        print_table(
            "Groups found in samples of the size that `rows_needed` gives",
            ["Table", "Sound groups", "Found", "Least", "Most"],
            needed_rows(),
        )
        print_table(
            "Single classes of the small real tables",
            ["One group", "Classes"],
            [count_single_class_results()],
        )
    print_table(
        "Simulated synapses with a shared tail in four markers",
        ["Correlation", "Runs", "One group", "The four markers as the first set"],
        summarize_synapse_runs(),
    )
    sizes = {30: 40, 100: 100, 1000: 40, 10_000: 20, 100_000: 3}
    print_table(
        "One population: runs that give one group, in 2 / 6 / 24 columns",
        ["Shape", *(f"{n:,} rows, {runs} runs" for n, runs in sizes.items())],
        (
            [
                shape,
                *(
                    " / ".join(str(count_of_single(shape, n, d, runs)) for d in (2, 6, 24))
                    for n, runs in sizes.items()
                ),
            ]
            for shape in SHAPES
        ),
    )
    print_table(
        "The grid benchmark's eight overlapping groups",
        ["Table", "Groups", "Adjusted Rand index"],
        (
            (
                f"{n:,} by {d}",
                found.groups.n_groups,
                f"{adjusted_rand_score(labels, found.labels):.2f}",
            )
            for n, d in ((20_000, 24), (100_000, 96))
            for rows, labels in [overlapping_groups(n, d, seed=7)]
            for found in [al.find_groups(rows)]
        ),
    )
    print_table(
        "Twelve simulated cell types",
        ["Table", "Seconds", "Its MB", "Peak MB, with it", "Adjusted Rand index"],
        speed_rows(),
    )


if __name__ == "__main__":
    main()
