"""Tables of text, or Excel sheets. A file of no other known kind is tried as one."""

from remapjax.readers.cell_tables import cells
from remapjax.readers.position_tables import tracking

NAME, ENDINGS = "tables", (".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".xlsm")

__all__ = ["ENDINGS", "NAME", "cells", "tracking"]
