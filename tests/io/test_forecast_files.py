"""Frames keep their labels, and a forecast is written so that it reads as they did."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat

from iclops.core.errors import IclopsError
from iclops.core.scores import Errors
from iclops.io.forecasts import write_forecast
from iclops.io.functions import Functions, labelled_functions, read_frames
from iclops.io.states import read_start
from recorded import hdf5

T, X, Y = 2 + np.arange(6) / 10, np.arange(12) / 16 - 0.25, 10.0 - np.arange(5)
LINE = np.sin(8 * X - 2 * T[:, None] + 0.1)
PLANE = LINE[:, None] * Y[:, None]
DAYS = pd.date_range("2026-01-30", periods=6)
OCEAN = xr.Dataset(
    {
        "sst": (("time", "lat", "lon"), PLANE, {"units": "K", "valid_max": 99.0}),
        "salt": (("lon", "time", "lat"), 2 * PLANE.transpose(2, 0, 1)),
        "land": (("lat", "lon"), PLANE[0]),
    },
    {"time": DAYS, "lat": ("lat", Y, {"units": "degrees_north"}), "lon": X},
)
WIDE = pd.DataFrame(LINE, pd.Index(T, name="Time (ms)"), X)


def read(path, take=slice(None), axes=()):
    return read_frames(path, None, None, axes, take)


def written(path, frames, axes, steps=3, **options):
    """The forecast is the first frames again."""
    errors = Errors(np.full(steps, 0.1), np.full(steps, np.inf))
    write_forecast(path, frames, axes, frames.values[:steps], errors, "u_t = −u", **options)
    return path


@pytest.fixture
def ocean(tmp_path):
    OCEAN.to_netcdf(tmp_path / "ocean.nc", engine="h5netcdf", encoding={"sst": {"_FillValue": -9}})
    return tmp_path / "ocean.nc"


def test_labels_follow_the_values(ocean):
    frames = read(ocean, slice(1, None, 2))
    labels = frames.labels(2)
    assert (labels.channels, labels.units) == (("sst", "salt"), ("K", ""))
    assert (labels.time.units, list(labels.time.values)) == ("days", [1, 3, 5])
    assert [(axis.name, axis.step) for axis in labels.space] == [("lon", 1 / 16), ("lat", -1)]
    turned = frames.along((1, 1)).with_y_first()
    lat, lon = turned.labels(2).space
    expected = OCEAN.sst.sel(lat=lat.values, lon=lon.values)[1::2]
    np.testing.assert_array_equal(turned.values[..., 0], expected)
    with pytest.raises(IclopsError, match="say which are the frames"):
        read_frames(ocean, 60, None, (), slice(None))


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("in_memory", [False, True])
def test_netcdf_is_written_as_it_came(ocean, tmp_path, steps, in_memory):
    frames = labelled_functions("frames", OCEAN, None, True) if in_memory else read(ocean)
    assert frames.labels(2).time.units == ("s" if in_memory else "days")
    path = written(tmp_path / "out.nc", frames.along((1, 1)), 2, steps)
    found = xr.load_dataset(path)
    later = pd.date_range("2026-02-05", periods=steps)
    expected = OCEAN[["sst", "salt"]].isel(time=slice(steps)).assign_coords(time=later)
    xr.testing.assert_equal(found[["sst", "salt"]], expected)
    assert (found.sst.attrs, found.lat.units) == ({"units": "K"}, "degrees_north")
    assert (found.equation, found.error_bound.dims) == ("u_t = −u", ("time",))
    assert np.isinf(found.error_bound).all()
    np.testing.assert_array_equal(read(path).values, frames.values[:steps])


@pytest.mark.parametrize("every", ["MS", "ME", "QS", "6h", "100ms"])
@pytest.mark.parametrize("from_start", [False, True])
def test_dates_go_on_by_the_calendar(tmp_path, every, from_start):
    dates = pd.date_range("2025-10-01", periods=9, freq=every)
    array = xr.DataArray(LINE, {"time": dates[:6], "x": X}, name="h")
    frames = labelled_functions("frames", array, None, True)
    found = xr.load_dataset(written(tmp_path / "out.nc", frames, 1, from_start=from_start)).h
    np.testing.assert_array_equal(found.time, dates[1:4] if from_start else dates[6:])


def test_another_calendar_keeps_its_numbers(tmp_path):
    attributes = {"units": "days since 0001-01-01", "calendar": "360_day"}
    time = "step", 30 * np.arange(6), attributes
    array = xr.DataArray(LINE, {"time": time}, ("step", "x"))
    path = written(tmp_path / "out.nc", labelled_functions("frames", array, None, True), 1)
    found = xr.load_dataset(path, decode_times=False)
    assert (found.u.dims, found.time.attrs) == (("step", "x"), attributes)
    assert list(found.time.values) == [180, 210, 240]


@pytest.mark.parametrize("suffix", [".nc", ".npz"])
@pytest.mark.parametrize(("shape", "axes"), [((12,), 1), ((12, 2), 1), ((7, 5), 2), ((7, 5, 2), 2)])
def test_plain_frames_get_plain_names(tmp_path, suffix, shape, axes):
    values = np.random.default_rng(0).normal(size=(6, *shape))
    path = written(tmp_path / f"out{suffix}", Functions("frames", values), axes)
    found = xr.load_dataset(path) if suffix == ".nc" else dict(np.load(path))
    np.testing.assert_array_equal(found["t"], [6, 7, 8])
    last = found["v" if shape[axes:] else "u"]
    np.testing.assert_array_equal(last, values[:3, ..., -1] if shape[axes:] else values[:3])
    if suffix == ".nc":
        np.testing.assert_array_equal(read(path).values, values[:3])


def test_unusual_dimensions_and_named_channels_are_kept(tmp_path):
    values = np.stack([LINE, -LINE], -1)
    array = xr.DataArray(values, {"tau": T, "r": X, "kind": ["prey", "hunter"]}, name="n")
    frames = labelled_functions("frames", array, None, True)
    assert frames.labels(1).channels == ("prey", "hunter")
    again = read(written(tmp_path / "out.nc", frames, 1))
    np.testing.assert_array_equal(again.values, values[:3])
    assert again.labels(1).channels == ("prey", "hunter")
    assert (again.labels(1).time.name, list(again.labels(1).time.values)) == (
        "tau",
        [2.6, 2.7, 2.8],
    )


TABLES = {
    "wide": WIDE.to_csv,
    "shuffled": WIDE.iloc[::-1, np.argsort(np.arange(12) % 5)].to_csv,
    "decimal commas": lambda path: WIDE.to_csv(path, sep=";", decimal=","),
    "long": WIDE.rename_axis(columns="x [m]").stack().rename("h").to_csv,
    "columns": WIDE.T.rename_axis("x").add_prefix("t=").to_csv,
    "bare": lambda path: np.savetxt(path, np.block([[0, X], [T[:, None], LINE]]), delimiter=","),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".nc", ".npz"])
@pytest.mark.parametrize("table", TABLES)
def test_a_table_keeps_its_margins(tmp_path, table, suffix):
    TABLES[table](tmp_path / "u.csv")
    again = read(written(tmp_path / f"out{suffix}", read(tmp_path / "u.csv"), 1))
    labels = again.labels(1)
    np.testing.assert_allclose(again.values, LINE[:3])
    np.testing.assert_allclose(labels.time.values, [2.6, 2.7, 2.8])
    np.testing.assert_array_equal(labels.space[0].values, X)
    if table == "long" and suffix != ".npz":
        assert (labels.time.name, labels.time.units, labels.space[0].units) == ("Time", "ms", "m")


def test_dates_in_a_table_stay_dates_and_names_stay_text(tmp_path):
    table = pd.DataFrame(LINE, DAYS.rename("date")).add_prefix("=u")
    frames = labelled_functions("frames", table, None, True)
    found = pd.read_csv(written(tmp_path / "out.csv", frames, 1), parse_dates=["date"])
    assert list(found.date) == list(pd.date_range("2026-02-05", periods=3))
    assert found.columns[1] == "'=u0"
    bare = pd.read_csv(written(tmp_path / "out.csv", frames, 1, with_margins=False))
    assert list(bare.columns) == list(found.columns[1:])


def test_times_are_told_from_values_without_a_size(tmp_path):
    path = tmp_path / "u.csv"
    # The first point decays evenly, and unlike its neighbour.
    slow = np.exp(-0.001 * T[:, None]) * np.sin(8 * X + 1.9)
    for times in ([], [T]):
        np.savetxt(path, np.column_stack([*times, slow]), delimiter=",")
        np.testing.assert_array_equal(read(path).values, slow)
    np.savetxt(path, np.column_stack([T - 2, np.sin(8 * X - 2 * T[:, None] + 4.1)]), delimiter=",")
    assert read(path).labels(1).time.step == pytest.approx(0.1)
    rough = np.random.default_rng(0).normal(size=(6, 12))
    for word, columns in (("first", [T - 2, rough]), ("last", [slow, T])):
        np.savetxt(path, np.column_stack(columns), delimiter=",")
        with pytest.raises(IclopsError, match=f"{word} column could be the times"):
            read(path)


STARTS = {
    "a.npy": lambda path: np.save(path, LINE[2]),
    "one frame.npy": lambda path: np.save(path, LINE[2:3]),
    "a.npz": lambda path: np.savez(path, u0=LINE[2, ::-1], x=X[::-1]),
    "a.mat": lambda path: savemat(path, {"u0": LINE[2][:, None], "x": X}),
    "row.csv": lambda path: np.savetxt(path, LINE[2:3], delimiter=","),
    "column.csv": lambda path: np.savetxt(path, LINE[2]),
    "header.csv": WIDE.iloc[2:3, ::-1].to_csv,
    "x and u.csv": WIDE.iloc[2, ::-1].rename("u").rename_axis("x").to_csv,
    "a.nc": lambda path: xr.DataArray(LINE[2], {"x": X}).to_netcdf(path, engine="h5netcdf"),
}


@pytest.mark.parametrize("name", STARTS)
def test_a_start_runs_the_way_that_the_frames_do(tmp_path, name):
    STARTS[name](tmp_path / name)
    frames = labelled_functions("frames", WIDE, None, True).along((-1,))
    np.testing.assert_allclose(read_start(tmp_path / name, frames, None, ()), frames.values[2])


def test_a_start_on_a_plane_is_matched_by_name_or_else_by_the_frames_order(ocean, tmp_path):
    frames, path = read(ocean).along((1, 1)), tmp_path / "start.nc"
    for time in (2, [2]):
        start = OCEAN[["salt", "sst"]].isel(time=time).sortby("lat").transpose("lon", ...)
        start.to_netcdf(path, engine="h5netcdf")
        np.testing.assert_array_equal(read_start(path, frames, None, ()), frames.values[2])
    np.save(path := tmp_path / "start.npy", np.stack([PLANE[2], 2 * PLANE[2]], -1))
    np.testing.assert_array_equal(read_start(path, frames, None, ()), frames.values[2])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"u": LINE}, "start.npz holds 6 frames"),
        ({"u": LINE[0, 1:]}, r"start.npz has the shape \(11,\), and each of the frames \(12,\)"),
        ({"u": LINE[0], "x": 2 * X}, "0.125 apart"),
        ({"a": LINE[0], "b": LINE[1]}, "save the start alone"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "start.npz", **arrays)
    with pytest.raises(IclopsError, match=message):
        read_start(tmp_path / "start.npz", labelled_functions("f", WIDE, None, True), None, ())


def test_a_task_in_a_group_of_its_own_has_its_own_times(tmp_path):
    groups = [{"data": n * LINE, "t": n * T, "x": X} for n in (1, 2)]
    arrays = {f"{n}/{name}": a for n, group in enumerate(groups) for name, a in group.items()}
    hdf5(tmp_path / "runs.h5", **arrays)
    frames = read_frames(tmp_path / "runs.h5", None, None, (), slice(None), task=1)
    np.testing.assert_array_equal(frames.values, 2 * LINE)
    np.testing.assert_array_equal(frames.labels(1).time.values, 2 * T)
