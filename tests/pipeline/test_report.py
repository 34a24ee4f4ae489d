from base64 import b64encode
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

import iclops
from support import run_here, tiny_systems

NAME = r"_<script>alert(1)</script> $\frac{$ 5% & more"


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_swept_study_publishes_its_claims_page_and_models(planned, caplog):
    experiment = tiny_systems(
        seeds=[0, 1],
        item=NAME,
        tasks={"family": "diagonal", "dim": 3, "high": [2, 3]},
        train={"tasks": [50, 100], "prompt_length": [20, 100]},
        claims=[{"claim": NAME, "metric": "excess_mse", "at_least": -1}],
    )
    experiment["test"]["shifts"] = {NAME: {"tasks": {"family": "rotated"}}}
    run_here(planned(experiment))

    page = Tags(Path("results/mine/report.html").read_text())
    assert "script" not in page.names
    assert page.names.index("table") < page.names.index("img")
    assert page.names.count("img") == page.names.count("figcaption") == 7
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert NAME in page.text
    assert "not diverse" in page.text
    assert r"5\% \& more" in Path("results/mine/claims.tex").read_text()

    (claim,) = pd.read_parquet("results/mine/claims.parquet").to_dict("records")
    assert (claim["experiment"], claim["paper"], claim["verdict"]) == ("small", "", "holds")
    assert page.text.count("In-Context Learning of Linear Systems") == 1  # the credit at its foot
    metrics = pd.read_parquet("results/mine/small/metrics.parquet")
    assert set(metrics.tasks_high) == {2, 3}
    assert (metrics[metrics.metric == "excess_mse"].value > 0).all()

    model = iclops.load("results/mine/small", seed=1, tasks_high="3", train_tasks=50)
    assert (model.description["seed"], model.description["train_tasks"]) == (1, 50)
    assert "train_prompt_length is 20 or 100" in caplog.text
    with pytest.raises(iclops.IclopsError, match="seed is 0 or 1"):
        iclops.load("results/mine/small", seed=5)


def test_a_network_swept_over_its_prompt_length_gets_a_figure_of_that(planned):
    """Only one layer has the exact risk that the figure of rates is drawn from."""
    train = {"tasks": 20, "prompt_length": [20, 40], "steps": 2}
    run_here(planned(tiny_systems(model={"layers": 2}, train=train)))
    figures = {path.stem for path in Path("results/mine/small").glob("*.png")}
    assert figures == {"by-train-prompt-length", "methods", "loss"}


def test_snakemakes_report_has_the_jobs_and_the_figures(done):
    outcome = done.run("--report", "workflow.html")
    assert not outcome.computed
    assert "Missing metadata" not in outcome.text
    page = (done.folder / "workflow.html").read_text()
    assert '"rule": "train"' in page
    figure = (done.folder / "results/study/small/methods.png").read_bytes()
    assert b64encode(figure).decode()[:2000] in page


def test_the_shifted_error_is_the_risk_above_that_of_the_best_layer(planned):
    """Scalar tasks near I have the least risk (d + 1) / (m + d + 1), by shrinking the oracle."""
    tasks = {"family": "scalar", "dim": 3, "low": 1, "high": 1.001}
    train, test = {"tasks": 500, "prompt_length": [10, 40]}, {"tasks": 20, "prompt_length": [200]}
    run_here(planned(tiny_systems(tasks=tasks, train=train, test=test)))
    rows = pd.read_parquet("results/mine/small/metrics.parquet").query("method == 'transformer'")
    found = rows.pivot_table("value", "train_prompt_length", "metric")
    assert list(found.relative_mse - found.shifted_mse) == pytest.approx([4 / 204] * 2, rel=1e-3)


def test_a_full_layer_reaches_the_oracles_loss_or_gives_no_verdict(planned):
    claim = {"claim": "c", "metric": "relative_mse", "at_most": 1.15, "over": {"method": "oracle"}}
    experiment = tiny_systems(
        seeds=[0, 1],
        model={"architecture": "full_layer"},
        train={"tasks": 200, "prompt_length": 200, "steps": [3, 400], "rate": 0.05},
        test={"tasks": 50, "prompt_length": [200]},
        claims=[claim | {"where": {"train_steps": steps}} for steps in (3, 400)],
    )
    experiment["claims"][0]["claim"] = "too short"
    run_here(planned(experiment))
    metrics = pd.read_parquet("results/mine/small/metrics.parquet")
    assert set(metrics.query("metric == 'stalled'").train_steps) == {3}
    short, long = pd.read_parquet("results/mine/claims.parquet").itertuples()
    assert short.verdict == "undefined"
    assert long.measured < 1.15
