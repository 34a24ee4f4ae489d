import errno
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

from iclops.core.bundle import LAUNCHER
from iclops.pipeline.cache import locks, store
from support import (
    Project,
    blank_figures,
    closed_port,
    is_alive,
    run_here,
    tiny_stored,
    tiny_systems,
    tiny_transport,
    wait_until,
)


def wait_for(project, pattern, process):
    wait_until(lambda: list(project.folder.glob(pattern)) or process.poll() is not None)
    assert process.poll() is None


def test_a_killed_run_resumes_and_a_second_one_is_refused(project, planned, tmp_path):
    experiment = tiny_transport()
    experiment["train"]["steps"] = 200
    project.write(experiment)
    for moment in (
        "logs/train/*",
        "partial/train/*/checkpoint.safetensors",
        "partial/draw/*/out",
    ):
        variables = os.environ | {"ICLOPS_CHECKPOINT_SECONDS": "0" if "train" in moment else "60"}
        process = subprocess.Popen(
            project.command(), cwd=project.folder, env=variables, start_new_session=True
        )
        try:
            wait_for(project, f"{store.STORE}/{moment}", process)
            os.killpg(process.pid, signal.SIGSTOP)
            if moment.startswith("logs"):
                second = project.run(check=False)
                assert second.code != 0
                assert "another run is using" in second.text
                assert "Traceback" not in second.text
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    assert project.run().computed == ["draw"]
    assert (
        "resuming after step"
        in next(project.folder.glob(f"{store.STORE}/logs/train/*")).read_text()
    )
    with blank_figures("*"):
        run_here(planned(experiment))
    unbroken = Project(tmp_path).metrics("moved", study="mine")
    assert_frame_equal(project.metrics("moved"), unbroken, check_exact=True)


STUCK = """
import os, pathlib, time
import iclops

class Stuck(iclops.SystemFamily):
    def matrix(self, rng):
        pathlib.Path(f"worker-{os.getpid()}").touch()
        time.sleep(300)
"""


def test_no_worker_outlives_a_killed_run(project):
    (project.folder / "own.py").write_text(STUCK)
    project.write(tiny_systems(tasks={"family": "own.py:Stuck"}, seeds=list(range(5))))
    process = subprocess.Popen(project.command(), cwd=project.folder, start_new_session=True)
    try:
        wait_until(lambda: len(list(project.folder.glob("worker-*"))) == 2)
        family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        assert len(family) >= 3  # the jobs, and the server that later ones are forked from
        process.kill()
        wait_until(lambda: not any(map(is_alive, family)))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_an_interrupted_run_blames_no_experiment(project):
    (project.folder / "own.py").write_text(STUCK)
    project.write(tiny_systems(tasks={"family": "own.py:Stuck"}))
    command = [sys.executable, "-m", "iclops", "run", "study.yaml"]
    options = {"cwd": project.folder, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, text=True, preexec_fn=hear_interrupts, **options) as process:
        wait_for(project, "worker-*", process)
        os.killpg(process.pid, signal.SIGINT)
        text = process.communicate(timeout=100)[1]
    assert process.returncode != 0
    assert "as by an interrupt" in text
    assert "failed" not in text


def hear_interrupts():
    """A shell tells its background jobs to ignore them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_job_that_waits_logs_for_whom(done):
    (folder,) = done.folder.glob("results/store/draw/small-*")
    shutil.rmtree(folder)
    command = [sys.executable, "-m", "iclops", "run", "study.yaml"]
    log = done.folder / store.log_path(address := f"draw/{folder.name}")
    with locks.lock(done.folder / store.lock_path(address)):
        process = subprocess.Popen(command, cwd=done.folder)
        said = f"waiting for process {os.getpid()} on "
        wait_until(lambda: log.exists() and said in log.read_text())
    process.wait()
    assert process.returncode == 0


@pytest.mark.parametrize("number", [524, errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_not_another_run(tmp_path, monkeypatch, caplog, number):
    def unsupported(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fcntl, "flock", unsupported)
    with locks.lock_results():
        assert "cannot be locked" in caplog.text


def test_a_failed_experiment_does_not_stop_the_others(project):
    wild = tiny_systems("wild", train={"tasks": 100, "optimiser": "adam", "rate": 1e30})
    project.write(wild, tiny_systems())
    outcome = project.iclops("run", "study.yaml", check=False)
    assert len(outcome.text.splitlines()) <= 12
    *_, failure, cause, log = outcome.text.strip().splitlines()
    assert outcome.code != 0
    assert "'wild' failed in the step 'train'" in failure
    assert "diverged" in cause
    assert "diverged" in (project.folder / log.removeprefix("  log: ")).read_text()
    assert "train" in outcome.computed
    assert not (project.folder / "results/study/wild").exists()
    assert project.metrics("small").notna().all().all()
    project.iclops("run", "study.yaml", "--only", "small")
    assert "have not been run: wild" in (project.folder / "results/study/report.html").read_text()


def test_a_bug_in_a_users_class_is_reported_with_its_line(planned):
    Path("mine.py").write_text(
        "import iclops\n"
        "class Broken(iclops.SystemFamily):\n"
        "    def matrix(self, rng):\n"
        "        return rng.choice(-1)\n"
    )
    plan = planned(tiny_systems(tasks={"family": "mine.py:Broken"}))
    address = next(iter(plan.steps))
    store.write_json(store.spec_path(address), plan.spec(address))
    job = [sys.executable, LAUNCHER, plan.steps[address].module, address]
    said = subprocess.run(job, capture_output=True, text=True).stdout
    assert said.splitlines()[-1].startswith("error: mine.py, line 4: ValueError")


def test_a_full_disk_leaves_nothing_that_passes_for_whole(project):
    """A limit on the size of files fails a write halfway, as a full disk does."""
    project.write(tiny_stored(train={"tasks": 50_000, "prompt_length": 100}))
    limited = ["bash", "-c", 'ulimit -f 1000; exec "$@"', "-", *project.command()]
    outcome = project.call(limited, check=False)
    assert outcome.code != 0
    assert "as on a full disk" in outcome.text.strip().splitlines()[-2]
    assert not outcome.computed
    assert not list(project.folder.glob("results/store/**/operators*"))
    assert project.run().computed == ["draw", "evaluate", *2 * ["generate"], "summarise", "train"]


def refused(project):
    outcome = project.run(check=False)
    assert outcome.code != 0
    assert "Traceback" not in outcome.text
    assert not list(project.folder.glob("results/store/logs/*/*"))
    return outcome.text


def test_a_bad_config_is_refused_before_any_job(project):
    project.write(tiny_systems(), tiny_systems("other", train={"promt_length": 5}))
    text = refused(project)
    assert "study.yaml, line" in text
    assert (
        "experiments[other].train.promt_length: unknown key; did you mean 'prompt_length'" in text
    )


def test_with_no_network_it_says_what_to_get(project):
    digits = tiny_transport(tasks={"family": "dataset", "dataset": "modelnet10"}, train={})
    with closed_port() as url:
        project.write(digits, mirrors={"modelnet10": url})
        assert "Get ModelNet10.zip" in project.run(check=False).text


def test_a_missing_gpu_is_a_clear_error(project):
    project.write(tiny_transport(), device="cuda")
    assert "torch finds no GPU" in project.run(check=False, CUDA_VISIBLE_DEVICES="").text
