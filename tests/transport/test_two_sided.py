"""The two-sided network: its symmetries, its Sinkhorn steps, and that it learns."""

from functools import partial

import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

from iclops.training.loop import Session
from iclops.training.networks import load_state, seeded
from iclops.transport.models.two_sided import TwoSided
from iclops.transport.models.two_sided_network import TwoSidedNetwork
from iclops.transport.pairs.fitted_map import MOST_PARTS, FittedMap, dealt
from iclops.transport.pairs.prompt import Prompt, Sides, as_batch
from iclops.transport.pairs.sinkhorn import balance
from iclops.transport.pairs.weights import Weighted
from scoring import mixtures
from trainings import two_sided

LONGEST = 32
sizes = st.integers(2, 3 * LONGEST)


def random_network():
    """No weight is zero, so that every path through the network counts."""
    network = TwoSided(architecture="two_sided", layers=2, width=8).build()
    for weight in network.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return network


NETWORK = seeded(random_network, 0)


def moved(source, target, query, network=NETWORK):
    return FittedMap(network, Weighted.of(source), Weighted.of(target), LONGEST)(query)


def samples(dim, sources, targets):
    rng = np.random.default_rng([dim, sources, targets])
    source, query = rng.standard_normal((sources, dim)), rng.standard_normal((5, dim))
    return source, rng.gamma(2, size=(targets, dim)) - 1.5, query


@given(st.sampled_from([1, 2, 5, 40]), sizes, sizes, st.sampled_from([1e-12, 1, 1e12]))
def test_the_map_ignores_order_and_follows_a_rotation_shift_and_scaling(
    dim, sources, targets, scale
):
    source, target, query = samples(dim, sources, targets)
    rng = np.random.default_rng(0)
    rotation = ortho_group.rvs(dim, random_state=0) if dim > 1 else -np.eye(1)
    shift = 1e5 * rng.standard_normal(dim)

    def changed(points):
        return scale * (points @ rotation + shift)

    found = moved(*(changed(rng.permutation(side)) for side in (source, target)), changed(query))
    expected = moved(source, target, query)
    np.testing.assert_allclose((found / scale - shift) @ rotation.T, expected, rtol=2e-3, atol=2e-3)


def test_no_query_changes_anothers_image_and_the_source_is_moved_like_any_query():
    source, target, query = samples(3, 20, 30)
    together = moved(source, target, np.concatenate([query, np.tile(100 * query, (300, 1))]))
    np.testing.assert_allclose(together[:5], moved(source, target, query), atol=1e-4)
    np.testing.assert_allclose(together[-5:], together[5:10], rtol=1e-3)
    sides = Sides(Weighted.of(source), Weighted.of(target))
    in_prompt, as_query = NETWORK(Prompt.of([sides]), as_batch([sides.source.points])).chunk(
        2, dim=1
    )
    torch.testing.assert_close(in_prompt, as_query)


def test_a_constant_column_changes_nothing_and_stays_constant():
    plain = samples(3, 20, 30)
    found = moved(*(np.insert(points, 1, 0.1, axis=1) for points in plain))
    assert (found[:, 1] == 0.1).all()
    np.testing.assert_allclose(np.delete(found, 1, axis=1), moved(*plain), atol=1e-4)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("distinct", [1, 2])
def test_repeated_points_work(side, distinct):
    points = list(samples(3, 20, 30))
    points[side] = np.tile(points[side][:distinct], (10, 1))
    answer = moved(points[0], points[1], points[0])
    assert np.abs(answer - points[1][0]).max() <= 3 * np.ptp(points[1], axis=0).max()


@pytest.mark.parametrize("count", [33, 100, 256, 1000])
def test_the_parts_of_a_large_sample_hold_as_many_of_its_points_as_fit(count, rng):
    points = rng.standard_normal((count, 2))
    parts = dealt(Weighted.of(points), min(MOST_PARTS, -(-count // LONGEST)), LONGEST)
    parts = [part.points for part in parts]
    assert all(len(np.unique(part, axis=0)) == LONGEST for part in parts)
    assert len(np.unique(np.concatenate(parts), axis=0)) == min(count, MOST_PARTS * LONGEST)


def test_balancing_gives_pots_plan_and_has_the_right_gradient(rng):
    cost = ot.dist(rng.standard_normal((7, 2)), rng.standard_normal((5, 2)))
    kernel = torch.tensor(-cost / 2).softmax(dim=1)[None].requires_grad_()
    supply, demand = rng.dirichlet(np.ones(7)), rng.dirichlet(np.ones(5))
    weights = [torch.tensor(len(mass) * mass)[None, None] for mass in (supply, demand)]
    rows = (kernel * balance(kernel, *weights))[0].detach().numpy()
    plan = supply[:, None] * rows / rows.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(plan, ot.sinkhorn(supply, demand, cost, 2), atol=1e-4)
    assert torch.autograd.gradcheck(balance, (kernel + 0.01, *weights))


def test_the_prompt_holds_pots_gaussian_map_and_its_inverse():
    source, target, _ = samples(3, 20_000, 20_000)
    sides = Sides(Weighted.of(source @ np.tri(3)), Weighted.of(target, np.exp(-target[:, 0] / 2)))
    prompt, (start, _), (end, mass) = Prompt.of([sides]), sides.source, sides.target
    expected, _ = ot.gaussian.empirical_bures_wasserstein_mapping(start, end, wt=mass[:, None])
    np.testing.assert_allclose(prompt.linear[0], expected, atol=0.01)
    np.testing.assert_allclose(prompt.linear[0] @ prompt.inverse[0], np.eye(3), atol=1e-5)


@pytest.mark.parametrize(("loss", "most"), [("map_error", 0.8), ("mmd", 0.95)])
def test_a_short_training_lowers_the_error_on_new_pairs(loss, most):
    family = {"dim": 6, "nonlinearity": 0.2}
    fit = two_sided(Session(), family, steps=50, prompt_length=32, batch=4, rate=0.01, loss=loss)
    trials = list(mixtures(1, **family).draw(32, 10))

    def error(weights):
        move = partial(moved, network=load_state(TwoSidedNetwork(2, 8), weights))
        errors = [(move(t.source, t.target, t.query) - t.truth) ** 2 for t in trials]
        return sum(
            e.mean() / t.truth.var(axis=0).mean() for e, t in zip(errors, trials, strict=True)
        )

    assert error(fit.weights) < most * error(fit.start)
