"""Assertions on public data sets that take too long for the tests.

The default arguments give the full study. The tests use one seed, or skip the clustering.
"""

import numpy as np

import analysis_lib as al

from .common import LABELLED, REAL_DATA, has_real_data


def check_synapse_clusters(run_count=6):
    synapses = al.load(REAL_DATA / "synapses_collman15.csv")
    for seed in range(run_count):
        grouping = al.find_groups(synapses, seed=seed)
        assert grouping.groups.n_groups == 2, seed
        assert "MBP" not in repr(grouping), seed


def check_t_cell_dose_response(**options):
    table = al.read_table(LABELLED / "activation_tcells.csv.gz")
    shares = al.shares(table, within="CD4+,CD8-", **options)
    sentence = shares.compare("ova").sentence
    assert sentence.startswith("CD69+ rises with ova"), sentence
    means = shares.table.query("population == 'CD69+'").groupby("ova")["share"].mean()
    errors = np.abs(100 * means.to_numpy() - [0.17, 1.1, 3.2, 13.7])
    assert (errors < [0.5, 2, 2, 2]).all(), errors


def check_b_cell_median_response(**options):
    shares = al.shares(al.read_table(LABELLED / "bcrxl.csv.gz"), within="CD20+", **options)
    medians = shares.compare("condition", paired="donor", of="medians")
    assert medians.sentence.startswith("pS6's median"), medians.sentence
    assert medians < shares.compare("condition")
    effect = medians.found.query("marker == 'pErk' and population == 'all'")["effect"].item()
    assert effect > 5, effect


def main():
    if has_real_data():
        check_synapse_clusters()
        check_t_cell_dose_response()
        check_b_cell_median_response()
        print("The studies on public data met their bounds.\n")


if __name__ == "__main__":
    main()
