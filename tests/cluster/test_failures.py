"""Short runs that fail, with the profile as shipped."""

import subprocess
import sys

import pytest

from support import tiny_systems, tiny_transport

pytestmark = pytest.mark.cluster


def test_code_edited_while_a_job_is_queued_fails_it(slurm, project):
    family = project.folder / "config/examples/own_systems.py"
    project.write(tiny_systems(tasks={"family": f"{family}:Tridiagonal"}))
    with slurm.held():
        running = slurm.start(project, "--retries", "0")
        running.until(lambda: slurm.jobs(project))
        family.write_text(f"{family.read_text()}\nEDITED = True")
    assert "own_systems.py changed after this run was planned" in running.finish(code=1)
    assert {(job["Partition"], job["JobState"]) for job in slurm.jobs(project)} == {
        ("standard", "FAILED")
    }
    assert not project.manifests()


def test_a_job_that_slurm_refuses_gives_slurms_reason(slurm, project):
    project.write(tiny_systems())
    options = (
        "--retries",
        "0",
        "--logger",
        "iclops",
        "--default-resources",
        "slurm_partition=nowhere",
    )
    text = slurm.start(project, *options).finish(code=1)
    assert "invalid partition" in text


def test_gpu_jobs_form_an_array_of_their_own_and_a_refusal_names_the_gpu(slurm, project):
    """The first run asks for a kind of GPU that the cluster lacks."""
    experiment = tiny_transport()
    experiment["train"]["steps"] = [2, 3]
    project.write(project.for_a_gpu(experiment))
    options = "--retries", "0", "--until", "train_gpu", "--slurm-array-jobs", "train_gpu"
    options += "--logger", "iclops"
    running = slurm.start(project, *options, "--set-resources", "train_gpu:gpu_model=h100")
    said = running.finish(code=1)
    assert "did not start" in said
    assert "sbatch: error" in said
    assert "set `device: cpu`" in said

    slurm.start(
        project, *options, "--set-resources", "train_gpu:gres=gpu:a100:1", "train_gpu:gpu=0"
    ).finish()
    completed = [job for job in slurm.jobs(project) if job["JobState"] == "COMPLETED"]
    trainings = [job for job in completed if job["Rule"] == "train"]
    assert sorted(job["ArrayTaskId"] for job in trainings) == ["1", "2"]
    assert not any("TresPerJob" in job for job in trainings)  # as `--gpus` would set
    assert len([path for path in project.manifests() if "train" in path.parts]) == 2


def test_downloads_run_on_the_submit_host(slurm, project, tmp_path):
    # The mirror is empty. Its port is free, since the cluster has a network of its own.
    serve = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "8000"]
    mirror = subprocess.Popen(
        slurm.inside(["timeout", "300", *serve], tmp_path), stdout=subprocess.PIPE
    )
    with mirror.stdout:
        assert b"Serving" in mirror.stdout.readline()
    project.write(
        tiny_transport(tasks={"family": "dataset", "dataset": "mnist"}, train={"steps": 20}),
        mirrors={"mnist": "http://127.0.0.1:8000"},
    )
    text = slurm.start(project, "--retries", "0").finish(code=1)
    assert "failed in the step 'download'" in text
    assert "404" in text
    assert not slurm.jobs(project)
