"""Receptive fields as (bins, cells) features, differentiable in their parameters."""

from remapjax.fields.grid import grid_cells
from remapjax.fields.place import even_centres, place_cells
from remapjax.fields.scaling import normalise

__all__ = ["even_centres", "grid_cells", "normalise", "place_cells"]
