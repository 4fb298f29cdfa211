import itertools
import json
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from remapjax import InputError, contexts
from remapjax.contexts import Mixed, NormalGamma, VonMises

CASES = json.loads((Path(__file__).parents[1] / "golden/contexts.json").read_text())["cases"]
KEY = jax.random.key(0)


def model(case):
    return {"prior": NormalGamma(**case["prior"]), "concentration": case["alpha"]}


@pytest.fixture(params=[(True, 1e-10), (False, 5e-5)], ids=["float64", "float32"])
def close(request):
    with jax.enable_x64(request.param[0]):
        yield lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=request.param[1])


def assert_golden(close, posterior, case):
    close(posterior.log_evidence, case["log_evidence_prefix"])
    close(posterior.num_contexts[-1, : len(case["data"])], case["p_num_clusters"])
    close(posterior.coassignment(), case["coassignment"])
    assert posterior.best_partition().tolist() == case["partitions"]["map"]["labels"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_golden_scores(close, case):
    for named in case["partitions"].values():
        close(contexts.log_joint(case["data"], named["labels"], **model(case)), named["log_joint"])
        close(contexts.log_prior(named["labels"], concentration=case["alpha"]), named["log_prior"])


@pytest.mark.parametrize("case", [CASES[3], CASES[5]], ids=lambda case: case["name"])
def test_golden_enumeration(close, case):
    assert_golden(close, contexts.enumerate_partitions(case["data"], **model(case)), case)


def padded_filter(key, case, slots):
    """Unobserved visits and cues change nothing, and give every case one shape to compile."""
    data = np.array(case["data"])
    length, dimensions = data.shape
    data = np.pad(data, ((0, 9 - length), (0, 2 - dimensions)), constant_values=np.nan)
    prior = NormalGamma(**{name: np.resize(x, 2) for name, x in case["prior"].items()})
    options = {"particles_per_count": slots, "max_contexts": 9}
    return contexts.particle_filter(key, data, prior=prior, concentration=case["alpha"], **options)


@pytest.mark.slow
def test_the_filter_is_exact_when_nothing_is_discarded(close):
    for case in CASES:
        posterior, n = padded_filter(KEY, case, 7770), len(case["data"])
        close(posterior.log_evidence[:n], case["log_evidence_prefix"])
        close(posterior.num_contexts[n - 1, :n], case["p_num_clusters"])
        close(posterior.coassignment()[:n, :n], case["coassignment"])
        if n == 9:
            assert_golden(close, posterior, case)


@pytest.mark.slow
def test_128_particles_a_count_meet_the_tolerances():
    for case, seed in itertools.product(CASES, range(5)):
        posterior, n = padded_filter(jax.random.key(seed), case, 128), len(case["data"])
        assert abs(posterior.log_evidence[n - 1] - case["log_evidence"]) < 0.015
        assert (
            np.abs(posterior.num_contexts[n - 1, :n] - np.array(case["p_num_clusters"])).sum() / 2
            < 0.008
        )
        assert (
            np.abs(posterior.coassignment()[:n, :n] - np.array(case["coassignment"])).max() < 0.08
        )


def test_the_evidence_is_unbiased():
    case = CASES[2]

    def ratio(key):
        posterior = contexts.particle_filter(
            key, case["data"], particles_per_count=5, max_contexts=9, **model(case)
        )
        return posterior.log_evidence[-1] - case["log_evidence"]

    ratios = np.exp(jax.jit(jax.vmap(ratio))(jax.random.split(KEY, 6000)))
    assert ratios.std() > 0.02
    assert abs(ratios.mean() - 1) < min(0.006, 3 * stats.sem(ratios))


@given(st.integers(0, 10**6), st.floats(-100, 100), st.floats(0.01, 30), st.floats(0.01, 30))
def test_one_context_is_a_multivariate_t(seed, mean, kappa, shape):
    values = np.random.default_rng(seed).normal(mean, 0.5, 12)
    values[seed % 12] = np.nan
    oracle = stats.multivariate_t(
        np.full(11, mean), (np.eye(11) + 1 / kappa) * 0.3 / shape, df=2 * shape
    )
    with jax.enable_x64(True):
        together = np.zeros(12, int)
        actual = contexts.log_joint(values, together, prior=NormalGamma(mean, kappa, shape, 0.3))
        actual = float(actual - contexts.log_prior(together))
    assert actual == pytest.approx(oracle.logpdf(values[~np.isnan(values)]), abs=1e-8)


@pytest.mark.parametrize("sharpness", [0.01, 5, 400])
def test_von_mises_evidence_matches_quadrature(tolerance, sharpness):
    angles = np.random.default_rng(0).vonmises(3, sharpness, 40) + 2 * np.pi * (np.arange(40) % 3)
    points, means = np.geomspace(1e-3, 500, 30), np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    weights = stats.gamma(0.5, scale=1 / 0.02).pdf(points) * points
    logs = stats.vonmises.logpdf(angles[:, None, None], points[:, None], means).sum(axis=0)
    expected = special.logsumexp(logs, b=weights[:, None] / weights.sum() / 4000)
    together = np.zeros(40, int)
    actual = contexts.log_joint(angles, together, prior=VonMises(0.5, 0.02)) - contexts.log_prior(
        together
    )
    np.testing.assert_allclose(actual, expected, rtol=tolerance)


def test_mixed_cues_multiply_and_labels_may_be_text_or_traced():
    data, labels = (
        np.random.default_rng(0).normal(size=(8, 3)),
        np.array([7, -1, 7, 3, 3, 7, -1, 7]),
    )
    mixed = Mixed(NormalGamma(mean=[1, 2]), VonMises(), (1,))
    parts = contexts.log_joint(data[:, ::2], labels, prior=mixed.linear)
    parts += contexts.log_joint(data[:, 1], labels.astype(str), prior=VonMises())
    whole = jax.jit(lambda labels: contexts.log_joint(data, labels, prior=mixed))(labels)
    np.testing.assert_allclose(whole, parts - contexts.log_prior(labels), rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": np.zeros((0, 1))}, "not empty"),
        ({"observations": [0, np.inf]}, r"finite, or NaN .* at \[1\]"),
        ({"prior": NormalGamma(kappa=0)}, "kappa must be finite and > 0"),
        ({"prior": NormalGamma(rate=[1, 1])}, "each of 1 dimensions"),
        ({"prior": VonMises(shape=-1)}, "shape must be"),
        ({"prior": Mixed(NormalGamma(), VonMises(), (1,))}, "angles must"),
        ({"prior": NormalGamma}, "such as NormalGamma"),
        ({"concentration": 0}, "concentration must be finite and > 0"),
        ({"concentration": 1, "log_concentration": 0}, "not both"),
        ({"max_contexts": 0}, "max_contexts must be"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        contexts.particle_filter(KEY, **{"observations": [0.0, 1.0]} | change)
