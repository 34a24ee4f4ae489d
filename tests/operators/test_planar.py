"""The equations on a square against SciPy's integrator, and DMD against linear dynamics."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from iclops.operators.dmd import dmd
from iclops.operators.family import Operators


def derivative(field, length, *orders):
    k = 2j * np.pi * np.fft.fftfreq(len(field), length / len(field))
    return np.fft.ifft2(np.fft.fft2(field) * k[:, None] ** orders[0] * k ** orders[1]).real


def laplacian(field, length):
    return derivative(field, length, 2, 0) + derivative(field, length, 0, 2)


def assert_follows(family, rate):
    """The second frame is what SciPy makes of the first, to a thousandth of their difference."""
    tasks = family.tasks("test", 0, 1, 1)
    first, second = np.moveaxis(tasks.frames[0].astype(float), -1, 1)
    known = np.moveaxis(tasks.known["conditions"][0, 0], -1, 0)
    solved = solve_ivp(
        lambda _, state: np.ravel(rate(*state.reshape(first.shape), *known)),
        (0, family.interval),
        first.ravel(),
        rtol=1e-6,
    ).y[:, -1]
    assert np.linalg.norm(solved - second.ravel()) < 1e-3 * np.linalg.norm(second - first)


def test_the_flow_obeys_navier_stokes_with_the_forcing_that_it_tells():
    def rate(vorticity, dye, forcing, viscosity):
        k = np.fft.fftfreq(64, 1 / 64)
        squares = np.maximum(k[:, None] ** 2 + k**2, 1)
        stream = np.fft.ifft2(np.fft.fft2(vorticity) / squares).real
        u, v = derivative(stream, 2 * np.pi, 0, 1), -derivative(stream, 2 * np.pi, 1, 0)
        first, second = (
            viscosity * laplacian(each, 2 * np.pi)
            - u * derivative(each, 2 * np.pi, 1, 0)
            - v * derivative(each, 2 * np.pi, 0, 1)
            for each in (vorticity, dye)
        )
        assert forcing.std() == pytest.approx(0.3, rel=1e-4)
        return first - 0.1 * vorticity + forcing, second

    told = {"tracer": True, "known": ["viscosity", "forcing"], "forcing": 0.3, "points": 64}
    assert_follows(Operators.resolve({"family": "vorticity"} | told), rate)


def test_the_reaction_obeys_gray_and_scotts_equations():
    def rate(u, v, feed, kill):
        return (
            2e-5 * laplacian(u, 0.4) - u * v**2 + feed * (1 - u),
            1e-5 * laplacian(v, 0.4) + u * v**2 - (feed + kill) * v,
        )

    told = {"known": ["feed", "kill"], "points": 64}
    assert_follows(Operators.resolve({"family": "gray_scott"} | told), rate)


def test_a_finer_grid_has_the_same_tasks():
    coarse, fine = (
        Operators.resolve({"family": "vorticity", "points": n}).tasks("test", 0, 2, 1).frames
        for n in (24, 48)
    )
    np.testing.assert_allclose(coarse, fine[:, :, ::2, ::2], atol=0.02)


@pytest.mark.parametrize("periodic", [False, True])
def test_dmd_continues_a_few_damped_waves_exactly(rng, periodic):
    modes = rng.standard_normal((2, 2, 6, 5)) + 1j * rng.standard_normal((2, 2, 6, 5))
    powers = np.array([0.9 * np.exp(0.3j), 0.99 * np.exp(0.8j)]) ** np.arange(12)[:, None]
    frames = np.tensordot(powers, modes, 1).real
    np.testing.assert_allclose(dmd(frames[:7], 5, periodic=periodic), frames[7:], atol=1e-6)


def test_on_a_periodic_grid_dmd_carries_a_drift_over_to_a_new_start(rng):
    first, start = rng.standard_normal((2, 1, 9))
    frames = np.array([np.roll(first, step) for step in range(4)])
    np.testing.assert_allclose(dmd(frames, 2, start)[1], np.roll(start, 2), atol=1e-9)
