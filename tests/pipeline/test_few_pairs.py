"""The learned prior and the baselines about the mean, through a whole study."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iclops.core.errors import IclopsError
from iclops.report.selection import select
from iclops.report.wording import Words
from iclops.systems.prior import fitting
from iclops.systems.report.findings import break_even_table
from support import blank_figures, run_here, tiny_systems

PRIOR = {"model": {"architecture": "learned_prior"}, "train": {"tasks": 200}}
OWN = """
import iclops
import numpy as np

class Signed(iclops.SystemFamily):
    def matrix(self, rng):
        return rng.choice([-1, 1]) * np.roll(np.eye(self.dim), 1, axis=0)

def min_norm(inputs, outputs, query):
    return query @ np.linalg.pinv(inputs) @ outputs
"""


def errors(name, metric="relative_error", **where):
    metrics = pd.read_parquet(f"results/mine/{name}/metrics.parquet")
    rows = select(metrics, metric, method="*", **where)
    return rows.pivot_table("value", "test_prompt_length", "method")


def test_a_study_of_a_prior_a_layer_a_file_and_a_users_family(planned, rng, monkeypatch):
    monkeypatch.setattr(fitting, "_CALIBRATION_FLOPS", 0)  # which calibrates on the fewest prompts
    Path("own.py").write_text(OWN)
    np.save("few.npy", np.eye(4) + rng.uniform(0, 0.5, (12, 1, 1)) * np.eye(4, k=1))
    test = {"tasks": 30, "prompt_length": [1, 2, 1000]}
    both = [{"architecture": "learned_prior"}, {"architecture": "one_layer"}]
    study = planned(
        tiny_systems("both", model=both, train={"tasks": 200}, test=test | {"candidates": 4}),
        tiny_systems("file", tasks={"family": "file", "path": "few.npy"}, test=test, **PRIOR),
        tiny_systems(
            "own",
            tasks={"family": "own.py:Signed", "dim": 3},
            test=test | {"baselines": ["own.py:min_norm"]},
            **PRIOR,
        ),
    )
    with blank_figures("*.pdf"):
        run_here(study)
    prior, layer = errors("both", model="learned_prior"), errors("both", model="one_layer")
    pd.testing.assert_series_equal(prior.no_prompt, layer.no_prompt)
    assert prior.transformer[2] < prior["no_prompt+min_norm"][2] < prior.no_prompt[2]
    assert prior.transformer[1000] < 1e-12
    assert np.isnan(prior["no_prompt+min_norm"][1000])
    assert prior["transformer+chosen_pairs"].notna().tolist() == [True, True, False]
    assert "transformer+chosen_pairs" not in layer
    assert errors("both", "coverage").index.tolist() == [1, 2]

    # The exact length is where the layer's risk, floor + variance / m, crosses the mean's.
    squares = errors("both", "relative_mse", model="one_layer")
    floor, length = (errors("both", m).transformer[1] for m in ("floor_mse", "break_even_length"))
    risks = floor + (squares.transformer[1] - floor) / np.array([length - 1, length])
    assert risks[0] >= squares.no_prompt[1] > risks[1]

    for name in ("file", "own"):
        assert errors(name).transformer[1] < 1e-6 < errors(name).no_prompt[1]
        assert not Path(f"results/mine/{name}/loss.png").exists()
    np.testing.assert_allclose(errors("own").min_norm, errors("own").least_squares, atol=1e-9)
    assert errors("file", "validation_tasks").transformer[1] == 2
    page = Path("results/mine/report.html").read_text()
    for text in ("not a transformer", "few validation tasks (2)", "beats ignoring the prompt"):
        assert text in page
    assert {"few-pairs", "coverage", "loss"} <= {
        f.stem for f in Path("results/mine/both").iterdir()
    }


def test_the_mean_is_that_of_each_models_own_tasks(planned):
    plan = planned(tiny_systems(train={"tasks": [1, 500], "prompt_length": 100}))
    run_here(plan, "train", "evaluate", "summarise")
    metrics = pd.read_parquet(*Path("results/store/summarise").glob("*/metrics.parquet"))
    rows = select(metrics, "floor_mse", method="no_prompt", test_prompt_length=50)
    one, many = rows.set_index("train_tasks").value[[1, 500]]
    assert one > 1.3 * many


def test_the_table_names_the_first_length_that_wins():
    rows = [
        (model, method, "relative_error", length, value)
        for model, values in {"a": (1, 0, 0), "b": (0, 0, 0), "c": (1, 1, 1)}.items()
        for length, ours in zip((10, 2000, 3000), values, strict=True)
        for method, value in (("transformer", ours), ("no_prompt", 0.5))
    ]
    # Each has a floor, but the risk of b is not known exactly, so nothing says that it never wins.
    rows += [(model, "transformer", "floor_mse", 10, 0.1) for model in "abc"]
    rows += [(model, "transformer", "worst_mse", 10, 0.2) for model in "ac"]
    rows += [("a", "transformer", "break_even_length", 10, 17)]
    metrics = pd.DataFrame(
        rows, columns=["model", "method", "metric", "test_prompt_length", "value"]
    )
    (table,) = break_even_table(
        metrics.assign(shift="none", group="all", seed=0), ["model"], Words()
    )
    assert table["rows"] == [
        ["a", "2,000", "17"],
        ["b", "10 or fewer", ""],
        ["c", "none up to 3,000", "never"],
    ]


def test_the_tests_defaults_suit_the_model(planned):
    mesh = {"family": "elliptic", "space": {"basis": "p1", "mesh": "square", "refine": 5}}
    plan = planned(tiny_systems(tasks=mesh, test={}, **PRIOR))
    (step,) = (step for step in plan.steps.values() if step.rule == "evaluate")
    assert step.settings["scoring"]["lengths"] == (1, 2, 4, 8, 16, 64)
    assert step.settings["tests"]["count"] == step.inputs["tasks"].settings["count"] == 66


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": {"steps": 5}}, "train.steps: does not apply"),
        ({"train": {"validation": 0}}, "validation share above 0"),
        ({"train": {"tasks": 1}}, "two different tasks"),
        ({"test": {"candidates": 4, "prompt_length": 3}}, "candidates: .*below d = 3"),
        ({"test": {"candidates": 4}, "model": {}}, "candidates: only .*learned_prior"),
    ],
)
def test_bad_settings_are_named(planned, changes, message):
    with pytest.raises(IclopsError, match=message):
        planned(tiny_systems(**PRIOR | changes))
