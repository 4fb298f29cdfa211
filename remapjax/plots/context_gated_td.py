"""The context-gated learner beside three others, and its two controls."""

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import grid, style
from remapjax.sweeps.summary import grid_axes

DRAWS_GRIDS = True
_LEARNERS = {
    "fresh": (style.GREY, "a fresh map each visit"),
    "shared": (style.ORANGE, "one shared map"),
    "oracle": (style.GREEN, "told the context"),
    "gated": (style.BLUE, "gated: infers the context"),
}


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the error at the end of each visit, and the number of contexts inferred."""
    if grid_axes(dataset):
        return grid.by_label(dataset, "learner", _LEARNERS, ["final_relative_value_error"])
    title = f"Extension: context-gated TD, {dataset.sizes['seed']:,} seeds, 95% intervals"
    figure = style.new_figure(dataset, title, 11, 7)
    (main, belief), (no_cue, same) = figure.subplots(2, 2)
    for panel, prefix, words in [
        (main, "", "Different cues and rewards"),
        (no_cue, "no_cue_", "Control: an uninformative cue"),
        (same, "same_rewards_", "Control: the same rewards everywhere"),
    ]:
        for learner, look in _LEARNERS.items():
            grid.draw_curve(
                panel, dataset.sel(learner=learner), f"{prefix}relative_value_error", *look
            )
            if learner == "gated":  # It often lies on another curve.
                panel.lines[-1].set_linestyle((0, (3, 1.5)))
        panel.set(title=words, ylabel="value error / error at w = 0", ylim=(0, None))
    figure.legend(*main.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    grid.draw_curve(belief, dataset, "num_contexts", style.BLUE, "inferred: posterior mean")
    enclosures = dataset["enclosure"].values.tolist()
    seen = [len({*enclosures[: visit + 1]}) for visit in range(min(len(enclosures), 2000))]
    belief.step(
        dataset["visit"][: len(seen)], seen, where="mid", c=style.GREEN, label="enclosures seen"
    )
    belief.set(title="The gated agent's belief", ylabel="contexts")
    belief.legend()
    return {"context-gated-td": figure}
