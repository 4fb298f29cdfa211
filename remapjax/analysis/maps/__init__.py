"""How many maps some trials use, and when they switch: what `remapjax maps` prints and draws."""
