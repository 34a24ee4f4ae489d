import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import literal
from iclops.core.scores import mean_of, ratio_of_means
from iclops.systems import solvers as baselines
from iclops.systems.covariance import Whitening
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.prompts import Prompts, wishart_rows
from iclops.systems.test_set import SystemTests, excess_risk
from scoring import of_solvers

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
    prompts, _ = Prompts.draw(rng, operators, whitening, length)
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


def test_standard_errors_are_scipys(rng):
    denominators = rng.exponential(size=400)
    numerators = denominators**2 + rng.exponential(size=400)
    assert mean_of(numerators[:5]) == pytest.approx(
        (numerators[:5].mean(), stats.sem(numerators[:5]))
    )

    def ratio(top, bottom, axis=-1):
        return top.sum(axis) / bottom.sum(axis)

    resampled = stats.bootstrap(
        (numerators, denominators), ratio, paired=True, method="basic", random_state=rng
    )
    found = ratio_of_means(numerators, denominators)
    assert found.value == pytest.approx(ratio(numerators, denominators))
    assert found.stderr == pytest.approx(resampled.standard_error, rel=0.05)


def test_exact_scores_of_half_the_oracle(rng):
    """It has a bias of a half, and a quarter of the variance of Lemma 10."""
    whitening, operators, _ = random_problem(rng, 3)
    oracle = OneLayer.oracle(whitening)
    half = {"half": OneLayer(oracle.P / 2, oracle.Q)}
    scores = {s.metric: s.estimate.value for s in of_solvers(half, operators, whitening, (40,))}
    assert scores["floor_mse"] == pytest.approx(0.25)
    assert scores["relative_mse"] == pytest.approx(0.25 + 0.1 / 4)
    assert scores["prompt_mse"] == pytest.approx(scores["sampled_mse"] - 0.25)
    excess = excess_risk(half["half"], oracle, SystemTests(operators, whitening, (), 0), 40)
    assert excess.value == pytest.approx(0.25 + 0.1 / 4 - 0.1)


def test_sampled_scores_of_half_the_solution(rng):
    whitening, _, _ = random_problem(rng, 3)

    def half(inputs, outputs, query):
        return query @ np.linalg.lstsq(inputs, outputs)[0] / 2

    method = {"half": baselines.on_samples("half", half, 0)}
    found = of_solvers(method, rng.standard_normal((5, 3, 3)), whitening, (10,))
    scores = {score.metric: score.estimate.value for score in found}
    assert scores == pytest.approx({"relative_error": 0.5, "relative_mse": 0.25})


@pytest.mark.parametrize("noise", [0, 2])
def test_sampled_scores_agree_with_the_exact_risk(rng, noise):
    whitening, operators, layer = random_problem(rng, 3, noise)
    methods = {"layer": layer, "solver": baselines.least_squares}
    found = of_solvers(methods, np.repeat(operators, 20_000, 0), whitening, (10,))
    scores = {(score.method, score.metric): score.estimate for score in found}
    sampled = scores["layer", "sampled_mse"]
    assert abs(sampled.value - scores["layer", "relative_mse"].value) < 4 * sampled.stderr
    assert sampled.stderr < 0.02 * sampled.value
    assert noise or scores["solver", "relative_error"].value < 1e-12


def test_least_squares_and_ridge_equal_those_of_other_libraries(rng):
    from sklearn.linear_model import Ridge

    for length in (2, 12):
        inputs, outputs, query = (rng.standard_normal((rows, 4)) for rows in (length, length, 3))
        prompts = Prompts.from_samples(inputs, outputs)
        fitted = Ridge(0.1 * length, fit_intercept=False).fit(inputs, outputs).predict(query)
        np.testing.assert_allclose(baselines.ridge(prompts, query[None], 0.1)[0], fitted)
        least = query @ np.linalg.lstsq(inputs, outputs)[0]
        np.testing.assert_allclose(baselines.least_squares(prompts, query[None])[0], least)


@pytest.mark.parametrize(("noise", "length"), [(1, 6), (3, 6), (6, 60)])
def test_tuned_ridge_finds_the_bayes_penalty(rng, noise, length):
    """For standard normal entries of G, the best penalty on the mean moments is σ² / n."""
    whitening, operators = Whitening(np.eye(5), np.eye(5), noise), rng.standard_normal((2000, 5, 5))
    prompts, _ = Prompts.draw(rng, operators, whitening, length)
    query = np.broadcast_to(np.eye(5), operators.shape)
    tuned = baselines.tuned_ridge(rng.standard_normal((256, 5, 5)), whitening, 0)(prompts, query)
    bayes = baselines.ridge(prompts, query, noise**2 / length)
    errors = [np.mean((g.mT - operators) ** 2) for g in (tuned, bayes)]
    assert errors[0] == pytest.approx(errors[1], rel=0.02)


def test_ridge_is_tuned_in_the_norm_of_the_errors(rng):
    """Only the first label counts. The second is far larger, and would need almost no penalty."""
    whitening = Whitening(np.eye(2), np.diag([1, 1e-3]), 1.0)
    operators = rng.standard_normal((4000, 2, 2)) * [[0.3], [30]]
    prompts = Prompts.from_samples(np.sqrt(2) * np.eye(2), np.sqrt(2) * np.eye(2))
    shrinkage = baselines.tuned_ridge(operators, whitening, 0)(prompts, np.eye(2)[None])[0, 0, 0]
    assert 1 / shrinkage - 1 == pytest.approx(1 / 0.3**2 / 2, rel=0.3)


def test_the_worst_task_is_scored_on_its_own_norm():
    # P swaps the coordinates, which only the second task notices: ‖PGP − G‖² / ‖G‖² = 8 / 10.
    swap, operators = np.eye(2)[::-1], np.array([9 * np.eye(2), np.diag([1.0, 3])])
    scores = of_solvers(
        {"a": OneLayer(swap, swap)}, operators, Whitening(np.eye(2), np.eye(2)), (10,)
    )
    found = {score.metric: score.estimate.value for score in scores}
    assert (found["worst_floor_mse"], found["worst_mse"]) == pytest.approx((0.8, 0.8 + 3 / 10))
