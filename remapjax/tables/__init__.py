"""Tables as people save them from Excel, MATLAB, NumPy and pandas."""

from remapjax.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
