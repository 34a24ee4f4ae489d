"""Experiments of the kind `operators`, from the config to the published files."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import iclops
from iclops.config.study import load_study
from iclops.core.errors import IclopsError
from iclops.pipeline.plan.study import plan
from iclops.report.across import chosen_rows, overlay_tables
from iclops.report.selection import select
from iclops.report.settings import Overlay
from iclops.report.wording import Words
from iclops.systems.prompts import Prompts
from support import blank_figures, changed, drifting, run_here, tiny_operators, tiny_systems

OWN = """
import numpy as np, torch, iclops

class Scaling(iclops.OperatorFamily):
    shape: tuple = (6,)
    fault: str = ""
    def pairs(self, rng, count):
        inputs = rng.standard_normal((count, *self.shape))
        if self.fault == "nan" and count > 2:
            inputs[3] = np.nan
        return inputs, (rng.uniform(1, 2) * inputs)[self.fault == "ragged" :]

class Ratio(iclops.OperatorModel):
    def build(self, layout):
        return RatioNetwork()

class RatioNetwork(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.zeros(()))
    def forward(self, inputs, outputs, query):
        ratio = (inputs * outputs).sum((1, 2), True) / inputs.square().sum((1, 2), True)
        return self.gain * query * ratio

def kernel_ridge(inputs, outputs, query):
    return query

def exact(inputs, outputs, query):
    return query * (inputs * outputs).sum() / (inputs**2).sum()
"""
RATIO = {"model": {"architecture": "own.py:Ratio"}}
BRIEFLY = {"steps": 20, "rate": 0.03}
QUICKLY = {"tasks": 50, "steps": 80, "rate": 0.1}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    (folder / "own.py").write_text(OWN)
    np.savez(folder / "drift.npz", u=drifting(40))
    growth = {"claim": "Errors grow", "metric": "relative_error", "where": {"method": "last_frame"}}
    drift = {"family": "recorded", "path": "drift.npz", "periodic": True, "symmetries": "negate"}
    experiments = [
        tiny_operators(
            "drift",
            seeds=[0, 1],
            tasks=drift,
            train=BRIEFLY,
            test={"prompt_length": [1, 3], "rollout": 3},
            claims=[
                growth | {"statistic": "slope", "against": "horizon", "at_least": 0.5},
                growth | {"over": {"horizon": 3}, "at_most": 0.5},
            ],
        ),
        tiny_operators(
            "one-view",
            seeds=[0],
            tasks=drift,
            train=BRIEFLY,
            test={"prompt_length": 3, "average_views": False},
        ),
        tiny_operators("suite", tasks={"family": "icon_suite", "types": [9], "held_out": [2]}),
        tiny_operators(
            "own",
            tasks={"family": "own.py:Scaling"},
            train=QUICKLY,
            test={"tasks": 20, "baselines": "own.py:exact"},
            **RATIO,
        ),
        tiny_systems(
            "matrices",
            tasks={"family": "scalar", "dim": 3},
            train=QUICKLY,
            test={"tasks": 20, "baselines": ["own.py:kernel_ridge", "own.py:exact"]},
            **RATIO,
        ),
    ]
    overlay = {"name": "both", "experiments": ["drift", "own"]}
    with contextlib.chdir(folder), blank_figures("*.pdf"):
        Path("study.yaml").write_text(
            yaml.safe_dump({"experiments": experiments, "overlays": [overlay]})
        )
        run_here(plan(load_study([Path("study.yaml")])))
    return folder / "results/study"


def metrics_of(published, name):
    return pd.read_parquet(published / name / "metrics.parquet")


def test_rollouts_are_scored_by_horizon_on_tasks_that_were_not_trained_on(published):
    metrics = metrics_of(published, "drift")
    methods = "transformer no_prompt last_frame nearest_pair kernel_ridge"
    assert set(metrics.method) == set(methods.split())
    assert set(metrics.train_tasks) == {32}
    store, all_frames = published.parent / "store", drifting(40).astype(np.float32)
    tested, trained = sorted((np.load(file) for file in store.glob("load/*/frames.npy")), key=len)
    assert {each.tobytes() for each in [*tested, *trained]} == {f.tobytes() for f in all_frames}
    assert len(tested) == 8
    rows = select(metrics, "relative_error", method="last_frame", horizon=2, seed=0)
    errors = np.linalg.norm(tested[:, 5] - tested[:, 3], axis=1) / np.linalg.norm(
        tested[:, 5], axis=1
    )
    np.testing.assert_allclose(rows.value, [errors.mean()] * 2, rtol=1e-5)
    summary = pd.read_csv(published / "drift/summary.csv")
    assert set(summary.horizon) == {1, 2, 3}
    assert set(summary.seeds) == {2}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_scores_are_those_of_the_loaded_model_unless_views_are_not_averaged(published):
    tested = min((np.load(file) for file in published.glob("../store/load/*/frames.npy")), key=len)
    model = iclops.load(published / "drift", seed=0)
    errors = [np.linalg.norm(model.rollout(u[:4], 1) - u[4]) / np.linalg.norm(u[4]) for u in tested]
    averaged, plain = (
        select(metrics_of(published, name), "relative_error", test_prompt_length=3, seed=0)
        for name in ("drift", "one-view")
    )
    assert averaged.value.item() == pytest.approx(np.mean(errors), rel=1e-5)
    assert plain.value.item() != pytest.approx(np.mean(errors), rel=1e-4)


def test_claims_may_read_the_horizon(published):
    assert pd.read_parquet(published / "claims.parquet").verdict.tolist() == ["holds", "holds"]


def test_without_a_rollout_there_is_no_horizon_and_each_type_is_a_group(published):
    metrics = metrics_of(published, "suite")
    assert "horizon" not in metrics
    assert set(metrics.group) == {"all", "type-02", "type-09"}
    assert select(metrics, "relative_l1", method="known_form").value.max() < 1e-3
    assert set(iclops.results(published).query("experiment == 'suite'").horizon) == {1}


def test_the_figures_and_terms_are_published(published):
    for name, figures in {"drift": "prediction rollout horizon methods", "suite": "groups"}.items():
        assert set(figures.split()) <= {file.stem for file in (published / name).glob("*.png")}
    page = (published / "report.html").read_text()
    assert "of rollouts from 3 pairs" in page
    assert "A yardstick" in page
    assert (published / "overlay-both.png").exists()
    assert json.loads((published / "drift/experiment.json").read_text())["kind"] == "operators"


@pytest.mark.parametrize("name", ["own", "matrices"])
def test_a_users_network_learns_in_both_kinds_and_needs_its_prompt(published, name):
    errors = (
        select(metrics_of(published, name), "relative_error", method="*").groupby("method").value
    )
    assert errors.max()["transformer"] < 0.02 < 0.1 < errors.min()["no_prompt"]
    assert errors.min()["untrained"] == pytest.approx(1)
    assert errors.max()["exact"] < 1e-6


def test_a_systems_model_of_pairs_is_given_the_users_very_samples(published, rng):
    inputs, outputs, query = rng.standard_normal((3, 3, 3))
    seen = []
    with contextlib.chdir(published.parents[1]):
        solver = iclops.load(published / "matrices").predictor()
    spy = replace(solver, predict=lambda b: seen.append((b.inputs[0], b.outputs[0])) or b.query)
    spy(Prompts.from_samples(inputs, outputs), query[None])
    np.testing.assert_allclose(seen[0], [inputs, outputs])
    # A drawn prompt is a triangle with the right moments, which no model may take for samples.
    spy(Prompts(np.triu(inputs)[None], outputs[None], 3), query[None])
    np.testing.assert_allclose(seen[1][0].T @ seen[1][0] / 3, np.triu(inputs).T @ np.triu(inputs))
    assert seen[1][0].all()


def test_an_overlay_never_sets_one_horizon_against_another(published):
    tables = [metrics_of(published, name).assign(experiment=name) for name in ("drift", "own")]
    overlay = Overlay(name="both", experiments=["drift", "own"], where={"horizon": 3})
    with pytest.raises(IclopsError, match="experiment own: no row"):
        chosen_rows(overlay, tables)
    alone = overlay.model_copy(update={"experiments": ("drift",)})
    (table,) = overlay_tables(alone, chosen_rows(alone, tables[:1]), Words())
    assert "3 steps ahead" in table["title"]


def test_only_what_changed_runs_again(planned):
    before = planned(tiny_operators())
    shifted = {"tasks": 4, "shifts": {"other": {"tasks": {"flux": "tanh"}}}}
    assert "train" not in changed(before, planned(tiny_operators(test=shifted)))
    assert "generate" not in changed(before, planned(tiny_operators(model={"width": 24})))
    assert [step.rule for step in before.steps.values()].count("train") == 2


RECORDED = {"family": "recorded", "path": "drift.npz"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks": RECORDED, "test": {"rollout": 5}}, "drift.npz has 9 frames a task, and 11 are"),
        ({"tasks": RECORDED | {"every": 2}}, "train.*drift.npz has 5 frames a task, and 7 are"),
        ({"tasks": RECORDED | {"frames": "v"}}, "tasks.path.*has no array 'v'"),
        ({"tasks": RECORDED | {"path": "one.npz"}}, r"one.npz holds too few tasks \(1\)"),
        ({"tasks": RECORDED | {"symmetries": ["shift"]}}, "shift needs periodic"),
        (
            {"tasks": RECORDED, "test": {"shifts": {"more": {"tasks": {"test_share": 0.5}}}}},
            "would test on training tasks",
        ),
        (
            {"tasks": RECORDED | {"path": "."}, "test": {"shifts": {"b": {"tasks": RECORDED}}}},
            "would test on training tasks, from drift.npz",
        ),
        (
            {
                "tasks": {"family": "icon_suite", "types": 1},
                "test": {"tasks": 2, "shifts": {"b": {"tasks": {"types": [3, 4, 5]}}}},
            },
            "2 tasks are too few for 3 types",
        ),
        (
            {"test": {"shifts": {"flat": {"tasks": {"family": "vorticity"}}}}},
            r"frames of shape \(32, 32\) on a 2-D grid, but",
        ),
        ({"tasks": {"family": "icon_suite"}, "test": {"rollout": 2}}, "are no trajectories"),
        ({"tasks": {"family": "icon_suite", "types": [15]}}, "tasks.types"),
        ({"tasks": {"family": "conservation_law", "flux": "cubix"}}, "tasks.flux.*cubic"),
        ({"tasks": {"family": "own.py:Scaling", "shape": [4, 4]}}, "set grid_axes"),
        ({"tasks": {"family": "own.py:Scaling", "fault": "ragged"}}, r"Scaling: expected .*\(2, "),
        ({"test": {"baselines": "own.py:kernel_ridge"}}, "rename the function"),
        ({"test": {"prompt_length": 2000}}, "the limit is 256"),
        (
            {
                "claims": [
                    {"claim": "a", "metric": "relative_l1", "where": {"horizon": 2}, "near": 1}
                ]
            },
            "no column 'horizon'",
        ),
    ],
)
def test_a_bad_experiment_is_refused_before_it_runs(planned, changes, message):
    Path("own.py").write_text(OWN)
    coordinates = {"t": np.arange(9), "x": np.arange(20)}
    np.savez("drift.npz", u=drifting(20), **coordinates)
    np.savez("one.npz", u=drifting(1), **coordinates)
    with pytest.raises(IclopsError, match=f"(?s){message}"):
        planned(tiny_operators(**changes))


def test_a_family_that_gives_nan_is_named_with_its_task(planned):
    Path("own.py").write_text(OWN)
    study = planned(tiny_operators(tasks={"family": "own.py:Scaling", "fault": "nan"}))
    with pytest.raises(IclopsError, match="Scaling: task 1, pair 4 is not finite"):
        run_here(study, "generate")
