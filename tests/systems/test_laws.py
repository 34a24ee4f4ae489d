"""Prompts that are not Gaussian, against closed forms that differ from the Gaussian ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import iclops
from iclops.systems.baselines.pool import posterior_mean
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.fitting import fit_one_layer
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.prompts import Prompts, draw_moments, draw_samples
from iclops.systems.solvers import ridge
from scoring import of_solvers


class Signs(iclops.Covariates):
    family: str = "signs"

    def sample(self, rng, count, dim):
        return 3 * rng.choice([-1, 1], (count, dim))


# Each law has its dimension d, and E‖x‖⁴ / d − 1 once whitened. For a Gaussian that is d + 1.
LAWS = {
    "gaussian": (Covariates.resolve({}), 4, 5),
    "signs": (Signs(), 4, 3),
    "student": (Covariates.resolve({"dof": 12}), 4, 6 * 10 / 8 - 1),
    "mean": (Covariates.resolve({"mean": 2}), 1, (16 + 24 + 3) / 25 - 1),
}
every_law = pytest.mark.parametrize(("covariates", "dim", "spread"), LAWS.values(), ids=LAWS)


def problem(rng, covariates, count, **tasks):
    family = Systems.resolve(tasks)
    return family.sample(rng, count), Whitening.of(family, covariates)


def scores_of(layer, operators, law, length):
    return {s.metric: s.estimate for s in of_solvers({"a": layer}, operators, law, (length,))}


@every_law
def test_the_oracles_risk_follows_the_fourth_moment(rng, covariates, dim, spread):
    operators, law = problem(rng, covariates, 40_000, family="regression", dim=dim)
    found = scores_of(OneLayer.oracle(law), operators, law, 10)
    assert found["relative_mse"].value == pytest.approx(spread / 10, rel=0.05)
    assert ("worst_mse" in found) == (covariates is LAWS["gaussian"][0])
    assert ("floor_mse" in found) == (covariates.family != "signs")


@every_law
@pytest.mark.parametrize("outputs", [1, 6])
def test_a_fitted_layer_shrinks_by_the_fourth_moment(rng, covariates, dim, spread, outputs):
    operators, law = problem(rng, covariates, 60_000, family="regression", dim=dim, outputs=outputs)
    p, q = fit_one_layer(operators, law, SystemTraining(prompt_length=4), 0).weights.values()
    gain = np.trace(p) / outputs * np.trace(law.root.T @ q @ law.root) / dim
    assert gain == pytest.approx(1 / (1 + spread / 4), rel=0.04)


def test_students_law_is_scipys(rng):
    family = Systems.resolve({"family": "regression", "dim": 2})
    ours = Covariates.resolve({"dof": 3, "rho": 0.5, "mean": 1}).sampler(family)(rng, 5000)
    theirs = stats.multivariate_t([1, 1], np.array([[1, 0.5], [0.5, 1]]) / 3, 3).rvs(5000, rng)
    for statistic in (np.sum, np.prod, np.max):
        assert stats.ks_2samp(statistic(ours, axis=1), statistic(theirs, axis=1)).pvalue > 1e-3


@given(st.integers(1, 4), st.integers(1, 12), st.sampled_from(["student", "trajectory"]))
def test_few_rows_have_the_moments_of_the_samples(dim, length, family):
    covariates = Covariates.resolve({"family": family, "label_noise": 0.5})
    tasks = problem(np.random.default_rng(0), covariates, 3, family="dynamics", dim=dim)
    few, every = (
        draw(np.random.default_rng(1), *tasks, length, 2) for draw in (draw_moments, draw_samples)
    )
    np.testing.assert_allclose(few.rows.mT @ few.rows, every.rows.mT @ every.rows, atol=1e-10)
    np.testing.assert_equal(few.queries, every.queries)


def test_a_trajectory_follows_its_system_and_asks_for_its_last_state(rng):
    system = np.array([[0.5, 0.7], [0, -0.3]])
    law = Whitening(np.eye(2), np.eye(2), 2.0, is_trajectory=True)
    prompts, query = Prompts.draw(rng, np.tile(system, (20_000, 1, 1)), law, 2, 4)
    inputs, outputs = prompts.samples(0, rng)
    np.testing.assert_allclose([*inputs[1:], *query[0]], outputs)
    powers = [np.linalg.matrix_power(system, k) for k in range(3)]
    np.testing.assert_allclose(np.cov(query[:, 0].T), 4 * sum(p @ p.T for p in powers), atol=0.2)


def test_one_layer_has_the_floor_of_the_stationary_law_on_trajectories(rng):
    """As T → ∞ it answers c·w·s·x, where s = 1 / (1 − w²) is the variance of the state x."""
    a, b, c = (integrate.quad(lambda w, k=k: w**2 / (1 - w**2) ** k, 0, 0.9)[0] for k in (1, 2, 3))
    covariates = Covariates.resolve({"family": "trajectory"})
    operators, law = problem(rng, covariates, 6000, family="dynamics", dim=2, low=0)
    fit = fit_one_layer(operators[:3000], law, SystemTraining(prompt_length=1500), 0)
    found = scores_of(OneLayer(**fit.weights), operators[3000:], law, 1500)
    assert found["relative_mse"].value == pytest.approx(1 - b**2 / (a * c), rel=0.15)
    assert "floor_mse" not in found


def test_the_pools_posterior_mean_is_bayes_rule(rng):
    pool, x = rng.standard_normal((7, 2, 3)), rng.standard_normal((4, 3))
    y = x @ pool[2].T + 2 * rng.standard_normal((4, 2))
    weights = stats.norm.pdf(y, x @ pool.mT, 2).prod(axis=(1, 2))
    found = posterior_mean(pool, Prompts.from_samples(x, y), 2)
    np.testing.assert_allclose(found[0], np.average(pool, 0, weights))
    clean = Prompts.from_samples(x[:1], x[:1] @ pool[5].T)
    np.testing.assert_allclose(posterior_mean(pool, clean, 0)[0], pool[5])


def test_a_large_gaussian_pool_gives_ridge_regression(rng):
    pool, law = rng.standard_normal((200_000, 1, 2)), Whitening(np.eye(2), np.eye(1), 1.0)
    prompts, query = Prompts.draw(rng, pool[:30], law, 5, 1)
    found = query @ posterior_mean(pool, prompts, 1).mT
    np.testing.assert_allclose(found, ridge(prompts, query, 1 / 5), atol=0.03)
