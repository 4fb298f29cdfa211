"""Tables as people save them from Excel, MATLAB, NumPy and pandas."""

from remapjax.tables.long import read_long_table
from remapjax.tables.table import Table, read_table
from remapjax.tables.writing import as_csv, as_json

__all__ = ["Table", "as_csv", "as_json", "read_long_table", "read_table"]
