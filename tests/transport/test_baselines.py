from dataclasses import replace

import numpy as np
import ot
import pandas as pd
import pytest
import torch
from scipy.optimize import minimize
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from iclops.transport import measures as metrics
from iclops.transport.classical import AffineMap, entropic_map, matrix_power, nearest_neighbour_map
from iclops.transport.families.dataset import ClassTrials, neighbour_vote
from iclops.transport.family import FamilyTrials, Targets
from iclops.transport.report.findings import FINDINGS
from iclops.transport.tasks import Pools, Source, moments
from iclops.transport.training import quadratic_loss
from iclops.transport.tuning import SMOOTHINGS, tuned_smoothing
from scoring import of_maps, transport_baselines


def test_the_plug_in_equals_pots_gaussian_map(rng):
    source, target = rng.standard_normal((2, 50, 3)) @ rng.standard_normal((2, 3, 3)) + 2
    (start, spread), (end, covariance) = moments(source), moments(target)
    matrix, shift = ot.gaussian.bures_wasserstein_mapping(start, end, spread, covariance)
    ours = AffineMap.plug_in(Source(3, "table", source), target)
    np.testing.assert_allclose(ours(source), source @ matrix + shift, atol=1e-8)


def test_the_root_of_a_singular_covariance_is_finite():
    covariance = np.ones((3, 3)) - 1e-17 * np.eye(3)
    root = matrix_power(covariance, 0.5)
    np.testing.assert_allclose(root @ root, covariance, atol=1e-12)
    assert np.isfinite(matrix_power(covariance, -0.5)).all()


@pytest.mark.parametrize("smoothing", [0.05, 0.5])
def test_the_entropic_map_extends_pots_plan(rng, smoothing):
    source, target = rng.standard_normal((40, 2)), 3 * rng.exponential(size=(30, 2))
    x, y = ((p - p.mean(0)) / np.sqrt(p.var(0).sum()) for p in (source, target))
    plan = ot.sinkhorn(ot.unif(40), ot.unif(30), ot.dist(x, y), smoothing, "sinkhorn_log", 5000)
    np.testing.assert_allclose(
        entropic_map(source, target, source[:9], smoothing), 40 * plan[:9] @ target, atol=0.02
    )


def test_the_entropic_map_is_right_beside_an_outlier(rng):
    source, target = rng.standard_normal((96, 2)), rng.standard_normal((64, 2))
    target[0] = 20
    x, y = ((p - p.mean(0)) / np.sqrt(p.var(0).sum()) for p in (source, target))
    plan = ot.sinkhorn(ot.unif(96), ot.unif(64), ot.dist(x, y), 0.005, "sinkhorn_log", 9000, 1e-5)
    error = entropic_map(source, target, source, 0.005) - 96 * plan @ target
    assert 100 * np.mean(np.sum(error**2, axis=1)) / target.var(axis=0).sum() < 0.01


def test_a_baseline_that_does_not_converge_says_so(rng, monkeypatch):
    family = Targets.resolve({"family": "gaussian"})
    trials = FamilyTrials(family, Source(2), 0)
    entropic = transport_baselines(["entropic"], family)
    assert "unconverged" not in {s.metric for s in of_maps(entropic, trials.draw(8, 1), 8)}
    monkeypatch.setattr("iclops.transport.classical._STEPS", 1)
    monkeypatch.setattr("iclops.transport.classical._ROUNDS", 1)
    scores = of_maps(entropic, trials.draw(8, 1), 8)
    rows = pd.DataFrame([s._asdict() | {"value": s.estimate.value} for s in scores])
    assert "entropic did not converge on up to 100.0%" in FINDINGS.warnings(rows, set())[0]


@pytest.mark.parametrize("unit", [1e-20, 1e30])
def test_scores_have_no_units(rng, unit):
    first, second = rng.standard_normal((2, 200, 2)) * [[[1]], [[2]]]

    def scores(x, y):
        return {
            "mmd2": metrics.discrepancy(x, y),
            "mmd2_pooled": metrics.discrepancy(x, y, True),
            "c2st": metrics.c2st(x, y, np.random.default_rng(0)),
        }

    assert scores(unit * first, unit * second) == pytest.approx(scores(first, second), rel=1e-4)


def test_the_exact_plan_sorts_in_one_dimension(rng):
    source, target = np.sort(rng.standard_normal((2, 20, 1)), axis=1)
    np.testing.assert_allclose(nearest_neighbour_map(source, target[::-1], source), target)
    beside = source[::-2] + 1e-6
    np.testing.assert_allclose(nearest_neighbour_map(source, target, beside), target[::-2])


@pytest.mark.parametrize("family", ["gaussian", "convex"])
@pytest.mark.parametrize("dim", [2, 8, 32])
def test_the_known_maps_are_optimal(rng, family, dim):
    tasks = Targets.resolve({"family": family, "dim": dim})
    noise = rng.standard_normal((150, dim))
    pushed = tasks.push(tasks.draw(rng), noise)
    plan = ot.emd(ot.unif(150), ot.unif(150), ot.dist(noise, pushed))
    np.testing.assert_array_equal(plan.argmax(axis=1), np.arange(150))


@pytest.mark.parametrize("isotropic", [False, True])
def test_gaussian_targets_have_the_stated_moments(rng, isotropic):
    ranges = {"mean": {"low": 4, "high": 6}, "variance": {"low": 2, "high": 9}}
    family = Targets.resolve({"family": "gaussian", "isotropic": isotropic} | ranges)
    task = family.draw(rng)
    samples = family.push(task, rng.standard_normal((100_000, 2)))
    np.testing.assert_allclose(samples.mean(axis=0), task["mean"], rtol=0.01)
    np.testing.assert_allclose(samples.var(axis=0), task["variance"], rtol=0.02)
    assert (task["variance"][0] == task["variance"][1]) == isotropic


def test_the_convex_map_is_the_gradient_of_its_potential(rng):
    family = Targets.resolve({"family": "convex", "dim": 4, "separation": 1.5, "sharpness": 2})
    task, noise = family.draw(rng), rng.standard_normal((10, 4))
    x = torch.tensor(noise, requires_grad=True)
    d, u, b = (torch.tensor(task[name]) for name in ("stretch", "directions", "offsets"))
    ((d * x**2).sum() / 2 + 3 / 2 * (2 * x @ u.T + b).logsumexp(1).sum()).backward()
    np.testing.assert_allclose(family.push(task, noise), x.grad)


@pytest.mark.parametrize("map_is_known", [True, False])
def test_tuning_finds_the_best_smoothing(map_is_known):
    family = Targets.resolve({"family": "gaussian", "mean": 3})
    trial = next(FamilyTrials(family, Source(2), 0).draw(32, 1))

    def error(smoothing):
        moved = entropic_map(trial.source, trial.target, trial.query, smoothing)
        if map_is_known:
            return np.mean((moved - trial.truth) ** 2)
        return metrics.discrepancy(moved, trial.reference)

    tuned = tuned_smoothing([trial if map_is_known else replace(trial, truth=None)])
    assert error(tuned) <= min(map(error, SMOOTHINGS[:6]))


def test_each_baseline_comes_near_the_true_map(rng):
    """All tasks are one, so the prompt may be ignored. The identity's error is 144%."""
    family = Targets.resolve({"family": "gaussian", "mean": 3, "variance": 9})
    trials = FamilyTrials(family, Source(2), 0)
    (trial,) = replace(trials, seed=1).draw(128, 1)

    def generated(name):
        return transport_baselines([name], family, 20, 256)[name].answer(replace(trial, length=128))

    for name, most in {"no_prompt": 0.5, "entropic": 10, "nearest_neighbour": 15}.items():
        assert 100 * np.mean((generated(name) - trial.truth) ** 2) / 9 < most, name
    assert set(generated("resample")[:, 0]) <= set(trial.target[:, 0])


def test_baselines_have_their_theoretical_errors(rng):
    family = Targets.resolve({"family": "gaussian", "mean": {"low": 4, "high": 6}})
    trials = FamilyTrials(family, Source(2), 0)
    methods = transport_baselines(["gaussian_plugin", "no_prompt", "floor"], family, 300, 256)
    scores = {(s.method, s.metric): s.estimate for s in of_maps(methods, trials.draw(64, 400), 64)}
    # The mean adds 1/s, and the covariance's root (d + 1)/4s. U(4, 6) has a variance of 1/3.
    for key, expected in {
        ("gaussian_plugin", "l2_uvp"): 100 * 1.75 / 64,
        ("no_prompt", "l2_uvp"): 100 / 3,
        ("floor", "mmd2"): 0,
    }.items():
        assert abs(scores[key].value - expected) < 4 * scores[key].stderr


def test_two_sample_accuracy_and_novelty(rng):
    first, second, prompt = rng.standard_normal((3, 1000, 2))
    assert metrics.c2st(first, second, rng) == pytest.approx(0.5, abs=0.04)
    # The best possible accuracy at a distance of 2 is Φ(1).
    assert metrics.c2st(first + np.array([2, 0]), second, rng) == pytest.approx(0.841, abs=0.03)
    assert metrics.novelty(prompt, second, prompt) == 0
    assert metrics.novelty(first, second, prompt) == pytest.approx(1, abs=0.1)


def test_two_sample_accuracy_sees_a_narrow_column_and_no_order(rng):
    first, second = rng.standard_normal((2, 1000, 2))
    apart = (first + np.array([2, 0])) * [1e-3, 1]
    assert metrics.c2st(apart, second * [1e-3, 1], rng) == pytest.approx(0.841, abs=0.03)
    ordered = np.sort(rng.standard_normal((4000, 1)), axis=0)
    assert metrics.c2st(ordered, second[:, :1], rng) == pytest.approx(0.5, abs=0.04)


def test_novelty_is_a_ratio_of_median_distances():
    generated, reference, prompt = np.array([[1, 2, 40], [4, 92, 9], [0, 100, 200.0]])[..., None]
    assert metrics.novelty(generated, reference, prompt) == 2 / 8


@pytest.mark.parametrize("dim", [1, 2, 16])
def test_the_classifier_is_scikit_learns(rng, dim):
    labels = np.repeat([0, 1], 200)
    known, points = rng.standard_normal((2, 400, dim)) * (1 + labels[:, None] / 2)
    assert (
        metrics._svm(known, labels, points) == SVC(C=10).fit(known, labels).predict(points)
    ).all()


def test_the_excess_loss_is_measured_from_the_true_minimum():
    covariance = np.array([[2.0, 0.7], [0.7, 0.6]])

    def loss(flat):
        return (
            5 * quadratic_loss(torch.tensor(flat).reshape(2, 2), torch.tensor(covariance), 5).item()
        )

    least, matrix = minimize(loss, np.eye(2).ravel()).fun, np.array([[1.0, 0.2], [-0.4, 1.5]])
    assert metrics.excess_loss(matrix, covariance, 5) == pytest.approx(loss(matrix.ravel()) - least)


def test_prompts_come_from_training_data_and_references_from_test_data():
    train, test = (Pools.of([np.arange(40.0)[:, None] + offset]) for offset in (0, 100))
    trial = next(ClassTrials({0: "a"}, train, test, Source(1), 0).draw(16, 1))
    assert trial.target.max() < 100 <= trial.reference.min()
    tuning = next(ClassTrials({0: "a"}, train, None, Source(1), 0).draw(64, 1))
    assert tuning.reference.max() < 100
    assert not set(tuning.target.ravel()) & set(tuning.reference.ravel())


def test_class_fidelity_gives_copies_no_advantage(rng):
    """Labels are random, so only a sample's vote on itself could lift accuracy above chance."""
    samples, labels = rng.standard_normal((4000, 2)), rng.integers(2, size=4000)
    assert np.mean(neighbour_vote(samples, labels)(samples) == labels) < 0.53
    sides = (samples[:, 0] > 0).astype(int)
    assert list(neighbour_vote(samples, sides)(np.array([[1, 0], [-1, 0]]))) == [1, 0]


def test_the_vote_is_that_of_scikit_learns_five_neighbours(rng):
    (samples, points), labels = rng.standard_normal((2, 200, 2)), rng.integers(2, size=200)
    np.testing.assert_array_equal(
        neighbour_vote(samples, labels)(points),
        KNeighborsClassifier(5).fit(samples, labels).predict(points),
    )
