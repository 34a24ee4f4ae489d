"""Studies of maps, covariates, pools, snapshots and coupled settings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import iclops
from iclops.cli.main import main
from iclops.core.errors import IclopsError
from iclops.core.weights import load_weights, section
from iclops.report.selection import select
from iclops.report.settings import Look
from iclops.systems.family import Systems
from iclops.systems.report.findings import break_even_table
from support import ROOT, blank_figures, run_here, tiny_operators, tiny_systems, tiny_transport

OWN = """
import iclops
import numpy as np

class Broken(iclops.Covariates):
    fault: str
    def sample(self, rng, count, dim):
        x = rng.normal(size=(count, dim))
        return {"shape": x[:, 0], "nan": x * np.nan, "flat": x * np.eye(dim)[0]}[self.fault]

class Lacking(iclops.Covariates):
    pass

class Growing(iclops.MapFamily):
    def matrix(self, rng):
        return 1.5 * np.eye(self.dim)

class Sparse(iclops.MapFamily):
    def matrix(self, rng):
        return rng.normal(size=(1, self.dim)) * (rng.random() < 0.5)

class Signs(iclops.Covariates):
    def sample(self, rng, count, dim):
        return rng.choice([-1, 1], (count, dim))

class Affine(iclops.OperatorFamily):
    def pairs(self, rng, count):
        x = rng.normal(size=(count, 2)) @ np.cos(np.outer([1, 2], np.arange(10)))
        return x, rng.normal() * x + rng.normal()
"""
REGRESSION = {"family": "regression", "dim": 3}
SMALL = {"architecture": "transformer", "width": 8, "layers": 2}


def metrics_of(plan, name="small"):
    with blank_figures("*"):
        run_here(plan)
    return pd.read_parquet(f"results/mine/{name}/metrics.parquet")


def errors_by(metrics, column, metric="relative_error", **where):
    return select(metrics, metric, **where | {column: "*"}).groupby(column).value.mean()


def test_each_model_is_scored_on_its_own_pool(planned):
    train = {"tasks": [1, 5], "prompt_length": 50}
    test = {"tasks": 50, "prompt_length": 6, "pool": True}
    metrics = metrics_of(planned(tiny_systems(tasks=REGRESSION, train=train, test=test)))
    assert errors_by(metrics, "train_tasks", method="pool_bayes", shift="pool").max() < 1e-9
    pool = Systems.resolve(REGRESSION).tasks("train", 0, 5)
    mean = errors_by(metrics, "train_tasks", "relative_mse", method="no_prompt", shift="pool")
    np.testing.assert_allclose(
        mean, [0, pool.var(0).sum() / np.square(pool).mean(0).sum()], atol=1e-6
    )
    assert errors_by(metrics, "train_tasks", method="pool_bayes").min() > 0.3
    assert "On the pool" in Path("results/mine/small/tables.tex").read_text()


def test_settings_and_test_lengths_follow_another_setting(planned):
    train = {"prompt_length": {"of": "tasks.dim", "times": [2, 4]}}
    train["tasks"] = {"of": "train.prompt_length", "power": 2, "plus": 1}
    longer = {"of": "train.prompt_length", "times": 1.51, "rounded": True}
    test = {"tasks": 5, "prompt_length": [6, longer]}
    study = tiny_systems(tasks={"family": "rotated", "dim": [2, 3]}, train=train, test=test)
    metrics = metrics_of(planned(study))
    keys = ["tasks_dim", "train_prompt_length_times", "train_tasks", "test_prompt_length"]
    assert set(metrics[keys].itertuples(index=False, name=None)) == {
        (d, k, (k * d) ** 2 + 1, m) for d in (2, 3) for k in (2, 4) for m in (6, 1.5 * k * d)
    }


@pytest.mark.parametrize(
    "model", [{}, {"layers": 2}, {"architecture": "linear_attention", "layers": 1}, SMALL]
)
def test_a_snapshot_of_plain_sgd_is_the_model_of_a_shorter_training(planned, model):
    train = {"tasks": 50, "prompt_length": 8, "optimiser": "sgd", "rate": 0.05, "snapshots": [3]}
    study = tiny_systems(tasks=REGRESSION, model=model, train=train | {"steps": [3, 6]})
    metrics = metrics_of(planned(study))
    short, long = (errors_by(metrics, "step", train_steps=steps) for steps in (3, 6))
    assert long.index.tolist() == [3, 6]
    assert long[3] == short[3] != long[6]
    short, long = (iclops.load("results/mine/small", train_steps=steps) for steps in (3, 6))
    np.testing.assert_equal(*(section("weights", m._arrays) for m in (short, long.at_step(3))))
    with pytest.raises(IclopsError, match="no snapshot of step 2; it has 0, 3, 6"):
        long.at_step(2)


def test_transport_scores_snapshots_and_keeps_no_source_in_them(planned, rng):
    np.savetxt("source.csv", rng.normal(size=(50, 2)), delimiter=",")
    study = tiny_transport("small", model={"architecture": "equivariant", "layers": 1})
    study["tasks"] |= {"source": "source.csv"}
    study["train"] |= {"steps": 3, "snapshots": [1], "prompt_length": 8}
    assert errors_by(metrics_of(planned(study)), "step", "mmd2").nunique() == 2
    arrays, _ = load_weights(iclops.load("results/mine/small").path)
    assert section("step-1", arrays).keys() == section("weights", arrays).keys()
    np.testing.assert_equal(*(arrays.get(f"{s}.network.anchors") for s in ("step-1", "weights")))
    assert "Sinkhorn steps alone" in Path("results/mine/small/tables.tex").read_text()


def test_a_model_of_scalar_regression_solves_a_users_files(planned, rng):
    metrics_of(planned(tiny_systems(tasks=REGRESSION, train={"tasks": 2000})))
    x, weights = rng.normal(size=(20_000, 3)), np.array([1, -2, 0.5])
    pd.DataFrame(x, columns=list("abc")).to_csv("x.csv", index=False)
    pd.DataFrame({"price": x @ weights}).to_csv("y.csv", index=False)
    np.savetxt("q.csv", np.eye(3), delimiter=",")
    files = "--inputs x.csv --outputs y.csv --query q.csv --out found.csv"
    main(["solve", "results/mine/small", *files.split()])
    np.testing.assert_allclose(pd.read_csv("found.csv").price, weights, atol=0.1)
    model = iclops.load("results/mine/small")
    np.testing.assert_allclose(model.solve(x, x @ weights, np.eye(3))[:, 0], weights, atol=0.1)
    with pytest.raises(IclopsError, match="is no `transformer`"):
        model.attention(x, x @ weights, np.eye(3))


def test_the_affine_guess_is_a_baseline_and_a_plain_transformer_lacks_it(planned):
    Path("own.py").write_text(OWN)
    study = tiny_operators("small", tasks={"family": "own.py:Affine"})
    study["model"] = SMALL | {"affine_guess": [True, False]}
    study["test"] = {"tasks": 5, "prompt_length": 5, "without": ["no_prompt"]}
    metrics = metrics_of(planned(study))
    alone = errors_by(metrics, "model_affine_guess", method="affine_guess")
    assert alone.index.tolist() == [True]
    assert alone.max() < 1e-4
    for guesses in (True, False):
        network = iclops.load("results/mine/small", model_affine_guess=guesses).module
        assert any("affine" in name for name in network.state_dict()) == guesses


def test_maps_of_0_and_dependent_pairs_are_scored(planned):
    Path("own.py").write_text(OWN)
    tasks = {"family": "own.py:Sparse", "dim": 3, "outputs": 1}
    test = {"tasks": 40, "prompt_length": [3, 50]}
    test["shifts"] = {"signs": {"covariates": {"family": "own.py:Signs"}}}
    metrics = metrics_of(planned(tiny_systems(tasks=tasks, test=test)))
    assert np.isfinite(metrics.value).all()
    errors = errors_by(metrics, "test_prompt_length", method="least_squares", shift="signs")
    assert errors[50] < 1e-12 < 0.05 < errors[3]


def test_light_tails_change_nothing_on_a_mesh(planned):
    test = {"tasks": 30, "prompt_length": 500, "shifts": {"t": {"covariates": {"dof": 1e5}}}}
    tasks = {"family": "elliptic", "space": {"basis": "p1", "dim": 4}}
    metrics = metrics_of(planned(tiny_systems(tasks=tasks, test=test)))
    errors = errors_by(metrics, "shift", method="oracle")
    assert errors["t"] == pytest.approx(errors["none"], rel=0.3)
    (table,) = break_even_table(metrics, [], Look())
    assert [row[-1] == "" for row in table["rows"]] == [False, True]


def test_an_overlay_needs_no_baseline_that_was_left_out(planned):
    test = {"tasks": 5, "prompt_length": 20, "without": "no_prompt"}
    overlays = [{"name": "both", "experiments": ["small", "other"]}]
    metrics_of(planned(tiny_systems(test=test), tiny_systems("other"), overlays=overlays))
    assert Path("results/mine/overlay-both.tex").exists()


def own(fault):
    return {"covariates": {"family": "own.py:Broken", "fault": fault}}


def follows(**keys):
    return {"train": {"prompt_length": keys}}


TRAJECTORY = {"covariates": {"family": "trajectory"}}
FAULTS = [
    (own("shape"), r"covariates.family: .*shape \(\d+,\), and not real numbers of shape"),
    (own("nan"), "covariates.family: .*not finite"),
    (own("flat"), "covariates.family: its samples span 1 of 3 directions"),
    (own("other"), r"covariates.family: own.py, line \d+: KeyError"),
    ({"covariates": {"family": "own.py:Lacking"}}, "covariates.family: .*must define sample"),
    ({"test": {"shifts": {"a": own("nan")}}}, "test.shifts.a.covariates.family: .*not finite"),
    ({"covariates": {"dof": 2}}, "covariates.dof: should be greater than 2"),
    ({"tasks": {"family": "dynamics", "high": 1}}, "tasks.high: the system is unstable"),
    ({"tasks": {"family": "own.py:Growing"}} | TRAJECTORY, "covariates.family: .*modulus 1.5"),
    ({"tasks": REGRESSION} | TRAJECTORY, "covariates.family: a trajectory needs square"),
    ({"tasks": REGRESSION, "model": {"architecture": "full_layer"}, "train": {}}, "needs square"),
    ({"tasks": REGRESSION, "model": {"architecture": "learned_prior"}}, "tasks are maps"),
    ({"train": {"optimiser": "sgd", "snapshots": [201]}}, "train.snapshots: 201 is beyond"),
    ({"model": SMALL, "train": {"snapshots": 2, "validation": 0.1}}, "train.snapshots: `valid"),
    ({"tasks": {"family": "dynamics"}, "covariates": {"dof": 3}}, "covariates.dof: unknown key"),
    ({"train": {"snapshots": [2]}}, "train.snapshots: L-BFGS has no fixed steps"),
    ({"model": SMALL | {"affine_guess": True}}, "model.affine_guess: it applies to"),
    ({"covariates": {"dof": 5}, "train": {"prompt_length": 10**8}}, "drawn pair by pair"),
    (follows(of="tasks.size"), "train.prompt_length.of: the experiment must give"),
    (follows(of="__import__('os')"), "the experiment must give"),
    (follows(of="train.prompt_length"), "train.prompt_length.of: this setting follows itself"),
    (follows(of="tasks.family"), "tasks.family is rotated, which gives no finite number"),
    (follows(of="tasks.dim", power=1e9), "gives no finite number"),
    (follows(of="tasks.dim", tims=2), "train.prompt_length.tims: unknown key"),
    (follows(of="tasks.dim", times=0.5), "train.prompt_length.*integer"),
]


@pytest.mark.parametrize(("changes", "message"), FAULTS, ids=[text for _, text in FAULTS])
def test_bad_input_is_named_by_its_key(planned, changes, message):
    Path("own.py").write_text(OWN)
    with pytest.raises(IclopsError, match=f"(?s){message}"):
        planned(tiny_systems(**changes))


def test_the_shipped_conjectures_are_short_and_need_no_code(planned):
    text = (ROOT / "config/theory.yaml").read_text()
    assert planned(text=text).steps
    assert ".py" not in str(yaml.safe_load(text))
    assert [len(part.splitlines()) <= 25 for part in text.split("\n\n")[1:]] == [True] * 3
