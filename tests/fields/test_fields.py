import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy import stats

from remapjax import InputError, fields
from remapjax.space import Arena

POSITIONS = np.random.default_rng(0).uniform(-1, 1, (200, 2))
CENTRES = np.array([[0.1, 0.2], [-0.4, 1.3]])


def test_place_cells_are_gaussians(tolerance):
    widths = [0.3, 0.5]
    expected = [
        2 * np.pi * width**2 * stats.multivariate_normal(centre, width**2).pdf(POSITIONS)
        for centre, width in zip(CENTRES, widths, strict=True)
    ]
    actual = fields.place_cells(POSITIONS, CENTRES, width=widths)
    np.testing.assert_allclose(actual.T, expected, rtol=tolerance)


@pytest.mark.parametrize("relative_width", [1 / 6, 1 / 3])
def test_grid_cells_are_fields_on_a_hexagonal_lattice(relative_width):
    spacings, angles = np.array([0.4, 0.7]), np.array([0.2, -2.0])
    actual = fields.grid_cells(
        POSITIONS, CENTRES, spacing=spacings, orientation=angles, relative_width=relative_width
    )
    i, j = np.mgrid[-15:16, -15:16].reshape(2, -1)
    for cell, (spacing, angle) in enumerate(zip(spacings, angles, strict=True)):
        lattice = spacing * np.exp(1j * angle) * (i + j * np.exp(1j * np.pi / 3))
        distances = np.abs(((POSITIONS - CENTRES[cell]) @ [1, 1j])[:, None] - lattice)
        expected = np.exp(-0.5 * (distances / (relative_width * spacing)) ** 2).sum(axis=1)
        np.testing.assert_allclose(actual[:, cell], expected, atol=2e-5)


def test_gradients_match_finite_differences(float64):
    def firing(centres, width, spacing, angle):
        grids = fields.grid_cells(POSITIONS, centres, spacing=spacing, orientation=angle)
        places = fields.place_cells(POSITIONS, centres, width=width)
        return fields.normalise(jnp.hstack([grids, places]))

    check_grads(jax.jit(firing), (jnp.array(CENTRES), 0.3, 0.5, 0.1), 1, ["rev"], eps=1e-7)


def test_normalising_removes_every_gain_and_keeps_silent_cells_silent():
    rates = np.random.default_rng(1).gamma(1, 5, (50, 4)) * [[1, 1, 1, 0]]
    features = np.asarray(fields.normalise(rates))
    np.testing.assert_allclose(fields.normalise(rates * [[1.25, 7, 0.01, 1]]), features, rtol=1e-5)
    assert (features**2).sum(axis=1).mean() == pytest.approx(1, rel=1e-5)
    np.testing.assert_allclose(features.max(axis=0) / features.max(), [1, 1, 1, 0], rtol=1e-6)


def test_even_centres_make_a_lattice_in_a_box():
    lattice = np.mgrid[0.1:1:0.2, 0.1:1:0.2].reshape(2, -1).T
    np.testing.assert_allclose(fields.even_centres(Arena.box(bin_size=0.05), 25), lattice)


@pytest.mark.parametrize("cells", [1, 2, 7, 30, 100])
@pytest.mark.parametrize("arena", [Arena.disc(1, bin_size=0.05), Arena.track(2, bin_size=0.02)])
def test_even_centres_take_any_count(arena, cells):
    centres = fields.even_centres(arena, cells)
    assert len(np.unique(centres, axis=0)) == cells
    assert (arena.locate(centres) >= 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fields.place_cells(POSITIONS, CENTRES, width=-1), "width must be"),
        (lambda: fields.place_cells(POSITIONS, CENTRES, width=[1, 1, 1]), "each of 2 cells"),
        (lambda: fields.place_cells(POSITIONS.T, CENTRES), "x, y pairs"),
        (lambda: fields.grid_cells(POSITIONS, CENTRES, relative_width=0.5), "1/3"),
        (lambda: fields.normalise([[1, np.nan]]), "unvisited"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
