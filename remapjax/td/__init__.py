"""Learning values from receptive fields by temporal differences (Kuo et al., Eqs. 1 to 3).

Every function works under `jit` and `vmap`, in float32 or, under `jax.enable_x64`, float64.
"""

from remapjax.td.exact import Solution, fixed_point, least_squares
from remapjax.td.learner import (
    Learning,
    learn,
    learn_from_path,
    learn_in_expectation,
    recorded_updates,
)
from remapjax.td.theory import Theory, learn_in_theory
from remapjax.td.values import true_values, value_error

__all__ = [
    "Learning",
    "Solution",
    "Theory",
    "fixed_point",
    "learn",
    "learn_from_path",
    "learn_in_expectation",
    "learn_in_theory",
    "least_squares",
    "recorded_updates",
    "true_values",
    "value_error",
]
