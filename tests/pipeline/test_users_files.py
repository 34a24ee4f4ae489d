"""A run removes only what it published at that very path, and files each step under its own key."""

import shutil
from pathlib import Path

import pytest

import iclops
from iclops.core.errors import IclopsError
from iclops.pipeline.publish.guards import check_folder_is_ours
from support import blank_figures, pending, publications_of, run_here, tiny_systems

STUDY = Path("results/mine")


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.fixture
def run(planned):
    def with_experiments(*names):
        plan = planned(*map(tiny_systems, names))
        check_folder_is_ours(publications_of(plan))
        with blank_figures("*"):
            run_here(plan)
        assert publications_of(plan).report_is_current

    with_experiments("a", "b")
    return with_experiments


def test_copies_and_links_are_left_whole_and_count_for_nothing(run):
    before, rows = contents(STUDY / "a"), len(iclops.results(STUDY))
    for copy in (STUDY / "a-submitted", "backup", "results/other/a"):
        shutil.copytree(STUDY / "a", copy)
    (STUDY / "old").symlink_to("../../backup")
    (STUDY / "latest").symlink_to("a")
    run("a", "b")
    assert len(iclops.results(STUDY)) == rows
    assert contents(STUDY / "latest") == before
    run("b")
    assert not (STUDY / "a").exists()
    for copy in (STUDY / "a-submitted", Path("backup"), Path("results/other/a")):
        assert contents(copy) == before


@pytest.mark.parametrize("moved", ["a", "a/models"])
def test_a_dropped_experiment_is_not_removed_through_a_link(run, moved):
    before = contents(STUDY / moved)
    shutil.move(STUDY / moved, "kept")
    (STUDY / moved).symlink_to(Path("kept").absolute())
    run("b")
    assert contents(Path("kept")) == before


def test_a_dropped_experiment_keeps_the_files_that_the_user_altered_or_added(run):
    for name in ("tables.tex", "notes.txt"):
        (STUDY / "a" / name).write_text("mine")
    run("b")
    assert contents(STUDY / "a") == {Path("tables.tex"): b"mine", Path("notes.txt"): b"mine"}


def test_an_experiment_is_not_published_over_a_copy(run):
    shutil.copytree(STUDY / "a", STUDY / "c")
    with pytest.raises(IclopsError, match=r"mine/c holds results that were published as .*mine/a"):
        run("a", "b", "c")


def test_nor_over_files_without_a_record_unless_a_job_had_begun_to_publish_them(run):
    shutil.copytree(STUDY / "a", STUDY / "c", ignore=shutil.ignore_patterns(".*"))
    with pytest.raises(IclopsError, match=r"mine/c/metrics\.parquet is in no record"):
        run("a", "b", "c")
    (log := Path("results/store/logs/publish/mine/c.log")).parent.mkdir(parents=True)
    log.touch()
    run("a", "b", "c")


def test_a_step_that_holds_anothers_result_is_computed_again(planned):
    plan = planned(tiny_systems(seeds=[0, 1]))
    run_here(plan, "train")
    first, second = sorted(Path("results/store/train").iterdir())
    shutil.copytree(first, second, dirs_exist_ok=True)
    assert pending(plan).count("train") == 1
    run_here(plan, "train")
    assert iclops.load(second / "model.safetensors").description["seed"] == 1


def test_snakemakes_cache_keeps_the_trainings_apart(project, tmp_path):
    (cache := tmp_path / "cache").mkdir()

    def models():
        project.run("--cache", "train", "--until", "train", SNAKEMAKE_OUTPUT_CACHE=str(cache))
        files = sorted(project.folder.glob("results/store/train/*/model.safetensors"))
        assert all(file.is_symlink() for file in files)
        return {iclops.load(file).description["seed"]: file.stat().st_ino for file in files}

    project.write(tiny_systems(seeds=[0, 1, 2]))
    first = models()
    assert list(first) == [0, 1, 2]
    shutil.rmtree(project.folder / "results")
    assert models() == first
    assert "train" not in project.run().computed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cache", "evaluate"], "--cache works for trainings only"),
        (["--cache", "train"], "--cache cannot tell when your own code"),
    ],
)
def test_a_cache_that_could_go_stale_is_refused(project, options, message):
    project.write(tiny_systems(tasks={"family": "config/examples/own_systems.py:Tridiagonal"}))
    outcome = project.run(*options, "--dry-run", check=False)
    assert outcome.code != 0
    assert message in outcome.text


def test_an_experiment_is_not_published_through_a_link(project):
    project.write(tiny_systems("a"))
    (project.folder / "kept").mkdir()
    (project.folder / "kept/notes.txt").write_text("mine")
    (link := project.folder / "results" / "study" / "a").parent.mkdir(parents=True)
    link.symlink_to("../../kept")
    assert "a is a link" in project.run(check=False).text
    assert [file.name for file in link.iterdir()] == ["notes.txt"]
