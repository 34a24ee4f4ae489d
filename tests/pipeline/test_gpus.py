"""Which jobs get a GPU, and what happens when it does not work. All the GPUs here are stand-ins."""

import json
import re
import sys
import tempfile
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from iclops.core.errors import IclopsError
from iclops.pipeline.config.schema import Study
from iclops.pipeline.config.study import load_study
from iclops.pipeline.jobs import devices
from iclops.pipeline.jobs.devices import CPU, SHARES, claim_device
from iclops.pipeline.plan.needs import Needs, Workload
from iclops.pipeline.plan.placement import Machine, for_gpu_rules, on_machine
from iclops.pipeline.plan.study import plan
from iclops.pipeline.run import cluster
from support import ROOT, tiny_systems, tiny_transport

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update it"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for it"


def sent_to_gpu(config, **overrides):
    planned = plan(load_study([ROOT / "config" / config], overrides))
    addresses = for_gpu_rules(planned.needs, planned.study.settings)
    return {address.rpartition("-seed")[0] or address.rpartition("-")[0] for address in addresses}


def test_small_trainings_go_to_a_gpu_only_when_told_to_or_with_graphs():
    able = {"pretrain/digits", "train/digits"}
    short = {f"train/gaussian-tasks-{k}-{count}" for k in (1, 2, 8) for count in (2, 8, 32)}
    short |= {"train/gaussian-means", "train/gaussian-variances"}
    assert sent_to_gpu("default.yaml", device="cuda") == able | short
    assert sent_to_gpu("default.yaml", cuda_graphs=True) == able
    assert sent_to_gpu("default.yaml") == {"pretrain/digits"}


def test_the_papers_trainings_all_go_to_a_gpu_unless_told_not_to():
    planned = plan(load_study([ROOT / "config/paper.yaml"]))
    trainings = {address for address in planned.steps if "train/" in address}
    jobs = on_machine(planned.needs, planned.study.settings, Machine(cores=64, gpus=1))
    assert jobs.keys() == trainings
    assert not sent_to_gpu("paper.yaml", device="cpu")


@pytest.mark.parametrize(("width", "trainings"), [(8, 0), (4096, 1)])
def test_a_users_network_is_placed_by_its_weights(width, trainings, planned, tmp_path):
    (tmp_path / "own.py").write_text(
        "import iclops, torch\n"
        "class Wide(iclops.TransportModel):\n"
        f"    def build(self, dim): return torch.nn.Linear({width}, {width})\n"
    )
    found = planned(tiny_transport(model={"architecture": "own.py:Wide"}, train={}))
    assert len(for_gpu_rules(found.needs, found.study.settings)) == trainings


def test_many_cores_beat_a_queue_for_one_card():
    """Each of these takes 100 s on a core, and 23 s on a card that four can share."""
    steps = {str(seed): Needs(workload=Workload(1000, 0.1)) for seed in range(40)}
    assert len(on_machine(steps, Study(), Machine(cores=16, gpus=1))) == 40
    assert len(on_machine(steps, Study(), Machine(cores=40, gpus=1))) == 0
    assert len(on_machine(steps, Study(), Machine(cores=40, gpus=3))) == 40
    assert len(on_machine({"0": steps["0"]}, Study(), Machine(cores=40, gpus=1))) == 1
    assert len(on_machine(steps, Study(device="cuda"), Machine(cores=40, gpus=1))) == 40


@given(
    st.integers(1, 50), st.integers(1, 64), st.integers(1, 4), st.floats(1e-3, 30), st.booleans()
)
def test_by_the_estimates_a_gpu_never_makes_a_study_later(count, cores, gpus, step, graphs):
    steps = dict.fromkeys(map(str, range(count)), Needs(workload=Workload(2000, step)))
    jobs = on_machine(steps, Study(cuda_graphs=graphs), Machine(cores, gpus))
    without = -(-count // cores) * 2000 * step
    for job in jobs.values():
        at_once = min(cores, gpus * (SHARES if job.shared else 1))
        assert -(-count // at_once) * job.needs.seconds <= without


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
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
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
        assert device == CPU
    assert cause in caplog.text
    with pytest.raises(IclopsError, match=cause), claim_device("cuda"):
        pass


def test_under_mig_only_the_cards_that_cuda_has_are_counted(cards, monkeypatch):
    def properties(index):
        assert index < 1, "Invalid device id"  # as torch has it, once CUDA has started
        return SimpleNamespace(name="slice", uuid=index)

    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    assert devices.survey() == ([devices.Device("cuda:0", "slice", "0")], [])


def test_one_good_card_of_two_is_used(cards):
    cards["cuda:0"] = NO_KERNEL
    with claim_device("auto") as device:
        assert devices.survey().gpus == [device]
    assert device.torch_name == "cuda:1"


def test_a_card_that_serves_one_process_at_a_time_is_waited_for(cards, monkeypatch):
    cards |= dict.fromkeys(
        ["cuda:0", "cuda:1"], "CUDA-capable device(s) is/are busy or unavailable"
    )
    monkeypatch.setattr(devices.time, "sleep", lambda seconds: cards.pop("cuda:1"))
    with claim_device("cuda", shared=True) as device:
        assert device.torch_name == "cuda:1"


def test_large_jobs_have_a_card_each_and_small_ones_share(cards):
    taken = []

    def third_large_job():
        with claim_device("auto") as device:
            taken.append(device)

    waiting = threading.Thread(target=third_large_job)
    with claim_device("auto") as first, ExitStack() as small_jobs:
        small = {small_jobs.enter_context(claim_device("auto", True)) for _ in range(SHARES)}
        with claim_device("cuda") as second:
            assert small == {second} != {first}
            waiting.start()
            waiting.join(0.2)
            assert not taken
        waiting.join()
    assert taken == [second]


def pretend(project, cards):
    """Give the project's copy of iclops this expression for the cards, and run them on the CPU."""
    project.favour_gpus()
    project.edit("pipeline/jobs/devices.py", "list(_cards())", cards)
    project.edit("pipeline/jobs/devices.py", 'f"cuda:{index}"', '"cpu"')


def test_a_job_starts_only_once_a_card_is_free(project, tmp_path):
    pretend(project, '[type("Card", (), {"name": "pretend", "uuid": 0})]')
    project.write(tiny_transport(seeds=[0, 1]), cuda_graphs=True)
    text = project.run("--until", "train", TMPDIR=str(tmp_path)).text
    events = re.findall(r"rule (train_gpu):|Finished jobid: \d+ \(Rule: (train_gpu)", text)
    assert [bool(start) for start, _ in events] == [True, False, True, False]
    for log in project.folder.glob("results/store/logs/train/*"):
        assert "on pretend" in log.read_text()
        assert "has a CUDA graph" in log.read_text()


def test_a_run_says_that_the_driver_is_too_old_and_uses_the_cpu(project):
    pretend(project, f"exec('raise RuntimeError(\"{OLD_DRIVER}\")')")
    sizes = {"tasks": 2, "steps": 1, "batch": 8, "queries": 2, "prompt_length": 128}
    project.write(tiny_transport(model={"width": 512}, train=sizes))
    outcome = project.iclops("run", "study.yaml", "--until", "train", "--cores", "2")
    assert re.search(r"too old \(found version 11040\).*This run uses the CPU", outcome.text)
    (manifest,) = project.folder.glob("results/store/train/*/manifest.json")
    made = json.loads(manifest.read_text())
    assert (made["device"], made["threads"]) == ("cpu", 2)  # on a GPU it would have had one


def test_what_is_set_for_train_reaches_the_gpu_jobs_too(project):
    project.write(tiny_systems(), tiny_transport(), device="cuda")
    settings = ["train:runtime=240", "train:qos=long", "train_gpu:qos=gpu", "train_gpu:gres=gpu:1"]
    text = project.run("-n", "--set-resources", *settings, "--set-threads", "train=2").text
    plain, on_gpu = (
        re.search(rf"rule {rule}:.*?threads: 2\s+resources: (.*?)\n", text, re.S)[1].split(", ")
        for rule in ("train", "train_gpu")
    )
    assert {"runtime=240", "qos=long"} <= set(plain)
    assert "gpu" not in " ".join(plain)
    assert {"runtime=240", "qos=gpu", "gres=gpu:1"} <= set(on_gpu)
    assert "gpu=1" not in on_gpu


def test_a_module_may_rename_or_leave_out_the_rules(project):
    config = {"experiments": [tiny_transport()], "device": "cuda"}
    (project.folder / "Mine").write_text(
        f"module iclops:\n    snakefile: 'Snakefile'\n    config: {config!r}\n"
        "use rule * from iclops exclude pretrain as *_x\n"
    )
    options = ["-n", "-s", "Mine", "--set-resources", "train_x:runtime=77", "--until", "train_x"]
    text = project.call([sys.executable, "-m", "snakemake", *options]).text
    assert "runtime=77" in text.partition("rule train_gpu_x:")[2]


def test_the_jobs_of_an_array_all_ask_for_the_most():
    sizes = {"train/a": (1, 9), "train/b": (5, 2), "train/c": (7, 3), "draw/d": (2, 2)}
    specs = {a: {"needs": {"mem_mb": mb, "runtime": minutes}} for a, (mb, minutes) in sizes.items()}
    settings = SimpleNamespace(array_jobs="evaluate, train_gpu")
    cluster.even_out_arrays(settings, specs, {"train/a": None, "train/b": None})
    asked = [tuple(spec["needs"].values()) for spec in specs.values()]
    assert asked == [(5, 9), (5, 9), (7, 3), (2, 2)]


@pytest.mark.parametrize(
    ("sacct", "command"),
    [("true", "sacct"), ("echo Slurm accounting storage is disabled >&2; false", "squeue")],
)
def test_squeue_is_asked_only_without_accounting(sacct, command, tmp_path, monkeypatch):
    (tmp_path / "sacct").write_text(f"#!/bin/sh\n{sacct}\n")
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    settings = SimpleNamespace(status_command="sacct")
    cluster.choose_status_command(settings)
    assert settings.status_command == command
