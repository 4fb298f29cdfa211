import numpy as np
import pytest
from scipy.io import loadmat, savemat

from remapjax import InputError, recordings


def read(source):
    return recordings.read(source, scale=0.01)


def test_a_session_is_read_with_its_cells_in_order(moser_folder, laps):
    (moser_folder / "day1_EEG.mat").write_text("unrelated")
    (moser_folder / "._day1_pos.mat").write_text("macOS metadata")
    (moser_folder / "day1_pos.mat").rename(moser_folder / "day1_POS.MAT")
    recording = read(moser_folder)
    assert recording.cell_names == ("T2C1", "T2C3", "T10C1")
    assert [len(train) for train in recording.spike_times] == [100, 200, 300]
    assert recording.notes == ("not read: day1_EEG.mat",)
    np.testing.assert_allclose(recording.path.positions, laps[1])


def test_sessions_in_one_folder_are_kept_apart(moser_folder):
    for old, new in ("day1_pos", "day11_pos"), ("day1_T2C1", "day11_T7C1"):
        (moser_folder / f"{new}.mat").write_bytes((moser_folder / f"{old}.mat").read_bytes())
    with pytest.raises(InputError, match="holds 2 sessions"):
        read(moser_folder)
    assert read(moser_folder / "day11_pos.mat").cell_names == ("T7C1",)


@pytest.mark.parametrize("name", ["day1_pos.mat", "day1_T2C1.mat"])
@pytest.mark.parametrize("length", [0, 50, 128, 140, 500])
def test_a_truncated_file_is_named(moser_folder, name, length):
    file = moser_folder / name
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{name}.* truncated"):
        read(moser_folder)


def test_other_faults_are_named(moser_folder):
    with pytest.raises(InputError, match="no such file"):
        read(moser_folder / "absent")
    with pytest.raises(InputError, match=r"rat: at a scale of 1 .* --scale"):
        recordings.read(moser_folder)
    tracking = loadmat(moser_folder / "day1_pos.mat")
    savemat(moser_folder / "day1_T02C1.mat", {"cellTS": [1.0]})
    with pytest.raises(InputError, match="the same cell"):
        read(moser_folder)
    savemat(moser_folder / "day1_pos.mat", {"post": [0], "posx": tracking["posx"], "posy": [0]})
    with pytest.raises(InputError, match="equally long"):
        read(moser_folder)


def test_the_stensola_recording(real_data):
    summary = recordings.read(real_data / "stensola2012_mec/BEN", scale=0.0045).summary()
    assert (summary["cells"], summary["spikes"]) == (65, 341_838)
    assert round(summary["duration_s"]) == 1253
    assert round(summary["frame_rate_hz"]) == 25
