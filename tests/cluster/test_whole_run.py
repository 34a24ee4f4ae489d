"""One eventful run on Slurm, shared by all these tests since each job takes seconds.

The profile's commented lines are in force, the config is edited while the first jobs are queued,
and the transport training meets its time limit.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pandas as pd
import pytest

from support import Project, tiny_systems, tiny_transport

pytestmark = pytest.mark.cluster

STEPS = 400


def study(folder):
    project = Project.create(folder)
    transport = tiny_transport()
    transport["train"]["steps"] = STEPS
    project.write(tiny_systems(), project.for_a_gpu(transport))
    return project


def uncomment(profile):
    setting = r"^# (?=[a-z-]+:$|  )"
    profile.write_text(re.sub(setting, "", profile.read_text(), flags=re.MULTILINE))


def time_out(slurm, project, running):
    """Freeze the training at its first checkpoint, and bring its time limit forward to now."""
    job = running.until(lambda: [job for job in slurm.jobs(project) if has_gpu(job)])[0]
    checkpoint = project.folder / "results/store/partial/train" / job["Key"]
    running.until((checkpoint / "checkpoint.safetensors").exists)
    slurm.call("scancel", "--signal=STOP", job["JobId"])
    slurm.call("scontrol", "update", f"JobId={job['JobId']}", "EndTime=now+1")


def has_gpu(job):
    return "gpu" in job.get("TresPerJob", "")


def minutes(job):
    hours, rest, _ = job["TimeLimit"].split(":")
    return 60 * int(hours) + int(rest)


def needs(project, job):
    spec = project.folder / "results/store/specs" / job["Rule"] / f"{job['Key']}.json"
    return json.loads(spec.read_text())


def megabytes(job):
    return int(job["MinMemoryNode"][:-1]) * {"M": 1, "G": 1024}[job["MinMemoryNode"][-1]]


@pytest.fixture(scope="module")
def run(slurm, tmp_path_factory):
    project = study(tmp_path_factory.mktemp("cluster") / "étude à part")
    local = study(tmp_path_factory.mktemp("local") / "study")
    uncomment(project.folder / "profiles/slurm/config.yaml")
    with slurm.held():
        running = slurm.start(project, ICLOPS_CHECKPOINT_SECONDS="0")
        running.until(lambda: slurm.jobs(project))
        (project.folder / "study.yaml").write_text("experiments: [another]")
    time_out(slurm, project, running)
    # Slurm looks at time limits twice a minute, which leaves time for the local run.
    with ThreadPoolExecutor() as pool:
        unbroken = pool.submit(local.run)
        output = running.finish()
        unbroken.result()
    jobs = slurm.jobs(project)
    (ended,) = [job for job in jobs if job["JobState"] != "COMPLETED"]
    (retry,) = [job for job in jobs if job["Key"] == ended["Key"] and job is not ended]
    return SimpleNamespace(
        project=project, local=local, jobs=jobs, ended=ended, retry=retry, output=output
    )


@pytest.mark.parametrize("experiment", ["small", "moved"])
def test_numbers_equal_those_of_an_unbroken_local_run(run, experiment):
    pd.testing.assert_frame_equal(
        run.project.metrics(experiment), run.local.metrics(experiment), check_exact=True
    )


def test_every_step_of_the_config_as_it_was_is_a_slurm_job_but_the_summaries(run):
    planned = {path.parts[-3:-1] for path in run.local.manifests()}
    summaries = {step for step in planned if step[0] == "summarise"}
    assert {(job["Rule"], job["Key"]) for job in run.jobs} == planned - summaries


def test_slurm_and_the_log_name_the_experiment_and_seed(run):
    assert "train_gpu_wildcards_moved-seed0-" in run.retry["Comment"]
    assert "train, for experiment moved, seed 0" in training_log(run)


def test_only_the_transport_training_gets_the_gpu(run):
    assert [job for job in run.jobs if has_gpu(job)] == [run.ended, run.retry]
    assert re.fullmatch("gres[:/]gpu:a100[:=]1", run.retry["TresPerJob"])
    assert (run.retry["Rule"], needs(run.project, run.retry)["package"]) == ("train", "transport")
    assert "computing on cpu" in training_log(run)
    assert "1 training found no usable GPU and ran on the CPU" in run.output


def test_each_job_is_one_task_and_asks_for_what_its_step_needs(run):
    for job in run.jobs:
        assert job["NumTasks"] == "1"
        if job is not run.ended and job is not run.retry:
            wanted = needs(run.project, job)
            assert (megabytes(job), int(job["CPUs/Task"])) == (wanted["mem_mb"], wanted["threads"])
            assert minutes(job) == (10 if job["Rule"] == "draw" else 60)


def test_the_commented_partitions_and_account_apply(run):
    for job in run.jobs:
        assert job["Partition"] == ("my-gpu-partition" if has_gpu(job) else "my-partition")
        assert job["Account"] == "my-account"


def test_a_retry_asks_for_twice_as_much(run):
    wanted = needs(run.project, run.retry)
    assert megabytes(run.retry) == 2 * megabytes(run.ended) == 2 * wanted["mem_mb"]
    assert minutes(run.retry) == 2 * 240


def test_training_resumes_after_its_time_limit(run):
    assert run.ended["JobState"] == "TIMEOUT"
    (done,) = re.findall(r"resuming after step (\d+)", training_log(run))
    assert 0 < int(done) < STEPS


def training_log(run):
    return (run.project.folder / "results/store/logs/train" / f"{run.retry['Key']}.log").read_text()
