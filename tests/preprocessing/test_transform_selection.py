"""The estimation of transforms from data, and Otsu's criterion."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis_lib as al
from analysis_lib.preprocessing.automatic_transform import (
    compute_between_class_variance,
    estimate_noise_cofactor,
)

VALUES = np.random.default_rng(0).lognormal(5, 1, (500, 3))


def test_zscore_matches_scipy():
    np.testing.assert_allclose(al.transform(VALUES, "zscore"), stats.zscore(VALUES))


def test_study_transform_matches_formula():
    scores = stats.zscore(VALUES)
    expected = np.log10(1 + (scores - scores.min()) / np.ptp(scores))
    np.testing.assert_allclose(al.transform(VALUES, "study"), expected, atol=1e-12)


def test_transform_keeps_columns_with_duplicate_names():
    frame = pd.DataFrame(np.eye(3), columns=["a", "a", "a (2)"])
    assert al.transform(frame, "none").shape == (3, 3)


def test_choose_transform_selects_log_for_lognormal():
    assert al.choose_transform(VALUES[:, 0]).name == "log"


def test_choose_transform_selects_identity_for_normal():
    assert al.choose_transform(np.random.default_rng(0).normal(100, 10, size=2000)).name == "none"


def test_choose_transform_selects_arcsinh_for_noise_about_zero():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 100, size=1400), rng.lognormal(9, 0.5, size=600)])
    assert al.choose_transform(values).name == "arcsinh"


@pytest.mark.parametrize(
    ("cofactor", "expected"),
    [(150, al.Transform("arcsinh", scale=150)), (0, al.Transform())],
    ids=["positive", "zero"],
)
def test_choose_transform_uses_explicit_cofactor(cofactor, expected):
    assert al.choose_transform(VALUES[:, 0], cofactor=cofactor) == expected


def test_choose_transform_rejects_log_of_negative_values():
    with pytest.raises(al.InputError, match=r"'CD4' has negative values \(minimum -2\)"):
        al.choose_transform([-2, 1, 5], "log", column="CD4")


def test_estimate_noise_cofactor_is_twice_noise_sd():
    noise = np.random.default_rng(0).normal(0, 60, size=10_000)
    assert estimate_noise_cofactor(noise) == pytest.approx(120, rel=0.05)


def test_estimate_noise_cofactor_ignores_single_negative():
    assert estimate_noise_cofactor(np.append(VALUES[:, 0], -999)) == 0


def compute_naive_otsu_criterion(sorted_values):
    """Return 1 minus the within-class proportion of the sum of squares, at each threshold."""
    total = len(sorted_values) * sorted_values.var()
    criteria = []
    for n_below in range(1, len(sorted_values)):
        classes = np.split(sorted_values, [n_below])
        within = sum(len(values) * values.var() for values in classes)
        criteria.append(1 - within / total)
    return criteria


def test_between_class_variance_matches_naive_loop():
    samples = np.sort(VALUES[:40].T)
    expected = [compute_naive_otsu_criterion(sample) for sample in samples]
    np.testing.assert_allclose(compute_between_class_variance(samples), expected)


FRAME = pd.DataFrame(VALUES, columns=["CD3", "CD4", "CD8"])


@pytest.mark.parametrize("key", ["cd4", "CD4", "*4"])
def test_choose_transforms_matches_key_like_columns(key):
    transforms = al.choose_transforms(FRAME, {key: "none"})
    assert [transform.name for transform in transforms.values()] == ["log", "none", "log"]


@pytest.mark.parametrize(
    "function", [al.choose_transforms, al.transform, al.describe_columns, al.plot_correlations]
)
def test_unknown_transform_key_is_rejected(function):
    with pytest.raises(al.InputError, match="Unknown column 'typo'"):
        function(FRAME, {"typo": "none"})


def test_transform_applies_transforms_of_wider_table():
    expected = al.transform(FRAME)[["CD4"]]
    transformed = al.transform(FRAME[["CD4"]], al.choose_transforms(FRAME))
    pd.testing.assert_frame_equal(transformed, expected)
