"""Two-sided models through a whole study."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iclops.core.errors import IclopsError
from iclops.io.groups import read_groups
from iclops.report.selection import select
from support import blank_figures, changed, mirror, run_here, tiny_transport, tiny_two_sided

GROUPS = {"family": "groups", "path": "cells.csv", "group_column": "lab", "label_column": "type"}
QUICK = {"tasks": 1, "prompt_length": [16], "without": ["resample", "floor", "entropic"]}


def write_cells(rng):
    """Two types of cell, 40 apart in `size`. One laboratory measures 40 more than the other."""
    lab, kind = np.arange(200) % 2, np.arange(200) // 2 % 2
    size = 1000 + 40 * (lab + kind) + rng.standard_normal(200)
    table = {"lab": np.array(["Oslo", "$Rome"])[lab], "size": size, "type": kind}
    pd.DataFrame(table | {"glow": rng.standard_normal(200)}).to_csv("cells.csv", index=False)


def scores(name, metric, shift="none"):
    metrics = pd.read_parquet(f"results/mine/{name}/metrics.parquet")
    return select(metrics, metric, method="*", shift=shift).set_index("method").value


def test_a_model_of_mixtures_is_tested_on_a_table_and_on_another_family(planned, rng):
    write_cells(rng)
    Path("own.py").write_text(
        "def shifted(source, target, query):\n"
        "    in_the_tables_units = query[:, 0].min() > 900\n"
        "    return query + in_the_tables_units * (target.mean(0) - source.mean(0))\n"
    )
    shifts = {
        "labs": {"tasks": GROUPS | {"scale_columns": False}},
        "line": {"tasks": {"family": "gaussian", "dim": 1, "mean": 3}},
    }
    test = {"tasks": 1, "prompt_length": [64], "shifts": shifts, "baselines": "own.py:shifted"}
    with blank_figures("loss.*"):
        run_here(planned(tiny_two_sided(test=test | {"without": ["resample", "floor"]})))
    accuracy = scores("pairs", "label_accuracy", "labs")
    assert set(accuracy.index) == {
        *("transformer", "untrained", "no_prompt", "shifted"),
        *("gaussian_plugin", "entropic", "nearest_neighbour"),
        *("align", "align_untrained", "unbalanced"),
    }
    assert "align" not in scores("pairs", "mmd2", "line")
    gap = scores("pairs", "class_gap", "labs")
    assert gap.no_prompt == pytest.approx(40 / 20, rel=0.05)
    assert gap.shifted < 0.3
    assert accuracy.no_prompt < 0.7 < accuracy.transformer
    assert accuracy.shifted == 1
    assert scores("pairs", "l2_uvp", "line").no_prompt == pytest.approx(900, rel=0.15)
    assert "$Rome → Oslo" in Path("results/mine/report.html").read_text()


def test_batch_correction_is_scored_beside_its_rivals_and_balanced_transport_mixes_types(
    planned, rng
):
    lab, kind = np.arange(600) % 2, rng.random(600) < np.where(np.arange(600) % 2, 0.8, 0.3)
    values = rng.standard_normal((600, 3)) + np.column_stack([12 * kind, 2 * lab, 20 + 0 * lab])
    table = pd.DataFrame(values, columns=list("abc")).assign(lab=lab, type=kind)
    table.to_csv("cells.csv", index=False)
    shifts = {"labs": {"tasks": GROUPS | {"scale_columns": False}}}
    test = QUICK | {"prompt_length": [200], "shifts": shifts, "baselines": "harmony"}
    with blank_figures("*"):
        run_here(planned(tiny_two_sided(test=test)))
    accuracy, gap = (scores("pairs", name, "labs") for name in ("label_accuracy", "class_gap"))
    rivals = ["align", "align_untrained", "unbalanced", "harmony"]
    assert accuracy.transformer < 0.7 < 0.97 < accuracy[rivals].min()
    assert gap[rivals].max() < 0.6 * gap.no_prompt
    assert gap["align"] != gap.align_untrained


def test_harmony_says_what_to_install(planned, rng, monkeypatch):
    write_cells(rng)
    monkeypatch.setitem(sys.modules, "harmonypy", None)
    test = QUICK | {"shifts": {"labs": {"tasks": GROUPS}}, "baselines": "harmony"}
    with pytest.raises(IclopsError, match="pip install harmonypy"):
        planned(tiny_two_sided(test=test))


def test_it_trains_on_groups_and_on_a_family_with_one_source(planned, rng):
    write_cells(rng)
    convex = {"family": "convex", "dim": 3}
    study = planned(
        tiny_two_sided("table", tasks=GROUPS, test=QUICK),
        tiny_two_sided("convex", tasks=convex, test=QUICK),
    )
    run_here(study, "load", "train")
    losses = [each.models[0].point.settings.train.loss for each in study.experiments]
    assert losses == ["mmd", "map_error"]
    assert len(list(Path("results/store/train").glob("*/model.safetensors"))) == 2


def test_a_change_of_test_trains_nothing_again(planned, rng):
    write_cells(rng)
    before = planned(tiny_two_sided())
    after = planned(tiny_two_sided(test=QUICK | {"shifts": {"labs": {"tasks": GROUPS}}}))
    assert changed(before, after) == {"load", "evaluate", "summarise", "draw"}


def test_the_benchmark_is_downloaded_checked_and_drawn(planned, real_data, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)  # between the tries of the wrong mirror
    files = {file.name: file.read_bytes() for file in real_data("w2-benchmark").glob("2_*")}
    test = QUICK | {"shifts": {"w2": {"tasks": {"family": "w2_benchmark"}}}}  # d is inherited
    with mirror(files) as (url, requests), blank_figures("loss.*"):
        mirrors = {"w2-benchmark": [f"{url}/wrong", f"{url}/good"]}
        run_here(planned(tiny_two_sided(test=test), mirrors=mirrors))
    assert sorted(r for r in requests if "good" in r) == ["/good/2_v1.pt", "/good/2_v2.pt"]
    assert 14 < scores("pairs", "l2_uvp", "w2").gaussian_plugin < 100
    assert Path("results/mine/pairs/benchmark.png").exists()
    assert "with unlimited samples" in Path("results/mine/report.html").read_text()


def shifted(**tasks):
    return {"test": {"shifts": {"other": {"tasks": tasks}}}}


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        (tiny_two_sided(tasks={"family": "w2_benchmark", "dim": 2}), "for testing only"),
        (tiny_two_sided(**shifted(family="w2_benchmark", dim=3)), "has the dimensions 2, 4"),
        (tiny_two_sided(**shifted(family="w2_benchmark", path=".")), r"2_v1\.pt is missing"),
        (tiny_two_sided(model={}), "need the architecture two_sided"),
        (tiny_transport(**shifted(family="mixtures")), "needs the architecture two_sided"),
        (tiny_transport(train={"loss": "map_error"}), "suits the architecture two_sided only"),
        (tiny_transport(model=[{}, {"architecture": "two_sided"}]), "an experiment of its own"),
        (tiny_two_sided(tasks={"family": "dataset", "path": "cells.csv"}), "use `family: groups`"),
        (tiny_two_sided(tasks={"family": "mixtures", "source": "uniform"}), "a source of its own"),
        (tiny_two_sided(tasks=GROUPS, train={"loss": "map_error"}), "model takes mmd"),
        (tiny_two_sided(tasks=GROUPS, train={"validation": 0.2}), "no tasks to spare"),
        (tiny_two_sided(tasks=GROUPS | {"label_column": "lab"}), "cannot be the same column"),
        (tiny_two_sided(test={"prompt_length": 1}), "at least two points"),
        (tiny_two_sided(train={"prompt_length": 1}), "at least two points"),
        (tiny_two_sided(**shifted(**GROUPS, targets="Olso")), "no group 'Olso'.*Oslo"),
        (tiny_two_sided(tasks=GROUPS | {"sources": "Oslo", "targets": "Oslo"}), "another group"),
        (tiny_two_sided(tasks=GROUPS | {"group_column": 2, "feature_columns": 4}), "has 1 row"),
        (tiny_two_sided(tasks=GROUPS | {"label_column": "kind"}), "no column 'kind'"),
    ],
)
def test_a_config_that_cannot_work_is_refused_before_the_run(planned, rng, experiment, message):
    write_cells(rng)
    with pytest.raises(IclopsError, match=message):
        planned(experiment)


def test_an_npz_of_groups_reads_like_a_table(tmp_path, rng):
    values, path = rng.standard_normal((14, 2)), tmp_path / "groups.npz"
    arrays = {"b_x": values[:6], "a_x": values[6:], "b_y": [7] * 6, "markers": ["CD4", "CD8"]}
    np.savez(path, **arrays, a_y=[7, 3] * 4)
    rows = read_groups(path, "group", None, ())
    assert (rows.names, rows.columns) == (["a", "b"], ["CD4", "CD8"])
    np.testing.assert_array_equal(rows.values[rows.groups == 0], values[6:])
    assert rows.labels.tolist() == [1] * 6 + [1, 0] * 4
    np.savez(path, **arrays)
    with pytest.raises(IclopsError, match="a_x has 8 rows, and a_y 0 labels"):
        read_groups(path, "group", None, ())
