"""Which jobs get a GPU, and what happens when it does not work. All the GPUs here are stand-ins."""

import os
import re
import sys
from types import SimpleNamespace

import pytest
import torch
from yte import process_yaml

from iclops.config.study import load_study
from iclops.core.errors import IclopsError
from iclops.pipeline.jobs.devices import claim_device, count_cards
from iclops.pipeline.plan.study import plan
from support import ROOT, tiny_operators, tiny_systems, tiny_transport

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update it"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for it"


def sent_to_gpu(config, has_gpu=True, **overrides):
    addresses = plan(load_study([ROOT / "config" / config], overrides)).gpu_specs(has_gpu)
    return {address.rpartition("-seed")[0] or address.rpartition("-")[0] for address in addresses}


def test_small_trainings_go_to_a_gpu_only_when_told_to():
    small = {f"train/gaussian-tasks-{k}-{count}" for k in (1, 2, 8) for count in (2, 8, 32)}
    small |= {"train/gaussian-means", "train/gaussian-variances", "train/digits"}
    assert sent_to_gpu("default.yaml", device="cuda") == small | {"pretrain/digits"}
    assert not sent_to_gpu("default.yaml")
    assert not sent_to_gpu("quick.yaml")


@pytest.mark.parametrize("config", ["paper.yaml", "operators.yaml", "two-sided.yaml"])
def test_large_trainings_all_go_to_a_gpu_if_there_is_one_unless_told_not_to(config):
    planned = plan(load_study([ROOT / "config" / config]))
    networks = {a for a in planned.steps if "train/" in a and "one_layer" not in a}
    sent = planned.gpu_specs(True).keys()
    scoring = {address for address in sent if address.startswith("evaluate/")}
    assert sent - scoring == networks
    assert bool(scoring) == (config == "operators.yaml")
    assert not sent_to_gpu(config, device="cpu")
    assert not planned.gpu_specs(False)


def test_the_jobs_of_an_array_all_ask_for_the_most():
    planned = plan(load_study([ROOT / "config/paper.yaml"]))
    specs = planned.gpu_specs(True)
    for rule in ("train", "pretrain"):  # an array holds the jobs of one rule
        array = [address for address in specs if planned.steps[address].rule == rule]
        (asked,) = {specs[address]["mem_mb"] for address in array}
        assert asked > max(planned.steps[address].resources.mem_mb for address in array)


def fake_program(folder, name, text):
    """The PATH under which it is found."""
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


@pytest.mark.parametrize(("visible", "count"), [(None, 2), ("", 0), ("1", 1)])
def test_the_driver_counts_the_cards(tmp_path, monkeypatch, visible, count):
    monkeypatch.setenv(
        "PATH", fake_program(tmp_path, "nvidia-smi", "echo 'GPU 0: A'; echo 'GPU 1: B'")
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert count_cards() == count


@pytest.fixture
def cards(monkeypatch, tmp_path):
    """Two cards. Torch raises what is put in `faults`, under the key `driver` or a card's name."""
    faults, ones = {}, torch.ones

    def fail_if(key):
        if key in faults:
            raise RuntimeError(faults[key])

    def properties(index):
        fail_if("driver")
        return SimpleNamespace(name=f"card {index}", uuid=index)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    monkeypatch.setattr(torch, "ones", lambda size, device: fail_if(device) or ones(size))
    monkeypatch.chdir(tmp_path)
    return faults


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ({"driver": OLD_DRIVER}, "too old"),
        ({"cuda:0": NO_KERNEL, "cuda:1": NO_KERNEL}, "card 0: CUDA error: no kernel image"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named_and_passed_over(cards, faults, cause, caplog):
    cards |= faults
    with claim_device("auto") as device:
        assert device == ("cpu", "cpu")
    assert cause in caplog.text
    with pytest.raises(IclopsError, match=cause), claim_device("cuda"):
        pass


def test_under_mig_only_the_cards_that_cuda_has_are_counted(cards, monkeypatch):
    def properties(index):
        assert index < 1, "Invalid device id"  # as torch has it, once CUDA has started
        return SimpleNamespace(name="slice", uuid=index)

    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    with claim_device("cuda") as device:
        assert device == ("cuda:0", "slice")


def test_one_good_card_of_two_is_used(cards):
    cards["cuda:0"] = NO_KERNEL
    with claim_device("auto") as (device, _):
        assert device == "cuda:1"


def test_jobs_take_a_card_each_and_share_only_when_there_are_more(cards):
    with (
        claim_device("auto") as first,
        claim_device("auto") as second,
        claim_device("auto") as third,
    ):
        assert [first[0], second[0], third[0]] == ["cuda:0", "cuda:1", "cuda:0"]


def test_jobs_wait_for_the_one_card_and_their_own_torch_decides(project, tmp_path):
    """The driver shows a card, which the jobs' torch does not find."""
    project.write(project.for_a_gpu(tiny_transport(seeds=[0, 1])))
    path = fake_program(tmp_path, "nvidia-smi", "echo 'GPU 0: pretend'")
    text = project.run("--until", "train_gpu", PATH=path, CUDA_VISIBLE_DEVICES="99").text
    events = re.findall(r"rule (train_gpu):|Finished jobid: \d+ \(Rule: (train_gpu)", text)
    assert [bool(start) for start, _ in events] == [True, False, True, False]
    assert "2 trainings found no usable GPU and ran on the CPU" in text


def test_each_rule_has_its_own_resources(project):
    project.write(tiny_systems(), tiny_transport(), device="cuda")
    text = project.run("-n", "--set-resources", "train:runtime=77", "train_gpu:qos=gpu").text
    plain, on_gpu = (
        set(re.search(rf"rule {rule}:.*?resources: (.*?)\n", text, re.S)[1].split(", "))
        for rule in ("train", "train_gpu")
    )
    assert "runtime=77" in plain
    assert "gpu" not in " ".join(plain)
    assert {"qos=gpu", "gpu=1"} <= on_gpu


def test_a_module_may_rename_or_leave_out_the_rules(project):
    config = {"experiments": [tiny_transport()], "device": "cuda"}
    (project.folder / "Mine").write_text(
        f"module iclops:\n    snakefile: 'Snakefile'\n    config: {config!r}\n"
        "use rule * from iclops exclude pretrain as *_x\n"
    )
    options = [
        "-n",
        "-s",
        "Mine",
        "--set-resources",
        "train_gpu_x:runtime=77",
        "--until",
        "train_gpu_x",
    ]
    text = project.call([sys.executable, "-m", "snakemake", *options]).text
    assert "runtime=77" in text.partition("rule train_gpu_x:")[2]


@pytest.mark.parametrize(
    ("sacct", "command"),
    [("true", "sacct"), ("echo Slurm accounting storage is disabled >&2; false", "squeue")],
)
def test_squeue_is_asked_only_without_accounting(sacct, command, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", fake_program(tmp_path, "sacct", sacct))
    with (ROOT / "profiles/slurm/config.yaml").open() as profile:
        assert process_yaml(profile, require_use_yte=True)["slurm-status-command"] == command


def test_on_a_cluster_each_process_asks_for_a_gpu_and_so_does_the_scoring(project):
    project.write(tiny_operators(train={"tasks": 4, "steps": 5, "processes": 4}), device="cuda")
    jobs = project.run("--profile", "profiles/slurm", "--dry-run").text
    for rule, wanted in (("train_parallel_gpu", {"gpu=4", "tasks=4"}), ("evaluate_gpu", {"gpu=1"})):
        asked = re.search(rf"rule {rule}:.*?resources: (.*?)\n", jobs, re.S)[1]
        assert wanted <= set(asked.split(", "))
