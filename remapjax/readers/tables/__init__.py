"""Tables as people save them from Excel, MATLAB, NumPy and pandas."""

from remapjax.readers.tables.long import read_long_table
from remapjax.readers.tables.table import Table, read_table

__all__ = ["Table", "read_long_table", "read_table"]
