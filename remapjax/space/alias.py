"""Walker's alias method: one 32-bit word picks a slot and tosses a coin within it."""

import numpy as np
from jaxtyping import Float, Int, UInt32

WORDS = 2**32


def words_per_slot(num_slots: int) -> int:
    """Return the divisor that splits a word: the quotient is the slot, the remainder the coin."""
    return -(-WORDS // num_slots)


def alias_tables(
    successors: Int[np.ndarray, "bins slots"], probabilities: Float[np.ndarray, "bins slots"]
) -> UInt32[np.ndarray, "bins slots 2"]:
    """Return two words for each slot: its coin threshold, and its two outcomes in 16 bits each.

    A coin below the threshold takes the low half. Side by side, they cost a step one cache line.
    Probabilities are dealt out as whole words, so an impossible move is never drawn.
    """
    num_bins, num_slots = probabilities.shape
    full = words_per_slot(num_slots)
    order = probabilities.argsort(axis=1, kind="stable")
    own = np.take_along_axis(successors, order, axis=1).astype(np.uint32)
    words = np.take_along_axis(probabilities, order, axis=1) * (full * num_slots)
    words = np.round(words).astype(np.int64)
    words[:, -1] += full * num_slots - words.sum(axis=1)

    # Each round tops up one slot per bin: the poorest from the richest, until the richest is
    # itself short and is topped up from its neighbour.
    alias = own.copy()
    bins = np.arange(num_bins)
    poor, rich = np.zeros(num_bins, np.intp), np.full(num_bins, num_slots - 1)
    for _ in range(num_slots - 1):
        spent = words[bins, rich] < full
        taker = np.where(spent, rich, poor)
        rich -= spent
        poor += ~spent
        alias[bins, taker] = own[bins, rich]
        words[bins, rich] -= full - words[bins, taker]
    return np.stack([words.astype(np.uint32), alias << 16 | own], axis=-1)
