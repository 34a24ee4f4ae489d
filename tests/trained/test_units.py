"""The units of a table or a cloud change no score, and come back in the answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iclops
from iclops.cli.main import main
from iclops.pipeline.cache import store
from support import tiny_transport

EQUIVARIANT = {"model": {"architecture": "equivariant"}, "train": {"steps": 3, "queries": 32}}
PEOPLE = pd.DataFrame(
    np.random.default_rng(0).normal([44, 58_000], [7, 15_000], (300, 2)), columns=["age", "income"]
)
OTHER_UNITS = {"tiny": PEOPLE * 1e-9, "mixed": PEOPLE * [1e20, 1e-3] + [0, 5e6]}


def on_table(name, table, **tasks):
    table.assign(label=np.arange(len(table)) % 2).to_csv(f"{name}.csv", index=False)
    tasks = {"family": "dataset", "path": f"{name}.csv"} | tasks
    test = {"tasks": 1, "prompt_length": [32], "baselines": "own.py:older"}
    return tiny_transport(name, tasks=tasks, **EQUIVARIANT) | {"test": test}


@pytest.fixture(scope="module")
def models(study):
    Path("own.py").write_text(
        "def older(source, target, query):\n    return 0 * query + [44, 58e3]\n"
    )
    PEOPLE[["income", "age"]].to_csv("source.csv", index=False)
    gaussians = {"family": "gaussian", "mean": {"low": 5e6, "high": 5e6 + 2}}
    files = study(
        on_table("people", PEOPLE),
        on_table("sourced", PEOPLE * 2, source="source.csv", keep_source=True),
        on_table("euclidean", PEOPLE, scale_columns=False),
        tiny_transport("synthetic", **EQUIVARIANT),
        tiny_transport("far", tasks=gaussians),
    )
    return {name: iclops.load(file) for name, file in files.items()}


def test_a_table_in_other_units_has_the_same_scores(study, models):
    experiments = [on_table(name, t) for name, t in {"people": PEOPLE, **OTHER_UNITS}.items()]
    for each in experiments:
        each["test"]["without"] = ["resample", "floor", "no_prompt"]
    study(*experiments, rules=store.RULES[:-2])
    people, *others = (
        pd.read_parquet(*store.STORE.glob(f"evaluate/{each['name']}-*/scores.parquet"))
        .query("group == 'all'")
        .set_index(["method", "metric"])
        .value.sort_index()
        for each in experiments
    )
    for scores in others:
        np.testing.assert_allclose(scores.drop("older"), people.drop("older"), atol=1e-4)
    assert people["transformer", "mmd2"] < 0.1 < people["older", "mmd2"]
    # A user's baseline works in the user's units, and this one answers with the mean.
    assert people["older", "transport_cost"] == pytest.approx(2, rel=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["people", "synthetic"])
@pytest.mark.parametrize("target", [PEOPLE, *OTHER_UNITS.values(), PEOPLE / PEOPLE.std() + 5e6])
def test_each_column_comes_out_right(models, name, target):
    moved = models[name].transport(target)
    np.testing.assert_allclose(moved.std(axis=0), target.std(), rtol=0.15)
    assert (np.abs(moved.mean(axis=0) - target.mean()) < 0.15 * target.std()).all()
    assert len(np.unique(moved[:, 1])) > 990


def test_a_synthetic_family_far_from_the_origin(models, rng):
    moved = models["far"].transport(5e6 + 1 + rng.standard_normal((64, 2)))
    assert len(np.unique(moved[:, 0])) > 990
    np.testing.assert_allclose(moved.mean(axis=0), 5e6 + 1, atol=0.5, rtol=0)


def test_a_column_that_comes_out_wrong_or_a_fill_value_is_named(models):
    with pytest.warns(UserWarning, match="column age of the answer has .* times"):
        models["euclidean"].transport(PEOPLE, query=np.zeros((1, 2)))
    assert set(models["people"].transport(PEOPLE.assign(age=30))[:, 0]) == {30}
    with pytest.raises(iclops.IclopsError, match=r"row 4, column 1: .*fill value"):
        models["people"].transport(PEOPLE.assign(age=PEOPLE.age.mask(PEOPLE.index == 3, 1e20)))


def test_columns_are_matched_by_name_and_keep_it(models):
    model, backwards = models["sourced"], PEOPLE[["income", "age"]]
    moved = model.transport(2 * PEOPLE.to_numpy(), query=PEOPLE.to_numpy())
    assert np.abs((moved - 2 * PEOPLE) / PEOPLE.std()).mean().max() < 0.6
    (2 * backwards).to_csv("t.csv", index=False)
    backwards.to_parquet("q.parquet")
    main(
        [
            "transport",
            str(model.path),
            "--target",
            "t.csv",
            "--query",
            "q.parquet",
            "--out",
            "m.csv",
        ]
    )
    written = pd.read_csv("m.csv")
    assert list(written) == ["income", "age"]
    assert np.abs((written[["age", "income"]] - moved) / PEOPLE.std()).max().max() < 1e-4


@pytest.mark.filterwarnings("ignore:the answer")
def test_clouds_in_survey_coordinates(study, rng):
    clouds = rng.normal(0, [0.3, 0.1, 0.1], (12, 32, 3))
    made = []
    for name, (offset, scale) in {"a": ([5e5, 5.4e6, 300], 1), "b": ([0, 0, 0], 1e-9)}.items():
        np.savez(f"{name}.npz", x=offset + scale * clouds, y=np.arange(12) % 2)
        tasks = {"family": "dataset", "path": f"{name}.npz", "latent_dim": 2}
        tasks["autoencoder"] = {"steps": 60, "batch": 4}
        (file,) = study(tiny_transport(tasks=tasks, train={"steps": 1})).values()
        made.append((iclops.load(file).transport(offset + scale * clouds, n=20) - offset) / scale)
    for each in made:
        np.testing.assert_allclose(each.std(axis=(0, 1)), [0.3, 0.1, 0.1], rtol=0.4)
        np.testing.assert_allclose(each.mean(axis=(0, 1)), 0, atol=0.1)
