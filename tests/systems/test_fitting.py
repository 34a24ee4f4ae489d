import numpy as np
import pytest
import torch

from iclops.core.errors import IclopsError
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.fitting import fit_one_layer
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.one_layer.loss import TrainingPrompts
from iclops.systems.one_layer.population import population_minimiser
from scoring import of_solvers

ROTATED = {"family": "rotated", "dim": 10}
PDE = {"family": "elliptic", "space": {"basis": "p1", "dim": 5}}


def problem(rng, tasks, count, **covariates):
    family = Systems.resolve(tasks)
    return np.linalg.inv(family.sample(rng, count)), Whitening.of(
        family, Covariates.resolve(covariates)
    )


def test_figure_2_has_the_published_values(rng):
    operators, whitening = problem(rng, ROTATED, 5000)
    fit = fit_one_layer(operators, whitening, SystemTraining(), seed=0)
    assert fit.converged
    assert fit.history[0] > 0.9  # the start knows nothing
    layer = {"layer": OneLayer(**fit.weights)}
    for rho, length, published in [
        (0, 1000, 0.103),
        (0, 16000, 0.026),
        (0.2, 16000, 0.80),
        (0.8, 16000, 5.2),
    ]:
        scores = of_solvers(layer, *problem(rng, ROTATED, 2000, rho=rho), (length,))
        (error,) = (s.estimate.value for s in scores if s.metric == "relative_error")
        assert error == pytest.approx(published, rel=0.06)


@pytest.mark.parametrize("fitted", [True, False])
def test_the_optimum_shrinks_by_n_over_n_plus_d_plus_1(rng, fitted):
    operators, whitening = problem(rng, {"family": "rotated", "dim": 3, "high": 4}, 40_000)
    if fitted:
        layer = OneLayer(
            **fit_one_layer(operators, whitening, SystemTraining(prompt_length=20), 0).weights
        )
    else:
        layer = population_minimiser(operators, whitening, 20)
    np.testing.assert_allclose(layer.P @ layer.Q, 20 / 24 * np.eye(3), atol=0.015)


def test_label_noise_shrinks_the_optimum_further(rng):
    """For G = I the factor is n / (n + d + 1 + dσ²), and a mix acts as its harmonic mean."""
    operators, whitening = np.tile(np.eye(3), (40_000, 1, 1)), Whitening(np.eye(3), np.eye(3), 2.0)
    fit = fit_one_layer(operators, whitening, SystemTraining(prompt_length={"mix": [15, 30]}), 0)
    for layer in (OneLayer(**fit.weights), population_minimiser(operators[:100], whitening, 20)):
        np.testing.assert_allclose(layer.P @ layer.Q, 20 / 36 * np.eye(3), atol=0.015)


def test_nothing_nearby_beats_the_population_minimiser(rng):
    operators, whitening = problem(rng, PDE, 200, family="smooth", label_noise=1e-4)
    best = population_minimiser(operators, whitening, 50)
    least = best.risk(operators, whitening).at(50).mean()
    for _ in range(20):
        p, q = np.eye(5) + 1e-3 * rng.standard_normal((2, 5, 5))
        assert OneLayer(p @ best.P, best.Q @ q).risk(operators, whitening).at(50).mean() > least


def plain_loss(data, whitening):
    """Equation 8 in torch, for the plain P and the whitened Q."""
    moments = torch.tensor(np.linalg.inv(data.balance) @ data.moments)
    queries, labels, weight = (
        torch.tensor(a).double() for a in (data.queries, data.labels, whitening.weight)
    )

    def loss(p, q):
        predicted = weight @ p @ weight.inverse() @ moments @ q @ queries[..., None]
        return (predicted[..., 0] - labels).square().sum() / labels.square().sum()

    return loss


def test_adam_takes_the_steps_of_torchs(rng):
    operators, whitening = problem(rng, PDE, 300)
    settings = SystemTraining(optimiser="adam", steps=30, start="identity", prompt_length=30)
    fit = fit_one_layer(operators, whitening, settings, seed=0)
    loss = plain_loss(TrainingPrompts.draw(operators, whitening, (30,), 0), whitening)
    weights = [torch.eye(5, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    optimiser = torch.optim.Adam(weights, settings.rate)
    for _ in range(30):
        optimiser.zero_grad()
        loss(*weights).backward()
        optimiser.step()
    np.testing.assert_allclose(fit.weights["P"], weights[0].detach(), atol=1e-5)
    whitened = whitening.root.T @ fit.weights["Q"] @ whitening.root
    np.testing.assert_allclose(whitened, weights[1].detach(), atol=1e-5)
    assert not fit.converged
    assert len(fit.history) == 31


def test_the_whitened_fit_ends_where_the_plain_loss_is_flat(rng):
    operators, whitening = problem(rng, PDE, 2000, family="smooth", label_noise=1e-4)
    fit = fit_one_layer(
        operators, whitening, SystemTraining(prompt_length={"mix": [20, 40]}), seed=0
    )
    loss = plain_loss(TrainingPrompts.draw(operators, whitening, (20, 40), 0), whitening)
    whitened = whitening.root.T @ fit.weights["Q"] @ whitening.root
    weights = [torch.tensor(w, requires_grad=True) for w in (fit.weights["P"], whitened)]
    assert loss(*weights).item() == pytest.approx(fit.history[-1], rel=1e-4)
    optimiser = torch.optim.LBFGS(weights, max_iter=100, line_search_fn="strong_wolfe")
    optimiser.step(lambda: (optimiser.zero_grad(), value := loss(*weights), value.backward())[1])
    assert loss(*weights).item() > fit.history[-1] * (1 - 1e-3)
    # The training loss is a sample of the exact risk.
    risk = OneLayer(**fit.weights).risk(operators, whitening)
    exact = (risk.at(20) + risk.at(40)).mean() / 2 / risk.truth.mean()
    assert fit.history[-1] == pytest.approx(exact, rel=0.2)


@pytest.mark.parametrize(
    ("dim", "count", "length"), [(1, 500, 50), (4, 500, 2), (4, 2, 50), (1, 1, 1)]
)
def test_degenerate_sizes_still_fit(rng, dim, count, length):
    operators, whitening = problem(rng, {"family": "rotated", "dim": dim}, count)
    fit = fit_one_layer(operators, whitening, SystemTraining(prompt_length=length), seed=0)
    assert fit.history[-1] < fit.history[0]
    loss = plain_loss(TrainingPrompts.draw(operators, whitening, (length,), 0), whitening)
    found = loss(*(torch.tensor(fit.weights[name]) for name in "PQ")).item()
    assert found == pytest.approx(fit.history[-1], abs=1e-4)


@pytest.mark.parametrize("rate", [100, 1e30])
def test_divergence_is_an_error(rng, rate):
    settings = SystemTraining(optimiser="adam", steps=20, rate=rate)
    with pytest.raises(IclopsError, match="diverged"):
        fit_one_layer(*problem(rng, ROTATED, 50), settings, seed=0)
