import numpy as np
import pytest

import analysis_lib as al
from benchmarks import simulation_studies

ONE = al.Mixture([1], [0], [1])
TWO = al.Mixture([0.5, 0.5], [0, 4], [1, 1])
THREE = al.Mixture([0.4, 0.3, 0.3], [0, 4, 7], [1, 1, 1])


@pytest.mark.parametrize("case", simulation_studies.POWER_CASES)
def test_power_matches_nested_simulation(case):
    simulation_studies.check_power_matches_nested_simulation(case, run_count=25)


def test_rows_needed_lies_between_the_sizes_tried():
    curve = al.power(ONE, TWO, [10, 20, 80, 160], n_sim=100)
    needed = curve.rows_needed()
    assert 20 < needed < 80 and f"about {needed} rows (" in curve.sentence
    assert al.power(ONE, TWO, [needed], n_sim=400).table["power"][0] > 0.7
    assert al.power(ONE, TWO, [10], n_sim=50).rows_needed() is None


def test_power_in_many_columns_from_fits():
    rows = al.Mixture([0.5, 0.5], [[0, 0], [5, 0]], [np.eye(2)] * 2).sample(400, 0)
    table = al.power(al.fit(rows, 1), al.fit(rows, 2), [200], n_sim=60, n_boot=99).table.iloc[0]
    assert table.power > 0.9
    assert table.false_positive_rate_low < 0.05


def test_a_valley_takes_more_rows_than_a_second_component():
    needed = al.rows_needed(al.assess(TWO.sample(2000, 0), n_boot=19, n_boot_skew=99))
    assert needed.curves[0].rows_needed() < needed.to_separate < 2000


def test_sizes_too_small_to_fit_are_refused():
    with pytest.raises(al.InputError, match="from 9"):
        al.power(ONE, THREE, [8])


def test_sizes_that_pool_their_null_draws_keep_the_level_and_the_power():
    dense = al.power(TWO, THREE, range(100, 161, 10), n_sim=200).table.set_index("n")
    alone = al.power(TWO, THREE, [130], n_sim=600, seed=1).table.iloc[0]
    assert dense["false_positive_rate"].mean() == pytest.approx(0.05, abs=0.025)
    assert dense["power"].mean() == pytest.approx(alone.power, abs=0.08)
    assert dense["power_low"][130] < alone.power < dense["power_high"][130]
