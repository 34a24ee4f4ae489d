"""The equation fit in a study: its prior, its bounds, noise, and a new start."""

import numpy as np
import pytest

import iclops
from iclops.core.errors import IclopsError
from iclops.operators.equations.terms import Term
from iclops.report.selection import select
from support import drifting, plan_of

HEAT = {"family": "evolution", "always": ["diffusion", "advection"], "points": 40}
QUICKLY = {"tasks": 6, "prompt_length": 4, "rollout": 3, "without": ["kernel_ridge"]}


def study(tasks=HEAT, model="equation", train=None, **test):
    experiment = {"name": "fit", "kind": "operators", "tasks": tasks, "test": QUICKLY | test}
    return experiment | {"model": {"architecture": model}, "train": {"tasks": 24, **(train or {})}}


def scores(project, config):
    project.write(config, seeds=[0])
    project.run_here()
    metrics = project.metrics("fit")

    def score(metric="relative_error", **where):
        return select(metrics, metric, **{"horizon": 3} | where).value.item()

    return score


def test_it_learns_its_prior_and_is_scored_on_a_clean_truth(project):
    score = scores(project, study(shifts={"noisy": {"tasks": {"noise": 0.05}}}))
    assert score() < 1e-4
    assert 1e-3 < score(shift="noisy") < 0.025
    assert score(shift="noisy") < score(shift="noisy", method="untrained")
    assert score("coverage", shift="noisy") > 0.6
    prior = iclops.load(project.folder / "results/study/fit").forecaster().prior
    chances, means, _ = prior.of([Term("Δ", (0,)), Term("x", (0,)), Term("x", (0, 0))])
    assert chances[0] > 0.9 < chances[1]
    assert chances[2] < 0.1
    assert means[0] > 0


def test_a_new_start_has_the_prompts_equation_and_another_state(project):
    score = scores(project, study(train={"tasks": 4}, start="new"))
    assert score() < 1e-3
    assert score(method="nearest_pair") > 0.5
    assert score(method="last_frame", horizon=1) < 0.5


def test_recorded_trajectories_of_one_equation_start_each_other(project):
    np.save(project.folder / "waves.npy", drifting(20, speed=0.04))
    tasks = {"family": "recorded", "path": "waves.npy", "periodic": True}
    score = scores(project, study(tasks, train={"tasks": 4}, start="next"))
    assert score() < 1e-3 < 0.1 < score(method="nearest_pair")


def test_a_forecaster_reports_its_choices_and_a_network_its_bound(project):
    config = study(model="forecaster", train={"steps": 5})
    config["model"] = [{"architecture": "forecaster", "fits": 2}, {"architecture": "transformer"}]
    score = scores(project, config)
    assert score("chose_equation", model="forecaster", horizon=1) == 1
    assert score("error_bound", model="transformer") > score(model="transformer") > 0.01

    frames = np.sin(2 * np.pi * np.arange(40) / 40 - 0.1 * np.arange(9)[:, None])
    network = iclops.load(project.folder / "results/study/fit", model="transformer")
    with pytest.warns(UserWarning, match="estimated error"):
        prompted = network.condition(frames=frames[:5])
    errors = np.linalg.norm(prompted.rollout(4) - frames[5:], axis=1) / np.linalg.norm(frames[0])
    np.testing.assert_allclose(prompted.errors(4).estimate, errors, rtol=0.5)
    assert prompted.equation is None
    np.testing.assert_array_equal(prompted.rollout(2, start=frames[4]), prompted.rollout(2))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (study({"family": "icon_suite"}, rollout=None), r"model: equation: it needs trajectories"),
        (study(HEAT | {"channels": 2}, "forecaster"), r"model: forecaster trains on periodic"),
        (study(train={"steps": 9}), r"train\.steps: .*no effect on an equation fit"),
        (study({"family": "icon_suite"}, "transformer", rollout=None, start="new"), r"test\.start"),
    ],
)
def test_what_cannot_be_fitted_is_named_by_its_key(project, config, message):
    project.write(config)
    with pytest.raises(IclopsError, match=message):
        plan_of(project.folder / "study.yaml")
