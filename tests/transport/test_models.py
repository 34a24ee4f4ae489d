import numpy as np
import pytest
import torch

from iclops.training.loop import Session
from iclops.training.networks import seeded
from iclops.transport import training
from iclops.transport.family import FamilyTrials, Targets, draw_pools
from iclops.transport.mmd import mmd2
from iclops.transport.model import TransportModel
from iclops.transport.models.two_sided_network import TwoSidedNetwork
from iclops.transport.pairs.fitted_map import FittedMap
from iclops.transport.pairs.weights import Weighted
from iclops.transport.settings import TransportTraining
from iclops.transport.tasks import Pools, Source
from iclops.transport.test_set import on_prompt
from iclops.transport.transport_map import TransportMap, restore
from scoring import of_maps, transport_baselines


def scrambled(architecture, rng):
    """With every weight disturbed, since a zero start would pass any test of invariance."""
    transport_map = seeded(
        lambda: TransportMap(TransportModel.resolve({"architecture": architecture}), 3), 0
    )
    transport_map.standardise(
        Source(3), draw_pools(Targets.resolve({"family": "convex", "dim": 3}), rng, 3, 50), 0
    )
    for parameter in transport_map.parameters():
        parameter.data += torch.tensor(0.1 * rng.standard_normal(parameter.shape)).float()
    return transport_map.eval()


# The two-sided model is called another way, and test_two_sided.py holds it to the same.
@pytest.mark.parametrize("architecture", sorted({*TransportModel.names()} - {"two_sided"}))
@pytest.mark.parametrize("length", [1, 2, 50, 700])
def test_the_prompt_is_a_set_and_queries_are_independent(rng, architecture, length):
    move = scrambled(architecture, rng).move
    (source, target), query = rng.standard_normal((2, length, 3)), rng.standard_normal((9, 3))
    moved = move(source, target, query)
    np.testing.assert_allclose(
        move(rng.permutation(source), rng.permutation(target), query), moved, atol=2e-3
    )
    np.testing.assert_allclose(move(source, target, query[4:5]), moved[4:5], atol=1e-4)
    assert np.abs(move(source, 2 * target + 1, query) - moved).max() > 1e-2


def test_the_equivariant_model_follows_any_shift_and_scale(rng):
    move = scrambled("equivariant", rng).move
    (source, target), query = rng.exponential(size=(2, 60, 3)), rng.standard_normal((20_000, 3))
    moved = move(source, target, query)
    np.testing.assert_allclose(move(source, 30 * target + 100, query), 30 * moved + 100, atol=0.05)
    np.testing.assert_allclose(moved.mean(axis=0), target.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(np.cov(moved.T), np.cov(target.T), atol=0.08)


def test_the_equivariant_model_takes_a_flat_or_constant_prompt(rng):
    move, (source, query) = scrambled("equivariant", rng).move, rng.standard_normal((2, 20, 3))
    np.testing.assert_allclose(move(source, np.ones((20, 3)), query), 1, atol=1e-3)
    assert np.abs(move(source, source * [1, 1, 0], query)[:, 2]).max() < 1


def test_linear_attention_equals_the_papers_layer(rng):
    network = scrambled("linear_attention", rng).network
    target, query = torch.randn(1, 11, 3), torch.randn(1, 1, 3)
    z = torch.block_diag(query[0].T, network.features(target)[0].T).roll(-1, dims=1)
    values = torch.block_diag(torch.zeros(3, 3), network.mixing)
    keys = torch.zeros(6, 6)
    keys[3:, :3] = network.mixing.T
    expected = (z + values @ z @ (z.T @ keys @ z) / 11)[3:, -1]
    torch.testing.assert_close(network(target, target, query)[0, 0], expected)


@pytest.mark.parametrize(
    ("tasks", "architecture", "train"),
    [
        (
            {"mean": {"low": 400, "high": 420}, "variance": 100},
            "cross_attention",
            {"prompt_length": 32},
        ),
        (
            {
                "mean": {"low": -50, "high": 50},
                "variance": {"low": 0.002, "high": 0.02},
                "isotropic": True,
            },
            "cross_attention",
            {"prompt_length": 32},
        ),
        ({"variance": {"low": 1, "high": 9}, "isotropic": True}, "linear_attention", {}),
    ],
)
def test_training_recovers_the_closed_form_map_in_any_units(rng, tasks, architecture, train):
    """The scattered tasks differ in spread too, since centring on the prompt takes no training."""
    family, model = (
        Targets.resolve({"family": "gaussian"} | tasks),
        TransportModel.resolve({"architecture": architecture}),
    )
    settings = TransportTraining(
        **model.training_defaults(2) | {"steps": 300, "queries": 64} | train
    )
    pools = draw_pools(family, rng, 300, settings.pool_size)
    fit = training.train(model, settings, Source(2), pools, 0, Session())
    trials = FamilyTrials(family, Source(2), 0)
    methods = transport_baselines(["no_prompt"], family, len(pools), 256) | {
        "trained": on_prompt(restore(model, fit.weights).move),
        "untrained": on_prompt(restore(model, fit.start).move),
    }
    scores = of_maps(methods, trials.draw(256, 20), 256)
    errors = {s.method: s.estimate.value for s in scores if s.metric == "l2_uvp"}
    assert errors["trained"] < 4
    assert min(errors["untrained"], errors["no_prompt"]) > 8


def test_the_training_losses_are_equations_5_and_8(rng):
    transport_map = scrambled("linear_attention", rng)
    sources, targets = torch.tensor(rng.standard_normal((2, 1, 20, 3)), dtype=torch.float32)
    batch = training.Batch(sources[:, :10], targets[:, :10], sources[:, 10:], targets[:, 10:], ())
    query, reference = sources[0, 10:], targets[0, 10:]
    matrix = transport_map.network(sources[:, :10], targets[:, :10], torch.eye(3)[None])[0]
    cost = (query @ matrix - query).square().sum() / 10
    torch.testing.assert_close(
        training._loss_by_mmd(transport_map, batch, 5)[0],
        cost / 5 + mmd2(query @ matrix, reference),
    )
    torch.testing.assert_close(
        training._loss_by_moments(transport_map, batch, 5)[0],
        torch.dist(matrix, torch.eye(3)) ** 2 / 5
        + torch.dist(matrix.T @ matrix, reference.T @ reference / 10) ** 2,
    )


@pytest.mark.parametrize("dim", [1, 3, 6])
def test_linear_attention_and_its_gradient_are_equation_13(rng, dim):
    network = seeded(
        lambda: TransportModel.resolve({"architecture": "linear_attention"}).build(dim), 0
    )
    target, query = torch.tensor(rng.standard_normal((2, 3, 700, dim)), dtype=torch.float32)
    features = network.features(target)
    expected = query @ network.mixing @ (features.mT @ features / 700) @ network.mixing.T
    found = network(target, target, query)
    torch.testing.assert_close(found, expected)
    ours, plain = (
        torch.autograd.grad(each.square().mean(), list(network.parameters()))
        for each in (found, expected)
    )
    torch.testing.assert_close(ours, plain, rtol=1e-3, atol=1e-5)


def test_a_window_repeats_no_sample_and_starts_anywhere(rng):
    pools = Pools.of([np.arange(5.0)[:, None], np.arange(10.0, 16)[:, None]])
    windows = pools.windows(rng, np.tile([0, 1], 60), 5)[..., 0]
    assert all(len(set(window)) == 5 for window in windows)
    assert [set(windows[task::2, 0]) for task in (0, 1)] == [{*range(5)}, {*range(10, 16)}]


def test_no_random_weight_reaches_the_answer_of_untrained_sinkhorn_layers(rng):
    """So the method `untrained` is the solver alone."""
    source, target, query = rng.standard_normal((3, 30, 3))
    model = TransportModel.resolve({"architecture": "equivariant"})
    pools = draw_pools(Targets.resolve({"family": "convex", "dim": 3}), rng, 3, 50)

    def one_source(seed):
        transport_map = seeded(lambda: TransportMap(model, 3), seed)
        transport_map.standardise(Source(3), pools, 0)
        return transport_map.eval().move(source, target, query)

    def two_sided(seed):
        network = seeded(lambda: TwoSidedNetwork(2, 8), seed).eval()
        return FittedMap(network, Weighted.of(source), Weighted.of(target), 64)(query)

    for answer in (one_source, two_sided):
        np.testing.assert_array_equal(answer(0), answer(1))
