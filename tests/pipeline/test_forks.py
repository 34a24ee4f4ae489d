import os
import signal
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import psutil
import pytest

from iclops.core import bundle
from iclops.pipeline.cache import store
from iclops.pipeline.jobs import forks
from iclops.pipeline.run.preparation import imported_ahead
from support import ROOT, Project, plan_of, tiny_systems, tiny_transport, wait_until

LAUNCHER = [sys.executable, "-P", str(bundle.LAUNCHER)]
SKEWED = {"family": f"{ROOT}/config/examples/own_transport.py:Skewed", "dim": 2}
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


@contextmanager
def serving(plan, **changes):
    """Give the id of a server for this plan, and the variables by which a job finds it."""
    others = psutil.Process().children()
    with forks.forking_server(imported_ahead(list(plan.steps.values())) | changes):
        (process,) = set(psutil.Process().children()).difference(others)
        path = os.environ.pop(forks.SOCKET_VARIABLE)  # so that no other job finds it
        try:
            yield process.pid, {forks.SOCKET_VARIABLE: path, "OMP_NUM_THREADS": "1"}
        finally:
            os.environ[forks.SOCKET_VARIABLE] = path


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("served"))
    project.write(tiny_systems(), tiny_transport())
    with chdir(project.folder):
        plan = plan_of("study.yaml")
    with serving(plan) as started:
        yield started


def launch(plan, address, variables):
    store.write_json(store.spec_path(address), plan.spec(address))
    return subprocess.Popen(
        [*LAUNCHER, plan.steps[address].module, address],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        text=True,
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
    plan, files = planned(tiny_transport(tasks=SKEWED)), []
    for variables in (server[1], {"OMP_NUM_THREADS": "1"}):
        for address, step in plan.steps.items():
            if step.rule in ("generate", "train", "evaluate"):
                store.manifest_path(address).unlink(missing_ok=True)
                assert "done in" in launch(plan, address, variables).communicate()[0]
                files.append(store.read_json(store.manifest_path(address))["files"])
    assert files[:3] == files[3:]


def test_a_server_whose_code_is_not_the_planned_one_forks_nothing(planned):
    Path("own.py").write_text(FAMILY)
    plan = planned(tiny_systems(tasks={"family": "own.py:Watched", "dim": 3}))
    with serving(plan, code={"iclops/core/job.py": ["other", "digests"]}) as (_, variables):
        job = launch(plan, next(iter(plan.steps)), variables | {"ORDER": "go"})
        job.communicate()
    assert (job.returncode, int(Path("ids").read_text().split()[0])) == (0, job.pid)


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


def test_a_run_of_several_jobs_has_a_server_and_leaves_none(project):
    project.write(tiny_systems())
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


def test_only_linux_forks(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    assert forks.suits(100)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert not forks.suits(100)
