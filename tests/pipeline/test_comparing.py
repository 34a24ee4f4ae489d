"""Several models, sweeps inside a shift, validation tasks, and claims across experiments."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iclops
from iclops.systems.family import Systems
from iclops.systems.report.pictures import whitened_weights
from support import changed, run_here, tiny_systems, tiny_transport

SCORING = ("generate", "discretise", "train", "evaluate", "summarise")
DEEP = {"layers": [2, 3], "train": {"steps": 3, "tasks": 30}}


def scored(plan):
    run_here(plan, *SCORING)
    folder = Path("results/store", plan.address(plan.experiments[0].summary))
    return pd.read_parquet(folder / "metrics.parquet")


def test_a_study_that_compares(planned):
    error = {"metric": "relative_error", "at_most": 1}
    several = tiny_systems(
        "several",
        model=[{"name": "paper"}, DEEP],
        claims=[
            {"claim": "a", "where": {"model_layers": 3}, "over": {"model": "paper"}, **error},
            {"claim": "b", "statistic": "r2", "against": "test_prompt_length", **error},
        ],
    )
    shifted = tiny_systems("shifted", paper="A title", figures={"methods": "transformer"})
    shifted["test"]["shifts"] = {"mixed": {"covariates": {"rho": [0.1, 0.3]}}}
    across = {"claim": "c", "where": {"model": "paper"}, "over": {"experiment": "shifted"}, **error}
    overlay = {"name": "both", "experiments": ["shifted", "several"], "claims": [across]}
    run_here(planned(several, shifted, seeds=[0, 1], overlays=[overlay]))

    frame = iclops.results("results/mine")
    assert len(frame) == sum(map(len, map(pd.read_parquet, Path().glob("results/mine/*/m*quet"))))
    settings = frame[["experiment", "model", "model_layers", "train_steps", "train_tasks"]]
    assert settings.drop_duplicates().to_numpy().tolist() == [
        ["several", "paper", 1, 2000, 100],
        ["several", "deep", 2, 3, 30],
        ["several", "deep", 3, 3, 30],
        ["shifted", "one_layer", 1, 2000, 100],
    ]
    distances = frame.query("metric == 'covariance_distance' and shift != 'none'")
    np.testing.assert_allclose(distances.value, 2 * distances.shift_covariates_rho)  # (d − 1)ρ
    assert set(distances["shift"]) == {"mixed (rho = 0.1)", "mixed (rho = 0.3)"}
    assert iclops.load("results/mine/several", model="deep", model_layers=3, seed=0).dim == 3

    errors = frame.query("experiment == 'several' and metric == 'relative_error'")
    errors = errors[errors.method == "transformer"]
    by_layers = errors.pivot(index=["seed", "test_prompt_length"], columns="model_layers").value
    worst = (by_layers[3] / by_layers[1]).groupby("seed").max()
    claims = pd.read_parquet("results/mine/claims.parquet").set_index("claim")
    assert claims.measured["a"] == pytest.approx(worst.mean())
    assert claims.verdict["b"] == "undefined"
    # The same model on the same tasks and prompts, in two experiments.
    assert claims.loc["c", ["experiment", "low", "high", "remark"]].tolist() == [
        "overlay-both",
        1,
        1,
        "",
    ]
    assert "paired by seed and task" in Path("results/mine/overlay-both.tex").read_text()
    assert "Oracle" not in Path("results/mine/shifted/tables.tex").read_text()

    page = html.unescape(Path("results/mine/report.html").read_text())
    for words in (
        "A = U D Uᵀ of size d = 3",
        "2 or 3 linear attention layers",
        "N = 30 tasks",
        "<i>A title</i>",
        "the correlation ρ = 0.3",
        "The relative squared error as m → ∞",
    ):
        assert words in page


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": [{}, {"layer": 2}]}, r"model\[1\]\.layer: unknown key"),
        ({"model": [{"train": {"steps": 0}}]}, r"model\[0\]\.train\.steps"),
        ({"model": [{"name": "a"}, {"name": "a"}]}, "'a' is repeated"),
        ({"model": ["deep"]}, r"model\[0\]: expected keys"),
        ({"figures": {"methods": ["orcale"]}}, "did you mean 'oracle'"),
        ({"figures": {"labels": {"train_task": "N"}}}, "did you mean 'train_tasks'"),
        ({"figures": {"width": "wide"}}, "column, page or a number"),
        ({"test": {"shifts": {"a": {"tasks": {"high": [2, 0]}}}}}, r"shifts\.a\.tasks\.low"),
        ({"test": {"shifts": {"a": {"tasks": {"scored_on": "test"}}}}}, "experiment's tasks"),
        (
            {"claims": [{"claim": "", "metric": "mmd2", "over": {"experiment": "b"}, "near": 0}]},
            "of an overlay",
        ),
    ],
)
def test_a_mistake_is_named_by_its_key(planned, changes, cause):
    with pytest.raises(iclops.IclopsError, match=cause):
        planned(tiny_systems(**changes))


@pytest.mark.parametrize(
    "experiment",
    [
        tiny_systems(),
        tiny_systems(tasks={"family": "elliptic", "space": {"dim": 3}}),
        tiny_transport(),
    ],
)
def test_validation_scores_the_same_model_on_other_tasks(planned, experiment):
    tuning = experiment | {"tasks": experiment["tasks"] | {"scored_on": "validation"}}
    plans = planned(experiment), planned(tuning)
    assert "train" not in changed(*plans)
    first, second = (
        scored(plan).query("method == 'untrained' and metric in ['floor_mse', 'map_error']")
        for plan in plans
    )
    assert len(first)
    # The untrained layer's floor depends on the tasks alone.
    assert (first[["value", "stderr"]] != second[["value", "stderr"]]).any(axis=None)


@pytest.mark.parametrize(
    ("rule", "tasks", "shift"),
    [
        ("generate", {"family": "rotated", "dim": 3}, {"high": 3}),
        (
            "discretise",
            {"family": "elliptic", "space": {"basis": "p1", "dim": 5}},
            {"space": {"basis": "sine"}, "potential": {"field": "lognormal", "amplitude": 3}},
        ),
    ],
)
def test_redrawn_tasks_give_the_metrics_of_stored_ones(planned, monkeypatch, rule, tasks, shift):
    experiment = tiny_systems(tasks=tasks, seeds=[3])
    experiment["test"]["shifts"] = {"other": {"tasks": shift}}
    redrawn = planned(experiment)
    metrics = scored(redrawn)
    monkeypatch.setattr("iclops.systems.plan._LARGEST_REDRAWN", 0)
    stored = planned(experiment)
    assert rule not in {step.rule for step in redrawn.steps.values()}
    assert changed(redrawn, stored) >= {rule, "train", "evaluate"}
    assert set(metrics["shift"]) == {"none", "other"}
    pd.testing.assert_frame_equal(scored(stored), metrics, check_exact=True)


def test_a_files_validation_matrices_are_neither_trained_nor_tested_on(tmp_path, rng):
    np.save(tmp_path / "a.npy", np.arange(1.0, 21)[:, None, None])
    tested, tuned = (
        Systems.resolve({"family": "file", "path": str(tmp_path / "a.npy"), "scored_on": part})
        for part in ("test", "validation")
    )
    parts = [each._scored_sample(rng, 99) for each in (tested, tuned)] + [tuned.sample(rng, 13)]
    assert [len(part) for part in parts] == [4, 3, 13]
    assert sorted(np.concatenate(parts).ravel()) == list(range(1, 21))


def test_the_gap_and_the_trivial_baseline_follow_the_training_tasks(planned):
    experiment = tiny_transport(tasks={"family": "gaussian", "mean": {"low": 0, "high": 3}})
    experiment["train"] |= {"tasks": [1, 200], "steps": 1}
    experiment["test"]["tasks"] = 40
    rows = scored(planned(experiment)).set_index(["metric", "method", "train_tasks"]).value
    # One training task is a worse guess of a new one's mean than the mean of them all.
    assert rows["map_error", "no_prompt", 1] > rows["map_error", "no_prompt", 200]
    assert (
        rows["generalisation_gap", "untrained", 1]
        > 3 * rows["generalisation_gap", "untrained", 200]
    )


def test_the_oracles_weights_are_drawn_as_the_identity(rng):
    root, weight = np.tril(rng.random((3, 3))) + np.eye(3), np.triu(rng.random((3, 3))) + np.eye(3)
    pair = whitened_weights(-5 * np.eye(3), np.linalg.inv(root @ root.T) / -5, root, weight)
    np.testing.assert_allclose(pair, [np.eye(3)] * 2, atol=1e-12)
