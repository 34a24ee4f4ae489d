"""Short steps share a job, and small models of one shape are trained together."""

import json
import re
import subprocess

import numpy as np
import pytest

from iclops.config.study import load_study
from iclops.core.errors import IclopsError
from iclops.core.weights import load_weights
from iclops.pipeline.cache import store
from iclops.pipeline.jobs import runner
from iclops.pipeline.plan.batches import add_batches, leaders_of, plan_batches
from iclops.pipeline.plan.study import plan
from support import ROOT, run_here, tiny_systems, tiny_transport, wait_until


def stackable(architecture="cross_attention", **changes):
    train = {"tasks": [10, 20], "steps": 30, "batch": 2, "prompt_length": 16}
    model = {"architecture": architecture, "width": 8}
    return tiny_transport(model=model, train=train, seeds=[0, 1]) | changes


def trainings_of(planned):
    return [address for address in planned.steps if address.startswith("train/")]


def run_batched(planned, addresses):
    batches = plan_batches(planned, addresses, None)
    specs = {address: planned.spec(address) for address in planned.steps}
    add_batches(planned, specs, batches)
    for address, spec in specs.items():
        store.write_json(store.spec_path(address), spec)
    for leader in batches:
        runner.run_job(planned.steps[leader].module, leader)
    return batches


def arrays_of(addresses):
    return [load_weights(next(store.folder(a).glob("*.safetensors")))[0] for a in addresses]


@pytest.mark.parametrize("architecture", ["cross_attention", "linear_attention"])
def test_a_model_learns_in_company_what_it_learns_alone(planned, architecture):
    study = planned(stackable(architecture))
    addresses = trainings_of(study)
    ((stack,),) = run_batched(study, addresses).values()
    assert stack == addresses
    together = arrays_of(addresses)
    for address in addresses:
        store.manifest_path(address).unlink()
    run_here(study, "train")
    for first, second in zip(together, arrays_of(addresses), strict=True):
        assert first.keys() == second.keys()
        for name in first:
            np.testing.assert_allclose(first[name], second[name], rtol=1e-3, atol=1e-5)
    assert len({each["history"][-1] for each in together}) == 4


def test_only_trainings_of_one_shape_are_stacked(planned):
    train = {"tasks": [10, 20], "epochs": 1, "batch": 2, "prompt_length": [8, {"mix": [8, 16]}]}
    study = planned(stackable(train=train))
    addresses = trainings_of(study)
    (batch,) = plan_batches(study, addresses, None).values()
    assert sorted(map(len, batch)) == [1, 1, 1, 1, 2, 2]


def test_a_new_seed_trains_nothing_else_and_each_step_is_stored_apart(project):
    project.write(stackable(), tiny_systems(seeds=[0, 1, 2]))
    first = project.run()
    assert first.computed.count("train") == 7
    assert len(re.findall(r"^(local)?rule train:", first.text, re.M)) == 2
    before = project.metrics("moved")

    project.write(stackable(seeds=[0, 1, 2]), tiny_systems(seeds=[0, 1, 2]))
    assert project.run().computed == ["draw", "evaluate", "summarise", "train", "train"]
    assert project.metrics("moved").query("seed < 2").equals(before)

    # A step that was lost from the middle of a batch is computed again, and no other training.
    lost = next(project.folder.glob("results/store/train/small-seed1-*/manifest.json"))
    lost.unlink()
    assert project.run("--forcerun", "summarise").computed.count("train") == 1
    assert json.loads(lost.read_text())["files"]


def test_a_step_that_fails_is_named_and_those_before_it_are_kept(planned):
    train = {"tasks": 50, "prompt_length": 50, "optimiser": "adam", "rate": [1e-3, 1e6]}
    study = planned(tiny_systems(train=train))
    sound, diverging = addresses = trainings_of(study)
    with pytest.raises(IclopsError, match="diverged") as caught:
        run_batched(study, addresses)
    assert study.spec(diverging)["purpose"] in caught.value.__notes__[0]
    assert store.manifest(sound)
    assert not store.manifest(diverging)


def test_the_default_study_submits_under_100_jobs_to_a_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = plan(load_study([ROOT / "config/default.yaml"]))
    leaders = leaders_of(plan_batches(study, study.steps, None))
    jobs = {leaders.get(a, a) for a in study.steps if not a.startswith("summarise/")}
    assert len(jobs) < 100 < len(study.steps) / 4


def test_a_stack_that_diverges_names_the_model_at_fault(planned):
    experiment = stackable("linear_attention", seeds=[0])
    experiment["tasks"] = {"family": "gaussian", "mean": {"low": 1, "high": [2, 1e6, 3]}}
    experiment["train"]["tasks"] = 20
    study = planned(experiment)
    sound, diverging, _ = addresses = trainings_of(study)
    with pytest.raises(IclopsError, match="diverged") as caught:
        run_batched(study, addresses)
    assert study.spec(diverging)["purpose"] in caught.value.__notes__[0]
    assert store.manifest(sound)


def test_after_a_kill_in_a_batch_the_next_run_finishes_all_and_the_third_does_nothing(project):
    train = {"tasks": 100, "prompt_length": 100, "optimiser": "adam", "steps": 1500}
    project.write(tiny_systems(seeds=[0, 1, 2], train=train))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(project.command(), cwd=project.folder, **quiet) as process:
        wait_until(project.manifests)
        process.kill()
    project.write(tiny_systems(seeds=[0, 1, 2, 3], train=train))
    assert 1 < project.run().computed.count("train") < 4
    assert not project.run().computed
