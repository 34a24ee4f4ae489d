"""The parts of the aligner against independent truth, and that it learns."""

import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from iclops.training.loop import Session
from iclops.training.networks import load_state
from iclops.transport.align import training
from iclops.transport.align.centroids import Centroids, Side, centroids_of
from iclops.transport.align.matching import match
from iclops.transport.align.network import Aligner
from iclops.transport.align.random_batches import random_batches
from iclops.transport.classical import unbalanced_map
from iclops.transport.measures import class_gap
from iclops.transport.pairs.weights import Weighted
from support import clusters


@pytest.mark.parametrize("rho", [0.1, 1.0])
def test_the_match_is_pots_unbalanced_plan(rng, rho):
    x, y, epsilon = rng.standard_normal((7, 2)), rng.standard_normal((5, 2)), 2.0
    a, b = rng.dirichlet(np.ones(7)), rng.dirichlet(np.ones(5))
    source, target = (Side.of([Centroids(p, mass, 0 * p)]) for p, mass in ((x, a), (y, b)))
    cost = ot.dist(x, y)
    balance, scaled = torch.tensor(rho / (rho + epsilon)), torch.tensor(cost / epsilon).float()
    found = match(source, target, scaled[None], balance, target.points)
    plan = ot.sinkhorn_unbalanced(a, b, cost, epsilon, rho, reg_type="kl")
    sent = plan.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.centre[0], plan @ y / sent, atol=1e-3)
    np.testing.assert_allclose(found.sent[0].exp(), sent / a[:, None], rtol=1e-3)


@given(st.integers(2, 300), st.integers(1, 6), st.integers(0, 99))
def test_centroids_keep_the_mean_and_the_variance(rows, dim, seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.gamma(1, size=(rows, dim)).round(1), rng.exponential(size=rows)
    centres, mass, scatter = centroids_of(Weighted.of(points, weights), min(rows, 12), 0.5)
    mean = np.average(points, 0, weights)
    np.testing.assert_allclose(mass @ centres, mean, atol=1e-6)
    variance = np.average((points - mean) ** 2, 0, weights)
    np.testing.assert_allclose(mass @ ((centres - mean) ** 2 + scatter), variance, atol=1e-6)


def test_centroids_are_nearly_as_tight_as_scikit_learns_and_find_a_rare_cluster(rng):
    points, kinds = clusters(rng, [0.7, 0.298, 0.002], 20_000)
    points[kinds == 2] *= 4
    found = centroids_of(Weighted.of(points).ordered(), 64, 0.5)
    best = KMeans(64, random_state=0).fit(points).inertia_ / len(points)
    assert found.mass @ found.scatter.sum(axis=1) < 1.1 * best
    assert found.mass[found.points[:, 2] > 20].sum() == pytest.approx(np.mean(kinds == 2), rel=1e-3)


@given(st.integers(1, 50), st.integers(0, 10**6))
def test_each_batchs_counterparts_are_rows_of_the_other(dim, seed):
    batches = random_batches(np.random.default_rng(seed), dim)
    same = type(batches)(batches.types, batches.shares[[0, 0]], batches.effect, batches.width)
    first, second = (same.sample(np.random.default_rng(0), side, 20) for side in (0, 1))
    np.testing.assert_array_equal(first.counterparts, second.points)
    np.testing.assert_array_equal(second.counterparts, first.points)
    assert np.isfinite(second.points).all()


def test_a_short_training_lowers_the_loss_on_new_batches(monkeypatch):
    monkeypatch.setattr(training, "_SIZES", (64,))
    fit = training.train_aligner(40, 0, Session())
    batches = [training.sample(np.random.default_rng([9, number])) for number in range(8)]

    def loss(weights):
        return sum(training.loss(load_state(Aligner(), weights), b).item() for b in batches)

    assert loss(fit.weights) < 0.93 * loss(fit.start)


def test_the_unbalanced_map_removes_a_shift_whatever_the_shares(rng):
    (source, _), (target, _) = clusters(rng, [0.8, 0.2], 400, 0.7), clusters(rng, [0.3, 0.7], 400)
    query = clusters(rng, [0.5, 0.5], 50)[0]
    assert np.abs(unbalanced_map(source, target, query + 0.7) - query).mean() < 0.2


def test_the_gap_is_between_the_means_of_classes_that_both_sides_have():
    target, known = np.repeat([[0.0, 0], [8, 0]], 5, axis=0), np.repeat([0, 1], 5)
    moved, labels = np.repeat([[3.0, 4], [8, 1], [99, 9]], 6, axis=0), np.repeat([0, 1, 2], 6)
    assert class_gap(moved, target, known, labels) == pytest.approx((5 + 1) / 2 / 4)
