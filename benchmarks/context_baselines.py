"""Context inference without JAX, in Numba, for one cue and the default prior.

Each method takes (seeds, time) observations and returns the (seeds, time) log evidence and
probability of more than one context.
"""

import math

import numba
import numpy as np

KAPPA, SHAPE, RATE, CONCENTRATION = 0.001, 0.01, 0.01, 1e-3
COUNT, CENTRE, SCATTER, LOG_PEAK = range(4)
compiled = numba.njit(fastmath={"nsz", "arcp", "contract", "afn", "reassoc"}, error_model="numpy")


@compiled
def tabulate(length: int) -> np.ndarray:
    """Return, by count, the log of size x the predictive's peak at a rate of 1."""
    table = np.empty(length + 1, np.float32)
    for count in range(length + 1):
        kappa, shape = KAPPA + count, SHAPE + count / 2
        table[count] = math.lgamma(shape + 0.5) - math.lgamma(shape) + math.log(max(count, 1))
        table[count] += math.log(kappa / (2 * math.pi * (kappa + 1))) / 2
    return table


@numba.njit(inline="always")
def seat(state: np.ndarray, particle: int, context: int, value: float) -> float:
    """Return the log of size x predictive for one context."""
    count, miss = state[particle, context, COUNT], value - state[particle, context, CENTRE]
    kappa = np.float32(KAPPA) + count
    growth = (
        miss * miss * kappa / ((kappa + kappa + np.float32(2)) * state[particle, context, SCATTER])
    )
    power = np.float32(SHAPE + 0.5) + count * np.float32(0.5)
    return state[particle, context, LOG_PEAK] - power * np.log(np.float32(1) + growth)


@numba.njit(inline="always")
def learn(state: np.ndarray, particle: int, context: int, value: float, table: np.ndarray) -> None:
    """Add an observation to one context."""
    count, miss = state[particle, context, COUNT], value - state[particle, context, CENTRE]
    step = miss / (np.float32(KAPPA + 1) + count)
    rate = state[particle, context, SCATTER] + miss * (miss - step) * np.float32(0.5)
    state[particle, context, COUNT] = count + 1
    state[particle, context, CENTRE] += step
    state[particle, context, SCATTER] = rate
    state[particle, context, LOG_PEAK] = table[int(count) + 1] - np.log(rate) * np.float32(0.5)


@compiled
def empty(particles: int, contexts: int, table: np.ndarray) -> np.ndarray:
    """Return the statistics of contexts that have seen nothing."""
    state = np.zeros((particles, contexts, 4), np.float32)
    state[:, :, SCATTER], state[:, :, LOG_PEAK] = RATE, table[0] - math.log(RATE) / 2
    return state


@compiled
def banked(observations: np.ndarray, slots: int, banks: int) -> np.ndarray:
    """Run remapjax's filter: a bank for each count, with optimal selection."""
    seeds, length = observations.shape
    results, table = np.zeros((2, seeds, length)), tabulate(length)
    state, following = empty(banks * slots, banks, table), empty(banks * slots, banks, table)
    fresh, most = empty(1, 1, table), slots * (banks + 1)
    logs, weights = np.empty(most, np.float32), np.empty(most, np.float32)
    parents, contexts = np.empty(most, np.uint32), np.empty(most, np.uint32)
    shares, new_shares = np.empty(banks * slots, np.float32), np.empty(banks * slots, np.float32)
    for seed in range(seeds):
        alive, masses, scale = np.zeros(banks, np.int64), np.zeros(banks), 0.0
        for time in range(length):
            value = observations[seed, time]
            opening = seat(fresh, 0, 0, value)
            for bank in range(min(time, banks - 1), -1, -1):
                size, first = 0, bank * slots
                base = masses[bank] if alive[bank] else masses[max(bank - 1, 0)]
                for parent in range(first, first + alive[bank]):
                    for context in range(bank + 1):
                        logs[size] = shares[parent] + seat(state, parent, context, value)
                        parents[size], contexts[size], size = parent, context, size + 1
                if time == 0:
                    logs[0], parents[0], contexts[0], size = opening, banks * slots, 0, 1
                elif bank:
                    offset = np.float32(masses[bank - 1] - base) + opening
                    for parent in range(first - slots, first - slots + alive[bank - 1]):
                        logs[size] = shares[parent] + offset
                        parents[size], contexts[size], size = parent, bank, size + 1

                top = logs[:size].max()
                for index in range(size):
                    weights[index] = np.exp(logs[index] - top)
                total, threshold, heavy = weights[:size].sum(), np.float32(0), -1
                if size > slots:
                    threshold = total / np.float32(slots)
                    while True:
                        count, light = 0, np.float32(0)
                        for index in range(size):
                            count += weights[index] > threshold
                            light += np.float32(0) if weights[index] > threshold else weights[index]
                        if count <= heavy or count >= slots:
                            break
                        heavy, threshold = count, light / np.float32(slots - count)

                child, mark = first, threshold * np.float32(np.random.random())  # noqa: NPY002
                log_threshold, log_total = np.log(threshold), np.log(total)
                for index in range(size):
                    share = logs[index] - top
                    if weights[index] <= threshold:
                        mark -= weights[index]
                        if mark >= 0:
                            continue
                        mark, share = mark + threshold, log_threshold
                    if child == first + slots:
                        break
                    parent = parents[index]
                    inherited = bank + 1 if first <= parent < first + slots else bank
                    for field in range(4):
                        following[child, bank, field] = fresh[0, 0, field]
                    for context in range(inherited):
                        for field in range(4):
                            following[child, context, field] = state[parent, context, field]
                    learn(following, child, contexts[index], value, table)
                    new_shares[child], child = share - log_total, child + 1
                alive[bank], masses[bank] = child - first, base + top + log_total
            state, following, shares, new_shares = following, state, new_shares, shares

            scale -= math.log(time + CONCENTRATION)
            used = min(time + 1, banks)
            weighted = masses[:used] + np.arange(1, used + 1) * math.log(CONCENTRATION)
            chances = np.exp(weighted - weighted.max())
            results[0, seed, time] = scale + weighted.max() + math.log(chances.sum())
            results[1, seed, time] = 1 - chances[0] / chances.sum()
    return results


@compiled
def ordinary(observations: np.ndarray, particles: int, cap: int) -> np.ndarray:
    """Run one pool of particles with systematic resampling; with 0 particles, local MAP."""
    seeds, length = observations.shape
    results, table, pool = np.zeros((2, seeds, length)), tabulate(length), max(particles, 1)
    # By context first. By particle, the even stride would fall on the same choice in each one.
    weights, following = np.empty((cap, pool), np.float64), empty(pool, cap, table)
    for seed in range(seeds):
        state, used, evidence = empty(pool, cap, table), np.zeros(pool, np.int64), 0.0
        for time in range(length):
            value = observations[seed, time]
            weights[:] = 0
            for particle in range(pool):
                for context in range(min(used[particle] + 1, cap)):
                    weight = np.exp(seat(state, particle, context, value))
                    weights[context, particle] = weight * (
                        CONCENTRATION if context == used[particle] else 1
                    )
            if not particles:
                weights *= weights == weights.max()
            ends = np.cumsum(weights)
            evidence += math.log(ends[-1] / pool / (time + CONCENTRATION))
            start, index, before = np.random.random(), 0, used.copy()  # noqa: NPY002
            for child in range(pool):
                while ends[index] < (child + start) / pool * ends[-1]:
                    index += 1
                context, parent = divmod(index, pool)
                for other in range(cap):
                    for field in range(4):
                        following[child, other, field] = state[parent, other, field]
                learn(following, child, context, value, table)
                used[child] = max(before[parent], context + 1)
            state, following = following, state
            results[0, seed, time], results[1, seed, time] = evidence, (used > 1).mean()
    return results
