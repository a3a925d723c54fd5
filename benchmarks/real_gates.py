"""Gates against those of the data's authors, beside two common rules."""

from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.mixture import GaussianMixture

import analysis_lib as al
from analysis_lib.gating import thresholds
from analysis_lib.preprocessing.automatic_transform import compute_between_class_variance

from .common import LABELLED, has_real_data, print_table
from .verdicts import quick_assess

LEAST_POSITIVES = 20  # with fewer, a marker counts as blank


@cache
def known_gates():
    """A row a gate, with the `values` that it was set on."""
    known = pd.read_csv(LABELLED / "gates.csv", dtype=str, keep_default_na=False)
    tables = {name: pd.read_csv(LABELLED / name) for name in known["file"].unique()}
    columns = []
    for gate in known.itertuples():
        rows = tables[gate.file]
        if gate.sample:
            rows = rows[rows["sample"].astype(str) == gate.sample]
        if gate.parent:
            rows = rows.query(gate.parent)
        columns.append(rows[gate.marker].dropna().to_numpy(float))
    return known.assign(values=columns, threshold=known["threshold"].astype(float))


def ours(values):
    return quick_assess(values).gate


def otsu(values):
    ordered = np.sort(values)
    return ordered[
        compute_between_class_variance(al.choose_transform(values).apply(ordered)).argmax()
    ]


def two_components(values):
    ordered = np.sort(values)
    scaled = al.choose_transform(values).apply(ordered)[:, None]
    mixture = GaussianMixture(2, random_state=0).fit(scaled)
    is_dim = mixture.predict(scaled) == mixture.means_.argmin()
    return max(ordered[is_dim & (scaled[:, 0] < mixture.means_.max())], default=None)


def score(values, threshold, gate):
    """The F1 of the rarer side, and the share called positive if it is blank; one is NaN."""
    truth, called = values > threshold, values > (np.inf if gate is None else gate)
    if truth.sum() < LEAST_POSITIVES:
        return np.nan, called.mean()
    return f1_score(truth, called, pos_label=bool(truth.mean() <= 0.5)), np.nan


def scores(rule):
    known = known_gates()
    rows = [score(one.values, one.threshold, rule(one.values)) for one in known.itertuples()]
    return known[["file", "source"]].join(pd.DataFrame(rows, columns=["f1", "called"]))


def figures(scored):
    means = scored.groupby("source")["f1"].mean()
    return f"{means.expert:.3f}", f"{means.implied:.3f}", f"{scored.called.mean():.1%}"


def leaving_one_file_out():
    """Each file scored with the soft gates' two main thresholds chosen on the other files."""
    trials = []
    for power, variance in product((0.25, 1 / 3, 0.5), (0.66, 0.68, 0.7, 0.72)):
        with patch.multiple(thresholds, TAIL_EXPONENT=power, MIN_SHOULDER_VARIANCE=variance):
            trials.append(scores(ours))

    def held_out(file):
        best = max(trials, key=lambda t: t[(t.file != file) & (t.source == "expert")].f1.mean())
        return best[best.file == file]

    return pd.concat(map(held_out, known_gates()["file"].unique()))


def main():
    if has_real_data():
        print_table(
            "Gates on real markers",
            [
                "Rule",
                "Experts' gates, F1",
                "Implied gates, F1",
                "Blank markers, positive",
            ],
            [
                ["`assess`", *figures(scores(ours))],
                ["the same, leaving one file out", *figures(leaving_one_file_out())],
                ["Otsu's threshold", *figures(scores(otsu))],
                ["scikit-learn, two components", *figures(scores(two_components))],
            ],
        )


if __name__ == "__main__":
    main()
