"""Each public recording gives the reading that its source describes."""

import itertools

import h5py
import numpy as np
import pytest
from public import blair

from remapjax import experiments, fields, recordings, space, sweep
from remapjax.recordings import Recording, Session, Study


def test_hc3_neuroscope(real_data, command):
    found = command("inspect", real_data / "hc3_ec013/ec013.719", "--scale", 0.01, "--json")
    assert (found["cells"], found["spikes"], round(found["duration_s"])) == (66, 209_861, 1202)
    assert found["lost_tracking_fraction"] == pytest.approx(0.031, abs=0.0005)


def test_tampuu_tables_with_no_header(real_data, command):
    found = command(
        "inspect", real_data / "tampuu2019_ca1", "--scale", 0.01, "--frame-rate", 5, "--json"
    )
    assert (found["cells"], round(found["duration_s"])) == (63, 1082)
    counts = np.loadtxt(next(real_data.glob("tampuu2019_ca1/*feat.dat")))
    assert found["spikes"] == counts.sum()


def test_deeplabcut_with_unix_times(real_data, command):
    folder = real_data / "dlc_miniscope_openfield"
    found = command("inspect", folder, "--scale", 0.001, "--position", "LED", "--json")
    assert (found["frames"], round(found["duration_s"])) == (5006, 250)
    assert found["frame_interval_range_s"] == pytest.approx([0.007, 0.107], abs=0.0006)


def test_nwb_with_no_position(real_data, command):
    command(
        "inspect", real_data / "nwb2_units_only/A8604-211122.nwb", refused="nwb: .*has no position"
    )


def test_alme_maps_correlate_within_a_room_and_not_between(real_data):
    rooms, sessions = [], []
    for file in sorted(real_data.glob("alme2014_ca3/*.h5")):
        with h5py.File(file) as contents:
            data = contents["processing/matlab_scripts"]
            body, units = data["Position/body"], data["UnitTimes"]
            trains = [units[f"{i}/times"][:] for i in sorted(int(x) for x in units if x.isdigit())]
            trains = [train[train >= 0] for train in trains]
            sessions.append(
                Recording.from_arrays(body["timestamps"][:], body["data"][:], trains, scale=0.01)
            )
        rooms.append(file.name.partition("begin")[0])
    assert {len(session.cell_names) for session in sessions} == {66}
    low, high = np.percentile(np.vstack([s.path.positions for s in sessions]), [0, 100], axis=0)
    size = (high - low).max() / 20
    arena = space.Arena.from_mask(np.ones((20, 20)), bin_size=size, origin=low)
    maps = [recordings.rate_maps(session, arena, smoothing=size).rates for session in sessions]
    for first, second in itertools.combinations(range(len(maps)), 2):
        found = np.nanmean(fields.population_vector_correlation(maps[first], maps[second]))
        assert 0.5 < found < 0.75 if rooms[first] == rooms[second] else found < 0.2


@pytest.mark.slow
def test_the_comparison_runs_on_blair_and_stensola(real_data):
    ben = recordings.read(real_data / "stensola2012_mec/BEN", scale=0.0045)
    goals, middle = [(-0.35, -0.3), (0.35, -0.35), (0.1, 0.4)], (ben.start + ben.end) / 2
    halves = Session("halves", ben.between(-np.inf, middle), ben.between(middle, np.inf), goals)
    study = Study([blair(real_data), halves])
    settings = {"num_updates": 1000, "num_decoys": 19}
    found = sweep(experiments.get("recorded-comparison"), settings, seeds=2, inputs=(study,))
    assert found["cells"].values.tolist() == [24, 65]
    assert not found["diverged"].any()
    assert ((found["floor_error_drop"] <= found["error_drop"]) & (found["error_drop"] < 0)).all()
    assert found["spatial_correlation"].sel(session="halves").median() > 0.3
