import re

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from iclops.report.selection import select
from support import ROOT, Project, drifting, tiny_operators, tiny_systems, tiny_transport

pytestmark = pytest.mark.install


def test_help_imports_nothing_heavy(from_wheel, empty):
    text = from_wheel.call(empty, "iclops", "--help", PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"^import time:.*\| +(\w+)", text, flags=re.MULTILINE))
    assert "usage: iclops" in text
    assert "iclops" in imported
    assert not imported & {"torch", "snakemake", "numpy"}


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_init_writes_a_config_that_plans(source, empty, request):
    installed = request.getfixturevalue(source)
    installed.call(empty, "iclops", "init")
    assert "#" in (empty / "study.yaml").read_text()
    assert "rule train:" in installed.call(empty, "iclops", "run", "study.yaml", "--dry-run")


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_it_forecasts_with_no_model_and_no_config(source, empty, request):
    np.save(empty / "frames.npy", (frames := drifting(1, 32, speed=0.03)[0])[:6])
    words = "rollout", "--frames", "frames.npy", "--steps", "3", "--out", "next.npy"
    assert "u_t = −0.96 u_x\n" in request.getfixturevalue(source).call(empty, "iclops", *words)
    np.testing.assert_allclose(np.load(empty / "next.npy"), frames[6:], atol=1e-6)


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
@pytest.mark.parametrize("command", ["transport", "align"])
def test_it_moves_a_sample_with_no_model_and_no_config(source, command, empty, request, rng):
    np.save(empty / "a.npy", points := rng.standard_normal((300, 3)))
    np.save(empty / "b.npy", rng.standard_normal((300, 3)) + 1)
    words = command, "--source", "a.npy", "--target", "b.npy", "--out", "c.npy"
    request.getfixturevalue(source).call(empty, "iclops", *words)
    assert np.abs(np.load(empty / "c.npy") - points - 1).mean() < 0.2


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_the_manuals_examples_come_with_it(source, empty, request):
    installed = request.getfixturevalue(source)
    installed.call(empty, "iclops", "init", "--examples")
    copied = {path.relative_to(empty) for path in empty.rglob("*.*")}
    assert {path.relative_to(ROOT) for path in ROOT.glob("config/examples/inputs/*.*")} < copied
    assert not any(path.suffix == ".pyc" for path in copied)
    assert "would run" in installed.call(empty, "iclops", "status", "config/examples/bracket.yaml")


def study_of_every_kind(folder):
    np.savez(folder / "drift.npz", u=drifting(20))
    operators = tiny_operators(tasks={"family": "recorded", "path": "drift.npz"}, seeds=[0])
    Project(folder).write(tiny_systems(), tiny_transport(), operators)
    return Project(folder)


@pytest.fixture(scope="module")
def in_the_checkout(tmp_path_factory):
    project = study_of_every_kind(tmp_path_factory.mktemp("checkout"))
    project.run_here()
    return project


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_every_kind_scores_as_in_the_checkout_and_is_cached(
    source, in_the_checkout, empty, request
):
    installed, project = request.getfixturevalue(source), study_of_every_kind(empty)
    assert "would run 1 train" in installed.call(empty, "iclops", "status", "study.yaml")
    installed.call(empty, "iclops", "run", "study.yaml")
    for name in ("small", "moved", "waves"):
        metrics = project.metrics(name)
        # An untrained forecaster gives the last frame, so it is not scored.
        assert {"transformer", "last_frame" if name == "waves" else "untrained"} <= set(
            metrics.method
        )
        assert np.isfinite(metrics.value).all()
        assert_frame_equal(metrics, in_the_checkout.metrics(name))
        assert name in (empty / "results/study/report.html").read_text()
    errors = select(project.metrics("small"), "relative_error", method="*").groupby("method").value
    assert errors.max()["transformer"] < errors.min()["untrained"] / 2
    assert "no steps would run" in installed.call(empty, "iclops", "status", "study.yaml")


def test_the_slurm_profile_is_the_shipped_one_until_there_is_a_copy(from_wheel, empty):
    Project(empty).write(tiny_systems())
    dry_run = ["run", "study.yaml", "--profile", "profiles/slurm", "--dry-run"]
    text = from_wheel.call(empty, "iclops", *dry_run)
    assert "bundled/profiles/slurm" in text
    assert "rule train:" in text
    from_wheel.call(empty, "iclops", "init", "--slurm")
    with (empty / "profiles/slurm/config.yaml").open("a") as profile:
        profile.write("default-resources: {slurm_partition: mine}\n")
    assert "slurm_partition=mine" in from_wheel.call(empty, "iclops", *dry_run)
