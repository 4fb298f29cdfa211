"""Sanders et al.: remapping as Bayesian clustering of experience."""
