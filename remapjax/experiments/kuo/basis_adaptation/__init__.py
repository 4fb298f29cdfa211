"""Kuo et al., Figure 2: place fields that adapt to lower the TD error move toward rewards."""
