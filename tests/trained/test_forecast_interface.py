"""The shipped forecaster's calls, its command and its checks of input."""

import re

import numpy as np
import pytest
import torch
import xarray as xr
from scipy import sparse

import iclops
from frames import MODEL, T, X, burgers, labelled
from iclops.cli.main import main
from iclops.core.errors import IclopsError


def test_it_fits_in_the_wheel_and_a_wrong_name_is_named():
    assert MODEL.path.stat().st_size < 5e6
    with pytest.raises(IclopsError, match="did you mean 'forecast'"):
        iclops.pretrained("forcast")


def test_stated_ends_are_kept():
    pulse = np.exp(-(((X - 3 - 0.05 * T) / 0.4) ** 2))[:6]
    for ends, words in (("periodic", "periodic"), ("Free", "no flux"), (["fixed"], "fixed value")):
        assert words in MODEL.condition(frames=pulse, ends=ends).describe(False)[2]
    with pytest.raises(IclopsError, match="ends must be"):
        MODEL.condition(frames=pulse, ends="fixed,free")


def test_a_labelled_start_is_lined_up_by_its_coordinates():
    frames = burgers()
    seen = labelled(frames, 0.1, x=X)
    for start in (seen[2, ::-1], seen.to_pandas().iloc[2, ::-1]):
        np.testing.assert_allclose(MODEL.rollout(seen, 3, start=start), frames[3:6], atol=1e-4)


def test_dates_from_a_file_keep_its_unit_of_time_and_the_units_are_told(tmp_path, capsys):
    hours = xr.Variable("t", np.arange(6), {"units": "hours since 2026-01-01"})
    frames = np.sin(X - 0.25 * T[:6]) + np.cos(3 * (X - 0.25 * T[:6]))
    xr.Dataset({"u": (("t", "x"), frames)}, {"t": hours, "x": X}).to_netcdf(tmp_path / "u.nc")
    main(f"rollout --frames {tmp_path}/u.nc --steps 1 --out {tmp_path}/o.nc".split())
    prompted = MODEL.condition(frames=xr.load_dataset(tmp_path / "u.nc").u)
    assert (prompted.equation, prompted.units) == ("u_t = −0.25 u_x", "t is in hours")
    assert f"Equation: {prompted.equation}\nUnits: {prompted.units}" in capsys.readouterr().out
    assert MODEL.condition(frames=frames).units == "t counts frames; x counts grid steps"


def test_other_trajectories_steps_are_compared_in_one_unit():
    def every(step, units):
        times = xr.Variable("t", step * np.arange(6), {"units": f"{units} since 1900-01-01"})
        frames = np.sin(X - 0.25 * T[:6]) + np.cos(3 * (X - 0.25 * T[:6]))
        return xr.decode_cf(xr.Dataset({"u": (("t", "x"), frames)}, {"t": times, "x": X})).u

    assert MODEL.condition(frames=every(6, "hours"), others=[every(0.25, "days")]).equation
    with pytest.raises(IclopsError, match="the step in time"):
        MODEL.condition(frames=every(1, "hours"), others=[every(1, "days")])


def test_an_axis_of_durations_is_a_grid():
    frames = labelled(burgers(), 0.1, x=np.arange(len(X)) * np.timedelta64(3600, "s"))
    np.testing.assert_allclose(MODEL.rollout(frames, 2, start=frames[2]), frames[3:5], atol=1e-4)


def test_a_path_or_bare_coordinates_get_a_hint():
    with pytest.raises(IclopsError, match="frames is a path; load the file"):
        MODEL.condition(frames="u.nc")
    with pytest.raises(IclopsError, match=r"takes no coordinates.*DataArray"):
        MODEL.condition(frames=burgers(), coordinates=X)


def test_sparse_frames_and_starts_are_not_taken_for_xarrays():
    frames = burgers()[:6]
    found = MODEL.rollout(sparse.coo_array(frames), 2, start=sparse.coo_array(frames[2:3]))
    np.testing.assert_array_equal(found, MODEL.rollout(frames, 2, start=frames[2]))


def test_a_bare_array_with_time_last_is_refused():
    with pytest.raises(IclopsError, match="first axis seems to be a periodic grid"):
        MODEL.condition(frames=burgers().T)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2, 64), "at least 3 consecutive frames"),
        ((6, 20000), "keep one point in 2"),
        ((6, 600, 600), "keep one point in 3"),
        ((6, 64, 5), "5 channels"),
        ((6, 4), "8 are needed"),
        ((6,), "expected the shape"),
    ],
)
def test_shapes_past_the_limits_are_refused(shape, message):
    with pytest.raises(IclopsError, match=message):
        MODEL.condition(frames=np.ones(shape))


def test_bad_values_are_named():
    frames = burgers()[:6]
    with pytest.raises(IclopsError, match=r"start must be one frame, of shape \(128,\)"):
        MODEL.rollout(frames, 2, start=frames[:2])
    frames[2, 7] = np.nan
    with pytest.raises(IclopsError, match="task 1: frames, row 3, value 8"):
        MODEL.rollout(frames[None], 2, batched=True)


def test_a_batch_of_tensors_with_their_own_starts():
    first, second = burgers(), np.sin(X - 0.2 * T) + np.cos(3 * (X - 0.2 * T))
    frames = torch.tensor(np.array([first, second]))
    found = MODEL.rollout(frames[:, :6], 3, start=frames[:, 9], batched=True)
    torch.testing.assert_close(found, frames[:, 10:13], atol=1e-4, rtol=0)


def test_the_command_needs_no_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frames = burgers()
    coords = {"x": ("x", 1e3 * X, {"units": "m"}), "time": ("time", 60 + 10.0 * T[:6, 0])}
    xr.Dataset({"h": (("x", "time"), frames[:6].T)}, coords).to_netcdf("mine.nc", engine="h5netcdf")
    main(["rollout", "--frames", "mine.nc", "--steps", "10", "--out", "o.nc", "--picture", "o.png"])
    printed = capsys.readouterr().out
    assert "Equation: h_t = −10 h h_x + 1000 h_xx\n" in printed
    assert len(re.findall(r"(?m)^ +\d+ +[\d.]+% +[\d.]+%$", printed)) == 10
    with xr.open_dataset("o.nc", engine="h5netcdf") as found:
        np.testing.assert_allclose(found.h.values, frames[6:].T, atol=1e-4)
        np.testing.assert_allclose(found.time, 120 + 10.0 * np.arange(10))
    assert (tmp_path / "o.png").read_bytes().startswith(b"\x89PNG")

    np.save("new.npy", (other := burgers(np.cos(X)))[0])
    main(["rollout", "--frames", "mine.nc", "--start", "new.npy", "--steps", "4", "--out", "o.npy"])
    np.testing.assert_allclose(np.load("o.npy"), other[1:5], atol=1e-4)


def test_the_command_writes_nothing_that_it_does_not_trust(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    np.save("noise.npy", rng.standard_normal((6, 64)))
    words = ["rollout", "--frames", "noise.npy", "--steps", "2", "--out", "o.npy"]
    with pytest.raises(SystemExit, match=r"noise\.npy gets no forecast"):
        main(words)
    assert not (tmp_path / "o.npy").exists()
    main([*words, "--force"])
    assert np.load("o.npy").shape == (2, 64)
