import numpy as np
import pytest

from remapjax import InputError, space
from remapjax.space.clock import in_order, pace

TIMES = np.arange(6000) / 20


@pytest.mark.parametrize("lost", [0, 0.01, 0.1, 0.4])
def test_rows_lost_at_random_are_counted(lost):
    kept = np.random.default_rng(0).random(6000) >= lost
    kept[[0, -1]] = True
    assert pace(TIMES[kept]) == (pytest.approx(0.05), (~kept).sum())


@pytest.mark.parametrize(
    "stamps",
    [
        TIMES + np.resize([0.084, 0.042, 0], 6000),
        TIMES + np.random.default_rng(0).uniform(0, 0.045, 6000),
        np.ceil(TIMES * 32 + 1e-9) / 32,
    ],
    ids=["bursts", "late at random", "a coarse timer"],
)
def test_jitter_is_not_loss_and_hides_none(stamps):
    assert pace(stamps) == (pytest.approx(0.05, rel=1e-3), 0)
    found = pace(np.delete(stamps, range(3000, 3600)))
    assert found == (pytest.approx(0.05, rel=1e-3), pytest.approx(600, abs=2))


@pytest.mark.parametrize("step", [-0.06, -0.3, -100, 0.3, 100])
def test_one_time_out_of_order_loses_one_frame(step):
    stamps = TIMES.copy()
    stamps[3000] += step
    ordered = in_order(stamps)
    assert np.isnan(ordered).sum() == 1
    assert (np.diff(ordered[np.isfinite(ordered)]) > 0).all()


def test_a_clock_set_back_a_little_loses_that_much_and_a_reset_is_refused():
    assert np.isnan(in_order(TIMES - 0.22 * (TIMES >= 100))).sum() == 4
    with pytest.raises(InputError, match="backwards, but sample 4000"):
        space.TrackedPath.from_samples(TIMES % 200, np.sin(TIMES))


def test_a_pair_of_bin_sizes_is_refused():
    with pytest.raises(InputError, match="bin_size is one number"):
        space.Arena.box(1.0, bin_size=(0.05, 0.1))
