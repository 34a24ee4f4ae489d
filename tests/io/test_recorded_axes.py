"""Which axis is which, and whether the times and places along them are even."""

import contextlib

import numpy as np
import pytest
from scipy.io import savemat

from iclops.core.errors import IclopsError
from iclops.core.grids import is_even
from iclops.io.functions import read_frames, read_functions
from recorded import (
    FRAMES,
    PLANES,
    SMOOTH,
    TIMES,
    hdf5,
    read,
)
from support import drifting


def test_channels_may_be_an_axis_anywhere_or_arrays_of_their_own(tmp_path):
    np.savez(tmp_path / "last.npz", u=PLANES)
    np.savez(tmp_path / "first.npz", u=np.moveaxis(PLANES, -1, 0))
    coordinates = {
        "x-coordinate": np.arange(6),
        "y-coordinate": np.arange(5),
        "t-coordinate": TIMES,
    }
    hdf5(tmp_path / "fluid.h5", density=PLANES[..., 0], Vx=PLANES[..., 1], **coordinates)
    axes = {"last.npz": (), "first.npz": ("Channel", "task", "time", "x", "y"), "fluid.h5": ()}
    for name, named in axes.items():
        np.testing.assert_array_equal(read(tmp_path / name, axes=named), [PLANES])


@pytest.mark.parametrize("shape", [(7, 10, 10), (7, 10, 2)])
def test_a_folders_files_are_not_taken_for_many_tasks_each_without_a_word(tmp_path, shape):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.ones(shape))
    with contextlib.suppress(IclopsError):
        assert len(read(tmp_path)[0]) == 2
    assert len(read(tmp_path, axes=("time", "x", "channel"))[0]) == 2


def test_matlab_has_no_usual_order_and_a_cut_file_is_named(tmp_path):
    savemat(tmp_path / "u.mat", {"u": FRAMES[0].T})
    with pytest.raises(IclopsError, match="is ambiguous"):
        read_frames(tmp_path / "u.mat", 10, None, (), slice(None))
    told = read_frames(tmp_path / "u.mat", 10, None, ("x", "time"), slice(None))
    np.testing.assert_array_equal(told.values, FRAMES[0])
    np.testing.assert_array_equal(read_functions(tmp_path / "u.mat", 10).values, FRAMES[0].T)
    hdf5(tmp_path / "u.h5", u=FRAMES)
    (tmp_path / "u.h5").write_bytes((tmp_path / "u.h5").read_bytes()[:-99])
    with pytest.raises(IclopsError, match=r"u\.h5: not a whole file"):
        read(tmp_path / "u.h5")


@pytest.mark.parametrize(
    ("places", "phase", "kept"),
    [
        (np.linspace(0, 1, 17), 1, 16),
        (np.linspace(0, 1, 17), 0, 16),  # mirrored about the repeated point
        (np.linspace(0, 1.001, 17), 1, 16),
        (np.arange(16) / 16, 1, 16),
        ((np.arange(16) + 0.5) / 16, 0, 16),  # mirrored, so its ends are equal too
    ],
)
def test_a_periodic_grid_loses_a_repeated_end_and_a_stride_must_divide_it(
    tmp_path, places, phase, kept
):
    frames = FRAMES[..., :1] * np.cos(2 * np.pi * places + phase)
    np.save(path := tmp_path / "u.npy", frames)
    np.testing.assert_array_equal(
        read(path, stride=2, periodic=True)[0][..., 0], frames[..., :kept:2]
    )
    assert read(path, stride=3)[0].shape[2] == 6
    with pytest.raises(IclopsError, match="a stride of 3 does not divide its 16 periodic points"):
        read(path, stride=3, periodic=True)


def test_rounded_times_are_even_and_every_may_pass_over_uneven_ones(tmp_path):
    for times in (np.round(TIMES / 30, 3), np.float32(1e4 + TIMES / 30), np.round(TIMES * 33.3)):
        np.savez(tmp_path / "u.npz", u=FRAMES, t=times)
        np.testing.assert_array_equal(read(tmp_path / "u.npz"), [FRAMES[..., None]])
    np.savez(tmp_path / "u.npz", u=FRAMES, t=[0, 0.1, 1, 1.1, 2, 2.1, 3])
    np.testing.assert_array_equal(read(tmp_path / "u.npz", every=2), [FRAMES[:, ::2, :, None]])


def test_as_many_tasks_as_points_are_in_the_usual_order_only_if_the_values_show_it(tmp_path):
    frames, coordinates = drifting(20), {"t": np.arange(9), "x": np.arange(20)}
    np.savez(tmp_path / "u.npz", u=frames, **coordinates)
    np.testing.assert_array_equal(read(tmp_path / "u.npz"), [frames[..., None]])
    np.savez(tmp_path / "u.npz", u=frames.T, **coordinates)
    with pytest.raises(IclopsError, match=r"\[task, time, x\] or \[x, time, task\]"):
        read(tmp_path / "u.npz")


def test_coarsely_rounded_places_are_even_and_a_change_of_step_is_not():
    assert is_even(np.round(np.arange(32) / 32, 2))
    assert not is_even(np.cumsum([3] * 8 + [4] * 8) / 100)
    assert not is_even(np.cumsum([3] * 8 + [4] + [3] * 8) / 100)


def test_a_group_has_its_own_coordinates(tmp_path):
    rising = {"runs/a/u": FRAMES[0], "runs/a/grid/t": TIMES}
    hdf5(tmp_path / "u.h5", **rising, **{"runs/b/u": FRAMES[1, ::-1], "runs/b/grid/t": -TIMES})
    np.testing.assert_array_equal(read(tmp_path / "u.h5", [["runs/*/u"]]), [FRAMES[:2, ..., None]])


def test_a_slice_of_a_cube_may_keep_all_three_vectors(tmp_path):
    places = {"t": TIMES, "x": np.arange(6), "y": np.arange(5), "z": np.arange(6)}
    np.savez(tmp_path / "u.npz", u=(planes := np.vstack([PLANES] * 3))[..., 0], **places)
    np.testing.assert_array_equal(read(tmp_path / "u.npz"), [planes[..., :1]])
    np.savez(tmp_path / "u.npz", u=(cube := np.arange(1260.0).reshape(7, 6, 5, 6)), **places)
    np.testing.assert_array_equal(read(tmp_path / "u.npz"), [cube[None, ..., None]])


def test_a_smooth_sweep_is_no_plane_if_its_times_are_second(tmp_path):
    np.savez(tmp_path / "u.npz", u=SMOOTH, t=np.arange(14))
    np.testing.assert_array_equal(read(tmp_path / "u.npz"), [SMOOTH[..., None]])


def test_flat_ends_are_one_point_if_the_stride_reaches_the_last(tmp_path):
    np.save(tmp_path / "u.npy", frames := np.pad(FRAMES, [(0, 0), (0, 0), (3, 4)]))
    found = read(tmp_path / "u.npy", stride=4, periodic=True)
    np.testing.assert_array_equal(found, [frames[:, :, :16:4, None]])
