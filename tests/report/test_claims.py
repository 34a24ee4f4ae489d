import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression

from iclops.core.errors import IclopsError
from iclops.report.claims import judge
from iclops.report.settings import Claim
from iclops.report.statistics import scaling_fit

LENGTHS = np.array([100, 200, 400, 800])


def metrics(slopes):
    """One seed a slope. The oracle's values are half the model's."""
    rows = [
        {
            "seed": seed,
            "method": method,
            "test_prompt_length": m,
            "value": share * float(m) ** slope,
        }
        for seed, slope in enumerate(slopes)
        for method, share in (("transformer", 1), ("oracle", 0.5), ("untrained", 4))
        for m in LENGTHS
    ]
    return pd.DataFrame(rows).assign(shift="none", group="all", metric="mmd2", stderr=0.0)


def judged(slopes, **keys):
    return judge(Claim(**{"claim": "c", "metric": "mmd2"} | keys), metrics(slopes))


@pytest.mark.parametrize(
    ("slopes", "verdict"),
    [
        ([-1.1, -1.12, -1.08], "holds"),
        ([-1.5, -1.52, -1.48], "differs"),
        ([-0.8, -1, -1.2], "inconclusive"),
    ],
)
def test_a_slope_is_judged_by_its_interval(slopes, verdict):
    found = judged(slopes, statistic="slope", against="test_prompt_length", near=-1)
    interval = stats.ttest_1samp(slopes, 0).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(interval)
    assert found["verdict"] == verdict


def test_a_bound_takes_the_worst_row_and_the_best_rival():
    assert judged([-1, -1], at_most=0.005)["measured"] == 1 / 100
    assert judged([-1, -1], at_least=0.005)["measured"] == 1 / 800
    found = judged([-1, -2], over={"method": ["untrained", "or*"]}, at_most=1)
    assert (found["measured"], found["verdict"]) == (2, "differs")


def test_r2_is_that_of_a_regression_on_the_two_powers(rng):
    lengths = np.arange(100, 900, 100.0)
    powers, law = np.column_stack([lengths**-0.5, 1 / lengths]), 3 / np.sqrt(lengths) + 7 / lengths
    assert scaling_fit(lengths, law + 2)[1] == pytest.approx(1)
    noisy = law + 0.1 * rng.standard_normal(len(lengths))
    expected = LinearRegression().fit(powers, noisy).score(powers, noisy)
    assert scaling_fit(lengths, noisy)[1] == pytest.approx(expected)
    assert expected < 0.95


def table(**by_method):
    """For each method, a dict from shifts to the seeds' values."""
    rows = [
        {"seed": seed, "method": method, "shift": shift, "value": value}
        for method, shifts in by_method.items()
        for shift, values in shifts.items()
        for seed, value in enumerate(values)
    ]
    constant = {"group": "all", "metric": "relative_error", "test_prompt_length": 10, "stderr": 0.0}
    return pd.DataFrame(rows).assign(**constant)


def verdict_on(rows, **keys):
    return judge(Claim(**{"claim": "c", "metric": "relative_error"} | keys), rows)


def test_a_bound_is_tested_on_one_side():
    values = [1.0, 1.1, 1.2]
    found = verdict_on(table(transformer={"none": values}), at_most=1.3)
    upper = stats.ttest_1samp(values, 0, alternative="less").confidence_interval().high
    assert (found["high"], found["verdict"]) == (pytest.approx(upper), "holds")
    assert stats.ttest_1samp(values, 0).confidence_interval().high > 1.3


@given(st.lists(st.floats(0, 1), min_size=2, max_size=4))
def test_an_interval_stays_within_what_is_possible(values):
    rows = table(transformer={"none": values}).assign(metric="c2st")
    found = verdict_on(rows, metric="c2st", near=0.5)
    assert 0 <= found["low"] <= found["measured"] <= found["high"] <= 1


def test_no_r2_is_above_one(rng):
    rows = metrics([-1, -1])
    rows.loc[rows.seed == 0, "value"] = rng.random((rows.seed == 0).sum())
    keys = {"statistic": "r2", "against": "test_prompt_length", "at_least": 0.5}
    found = verdict_on(rows, metric="mmd2", **keys)
    assert found["measured"] < found["high"] == 1


def test_a_claim_that_holds_untrained_is_uninformative_until_it_has_teeth():
    rows = table(
        transformer={"none": [0.02, 0.03], "wider": [0.02, 0.03]},
        untrained={"none": [0.99, 0.99], "wider": [0.99, 0.99]},
        oracle={"none": [0.1, 0.1]},
    )
    harmless = {"where": {"shift": "wider"}, "over": {"shift": "none"}, "at_most": 1.25}
    found = verdict_on(rows, **harmless)
    assert (found["verdict"], found["uninformative"]) == ("holds", True)
    for bound, verdicts in {0.1: ("holds", "differs"), 1e-9: ("inconclusive", "differs")}.items():
        found = verdict_on(rows, **harmless, also={"metric": "relative_error", "at_most": bound})
        assert (found["untrained_verdict"], found["uninformative"]) == (verdicts[1], False)
        assert found["verdict"] == verdicts[0]
    assert "It also needs the relative error to be ≤" in found["remark"]
    assert verdict_on(rows, where={"method": "oracle"}, at_most=1)["untrained_verdict"] is None


def test_the_shifts_that_fail_are_named():
    rows = table(transformer={"a": [5, 5.1], "b": [1, 1.1], "c": [9, 9.1], "d": [1, 3]})
    found = verdict_on(rows, where={"shift": "*"}, at_most=2)
    assert (found["verdict"], found["failing_shifts"]) == ("differs", "a; c")
    assert found["remark"] == "Fails on a; c. Inconclusive on d."


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"statistic": "slope", "against": "test_prompt_length"}, "one is −1 at test_prompt"),
        ({"where": {"method": "oracle"}, "over": {"method": "transformer"}}, "not positive"),
        ({"statistic": "slope", "against": "seed"}, "too few values"),
    ],
)
def test_an_undefined_statistic_is_a_verdict(keys, reason):
    rows = metrics([-1, -1])
    rows.loc[0, "value"] = -1
    found = verdict_on(rows, metric="mmd2", at_most=0, **keys)
    assert (found["verdict"], found["measured"]) == ("undefined", None)
    assert reason in found["remark"]


def test_experiments_are_paired_by_seed_and_task():
    deep = table(transformer={"none": [1, 10, 100]}).assign(experiment="deep", model_layers=4)
    plain = table(transformer={"none": [2, 20]}).assign(experiment="plain")
    keys = {"where": {"model_layers": 4}, "over": {"experiment": "plain"}, "at_most": 0.6}
    rows = pd.concat([deep, plain], ignore_index=True).assign(test_set="a")
    found = verdict_on(rows, **keys)
    assert (found["low"], found["high"], found["seeds"]) == (0.5, 0.5, 2)
    assert found["remark"] == "Seeds without a partner are left out: 2."
    easier = plain.assign(value=1e-3, test_set="b")
    assert verdict_on(pd.concat([rows, easier], ignore_index=True), **keys)["measured"] == 0.5
    unpaired = pd.concat([deep.assign(test_set="a"), easier], ignore_index=True)
    assert "paired by seed alone" in verdict_on(unpaired, **keys)["remark"]


def test_each_experiment_is_paired_on_its_own():
    def experiment(name, value, test_set):
        return table(transformer={"none": [value] * 2}).assign(experiment=name, test_set=test_set)

    parts = [("a", 1, "x"), ("a", 2, "y"), ("b", 6, "y"), ("c", 2, "z")]
    rows = pd.concat([experiment(*part) for part in parts], ignore_index=True)
    found = verdict_on(rows, over={"experiment": "a"}, at_most=9)
    assert found["measured"] == 3
    assert found["remark"].startswith("c: The test tasks differ")


def test_the_points_of_a_swept_shift_are_set_against_each_other_or_the_domain():
    values = {"none": [1, 1], "w (high = 3)": [2, 2], "w (high = 9)": [6, 6]}
    rows = table(transformer=values).assign(shift_tasks_high=np.repeat([np.nan, 3, 9], 2))
    keys = {"where": {"shift": "w", "shift_tasks_high": 9}, "at_most": 9}
    assert verdict_on(rows, over={"shift": "none"}, **keys)["measured"] == 6
    assert verdict_on(rows, over={"shift_tasks_high": 3}, **keys)["measured"] == 3


def test_a_mean_slope_hides_no_shift():
    flat = metrics([0, 0]).assign(shift="flat")
    rows = pd.concat([metrics([-1, -1]), flat.assign(value=1e-9)], ignore_index=True)
    keys = {"statistic": "slope", "against": "test_prompt_length", "at_most": -0.5}
    found = verdict_on(rows, metric="mmd2", where={"shift": "*"}, **keys)
    assert found["measured"] < -0.9
    assert (found["verdict"], found["failing_shifts"]) == ("differs", "flat")


def test_the_untrained_model_neither_beats_itself_nor_hides_behind_a_training_metric():
    assert not judged([-1, -1], over={"method": "untrained"}, at_most=1)["uninformative"]
    loss = table(transformer={"none": [1, 1]}).assign(metric="training_loss")
    rows = pd.concat([metrics([-1, -1]), loss], ignore_index=True)
    also = {"metric": "training_loss", "at_most": 9}
    assert verdict_on(rows, metric="mmd2", at_most=9, also=also)["uninformative"]


def test_a_claim_about_nothing_is_an_error():
    with pytest.raises(IclopsError, match="no metric 'c2st'"):
        judged([-1, -1], metric="c2st", near=0)
    with pytest.raises(IclopsError, match="no row"):
        judged([-1, -1], where={"shift": "wider"}, near=0)


def test_a_geometric_mean_is_taken_over_the_selected_rows():
    found = judged([-1, -1], statistic="geometric_mean", at_most=0.004)
    assert found["measured"] == pytest.approx(stats.gmean(1 / LENGTHS))
    assert found["verdict"] == "holds"
    assert judged([-1, -1], at_most=0.004)["verdict"] == "differs"


def test_the_mean_curve_has_the_r2_of_a_regression_and_the_jackknifes_limits(rng):
    lengths = np.arange(100, 900, 100)
    powers = np.column_stack([lengths**-0.5, 1 / lengths])
    curves = 3 / np.sqrt(lengths) + 0.08 * rng.standard_normal((12, len(lengths)))

    def r2(some):
        return LinearRegression().fit(powers, some.mean(0)).score(powers, some.mean(0))

    rows = pd.DataFrame(curves, columns=pd.Index(lengths, name="test_prompt_length"))
    rows = rows.rename_axis("seed").stack().rename("value").reset_index()
    rows = rows.assign(method="transformer", shift="none", group="all", metric="mmd2", stderr=0.0)
    rule = {"claim": "c", "metric": "mmd2", "against": "test_prompt_length", "at_least": 0.6}
    found, alone = (judge(Claim(**rule, statistic=name), rows) for name in ("r2_of_mean", "r2"))
    left_out = np.array([r2(np.delete(curves, seed, 0)) for seed in range(12)])
    stderr = np.sqrt(11 * left_out.var())
    assert found["measured"] == pytest.approx(r2(curves))
    assert found["low"] == pytest.approx(r2(curves) - stats.t.ppf(0.95, 11) * stderr)
    assert alone["measured"] < found["low"]


def test_a_stalled_fit_leaves_only_its_own_claims_without_a_verdict():
    rows = pd.concat([metrics([-1, -1, -1]).assign(train_tasks=count) for count in (10, 20)])
    fit = rows.query("method == 'transformer' and seed == 1 and train_tasks == 20")
    rows = pd.concat([rows, fit.assign(metric="stalled", value=1.0)], ignore_index=True)
    sound, stalled = (
        judge(Claim(claim="c", metric="mmd2", where={"train_tasks": count}, at_most=1), rows)
        for count in (10, 20)
    )
    assert (sound["verdict"], stalled["verdict"]) == ("holds", "undefined")
    assert "did not converge (seed 1)" in stalled["remark"]


def test_a_claim_that_the_solver_alone_meets_is_uninformative():
    table = metrics([-1, -1.001]).replace({"method": {"oracle": "affine_guess"}})
    bounded = judge(Claim(claim="c", metric="mmd2", at_most=0.02), table)
    assert (bounded["verdict"], bounded["untrained_verdict"]) == ("holds", "differs")
    assert bounded["uninformative"]
    assert "Affine guess alone: 0.00499, holds" in bounded["remark"]
    claim = Claim(claim="c", metric="mmd2", over={"method": "affine_guess"}, at_least=1)
    assert not judge(claim, table[table.method != "untrained"])["uninformative"]
