"""Questions put to recordings and tables."""

from remapjax.analysis.maps.finding import FoundMaps, find_maps
from remapjax.analysis.visits.summary import FoundContexts, find_contexts

__all__ = ["FoundContexts", "FoundMaps", "find_contexts", "find_maps"]
