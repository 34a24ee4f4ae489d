import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import literal
from iclops.core.errors import IclopsError
from iclops.operators.layout import Layout
from iclops.operators.models import transformer_network
from iclops.operators.models._attention import attention
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemArchitecture, SystemTraining
from iclops.systems.models.deep_network import DeepNetwork
from iclops.systems.models.full_layer_network import FullLayerNetwork
from iclops.systems.models.linear_attention_network import LinearAttentionNetwork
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
    settings = SystemTraining(optimiser="adam", prompt_length=200, steps=steps, rate=3e-2)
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
    settings = SystemTraining(optimiser="adam", prompt_length=20, steps=100, rate=3e-2)
    fit = train_network(model, settings, operators, whitening, 0, Session())
    solver = NetworkSolver.restore(model, fit.weights, whitening)
    _, tested = of_solvers({"deep": solver}, operators, whitening, (20,))
    assert tested.estimate.value == pytest.approx(fit.history[-30:].mean(), rel=0.1)


def test_an_unnormalised_stack_that_diverges_says_so(rng):
    with pytest.raises(IclopsError, match="normalize"):
        trained_error(rng, 1, rho=0.8, layers=12)


@pytest.mark.parametrize(("dim", "outputs", "heads"), [(3, 1, 1), (2, 4, 2)])
def test_free_layers_equal_attention_on_tokens(rng, dim, outputs, heads):
    network = randomised(LinearAttentionNetwork(3, heads, dim + outputs, 1), rng, size=0.2)
    x, y, query = rng.normal(size=(6, dim)), rng.normal(size=(6, outputs)), rng.normal(size=dim)
    z, maps = np.vstack([np.hstack([x, y]), np.pad(query, (0, outputs))]).T, []
    for weights in zip(network.P, network.Q, strict=True):
        p, q = (each.detach().numpy().reshape(heads, len(z), -1) for each in weights)
        maps.append(z[:, :-1].T @ q @ z / 6)
        z = z + (p @ z[:, :-1] @ maps[-1]).sum(0)
    solver = NetworkSolver(network, Whitening(np.eye(dim), np.eye(outputs)))
    found = solver(Prompts.from_samples(x, y), query[None, None])
    np.testing.assert_allclose(found[0, 0], z[dim:, -1])
    np.testing.assert_allclose(solver.attention(x, y, query[None]), np.array(maps).mT)


def test_a_softmax_transformers_maps_are_the_weights_that_it_uses(rng, monkeypatch):
    used = []

    def spy(query, key, value):
        ones = torch.eye(5)[None, :, None].expand(1, 5, 2, 5)
        used.append(attention(query, key, ones).unflatten(-1, (2, 5))[0].transpose(0, 1))
        return attention(query, key, value)

    monkeypatch.setattr(transformer_network, "attention", spy)
    network = transformer_network.TransformerNetwork(Layout((), 3, 1), 8, 2, 2, 1, False)
    prompt = (torch.tensor(rng.normal(size=shape)).float() for shape in [(5, 3), (5, 1), (2, 3)])
    first, last = network.attention_maps(*prompt)
    torch.testing.assert_close([first, last[:, 5:]], used)
    assert last[:, :5].isnan().all()


def test_the_untrained_deep_model_is_the_plain_iteration(rng):
    inputs, outputs, query = *rng.standard_normal((2, 9, 3)), rng.standard_normal(3)
    scale = np.linalg.norm(inputs.T @ inputs / 9)
    expected = literal.stack([[1] * 4, [1 / 3] * 4, [9 / 4] * 4], scale, inputs, outputs, query)
    found = answer(DeepNetwork(4, normalize=True).double(), inputs, outputs, query)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
