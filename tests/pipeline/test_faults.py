import os
import signal
import subprocess

import pytest
from pandas.testing import assert_frame_equal

from support import Project, closed_port, tiny_systems, tiny_transport, wait_until


def wait_for(project, pattern, process):
    wait_until(lambda: list(project.folder.glob(pattern)) or process.poll() is not None)
    assert process.poll() is None


def test_a_killed_run_resumes_and_a_second_one_is_refused(project, tmp_path):
    experiment = tiny_transport()
    experiment["train"]["steps"] = 600
    project.write(experiment)
    store, variables = "results/store", os.environ | {"ICLOPS_CHECKPOINT_SECONDS": "0.2"}
    for moment in (
        "logs/generate/*",
        "partial/train/*/checkpoint.safetensors",
        "partial/draw/*/out",
    ):
        process = subprocess.Popen(
            project.command(), cwd=project.folder, env=variables, start_new_session=True
        )
        try:
            wait_for(project, f"{store}/{moment}", process)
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
    assert "resuming after step" in next(project.folder.glob(f"{store}/logs/train/*")).read_text()
    unbroken = Project.create(tmp_path / "unbroken")
    unbroken.write(experiment)
    unbroken.run()
    assert_frame_equal(project.metrics("moved"), unbroken.metrics("moved"), check_exact=True)


def test_a_failed_experiment_does_not_stop_the_others(project):
    wild = tiny_systems("wild", train={"tasks": 100, "optimiser": "adam", "rate": 1e30})
    project.write(wild, tiny_systems())
    outcome = project.run(check=False)
    *_, failure, cause, log = outcome.text.strip().splitlines()
    assert outcome.code != 0
    assert "'wild' failed in the step 'train'" in failure
    assert "diverged" in cause
    assert "diverged" in (project.folder / log.removeprefix("  log: ")).read_text()
    assert "train" in outcome.computed
    assert not (project.folder / "results/study/wild").exists()
    assert project.metrics("small").notna().all().all()
    assert "did not finish: wild" in (project.folder / "results/study/report.html").read_text()


def test_a_full_disk_leaves_nothing_that_passes_for_whole(project):
    """A limit on the size of files fails a write halfway, as a full disk does."""
    project.write(tiny_systems(train={"tasks": 50_000, "prompt_length": 100}))
    limited = ["bash", "-c", 'ulimit -f 1000; exec "$@"', "-", *project.command()]
    outcome = project.call(limited, check=False)
    assert outcome.code != 0
    assert "File too large" in outcome.text.strip().splitlines()[-2]
    assert outcome.computed == ["generate"]  # the small set of test tasks
    assert len(list(project.folder.glob("results/store/**/operators*"))) == 1
    assert project.run().computed == ["draw", "evaluate", "generate", "summarise", "train"]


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


def test_with_no_network_it_fails_before_any_job(project):
    digits = tiny_transport(tasks={"family": "dataset", "dataset": "modelnet10"}, train={})
    with closed_port() as url:
        project.write(tiny_systems(), digits, mirrors={"modelnet10": url})
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("ICLOPS_DATA", raising=False)
            assert "Get ModelNet10.zip" in refused(project)


def test_a_missing_gpu_is_a_clear_error(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    project.write(tiny_systems(), device="cuda")
    assert "torch finds no GPU" in refused(project)
