import jax
import numpy as np
import pytest
from scipy import special

from remapjax import plain_kernels
from remapjax.contexts.selection import select


def candidates(rng, banks, rows, slots):
    """Banks of many spreads and degrees of emptiness, the first with no candidate at all."""
    logs = rng.normal(size=(banks, rows, slots)) * rng.choice([0.1, 3, 20], (banks, 1, 1))
    return np.where(rng.random(logs.shape) < np.linspace(0, 1, banks)[:, None, None], logs, -np.inf)


@pytest.mark.parametrize(("rows", "slots"), [(2, 1), (3, 7), (9, 64), (4, 101)])
def test_the_native_kernel_keeps_what_the_plain_form_does(tolerance, rows, slots):
    rng = np.random.default_rng(slots)
    given = rng.integers(2**32, size=40, dtype=np.uint32), candidates(rng, 40, rows, slots)
    native = jax.jit(select)(*given)
    with plain_kernels():
        plain = jax.jit(select)(*given)
    # Rounding can move a mark across the end of a span.
    same = (native.rows == plain.rows) & (native.columns == plain.columns)
    assert same.mean() > 0.995
    close = {"rtol": tolerance, "atol": tolerance}
    np.testing.assert_allclose(native.log_shares[same], plain.log_shares[same], **close)
    np.testing.assert_allclose(native.log_totals, plain.log_totals, **close)
    np.testing.assert_allclose(native.log_totals, special.logsumexp(given[1], axis=(1, 2)), **close)


def test_each_candidate_keeps_its_weight_on_average_and_none_is_kept_twice():
    rng, draws = np.random.default_rng(0), 20_000
    logs = rng.normal(size=(3, 5))
    words = rng.integers(2**32, size=draws, dtype=np.uint32)
    kept = jax.jit(select)(words, np.broadcast_to(logs, (draws, 3, 5)))
    chosen = np.reshape(5 * kept.rows + kept.columns, (draws, 5))
    assert (np.diff(np.sort(chosen)) > 0).all()
    weights = np.zeros((draws, 15))
    np.put_along_axis(weights, chosen, np.exp(kept.log_shares).reshape(draws, 5), axis=1)
    miss = weights.mean(axis=0) - special.softmax(logs).ravel()
    assert (abs(miss) < 4 * weights.std(axis=0) / np.sqrt(draws) + 1e-6).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_spoils_its_bank_alone(bad):
    logs = np.zeros((2, 3, 5))
    logs[0, 2, 4] = bad
    kept = jax.jit(select)(np.zeros(2, np.uint32), logs)
    assert np.isfinite(kept.log_totals).tolist() == [False, True]
    assert 0 <= kept.rows.min() <= kept.rows.max() < 3
