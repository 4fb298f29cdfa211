"""Kuo et al.: TD learning on place and grid cells, and fields that adapt to it."""
