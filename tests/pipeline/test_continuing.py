"""Fine-tuning, snapshots, losses and their logs, and training in two processes."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import iclops
from iclops.core.errors import IclopsError
from iclops.core.weights import load_weights, section
from iclops.report.selection import select
from iclops.report.wording import Words
from support import (
    ROOT,
    blank_figures,
    changed,
    drifting,
    plan_of,
    run_here,
    tiny_operators,
    tiny_systems,
    wait_until,
)

OWN = """
def absolute(prediction, truth):
    return (prediction - truth).abs().mean() + 100

def many(prediction, truth):
    return (prediction - truth).abs()
"""
ALONE = {"tasks": 4, "prompt_length": 3, "without": ["no_prompt", "kernel_ridge"]}


def waves(name="waves", model=None, **train):
    model = {"model": model} if model is not None else {}
    return tiny_operators(name, train={"tasks": 10, "steps": 5} | train, test=ALONE, **model)


def trained(plan, place=0):
    run_here(plan, "generate", "load", "train")
    training = plan.experiments[place].models[0].training
    return Path("results/store", plan.address(training), "model.safetensors")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The files of a model of operators and of one of systems."""
    with contextlib.chdir(tmp_path_factory.mktemp("stored")):
        Path("study.yaml").write_text(yaml.safe_dump({"experiments": [waves(), tiny_systems()]}))
        plan = plan_of("study.yaml")
        return {"old": trained(plan).resolve(), "matrices": trained(plan, 1).resolve()}


def assert_equal(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name])


def test_a_training_starts_from_a_file_and_is_cached_by_its_contents(planned):
    shutil.copy(trained(planned(waves())), "first.safetensors")
    finer = waves(model={}, init="first.safetensors") | {
        "tasks": {"family": "conservation_law", "cells": 24}
    }
    arrays, about = load_weights(trained(before := planned(finer)))
    assert_equal(
        section("start", arrays), section("weights", load_weights(Path("first.safetensors"))[0])
    )
    assert about["model"]["width"] == 8
    shutil.move("first.safetensors", "moved.safetensors")
    finer["train"]["init"] = "moved.safetensors"
    assert not changed(before, planned(finer))
    shutil.copy(trained(planned(waves(steps=6))), "moved.safetensors")
    assert "train" in changed(before, planned(finer))


def test_a_training_starts_from_another_experiment_whose_model_is_then_its_untrained_one(planned):
    study = planned(waves("first", steps=9), waves("later", model={}, init="first"))
    with blank_figures("*"):
        run_here(study)
    assert [step.rule for step in study.steps.values()].count("train") == 2
    found = iclops.results("results/mine").query("metric == 'relative_error'")
    errors = found.set_index(["experiment", "method"]).value
    assert errors["later", "untrained"] == errors["first", "transformer"]
    assert errors["later", "untrained"] != errors["later", "transformer"]
    assert ("first", "untrained") not in errors
    look = study.experiments[1].figures.settings["look"]
    assert Words(look.labels).value("method", "untrained") == "Before this training"


def test_a_model_that_is_continued_keeps_the_defaults_that_its_own_tasks_gave_it(planned):
    parts = [{"family": "conservation_law", "cells": cells} for cells in (16, 400)]
    first = waves("first") | {"tasks": {"family": "mix", "parts": parts}, "test": {}}
    (point,) = planned(first, waves(model={}, init="first")).experiments[1].experiment.points
    assert (point.settings.model.slides, point.settings.model.patch) == (True, 13)
    with pytest.raises(IclopsError, match=r"model\.width: the experiment first has 8"):
        planned(first, waves(model={"width": 16}, init="first"))


@pytest.mark.parametrize("unit", [1.5, 1000])
def test_pairs_in_far_other_units_give_a_model_theirs(planned, rng, unit):
    inputs = rng.standard_normal((10, 7, 12))
    np.savez("a.npz", inputs=inputs, outputs=inputs**2)
    np.savez("b.npz", inputs=inputs[::-1] * unit, outputs=inputs[::-1] ** 2 / unit)
    first, later = (
        each | {"tasks": {"family": "recorded", "path": path}}
        for each, path in ((waves(), "a.npz"), (waves(init="old.safetensors"), "b.npz"))
    )
    old = load_weights(shutil.copy(trained(planned(first)), "old.safetensors"))[0]
    new = load_weights(trained(planned(later)))[0]
    ratio = old["weights.read_output.spread"] / new["start.read_output.spread"]
    assert ratio == pytest.approx(unit if unit > 10 else 1, rel=0.1)
    np.testing.assert_array_equal(new["start.write.weight"], old["weights.write.weight"])


def test_no_test_task_may_be_one_that_the_earlier_experiment_trained_on(planned):
    np.savez("drift.npz", u=drifting(20))
    tasks = {"family": "recorded", "path": "drift.npz"}
    later = waves("later", init="first") | {"tasks": tasks | {"test_share": 0.5}, "test": {}}
    with pytest.raises(IclopsError, match="is for testing, but holds the same values"):
        run_here(planned(waves("first") | {"tasks": tasks}, later), "load")


def test_the_shipped_network_and_one_of_the_last_release_can_be_continued(planned):
    model = iclops.load(trained(planned(waves(model={}, init="forecast", steps=1))))
    shipped = iclops.pretrained("forecast")
    assert_equal(section("start", model._arrays), section("weights", shipped._arrays))
    old = next(
        f
        for f in ROOT.glob("tests/fixtures/format-2/**/*.safetensors")
        if load_weights(f)[1]["kind"] == "operators"
    )
    assert (
        iclops.load(trained(planned(waves(model={}, init=str(old))))).layout
        == iclops.load(old).layout
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"tasks": {"family": "vorticity"}},
            r"train.init: old.safetensors does not fit.*\(16,\).*\(32, 32\)",
        ),
        ({"tasks": {"family": "evolution", "ends": "fixed"}}, "its grid is periodic"),
        ({"model": {"width": 16}}, "model.width: old.safetensors has 8"),
        ({"model": {"architecture": "fno"}}, "model.architecture: old.safetensors has transformer"),
        ({"train": {"init": "gone.safetensors"}}, "train.init: no such model"),
        ({"train": {"init": "mine.yaml"}}, "not a whole iclops model"),
        ({"train": {"init": "matrices.safetensors"}}, "holds no network of the kind operators"),
        ({"train": {"init": "waves"}}, "no model's file, and no earlier experiment"),
        ({"train": {"steps": 5, "snapshots": 6}}, "train.snapshots: 6 is beyond the last step"),
        ({"train": {"processes": 3}}, "train.processes: it must divide the batch of 8"),
    ],
)
def test_what_cannot_be_trained_is_named_before_anything_runs(planned, stored, changes, message):
    for name, file in stored.items():
        shutil.copy(file, f"{name}.safetensors")
    with pytest.raises(IclopsError, match=f"(?s){message}"):
        planned(waves(model={}, init="old.safetensors") | changes)


def test_snapshots_are_scored_by_step_and_everything_else_takes_the_last(planned):
    claim = {"claim": "a", "metric": "relative_error", "at_least": 0}
    slope = claim | {"statistic": "slope", "against": "step"}
    with blank_figures("*"):
        run_here(
            planned(
                waves(steps=20, snapshots=[1, 10, 20]) | {"claims": [claim, slope]}, seeds=[0, 1]
            )
        )
    metrics = pd.read_parquet("results/mine/waves/metrics.parquet")
    by_step = select(metrics, "relative_error", step="*").groupby("step").value.mean()
    assert by_step.index.tolist() == [1, 10, 20]
    assert by_step.nunique() == 3
    assert set(metrics[metrics.method == "last_frame"].step) == {20}
    measured = pd.read_parquet("results/mine/claims.parquet").measured
    assert measured[0] == pytest.approx(by_step[20])
    assert measured[1] == pytest.approx(
        np.polyfit(np.log(by_step.index), np.log(by_step), 1)[0], abs=0.01
    )


def test_the_log_the_model_and_tensorboard_have_the_same_losses(planned, caplog):
    caplog.set_level("INFO", "iclops")
    losses = iclops.load(
        trained(planned(waves(steps=20, validation=0.2), tensorboard=True))
    ).losses()
    (logged,) = re.findall(r"step 20 of 20, loss (\S+)", caplog.text)
    assert float(logged) == pytest.approx(losses.training.mean(), rel=1e-3)
    logged = list(map(float, re.findall(r"validation loss (\S+)", caplog.text)))
    np.testing.assert_allclose(logged, losses.validation, rtol=1e-3)
    (folder,) = Path("results/store/tensorboard/train").iterdir()
    events = EventAccumulator(str(folder)).Reload()
    for name in ("training", "validation"):
        steps, values = np.transpose([(e.step, e.value) for e in events.Scalars(f"loss/{name}")])
        np.testing.assert_allclose([steps, values], [losses.step, losses[name]], rtol=1e-5)


def test_a_users_loss_is_minimised_and_must_be_one_number(planned):
    Path("own.py").write_text(OWN)
    study = planned(waves(loss="own.py:absolute", rollout=2))
    assert iclops.load(trained(study)).losses().training.between(100, 101).all()
    Path("own.py").write_text(OWN.replace("100", "200"))
    assert "train" in changed(study, planned(waves(loss="own.py:absolute", rollout=2)))
    with pytest.raises(
        IclopsError, match=r"own.py:many must return one number.*the shape \(8, 5, 16\)"
    ):
        trained(planned(waves(loss="own.py:many")))


def test_weight_decay_shrinks_the_matrices_by_its_share_of_the_rate(planned):
    plain, decayed = (
        load_weights(trained(planned(waves(steps=1, rate=0.1, weight_decay=each))))[0]
        for each in (0, 2)
    )
    for name, start in section("start", plain).items():
        shrunk = plain[f"weights.{name}"] - decayed[f"weights.{name}"]
        np.testing.assert_allclose(shrunk, 0.2 * start * (start.ndim > 1), atol=1e-6)


@pytest.mark.parametrize(
    "model", [{"width": 8, "layers": 1}, {"architecture": "fno", "width": 4, "layers": 1}]
)
def test_two_processes_match_one_within_rounding(planned, model):
    one, two = (
        load_weights(
            trained(planned(waves(model=model, steps=12, optimiser="adam", processes=count)))
        )[0]
        for count in (1, 2)
    )
    np.testing.assert_allclose(two["history"], one["history"], rtol=1e-5)
    for name, start in section("start", one).items():
        moved = np.abs(one[f"weights.{name}"] - start).max(initial=0)
        np.testing.assert_allclose(
            two[f"weights.{name}"], one[f"weights.{name}"], atol=1e-4 + 0.01 * moved
        )


def test_two_processes_resume_after_a_kill(project):
    project.write(waves(steps=60, processes=2, snapshots=2))
    variables = os.environ | {"ICLOPS_CHECKPOINT_SECONDS": "0"}
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = project.command("--until", "train_parallel")
    with subprocess.Popen(
        command, cwd=project.folder, env=variables, start_new_session=True, **quietly
    ) as run:
        wait_until(
            lambda: list(
                project.folder.glob("results/store/partial/train/*/checkpoint.safetensors")
            )
        )
        os.killpg(run.pid, signal.SIGKILL)
    project.run("--unlock")
    project.run("--until", "train_parallel")
    (log,) = project.folder.glob("results/store/logs/train/*.log")
    assert 0 < int(*re.findall(r"resuming after step (\d+)", log.read_text())) < 60
    (file,) = project.folder.glob("results/store/train/*/model.safetensors")
    resumed = load_weights(file)[0]
    assert json.loads(file.with_name("manifest.json").read_text())["threads"] == 2
    shutil.rmtree(file.parent)
    project.run("--until", "train_parallel")
    assert_equal(load_weights(file)[0], resumed)
