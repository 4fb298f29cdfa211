import numpy as np
import pytest
from scipy import ndimage, stats

from remapjax import InputError, fields, recordings, space

ARENA = space.Arena.box(bin_size=0.025)


def bumps(*centres, width=0.06):
    squares = ((ARENA.centres[:, None] - np.array(centres)) ** 2).sum(axis=-1)
    return np.exp(-squares / (2 * width**2)).sum(axis=1, keepdims=True)


def waves(angles, spacing=0.35):
    """A lattice as a sum of plane waves, which shares nothing with `grid_cells`."""
    directions = np.exp(1j * np.radians(angles) + 0.2j).view(float).reshape(-1, 2)
    phases = 4 * np.pi / (np.sqrt(3) * spacing) * ARENA.centres @ directions.T
    return np.maximum(np.cos(phases).sum(axis=1, keepdims=True), 0)


def test_correlations_are_scipy_s_over_the_shared_bins():
    rng = np.random.default_rng(0)
    before, after = rng.random((30, 6)), rng.random((4, 30, 6))
    before[:3], after[:, 5] = np.nan, np.nan
    shared = np.r_[3, 4, 6:30]
    pair = np.broadcast_arrays(before[shared], after[:, shared])
    by_cell, by_bin = (stats.pearsonr(*pair, axis=axis).statistic for axis in (1, 2))
    np.testing.assert_allclose(fields.spatial_correlation(before, after), by_cell)
    found = fields.population_vector_correlation(before, after)
    np.testing.assert_allclose(found[:, shared], by_bin)
    assert np.isnan(found).sum() == 4 * 4
    assert np.isnan(fields.spatial_correlation(np.full((30, 6), 0.1), after)).all()
    with pytest.raises(InputError, match="the same bins and cells"):
        fields.spatial_correlation(before, after[..., 1:])


def test_rate_overlap_is_the_lower_mean_over_the_higher():
    before = np.array([[1, 4, 2, 0], [3, 4, 2, 0], [99, 99, 99, 99]])
    after = np.array([[4, 1, 0, 0], [4, 1, 0, 0], [np.nan] * 4])
    np.testing.assert_equal(fields.rate_overlap(before, after), [0.5, 0.25, 0, np.nan])


def test_a_cell_that_fires_in_a_quarter_of_the_time_carries_two_bits():
    rates = np.array([[7, 3, 0], [0, 3, 0], [0, 3, 0], [np.nan] * 3])
    found = fields.spatial_information(rates, [1, 2, 1, 50])
    np.testing.assert_allclose(found, [2, 0, np.nan], atol=1e-12)


@pytest.mark.parametrize("width", [0.05, 0.1, 0.3])
@pytest.mark.parametrize("baseline", [0, 2])
def test_one_gaussian_is_one_field_though_bins_are_missing(width, baseline):
    rates = baseline + 5 * bumps((0.5, 0.5), width=width)
    rates[ARENA.numbers[20]] = np.nan
    found = fields.find_fields(rates, ARENA)
    assert found.number.tolist() == [1]
    np.testing.assert_allclose(found.centres[0, 0], [0.5, 0.5], atol=0.002)
    if width < 0.3:
        assert found.areas[0, 0] == pytest.approx(-2 * np.pi * width**2 * np.log(0.3), rel=0.1)


def test_fields_are_counted_and_followed_toward_goals():
    before = np.hstack([bumps((0.2, 0.2), (0.8, 0.8)), bumps((0.5, 0.5)), 0 * bumps((0, 0)) + 1])
    after = np.hstack(
        [bumps((0.3, 0.2), (0.8, 0.8), (0.2, 0.8)), bumps((0.5, 0.6)), bumps((0.5, 0.5))]
    )
    first, second = fields.find_fields(before, ARENA), fields.find_fields(after, ARENA)
    assert (first.number.tolist(), second.number.tolist()) == ([2, 1, 0], [3, 1, 1])
    shifts = fields.shift_toward_goals(first, second, [[(0.5, 0.2)], [(0.5, 0.9)]])
    np.testing.assert_allclose(shifts[0], [0.05, -0.1, np.nan], atol=0.002)
    assert shifts[1, 1] == pytest.approx(0.1, abs=0.002)


def test_only_a_hexagonal_map_has_a_high_grid_score():
    hexagonal, holed = waves([0, 60, 120]), waves([0, 60, 120], 0.5)
    holed[np.random.default_rng(0).random(len(holed)) < 0.15] = np.nan
    maps = np.hstack([hexagonal, holed, waves([0, 90]), bumps((0.4, 0.5)), 0 * hexagonal + 3])
    scores = fields.grid_score(maps, ARENA)
    assert (scores[:2] > 1).all()
    assert scores[2] < 0
    assert scores[3] < 0.3
    assert np.isnan(scores[4])
    np.testing.assert_allclose(
        fields.grid_score(np.stack([maps, 7 * maps]), ARENA), [scores] * 2, atol=1e-6
    )


def test_the_grid_score_matches_a_direct_computation():
    arena, reach = space.Arena.box(bin_size=1 / 14), 13
    picture = ndimage.gaussian_filter(np.random.default_rng(1).random((14, 14)), 0.8)
    lags = np.argwhere(np.ones((27, 27))) - reach
    padded, correlogram = np.pad(picture, reach, constant_values=np.nan), np.full((27, 27), np.nan)
    for x, y in lags + reach:
        both = np.isfinite(moved := padded[x : x + 14, y : y + 14])
        if both.sum() >= 20:
            correlogram[x, y] = np.corrcoef(moved[both], picture[both])[0, 1]
    radii = np.where(np.hypot(*lags.T) <= reach, np.round(np.hypot(*lags.T)), 99)
    upright = correlogram.ravel()
    inner = next(r for r in range(1, 9) if np.nanmean(upright[radii == r]) < 0.2)

    def correlation(degrees, outer):
        places = (lags @ [1, 1j] * np.exp(1j * np.radians(degrees))).view(float).reshape(-1, 2)
        turned, known = (
            ndimage.map_coordinates(x, (places + reach).round(9).T, order=1)
            for x in (np.nan_to_num(correlogram), np.isfinite(correlogram) * 1.0)
        )
        used = (radii >= inner) & (radii <= outer) & np.isfinite(upright) & (known > 1 - 1e-12)
        return np.corrcoef(upright[used], turned[used])[0, 1]

    expected = max(
        min(correlation(a, outer) for a in (60, 120))
        - max(correlation(a, outer) for a in (30, 90, 150))
        for outer in range(max(2 * inner, inner + 3), reach + 1)
    )
    assert fields.grid_score(picture.reshape(-1, 1), arena)[0] == pytest.approx(expected, abs=1e-6)


def test_the_nulls_find_tuned_cells_and_about_five_percent_of_others(laps):
    times, positions = laps
    rng, arena = np.random.default_rng(0), space.Arena.box(bin_size=0.1)
    tuned = 0.5 * np.exp(
        -((positions[:, None] - rng.uniform(0.2, 0.8, (10, 2))) ** 2).sum(-1) / 0.02
    )
    counts = rng.poisson(np.hstack([tuned, np.full((len(times), 200), 0.1)]))
    recording = recordings.Recording.from_activity(times, positions, counts)
    maps, shuffled = (
        recordings.rate_maps(recording, arena),
        recordings.shuffled_maps(recording, arena, shuffles=39),
    )
    null = fields.Null(
        *(fields.spatial_information(x, maps.occupancy) for x in (maps.rates, shuffled))
    )
    assert (null.p_value[:10] == 1 / 40).all()
    assert stats.binomtest(int((null.p_value[10:] <= 0.05).sum()), 200, 0.05).pvalue > 0.01

    stable = maps.rates[:, :10]
    assert (
        fields.identity_null(fields.spatial_correlation, stable, stable, shuffles=39).p_value
        == 1 / 40
    )
    assert (
        fields.identity_null(fields.spatial_correlation, stable, maps.rates[:, 10:20]).p_value
        > 0.05
    )
