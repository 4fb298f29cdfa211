import numpy as np
import pytest

from remapjax import InputError, space, td
from remapjax.space import Arena, TrackedPath, kde


@pytest.fixture
def reference(golden):
    case = golden["kde"]
    path = TrackedPath.from_samples(0.5 * np.arange(20), case["trajectory"])
    return case, Arena.box(1, 0.75, bin_size=0.25), path


def test_golden_density(reference):
    case, arena, path = reference
    matrix = space.kde_matrix(arena, path, half_width=case["bandwidth"]).toarray()
    np.testing.assert_allclose(matrix, case["P"], rtol=1e-10)
    assert np.flatnonzero(matrix.sum(axis=1) == 0).tolist() == case["empty_rows"].tolist()


def test_golden_occupancy(reference):
    case, arena, path = reference
    starts, _, weights = path.moves(0.5)
    # Ending every move at one place leaves the density of the starts.
    density = kde.joint_density(arena, starts, 0 * starts + 0.3, weights, half_width=0.26)
    np.testing.assert_allclose(density.sum(axis=1) / density.sum(), case["occupancy"], rtol=1e-10)


def test_a_bin_with_no_way_out_is_dropped(reference):
    case, arena, path = reference
    fitted = space.kde_policy(arena, path, half_width=case["bandwidth"])
    assert np.flatnonzero(~fitted.kept).tolist() == [8, 9, 10, 11]
    np.testing.assert_allclose(fitted.arena.centres, case["centres"][:8])
    assert np.isfinite(td.true_values(fitted.policy, np.ones(8))).all()


def test_a_path_that_comes_round_again_is_the_paper_s_estimate(laps):
    arena, path = Arena.box(bin_size=0.1), TrackedPath.from_samples(*laps)
    expected = space.kde_matrix(arena, path).toarray()
    np.testing.assert_allclose(space.kde_policy(arena, path).policy.to_matrix(), expected, 1e-12)


@pytest.mark.parametrize("pause", [0, 120], ids=["jump", "gap"])
def test_no_transition_spans_a_break(laps, pause):
    times, positions = laps
    moved = times >= 200
    path = TrackedPath.from_samples(times + pause * moved, positions + [[1.5, 0]] * moved[:, None])
    fitted = space.kde_policy(Arena.box(2.5, 1, bin_size=0.1), path)
    starts, ends, _ = path.moves(0.5)
    assert np.abs(ends - starts).max() < 0.2
    assert fitted.arena.centres[:, 0].max() < 1.2 or fitted.arena.centres[:, 0].min() > 1.3


def test_phases_share_their_bins(laps):
    times, positions = laps
    paths = [TrackedPath.from_samples(times, positions + shift) for shift in ([0, 0], [0.3, 0])]
    arena = Arena.fit(*(path.positions for path in paths), bin_size=0.1)
    allowed = arena.centres[:, 1] < 0.8
    first, second = space.kde_policies(arena, paths, allowed=allowed)
    assert first.policy.num_bins == second.policy.num_bins == first.kept.sum() > 40
    assert (np.abs(first.arena.centres[:, 0] - 0.65) < 0.5).all()
    assert not first.kept[~allowed].any()


def test_the_frame_rate_does_not_change_the_policy(laps):
    times, positions = laps
    arena = Arena.box(bin_size=0.1)
    uneven = (times < 150) | (np.arange(len(times)) % 3 == 0)
    fast, slow = (
        space.kde_policy(arena, TrackedPath.from_samples(times[at], positions[at])).policy
        for at in (slice(None), uneven)
    )
    np.testing.assert_allclose(fast.to_matrix(), slow.to_matrix(), atol=0.01)


def test_movement_is_compared_with_the_animal_s(laps):
    times, positions = laps
    path = TrackedPath.from_samples(times, positions)
    fitted = space.kde_policy(Arena.box(bin_size=0.06), path)
    result = space.compare_movement(fitted, path)
    centres, matrix = fitted.arena.centres, fitted.policy.to_matrix()
    squares = ((centres[:, None] - centres) ** 2).sum(axis=-1)
    chain = fitted.policy.stationary @ (np.linalg.matrix_power(matrix, 20) * squares).sum(axis=1)
    animal = ((positions[250:] - positions[:-250]) ** 2).sum(axis=1).mean()
    assert result["chain_squared_displacement_20"] == pytest.approx(chain)
    assert result["animal_squared_displacement_20"] == pytest.approx(animal)
    assert result["chain_squared_displacement_1"] < 2 * result["animal_squared_displacement_1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"half_width": 0.05}, "from 1 to 10 bins"), ({"step": 1e4}, "lasts one step")],
)
def test_bad_settings_are_refused(laps, options, message):
    with pytest.raises(InputError, match=message):
        space.kde_policy(Arena.box(bin_size=0.1), TrackedPath.from_samples(*laps), **options)


def test_a_path_that_ends_somewhere_new_does_not_trap_the_policy(laps):
    _, positions = laps
    leaving = positions[-1] + np.minimum(np.arange(600) / 100, 1)[:, None] * [0, 1.2]
    path = TrackedPath.from_samples(np.arange(8100) / 25, np.vstack([positions, leaving]))
    arena = Arena.fit(path.positions, bin_size=0.06)
    fitted = space.kde_policy(arena, path)
    assert space.compare_movement(fitted, path)["occupancy_overlap"] > 0.75
    assert 20 < kde.one_way_seconds(arena, path) < 24


def test_tracking_that_is_always_lost_one_way_is_refused():
    # Many short runs are seen going out, from anywhere, and only one coming back.
    out, starts = np.arange(600) / 200, np.random.default_rng(0).integers(0, 500, 400)
    x = np.concatenate(
        [out, out[::-1], *[np.append(out[a : a + 100], [np.nan] * 50) for a in starts]]
    )
    path = TrackedPath.from_samples(np.arange(len(x)) / 25, x)
    with pytest.raises(InputError, match="enters some places far more often"):
        space.kde_policy(Arena.track(3, bin_size=0.05), path)
