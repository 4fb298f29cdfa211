import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from remapjax import InputError, space
from remapjax.space import Arena, Policy
from remapjax.space.alias import words_per_slot
from remapjax.space.walk import random_words


def random_chain(seed, bins, density=0.4, skew=3):
    rng = np.random.default_rng(seed)
    weights = rng.random((bins, bins)) ** skew * (rng.random((bins, bins)) < density)
    weights += 0.01 * np.roll(np.eye(bins), 1, axis=1)
    return weights / weights.sum(axis=1, keepdims=True)


def test_golden_chain(golden):
    chain = golden["chain"]
    for matrix in chain["P"], sparse.coo_array(chain["P"]), chain["P"].tolist():
        policy = Policy.from_matrix(matrix)
        np.testing.assert_allclose(policy.to_matrix(), chain["P"], rtol=1e-14)
        np.testing.assert_allclose(policy.stationary, chain["stationary"], rtol=1e-12)


@given(st.integers(0, 10**6), st.integers(1, 40), st.floats(0, 1), st.integers(1, 12))
def test_alias_tables_hold_the_matrix(seed, bins, density, skew):
    matrix = random_chain(seed, bins, density, skew)
    policy = Policy.from_matrix(matrix)
    threshold, both = np.moveaxis(policy.aliases.astype(np.int64), -1, 0)
    slots = threshold.shape[1]
    full = words_per_slot(slots)
    words = np.zeros((bins, bins))
    np.add.at(words, (np.arange(bins)[:, None], both & 0xFFFF), threshold)
    np.add.at(words, (np.arange(bins)[:, None], both >> 16), full - threshold)
    np.testing.assert_allclose(words / (full * slots), matrix, atol=1e-8, rtol=0)
    assert not words[matrix == 0].any()
    np.testing.assert_allclose(policy.stationary @ matrix, policy.stationary, rtol=1e-9)


@pytest.mark.parametrize(("bins", "density"), [(6, 0.5), (120, 0.95)])
def test_sampled_transitions_pass_a_chi_square_test(bins, density):
    matrix = random_chain(0, bins, density, skew=1)
    path = np.asarray(space.sample_path(jax.random.key(0), Policy.from_matrix(matrix), 3_000_000))
    counts = np.bincount(path[:-1] * bins + path[1:], minlength=bins**2).reshape(bins, bins)

    def p_value(matrix):
        expected = counts.sum(axis=1, keepdims=True) * matrix
        used = expected > 5
        statistic = ((counts - expected)[used] ** 2 / expected[used]).sum()
        return stats.chi2.sf(statistic, used.sum() - bins)

    assert not counts[matrix == 0].any()
    assert 0.001 < p_value(matrix) < 0.999
    assert p_value(0.95 * matrix + 0.05 * random_chain(1, bins, density)) < 1e-6


def test_paths_start_from_the_stationary_distribution(golden):
    policy = Policy.from_matrix(golden["chain"]["P"])
    keys = jax.random.split(jax.random.key(1), 100_000)
    starts = jax.vmap(lambda key: space.sample_path(key, policy, 1)[0])(keys)
    assert stats.chisquare(np.bincount(starts), 100_000 * policy.stationary).pvalue > 0.001


def test_a_key_gives_one_path_in_both_precisions():
    policy = Policy.from_matrix(random_chain(2, 30))
    single = np.asarray(space.sample_path(jax.random.key(3), policy, 500))
    with jax.enable_x64(True):
        np.testing.assert_array_equal(space.sample_path(jax.random.key(3), policy, 500), single)


def test_random_words_are_those_of_jax():
    key = jax.random.key(1234567)
    words = random_words(jax.random.key_data(key), jnp.arange(40, 100, dtype=jnp.uint32))
    np.testing.assert_array_equal(words, jax.random.bits(key, (100,), jnp.uint32)[40:])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.4], [0.5, 0.5]], "row 0 sums to 0.9"),
        ([[0.5, 0.5], [0, 0]], "row 1 sums to 0"),
        ([[0.9, 0.5], [0.1, 0.5]], "transpose"),
        ([[0, 1], [1.5, -0.5]], r"-0.5 at \[1, 1\]"),
        ([[np.nan, 1], [1, 0]], "finite"),
        ([[0.5, 0.5]], "square"),
        ([[1], [0.5, 0.5]], "rectangular"),
        (np.eye(3), "3 disconnected groups"),
        ([[0.5, 0.5], [0, 1]], "reducible"),
    ],
)
def test_bad_matrices_are_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        Policy.from_matrix(matrix)


def test_random_walk_bumps_into_walls():
    policy = space.random_walk(Arena.from_mask([[1, 0], [1, 1]], bin_size=1))
    np.testing.assert_array_equal(4 * policy.to_matrix(), [[3, 1, 0], [1, 2, 1], [0, 1, 3]])


def test_goal_seeking_measures_distance_round_walls():
    u_shape = Arena.from_mask([[1, 1, 1], [0, 0, 1], [1, 1, 1]], bin_size=0.1)
    shares = np.exp(-0.1 * np.arange(7)[[0, 1, 2, 3, 6, 5, 4]] / 0.15)
    policy = space.goal_seeking(u_shape, (0.05, 0.05), reach=0.15)
    np.testing.assert_allclose(policy.stationary, shares / shares.sum(), rtol=1e-12)


def test_tiny_stationary_probabilities_stay_accurate():
    policy = space.goal_seeking(Arena.track(2, bin_size=0.02), (1.99, 0), reach=0.02)
    shares = np.exp(-np.arange(100.0)[::-1])
    np.testing.assert_allclose(policy.stationary, shares / shares.sum(), rtol=1e-9)


def test_goals_that_the_animal_never_travels_between_are_refused():
    with pytest.raises(InputError, match="all but reducible"):
        space.goal_seeking(Arena.track(2, bin_size=0.02), [(0, 0), (2, 0)], reach=0.02)
