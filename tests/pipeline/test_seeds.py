"""`seeds_of` and `more_seeds`."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from iclops.config.study import load_study
from iclops.core.errors import IclopsError
from support import ROOT, run_here, tiny_systems

SWEEP = {"tasks": 100, "prompt_length": [20, 200]}


def test_a_config_gives_other_seeds_to_an_experiment_that_it_extends(planned):
    claims = [{"claim": "It needs two seeds", "metric": "floor_mse", "at_most": 1}]
    base = [tiny_systems("first", seeds=[0], claims=claims), tiny_systems("second", seeds=[1])]
    Path("base.yaml").write_text(yaml.safe_dump({"experiments": base}))
    study = planned(text="extends: base.yaml\nseeds_of: {first: [4, 5]}")
    assert [each.experiment.seeds for each in study.experiments] == [(4, 5), (1,)]
    with pytest.raises(IclopsError, match=r"seeds_of\.frist: no such experiment.*'first'"):
        planned(text="extends: base.yaml\nseeds_of: {first: [4, 5], frist: [4, 5]}")


def test_the_full_study_has_every_seed_of_the_default_one():
    default, full = (load_study([ROOT / f"config/{name}.yaml"]) for name in ("default", "full"))
    for (few, _), (many, _) in zip(default.experiments, full.experiments, strict=False):
        assert set(few.points_by_seed) <= set(many.points_by_seed), few.name


def test_one_point_gets_more_seeds_and_only_its_claims_use_them(planned):
    floor = {"metric": "floor_mse", "at_most": 1}
    every = {"train_prompt_length": [20, 200]}
    claims = [
        floor | {"claim": "one", "where": {"train_prompt_length": 200}},
        floor | {"claim": "worst"},
        floor | {"claim": "slope", "statistic": "slope", "against": "train_prompt_length"},
        floor | {"claim": "ratio", "where": {"train_prompt_length": 200}, "over": every},
    ]
    more = {"where": {"train_prompt_length": 200}, "seeds": [1, 2, 3]}
    run_here(planned(tiny_systems(seeds=[0, 1], train=SWEEP, more_seeds=more, claims=claims)))
    metrics = pd.read_parquet("results/mine/small/metrics.parquet")
    assert metrics.groupby("train_prompt_length").seed.nunique().to_dict() == {20: 2, 200: 4}
    assert list(pd.read_parquet("results/mine/claims.parquet").seeds) == [4, 2, 2, 2]


@pytest.mark.parametrize(
    ("where", "message"),
    [({"train_tasks": 100}, "no swept column"), ({"train_prompt_length": [20, 30]}, "no point")],
)
def test_more_seeds_must_name_a_point(planned, where, message):
    with pytest.raises(IclopsError, match=f"more_seeds.where: {message}"):
        planned(tiny_systems(train=SWEEP, more_seeds={"where": where, "seeds": [1]}))
