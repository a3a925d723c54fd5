"""The comparison's level, coverage and power, on simulated shares and medians.

Each run is one population of a table, so that thousands go through the product's own reading of the
design at once. The designs name nothing but the condition.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import analysis_lib as al
from analysis_lib.differential.design import read_design
from analysis_lib.differential.results import compare

from .common import print_table


def draw(rng, runs, n, share, cells=1000, sd=0.4, shift=0):
    """Shares and cells, of runs by specimens. Log odds vary by `sd`, about a mean of `share`."""
    odds = logit(share) + sd * rng.normal(size=(runs, n))
    true = expit(odds) * share / expit(logit(share) + sd * rng.normal(size=10**5)).mean()
    cells = rng.choice(np.atleast_1d(cells), true.shape)
    return rng.binomial(cells, (true * np.exp(shift)).clip(0, 1)) / cells, cells


def compared(arms, **conditions):
    shares, cells = (np.hstack(part) for part in zip(*arms, strict=True))
    conditions["arm"] = np.repeat(list("abcd")[: len(arms)], [own.shape[1] for own, _ in arms])
    names = [f"s{number}" for number in range(shares.shape[1])]
    table = pd.DataFrame(conditions).assign(sample=names).loc[lambda own: own.index.repeat(2)]
    experiment = al.find_specimens(table.assign(x=np.arange(len(table))), by="sample")
    runs = pd.MultiIndex.from_product([map(str, range(len(shares))), names])
    rows = pd.DataFrame({"share": shares.ravel(), "parent_rows": cells.ravel()}, runs)
    rows = rows.rename_axis(["population", "specimen"]).reset_index()
    return compare(rows, read_design(experiment, "arm", None, None, None))


def plain(*arms):
    truth = arms[1][1] - arms[0][1]
    return lambda rng, runs: (compared([draw(rng, runs, *arm) for arm in arms]), truth)


def nested(rng, runs):
    shifts = rng.normal(0, 0.4, (2, runs, 3)).repeat(5, axis=2)
    arms = [draw(rng, runs, 15, 0.1, sd=0.15, shift=shift) for shift in shifts]
    return compared(arms, who=np.repeat(list("uvwxyz"), 5)), 0


def incomplete(rng, runs):
    shifts = rng.normal(0, 0.4, (runs, 8)) + np.repeat([0, 1.5], 4)
    arms = [draw(rng, runs, n, 0.1, sd=0.2, shift=shifts[:, :n]) for n in (8, 4)]
    return compared(arms, who=list("stuvwxyzstuv")), 0


def confounded(factor, share=0.1):
    def case(rng, runs):
        later = np.array([np.arange(10) < 2, np.arange(10) < 8])
        arms = [draw(rng, runs, 10, share, sd=0.25, shift=own * np.log(factor)) for own in later]
        return compared(arms, day=later.ravel()), 0

    return case


UNEQUAL = [30, 300, 10_000]
NULLS = {
    "10%, 3 an arm": plain((3, 0.1), (3, 0.1)),
    "10%, 4 an arm": plain((4, 0.1), (4, 0.1)),
    "10%, 12 an arm": plain((12, 0.1), (12, 0.1)),
    "1%, of 3,000 cells against 60": plain((8, 0.01, 3000, 0.3), (8, 0.01, 60, 0.3)),
    "0.1%, of 20,000 against 500": plain((8, 0.001, 20_000, 0.3), (8, 0.001, 500, 0.3)),
    "5%, of 30 to 10,000 cells": plain((6, 0.05, UNEQUAL, 0.5), (6, 0.05, UNEQUAL, 0.5)),
    "Spreads of 1 to 4, 3 an arm": plain((3, 0.3, 5000, 0.15), (3, 0.3, 5000, 0.6)),
    "Spreads of 1 to 4, 10 against 4": plain((10, 0.3, 5000, 0.15), (4, 0.3, 5000, 0.6)),
    "Three animals an arm, five images each": nested,
    "Four pairs, and four high donors unpaired": incomplete,
    "A batch doubles the share, in 8 of 10 and 2 of 10": confounded(2),
    "The same, at 1%": confounded(2, 0.01),
    "The same batch adds a quarter": confounded(1.25),
    "Four arms of 3": plain(*[(3, 0.1)] * 4),
    "Arms of 8, 8 and 3, the last with 4 times the spread": plain(
        *[(8, 0.3, 5000, 0.15)] * 2, (3, 0.3, 5000, 0.6)
    ),
}
EFFECTS = {
    "10% against 15%, 4 an arm": plain((4, 0.1, 1000, 0.25), (4, 0.15, 1000, 0.25)),
    "10% against 15%, 12 an arm": plain((12, 0.1, 1000, 0.25), (12, 0.15, 1000, 0.25)),
    "0.3% against 1.5%, 3 an arm": plain((3, 0.003, 5000), (3, 0.015, 5000)),
    "0.3% against 15%, 4 an arm": plain((4, 0.003, 5000), (4, 0.15, 5000)),
}


def rates(case, runs, seed=0):
    """How often p is 0.05 or less, and how often a contrast's interval holds the truth."""
    differences, truth = case(np.random.default_rng(seed), runs)
    covers = (differences.contrasts["low"] <= truth) & (truth <= differences.contrasts["high"])
    return (differences.table["pvalue"] <= 0.05).mean(), covers.mean()


def whole_runs(specimens, cells, trials=400):
    """From cells, with five markers in three populations: how often a run finds anything."""
    found = []
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        owners = np.repeat(np.arange(2 * specimens), np.repeat(cells, specimens))
        odds = rng.normal(0, 0.3, (2 * specimens, 3))[owners] + np.array([2, 1, 0])
        stains = rng.normal(4, 0.3, (2 * specimens, 5))[owners]
        table = pd.DataFrame(rng.lognormal(stains, 0.6)).add_prefix("CD")
        table["label"] = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
        table = table.assign(sample=owners, arm=owners // specimens)
        shares = al.shares(table, by="sample", populations="label")
        found.append([len(shares.compare("arm", of=of).found) > 0 for of in ("shares", "medians")])
    return *np.mean(found, axis=0), np.any(found, axis=1).mean()


def main():
    for title, cases in (("No difference", NULLS), ("A difference", EFFECTS)):
        rows = ((name, *(f"{x:.1%}" for x in rates(own, 10_000))) for name, own in cases.items())
        print_table(title, ["Case", "Found", "Covered"], rows)
    designs = ((4, (1000, 1000)), (8, (3000, 60)), (12, (1000, 1000)))
    rows = ((*own, *(f"{x:.1%}" for x in whole_runs(*own))) for own in designs)
    print_table("Runs with a false finding", ["An arm", "Cells", "Share", "Median", "Either"], rows)


if __name__ == "__main__":
    main()
