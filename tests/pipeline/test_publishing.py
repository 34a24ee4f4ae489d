"""Published files are real outputs: never stale, and never another experiment's business."""

import json
import os
import shutil
import time

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from support import ROOT, flip_a_bit, tiny_stored, tiny_systems, tiny_transport

WIDER = tiny_systems(tasks={"family": "rotated", "dim": 3, "high": 3})
ALL_STEPS = ["draw", "evaluate", "summarise", "train"]
WITH_TASKS = sorted([*ALL_STEPS, "generate", "generate"])


def test_one_experiments_file_is_a_target(project):
    project.write(WIDER | {"name": "other"}, tiny_systems())
    assert project.run("results/study/small/metrics.parquet").computed == ALL_STEPS
    assert [path.name for path in (project.folder / "results/study").iterdir()] == ["small"]
    project.iclops("clean", "--yes")
    assert project.iclops("run", "study.yaml", "results/study/report.html").computed == ALL_STEPS


def test_files_follow_a_change_and_a_revert_without_snakemakes_records(done):
    first, others = done.metrics("small"), done.published("moved")
    for file in done.published("small"):  # as if copied from a machine whose clock is ahead
        os.utime(file, (time.time() + 3600,) * 2)
    done.write(WIDER, tiny_transport())
    done.run()
    assert list(done.metrics("small").value) != list(first.value)
    done.write(tiny_systems(), tiny_transport())
    shutil.rmtree(done.folder / ".snakemake")
    assert "publish_small" in done.run("--dry-run").text
    assert done.run().computed == []
    assert_frame_equal(done.metrics("small"), first)
    assert done.published("moved") == others


def test_a_change_that_was_only_looked_at_loses_nothing(done):
    before = done.published()
    done.write(WIDER, tiny_transport())
    done.run("--dry-run")
    assert done.published() == before
    done.write(tiny_systems(), tiny_transport())
    assert done.run().computed == []


def test_a_report_never_outlasts_the_results_that_it_shows(done):
    done.write(WIDER, tiny_transport())
    done.run("results/study/small/metrics.parquet")
    assert not list(done.folder.glob("results/study/claims.*"))
    assert not (done.folder / "results/study/report.html").exists()
    assert done.run().computed == []
    assert (done.folder / "results/study/report.html").exists()


def test_only_leaves_the_others_and_the_report_says_which_are_old(done):
    others = done.published("moved")
    done.write(WIDER, tiny_transport(seeds=[5]), tiny_systems("later", seeds=[9]))
    assert done.iclops("run", "--only", "small", "study.yaml").computed == ALL_STEPS
    assert done.published("moved") == others
    report = (done.folder / "results/study/report.html").read_text()
    assert "earlier results are shown: moved." in report
    assert "have not been run: later." in report
    done.iclops("clean", "--yes")
    done.write(WIDER, tiny_transport())
    assert done.iclops("run", "study.yaml", "--only", "small").computed == []
    assert 'class="warning"' not in (done.folder / "results/study/report.html").read_text()


def test_only_spares_what_is_unsound_elsewhere_and_leaves_no_old_overlay(done):
    overlays = [{"name": "o", "experiments": "small"}]
    done.write(tiny_systems(), tiny_transport(), overlays=overlays)
    done.run_here()
    flip_a_bit(model := next(done.folder.glob("results/store/train/moved-*/model.safetensors")))
    done.write(tiny_systems(test={"tasks": 10}), tiny_transport(), overlays=overlays)
    done.iclops("run", "study.yaml", "--only", "small")
    assert model.with_name("manifest.json").exists()
    assert not (done.folder / "results/study/overlay-o.png").exists()
    assert "moved" not in done.iclops("run", "study.yaml", "--only", "small", "--dag").text


def test_a_shared_step_is_named_after_the_experiment_that_was_asked_for(project):
    project.write(tiny_systems(), tiny_systems("twin"))
    assert "job=small" not in (
        text := project.iclops("run", "study.yaml", "--only=twin", "-n").text
    )
    assert "job=twin-seed0-" in text


def test_redo_computes_one_experiment_again_though_another_shares_its_model(done):
    done.write(tiny_stored(), tiny_stored("twin", test={"tasks": 10}), tiny_transport())
    done.run_here()
    before, others = done.metrics("small"), done.published("twin") | done.published("moved")
    assert done.iclops("run", "study.yaml", "--redo", "small", "-n").computed == []
    assert done.iclops("run", "study.yaml", "--redo", "small").computed == WITH_TASKS
    assert_frame_equal(done.metrics("small"), before)
    assert done.published("twin") | done.published("moved") == others
    assert "train" not in done.run().computed


@pytest.mark.parametrize("flag", ["--only", "--redo"])
def test_an_unknown_name_lists_the_near_ones_before_any_job(project, flag):
    project.write(tiny_systems("pde-a"), tiny_systems("pde-b"), tiny_systems())
    outcome = project.iclops("run", "study.yaml", flag, "pde-c", check=False)
    assert outcome.code != 0
    assert outcome.text.endswith(
        f"{flag} pde-c: study has no such experiment; did you mean 'pde-b' or 'pde-a'?\n"
    )
    assert not (project.folder / "results").exists()


def test_a_flipped_bit_is_recomputed_and_never_published(done):
    done.write(tiny_stored("stored"), tiny_transport())
    done.run_here()
    good = {file: data for file, (data, _) in done.published("stored/models").items()}
    flip_a_bit(stored := next(done.folder.glob("results/store/train/stored-*/model.safetensors")))
    for tasks in done.folder.glob("results/store/generate/stored-*/operators.0.npy"):
        flip_a_bit(tasks)
    flip_a_bit(figure := done.folder / "results/study/moved/maps.png")
    damaged = figure.read_bytes()
    assert "its checksum is wrong" in done.status()
    assert done.run().computed == WITH_TASKS
    assert {file: file.read_bytes() for file in good} == good
    assert [stored.read_bytes()] == list(good.values())
    assert figure.read_bytes() != damaged


def test_a_config_with_the_same_stem_is_refused_until_it_has_a_name(done):
    before = done.published()
    (done.folder / "b").mkdir()
    shutil.copy(done.folder / "study.yaml", done.folder / "b")
    outcome = done.run(study="b/study", check=False)
    assert outcome.code != 0
    assert "results/study holds the results of study.yaml, which b/study.yaml" in outcome.text
    done.write(tiny_systems("theirs"), study="b/study", name="second")
    done.run(study="b/study")
    assert set(done.metrics("theirs", study="second").experiment) == {"theirs"}
    assert done.published() == before


def test_a_folder_from_the_first_release_is_taken_over(project):
    folder = project.folder / "results/study"
    for name in ("small", "gone"):
        shutil.copytree(ROOT / "tests/fixtures/format-1/one-layer", folder / name)
    files = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
    record = {"format_version": 1, "files": files, "steps": []}
    (folder / "study.json").write_text(json.dumps(record))
    (folder / "claims.csv").write_text("as it was")
    project.write(tiny_systems(), tiny_systems("gone"))
    assert "an earlier version of iclops" in project.status()
    project.iclops("run", "study.yaml", "--only=small")
    assert (folder / "claims.csv").read_text() == "as it was"
    project.write(tiny_systems())
    project.run()
    assert [path.name for path in (folder / "small/models").iterdir()] == ["seed=0.safetensors"]
    assert set(project.metrics("small").experiment) == {"small"}
    # Nothing says which config wrote the other experiment, so it stays.
    assert len(pd.read_parquet(folder / "gone/metrics.parquet"))
