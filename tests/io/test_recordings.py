"""The same trajectories, as people save them."""

import h5py
import numpy as np
import pytest
import torch
import zarr
from scipy.io import savemat

from iclops.core.errors import IclopsError
from recorded import (
    FRAMES,
    PLACES,
    PLANES,
    SMOOTH,
    TIMES,
    hdf5,
    labelled,
    linked,
    read,
    virtual,
    with_value,
)

MONTHS = np.arange("2023-11", "2024-06", dtype="M8[M]").astype("M8[D]")


def folder_of_trajectories(path):
    path.mkdir()
    for number, frames in enumerate(FRAMES):
        savemat(path / f"run{number}.mat", {"usol": frames.T, "x": PLACES, "t": TIMES})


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


def test_pairs_may_have_unlike_channels(tmp_path):
    np.savez(tmp_path / "pairs.npz", Inputs=PLANES[:, :, :, 0], Outputs=PLANES[:, :, :, 1, 0])
    inputs, outputs = read(tmp_path / "pairs.npz")
    np.testing.assert_array_equal(inputs, PLANES[:, :, :, 0])
    np.testing.assert_array_equal(outputs, PLANES[:, :, :, 1, :1])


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
