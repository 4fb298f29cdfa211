"""Tables as people save them from Excel, MATLAB, NumPy and pandas."""

from remapjax.tables.long import read_long_table
from remapjax.tables.table import Table, read_table
from remapjax.tables.writing import as_csv

__all__ = ["Table", "as_csv", "read_long_table", "read_table"]
