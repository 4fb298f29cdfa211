"""An experiment of your own: how wide should randomly placed fields be, to represent value?

remapjax run scripts/own_experiment.py --set width=0.03:0.3:10 --out results/widths
"""

from dataclasses import dataclass

import jax

from remapjax import Experiment, InputError, Prepared, fields, parameter, space, td


@dataclass(frozen=True)
class Config:
    """The TD fixed point of place cells at random, in a 1 m box."""

    width: float = parameter(0.1, "Standard deviation of each field", "m")
    num_cells: int = parameter(25, "Number of place cells")

    def __post_init__(self) -> None:
        if self.width <= 0:
            raise InputError(f"width must be > 0, got {self.width}")


def prepare(_config: Config) -> Prepared:
    """Do the host's work once. What it returns reaches `simulate` after the config."""
    arena = space.Arena.box(bin_size=0.05)
    rewards = space.gaussian_rewards(arena, [(0.3, 0.7)])
    return Prepared((arena.centres, space.random_walk(arena), rewards))


def simulate(
    key: jax.Array, config: Config, bins: jax.Array, policy: space.Policy, rewards: jax.Array
) -> dict[str, jax.Array]:
    """Run one seed. The sweep adds the axes of seeds and settings."""
    centres = jax.random.uniform(key, (config.num_cells, 2))
    point = td.fixed_point(fields.place_cells(bins, centres, width=config.width), policy, rewards)
    return {"relative_error": point.value_error / point.initial_error}


EXPERIMENT = Experiment(simulate, Config(), name="field-widths", prepare=prepare)
