"""The contexts in a table of visits: what `remapjax contexts` prints and draws."""
