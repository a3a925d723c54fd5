import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import analysis_lib as al

ROWS = pd.DataFrame(
    np.random.default_rng(0).normal(size=(200, 2)) + 8 * (np.arange(200) % 2)[:, None],
    columns=["a", "b"],
)


def test_a_figure_is_pyplots_current_one():
    assert al.plot_assessment(al.assess(ROWS["a"], n_boot=19)) is plt.gcf()


def test_one_panel_goes_on_the_users_axes():
    grouping, one = al.find_groups(ROWS, ks=[1, 2]), al.fit(ROWS["a"], 1)
    drawings = [
        (al.plot_groups, grouping),
        (al.plot_profiles, grouping),
        (al.plot_bic, grouping.grid),
        (al.plot_test, al.lrt(ROWS["a"], 1, 2, n_boot=19)),
        (al.plot_power, al.power(one, al.fit(ROWS["a"], 2), [20, 40], n_sim=10)),
        (al.plot_distributions, al.Table(ROWS, ROWS[[]], "rows")),
        (al.plot_correlations, ROWS),
    ]
    figure, panels = plt.subplots(len(drawings))
    for (draw, result), panel in zip(drawings, panels, strict=True):
        assert draw(result, ax=panel) is figure and panel.has_data()
    assert plt.get_fignums() == [figure.number]


def test_a_figure_takes_the_result_that_holds_its_numbers():
    grouping, found = al.find_groups(ROWS, ks=[1, 2]), al.assess(ROWS["a"], n_boot=19, max_k=2)
    assert grouping.grid.sentence in repr(al.plot_bic(grouping))
    assert found.selection.sentence in repr(al.plot_selection(found))
    needed = al.rows_needed(found, n_sim=10)
    line = al.plot_power(needed).axes[0].lines[0]
    assert list(line.get_ydata()) == list(needed.curves[0].table["power"])
    needed = al.rows_needed(grouping, sizes=[30, 60], n_sim=3)
    assert list(al.plot_power(needed).axes[0].lines[0].get_ydata()) == [2, 2]
    mice = al.shares(al.simulate_experiment(3, 300), within="CD4+", groups=False)
    assert [axes.get_xlabel() for axes in al.plot_specimens(mice).axes] == ["CD4", "CD69"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: al.plot_profiles(al.fit(ROWS, 2)), "find_groups"),
        (lambda: al.plot_test(al.split_lrt(ROWS, 2)), "split test"),
        (lambda: al.Transform("logg"), "Did you mean 'log'"),
        (lambda: al.summarise(ROWS, transform="logg"), "Did you mean 'log'"),
        (lambda: al.assess(ROWS["a"] * 1e299, n_boot=19), "Rescale"),
    ],
)
def test_a_wrong_argument_gets_one_line(call, cause):
    with pytest.raises(al.InputError, match=cause):
        call()
