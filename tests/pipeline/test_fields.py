"""Studies on mixes, conditions, masks, cubes and scattered points, with rivals and figures."""

import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

import fields
from fields import ALONE, BRIEFLY
from iclops.core.errors import IclopsError
from iclops.operators.report import figures
from iclops.report.figures.canvas import Results
from iclops.report.selection import select
from iclops.report.settings import Look
from support import blank_figures, changed, plan_of, run_here, tiny_operators

OWN = """
import numpy as np, torch, iclops

class Heated(iclops.OperatorFamily):
    fault: str = ""
    def trajectory(self, rng, count):
        heat, places = rng.uniform(1, 2), np.linspace(0, 1, 12) ** 2
        frames = places + heat * np.arange(count)[:, None]
        frames[:, 3] = np.nan
        told = {"heat": np.ones(5) if self.fault else heat, "coordinates": places}
        return frames, told | {"mask": np.arange(12) == 3}

class Told(iclops.OperatorModel):
    reads_points = True
    def build(self, layout):
        return ToldNetwork()

class ToldNetwork(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(()))
    def forward(self, inputs, outputs, query, conditions, coordinates):
        assert coordinates.shape == (len(query), inputs.shape[1] + 1, 12, 1)
        return query + self.gain * conditions[:, -1:, :, 0]

def told(inputs, outputs, query, conditions):
    return query + conditions[-1:, :, 0]

def largest(prediction, truth):
    return (prediction - truth).max() / truth.min()

def nothing(prediction, truth):
    print(prediction)
"""
PARTS = [
    {
        "family": "recorded",
        "path": "small.npz",
        "periodic": True,
        "axes": ["task", "time", "x", "y"],
    },
    {"family": "vorticity", "points": 16, "tracer": True, "known": "viscosity", "interval": 0.2},
]
MIX = {"family": "mix", "parts": PARTS, "weights": [1, 3]}
SMALL = {"width": 8, "layers": 1}
BOTH = [SMALL, SMALL | {"architecture": "fno", "modes": 4}]


def save_files():
    Path("own.py").write_text(OWN)
    np.savez("small.npz", u=fields.waves(10, (8, 12)))
    fields.save_sea("sea.nc")
    fields.save_sea("flooded.nc", on_land=1e4)
    fields.save_buoys("buoys.npz")
    fields.save_cube("cube.nc")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    rivals = ALONE | {"metrics": ["vrmse", "spectrum"], "baselines": ["dmd", "fine_tuned"]}
    finer = {"shifts": {"finer": {"tasks": {"parts": [PARTS[1] | {"points": 21}], "weights": []}}}}
    experiments = [
        tiny_operators(
            "mix",
            tasks=MIX,
            model=BOTH,
            train=BRIEFLY | {"tasks": 4},
            test=rivals | finer | {"without": []},
        ),
        fields.sea(
            train=BRIEFLY | {"steps": 60, "batch": 8, "rate": 0.02},
            test=ALONE | {"save_predictions": True},
        ),
        fields.sea("dry", test=rivals),
        fields.sea("flooded", "flooded.nc", test=rivals),
        fields.buoys(test=rivals | {"offset": 3, "save_predictions": True}),
        fields.buoys("anew", test=rivals | {"start": "next"}),
        fields.cube(model=BOTH, test=rivals | {"offset": "random"}),
        tiny_operators(
            "own",
            tasks={"family": "own.py:Heated"},
            model={"architecture": "own.py:Told"},
            train=BRIEFLY | {"tasks": 4, "rate": 1e-9},
            test=ALONE | {"baselines": "own.py:told", "metrics": "own.py:largest"},
        ),
        tiny_operators(
            "icon",
            tasks={"family": "icon_suite", "types": [1, 9], "scattered": True},
            train=BRIEFLY | {"tasks": 8},
            test={"tasks": 4, "prompt_length": 3},
        ),
        tiny_operators(
            "rival",
            tasks={"family": "evolution", "always": "diffusion", "points": 32},
            train=BRIEFLY | {"tasks": 2},
            test=ALONE
            | {
                "tasks": 1,
                "prompt_length": 4,
                "baselines": "equation",
                "shifts": {"fine": {"tasks": {"points": 64}}},
            },
        ),
    ]
    with contextlib.chdir(folder := tmp_path_factory.mktemp("fields")), blank_figures("*"):
        save_files()
        Path("study.yaml").write_text(yaml.safe_dump({"experiments": experiments}))
        run_here(plan_of("study.yaml"))
    return folder / "results/study"


def metrics_of(published, name):
    return pd.read_parquet(published / name / "metrics.parquet")


def error(published, name, metric="relative_error", **where):
    return select(metrics_of(published, name), metric, **where).value.item()


def test_a_mix_scores_each_part_and_channel_with_every_rival(published):
    rows = select(metrics_of(published, "mix"), "vrmse", method="*", group="*", model="fno")
    methods = "transformer fine_tuned no_prompt last_frame nearest_pair kernel_ridge dmd"
    assert set(rows.method) == set(methods.split())
    channels = {"vorticity/channel-vorticity", "vorticity/channel-tracer"}
    assert set(rows.group) == {"all", "small", "vorticity", *channels}
    by_group = rows[rows.method == "dmd"].set_index("group").value
    assert by_group["small"] < 1e-5 < by_group["vorticity"]
    assert by_group["all"] == pytest.approx(by_group[["small", "vorticity"]].mean())


def test_the_report_states_the_tasks_that_were_used_and_shows_the_animation(published):
    page = (published / "report.html").read_text()
    assert "N = 8 (4 of small, 4 of vorticity) tasks" in page
    assert "5 (2 of small, 3 of vorticity) tasks that the model never saw" in page
    assert "data:image/gif" in page
    assert "The networks are told gain and wind" in page
    assert "steps ahead = 2" in page
    assert Image.open(published / "mix/animation.gif").format == "GIF"
    assert {"spectra.png", "rollout.pdf"} <= {file.name for file in (published / "cube").iterdir()}


def test_a_model_is_tested_on_another_grid(published):
    for model in ("transformer", "fno"):
        own, finer = (
            error(published, "mix", group="vorticity", model=model, shift=s)
            for s in ("none", "finer")
        )
        assert finer == pytest.approx(own, rel=0.2)
    assert error(published, "rival", shift="fine") < 1.1 * error(
        published, "rival", method="last_frame", shift="fine"
    )
    assert error(published, "rival", method="equation", shift="fine") < 1e-4


def test_a_forcing_is_an_input_at_every_step(published):
    for horizon in (1, 2):
        learned, blind = (
            error(published, "sea", method=m, horizon=horizon)
            for m in ("transformer", "kernel_ridge")
        )
        assert learned < 0.3 * blind


def test_what_a_mask_hides_changes_no_loss_and_no_score(published):
    dry, flooded = (
        metrics_of(published, name).drop(columns="experiment") for name in ("dry", "flooded")
    )
    assert {"channel-height", "channel-heat"} <= set(dry.group)
    pd.testing.assert_frame_equal(dry, flooded, check_exact=True)


@pytest.mark.parametrize("name", ["sea", "buoys"])
def test_the_saved_predictions_are_those_that_were_scored(published, name):
    with np.load(published / name / "predictions.npz") as saved:
        prediction, truth = (saved[f"seed=0/none/{key}"][:, 1] for key in ("prediction", "truth"))
    assert np.isnan(truth).mean() == (6 / 48 if name == "sea" else 0)
    sizes = [
        np.linalg.norm(np.nan_to_num(a).reshape(3, -1), axis=1) for a in (prediction - truth, truth)
    ]
    assert error(published, name, horizon=2) == pytest.approx(
        np.mean(sizes[0] / sizes[1]), rel=1e-4
    )


def test_a_prompt_starts_after_its_offset(published):
    frames = np.load(published.parents[1] / "buoys.npz")["u"].astype(np.float32)
    saved = np.load(published / "buoys/predictions.npz")
    query, tasks = saved["seed=0/none/query"], saved["seed=0/none/task"]
    np.testing.assert_array_equal(query[:, 0], frames[tasks, 3 + 2])
    assert error(published, "anew", method="dmd") < 1


def test_users_code_gets_the_conditions_the_points_and_masked_arrays(published):
    assert error(published, "own", horizon=2) < 1e-6
    assert error(published, "own", method="told", horizon=2) < 1e-6
    assert -1 < error(published, "own", "largest", method="last_frame") < 0


def test_scattered_points_lose_little_on_their_way_to_a_grid(published):
    assert error(published, "icon", "relative_l1", method="known_form", group="type-09") < 1e-3


def test_a_method_has_one_colour_and_a_diverging_one_stretches_no_axis(published):
    table = metrics_of(published, "mix").drop(columns="experiment")
    table.loc[(table.method == "dmd") & (table.horizon == 2), "value"] = 3000
    models = [({"model": name}, None) for name in ("transformer", "fno")]
    results = figures.prepared(Results(table, ["model"], {}, {}, [], [], models, Look()))
    horizon, methods = (figures.draw(name, results).figure for name in ("horizon", "methods"))
    assert max(ax.get_ylim()[1] for ax in horizon.axes) <= 10
    legend = horizon.subfigs[0].legends[0]
    named = {
        t.get_text().strip(): (h.get_color(), h.get_marker())
        for t, h in zip(legend.texts, legend.legend_handles, strict=True)
    }
    assert len(set(named.values())) == len(named) == 10
    for ax in methods.axes:
        lines = [
            line
            for line in ax.lines
            if line.get_marker() not in ("v", "^") or line.get_linestyle() != "None"
        ]
        drawn = {
            t.get_text(): (n.get_color(), n.get_marker())
            for t, n in zip(ax.get_xticklabels(), lines, strict=True)
        }
        assert drawn == named


def test_the_parts_of_a_mix_are_the_tasks_of_their_own_experiments(planned):
    save_files()
    apart = [tiny_operators(f"part{n}", tasks=part, test=ALONE) for n, part in enumerate(PARTS)]
    mixed = planned(*apart, tiny_operators(tasks=MIX, test=ALONE))
    assert changed(planned(*apart), mixed) == {"train", "evaluate", "summarise", "draw"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tasks": MIX | {"weights": [1]}}, "tasks.weights: expected one for each of the 2 parts"),
        ({"tasks": MIX | {"part_names": ["a", "all"]}}, "'all' cannot name a part"),
        (
            {"tasks": MIX | {"parts": [PARTS[0], {"family": "conservation_law"}]}},
            "cannot take both",
        ),
        (
            {"tasks": MIX | {"parts": [PARTS[0], {"family": "vorticity", "pints": 3}]}},
            r"parts.*1.*pints",
        ),
        (
            {"tasks": MIX, "model": {"architecture": "equation"}, "train": {}},
            "add equation to test",
        ),
        ({"tasks": PARTS[0] | {"static": "u", "frames": "v"}}, "has no array 'v'"),
        (
            {"tasks": fields.sea()["tasks"] | {"parameters": "land", "mask": "missing"}},
            "land, under parameters",
        ),
        (
            {"tasks": fields.sea()["tasks"] | {"symmetries": "negate"}},
            "might change a condition's sign",
        ),
        (
            {"tasks": fields.sea()["tasks"], "test": ALONE | {"baselines": "equation"}},
            "does not apply",
        ),
        (
            {"tasks": {"family": "own.py:Heated", "fault": "shape"}},
            r"condition heat has the shape \(5,\)",
        ),
        (
            {"test": {"metrics": "own.py:nothing"}},
            "test.metrics: own.py:nothing must return one number",
        ),
        ({"test": {"metrics": "correlation_time"}}, "needs a rollout"),
        ({"tasks": PARTS[0], "test": ALONE | {"offset": 4}}, "9 are needed.*after an offset of 4"),
        ({"tasks": {"family": "icon_suite"}, "model": {"architecture": "fno"}}, "these are pairs"),
        (
            {
                "seeds": [0, 1],
                "claims": [
                    {"claim": "a", "metric": "vrmse", "over": {"method": "untrained"}, "at_most": 1}
                ],
            },
            "name last_frame",
        ),
    ],
)
def test_bad_input_is_named_before_anything_runs(planned, changes, message):
    save_files()
    with pytest.raises(IclopsError, match=f"(?s){message}"):
        planned(tiny_operators(**{"test": ALONE} | changes))


def test_a_part_cannot_be_tested_on_what_another_part_trains_on(planned):
    save_files()
    np.savez("copy.npz", u=np.load("small.npz")["u"][::-1])
    mix = {"family": "mix", "parts": [PARTS[0], PARTS[0] | {"path": "copy.npz"}]}
    with pytest.raises(IclopsError, match="is for testing, but holds the same values as"):
        run_here(planned(tiny_operators(tasks=mix, test=ALONE)), "load")
