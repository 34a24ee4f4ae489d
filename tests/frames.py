"""Frames from closed forms and from SciPy, and the shipped forecaster's errors on them."""

import re

import numpy as np
import xarray as xr
from scipy.integrate import solve_ivp

import iclops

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
