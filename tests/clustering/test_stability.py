"""The uncertainty of clusters: the count's range, stability, splits and sample sizes."""

import json
import re

import numpy as np
import pytest
from scipy import stats

import analysis_lib as al
from benchmarks import simulation_studies


@pytest.fixture(scope="module")
def table():
    return simulation_studies.simulate_rare_cluster()


@pytest.fixture(scope="module")
def grouping(table):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MIXCOUNT_THREADS", "2")  # a test compares this result with 1 thread
        return al.find_groups(table)


def test_clear_clusters_have_one_count_on_any_seed(table, grouping):
    assert grouping.sentence == "All 3 columns together: 3 groups. Each is sound."
    assert al.find_groups(table, seed=1).n_groups_range == grouping.n_groups_range == (3, 3)


def test_result_is_independent_of_thread_count(table, grouping, monkeypatch):
    monkeypatch.setenv("MIXCOUNT_THREADS", "1")
    probabilities = al.find_groups(table).groups.probabilities
    np.testing.assert_array_equal(probabilities, grouping.groups.probabilities)


def test_borderline_split_gives_range():
    means = np.array([[0, 0], [4.3, 0], [20, 20]])[np.arange(3000) % 3]
    grouping = al.find_groups(np.random.default_rng(0).normal(size=(3000, 2)) + means)
    assert grouping.n_groups_range == (2, 3)
    assert "(2 to 3 in resamples)" in grouping.sentence


def test_stability_of_cluster_is_independent_of_cut(grouping):
    by_cut = [grouping.cut(n).table.set_index("rows")["stability"] for n in (2, 3, 4)]
    for stability in (by_cut[0], by_cut[2]):
        shared_sizes = stability.index.intersection(by_cut[1].index)
        assert len(shared_sizes)
        np.testing.assert_allclose(stability[shared_sizes], by_cut[1][shared_sizes])


def test_sentence_and_figure_mark_unstable_clusters(grouping):
    fine = grouping.cut(6)
    stable = fine.table.query("stability >= 0.75")
    assert 0 < len(stable) < 6
    assert fine.table["sound"].sum() == len(stable)
    percentage = float(re.search(r"sound, with ([\d.]+)%", fine.sentence)[1])
    assert percentage == pytest.approx(100 * stable["share"].sum(), abs=0.5)
    assert repr(fine).count("in doubt") == 6 - len(stable)
    ticks = [tick.get_text() for tick in al.plot_profiles(fine).axes[0].get_yticklabels()]
    assert [not tick.endswith("?") for tick in ticks] == fine.table["sound"].tolist()


def test_share_intervals_match_scipy_wilson(grouping):
    for row in grouping.table.itertuples():
        expected = stats.binomtest(row.rows, 4000).proportion_ci(method="wilson")
        np.testing.assert_allclose([row.low, row.high], expected, atol=1e-5)


def test_splits_agree_with_table(grouping):
    splits = grouping.splits
    sizes = grouping.table.set_index("group")["rows"]
    assert splits["groups"].tolist() == [2, 3, 4, 5, 6]
    assert splits["applied"].tolist() == [True, True, False, False, False]
    for split in splits.head(2).itertuples():
        assert split.left_rows == sizes[list(map(int, re.findall(r"\d+", split.left)))].sum()
        assert split.right_rows == sizes[list(map(int, re.findall(r"\d+", split.right)))].sum()
    first_unapplied = splits.iloc[2]
    parent = int(first_unapplied["left"].removeprefix("part of "))
    assert first_unapplied["left_rows"] + first_unapplied["right_rows"] == sizes[parent]


def test_splits_give_evidence_only_for_true_splits(grouping):
    splits = grouping.splits
    assert (splits["valley_depth"] > 0.8).tolist() == splits["applied"].tolist()
    assert splits["support"].tolist() == [1, 1, 0, 0, 0]
    assert "c higher" in splits.set_index("right").loc["3", "markers"]


def test_coarse_cut_notes_supported_next_split(grouping):
    assert re.search("best next split.* 100% of resamples", grouping.cut(2).notes[-1])


def test_one_cluster_reports_next_split():
    grouping = al.find_groups(np.random.default_rng(0).normal(size=(200, 3)))
    assert grouping.sentence.endswith("1 group. That does not prove one population.")
    assert re.search("best next split.* 0% of resamples", grouping.notes[-1])
    assert repr(al.rows_needed(grouping)) == "With one group, there is no split to plan for."


def test_rows_needed_gives_target_detection_rate():
    simulation_studies.check_rare_cluster_detection_rate(run_count=5)


def test_rows_needed_counts_like_grouping_at_full_size(grouping):
    counts = al.rows_needed(grouping, sizes=[4000]).counts
    assert counts.to_numpy().tolist() == [[4000, 3, *grouping.n_groups_range]]


def test_rows_needed_ignores_valleys_that_subsamples_would_not_show():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3000, 8))
    X[rng.random(3000) < 0.4, 0] += 3.5
    assert 200 <= al.rows_needed(al.find_groups(X)).table["rows_needed"].min() <= 600


def test_rows_needed_uses_sizes(grouping):
    estimate = al.rows_needed(grouping, sizes=[200, 50], n_sim=5)
    assert estimate.counts["rows"].tolist() == [50, 200]
    assert "more than the 200 rows tried" in estimate.sentence


@pytest.mark.parametrize(
    "options", [{"every_step": True}, {"n_boot": 99}, {"sizes": [5000]}, {"n_sim": 0}], ids=str
)
def test_rows_needed_refuses_invalid_option(grouping, options):
    with pytest.raises(al.InputError):
        al.rows_needed(grouping, **options)


def test_index_lists_stable_and_unstable_clusters_separately(grouping, tmp_path):
    fine = grouping.cut(5)
    al.record_groups(str(tmp_path), fine, None, needed=al.rows_needed(fine, sizes=[50]))
    record = json.loads((tmp_path / "record.json").read_text())
    text = repr(al.show_pages(al.Summary([], {"multivariate": record})))
    stable_text, unstable_text = re.search("Sound: (.*) In doubt: (.*) To find", text).groups()
    for row in fine.table.itertuples():
        assert f"{row.name} (" in (stable_text if row.sound else unstable_text)
    assert stable_text.count("%") == fine.table["sound"].sum() < 5
