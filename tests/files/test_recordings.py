"""The same trajectories, as people save them."""

import contextlib
import tracemalloc

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from iclops.common.errors import IclopsError
from iclops.files.functions import read_frames, read_functions
from iclops.files.recordings import open_recording

FRAMES = np.random.default_rng(0).standard_normal((4, 7, 10))
PLANES = np.random.default_rng(1).standard_normal((3, 7, 6, 5, 2))
TIMES, PLACES = np.arange(7.0), np.arange(10.0)


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


def read(path, names=(), axes=(), every=1, stride=1):
    recording = open_recording(path, names, axes, every, stride)
    return [np.array(f) for f in zip(*recording.read(range(recording.tasks)), strict=True)]


def folder_of_trajectories(path):
    path.mkdir()
    for number, frames in enumerate(FRAMES):
        savemat(path / f"run{number}.mat", {"usol": frames.T, "x": PLACES, "t": TIMES})


SAVERS = {
    "plain.npz": lambda path: np.savez(path, u=FRAMES),
    "packed.npz": lambda path: np.savez_compressed(path, frames=FRAMES, nu=np.ones(4)),
    "time-last.npz": lambda path: np.savez(path, u=FRAMES.transpose(0, 2, 1), x=PLACES, t=TIMES),
    "one.npy": lambda path: np.save(path, FRAMES),
    "old.mat": lambda path: savemat(path, {"u": FRAMES.T, "x": PLACES, "tt": TIMES, "by": "me"}),
    "new.mat": lambda path: hdf5(path, u=FRAMES, x=PLACES[None], t=TIMES[None]),
    "pdebench.hdf5": lambda path: hdf5(
        path, tensor=FRAMES, **{"x-coordinate": PLACES, "t-coordinate": np.arange(8.0)}
    ),
    "groups.H5": lambda path: hdf5(
        path,
        **{f"{n:04}/data": frames[..., None] for n, frames in enumerate(FRAMES)},
        **{f"{n:04}/grid/{a}": c for n in range(4) for a, c in (("x", PLACES), ("t", TIMES))},
    ),
    "folder": folder_of_trajectories,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_layout_gives_the_same_frames(tmp_path, notes, name):
    SAVERS[name](tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name), [FRAMES[..., None]])
    assert "4 tasks of 7 frames on a grid of 10" in notes[0]
    np.testing.assert_array_equal(
        read(tmp_path / name, every=3, stride=2), [FRAMES[:, ::3, ::2, None]]
    )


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


def test_pairs_may_have_unlike_channels(tmp_path):
    np.savez(tmp_path / "pairs.npz", Inputs=PLANES[:, :, :, 0], Outputs=PLANES[:, :, :, 1, 0])
    inputs, outputs = read(tmp_path / "pairs.npz")
    np.testing.assert_array_equal(inputs, PLANES[:, :, :, 0])
    np.testing.assert_array_equal(outputs, PLANES[:, :, :, 1, :1])


def with_value(value):
    frames = FRAMES.copy()
    frames[2, 4, 3] = value
    return frames


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"u": with_value(np.nan)}, "bad.npz, u, task 3, frame or pair 5: nan is not"),
        ({"u": with_value(9.96921e36)}, "task 3, frame or pair 5: .* fill value"),
        ({"u": PLANES[..., 0]}, r"bad.npz, u: the order of the axes .*\(3, 7, 6, 5\) is ambiguous"),
        ({"u": np.ones((3, 7, 2, 16, 16))}, "is ambiguous"),
        ({"u": np.ones((3, 7, 10, 10)), "t": TIMES, "x": PLACES}, "is ambiguous"),
        ({"u": FRAMES, "t": np.arange(33), "x": PLACES}, "is ambiguous"),
        ({"inputs": FRAMES, "outputs": FRAMES[:, 1:]}, "ragged: .*outputs has 6 .*inputs has 7"),
        ({"inputs": FRAMES, "outputs": FRAMES[1:]}, "ragged: .*outputs has 3 tasks"),
        ({"u": np.array([FRAMES[0], FRAMES[1, 1:]], object)}, "bad.npz holds no array .* ragged"),
        ({"u": FRAMES, "v": FRAMES}, r"holds u \(4, 7, 10\), v .* say which"),
        ({"u": FRAMES * 1j}, "bad.npz, u: expected real numbers"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(IclopsError, match=message):
        read(tmp_path / "bad.npz")


@pytest.mark.parametrize("shape", [(7, 10, 10), (7, 10, 2)])
def test_a_folders_files_are_not_taken_for_many_tasks_each_without_a_word(tmp_path, shape):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.ones(shape))
    with contextlib.suppress(IclopsError):
        assert len(read(tmp_path)[0]) == 2
    assert len(read(tmp_path, axes=("time", "x", "channel"))[0]) == 2


def test_a_tables_column_of_times_is_no_point_of_the_grid(tmp_path, notes):
    (tmp_path / "u.csv").write_text("Time,a,b\n0.1,1,2\n0.2,3,4\n")
    np.testing.assert_array_equal(read_functions(tmp_path / "u.csv"), [[1, 2], [3, 4]])
    assert "passed over the column Time" in notes[-1]


def test_matlab_has_no_usual_order_and_a_cut_file_is_named(tmp_path):
    savemat(tmp_path / "u.mat", {"u": FRAMES[0].T})
    with pytest.raises(IclopsError, match="is ambiguous"):
        read_frames(tmp_path / "u.mat", None, ())
    np.testing.assert_array_equal(read_frames(tmp_path / "u.mat", None, ("x", "time")), FRAMES[0])
    np.testing.assert_array_equal(read_functions(tmp_path / "u.mat"), FRAMES[0].T)
    hdf5(tmp_path / "u.h5", u=FRAMES)
    (tmp_path / "u.h5").write_bytes((tmp_path / "u.h5").read_bytes()[:-99])
    with pytest.raises(IclopsError, match=r"u\.h5: not a whole file"):
        read(tmp_path / "u.h5")


@pytest.mark.parametrize("save", [np.savez_compressed, hdf5], ids=["npz", "hdf5"])
def test_a_large_file_is_never_in_memory_whole(tmp_path, save):
    save(tmp_path / "large.npz", u=np.ones((64, 64, 512)))
    tracemalloc.start()
    total = sum(
        u.sum() for (u,) in open_recording(tmp_path / "large.npz", (), (), 1, 1).read(range(64))
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 64 * 64 * 512
    assert peak < 8 * total / 8
