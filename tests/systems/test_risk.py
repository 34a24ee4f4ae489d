import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import literal
from iclops.systems import baselines
from iclops.systems.covariance import Whitening
from iclops.systems.evaluation import Method, evaluate
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.prompts import Prompts, standard_rows, wishart_rows

SIZES = [(1, 5), (3, 2), (3, 3), (4, 9)]  # d = 1, n < d, n = d and n > d


def random_problem(rng, dim, noise=0.0):
    """Non-symmetric tasks, correlated covariates and a norm that is not Euclidean."""
    root, weight = (np.tril(rng.uniform(0.3, 1, (dim, dim))) for _ in range(2))
    operators = np.eye(dim) + 0.3 * rng.standard_normal((1, dim, dim))
    layer = OneLayer(*(np.eye(dim) + 0.3 * rng.standard_normal((2, dim, dim))))
    return Whitening(root, weight.T, noise), operators, layer


@pytest.mark.parametrize(("dim", "length"), SIZES)
def test_lemma_8(rng, dim, length):
    whitening, _, _ = random_problem(rng, dim)
    rows = wishart_rows(rng, 100_000, dim, length) @ whitening.root.T
    moments, sigma = rows.mT @ rows, whitening.root @ whitening.root.T
    k = np.eye(dim) + 0.5
    samples = moments @ k @ moments
    expected = (1 + 1 / length) * sigma @ k @ sigma + np.trace(sigma @ k) / length * sigma
    assert np.all(np.abs(samples.mean(0) - expected) < 4 * stats.sem(samples))


def test_moments_follow_scipys_wishart_law(rng):
    rows = wishart_rows(rng, 4000, 3, 7)
    ours, theirs = rows.mT @ rows, stats.wishart(7, np.eye(3) / 7).rvs(4000, rng)
    for statistic in (np.linalg.det, lambda m: m[:, 2, 1], lambda m: m[:, 2, 2]):
        assert stats.ks_2samp(statistic(ours), statistic(theirs)).pvalue > 1e-3


@pytest.mark.parametrize(("dim", "length"), SIZES)
@pytest.mark.parametrize("noise", [0, 0.5])
def test_fast_path_equals_the_full_attention_layer(rng, dim, length, noise):
    whitening, operators, layer = random_problem(rng, dim, noise)
    prompts = Prompts.from_rows(
        standard_rows(rng, 1, whitening, length), operators, whitening, length
    )
    inputs, outputs = prompts.samples(0, rng)
    queries = rng.standard_normal((6, dim))
    expected = [literal.one_layer(layer, inputs, outputs, query) for query in queries]
    assert inputs.shape == (length, dim)
    np.testing.assert_allclose(layer(prompts, queries[None])[0], expected, atol=1e-10)
    np.testing.assert_allclose(layer(prompts, queries[None, :1])[0], expected[:1], atol=1e-10)


@pytest.mark.parametrize(("dim", "length"), SIZES)
@pytest.mark.parametrize("noise", [0, 0.5])
def test_lemma_9_against_explicit_prompts(rng, dim, length, noise):
    whitening, operators, layer = random_problem(rng, dim, noise)
    x = rng.standard_normal((100_000, length + 1, dim)) @ whitening.root.T
    y = x @ operators[0].T
    labels = y[:, :-1] + noise * rng.standard_normal(y[:, :-1].shape)
    predicted = layer.P @ (labels.mT @ x[:, :-1] / length) @ layer.Q @ x[:, -1, :, None]
    errors = (((predicted[..., 0] - y[:, -1]) @ whitening.weight.T) ** 2).sum(-1)
    assert abs(layer.risk(operators, whitening).at(length)[0] - errors.mean()) < 4 * stats.sem(
        errors
    )


@given(st.integers(1, 6), st.integers(1, 1000), st.floats(0.1, 10), st.integers(0, 99))
def test_lemma_10(dim, length, scale, seed):
    whitening, operators, _ = random_problem(np.random.default_rng(seed), dim)
    oracle = OneLayer.oracle(whitening)
    risk = OneLayer(scale * oracle.P, oracle.Q / scale).risk(operators, whitening)
    assert risk.at(length) / risk.truth == pytest.approx((dim + 1) / length)


def test_sampled_scores_agree_with_the_exact_risk(rng):
    whitening, operators, layer = random_problem(rng, 3)
    methods = [Method("layer", layer), Method("solver", baselines.least_squares)]
    found = evaluate(methods, np.repeat(operators, 20_000, 0), whitening, (10,), seed=0)
    scores = {(score.method, score.metric): score.estimate for score in found}
    sampled = scores["layer", "sampled_mse"]
    assert abs(sampled.value - scores["layer", "relative_mse"].value) < 4 * sampled.stderr
    assert scores["solver", "relative_error"].value < 1e-12


def test_least_squares_and_ridge_equal_those_of_other_libraries(rng):
    from sklearn.linear_model import Ridge

    for length in (2, 12):
        inputs, outputs, query = (rng.standard_normal((rows, 4)) for rows in (length, length, 3))
        prompts = Prompts.from_samples(inputs, outputs)
        fitted = Ridge(0.1 * length, fit_intercept=False).fit(inputs, outputs).predict(query)
        np.testing.assert_allclose(baselines.ridge(prompts, query[None], 0.1)[0], fitted)
        least = query @ np.linalg.lstsq(inputs, outputs)[0]
        np.testing.assert_allclose(baselines.least_squares(prompts, query[None])[0], least)


def test_tuned_ridge_finds_the_bayes_penalty(rng):
    """For standard normal entries of G, the best penalty on the mean moments is σ² / n."""
    whitening, operators = Whitening(np.eye(5), np.eye(5), 1.0), rng.standard_normal((2000, 5, 5))
    prompts = Prompts.from_rows(standard_rows(rng, 2000, whitening, 6), operators, whitening, 6)
    query = np.broadcast_to(np.eye(5), operators.shape)
    tuned = baselines.tuned_ridge(rng.standard_normal((256, 5, 5)), whitening, 0)(prompts, query)
    errors = [
        np.mean((g.mT - operators) ** 2) for g in (tuned, baselines.ridge(prompts, query, 1 / 6))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.02)
