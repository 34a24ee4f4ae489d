"""Only what is invalid runs again. Each test runs Snakemake on a copy of one finished study."""

import shutil

import pytest
from pandas.testing import assert_frame_equal

from support import (
    Project,
    blank_figures,
    pending,
    run_here,
    tiny_stored,
    tiny_systems,
    tiny_transport,
)

AFTER_TRAINING = ["draw", "evaluate", "summarise"]


@pytest.fixture
def project(done):
    return done


def test_harmless_changes_compute_nothing(project):
    assert project.run().computed == []
    shutil.rmtree(project.folder / ".snakemake")
    project.write(tiny_transport(), tiny_systems("renamed", seeds=[0]))
    with (project.folder / "study.yaml").open("a") as config:
        config.write("# A comment.\n")
    (project.folder / "results/study/small/my-notes.txt").write_text("mine")
    assert project.run().computed == []
    assert set(project.metrics("renamed").experiment) == {"renamed"}
    assert [path.name for path in (project.folder / "results/study/small").iterdir()] == [
        "my-notes.txt"
    ]


def test_a_new_shift_trains_nothing_and_a_revert_computes_nothing(project):
    before = project.metrics("small")
    test = tiny_systems()["test"] | {"shifts": {"wider": {"tasks": {"high": 3}}}}
    project.write(tiny_systems(test=test))
    assert project.run().computed == AFTER_TRAINING
    assert set(project.metrics("small")["shift"]) == {"none", "wider"}
    project.write(tiny_systems())
    assert project.run().computed == []
    assert_frame_equal(project.metrics("small"), before)


def test_a_new_seed_computes_only_that_seed(project):
    before = project.metrics("small")
    project.write(tiny_systems(seeds=[0, 7]), tiny_transport())
    assert project.run().computed == [*AFTER_TRAINING, "train"]
    after = project.metrics("small")
    assert_frame_equal(after[after.seed == 0], before)
    assert list(after[after.seed == 7].value) != list(before.value)


def test_a_new_shift_or_seed_stores_only_the_tasks_that_it_needs(planned):
    run_here(planned(tiny_stored()), "generate", "train")
    test = tiny_stored()["test"] | {"shifts": {"b": {"tasks": {"family": "scalar", "dim": 4}}}}
    assert pending(planned(tiny_stored(test=test))) == sorted([*AFTER_TRAINING, "generate"])
    for_the_seed = ["evaluate", "generate", "generate", "train"]
    assert pending(planned(tiny_stored(seeds=[0, 7]))) == sorted(AFTER_TRAINING + for_the_seed)


def test_numbers_depend_on_neither_order_nor_company(finished, planned, tmp_path):
    sweep = tiny_systems(seeds=[3, 0], train={"tasks": 100, "prompt_length": [30, 100]})
    sweep["test"] |= {"prompt_length": [200, 9, 50]}
    with blank_figures("*"):
        run_here(planned(tiny_transport(), sweep, name="study"))
    other = Project(tmp_path)
    assert_frame_equal(other.metrics("moved"), finished.metrics("moved"), check_exact=True)
    rows = other.metrics("small").query(
        "seed == 0 & train_prompt_length == 100 & test_prompt_length != 9"
        " & metric != 'shifted_mse'"  # which only a sweep has
    )
    keys = ["method", "metric", "test_prompt_length"]
    ours, theirs = (
        table.sort_values(keys, ignore_index=True) for table in (rows, finished.metrics("small"))
    )
    assert_frame_equal(ours, theirs, check_exact=True)


def test_clean_shows_first_and_keeps_what_studies_need(project):
    project.write(tiny_systems())
    project.run()
    stored = len(project.manifests())
    assert "Nothing was removed" in project.iclops("clean").text
    assert len(project.manifests()) == stored
    assert "results/store/train/" in project.iclops("clean", "--yes").text
    assert len(project.manifests()) == stored - 4
    assert "no steps would run" in project.iclops("status", "study.yaml").text


def test_a_truncated_artefact_is_named_and_rebuilt(project):
    file = min(project.folder.glob("results/store/summarise/*/metrics.parquet"))
    content = file.read_bytes()
    file.write_bytes(content[:100])
    outcome = project.run()
    assert f"{file.relative_to(project.folder)} is truncated" in outcome.text
    assert outcome.computed == ["draw", "summarise"]
    assert file.read_bytes() == content
