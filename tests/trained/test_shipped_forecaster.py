"""The equations that the shipped forecaster finds, and the accuracy of its forecasts."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat

from frames import MODEL, T, X, burgers, check, dx, errors_of, labelled, solved, terms_of
from iclops.core.errors import IclopsError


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


@pytest.mark.parametrize(
    ("name", "key"),
    [("KdV", "uu"), ("burgers_shock", "usol"), ("pysindy_burgers", "usol"), ("pysindy_ks", "uu")],
)
def test_other_peoples_trajectories(real_data, name, key):
    frames = loadmat(real_data(f"trajectories/{name}.mat"))[key].real.T[:76:5]
    assert errors_of(MODEL.rollout(frames[:6], 10), frames[6:])[-1] < 0.01
