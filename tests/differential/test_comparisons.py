"""Comparisons of shares and medians, against SciPy and statsmodels and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.oneway import anova_oneway

import analysis_lib as al
from benchmarks import comparisons, real_data_studies, simulation_studies


def cells(shares, n=2000, **conditions):
    """Each specimen has exactly this share of its rows above 5."""
    rows = np.arange(n)
    parts = [
        pd.DataFrame({"x": rows / n + 10 * (rows < round(share * n)), "sample": f"s{number}"})
        for number, share in enumerate(shares)
    ]
    return pd.concat(parts).assign(**{c: np.repeat(list(own), n) for c, own in conditions.items()})


def with_shares(shares, n=2000, **conditions):
    return al.shares(cells(shares, n, **conditions), by="sample", populations={"high": "x>5"})


SHARES = np.array([0.1, 0.16, 0.08, 0.12, 0.2, 0.33, 0.17, 0.21])
ARMS, DONORS = ["ctrl"] * 4 + ["aCD3"] * 4, list("abcd") * 2


@pytest.mark.parametrize(
    ("design", "start", "oracle"),
    [
        ({}, 0, lambda a, b: stats.ttest_ind(b, a, equal_var=False)),
        ({}, 1, lambda a, b: stats.ttest_ind(b, a, equal_var=False)),
        ({"who": DONORS}, 0, lambda a, b: stats.ttest_rel(b, a)),
    ],
)
def test_two_levels_against_scipy(design, start, oracle):
    compared = with_shares(SHARES[start:], arm=ARMS[start:], **design).compare("arm")
    row, expected = compared.table.iloc[0], oracle(SHARES[start:4], SHARES[4:])
    assert (row["first"], row["second"]) == ("ctrl", "aCD3")
    assert [row.pvalue, row.low, row.high] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )
    assert ("paired by who" in compared.sentence) == bool(design)


def test_several_levels_against_statsmodels_and_each_against_the_first():
    shares = np.array([0.1, 0.14, 0.18, 0.1, 0.16, 0.07, 0.3, 0.36, 0.24, 0.2, 0.29, 0.23])
    compared = with_shares(shares, strain=np.repeat(["A", "WT", "B", "C"], 3)).compare("strain")
    arms = shares.reshape(4, 3)
    assert compared.table["pvalue"][0] == pytest.approx(anova_oneway(arms, use_var="bf").pvalue)
    assert (compared.contrasts["first"] + compared.contrasts["second"]).tolist() == [
        "WTA",
        "WTB",
        "WTC",
    ]
    expected = stats.ttest_ind(arms[[0, 2, 3]], arms[[1]], axis=1, equal_var=False).pvalue
    assert compared.contrasts["pvalue"].tolist() == pytest.approx(expected)


def test_covariates_and_a_slope_against_least_squares():
    rng = np.random.default_rng(0)
    mice = pd.DataFrame({"arm": np.repeat(["a", "b"], 12), "age": rng.uniform(20, 70, 24).round(1)})
    mice["plate"] = rng.integers(1, 4, 24)
    noise = 0.03 * (mice["arm"] == "b") + 0.1 * (mice["plate"] == 2) + rng.normal(0, 0.03, 24)
    shares = (0.1 + mice["age"] / 300 + noise).round(3)
    found = with_shares(shares, **mice)
    row = found.compare("arm", adjust=["age", "plate"]).table.iloc[0]
    fitted = ols("share ~ arm + age + C(plate)", mice.assign(share=shares)).fit()
    assert row.effect == pytest.approx(fitted.params["arm[T.b]"])
    assert row.high - row.effect == pytest.approx(2.1 * fitted.bse["arm[T.b]"], rel=0.1)
    slope = found.compare("age", adjust="none").table.iloc[0]
    assert slope.pvalue == pytest.approx(
        stats.linregress(mice["age"].rank(method="dense"), shares).pvalue
    )
    assert slope.trend == "rises"


def test_p_is_adjusted_across_populations_against_scipy():
    named = {f"over {limit}": f"x>{limit}" for limit in (0.5, 0.9, 5, 10.09)}
    table = al.shares(cells(SHARES, arm=ARMS), populations=named).compare("arm").table
    assert table["p_adjusted"].tolist() == pytest.approx(
        stats.false_discovery_control(table.pvalue)
    )


def test_incomplete_pairs_show_the_rise_and_name_the_unpaired():
    shares = [0.1, 0.11, 0.09, 0.1, 0.2, 0.22, 0.19, 0.19, *[0.7] * 4]
    found = with_shares(shares, time=np.repeat(["pre", "post", "pre"], 4), donor=[*DONORS, *"wxyz"])
    for paired in (None, "donor"):
        sentence = found.compare("time", paired=paired).sentence
        assert "from 10% at pre to 20% at post" in sentence
        assert "unpaired: w, x, y and z" in sentence


@pytest.mark.parametrize(
    ("shares", "levels"),
    [
        ([0.01, 0.02, 0.01, 0.3, 0.06, 0.07, 0.08, 0.07], ARMS),
        ([0.003, 0.002, 0.004, 0.01, 0.02, 0.01, 0.1, 0.15, 0.2], np.repeat([0, 0.5, 50], 3)),
    ],
)
def test_the_sentence_the_table_and_the_figure_agree(shares, levels):
    compared = with_shares(shares, arm=levels).compare("arm")
    row, means = compared.table.iloc[0], pd.Series(shares).groupby(levels, sort=False).mean()
    assert [row.at_first, row.at_second] == pytest.approx(means.iloc[[0, -1]].tolist())
    assert row.effect == pytest.approx(means.iloc[-1] - means.iloc[0])
    assert f"from {row.at_first:.1%} at" in compared.sentence
    bars = al.plot_shares(compared).axes[0].collections[0].get_segments()
    assert [bar[0, 1] for bar in bars] == pytest.approx(means.tolist())


@pytest.mark.parametrize(
    ("means", "verb", "second"),
    [
        ([0.1, 0.6, 0.1], "differs", "2"),
        ([0.1, 0.5, 0.3, 0.17], "differs", "2"),
        ([0.1, 0.2, 0.3], "rises", "3"),
        ([0.4, 0.2, 0.2, 0.1], "falls", "4"),
    ],
)
def test_numbers_are_a_trend_only_if_they_are_one(means, verb, second):
    shares, days = np.add.outer(means, [-0.02, 0, 0.02]).ravel(), np.arange(len(means)).repeat(3)
    compared = with_shares(shares, day=days + 1).compare("day")
    assert compared.sentence.startswith(f"high {verb} with day")
    assert compared.found["second"][0] == second


@pytest.mark.parametrize("column", ["rat", "PID", "Slide ID"])
def test_images_of_one_animal_count_once(column):
    animals = np.array([0.1, 0.2, 0.15, 0.2, 0.3, 0.22])
    shares, arms = np.add.outer(animals, np.arange(-2, 3) / 200).ravel(), np.repeat(["a", "b"], 15)
    found = with_shares(shares, arm=arms, field=[*range(5)] * 6, **{column: np.arange(30) // 5})
    expected = stats.ttest_ind(animals[:3], animals[3:], equal_var=False).pvalue
    for unit in (None, column):
        compared = found.compare("arm", unit=unit)
        assert compared.table["pvalue"][0] == pytest.approx(expected)
        assert f"The unit is the {column} (3 at each level)" in compared.sentence
    assert found.compare("arm", unit="none").table["pvalue"][0] < 0.001


@pytest.mark.parametrize("column", ["rat", "PID", "case"])
def test_several_images_of_each_donor_and_level_are_paired_by_donor(column):
    found = with_shares(SHARES.repeat(2), arm=np.repeat(ARMS, 2), **{column: np.repeat(DONORS, 2)})
    expected = stats.ttest_rel(SHARES[:4], SHARES[4:]).pvalue
    assert found.compare("arm").table["pvalue"][0] == pytest.approx(expected)


def test_a_batch_that_explains_a_finding_or_coincides_is_named():
    later = np.r_[np.arange(10) < 2, np.arange(10) < 8]
    shares = 0.1 + 0.1 * later + np.tile([-0.01, 0.01], 10)
    found = with_shares(shares, arm=np.repeat(["a", "b"], 10), day=np.where(later, "Tue", "Mon"))
    compared = found.compare("arm")
    assert compared.found.empty and "high can be explained by day" in compared.sentence
    assert compared.table["effect"][0] == pytest.approx(0)
    assert len(found.compare("arm", adjust="none").found) == 1
    plated = with_shares(SHARES, arm=ARMS, plate=np.repeat([1, 2], 4)).compare("arm")
    assert len(plated.found) == 1 and "cannot be told from it: plate." in plated.sentence


def test_a_level_with_one_unit_is_not_the_finding():
    compared = with_shares([*SHARES, 0.9], arm=[*ARMS, "FMO"]).compare("arm")
    assert compared.table["second"][0] == "aCD3" and "Too few to test at: FMO" in compared.sentence
    assert compared.contrasts["pvalue"].isna().tolist() == [False, True]


@pytest.mark.parametrize("weight", [[22, 23, 23, 25, 18, 19, 19, 21], [8, 9, 10, 11, 9, 8, 10, 14]])
def test_measurements_that_tie_are_neither_units_nor_pairs(weight):
    sentence = with_shares(SHARES, arm=ARMS, weight=weight).compare("arm").sentence
    assert "The unit is the specimen (4 at each level)." in sentence
    assert ("told from it: weight" in sentence) == (weight[0] == 22)


def test_a_slope_can_be_adjusted():
    rng = np.random.default_rng(0)
    age, sex = np.arange(20.0, 60, 2), np.where(np.arange(20) + rng.normal(0, 3, 20) > 10, "f", "m")
    found = with_shares(0.1 + 0.1 * (sex == "f") + rng.normal(0, 0.01, 20), age=age, sex=sex)
    assert "can be explained by sex" in found.compare("age").sentence
    assert found.compare("age", adjust="sex").found.empty


def test_the_sentence_has_the_parent_the_given_order_and_only_specimens_with_rows():
    table = cells([*SHARES, 0], arm=[*ARMS, "ctrl"], ova=[0, 1] * 4 + [0]).query(
        "sample != 's8' or x < 0.3"
    )
    table["arm"] = pd.Categorical(table["arm"], ["aCD3", "ctrl"], ordered=True)
    found = al.shares(table, within="x>0.3", populations={"T": "x>0.5", "high": "T, x>5"})
    compared = found.compare("arm")
    assert compared.table[["parent", "first"]].iloc[1].tolist() == ["T", "aCD3"]
    assert (
        "at ctrl, as a share of T" in compared.sentence
        and "almost no rows: s8" in compared.sentence
    )
    assert "(4 at each level)" in compared.sentence and "allowed for: ova" in repr(compared)


def test_too_few_specimens_get_no_p():
    compared = with_shares(SHARES[2:6], arm=ARMS[2:6]).compare("arm")
    assert compared.table["pvalue"].isna().all() and "too few specimens" in compared.sentence
    assert compared.table["effect"][0] > 0 and compared.table["specimens_needed"][0] >= 3
    assert (
        "too few" in with_shares(SHARES, arm=ARMS, mouse=list("aabbccdd")).compare("arm").sentence
    )


def test_shares_of_nothing_do_not_differ_and_a_blank_is_named():
    compared = with_shares([0] * 8, arm=[None, *ARMS[1:]]).compare("arm")
    assert compared.table["pvalue"][0] == pytest.approx(1)
    assert "blank condition or almost no rows: s0" in compared.sentence


def test_a_design_that_cannot_be_tested_is_named():
    found = with_shares(SHARES, arm=ARMS, cage=list("aaaabbbb"), site=["x"] * 8)
    for condition, options, cause in (
        ("x", {}, "varies within a specimen"),
        ("site", {}, "the same in every specimen"),
        ("arm", {"paired": "cage"}, "No cage has specimens of more than one arm"),
        ("arm", {"adjust": "cage"}, "'cage' coincides with 'arm'"),
        ("arm", {"unit": "cage, site"}, "Unknown column"),
        ("arm", {"of": "means"}, "Did you mean 'medians'"),
        ("arn", {}, "Did you mean 'arm'"),
    ):
        with pytest.raises(al.InputError, match=cause):
            found.compare(condition, **options)


def stained(brighter=1, n=500):
    rng = np.random.default_rng(0)
    owners = np.arange(8).repeat(n)
    is_positive = rng.random(8 * n) < 0.3
    centres = np.where(is_positive, 3000 * np.where(owners < 4, 1, brighter), 100)
    values = rng.lognormal(
        np.log([centres, np.full(8 * n, 50)]) + rng.normal(0, 0.1, 8)[owners], 0.35
    )
    return pd.DataFrame(
        {"CD69": values[0], "pErk": values[1], "sample": owners, "arm": owners // 4}
    )


def test_brighter_positives_are_found_by_their_median():
    found = al.shares(stained(3), groups=False)
    of_shares, of_medians = found.compare("arm"), found.compare("arm", of="medians")
    assert of_shares.found.empty and "No gate, so no share to test: pErk" in repr(of_shares)
    assert (
        of_medians.sentence.startswith("CD69's median in CD69+ differs") and of_medians < of_shares
    )
    assert len(of_medians.table) == 4 and of_medians.table["pvalue"].notna().all()
    row = of_medians.found.iloc[0]
    own = found.medians.query("population == 'CD69+' and marker == 'CD69'")["median"].to_numpy()
    assert row.effect == pytest.approx(own[4:].mean() - own[:4].mean())
    expected = stats.ttest_ind(np.log(own[4:]), np.log(own[:4]), equal_var=False)
    assert row.pvalue == pytest.approx(expected.pvalue)


def test_medians_of_counts_one_step_apart_are_not_certain():
    table = pd.DataFrame({"n": np.tile([0, 1, 2], 60), "sample": np.arange(180) // 30})
    table = table.assign(arm=table["sample"] // 3, n=table["n"] + table["sample"] // 3)
    assert al.shares(table).compare("arm", of="medians").table["pvalue"][0] > 0.05


def test_with_no_population_the_medians_are_still_compared():
    found = al.shares(stained().drop(columns="CD69"))
    assert "no population was found" in repr(found.compare("arm")) and found.table.empty
    assert al.plot_shares(found.compare("arm")) is None
    assert found.compare("arm", of="medians").sentence.startswith("Of 1 median, none clearly")


@pytest.mark.parametrize("design", simulation_studies.NULL_DESIGNS)
def test_compare_holds_level(design):
    simulation_studies.check_comparison_level(design, run_count=300)


@pytest.mark.parametrize("design", simulation_studies.MIN_POWER_BY_DESIGN)
def test_compare_reaches_minimum_power(design):
    simulation_studies.check_comparison_power(design, run_count=300)


def test_the_specimens_needed_are_cohens():
    """Cohen (1988): a difference of one sd takes 17 in each arm."""
    shares = np.random.default_rng(0).normal([[[0.3]], [[0.35]]], 0.05, (2, 300, 17))
    table = comparisons.compared([(own, np.full(own.shape, 10**6)) for own in shares]).table
    assert table["specimens_needed"].median() == pytest.approx(17, abs=2)
    assert ((table["low"] > 0) | (table["high"] < 0)).equals(table["pvalue"] <= 0.05)


def test_real_responses(real_data):
    folder = real_data.parent / "labelled"
    real_data_studies.check_b_cell_median_response(groups=False)
    brains = al.shares(al.read_table(folder / "wnv_brain.csv.gz"), populations="label")
    top = brains.compare("condition").found.iloc[0]
    assert top.population == "Infil Macrophages"
    assert [top.at_first, top.at_second] == pytest.approx([0.03, 0.65], abs=0.01)


def jittered(means, sizes):
    shares = np.repeat(means, sizes)
    return shares + np.random.default_rng(1).normal(0, 0.005, len(shares))


def test_a_batch_that_reverses_a_finding_is_allowed_for():
    sizes = [10, 2, 2, 10]
    arms, days = np.repeat(["ctrl", "ctrl", "drug", "drug"], sizes), np.repeat(list("xyxy"), sizes)
    found = with_shares(jittered([0.2, 0.6, 0.12, 0.52], sizes), arm=arms, day=days).compare("arm")
    assert found.table["effect"][0] == pytest.approx(-0.08, abs=0.01)
    assert "allowing for day" in found.sentence


def test_a_plate_that_helps_to_name_the_specimens_is_still_a_rival():
    sizes = [7, 1, 1, 7]
    arms, plates = np.repeat(list("aabb"), sizes), np.repeat(list("xyxy"), sizes)
    table = cells(jittered([0.2, 0.5, 0.2, 0.5], sizes), arm=arms, plate=plates)
    found = al.shares(table, by=["plate", "sample"], populations={"high": "x>5"})
    assert "can be explained by plate" in found.compare("arm").sentence


def test_a_run_that_holds_one_arm_alone_is_named_and_gives_no_effect():
    shares, runs = jittered([0.1, 0.1, 0.4], 4), list("xyxyxyxyzzzz")
    found = with_shares(shares, arm=np.repeat(["ctrl", "a", "b"], 4), run=runs)
    assert "Those two differ in run too" in found.compare("arm").sentence
    assert found.compare("arm", adjust="run").contrasts["effect"].isna().tolist() == [False, True]
    found = with_shares(shares, arm=np.repeat(["a", "b", "ctrl"], 4), run=runs)
    with pytest.raises(al.InputError, match="coincides"):
        found.compare("arm", adjust="run")


def test_a_slope_from_a_rare_share_against_scipy():
    ages = np.array([20, 22, 23, 25, 27, 30, 31, 35, 70, 85])
    shares = (0.05 + 0.008 * (ages - 20)).round(3)
    compared = with_shares(shares, age=ages).compare("age")
    assert compared.table["pvalue"][0] == pytest.approx(stats.linregress(range(10), shares).pvalue)
    assert "by a fitted line" in compared.sentence


def test_a_trend_ends_at_the_last_level_that_was_tested():
    sizes = [4, 4, 4, 1]
    doses = np.repeat([0, 1, 10, 100], sizes)
    compared = with_shares(jittered([0.1, 0.12, 0.16, 0.6], sizes), dose=doses).compare("dose")
    assert compared.table[["second", "trend"]].iloc[0].tolist() == ["10", "rises"]


def test_the_sentence_counts_the_specimens_and_pairs_behind_its_numbers():
    table = cells(jittered([0.1, 0.4], 6), arm=np.repeat(["a", "b"], 6))
    table.loc[table["sample"].isin(["s0", "s1"]), "x"] = np.nan
    found = al.shares(table.assign(y=np.arange(len(table))), by="sample", populations={"p": "x>5"})
    assert "(4 at a and 6 at b)" in found.compare("arm").sentence
    mice, days = np.r_[0:8, 0:8, 0:4], np.repeat([0, 3, 7], [8, 8, 4])
    found = with_shares(jittered(0.1 + 0.05 * mice + 0.02 * days, 1), mouse=mice, day=days)
    assert "in the 4 pairs that have both" in found.compare("day").sentence


@pytest.mark.parametrize(
    "levels",
    [
        ["0uM", "100nM", "0.25uM", "0.5uM", "10uM"],
        ["30min", "2h", "1d"],
        ["Pre-treatment", "Post-treatment"],
        ["Vehicle control", "Drug"],
        ["Wild type", "KO"],
        ["WT untreated", "WT LPS"],
    ],
)
def test_levels_are_in_a_readers_order(levels):
    found = with_shares(jittered([0.2] * len(levels), 3), arm=np.repeat(levels[::-1], 3))
    contrasts = found.compare("arm").contrasts
    assert [contrasts["first"].iloc[0], *contrasts["second"]] == levels


def test_labels_keep_the_index_of_a_filtered_table():
    table = cells([0.2, 0.4], 100).reset_index(drop=True)[::-2]
    labels = al.shares(table, by="sample", populations={"high": "x>5"}).labels
    assert (labels.notna() == (table["x"] > 5)).all()
