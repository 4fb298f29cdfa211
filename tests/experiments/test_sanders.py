import io

import pytest

from remapjax import experiments, plots, sweep


@pytest.fixture
def run(verdicts):
    def run(name, seeds=100, verdict="holds", **grid):
        experiment = experiments.get(name)
        dataset = sweep(experiment, grid, seeds=seeds)
        for figure in plots.figures(dataset).values():
            assert "simulated" in figure.get_suptitle()
            figure.savefig(io.BytesIO())
        summary = experiment.summary(dataset)
        assert summary["runs_at_the_cap_on_contexts"] == 0
        assert {*verdicts(dataset)} == {verdict}
        return dataset, summary

    return run


@pytest.mark.slow
def test_lever(run):
    dataset, summary = run("lever", seeds=1000)
    assert dataset.log_odds.dims == ("seed", "pair")
    assert 13 <= summary["exact_crossing_pair_median_5_95"][0] <= 15
    assert summary["share_of_filters_that_split"] >= 0.99
    assert summary["share_within_one_pair_of_exact"] >= 0.97
    assert summary["control_share_that_split"] == 0
    assert (
        summary["control_final_field_divergence"] < 0.01 < 0.8 < summary["final_field_divergence"]
    )


@pytest.mark.slow
def test_individual_differences(run):
    _, summary = run("individual-differences")
    medians = [value[0] for name, value in summary.items() if name.startswith("crossing")]
    assert medians == pytest.approx([6, 9, 14, 18, 29], abs=1)
    assert summary["control_share_that_cross"] == 0


@pytest.mark.slow
def test_generalisation(run):
    _, summary = run("generalisation")
    assert summary["first_width_ratio_median_5_95"][0] == pytest.approx(1.09, abs=0.05)
    assert summary["last_width_ratio_median_5_95"][0] == pytest.approx(5.3, abs=0.6)
    assert summary["control_last_width_ratio_median_5_95"][0] == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_stabilisation(run):
    _, summary = run("stabilisation", seeds=400)
    early_to_late = [summary[f"divergence_after_{visits}"] for visits in (1, 5, 20, 40)]
    assert early_to_late == pytest.approx([0.58, 0.157, 0.048, 0.025], rel=0.2)
    assert summary["control_final_divergence"] == pytest.approx(0.58, rel=0.1)


@pytest.mark.slow
def test_track_and_field(run):
    _, summary = run("track-and-field", seeds=30, verdict="holds under stated conditions")
    assert summary["share_of_tracks_split"] >= 0.9
    assert summary["share_of_fields_split"] <= 0.1
    assert summary["share_of_fields_split_by_a_gaussian"] >= 0.9


@pytest.mark.slow
def test_morph(run):
    _, summary = run("morph")
    assert summary["share_below_0.05_after_5_pairs"] >= 0.9
    assert summary["share_above_0.95_after_25_pairs"] >= 0.9
    assert summary["control_share_above_0.95"] == 0


@pytest.mark.slow
def test_training_variance(run):
    _, summary = run("training-variance", verdict="holds under stated conditions")
    assert summary["at_probe_2_share_kept_only_if_varied"] >= 0.9
    assert summary["at_probe_1_share_kept_only_if_varied"] < 0.5
