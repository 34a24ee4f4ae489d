"""Conditions, masks and coordinates beside a recording's frames."""

import h5py
import numpy as np
import pytest
import xarray as xr
from scipy.io import savemat

from iclops.core.errors import IclopsError
from iclops.io.known_arrays import KnownNames
from iclops.io.recordings import open_recording

RNG = np.random.default_rng(0)
U, F = RNG.standard_normal((2, 4, 7, 6, 5))
NU, DEPTH, LAND = RNG.random(4), RNG.random((6, 5)), RNG.random((6, 5)) < 0.3
AXES = "task", "time", "x", "y"
TOLD = {"parameters": ["nu"], "static": ["depth"], "forcing": ["f"], "mask": "land"}


def read(path, axes=AXES, names=(), every=1, stride=1, **known):
    recording = open_recording(path, names, axes, every, stride, known=KnownNames(**known))
    fields, told = zip(*recording.read(range(recording.tasks)), strict=True)
    arrays = {name: np.array([each[name] for each in told]) for name in told[0]}
    return recording, np.array(fields)[:, 0, ..., 0], arrays


def as_numpy(path):
    np.savez(path, u=np.where(LAND, -9999, U), nu=NU, depth=DEPTH, f=F, land=LAND)
    return AXES


def as_matlab(path):
    savemat(path, {"u": U.T, "nu": NU, "depth": DEPTH.T, "f": F.T, "land": LAND.T})
    return AXES[::-1]


def as_netcdf(path):
    xr.Dataset(
        {
            "u": (("run", "time", "lat", "lon"), np.where(LAND, np.nan, U).swapaxes(2, 3)),
            "nu": ("run", NU),
            "depth": (("lon", "lat"), np.where(LAND, np.nan, DEPTH)),
            "f": (("time", "run", "lon", "lat"), F.swapaxes(0, 1)),
            "land": (("lat", "lon"), LAND.T.astype("i1")),
        }
    ).to_netcdf(path, engine="h5netcdf")
    return ()


def as_groups(path):
    with h5py.File(path, "w") as file:
        for task in range(4):
            file.update({f"{task}/u": U[task], f"{task}/nu": NU[task], f"{task}/f": F[task]})
        file.update(depth=DEPTH, land=LAND)
    return AXES[1:]


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.npz", as_numpy), ("a.mat", as_matlab), ("a.nc", as_netcdf), ("a.h5", as_groups)],
)
def test_every_layout_gives_the_same_conditions(tmp_path, name, write):
    axes, told = write(tmp_path / name), TOLD
    if write is as_groups:
        told = TOLD | {"parameters": ["*/nu"], "forcing": ["*/f"]}
    recording, frames, known = read(tmp_path / name, axes, every=2, **told)
    assert recording.conditions == ["nu", "depth", "f"]
    assert (known["mask"] == LAND).all()
    forcing = np.stack([F[:, at : at + 2].mean(axis=1) for at in range(0, 7, 2)], 1)
    expected = np.stack(np.broadcast_arrays(NU[:, None, None, None], DEPTH, forcing), -1)
    np.testing.assert_allclose(known["conditions"][:, :, ~LAND], expected[:, :, ~LAND])
    np.testing.assert_array_equal(frames[:, :, ~LAND], U[:, ::2, ~LAND])
    np.testing.assert_allclose(frames[:, :, LAND].T[0].T, U[:, ::2, ~LAND].mean(axis=2))


def test_a_mask_may_be_the_missing_values_or_the_opposite_of_an_array(tmp_path):
    np.savez(path := tmp_path / "a.npz", u=np.where(LAND, np.nan, U), sea=~LAND)
    for mask in ("missing", "not sea"):
        known = read(path, names=[["u"]], stride=2, mask=mask)[2]
        assert (known["mask"] == LAND[::2, ::2]).all()
    with pytest.raises(IclopsError, match="`sea` leaves out the only points"):
        read(path, mask="sea")
    with pytest.raises(IclopsError, match="task 1, frame 1: nan is not a finite"):
        read(path, names=[["u"]])


@pytest.mark.parametrize("arrays", ["together", "transposed", "apart"])
def test_scattered_points_have_their_coordinates_and_their_box(tmp_path, arrays):
    places = RNG.random((30, 2)) * [1, 5]
    held = {"together": {"p": places}, "transposed": {"p": places.T}}
    held = held.get(arrays, {"x": places[:, 0], "y": places[:, 1]})
    np.savez(path := tmp_path / "a.npz", u=U.reshape(4, 7, 30), **held)
    recording, _, known = read(path, (), coordinates=list(held))
    np.testing.assert_array_equal(known["coordinates"][2, 0], places)
    np.testing.assert_array_equal(recording.box(), np.c_[places.min(0), places.max(0)])


@pytest.mark.parametrize(
    ("key", "array", "message"),
    [
        ("parameters", NU[:3], r"c, under parameters: its shape \(3,\) is not \(task: 4\) or one"),
        ("static", DEPTH.T, r"its shape \(5, 6\) is not \(task: 4, x: 6, y: 5\) or \(x: 6, y: 5\)"),
        ("forcing", F[:, 1:], r"under forcing: its shape \(4, 6, 6, 5\) is not"),
        ("forcing", F.repeat(2, 1), r"under forcing: its shape \(4, 14, 6, 5\) is not"),
        ("parameters", np.arange(5, 9).astype("m8[h]"), "c: expected real numbers, found timed"),
        ("parameters", NU * [1, 1, np.nan, 1], "task 3, c: nan is not a finite"),
    ],
)
def test_a_condition_that_does_not_fit_is_named(tmp_path, key, array, message):
    np.savez(path := tmp_path / "a.npz", u=U, c=array)
    with pytest.raises(IclopsError, match=message):
        read(path, **{key: ["c"]})


def test_a_named_mask_may_lack_a_direction_but_holds_no_fractions(tmp_path):
    def save(land):
        arrays = {"u": (("run", "time", "x", "y"), U), "land": ("y", land)}
        xr.Dataset(arrays).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")

    save(LAND[0] * 0 + [1, 0, 0, 0, 1])
    assert (read(tmp_path / "a.nc", (), mask="land")[2]["mask"] == [1, 0, 0, 0, 1]).all()
    save([1, 0.02, 0, 0, 0])
    with pytest.raises(IclopsError, match="`land` has fractions"):
        read(tmp_path / "a.nc", (), mask="land")


def test_the_well_has_3_d_fields_with_names_and_its_scalars(tmp_path):
    cube = RNG.standard_normal((2, 3, 4, 5, 6, 4))
    with h5py.File(path := tmp_path / "a.hdf5", "w") as file:
        lines = {"time": 3, "x": 4, "y": 5, "z": 6}
        file.update({f"dimensions/{name}": np.arange(size) for name, size in lines.items()})
        file.update({"t0_fields/density": cube[..., 0], "t1_fields/velocity": cube[..., 1:]})
        file["scalars/Ma"] = 0.7
    recording = open_recording(path, (), (), 1, 1, known=KnownNames(["scalars/Ma"]))
    (((frames,), known),) = recording.read([1])
    assert recording.channel_names == ("density", "velocity1", "velocity2", "velocity3")
    np.testing.assert_array_equal(frames, cube[1])
    assert (known["conditions"] == 0.7).all()
