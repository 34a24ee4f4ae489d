"""What scoring reports, for maps whose scores are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

from iclops.core.scoring import Predictor
from iclops.core.units import Units
from iclops.transport.test_set import Sampler, in_units
from iclops.transport.trials import Trial
from scoring import of_maps


@pytest.fixture
def trial(rng):
    """The true map is x ↦ 3x, and the queries have exactly the source's moments."""
    source, target, reference, ideal = rng.standard_normal((4, 200, 2))
    query = np.tile([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], (50, 1))
    return Trial("all", 0, source, 3 * target, query, 3 * reference, 3 * ideal, 3 * query)


def scores_of(method, trial, classify=None):
    scores = of_maps({"some": method}, [replace(trial, classify=classify)], 200)
    return {score.metric: score.estimate.value for score in scores}


def test_the_scores_of_a_map_have_their_closed_forms(trial):
    short = Predictor(lambda t: 1.5 * t.query)
    short.quadratic_penalty = 5
    scores = scores_of(short, trial)

    def loss(stretch):
        return 2 * ((stretch - 1) ** 2 + 5 * (stretch**2 - 9) ** 2)

    assert scores["transport_cost"] == pytest.approx(2 * 0.5**2)
    assert scores["map_error"] == pytest.approx(2 * 1.5**2)
    assert scores["l2_uvp"] == pytest.approx(25)
    least = minimize_scalar(loss, bounds=(1, 3)).fun
    assert scores["excess_loss"] == pytest.approx(loss(1.5) - least)


def test_the_scores_of_samples_are_those_of_the_generated_points(trial):
    def classify(points):
        return np.where(points[:, 0] > 50, "far", "near")

    trial = replace(trial, group="near")
    copies = scores_of(Sampler(lambda t: t.target), trial, classify)
    assert (copies["novelty"], copies["class_fidelity"]) == (0, 1)
    far = scores_of(Sampler(lambda t: t.target + 100), trial, classify)
    assert (far["c2st"], far["class_fidelity"]) == (1, 0)


def test_classes_count_equally_and_their_errors_add_in_squares(trial):
    costs = {"a": [1, 2, 6], "b": [3, 5], "c": [20, 30]}
    trials = [
        replace(trial, group=group, query=np.array([[1.0, 0], [0, 1]]) * cost**0.5, truth=None)
        for group, values in costs.items()
        for cost in values
    ]
    scores = of_maps({"zero": Predictor(lambda t: 0 * t.query)}, trials, 200)
    found = {score.group: score.estimate for score in scores if score.metric == "transport_cost"}
    errors = [stats.sem(values) for values in costs.values()]
    assert found["a"] == pytest.approx((3, errors[0]))
    assert found["all"] == pytest.approx(((3 + 4 + 25) / 3, np.sum(np.square(errors)) ** 0.5 / 3))


def test_a_function_of_standard_values_answers_in_the_targets_units(rng):
    sources, targets = (
        Units(np.array([1.0]), np.array([2.0])),
        Units(np.array([5.0]), np.array([3.0])),
    )
    x, y, query = rng.standard_normal((3, 4, 2))
    move = in_units(lambda x, y, query: x * y + query, sources, targets)
    np.testing.assert_allclose(move(2 * x + 1, 3 * y + 5, 2 * query + 1), 3 * (x * y + query) + 5)
