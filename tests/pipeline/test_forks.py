import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from iclops.pipeline import bundle, store
from iclops.pipeline.jobs import forks
from support import tiny_systems, tiny_transport, wait_until

LAUNCHER = [sys.executable, "-P", str(bundle.LAUNCHER)]
FAMILY = """
import os, pathlib, time
import numpy as np
import iclops

class Watched(iclops.SystemFamily):
    def matrix(self, rng):
        if order := os.environ.get("ORDER"):
            pathlib.Path("written").write_text(f"{os.getpid()} {os.getppid()}")
            pathlib.Path("written").rename("ids")
            time.sleep(300 if order == "wait" else 0)
            assert order != "fail", "as ordered"
        return np.eye(self.dim)
"""


@pytest.fixture(scope="module")
def server():
    with tempfile.TemporaryDirectory() as folder:
        variables = {forks.SOCKET_VARIABLE: f"{folder}/socket", "OMP_NUM_THREADS": "1"}
        command = [*LAUNCHER, forks.SERVE]
        with subprocess.Popen(
            command, env=os.environ | variables, stdin=subprocess.PIPE
        ) as process:
            wait_until(Path(folder, "socket").exists)
            yield process.pid, variables


def launch(plan, address, variables):
    store.write_json(store.spec_path(address), plan.spec(address))
    return subprocess.Popen(
        [*LAUNCHER, address], env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )


@pytest.fixture
def start(planned, server):
    """Start the first job of a study, and give the ids of its worker and that one's parent."""
    Path("own.py").write_text(FAMILY)
    plan = planned(tiny_systems(tasks={"family": "own.py:Watched", "dim": 3}))

    def started(order, **variables):
        job = launch(plan, next(iter(plan.steps)), server[1] | {"ORDER": order} | variables)
        wait_until(Path("ids").exists)
        return job, *map(int, Path("ids").read_text().split())

    return started


def test_forks_write_the_same_bytes_as_fresh_processes(planned, server):
    plan, files = planned(tiny_transport()), []
    for variables in (server[1], {"OMP_NUM_THREADS": "1"}):
        for address, step in plan.steps.items():
            if step.rule in ("generate", "train", "evaluate"):
                store.manifest_path(address).unlink(missing_ok=True)
                assert "done in" in launch(plan, address, variables).communicate()[0]
                files.append(store.read_json(store.manifest_path(address))["files"])
    assert files[:3] == files[3:]


@pytest.mark.parametrize(("order", "status", "said"), [("go", 0, "done"), ("fail", 1, "ordered")])
def test_a_fork_hands_back_its_log_and_status(start, server, order, status, said):
    job, _, parent = start(order)
    assert parent == server[0]
    assert said in job.communicate()[0]
    assert job.returncode == status


@pytest.mark.parametrize("change", [{"OMP_NUM_THREADS": "2"}, {forks.SOCKET_VARIABLE: "gone"}])
def test_a_job_runs_by_itself_on_more_threads_or_with_no_server(start, change):
    job, worker, _ = start("go", **change)
    job.communicate()
    assert (job.returncode, worker) == (0, job.pid)


def test_a_killed_fork_fails_its_job(start):
    job, worker, _ = start("wait")
    os.kill(worker, signal.SIGKILL)
    job.communicate()
    assert job.returncode == 1


def test_a_killed_job_ends_its_fork(start):
    job, worker, _ = start("wait")
    job.kill()
    job.communicate(timeout=100)
    wait_until(lambda: not Path(f"/proc/{worker}").exists())


@pytest.mark.slow
def test_a_large_run_has_a_server_and_leaves_none(project):
    project.write(tiny_systems(seeds=list(range(5))))
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"TMPDIR": folder}
        run = subprocess.Popen(
            project.command(), cwd=project.folder, env=variables, start_new_session=True
        )
        wait_until(lambda: list(Path(folder).glob("iclops-*")))
        assert run.wait() == 0
        assert not list(Path(folder).glob("iclops-*"))
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)
