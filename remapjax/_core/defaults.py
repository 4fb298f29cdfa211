"""Defaults that the command line's help shows, which it must find without importing JAX."""

MAX_GAP = 0.5  # Seconds between good frames past which tracking counts as lost.
MAX_SPEED = 5.0  # Metres a second past which a move counts as a tracking jump.
