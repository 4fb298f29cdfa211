import jax
import numpy as np
import pytest

from remapjax import InputError, space
from remapjax.space import Arena, TrackedPath


def test_each_kind_of_bad_sample_is_counted(laps):
    times, positions = (array.copy() for array in laps)
    positions[100] = np.nan
    times[200] = np.nan
    times[301] = times[300]
    positions[400:403] += 3
    positions[-2:] = 9
    path = TrackedPath.from_samples(times, positions)
    assert path.dropped == {"no_time": 1, "no_position": 1, "repeated_time": 1, "tracking_jump": 5}
    assert path.joined.all()
    assert path.positions.max() < 1


def test_speed_is_measured_within_a_stretch():
    times = np.r_[0:10:0.04, 20:30:0.04]
    path = TrackedPath.from_samples(times, np.where(times < 15, 0.3 * times, 1))
    np.testing.assert_allclose(path.speeds(), np.where(times < 15, 0.3, 0), atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, x: (t[::-1], x), "backwards"),
        (lambda t, x: (t * 1000, x), "give times in seconds"),
        (lambda t, x: (t, x.T), r"must be \(7500, 2\)"),
        (lambda t, x: (t, x * np.nan), "fewer than two"),
        (lambda t, x: ((t + 1.7e9).astype(np.float32), x), "resolves only 128 s"),
    ],
)
def test_bad_paths_are_refused(laps, change, message):
    with pytest.raises(InputError, match=message):
        TrackedPath.from_samples(*change(*laps))


def test_foraging_covers_the_floor_evenly_and_respects_walls():
    mask = np.ones((10, 10), bool)
    mask[5, :7] = False
    arena = Arena.from_mask(mask, bin_size=0.1, origin=(-3, 2))
    keys = jax.random.split(jax.random.key(0), 64)
    paths = np.asarray(jax.jit(jax.vmap(lambda key: space.forage(key, arena, duration=600)))(keys))
    bins = arena.locate(paths)
    assert (bins >= 0).all()
    np.testing.assert_allclose(np.bincount(bins.ravel()) / bins.size, 1 / 93, rtol=0.25)
    speeds = 25 * np.linalg.norm(np.diff(paths, axis=1), axis=-1)
    assert speeds.mean() == pytest.approx(0.14, rel=0.03)


def test_a_fast_animal_does_not_tunnel_through_a_wall():
    arena = Arena.from_mask([[1], [1], [0], [1], [1]], bin_size=0.01)
    x = np.asarray(space.forage(jax.random.key(0), arena, duration=60, speed=2.0))[:, 0]
    assert np.ptp(x) < 0.02


def test_flicker_and_codes_for_lost_frames_cost_little_else(laps):
    times, positions = laps[0], laps[1].copy()
    bad = np.random.default_rng(0).random(len(times)) < 0.05
    positions[bad] = 2
    positions[1000:1200], bad[1000:1200] = -1, True
    path = TrackedPath.from_samples(times, positions)
    assert bad.sum() <= path.dropped["tracking_jump"] < 1.1 * bad.sum()
    assert (np.abs(path.positions - 0.5) < 0.5).all()
