"""The pipeline as a module of a user's own workflow."""

import shutil
import sys

import pandas as pd
import pytest

from support import ROOT, Project, tiny_systems

EXAMPLE = ROOT / "config/examples/module"


@pytest.fixture
def theirs(tmp_path):
    """The shipped example in a folder of its own, with no profile of ours."""
    shutil.copytree(EXAMPLE, tmp_path / "their work")
    return Project(tmp_path / "their work")


def snakemake(project, *options, check=True):
    return project.call([sys.executable, "-m", "snakemake", "--cores", "2", *options], check)


def test_a_users_rule_reads_our_metrics_and_runs_only_when_they_change(theirs):
    table, config = theirs.folder / "tables/errors.csv", theirs.folder / "spectra.yaml"
    assert "train" in snakemake(theirs, "--no-hooks").computed
    first = pd.read_csv(table, index_col="experiment")
    assert list(first.index) == ["narrow", "wide"]
    assert (first.transformer < first.untrained / 5).all()
    assert "Nothing to be done" in snakemake(theirs).text

    original = config.read_text()
    config.write_text(original.replace("high: 10", "high: 9"))
    assert snakemake(theirs).computed.count("train") == 1
    assert pd.read_csv(table, index_col="experiment").transformer.wide != first.transformer.wide
    config.write_text(original)
    shutil.rmtree(theirs.folder / ".snakemake")
    assert snakemake(theirs).computed == []
    pd.testing.assert_frame_equal(pd.read_csv(table, index_col="experiment"), first)


def write_snakefile(project, config):
    text = f"""
module iclops:
    snakefile: {str(ROOT / "Snakefile")!r}
    config: {config!r}

use rule * from iclops
use rule train from iclops with:
    threads: 2
"""
    (project.folder / "Snakefile").write_text(text)


def test_a_config_may_be_inline_and_hold_the_users_own_keys(theirs):
    experiment = tiny_systems(train={"tasks": "1e2"})
    write_snakefile(
        theirs, {"name": "inline", "samples": [], "seed": 1, "experiments": [experiment]}
    )
    text = snakemake(theirs, "--dry-run").text
    assert "results/inline/small/metrics.parquet" in text
    assert "threads: 2" in text
    assert "'seed' is left to your workflow; ours is 'seeds'" in text


def test_an_overriding_config_does_not_rename_the_study(theirs):
    (theirs.folder / "more.yaml").write_text("seeds: [7]")
    text = snakemake(theirs, "--dry-run", "--configfile", "more.yaml").text
    assert "results/spectra/wide/models/seed=7.safetensors" in text


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"study": {"experiments": [tiny_systems()]}}, "Snakefile: study: unknown key"),
        ({"experiments": [tiny_systems(kind="sytems")]}, "experiments[small].kind"),
    ],
)
def test_a_module_that_cannot_work_says_why(theirs, config, message):
    write_snakefile(theirs, config)
    outcome = snakemake(theirs, check=False)
    assert outcome.code != 0
    assert message in outcome.text
