import numpy as np
import pytest

import analysis_lib as al

ROWS = np.random.default_rng(0).normal(size=(200, 2))


def null_of(rows, path="", **options):
    return al.lrt(rows, 1, 3, n_boot=130, checkpoint=path, **options).null_distribution


@pytest.mark.parametrize("rows", [ROWS, ROWS[:, 0]])
def test_a_killed_run_resumes_with_the_same_result(tmp_path, rows):
    path, expected = tmp_path / "replicates.txt", null_of(rows)
    np.testing.assert_array_equal(null_of(rows, path), expected)
    whole = path.read_text()
    assert whole.count("\n") == 130
    for kept in (7, len(whole) * 2 // 3, len(whole) - 3, len(whole)):
        path.write_text(whole[:kept])
        np.testing.assert_array_equal(null_of(rows, path), expected)
        assert path.read_text() == whole


def test_replicates_are_taken_from_the_file_but_never_by_another_test(tmp_path):
    path = tmp_path / "replicates.txt"
    null_of(ROWS, path)
    marked = f"{path.read_text().split()[0]} 1234.5\n" * 130
    path.write_text(marked)
    assert (null_of(ROWS, path) == 1234.5).all()
    for rows, options in [(ROWS[::-1], {}), (ROWS, {"seed": 1}), (ROWS, {"covariance": "VEV"})]:
        path.write_text(marked)
        np.testing.assert_array_equal(null_of(rows, path, **options), null_of(rows, **options))


def test_compare_components_writes_one_too(tmp_path):
    grid = al.bic_grid(ROWS, ks=[1, 2])
    al.compare_components(ROWS, grid, n_boot=19, checkpoint=str(tmp_path / "replicates.txt"))
    assert (tmp_path / "replicates.txt").read_text().count("\n") == 19


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "cells.csv").write_text("a,b\n1,2\n")
    with pytest.raises(al.InputError, match="not a checkpoint"):
        null_of(ROWS, tmp_path / "cells.csv")
    assert (tmp_path / "cells.csv").read_text() == "a,b\n1,2\n"
    with pytest.raises(al.InputError, match="Cannot use"):
        null_of(ROWS, tmp_path / "absent" / "replicates.txt")
