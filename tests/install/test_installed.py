import re

import pytest

from support import Project, tiny_systems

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


def test_run_publishes_and_status_finds_it_cached(from_wheel, empty):
    project = Project(empty)
    project.write(tiny_systems())
    assert "would run 1 train" in from_wheel.call(empty, "iclops", "status", "study.yaml")
    from_wheel.call(empty, "iclops", "run", "study.yaml")
    assert "transformer" in set(project.metrics("small")["method"])
    assert "small" in (empty / "results/study/report.html").read_text()
    assert "no steps would run" in from_wheel.call(empty, "iclops", "status", "study.yaml")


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
