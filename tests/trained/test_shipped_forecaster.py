"""`iclops.pretrained("forecast")` and its command, on closed forms and on SciPy's solutions."""

import re

import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.io import loadmat

import iclops
from iclops.cli.main import main
from iclops.core.errors import IclopsError

MODEL = iclops.pretrained("forecast")
X, T = 2 * np.pi * np.arange(128) / 128, np.arange(16)[:, None]


def dx(u, order=1, axis=-1):
    k = np.fft.fftfreq(u.shape[axis], 1 / u.shape[axis]).reshape(-1, *[1] * (-1 - axis))
    return np.fft.ifft((1j * k) ** order * np.fft.fft(u, axis=axis), axis=axis).real


def solved(rate, start, interval, method="DOP853"):
    def flat(time, u):
        return np.ravel(rate(u.reshape(start.shape), time))

    times = interval * np.arange(16)
    found = solve_ivp(flat, times[[0, -1]], start.ravel(), method, times, rtol=1e-9, atol=1e-11)
    return found.y.T.reshape(16, *start.shape)


def errors_of(forecast, truth):
    misses, sizes = (each.reshape(len(truth), -1) for each in (forecast - truth, truth))
    return np.linalg.norm(misses, axis=1) / np.linalg.norm(sizes, axis=1)


def check(frames, most, seen=None):
    """Ten steps from six frames are within `most`, and within their own bound."""
    prompted = MODEL.condition(frames=frames[:6] if seen is None else seen)
    errors = errors_of(prompted.rollout(10), frames[6:])
    assert errors.max() < most
    assert (errors <= prompted.errors(10).bound).all()
    return prompted


def terms_of(equation):
    parts = re.findall(r"(−?) ?(\d[\d.e+-]*) ?([^+−]*)", equation.partition("= ")[2])
    return {name.strip(): float(size) * (-1 if sign else 1) for sign, size, name in parts}


def burgers(start=None):
    start = np.sin(X) + 0.5 * np.cos(2 * X) if start is None else start
    return solved(lambda u, t: 0.1 * dx(u, 2) - u * dx(u), start, 0.1)


def labelled(frames, interval, **coords):
    return xr.DataArray(frames[:6], {"t": interval * np.arange(6), **coords}, ("t", *coords))


def test_it_fits_in_the_wheel_and_a_wrong_name_is_named():
    assert MODEL.path.stat().st_size < 5e6
    with pytest.raises(IclopsError, match="did you mean 'forecast'"):
        iclops.pretrained("forcast")


def test_two_solitons_collide_and_their_equation_is_in_the_frames_own_units():
    x, times = np.linspace(-20, 20, 256, endpoint=False), 0.05 * (T - 10)
    above = 12 * (3 + 4 * np.cosh(2 * x - 8 * times) + np.cosh(4 * x - 64 * times))
    frames = above / (3 * np.cosh(x - 28 * times) + np.cosh(3 * x - 36 * times)) ** 2
    prompted = check(frames, 1e-3, labelled(frames, 0.05, x=x))
    assert terms_of(prompted.equation) == pytest.approx({"u u_x": -6, "u_xxx": -1}, rel=2e-3)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.sampled_from([1e-9, 1, 3e7]), st.sampled_from([0, 300]), st.booleans(), st.integers(0, 99)
)
def test_units_offset_direction_and_origin_do_not_matter(scale, offset, falls, shift):
    frames = np.roll(burgers(), shift, axis=1)[:, :: -1 if falls else 1]
    forecast = MODEL.rollout(scale * (offset + frames[:6]), 10)
    np.testing.assert_allclose(forecast / scale - offset, frames[6:], atol=1e-4)


def test_falling_coordinates_keep_the_signs_and_the_order():
    frames = burgers()[:, ::-1]
    prompted = check(frames, 1e-4, labelled(frames, 0.1, x=X[::-1]))
    assert terms_of(prompted.equation) == pytest.approx({"u u_x": -1, "u_xx": 0.1}, rel=1e-3)
    np.testing.assert_allclose(prompted.rollout(3, start=frames[2]), frames[3:6], atol=1e-4)


def test_noise_is_filtered_out_and_bounded(rng):
    frames, errors, bounds = burgers(), [], []
    for _ in range(6):
        prompted = MODEL.condition(frames=frames[:6] + 0.01 * rng.standard_normal((6, 128)))
        errors.append(errors_of(prompted.rollout(10), frames[6:]))
        bounds.append(prompted.errors(10).bound)
    assert np.mean(errors) < 0.005  # the noise is 0.014 of the norm
    assert np.mean(np.less(errors, bounds)) > 0.8
    assert np.median(np.divide(bounds, errors)) < 10


def test_a_shock_that_forms_after_the_frames_arrives_where_the_characteristics_say():
    """By Hopf and Lax's formula for uₜ + u uₓ = 0, whose shock forms at t = 1."""
    feet = np.linspace(-2 * np.pi, 4 * np.pi, 6001)[:, None]
    frames = [np.sin(X) + 0.5]
    for time in 0.12 * np.arange(1, 16):
        cost = 0.5 * feet - np.cos(feet) + (X - feet) ** 2 / (2 * time)
        foot = feet[cost.argmin(axis=0), 0]
        for _ in range(3):  # Newton's method
            foot -= (foot + time * (np.sin(foot) + 0.5) - X) / (1 + time * np.cos(foot))
        frames.append(np.sin(foot) + 0.5)
    forecast = MODEL.rollout(np.array(frames[:6]), 10)
    assert np.abs(forecast[-1] - frames[-1]).mean() < 0.01
    assert forecast.max() < 1.51


def test_shocks_of_an_unknown_flux_from_a_solver_of_first_order():
    u, frames = 0.5 + 0.45 * np.sin(2 * np.pi * np.arange(200) / 200), []
    for step in range(16 * 40):
        frames += [u] * (step % 40 == 0)
        flux = u**2 / (u**2 + 0.5 * (1 - u) ** 2)
        u = u - 0.2 * (flux - np.roll(flux, 1))
    assert check(np.array(frames), 0.03).equation.startswith("u_t = −f(u)_x")


@pytest.mark.parametrize("is_insulated", [False, True])
def test_walls_and_their_values_are_told_from_the_frames(is_insulated):
    x = np.linspace(0, 1, 201)

    def rate(u, time):
        bends = np.diff(np.pad(u, 1, "reflect"), 2) * 200**2
        return (0.01 * bends + u - u**3) * ((x > 0) & ((x < 1) | is_insulated))

    start = 0.5 + 0.4 * np.sin(2.5 * np.pi * x) - 0.6 * np.sin(0.5 * np.pi * x)
    frames = solved(rate, start, 0.1, "LSODA")[:, ::2]
    prompted = check(frames, 2e-3, labelled(frames, 0.1, x=x[::2]))
    found = terms_of(prompted.equation)
    assert [found["u"], found["u³"], found["u_xx"]] == pytest.approx([1, -1, 0.01], rel=0.03)
    assert ("no flux at its high end" in prompted.describe(False)[2]) == is_insulated


def test_stated_ends_are_kept():
    pulse = np.exp(-(((X - 3 - 0.05 * T) / 0.4) ** 2))[:6]
    for ends, words in (("periodic", "periodic"), ("Free", "no flux"), (["fixed"], "fixed value")):
        assert words in MODEL.condition(frames=pulse, ends=ends).describe(False)[2]
    with pytest.raises(IclopsError, match="ends must be"):
        MODEL.condition(frames=pulse, ends="fixed,free")


def test_a_plate_between_walls_in_two_dimensions():
    x = np.linspace(0, np.pi, 33)
    waves = [(1, 1), (2, 1), (1, 3), (3, 2)]
    frames = sum(
        np.exp(-0.01 * (a * a + b * b) * T[:, :, None]) * np.outer(np.sin(a * x), np.sin(b * x))
        for a, b in waves
    )
    prompted = check(frames, 1e-3, labelled(frames, 1, x=x, y=x))
    assert terms_of(prompted.equation)["Δu"] == pytest.approx(0.01, rel=0.01)
    assert prompted.describe(False)[2].count("walls with a fixed value") == 2


def test_quiet_ends_are_a_guess_and_the_bound_widens_when_they_are_reached():
    plume = np.exp(-(((X - 1.5 - 0.25 * np.arange(24)[:, None]) / 0.4) ** 2))  # it leaves
    prompted = MODEL.condition(frames=plume[:6])
    bounds = prompted.errors(14).bound
    assert "a guess" in prompted.describe(False)[2]
    assert bounds[4] < 1e-3 < 0.5 < errors_of(prompted.rollout(14), plume[6:20])[-1] < bounds[-1]
    assert MODEL.condition(frames=plume[:6], ends="periodic").errors(14).bound[-1] < 1e-3


def test_a_start_that_breaks_the_ends_is_warned_of():
    prompted = MODEL.condition(frames=burgers()[:6])
    with pytest.warns(UserWarning, match="does not fit the frames' ends"):
        assert prompted.errors(2, start=np.sin(X / 2)).bound.min() >= 0.5


def test_one_soliton_does_not_tell_what_another_will_do():
    prompted = MODEL.condition(frames=np.cosh(6 * (X - 3 - 0.05 * T[:6])) ** -2)
    assert prompted.errors(5).bound.max() < 1e-3
    assert prompted.errors(5, start=2 * np.cosh(8.5 * (X - 3)) ** -2).bound[-1] > 0.2


def test_a_labelled_start_is_lined_up_by_its_coordinates():
    frames = burgers()
    seen = labelled(frames, 0.1, x=X)
    for start in (seen[2, ::-1], seen.to_pandas().iloc[2, ::-1]):
        np.testing.assert_allclose(MODEL.rollout(seen, 3, start=start), frames[3:6], atol=1e-4)


def test_a_bare_array_with_time_last_is_refused():
    with pytest.raises(IclopsError, match="first axis seems to be a periodic grid"):
        MODEL.condition(frames=burgers().T)


def test_a_repeated_end_point_is_repeated_in_the_forecast():
    frames = burgers()
    check(np.hstack([frames, frames[:, :1]]), 1e-4)


def test_coupled_channels():
    def rate(state, time):
        u, v = state
        return 0.02 * dx(u, 2) + 1 - 4 * u + u * u * v, 0.05 * dx(v, 2) + 3 * u - u * u * v

    frames = solved(rate, np.array([1 + 0.6 * np.sin(X), 2 + np.cos(2 * X)]), 0.05)
    frames = np.moveaxis(frames, 1, -1)
    seen = xr.Dataset({name: labelled(frames[..., n], 0.05, x=X) for n, name in enumerate("ab")})
    second = terms_of(check(frames, 1e-4, seen).equation.splitlines()[1])
    assert second == pytest.approx({"a": 3, "a² b": -1, "b_xx": 0.05}, rel=1e-3)


def test_forced_vorticity_on_unequal_steps(rng):
    x, y = 2 * np.pi * np.arange(48) / 48, 2 * np.pi * np.arange(40) / 40
    squares = np.add.outer(*(np.fft.fftfreq(n, 1 / n) ** 2 for n in (48, 40)))

    def rate(w, time):
        psi = np.fft.ifft2(np.fft.fft2(w) / np.maximum(squares, 1)).real
        carried = dx(psi) * dx(w, 1, -2) - dx(psi, 1, -2) * dx(w)
        return 0.05 * (dx(w, 2) + dx(w, 2, -2)) - carried + 0.3 * np.cos(3 * y)

    start = np.fft.ifft2(np.fft.fft2(rng.standard_normal((48, 40))) * np.exp(-squares / 6)).real
    frames = solved(rate, (start - start.mean()) / start.std(), 0.15)
    prompted = check(frames, 1e-3, labelled(frames, 0.15, x=x, y=y))
    expected = {"Δu": 0.05, "velocity(u)·∇u": -1}
    assert terms_of(prompted.equation) == pytest.approx(expected, rel=2e-3)
    assert prompted.equation.endswith("+ F(x, y)")


def test_a_new_start_meets_the_same_varying_forcing():
    def rate(u, time):
        return 0.1 * dx(u, 2) - u * dx(u) + 0.5 * np.sin(2 * X + 0.5 * time)

    example, other = (solved(rate, start, 0.1) for start in (np.sin(X), np.cos(3 * X) - 0.2))
    prompted = MODEL.condition(frames=example[:10])
    assert prompted.equation.endswith("+ F(x, t)")
    assert errors_of(prompted.rollout(9, start=other[0]), other[1:10]).max() < 1e-3


def test_a_second_trajectory_tells_a_weak_diffusion_from_a_varying_forcing():
    def rate(u, time):
        return 0.02 * dx(u, 2) + np.sin(X + time) + np.cos(2 * X - 0.7 * time)

    starts = np.sin(X), np.cos(2 * X) - np.sin(X), np.cos(3 * X)
    first, second, third = (solved(rate, start, 0.05) for start in starts)
    prompted = MODEL.condition(frames=first[:8], others=[second[:8]])
    assert errors_of(prompted.rollout(7, start=third[0]), third[1:8]).max() < 1e-4
    with pytest.raises(IclopsError, match=r"others\[0\] must have the grid"):
        MODEL.condition(frames=first[:8], others=[second[:8, ::2]])


def test_a_wave_seen_without_its_velocity_goes_to_the_linear_fit():
    frames = sum(np.sin(k * X + k) * np.cos(0.2 * k * T + k * k) / k for k in range(1, 6))
    prompted = check(frames, 1e-5)
    assert (prompted.method, prompted.equation) == ("linear", None)
    with pytest.raises(IclopsError, match="one frame does not tell what follows"):
        prompted.rollout(3, start=frames[9])


def test_the_bound_is_honest_where_no_part_is_right():
    def rate(u, time):
        return 0.03 * dx(u, 2) - (1 + 0.6 * np.sin(X) + 0.3 * np.cos(3 * X)) * dx(u)

    frames = solved(rate, np.sin(2 * X) + np.cos(3 * X + 1), 0.08)
    prompted = check(frames, 1)
    assert prompted.errors(10).bound[-1] > 0.02


def test_a_solution_that_blows_up_is_held_and_loses_its_bound():
    frames = 1 / (1 / (1 + 0.3 * np.sin(X)) - 0.09 * T[:6])
    prompted = MODEL.condition(frames=frames)
    with pytest.warns(UserWarning, match="runs away at step 4"):
        forecast = prompted.rollout(30)
    np.testing.assert_array_equal(forecast[3:], np.tile(forecast[2], (27, 1)))
    assert np.isinf(prompted.errors(30).bound).tolist() == [False] * 3 + [True] * 27


def test_steady_growth_is_no_blow_up(rng):
    frames = 1.3**T * (np.sin(X - 0.1 * T) + np.cos(3 * (X - 0.1 * T)) + np.sin(4 * (X - 0.1 * T)))
    check(frames, 0.05, frames[:6] + 0.003 * rng.standard_normal((6, 128)))


def unrelated(rng):
    modes = rng.standard_normal((6, 65)) + 1j * rng.standard_normal((6, 65))
    return np.fft.irfft(modes * np.exp(-(np.arange(65) ** 2) / 20))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rng: np.sin(X) + 0 * T[:6], "do not change. Take"),
        (lambda rng: np.sin(X) + 0.01 * rng.standard_normal((6, 128)), "beyond their noise"),
        (lambda rng: rng.standard_normal((6, 128)), "as in noise"),
        (unrelated, "too far apart"),
    ],
)
def test_frames_that_tell_nothing_get_no_forecast_unless_forced(rng, make, message):
    prompted = MODEL.condition(frames=(frames := make(rng)))
    assert not prompted.is_useful
    with pytest.raises(IclopsError, match=f"{message}.*force"):
        prompted.rollout(5)
    assert np.abs(prompted.rollout(5, force=True)).max() < 2 * np.abs(frames).max()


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


@pytest.mark.parametrize(
    ("name", "key"),
    [("KdV", "uu"), ("burgers_shock", "usol"), ("pysindy_burgers", "usol"), ("pysindy_ks", "uu")],
)
def test_other_peoples_trajectories(real_data, name, key):
    frames = loadmat(real_data(f"trajectories/{name}.mat"))[key].real.T[:76:5]
    assert errors_of(MODEL.rollout(frames[:6], 10), frames[6:])[-1] < 0.01
