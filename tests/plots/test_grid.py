import io

import numpy as np
import toy

from remapjax import plots, sweep


def test_figures_show_the_means_and_mark_failures():
    grid = {"drift": [300, 0, 1], "kind": ["up", r"$\oops$"]}
    dataset = sweep(toy.EXPERIMENT, grid, seeds=8)
    figures = plots.figures(dataset)
    for figure in figures.values():
        figure.savefig(io.BytesIO())  # Text read as mathematics would fail here.

    means = dataset.where(~dataset.diverged).mean("seed").sortby("drift")
    heat_map = figures["end"].axes[0]
    np.testing.assert_allclose(
        heat_map.images[0].get_array().filled(np.nan), means.end.T, rtol=1e-5
    )
    assert heat_map.collections[0].get_offsets().round().tolist() == [[2, 0]]
    _, second, diverged = figures["walk"].axes[0].lines
    np.testing.assert_allclose(second.get_ydata(), means.walk.sel(drift=1, kind="up"), rtol=1e-5)
    assert "8 failed" in diverged.get_label()
