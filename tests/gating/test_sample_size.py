"""The sample sizes of `rows_needed` and `plan`, against fresh simulated samples."""

import numpy as np
import pytest

import analysis_lib as al
from benchmarks import simulation_studies


def test_rows_needed_gives_target_verdict_rate():
    simulation_studies.check_verdict_rate_at_estimated_sample_size(run_count=6)


def test_rows_needed_uses_control():
    rng = np.random.default_rng(0)
    control = rng.normal(size=4000)
    assessment = al.assess(rng.normal(1.1, 1, 20_000), control=control, max_k=2, n_boot=19)
    size = al.rows_needed(assessment, n_sim=5, n_boot=19).for_verdict
    verdicts = [al.assess(rng.normal(1.1, 1, size), control=control).verdict for _ in range(60)]
    assert size < 400
    assert verdicts.count("tail") >= 36


def test_plan_gives_target_verdict_rate():
    simulation_studies.check_verdict_rate_at_planned_sample_size(run_count=20, n_sim=40)


def test_plan_rejects_share_above_one():
    with pytest.raises(al.InputError, match="share must lie between 0 and 1"):
        al.plan(2, 3)
