"""Recordings in a study: what may be tested on, what is read again, and what fits in memory."""

import sys
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import iclops
from iclops.core.errors import IclopsError
from iclops.operators.duplicates import first_shared, signature
from support import changed, drifting, plan_of, run_here, tiny_operators, tiny_systems


def recorded(path="u.npz", **changes):
    return tiny_operators(tasks={"family": "recorded", "path": path}, **changes)


WINDOWS = np.sin(np.arange(24)[:, None] ** 2 + np.arange(20))


@pytest.mark.parametrize(
    "frames",
    [np.tile(drifting(10), (3, 1, 1)), [WINDOWS[at : at + 9] for at in range(0, 15, 3)]],
    ids=["copies", "overlapping windows"],
)
def test_a_test_task_that_is_a_training_task_too_is_refused_before_training(planned, frames):
    np.savez("u.npz", u=frames)
    with pytest.raises(IclopsError, match=r"u, task \d+ is for testing.*same values as .*task \d+"):
        run_here(planned(recorded()), "load", "train")
    assert not Path("results/store/train").exists()


def test_so_is_a_shift_onto_a_copy_in_another_format(planned):
    np.savez("u.npz", u=drifting(20))
    np.save("copy.npy", drifting(20).astype(np.float32)[::-1, 1:])
    shift = {"tasks": {"path": "copy.npy", "test_share": 1}}
    with pytest.raises(IclopsError, match=r"copy\.npy, array, task \d+ is for testing.*u\.npz"):
        run_here(planned(recorded(test={"shifts": {"other": shift}})), "load")


def test_tasks_that_share_a_start_or_a_steady_state_are_no_copies(rng):
    tasks = rng.standard_normal((2, 8, 6)).astype(np.float32)
    tasks[:, 0], tasks[:, 3:6], tasks[:, 6:] = tasks[0, 0], np.arange(6), 0
    first, second = (signature([task])[None] for task in tasks)
    assert first_shared(first, second) is None
    assert first_shared(first, np.vstack([second, first])) == (0, 1)


def test_a_repeated_matrix_is_not_both_trained_and_tested_on(planned, rng):
    np.save("a.npy", np.tile(np.eye(3) + 0.1 * rng.random((10, 3, 3)), (3, 1, 1)))
    (each,) = planned(tiny_systems(tasks={"family": "file", "path": "a.npy"})).experiments
    family = each.experiment.points[0].settings.tasks
    trained, tested = (
        {m.tobytes() for m in family.tasks(split, 0, 50).astype(np.float32)}
        for split in ("train", "test")
    )
    assert (len(trained), len(tested), trained & tested) == (8, 2, set())


def test_an_offset_that_float32_cannot_hold_is_refused(planned):
    np.savez("u.npz", u=101_325 + 0.01 * drifting(20))
    with pytest.raises(IclopsError, match=r"u\.npz: .*float32 would lose .*subtract the mean"):
        run_here(planned(recorded()), "load")
    np.savez("u.npz", u=300 + drifting(20))
    run_here(planned(recorded()), "load")


def save_virtual(frames):
    with h5py.File("part.h5", "w") as file:
        file["u"] = frames
    if not Path("all.h5").exists():
        layout = h5py.VirtualLayout(frames.shape, float)
        layout[:] = h5py.VirtualSource("part.h5", "u", frames.shape)
        with h5py.File("all.h5", "w") as file:
            file.create_virtual_dataset("u", layout)
    return "all.h5"


def save_linked(frames):
    save_virtual(frames)
    if not Path("link.h5").exists():
        with h5py.File("link.h5", "w") as file:
            file["u"] = h5py.ExternalLink("all.h5", "u")
    return "link.h5"


def save_zarr_attribute(frames):
    """Only a hidden file changes."""
    data = xr.DataArray(drifting(10), dims=("run", "t", "x"), attrs={"scale_factor": frames.max()})
    data.to_dataset(name="u").to_zarr("u.zarr", mode="w", zarr_format=2)
    return "u.zarr"


@pytest.mark.parametrize("save", [save_virtual, save_linked, save_zarr_attribute])
def test_a_change_in_a_file_that_the_recording_draws_on_is_noticed(planned, save):
    before = planned(recorded(save(drifting(10))))
    assert not changed(before, plan_of("mine.yaml"))
    save(2 * drifting(10))
    assert {"load", "train"} <= changed(before, plan_of("mine.yaml"))


def test_zarr_says_which_extra_it_needs(planned, monkeypatch):
    path = save_zarr_attribute(drifting(10))
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(IclopsError, match="run `pip install zarr`"):
        planned(recorded(path))


def test_a_shift_whose_grid_runs_the_other_way_is_refused(planned):
    np.savez("u.npz", u=drifting(10), x=np.arange(20))
    np.savez("v.npz", u=drifting(10, seed=1), x=-np.arange(20))
    with pytest.raises(IclopsError, match="run the other way"):
        planned(recorded(test={"shifts": {"other": {"tasks": {"path": "v.npz"}}}}))


LARGE = """
import iclops
class Large(iclops.OperatorFamily):
    shape: tuple
    grid_axes: int
    def trajectory(self, rng, count):
        return rng.random((count, *self.shape), "f4")
"""


def test_the_memory_for_a_fine_grid_is_counted_and_calibration_stays_within_it(planned):
    """With the default model and batch, a step on 1,024 × 1,024 points takes 7.3 GB."""
    Path("own.py").write_text(LARGE)
    tasks = {"family": "own.py:Large", "shape": [1024, 1024], "grid_axes": 2}
    large = tiny_operators(tasks=tasks, model={}, train={"tasks": 4})
    with pytest.raises(IclopsError, match=r"'train' would need about .* over the limit of 7\.3 GB"):
        planned(large, max_memory_gb=7.3)
    settings = planned(large).experiments[0].experiment.points[0].settings
    assert settings.train.calibration_tasks(settings.tasks.layout) == settings.train.batch


def test_a_long_line_trains(planned):
    Path("own.py").write_text(LARGE)
    tasks = {"family": "own.py:Large", "shape": [9000], "grid_axes": 1}
    plan = planned(tiny_operators(tasks=tasks, train={"tasks": 2, "steps": 1, "batch": 1}))
    run_here(plan, "generate", "train")
    assert len(list(Path("results/store/train").glob("*/model.safetensors"))) == 2


def test_tasks_that_were_never_written_are_refused(planned):
    zarr.create_array("u.zarr", shape=(20, 9, 20), chunks=(1, 9, 20), dtype="f4")[:15] = drifting(
        15
    )
    with pytest.raises(IclopsError, match="task 20: every value is 0"):
        run_here(planned(recorded("u.zarr")), "load")


@pytest.mark.parametrize("points", [8, 10])
def test_a_bare_array_has_the_order_of_the_file_that_was_trained_on(planned, rng, points):
    data = xr.DataArray(rng.random((6, 9, 8, points)), dims=("run", "time", "lat", "lon"), name="u")
    data.to_netcdf("u.nc")
    run_here(planned(recorded("u.nc")), "load", "train")
    model = iclops.load(min(Path("results/store/train").glob("*/model.safetensors")))
    with warnings.catch_warnings(action="ignore"):
        expected = model.rollout(data[0], 1)
        np.testing.assert_array_equal(model.rollout(data[0].values, 1), expected)
        np.testing.assert_array_equal(model.rollout(data[0].T, 1), expected.swapaxes(1, 2))
