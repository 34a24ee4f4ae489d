import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import literal
from iclops.core.errors import IclopsError
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemArchitecture, SystemTraining
from iclops.systems.models.deep_network import DeepNetwork
from iclops.systems.models.full_layer_network import FullLayerNetwork
from iclops.systems.network_training import NetworkSolver, train_network
from iclops.systems.prompts import Prompts
from iclops.training.loop import Session
from scoring import of_solvers


def randomised(network, rng, size=1.0):
    for parameter in network.double().parameters():
        parameter.data = torch.tensor(size * rng.standard_normal(parameter.shape))
    return network


def answer(network, inputs, outputs, query):
    plain = Whitening(np.eye(len(query)), np.eye(len(query)))
    return NetworkSolver(network, plain)(Prompts.from_samples(inputs, outputs), query[None, None])[
        0, 0
    ]


@pytest.mark.parametrize(("dim", "length"), [(1, 4), (4, 2), (4, 30)])
@pytest.mark.parametrize("normalize", [True, False])
def test_the_stack_on_moments_equals_the_one_on_tokens(rng, dim, length, normalize):
    network = randomised(DeepNetwork(5, normalize), rng)
    network.ceiling.fill_(6)
    inputs, outputs = rng.standard_normal((2, length, dim))
    query = rng.standard_normal(dim)
    scale = np.linalg.norm(inputs.T @ inputs / length) if normalize else 6
    coefficients = [each.detach().numpy() for each in network.coefficients()]
    expected = literal.stack(coefficients, scale, inputs, outputs, query)
    np.testing.assert_allclose(answer(network, inputs, outputs, query), expected, atol=1e-9)


def test_the_full_layer_equals_equation_2(rng):
    network = randomised(FullLayerNetwork(3), rng)
    (inputs, outputs), query = rng.standard_normal((2, 7, 3)), rng.standard_normal(3)
    p, q = network.P.detach().numpy(), network.Q.detach().numpy()
    expected = literal.full_attention(p, q, inputs, outputs, query)
    np.testing.assert_allclose(answer(network, inputs, outputs, query), expected)


@pytest.mark.parametrize("layers", [1, 20])
@given(st.integers(0, 999), st.floats(-6, 6))
def test_no_weights_make_the_normalised_stack_diverge(layers, seed, magnitude):
    rng = np.random.default_rng(seed)
    network = randomised(DeepNetwork(layers, normalize=True), rng, size=5)
    inputs = 10**magnitude * rng.standard_normal((8, 4)) * rng.uniform(0.01, 1, 4)
    query = rng.standard_normal(4)
    assert np.linalg.norm(
        answer(network, inputs, inputs, query) - query
    ) <= 1.0001 * np.linalg.norm(query)


def trained_error(rng, steps, rho, **model):
    family, architecture = Systems.resolve({"family": "rotated"}), SystemArchitecture.resolve(model)
    whitening, shifted = (Whitening.of(family, Covariates.resolve({"rho": r})) for r in (0, rho))
    settings = SystemTraining(prompt_length=200, steps=steps, rate=3e-2)
    training, test = np.linalg.inv(family.sample(rng, 400)).reshape(2, 200, 10, 10)
    fit = train_network(architecture, settings, training, whitening, 0, Session())
    solver = NetworkSolver.restore(architecture, fit.weights, whitening)
    return of_solvers({"deep": solver}, test, shifted, (200,))[0].estimate.value


def test_depth_removes_the_error_of_one_layer(rng):
    assert trained_error(rng, 300, rho=0, layers=4) < 1e-4
    assert trained_error(rng, 50, rho=0.8, layers=12, normalize=True) < 1e-3


def test_the_training_loss_is_the_test_error_in_any_norm_and_with_noise(rng):
    root, weight = 3 * np.tril(rng.uniform(0.3, 1, (2, 3, 3)))
    whitening = Whitening(root, weight.T, noise=4.0)
    operators = np.eye(3) + 0.3 * rng.standard_normal((4000, 3, 3))
    model = SystemArchitecture.resolve({"layers": 4})
    settings = SystemTraining(prompt_length=20, steps=100, rate=3e-2)
    fit = train_network(model, settings, operators, whitening, 0, Session())
    solver = NetworkSolver.restore(model, fit.weights, whitening)
    _, tested = of_solvers({"deep": solver}, operators, whitening, (20,))
    assert tested.estimate.value == pytest.approx(fit.history[-30:].mean(), rel=0.1)


def test_an_unnormalised_stack_that_diverges_says_so(rng):
    with pytest.raises(IclopsError, match="normalize"):
        trained_error(rng, 1, rho=0.8, layers=12)
