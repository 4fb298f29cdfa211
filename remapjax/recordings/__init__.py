"""Spikes and tracking from real or simulated animals, kept on the host in float64."""

from remapjax.recordings.maps import RateMaps, rate_maps
from remapjax.recordings.readers import read
from remapjax.recordings.recording import Recording
from remapjax.recordings.synthetic import simulate
from remapjax.recordings.visits import Visits, read_visits

__all__ = ["RateMaps", "Recording", "Visits", "rate_maps", "read", "read_visits", "simulate"]
