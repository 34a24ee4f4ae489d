"""Models of fields in a notebook and on the command line."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import fields
import iclops
from iclops.cli.main import main
from support import drifting, tiny_operators

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def files(study):
    fields.save_sea("sea.nc")
    fields.save_buoys("buoys.npz")
    fields.save_cube("cube.nc")
    pairs = {"family": "icon_suite", "types": 9}
    parts = [
        {"family": "conservation_law", "cells": 16},
        {"family": "evolution", "points": 32, "channels": 2},
    ]
    mix = tiny_operators(
        "mix", tasks={"family": "mix", "parts": parts}, train=fields.BRIEFLY | {"tasks": 2}
    )
    others = (
        tiny_operators(),
        tiny_operators("pairs", tasks=pairs, train=fields.BRIEFLY | {"tasks": 4}),
    )
    return study(fields.sea(), fields.buoys(), fields.cube(), mix, *others)


def told(data, task):
    return {"gain": data.gain.values[task], "wind": data.wind.values[task]}


def test_a_batch_gives_each_tasks_own_answer_in_one_call_a_step(files, rng):
    model, frames, calls = iclops.load(files["waves"]), drifting(3, 16)[:, :4], []
    frames[1] = 1e6 + frames[1] / 100
    alone = [model.rollout(each, 3) for each in frames]
    model.module.register_forward_hook(lambda *_: calls.append(1))
    np.testing.assert_allclose(model.rollout(frames, 3, batched=True), alone, atol=1e-5, rtol=0)
    assert len(calls) == 3
    model, x, y = iclops.load(files["pairs"]), rng.random((2, 5, 50, 2)), rng.random((2, 3, 50))
    alone = [model.solve(x[task, :3], y[task], x[task, 3:]) for task in range(2)]
    np.testing.assert_allclose(model.solve(x[:, :3], y, x[:, 3:], batched=True), alone, atol=1e-4)


def test_the_module_has_gradients_and_is_the_one_that_answers(files):
    model = iclops.load(files["cube"], device=torch.device("cpu"))
    given = fields.waves(1, (4, 6, 8), 4)
    frames = torch.tensor(given.transpose(0, 1, 4, 3, 2), dtype=torch.float32, requires_grad=True)
    answer = model.module(frames[:, :-1], frames[:, 1:], frames[:, -1:])
    before = model.rollout(given[0], 1)
    np.testing.assert_allclose(answer[0].detach().permute(0, 3, 2, 1), before, atol=1e-5)
    answer.square().mean().backward()
    assert frames.grad[:, 0].any()
    torch.optim.SGD(model.module.parameters(), 0.1).step()
    assert np.abs(model.rollout(given[0], 1) - before).max() > 1e-3


def test_a_device_holds_the_network_and_one_that_is_not_there_is_refused(files):
    assert next(iclops.load(files["waves"], device="meta").module.parameters()).is_meta
    with pytest.raises(iclops.IclopsError, match="torch cannot use the device 'cuda:99'"):
        iclops.load(files["waves"], device="cuda:99")
    with pytest.raises(iclops.IclopsError, match="runs on the CPU only"):
        iclops.load(iclops.pretrained("forecast").path, device="meta")


def test_the_command_picks_a_task_and_reads_its_conditions_from_the_file(files):
    data, model = xr.load_dataset("sea.nc"), iclops.load(files["sea"])
    command = ["rollout", str(files["sea"]), "--frames", "sea.nc", "--take", ":3", "--task", "4"]
    main([*command, "--steps", "5", "--out", "next.nc", "--picture", "next.png"])
    frames = np.stack([data.height[4, :3], data.heat[4, :3]], -1)
    expected = model.rollout(frames, 5, conditions=told(data, 4))
    written = xr.load_dataset("next.nc")
    assert written.heat.dims == data.heat.dims
    np.testing.assert_allclose(written.heat[0], expected[..., 1], atol=1e-6)
    assert (np.isnan(expected).all(axis=(0, 3)) == data.land).all()
    masked = model.rollout(np.nan_to_num(frames), 5, conditions=told(data, 4), mask=data.land)
    np.testing.assert_allclose(masked, expected, atol=1e-6)
    labelled = data[["heat", "height"]].isel(run=4, time=slice(3))
    np.testing.assert_allclose(
        model.rollout(labelled, 5, conditions=told(data, 4)), expected, atol=1e-6
    )
    data[["height", "heat"]].isel(run=4, time=5).to_netcdf("start.nc", engine="h5netcdf")
    main([*command, "--steps", "1", "--start", "start.nc", "--out", "anew.npy"])
    start = np.stack([data.height[4, 5], data.heat[4, 5]], -1)
    anew = model.rollout(frames, 1, start=start, conditions=told(data, 4))
    np.testing.assert_allclose(np.load("anew.npy").swapaxes(1, 2), anew.swapaxes(1, 2), atol=1e-6)
    dated = data.assign_coords(time=np.arange(8), lat=np.arange(8)).isel(run=4)
    turned = {
        "gain": dated.gain,
        "wind": (dated.wind * dated.lat).T.isel(lat=slice(None, None, -1)),
    }
    plain = {"gain": dated.gain.item(), "wind": (dated.wind * dated.lat).values[2:]}
    later = dated[["height", "heat"]].isel(time=slice(2, 5))
    np.testing.assert_allclose(
        model.rollout(later, 2, conditions=turned, mask=dated.land.T),
        model.rollout(later, 2, conditions=plain),
    )
    both = {"gain": data.gain.values[3:5], "wind": data.wind.values[3:5]}
    batched = model.rollout([frames, frames], 5, conditions=both, batched=True)
    np.testing.assert_allclose(batched[1], expected, atol=1e-5)
    assert np.nanmax(np.abs(batched[0] - expected)) > 1e-4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--steps", "2"], "holds 30 tasks.*pick one with --task"),
        (["--steps", "2", "--task", "30"], "--task is 0 to 29"),
        (["--steps", "7", "--task", "0"], "the condition wind has 8 entries, and 9 are needed"),
        (
            ["--steps", "2", "--task", "0", "--array", "heat", "--array", "height"],
            "in the order height",
        ),
    ],
)
def test_the_command_says_what_is_amiss(files, words, message, capsys):
    with pytest.raises(SystemExit) as raised:
        main(
            [
                "rollout",
                str(files["sea"]),
                "--frames",
                "sea.nc",
                "--take",
                ":3",
                "--out",
                "o.nc",
                *words,
            ]
        )
    assert re.search(message, f"{raised.value}{capsys.readouterr().err}")
    assert not Path("o.nc").exists()


def test_what_a_model_needs_or_cannot_take_is_named(files):
    frames, model = np.random.default_rng(0).random((3, 8, 6, 2)), iclops.load(files["sea"])
    with pytest.raises(
        iclops.IclopsError, match=r"takes the conditions: gain.*wind.*came with: gain"
    ):
        model.rollout(frames, 1, conditions={"gain": 1})
    with pytest.raises(iclops.IclopsError, match=r"condition wind has the shape \(6, 8\)"):
        model.rollout(frames, 1, conditions={"gain": 1, "wind": np.ones((6, 8))})
    with pytest.raises(iclops.IclopsError, match="start, row 1, value 4: nan is not"):
        iclops.load(files["waves"]).rollout(
            drifting(1, 16)[0], 1, start=np.where(np.arange(16) == 3, np.nan, 0)
        )
    with pytest.raises(iclops.IclopsError, match="trained without a mask"):
        iclops.load(files["waves"]).rollout(drifting(1, 16)[0], 1, mask=np.arange(16) < 2)
    with pytest.raises(iclops.IclopsError, match="needs the coordinates"):
        iclops.load(files["buoys"]).rollout(np.load("buoys.npz")["u"][0], 1)
    with pytest.raises(iclops.IclopsError, match="takes no mask"):
        iclops.pretrained("forecast").rollout(drifting(1)[0], 1, mask=np.arange(20) < 2)


def test_scattered_points_may_come_in_any_order_and_number(files, rng):
    data, model, order = np.load("buoys.npz"), iclops.load(files["buoys"]), rng.permutation(60)
    frames, places = data["u"][2, :4], data["xy"]
    expected = model.rollout(frames, 2, coordinates=places)
    assert np.abs(expected - frames[-1]).max() > 1e-3
    shuffled = model.rollout(frames[:, order], 2, coordinates=places[order])
    np.testing.assert_allclose(shuffled, expected[:, order], atol=1e-4)
    assert model.rollout(frames[:, :40], 2, coordinates=places[:40]).shape == (2, 40)
    with pytest.raises(iclops.IclopsError, match="must lie in"):
        model.rollout(frames, 1, coordinates=100 * places)
    command = [
        "rollout",
        str(files["buoys"]),
        "--frames",
        "buoys.npz",
        "--task",
        "2",
        "--take",
        ":4",
    ]
    main([*command, "--steps", "2", "--out", "next.npy"])
    np.testing.assert_allclose(np.load("next.npy"), expected, atol=1e-6)


def test_a_cube_comes_back_in_the_order_of_its_file(files):
    model, frames = iclops.load(files["cube"]), xr.load_dataset("cube.nc").u[1, :4]
    expected = model.rollout(frames, 2)
    np.testing.assert_allclose(model.rollout(frames.values, 2), expected, atol=1e-6)
    turned = model.rollout(frames.transpose("time", "x", "y", "z"), 2)
    np.testing.assert_allclose(turned.transpose(0, 3, 2, 1), expected, atol=1e-6)
    np.save("cubes.npy", [0 * frames, frames])
    for given in (["cube.nc", "--take", ":4"], ["cubes.npy"]):
        main(
            [
                "rollout",
                str(files["cube"]),
                "--frames",
                *given,
                "--task",
                "1",
                "--steps",
                "2",
                "--out",
                "next.nc",
            ]
        )
        np.testing.assert_allclose(xr.load_dataset("next.nc").u.squeeze(), expected, atol=1e-6)


def test_a_model_of_a_mix_takes_each_parts_frames(files, rng):
    model = iclops.load(files["mix"])
    for shape in [(16,), (32, 2)]:
        assert model.rollout(rng.random((3, *shape)), 2).shape == (2, *shape)


def test_the_shipped_forecaster_picks_a_task_too(tmp_path):
    np.save(tmp_path / "all.npy", frames := drifting(3, 32))
    out = tmp_path / "next.npy"
    main(
        [
            "rollout",
            "--frames",
            str(tmp_path / "all.npy"),
            "--task=-1",
            "--take",
            ":6",
            "--steps",
            "3",
            "--out",
            str(out),
        ]
    )
    np.testing.assert_allclose(np.load(out), frames[2, 6:], atol=1e-4)
