from functools import partial

import jax
import numpy as np
import pytest

from remapjax import InputError, fields, space, td

KEY = jax.random.key(0)
ARENA = space.Arena.box(bin_size=0.1)
POLICY = space.goal_seeking(ARENA, (0.3, 0.3), reach=0.5)
REWARDS = np.exp(-((ARENA.centres - 0.3) ** 2).sum(axis=1) / 0.02)


def random_features(cells):
    return np.random.default_rng(cells).random((100, cells)) / np.sqrt(cells)


def test_golden_updates(golden, tolerance):
    chain, case = golden["chain"], golden["td"]
    features, rewards = chain["features"], chain["R"]
    options = {"discount": 0.9, "learning_rate": case["eta"], "steps_per_update": case["T"]}
    weights = td.learn_from_path(case["states"], features, rewards, **options)
    np.testing.assert_allclose(weights, case["weights"], rtol=tolerance)
    errors = td.value_error(features, weights, chain["values"])
    np.testing.assert_allclose(errors, case["ve"], rtol=tolerance)

    policy = space.Policy.from_matrix(chain["P"])
    expected = td.learn_in_expectation(features, policy, rewards, num_updates=6, **options)
    np.testing.assert_allclose(expected.weights, case["expected_weights"][-1], rtol=tolerance)
    errors = ((case["expected_weights"] @ features.T - chain["values"]) ** 2).sum(axis=1)
    np.testing.assert_allclose(expected.value_error, errors, rtol=tolerance)


def test_mean_of_sampled_learners_follows_the_expected_update(golden):
    chain = golden["chain"]
    task = chain["features"], space.Policy.from_matrix(chain["P"]), chain["R"]
    for updates in 1, 100, 1000:
        options = {"learning_rate": 0.001, "num_updates": updates, "record_every": updates}
        keys = jax.random.split(jax.random.key(updates), 2000)
        sampled = jax.vmap(lambda key, o=options: td.learn(key, *task, **o))(keys)
        expected = td.learn_in_expectation(*task, **options)
        for name in "weights", "value_error":
            samples = np.asarray(getattr(sampled, name), float)
            standard_error = samples.std(axis=0) / np.sqrt(len(samples))
            assert (abs(samples.mean(axis=0) - getattr(expected, name)) < 3 * standard_error).all()


def test_thinning_and_averaging_change_only_what_is_kept():
    run = partial(td.learn, KEY, random_features(5), POLICY, REWARDS, num_updates=103)
    full, thin = run(), run(record_every=25, average_last=40)
    assert td.recorded_updates(103, 25).tolist() == [25, 50, 75, 100, 103]
    errors = np.asarray(full.value_error)
    np.testing.assert_allclose(thin.value_error, errors[[24, 49, 74, 99, 102]], rtol=1e-5)
    np.testing.assert_allclose(thin.weights, full.weights, rtol=1e-5)
    np.testing.assert_allclose(thin.final_error, errors[-40:].mean(), rtol=1e-5)
    assert full.error_drop == pytest.approx(errors[-1] / float(full.initial_error) - 1, rel=1e-5)
    assert full.error_drop < 0


def test_a_long_average_keeps_its_digits_in_float32():
    long = {"num_updates": 400_000, "average_last": 300_000}
    result = td.learn_in_expectation(random_features(5), POLICY, REWARDS, **long)
    expected = np.asarray(result.value_error, float)[-300_000:].mean()
    np.testing.assert_allclose(result.final_error, expected, rtol=1e-6)


def test_memory_does_not_grow_with_thinned_updates():
    def memory(updates):
        options = {"num_updates": updates, "record_every": updates // 10}
        run = partial(td.learn, average_last=updates // 2, **options)
        learners = jax.jit(jax.vmap(lambda key: run(key, random_features(48), POLICY, REWARDS)))
        use = learners.lower(jax.random.split(KEY, 256)).compile().memory_analysis()
        return use.temp_size_in_bytes + use.output_size_in_bytes

    assert memory(1_000_000) <= memory(100_000)


def test_divergence_is_flagged_and_normalising_prevents_it():
    in_hertz = 20 * fields.place_cells(ARENA.centres, fields.even_centres(ARENA, 25))
    run = partial(td.learn, KEY, policy=POLICY, rewards=REWARDS)
    overflowed, growing = run(in_hertz, num_updates=300), run(in_hertz, num_updates=3)
    assert overflowed.diverged
    assert growing.diverged
    assert np.isfinite(growing.value_error).all()
    assert not run(fields.normalise(in_hertz), num_updates=300).diverged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.where(np.eye(100, 3, -7), np.nan, 1)}, r"features .* nan at \[7, 0\]"),
        ({"features": np.ones((3, 100))}, r"with 100 bins, got shape \(3, 100\)"),
        ({"rewards": np.ones(99)}, r"rewards must have shape \(100,\)"),
        ({"rewards": np.full(100, np.inf)}, "rewards must be finite"),
        ({"discount": 1.0}, "continuing chain"),
        ({"discount": 1 - 1e-9}, "in float32"),
        ({"discount": 1.5}, "from 0 to 1"),
        ({"discount": np.zeros(3)}, "each of 100 bins"),
        ({"learning_rate": -0.1}, "learning_rate must be"),
        ({"learning_rate": [0.1, 0.2]}, "vmap"),
        ({"num_updates": 10**12}, "num_updates must be from 1 to"),
        ({"steps_per_update": 0}, "steps_per_update must be from 1"),
        ({"average_last": 6000}, "average_last must be from 1 to 5,000"),
    ],
)
def test_bad_input_is_refused(change, message):
    arguments = {"features": np.ones((100, 3)), "policy": POLICY, "rewards": REWARDS} | change
    with pytest.raises(InputError, match=message):
        jax.vmap(lambda key: td.learn(key, **arguments))(jax.random.split(KEY, 2))


@pytest.mark.parametrize("bad", [-1, 100])
def test_a_path_off_the_bins_is_refused_or_spoils_the_result(bad):
    def run(states):
        return td.learn_from_path(states, np.ones((100, 3)), REWARDS, steps_per_update=2)

    states = np.array([0, 1, 2, bad, 4])
    with pytest.raises(InputError, match=r"bin numbers from 0 to 99, got .* at \[3\]"):
        run(states)
    assert np.isnan(jax.jit(run)(states)).all(axis=1).tolist() == [False, True]


def test_at_any_rate_the_mean_weights_are_those_of_a_continuing_path():
    """The expected update ignores that w depends on where the animal is; this oracle does not."""
    features, matrix, shares = random_features(5), POLICY.to_matrix(), POLICY.stationary
    joint = np.zeros((100, 5))  # The mean of w x [the animal is in this bin].
    for _ in range(30):
        frozen, change = joint, 0 * joint
        for _ in range(20):
            here = shares * REWARDS - (frozen * features).sum(axis=1)
            surprise = matrix * (here[:, None] + 0.9 * frozen @ features.T)
            frozen, change = matrix.T @ frozen, matrix.T @ change + surprise.T @ features
        joint = frozen + 0.2 * change

    options = {"learning_rate": 0.2, "num_updates": 30}
    keys = jax.random.split(KEY, 20_000)
    weights = jax.vmap(lambda key: td.learn(key, features, POLICY, REWARDS, **options).weights)(
        keys
    )
    mean, standard_error = weights.mean(axis=0), weights.std(axis=0) / np.sqrt(len(keys))
    expected_update = td.learn_in_expectation(features, POLICY, REWARDS, **options).weights
    assert (abs(mean - joint.sum(axis=0)) < 3 * standard_error).all()
    assert (abs(mean - expected_update) > 5 * standard_error).any()
