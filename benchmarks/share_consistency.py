"""A simulation study: every output reports the same proportions for a random experiment."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

import analysis_lib as al
from analysis_lib.report.exports import write_labels
from analysis_lib.utils.formatting import format_percentage


def simulate_experiment(seed):
    """The seed's three lowest bits switch on the user's gates, a control and a parent."""
    rng, parts = np.random.default_rng(seed), []
    for number in range(4):
        n = rng.choice([500, 1500]) if number < 3 else rng.choice([30, 500])
        heights = {
            "CD4": 6 * (rng.random(n) < 0.6),
            "CD56": rng.choice([0, 7, 14], n, p=[0.6, 0.3, 0.1]),
            "CD69": rng.exponential(1.5, n) * (rng.random(n) < 0.3) * (number > 0),
            "dropouts": np.where(rng.random(n) < 0.03, -np.inf, 4.5 * (rng.random(n) < 0.02)),
            "blank": np.zeros(n),
        }
        scores = pd.DataFrame(heights) + rng.normal(rng.normal(0, 0.5, 5), 1, (n, 5))
        own = (100 * np.exp(0.35 * scores)).round(rng.choice([0, 3]))
        parts.append(own.mask(rng.random(own.shape) < 0.01).assign(sample=f"s{number}"))
    settings = {"side": "low" if seed > 7 else "high"}
    if seed & 1:
        settings["gates"] = {"CD4": {"s1": 200}, "CD56": [350, "4000+"], "blank": {"s2": 150}}
    if seed & 2:
        settings["control"] = "sample=s0"
    if seed & 4:
        settings["within"] = "CD4+"
    return pd.concat(parts, ignore_index=True), settings


def check_share_consistency(seed):
    table, settings = simulate_experiment(seed)
    found = al.shares(table, groups=False, **settings)
    experiment = al.find_specimens(table, **settings)
    summary = al.summarise(experiment, n_boot=19, max_k=2)
    with tempfile.TemporaryDirectory() as directory:
        write_labels(Path(directory, "labels.csv"), experiment, summary, {})
        labels = pd.read_csv(Path(directory, "labels.csv"))
    gates = found.gates.pivot(index="specimen", columns="marker")["gate"].loc[table["sample"]]
    gates = gates.reset_index(drop=True).dropna(axis=1, how="all")
    assert {"CD4", "CD56"} <= set(gates)
    for marker in gates:
        rows = table[marker].notna() & gates[marker].notna()
        if "within" in settings and marker != "CD4":
            rows &= table["CD4"] > gates["CD4"]
        above = (table[marker] > gates[marker])[rows]
        by_hand = above.groupby(table["sample"]).agg(["sum", "size"])

        assessment = experiment.assess(marker)
        is_low = assessment.side == "low"
        counted = found.columns[marker].table.dropna(subset="share")
        beyond = by_hand["size"] - by_hand["sum"] if is_low else by_hand["sum"]
        assert counted["rows"].tolist() == beyond.tolist()
        assert counted["parent_rows"].tolist() == by_hand["size"].tolist()

        assert summary.table.set_index("column")["share_above"][marker] == above.mean()
        assert f"{format_percentage((above ^ is_low).mean())} of " in assessment.sentence

        positive = labels.get(f"{marker} positive", labels[f"{marker} level"])
        assert positive.notna().equals(rows) and (positive[rows] > 0).equals(above)

        editor = BeautifulSoup(al.show_gates(assessment).markup, "html.parser").div
        shown = [own for own in json.loads(editor["data-model"])["specimens"][1:] if own["gates"]]
        assert [[own["aboveGates"][0], own["rows"]] for own in shown] == by_hand.values.tolist()
