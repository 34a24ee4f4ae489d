"""The same trajectories, as people save them."""

import contextlib
import tracemalloc

import h5py
import numpy as np
import pytest
import torch
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from iclops.common.errors import IclopsError
from iclops.common.grids import is_even
from iclops.files import recorded_array
from iclops.files.functions import read_frames, read_functions
from iclops.files.recordings import open_recording
from support import drifting

FRAMES = np.random.default_rng(0).standard_normal((4, 7, 10))
PLANES = np.random.default_rng(1).standard_normal((3, 7, 6, 5, 2))
SMOOTH = np.sin(np.tensordot([0.1, 0.2, 0.3], np.indices((12, 14, 9)), 1))
TIMES, PLACES = np.arange(7.0), np.arange(10.0)
MONTHS = np.arange("2023-11", "2024-06", dtype="M8[M]").astype("M8[D]")


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


def read(path, names=(), axes=(), every=1, stride=1, periodic=False):
    recording = open_recording(path, names, axes, every, stride, periodic)
    return [np.array(f) for f in zip(*recording.read(range(recording.tasks)), strict=True)]


def folder_of_trajectories(path):
    path.mkdir()
    for number, frames in enumerate(FRAMES):
        savemat(path / f"run{number}.mat", {"usol": frames.T, "x": PLACES, "t": TIMES})


def labelled(frames=FRAMES, dims=("run", "time", "x"), **coordinates):
    return xr.Dataset({"u": (dims, frames)}, coordinates)


def linked(path):
    hdf5(path.with_name("more.h5"), **{f"{n}/data": FRAMES[n] for n in (2, 3)})
    links = {f"{n}": h5py.ExternalLink("more.h5", f"/{n}") for n in (2, 3)}
    hdf5(path, **{f"{n}/data": FRAMES[n] for n in (0, 1)}, **links, last=h5py.SoftLink("/1"))


def virtual(path, parts=4):
    layout = h5py.VirtualLayout(FRAMES.shape, float)
    for n in range(parts):
        hdf5(path.with_name(f"rank{n}.h5"), u=FRAMES[n])
        layout[n] = h5py.VirtualSource(f"rank{n}.h5", "u", FRAMES[n].shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("u", layout)


def partly_named(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("u", data=FRAMES.transpose(2, 0, 1), chunks=(3, 3, 3), compression=1)
        file["u"].dims[0].label = "x"
        file["u"].dims[2].attach_scale(file.create_dataset("t", data=TIMES))


SAVERS = {
    "named.nc": lambda path: labelled().transpose("x", "run", "time").to_netcdf(path),
    "classic.nc": lambda path: labelled(time=TIMES).to_netcdf(path, engine="scipy"),
    "backwards.nc": lambda path: labelled(FRAMES[:, ::-1], time=TIMES[::-1]).to_netcdf(path),
    "dated.nc": lambda path: labelled(
        FRAMES.transpose(1, 0, 2)[:, :, None],
        ("record", "member", "level", "lon"),
        record=np.datetime64("2020-01-01") + np.arange(7),
    ).to_netcdf(path),
    "monthly.nc": lambda path: labelled(time=MONTHS.astype("M8[ns]")).to_netcdf(path),
    "worded.nc": lambda path: labelled(
        FRAMES[:, ::-1], time=MONTHS[::-1].astype(str), x=list("abcdefghij")
    ).to_netcdf(path),
    "parameters.npz": lambda path: np.savez(
        path, u=FRAMES, x=PLACES, T=[1, 2, 3, 4], depth=[3, 1, 2, 9], t_span=[0, 6]
    ),
    "temperatures.npz": lambda path: np.savez(path, u=FRAMES, t=TIMES, T=-(TIMES**2)),
    "capitals.mat": lambda path: savemat(path, {"U": FRAMES.T, "X": PLACES, "T": TIMES}),
    "named.zarr": lambda path: labelled().transpose("x", ...).to_zarr(path, consolidated=False),
    "second.zarr": lambda path: labelled().to_zarr(path, zarr_format=2),
    "plain.zarr": lambda path: zarr.save(path, FRAMES),
    "tensors.pt": lambda path: torch.save(
        {"y": torch.tensor(FRAMES), "x": torch.ones(4, 10)}, path
    ),
    "fortran.npz": lambda path: np.savez(path, u=np.asfortranarray(FRAMES), t=[TIMES] * 4),
    "spectral.npy": lambda path: np.save(path, FRAMES + 1e-12j),
    "linked.h5": linked,
    "virtual.h5": virtual,
    "partly-named.h5": partly_named,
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
    assert "4 tasks of 7 frames on a grid of 10" in "".join(notes)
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
        ({"u": with_value(np.nan)}, "bad.npz, u, task 3, frame 5: nan is not"),
        ({"u": with_value(9.96921e36)}, "task 3, frame 5: .* fill value"),
        ({"u": PLANES[..., 0]}, r"bad.npz, u: the order of the axes .*\(3, 7, 6, 5\) is ambiguous"),
        ({"u": np.ones((3, 7, 2, 16, 16))}, "is ambiguous"),
        ({"u": np.ones((3, 7, 10, 10)), "t": TIMES, "x": PLACES}, "is ambiguous"),
        ({"u": FRAMES, "t": np.arange(33), "x": PLACES}, "is ambiguous"),
        ({"inputs": FRAMES, "outputs": FRAMES[:, 1:]}, "ragged: .*outputs has 6 .*inputs has 7"),
        ({"inputs": FRAMES, "outputs": FRAMES[1:]}, "ragged: .*outputs has 3 tasks"),
        ({"u": np.array([FRAMES[0], FRAMES[1, 1:]], object)}, "bad.npz holds no array .* ragged"),
        ({"u": FRAMES, "v": FRAMES}, r"holds u \(4, 7, 10\), v .* say which"),
        ({"u": with_value(-999)}, "task 3, frame 5: -999 lies far from all other values"),
        ({"u": FRAMES, "t_vec": TIMES**2}, "t_vec: its steps"),
        ({"u": FRAMES, "T": TIMES**2}, "T: its steps"),
        ({"u": FRAMES * (TIMES < 5)[:, None]}, "task 1, frame 6: from here on, every value is 0"),
        ({"u": FRAMES, "t": TIMES**2}, "bad.npz, t: its steps range from 1 to 11"),
        (
            {"u": FRAMES, "t": [0, 1, 2, 2, 3, 4, 5]},
            "t: frame 4 is at the time 2, and frame 3 at 2",
        ),
        (
            {"u": FRAMES, "t": np.outer([1, 1, 1, 0], TIMES) + np.outer([0, 0, 0, 1], TIMES**2)},
            "t: its steps",
        ),
        ({"u": FRAMES, "t": TIMES, "x": np.cos(PLACES / 3)}, "bad.npz, x: .* evenly spaced grid"),
        (
            {"u": FRAMES[:, :, :7], "t": TIMES, "x": TIMES},
            r"\[task, time, x\] or \[task, x, time\]",
        ),
        ({"u": FRAMES[:2].T, "t": TIMES, "x": PLACES}, r"or \[x, time, channel\]"),
        ({"inputs": FRAMES[..., :7], "outputs": FRAMES[..., :7]}, r"or \[pair, x, y\]"),
        ({"inputs": SMOOTH, "outputs": SMOOTH}, r"or \[pair, x, y\]"),
        ({"u": SMOOTH}, r"or \[time, x, y\]"),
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


@pytest.mark.parametrize("name", ["u.nc", "u.zarr", "u.h5"])
@pytest.mark.filterwarnings("ignore:Consolidated")
def test_packed_values_are_unpacked_and_a_fill_value_is_refused(tmp_path, name):
    packing = {"scale_factor": np.float32(0.5**10), "add_offset": np.float32(1e5), "_FillValue": -1}

    def save(codes):
        if name == "u.h5":
            hdf5(tmp_path / name, u=codes)
            with h5py.File(tmp_path / name, "a") as file:
                file["u"].attrs.update(packing)
        else:
            data = labelled(codes)
            data.u.attrs.update(packing)
            (data.to_zarr if name == "u.zarr" else data.to_netcdf)(tmp_path / name, mode="w")

    codes = np.arange(280, dtype=np.int16).reshape(FRAMES.shape)
    save(codes)
    np.testing.assert_array_equal(read(tmp_path / name)[0][..., 0], 1e5 + codes / 1024)
    codes[1, 2, 3] = -1
    save(codes)
    with pytest.raises(IclopsError, match="u, task 2, frame 3: nan"):
        read(tmp_path / name)


def test_a_value_outside_the_valid_range_is_refused(tmp_path):
    data = labelled(with_value(7))
    data.u.attrs["valid_range"] = [-5.0, 5.0]
    data.to_netcdf(tmp_path / "u.nc")
    with pytest.raises(IclopsError, match="u, task 3, frame 5: nan"):
        read(tmp_path / "u.nc")


def test_the_wells_layout_needs_no_keys(tmp_path, notes):
    vectors = PLANES + 1
    tensors = np.stack([vectors + 1, vectors + 2], axis=-2)
    coordinates = {"time": TIMES, "theta": np.arange(6), "phi": np.arange(5)}
    fields = {"t0_fields/rho": PLANES[..., 0], "t1_fields/v": vectors, "t2_fields/C": tensors}
    fixed = {"t0_fields/speed": PLANES[:, 0, :, :, 0], "scalars/Re": np.ones((3, 7))}
    hdf5(
        tmp_path / "w.hdf5",
        **fields,
        **fixed,
        **{f"dimensions/{k}": v for k, v in coordinates.items()},
    )
    with h5py.File(tmp_path / "w.hdf5", "a") as file:
        file["dimensions"].attrs["spatial_dims"] = ["theta", "phi"]
        file["t0_fields/speed"].attrs["time_varying"] = False
    expected = np.concatenate([PLANES[..., :1], vectors, vectors + 1, vectors + 2], axis=-1)
    np.testing.assert_array_equal(read(tmp_path / "w.hdf5"), [expected])
    assert "passed over t0_fields/speed" in notes[0]


def test_a_part_that_is_missing_or_was_never_written_is_named(tmp_path):
    def refused(message):
        with pytest.raises(IclopsError, match=message):
            read(tmp_path / "all.h5")

    virtual(tmp_path / "all.h5")
    (tmp_path / "rank3.h5").unlink()
    refused(r"all.h5, u: it takes a part from rank3\.h5, which is missing")
    virtual(tmp_path / "all.h5", parts=3)
    refused("a part of this virtual array has no source")
    linked(tmp_path / "all.h5")
    (tmp_path / "more.h5").unlink()
    refused(r"2 links to more\.h5")
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_dataset("u", FRAMES.shape, float, chunks=(1, 7, 10))[:3] = FRAMES[:3]
    refused("never written")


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


@given(st.permutations(range(5)), st.integers(1, 3), st.integers(1, 3), st.integers(1, 2000))
def test_reading_in_pieces_gives_what_indexing_does(tmp_path_factory, order, every, stride, most):
    path = tmp_path_factory.mktemp("pieces") / "u.npz"
    np.savez(path, u=PLANES.transpose(order))
    axes = [("task", "time", "x", "y", "channel")[at] for at in order]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorded_array, "_MOST_BLOCK", most)
        found = read(path, axes=axes, every=every, stride=stride)
    np.testing.assert_array_equal(found, [PLANES[:, ::every, ::stride, ::stride]])


def test_a_compressed_chunk_is_unpacked_once(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "u.h5", "w") as file:
        file.create_dataset("u", data=np.ones((40, 64, 512)), chunks=(20, 4, 16), compression=1)
    recording = open_recording(tmp_path / "u.h5", (), ("task", "time", "x"), 1, 2)
    asked, take = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda d, at: asked.append(at) or take(d, at))
    assert len(list(recording.read(range(40)))) == 40
    assert [index[0] for index in asked] == [slice(0, 20, 1), slice(20, 40, 1)]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("KdV.mat", (1, 201, 512)),
        ("burgers_shock.mat", (1, 100, 256)),
        ("pysindy_burgers.mat", (1, 101, 256)),
        ("pysindy_ks.mat", (1, 251, 1024)),
        ("burgers_train_16.pt", (800, 17, 16)),
    ],
)
def test_other_peoples_trajectories_load_without_keys(real_data, name, shape):
    assert read(real_data(f"trajectories/{name}"))[0].shape == (*shape, 1)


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
    np.savez(tmp_path / "u.npz", u=np.ones((7, 6, 5, 6)), **places)
    with pytest.raises(IclopsError, match="on a 3-D grid"):
        read(tmp_path / "u.npz")


def test_a_smooth_sweep_is_no_plane_if_its_times_are_second(tmp_path):
    np.savez(tmp_path / "u.npz", u=SMOOTH, t=np.arange(14))
    np.testing.assert_array_equal(read(tmp_path / "u.npz"), [SMOOTH[..., None]])


def test_a_pulse_that_leaves_the_grid_is_no_unwritten_frame(tmp_path):
    np.save(tmp_path / "u.npy", pulses := np.eye(7, 10, 5) * FRAMES)
    np.testing.assert_array_equal(read(tmp_path / "u.npy"), [pulses[..., None]])


def test_flat_ends_are_one_point_if_the_stride_reaches_the_last(tmp_path):
    np.save(tmp_path / "u.npy", frames := np.pad(FRAMES, [(0, 0), (0, 0), (3, 4)]))
    found = read(tmp_path / "u.npy", stride=4, periodic=True)
    np.testing.assert_array_equal(found, [frames[:, :, :16:4, None]])


@pytest.mark.parametrize("limits", [np.int16([-9, 9]), np.float32([-32767, 32767]), "unknown"])
def test_a_valid_range_is_of_packed_or_unpacked_values_whatever_its_type(tmp_path, limits):
    codes = np.int16(1000 * FRAMES)
    codes[0, 0, 0] = -32767
    data = labelled(codes)
    ends = ["no", "limit"] if isinstance(limits, str) else limits
    data.u.attrs = {"scale_factor": 0.5**12, "valid_min": ends[0], "valid_max": ends[1]}
    data.to_netcdf(tmp_path / "u.nc")
    np.testing.assert_array_equal(read(tmp_path / "u.nc")[0][..., 0], codes / 4096)
