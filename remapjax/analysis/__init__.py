"""Questions put to recordings and tables."""

from remapjax.analysis.visits.summary import FoundContexts, find_contexts

__all__ = ["FoundContexts", "find_contexts"]
