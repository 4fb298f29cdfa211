"""Adapting place fields to a task (Kuo et al., Figure 2), and the searches that do it."""

from remapjax.adapt import cross_entropy, gradient
from remapjax.adapt.objectives import Task, convergence_error, expected_error, sampled_error
from remapjax.adapt.place_fields import Fields, descend_fields, evolve_fields
from remapjax.adapt.search import Search

__all__ = [
    "Fields",
    "Search",
    "Task",
    "convergence_error",
    "cross_entropy",
    "descend_fields",
    "evolve_fields",
    "expected_error",
    "gradient",
    "sampled_error",
]
