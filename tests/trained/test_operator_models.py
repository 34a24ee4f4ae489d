"""`solve` and `rollout`, on a model file alone."""

import contextlib
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
import yaml
from scipy.io import savemat

import iclops
from iclops.cli.main import main
from iclops.config.study import load_study
from iclops.operators.rollouts import Rolling
from iclops.pipeline.plan.study import plan
from support import drifting, run_here, tiny_operators


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A model that has learned to carry waves along, and one of pairs that has learned nothing."""
    folder = tmp_path_factory.mktemp("operators")
    waves = tiny_operators(
        "waves",
        tasks={"family": "recorded", "path": "drift.npz", "periodic": True},
        model={"width": 32, "layers": 2},
        train={"steps": 500, "prompt_length": {"mix": [2, 3]}, "queries": 2},
        test={"without": ["no_prompt"]},
    )
    pairs = tiny_operators("pairs", tasks={"family": "icon_suite", "types": [9]})
    with contextlib.chdir(folder):
        np.savez("drift.npz", u=drifting(500))
        Path("study.yaml").write_text(yaml.safe_dump({"experiments": [waves, pairs]}))
        run_here(plan(load_study([Path("study.yaml")])), "load", "generate", "train")
    found = {}
    for file in folder.glob("results/store/train/*/model.safetensors"):
        if (model := iclops.load(file)).description["sees_pairs"]:
            name = "waves" if model.layout.evolves else "pairs"
            found[name] = Path(shutil.copy(file, folder / f"{name}.safetensors"))
    shutil.rmtree(folder / "results")
    (folder / "drift.npz").unlink()
    return found


@pytest.fixture
def model(files):
    return iclops.load(files["waves"])


def unseen(points=20):
    return drifting(1, points, seed=1, speed=0.04)[0]


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.filterwarnings("error")
def test_a_rollout_follows_the_truth_and_is_solve_repeated(model):
    frames = unseen()
    future = model.rollout(frames[:4], 2)
    assert distance(future, frames[4:6]) < 0.2 * distance(frames[3], frames[4:6])
    np.testing.assert_allclose(
        model.solve(frames[:3], frames[1:4], future[0]), future[1], atol=1e-5
    )
    assert model.rollout(torch.tensor(frames[:4]), 2).dtype == torch.float64


def test_the_estimate_is_the_error_on_the_pair_that_is_left_out(model):
    frames = unseen()
    with warnings.catch_warnings(action="ignore"):
        last = model.solve(frames[:2], frames[1:3], frames[2])
    assert model.estimated_error(frames[:3], frames[1:4]) == pytest.approx(
        distance(last, frames[3])
    )


def test_a_foreign_task_and_a_single_pair_are_warned_of(model, rng):
    with pytest.warns(UserWarning, match=r"the estimated error is \d\d+%"):
        model.rollout(rng.standard_normal((5, 20)), 1)
    with pytest.warns(UserWarning, match="gains little on repeating the last frame"):
        model.rollout(100 + rng.standard_normal((5, 20)), 1)
    with pytest.warns(UserWarning, match="single pair"):
        model.rollout(unseen()[:2], 1)


def test_another_periodic_grid_is_resampled_and_any_other_refused(model, files, notes):
    frames = unseen(64)
    assert distance(model.rollout(frames[:4], 1), frames[4]) < 0.2 * distance(frames[3], frames[4])
    assert "grid of 64 points is resampled to the model's 20" in notes[0]
    with pytest.raises(iclops.IclopsError, match="inputs has a grid of 40 points, and the model"):
        iclops.load(files["pairs"]).solve(np.ones((3, 40, 2)), np.ones((3, 40)), np.ones((40, 2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, u: m.rollout(u[:1], 3), "frames has one frame"),
        (lambda m, u: m.rollout(u.T, 3), "axes in another order"),
        (lambda m, u: m.rollout(u, 0), "steps must be a whole number"),
        (
            lambda m, u: m.rollout(np.where(u == u[2, 5], np.nan, u), 1),
            "frames, row 3, value 6: nan",
        ),
        (lambda m, u: m.rollout([u[0], u[1, 1:]], 1), "frames: its rows differ in length"),
        (lambda m, u: m.solve(u[:3], u[:2], u), "the pairs are ragged"),
        (lambda m, u: m.rollout(np.tile(u, (40, 1)), 1), "over the limit of 256"),
    ],
)
def test_bad_arrays_are_named(model, call, message):
    with pytest.raises(iclops.IclopsError, match=message):
        call(model, unseen())


@pytest.mark.filterwarnings("ignore")
def test_a_rollout_that_blows_up_names_its_step(model):
    vars(model)["_trained"] = Rolling(lambda batch: 5 * batch.query)
    with pytest.raises(iclops.IclopsError, match="blew up at step 3 of 10"):
        model.rollout(np.ones((3, 20)), 10)


def test_the_commands_give_the_answers_of_python(model, files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frames, waves = unseen(), str(files["waves"])
    np.savetxt("u.csv", frames[:4], delimiter=";")
    savemat("u.mat", {"usol": frames.repeat(2, axis=0).T, "x": np.arange(20), "t": np.arange(18)})
    for given in (["u.csv"], ["u.mat", "--take", ":8:2"]):
        main(["rollout", waves, "--steps", "3", "--out", "next.npy", "--frames", *given])
        np.testing.assert_allclose(np.load("next.npy"), model.rollout(frames[:4], 3), atol=1e-6)
    for name, rows in {"x": frames[:3], "y": frames[1:4], "q": frames[3]}.items():
        np.save(f"{name}.npy", rows)
    main(
        [
            "solve",
            waves,
            *["--inputs", "x.npy", "--outputs", "y.npy", "--query", "q.npy", "--out", "a.csv"],
        ]
    )
    answer = np.loadtxt("a.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(answer, np.load("next.npy")[0], atol=1e-6)
    assert "Estimated error" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="trained on pairs"):
        main(
            [
                "rollout",
                str(files["pairs"]),
                *["--frames", "u.csv", "--steps", "1", "--out", "b.npy"],
            ]
        )


def test_waves_on_a_large_offset_and_in_tiny_units_are_forecast_as_any_others(model):
    expected = model.rollout(unseen()[:4], 2)
    for offset, scale in ((101_325, 1e-3), (0, 1e-50)):
        found = (model.rollout(offset + scale * unseen()[:4], 2) - offset) / scale
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("points", [19, 20, 64])
def test_a_repeated_end_point_is_left_out_and_put_back(model, points):
    frames = unseen(points)[:4]
    expected = model.rollout(frames, 2)
    closed = model.rollout(np.hstack([frames, frames[:, :1]]), 2)
    np.testing.assert_array_equal(closed, np.hstack([expected, expected[:, :1]]))


def test_a_masked_value_and_a_code_are_refused(model):
    frames = unseen()
    frames[0, 10] = -999
    for given in (frames, masked := np.ma.masked_equal(frames, -999), list(masked)):
        with pytest.raises(iclops.IclopsError, match="frames, row 1, value 11"):
            model.rollout(given, 1)


def test_columns_are_matched_by_name_and_by_number(model, rng):
    frames = unseen()
    expected = model.solve(frames[:3], frames[1:4], frames[3:5])
    shuffled = rng.permutation(20)
    for names in ([f"u{n}" for n in range(20)], [2 * chr(65 + n) for n in range(20)]):
        table = pd.DataFrame(frames, columns=names)
        query, outputs = table.iloc[3:5, shuffled], table.iloc[1:4, ::-1]
        np.testing.assert_array_equal(model.solve(table[:3], table[1:4], query), expected)
        np.testing.assert_array_equal(model.solve(table[:3], outputs, query), expected[:, ::-1])
        np.testing.assert_allclose(
            model.solve(table[:3], table[1:4], query.iloc[0]), expected[0], atol=1e-6
        )


def test_a_data_array_is_read_by_its_names_and_in_the_direction_of_training(files):
    model, frames = iclops.load(files["waves"]), unseen()[:4]
    model.description["directions"] = [1]
    given = xr.DataArray(frames, {"time": range(4), "x": range(20)})[::-1, ::-1].T
    np.testing.assert_array_equal(model.rollout(given, 2), model.rollout(frames, 2)[:, ::-1])


def test_falling_coordinates_keep_their_order_unless_the_inputs_or_the_training_rise(model):
    frames, places = unseen()[:5], np.arange(20) / 20
    falling = pd.DataFrame(frames, columns=places[::-1]).add_prefix("x=")
    np.testing.assert_array_equal(model.rollout(falling, 2), model.rollout(frames, 2))
    expected = model.solve(frames[:3], frames[1:4], frames[3:])
    mirrored = falling.iloc[3:, ::-1]
    for query in (mirrored, mirrored.add_suffix(" m")):
        np.testing.assert_array_equal(model.solve(falling[:3], falling[1:4], query), expected)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (np.column_stack([np.arange(4) / 10, unseen()[:4]]), "first column looks like the times"),
        (np.column_stack([unseen()[:4], np.arange(4)]), "last column looks like the times"),
        (np.vstack([unseen()[:4], np.zeros((2, 20))]), "frame 5: from here on, every value is 0"),
        (pd.DataFrame(unseen().T).add_prefix("x="), "its axes in another order"),
    ],
)
def test_frames_that_would_be_misread_are_refused(model, frames, message):
    with pytest.raises(iclops.IclopsError, match=message):
        model.rollout(frames, 1)


def test_outputs_whose_rows_are_in_another_order_are_refused(model):
    inputs, outputs = pd.DataFrame(unseen()[:3]), pd.DataFrame(unseen()[1:4])
    with pytest.raises(iclops.IclopsError, match="outputs has the rows of inputs in another order"):
        model.solve(inputs, outputs[::-1], inputs)
