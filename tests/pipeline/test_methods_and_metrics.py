"""`test.baselines`, `test.without` and `test.metrics`, which work alike in every kind."""

import logging
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import iclops
from iclops.core.metric import Metric, Outcome
from iclops.pipeline.cache import store
from iclops.pipeline.jobs import runner
from support import (
    blank_figures,
    changed,
    flip_a_bit,
    run_here,
    tiny_operators,
    tiny_systems,
    tiny_transport,
    tiny_two_sided,
)

OWN = """
import numpy as np

def zero(first, second, query):
    return 0 * query

def from_file(first, second, query):
    return float(open("gain.txt").read()) * query

def size(prediction, truth):
    return np.abs(prediction).max()

def error(prediction, truth):
    return np.linalg.norm(prediction - truth) / np.linalg.norm(truth)

def words(prediction, truth):
    return "small"

def mmd2(prediction, truth):
    return 0
"""
KINDS = [tiny_systems, tiny_transport, tiny_two_sided, tiny_operators]
BEFORE_FIGURES = [rule for rule in store.RULES if rule != "draw"]


def with_test(tiny, **keys):
    return tiny(test=tiny()["test"] | keys)


@pytest.fixture
def score(planned, caplog):
    """Gives the metrics of an experiment, and the methods that had to be scored for them."""
    Path("own.py").write_text(OWN)

    def scored(experiment):
        caplog.clear()
        with caplog.at_level(logging.INFO):
            run_here(plan := planned(experiment), *BEFORE_FIGURES)
        folder = store.folder(plan.address(plan.experiments[0].summary))
        said = [line[8:] for line in caplog.messages if line.startswith("scoring ")]
        return pd.read_parquet(folder / "metrics.parquet"), "".join(said)

    return scored


def rows_of(metrics, kept):
    return metrics[kept].reset_index(drop=True)


@pytest.mark.parametrize("tiny", KINDS)
def test_adding_or_dropping_a_baseline_scores_only_that_one(score, tiny):
    without = [*tiny()["test"].get("without", []), "no_prompt"]
    fewer, said = score(with_test(tiny, without=without))
    # An untrained forecaster gives the last frame, so it is not scored.
    second = "last_frame" if tiny is tiny_operators else "untrained"
    assert said.startswith(f"transformer, {second}")
    usual, said = score(tiny())
    assert said == "no_prompt"
    more, said = score(with_test(tiny, baselines="own.py:zero"))
    assert said == "zero"
    pd.testing.assert_frame_equal(rows_of(more, more.method != "zero"), usual)
    pd.testing.assert_frame_equal(rows_of(usual, usual.method != "no_prompt"), fewer)
    assert score(with_test(tiny, baselines="own.py:zero", without=without))[1] == "nothing anew"


def test_a_new_model_of_a_sweep_scores_no_baseline_again(score):
    score(tiny_systems())
    swept = tiny_systems(train={"tasks": 100, "prompt_length": [100, 50]})
    assert score(swept)[1] == "transformer, untrained"


def test_stored_scores_are_not_taken_if_damaged_or_made_from_other_data(score):
    Path("gain.txt").write_text("1")
    first, _ = score(with_test(tiny_systems, baselines="own.py:from_file"))
    Path("gain.txt").write_text("2")
    second, said = score(with_test(tiny_systems, baselines=["own.py:from_file", "own.py:zero"]))
    assert "from_file" in said
    ours, theirs = (each.query("method == 'from_file'").value.iloc[0] for each in (first, second))
    assert ours < theirs
    for file in store.STORE.glob("evaluate/*/*.parquet"):
        flip_a_bit(file)
    assert score(tiny_systems())[1] == "transformer, untrained, oracle, least_squares, no_prompt"


def test_a_dropped_no_prompt_is_not_trained(planned):
    plans = planned(with_test(tiny_operators, without="no_prompt")), planned(tiny_operators())
    assert [[s.rule for s in each.steps.values()].count("train") for each in plans] == [1, 2]
    assert changed(*reversed(plans)) == {"evaluate", "summarise", "draw"}


@pytest.mark.parametrize("tiny", KINDS)
def test_a_users_metric_has_its_rows_claims_and_table(planned, tiny):
    Path("own.py").write_text(OWN)
    experiment = with_test(tiny, baselines="own.py:zero", metrics=["own.py:error", "Seconds"])
    claim = {"claim": "a", "metric": "error", "where": {"method": "zero"}, "near": 1}
    with blank_figures("*"):
        run_here(planned(experiment | {"claims": [claim], "seeds": [0, 1]}))
    frame = iclops.results("results/mine")
    for metric in ("error", "seconds"):
        assert set(frame.method[frame.metric == metric]) == set(frame.method)
    assert set(frame.query("metric == 'error' and method == 'zero'").value) == {1}
    assert pd.read_parquet("results/mine/claims.parquet").verdict.tolist() == ["holds"]
    assert "Error by test prompt length" in Path("results/mine/report.html").read_text()


def test_a_users_metric_sees_each_step_of_a_rollout_and_a_tables_own_units(score, rng):
    metrics, _ = score(with_test(tiny_operators, rollout=3, metrics="own.py:error"))
    ours, theirs = (metrics.value[metrics.metric == name] for name in ("error", "relative_error"))
    np.testing.assert_allclose(ours, theirs)
    pd.DataFrame({"u": rng.normal(1000, 1, 40), "class": [*"ab"] * 20}).to_csv("a.csv", index=False)
    table = {"tasks": {"family": "dataset", "path": "a.csv"}, "train": {"steps": 1}}
    metrics, _ = score(with_test(tiny_transport, metrics="own.py:size") | table)
    assert metrics.query("metric == 'size' and method == 'floor'").value.between(995, 1005).all()


def test_a_metric_that_gives_no_number_is_named(score):
    with pytest.raises(iclops.IclopsError, match=r"own\.py:words must return one number.*'small'"):
        score(with_test(tiny_systems, metrics="own.py:words"))


@pytest.mark.parametrize(
    ("tiny", "everything"),
    [
        (tiny_systems, "oracle least_squares no_prompt no_prompt+min_norm no_prompt+ridge"),
        (tiny_transport, "gaussian_plugin entropic resample no_prompt floor"),
        (tiny_operators, "no_prompt last_frame nearest_pair kernel_ridge known_form"),
    ],
)
def test_the_report_needs_no_baseline(planned, tiny, everything):
    experiment = with_test(tiny, without=everything.split())
    if tiny is tiny_systems:  # with all the figures that draw a baseline
        experiment["tasks"] = {"family": "elliptic", "space": {"basis": "p1", "dim": [3, 7]}}
        experiment["train"]["prompt_length"] = [50, 100]
        shifts = {"rough": {"covariates": {"family": "smooth", "beta": [1, 2]}}}
        experiment["test"] |= {
            "shifts": shifts,
            "prompt_length": [2, 50],
            "reference_refinements": 1,
        }
    with blank_figures("*"):
        run_here(planned(experiment))
    frame = iclops.results("results/mine").query("metric != 'discretisation_mse'")
    untrained = set() if tiny is tiny_operators else {"untrained"}  # it gives the last frame
    assert set(frame.method) == {"transformer", *untrained}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"without": "orcale"}, "test.without: unknown baseline 'orcale'; did you mean 'oracle'"),
        ({"without": "own.py:zero"}, "test.without: unknown baseline"),
        ({"without": "ridge"}, "test.without: has no effect on ridge, which is not scored"),
        ({"baselines": "entropic"}, "test.baselines: unknown baseline 'entropic'"),
        ({"baselines": "ridge"}, "test.baselines: ridge does not apply"),
        ({"baselines": "oracle", "without": "oracle"}, "'oracle' is under `baselines` too"),
        ({"metrics": "second"}, "test.metrics: unknown metric 'second'; did you mean 'seconds'"),
        ({"metrics": "own.py:mmd2"}, "rename the function of own.py:mmd2"),
        ({"metrics": "own.py:sise"}, "own.py has no 'sise'"),
    ],
)
def test_a_name_that_cannot_work_is_refused(planned, keys, message):
    Path("own.py").write_text(OWN)
    with pytest.raises(iclops.IclopsError, match=message):
        planned(with_test(tiny_systems, **keys))


def test_scores_from_before_a_redo_are_never_taken_again(planned, score):
    """The baseline's factor comes by a way that the cache cannot see."""
    unseen = "import os\ndef unseen(x, y, query): return float(os.environ['GAIN']) * query\n"
    Path("unseen.py").write_text(unseen)
    lists = [["oracle"], ["least_squares"], ["oracle", "least_squares"], [], ["no_prompt"]]
    studies = [with_test(tiny_systems, baselines=["unseen.py:unseen"], without=w) for w in lists]
    with mock.patch.dict(os.environ, GAIN="1"):
        for study in studies[:4]:
            score(study)
    with mock.patch.dict(os.environ, GAIN="0"):
        plan = planned(studies[3])
        (address,) = [address for address in plan.steps if address.startswith("evaluate")]
        store.manifest_path(address).unlink()
        store.write_json(store.spec_path(address), plan.spec(address) | {"reuse": False})
        runner.run_job(plan.steps[address].module, address)
        metrics, said = score(studies[4])
    assert said == "nothing anew"
    assert set(metrics.query("method == 'unseen' and metric == 'relative_error'").value) == {1}


def test_a_helper_that_the_config_names_too_is_followed_for_each_baseline(score):
    Path("lib").mkdir()
    Path("b.py").write_text(
        "import sys; sys.path.insert(0, 'lib')\nfrom tools import direct\n"
        "def through(x, y, query): return direct(x, y, query)"
    )
    study = with_test(tiny_systems, baselines=["b.py:through", "lib/tools.py:direct"])
    for gain in (10, 0):
        Path("lib/tools.py").write_text(f"def direct(x, y, query): return {gain} * query")
        metrics, _ = score(study)
    assert set(metrics.query("method == 'through' and metric == 'relative_error'").value) == {1}


def test_a_metric_with_other_than_one_value_a_task_is_refused():
    outcome = Outcome(prediction=np.zeros((4, 1, 20)), truth=np.zeros((4, 1, 20)), seconds=0)
    with pytest.raises(iclops.IclopsError, match=r"each task, \(4,\), not \(20,\)"):
        Metric("drift", "", lambda outcome: outcome.truth.sum(axis=(0, 1))).measure(outcome)


def test_a_metric_that_raises_is_named_with_its_method(score):
    Path("bad.py").write_text("def broken(prediction, truth): return 1 / 0")
    with pytest.raises(ZeroDivisionError, match="the metric broken, of the method transformer"):
        score(with_test(tiny_systems, metrics=["bad.py:broken"]))


def test_a_metric_that_applies_nowhere_is_pointed_out(planned):
    run_here(planned(with_test(tiny_systems, metrics=["coverage"])))
    assert "coverage applies to no method" in Path("results/mine/report.html").read_text()


def test_a_claim_on_a_dropped_baseline_is_refused_before_training(planned):
    claim = {"claim": "a", "metric": "relative_error", "over": {"method": "oracle"}, "at_most": 1}
    study = with_test(tiny_systems, without=["oracle"]) | {"claims": [claim], "seeds": [0, 1]}
    with pytest.raises(iclops.IclopsError, match=r"needs oracle, which `test\.without` leaves"):
        planned(study)


def test_a_slow_metric_can_be_left_out_unless_a_claim_needs_it(planned):
    experiment = tiny_transport(seeds=[0, 1])
    experiment["test"]["without"] += ["c2st", "mmd2_pooled"]
    run_here(planned(experiment))
    scored = set(pd.read_parquet("results/mine/moved/metrics.parquet").metric)
    assert scored & {"c2st", "mmd2_pooled", "mmd2", "novelty"} == {"mmd2", "novelty"}
    with pytest.raises(iclops.IclopsError, match="it needs c2st"):
        planned(experiment | {"claims": [{"claim": "c", "metric": "c2st", "at_most": 1}]})
