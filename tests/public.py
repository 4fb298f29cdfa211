"""Loading the public recordings that have layouts of their own."""

import numpy as np
from scipy.io import loadmat

from remapjax.recordings import Recording, Session


def blair(data):
    folder = data / "blair2023_shock"
    index = loadmat(folder / "Hipp31_shock_cmap.mat", simplify_cells=True)
    pairs = index["cmap"][:, np.isin(index["sessionNums"], [5, 9])].astype(int)
    phases = []
    for number, cells in zip((5, 9), pairs[pairs.all(axis=1)].T, strict=True):
        frame = loadmat(folder / f"Hipp31_linear{number}_sess.mat", simplify_cells=True)
        x, y, time, events = (frame[f"frame{number}"][key] for key in ("x", "y", "time", "S"))
        phases.append(
            Recording.from_activity(time / 1000, np.c_[x, y], events[cells - 1].T, scale=0.01)
        )
    return Session("Blair", *phases, [(-1.5, -0.1), (1.5, -0.1)])


def known_maps(data, animal):
    """Return an animal's trials, and each one's room or map."""
    trials = []
    with np.load(data / f"known_maps/{animal}.npz") as file:
        for name, present in zip(file["trials"], file["present"], strict=True):
            ends = np.cumsum(file[f"{name}/spike_counts"])
            trains = np.split(file[f"{name}/spike_times"], ends[:-1])
            cells = {cell: trains[cell] for cell in np.flatnonzero(present).tolist()}
            trials.append(
                Recording.from_arrays(file[f"{name}/times"], file[f"{name}/positions"], cells)
            )
        return trials, file["labels"]
