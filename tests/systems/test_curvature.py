import numpy as np
import pytest
from scipy.optimize import minimize

from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.curvature import Curvature
from iclops.systems.one_layer.fitting import fit_to_prompts
from iclops.systems.one_layer.loss import TrainingPrompts


def training_set(rng, tasks, count, **covariates):
    family = Systems.resolve(tasks)
    whitening = Whitening.of(family, Covariates.resolve(covariates))
    return TrainingPrompts.draw(
        np.linalg.inv(family.sample(rng, count)), whitening, (500,), 0
    ), whitening


def test_the_preconditioner_is_symmetric_and_positive(rng):
    curvature = Curvature(rng.standard_normal((8, 4, 4)), rng.standard_normal((4, 4)), 50, 100)
    matrix = np.array([curvature.solve(unit.reshape(4, 4)).ravel() for unit in np.eye(16)])
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12)
    assert np.linalg.eigvalsh(matrix)[0] > 0


def test_between_equal_tasks_a_rotation_is_followed_and_a_stretch_is_not(rng):
    curvature = Curvature(np.tile(np.eye(4), (8, 1, 1)), np.eye(4), 1e6, 10**8)
    step = rng.standard_normal((4, 4))
    np.testing.assert_allclose(curvature.spin(step), (step - step.T) / 2, atol=1e-3)


@pytest.mark.parametrize(
    ("tasks", "covariates"),
    [
        ({"family": "scalar", "dim": 4}, {}),
        ({"family": "elliptic", "space": {"basis": "sine", "dim": 6}}, {}),
        ({"family": "elliptic", "space": {"basis": "p1", "dim": 6}}, {"family": "smooth"}),
    ],
)
def test_scipy_finds_nothing_lower_from_our_minimum(rng, tasks, covariates):
    data, whitening = training_set(rng, tasks, 2000, **covariates)
    fit = fit_to_prompts(data, whitening, SystemTraining(), seed=0)
    assert fit.converged
    assert (np.diff(fit.history) <= 0).all()
    q = whitening.root.T @ fit.weights["Q"] @ whitening.root

    def relative_loss(entries):
        loss_gradient = data.loss_gradient(entries.reshape(q.shape))
        return loss_gradient.loss / fit.history[-1], loss_gradient.grad_q.ravel() / fit.history[-1]

    assert minimize(relative_loss, q.ravel(), jac=True).fun > 1 - 2e-4
