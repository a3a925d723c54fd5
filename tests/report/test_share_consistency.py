import pytest

from benchmarks.share_consistency import check_share_consistency


@pytest.mark.parametrize("seed", [2, 13], ids=["control", "user gates, parent and low side"])
def test_every_output_reports_same_proportions(seed):
    check_share_consistency(seed)
