"""What the TD experiments share: recorded and artificial cells take the same path."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import Float, PRNGKeyArray

from remapjax import space, td
from remapjax.checks import require
from remapjax.recordings.maps import MIN_SPEED, SMOOTHING
from remapjax.space import kde
from remapjax.sweeps import over_seeds, parameter
from remapjax.sweeps.summary import grid_axes, number

BOX_GOALS = ((0.25, 0.3), (0.72, 0.25), (0.55, 0.75))
_THEORY_BINS, _THEORY_CELLS = 2048, 256
DIMS = {
    "relative_value_error": ("update",),
    "weights": ("cell",),
    "expected_relative_value_error": ("update",),
    "theory_relative_value_error": ("update",),
    "true_values": ("bin",),
}
SHARED = (
    "expected_relative_value_error",
    "theory_relative_value_error",
    "theory_holds",
    "fixed_point_relative_value_error",
    "floor_relative_value_error",
    "initial_error",
    "independent_cells",
    "true_values",
)


@dataclass(frozen=True, kw_only=True)
class LearnerConfig:
    """The settings of Eq. 3, and of what is recorded."""

    learning_rate: float = parameter(0.01, "Step size of each update")
    discount: float = parameter(0.9, "Discount for each step")
    steps_per_update: int = parameter(20, "Steps summed in one update: the paper's T")
    num_updates: int = parameter(10_000, "Updates made by each learner")
    num_records: int = parameter(100, "Points on each learning curve, at most")
    final_fraction: float = parameter(
        0.1, "Last share of the updates that the final error averages", static=True
    )

    def __post_init__(self) -> None:
        require(self.learning_rate > 0, f"learning_rate must be > 0, got {self.learning_rate}")
        require(
            0 <= self.discount <= 1 - 1e-6,
            f"discount must be at least 0 and below 1, got {self.discount}",
        )
        for name in "steps_per_update", "num_updates", "num_records":
            require(getattr(self, name) >= 1, f"{name} must be >= 1, got {getattr(self, name)}")
        require(
            self.num_updates * self.steps_per_update < 2**31,
            f"{self.num_updates:,} updates of {self.steps_per_update:,} steps are past the limit "
            f"of {2**31 - 1:,} steps for one learner",
        )
        require(
            0 <= self.final_fraction <= 1,
            f"final_fraction must be from 0 to 1, got {self.final_fraction}",
        )

    @property
    def record_every(self) -> int:
        """Updates between the points of a curve."""
        return -(-self.num_updates // self.num_records)

    @property
    def average_last(self) -> int:
        """How many of the last updates the final error averages."""
        return max(1, round(self.final_fraction * self.num_updates))

    def learning(self) -> dict[str, Any]:
        """Return the options of `td.learn` that decide what is learned."""
        names = "discount", "learning_rate", "steps_per_update", "num_updates"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class RecordingConfig(LearnerConfig):
    """How a recording becomes features, a policy and rewards."""

    reward_width: float = parameter(0.06, "Standard deviation of each reward", "m", static=True)
    bin_size: float = parameter(0.06, "Side of a bin", "m", static=True)
    smoothing: float = parameter(SMOOTHING, "Standard deviation of map smoothing", "m", static=True)
    min_speed: float = parameter(MIN_SPEED, "Speed filter of the rate maps", "m/s", static=True)
    step: float = parameter(kde.STEP, "Duration of one step of the policy", "s", static=True)
    kernel_width: float = parameter(
        kde.HALF_WIDTH_IN_BINS, "Half-width of the policy's triweight kernel", "bins", static=True
    )


def run_learner(
    key: PRNGKeyArray,
    config: LearnerConfig,
    features: Float[Array, "bins cells"],
    policy: space.Policy,
    rewards: Float[Array, " bins"],
) -> dict[str, Array]:
    """Run one learner beside its exact references. Errors are divided by the error at w = 0."""
    task = features, policy, rewards
    options: dict[str, Any] = config.learning() | {"record_every": config.record_every}
    learner = td.learn(key, *task, average_last=config.average_last, **options)
    expected = td.learn_in_expectation(*task, **options)
    fixed_point = td.fixed_point(*task, discount=config.discount)
    floor = td.least_squares(*task, discount=config.discount)
    initial = learner.initial_error
    return {
        "relative_value_error": jnp.append(1, learner.value_error / initial),
        "final_relative_value_error": learner.final_error / initial,
        "diverged": learner.diverged,
        "weights": learner.weights,
        "expected_relative_value_error": jnp.append(1, expected.value_error / initial),
        "fixed_point_relative_value_error": fixed_point.value_error / initial,
        "floor_relative_value_error": floor.value_error / initial,
        "initial_error": initial,
        "independent_cells": fixed_point.independent_cells,
        "true_values": td.true_values(policy, rewards, discount=config.discount),
        **theory_curve(
            config, task, td.recorded_updates(config.num_updates, config.record_every), initial
        ),
    }


def theory_curve(
    config: LearnerConfig, task: Any, updates: Any, initial: Array
) -> dict[str, Array]:
    """Return the theory's curve from update 0: NaN where it does not hold, or would be slow."""
    bins, cells = task[0].shape
    curve, holds = jnp.zeros(len(updates) + 1), jnp.array(False)
    if bins <= _THEORY_BINS and cells <= _THEORY_CELLS:
        theory = td.learn_in_theory(*task, record_at=updates, **config.learning())
        curve, holds = jnp.append(1, theory.value_error / initial), theory.holds
    return {"theory_relative_value_error": jnp.where(holds, curve, jnp.nan), "theory_holds": holds}


def task_context(
    config: LearnerConfig, arena: space.Arena, goals: Any, *, simulated: bool
) -> xr.Dataset:
    """Return the labels of `run_learner`'s outputs, and where the bins and goals are."""
    updates = td.recorded_updates(config.num_updates, config.record_every)
    return xr.Dataset(
        {"bin_centres": (("bin", "xy"), arena.centres), "goals": (("goal", "xy"), np.array(goals))},
        coords={"update": np.append(0, updates), "xy": ["x", "y"]},
        attrs={"data": "simulated" if simulated else "recorded", "figures": "learners"},
    )


def summary(dataset: xr.Dataset) -> dict[str, Any]:
    """Say whether the data are simulated and, for a single setting, where its learners ended."""
    result: dict[str, Any] = {"simulated": dataset.attrs["data"] == "simulated"}
    if not grid_axes(dataset):
        final = over_seeds(dataset, "final_relative_value_error")
        result |= {
            "relative_value_error": number(final["mean"]),
            "relative_value_error_interval": [number(final["low"]), number(final["high"])],
            "error_drop": number(final["mean"] - 1),
            **{
                name: number(dataset[name])
                for name in SHARED
                if name not in DIMS and name in dataset
            },
        }
    return result
