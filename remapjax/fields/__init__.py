"""Receptive fields as (bins, cells) features, and measures of how they remap.

The fields are JAX functions, differentiable in their parameters. The measures run on the host.
"""

from remapjax.fields.detection import DetectedFields, find_fields, shift_toward_goals
from remapjax.fields.grid import grid_cells
from remapjax.fields.gridness import grid_score
from remapjax.fields.measures import (
    Null,
    identity_null,
    population_vector_correlation,
    rate_overlap,
    spatial_correlation,
    spatial_information,
)
from remapjax.fields.place import even_centres, place_cells
from remapjax.fields.scaling import normalise

__all__ = [
    "DetectedFields",
    "Null",
    "even_centres",
    "find_fields",
    "grid_cells",
    "grid_score",
    "identity_null",
    "normalise",
    "place_cells",
    "population_vector_correlation",
    "rate_overlap",
    "shift_toward_goals",
    "spatial_correlation",
    "spatial_information",
]
