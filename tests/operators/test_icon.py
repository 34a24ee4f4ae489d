"""ICON's problems satisfy their equations, with coefficients in their ranges."""

import numpy as np
import pytest
from scipy.integrate import solve_bvp

from iclops.operators.equations.icon import FINE, solve_between_ends, types_pairs
from iclops.operators.equations.icon_fitting import fit_type
from iclops.operators.family import Operators


def terms(number, c, u):
    """One side of the equation, and the terms of the other with their coefficients' ranges."""
    one, gain, drift = np.ones_like(u), (0.5, 1.5), (-1, 1)
    slope, bend = np.gradient(u, axis=1), np.gradient(u, axis=1)
    slope[:, :-1], bend[:, 1:-1] = np.diff(u) / 0.02, np.diff(u, 2) / 0.02**2
    return {
        1: (slope, [(c, gain), (one, drift)]),
        3: (slope, [(c * u, gain), (one, drift)]),
        5: (slope, [(u, drift), (c, gain), (one, drift)]),
        9: (bend, [(c, (0.999, 1.001))]),
        11: (c * u, [(0.05 * bend, gain), (one, (-2, 2))]),
        13: (c, [(-0.1 * bend, gain), (u**3, gain)]),
    }[number]


@pytest.mark.parametrize("number", [1, 3, 5, 9, 11, 13])
def test_each_task_obeys_one_equation(rng, number):
    inputs, outputs = types_pairs(rng, number, 60, 4)
    found = []
    for given, u in zip(inputs, outputs, strict=True):
        side, others = terms(number, given[..., 0], u)
        columns = np.stack([term[:, 1:-1].ravel() for term, _ in others], axis=1)
        found.append(np.linalg.lstsq(columns, side[:, 1:-1].ravel())[0])
        misfit = columns @ found[-1] - side[:, 1:-1].ravel()
        assert np.linalg.norm(misfit) < 5e-3 * np.linalg.norm(side)
        np.testing.assert_array_equal(given[:, 7, 1], u[:, 0] if number < 7 else 0)
        assert number < 7 or np.ptp(u[:, 0]) < 1e-12
    ends = np.array([ends for _, ends in others]).T
    np.testing.assert_allclose([np.min(found, 0), np.max(found, 0)], ends, atol=0.2)


def test_the_oscillator_goes_on_where_it_stopped(rng):
    inputs, outputs = types_pairs(rng, 7, 20, 3)
    for waves in np.concatenate([inputs[..., 0], outputs], axis=-1):
        fits = [np.linalg.lstsq(np.c_[u[1:-1], u[:-2]], u[2:]) for u in waves]
        roots = np.array([np.log(np.roots([1, *-fit[0]])[0]) / 0.01 for fit in fits])
        assert max(fit[1][0] for fit in fits) < 1e-20
        assert np.ptp(roots.real) < 1e-8
        assert -2 < roots.real[0] < 0
        np.testing.assert_allclose(2 * np.pi / np.abs(roots.imag), 0.15, atol=0.05)


@pytest.mark.parametrize("number", range(2, 15, 2))
def test_an_even_type_is_the_inverse_of_the_one_before(number):
    forward, inverse = (
        types_pairs(np.random.default_rng(0), n, 2, 3) for n in (number - 1, number)
    )
    np.testing.assert_array_equal(forward[0][..., 0], inverse[1])
    np.testing.assert_array_equal(forward[1], inverse[0][..., 0])


def test_boundary_value_problems_agree_with_scipy():
    exact = solve_bvp(
        lambda x, y: [y[1], (3 + x) * y[0] + np.cos(5 * x)],
        lambda left, right: [left[0] - 0.3, right[0] + 1],
        FINE,
        np.zeros((2, len(FINE))),
        tol=1e-8,
    )
    solved = solve_between_ends(3 + FINE, np.cos(5 * FINE), np.array([0.3]), np.array([-1.0]))
    np.testing.assert_allclose(solved, exact.sol(FINE)[0], atol=5e-5)


@pytest.mark.parametrize("number", range(1, 15))
def test_the_fit_of_the_known_form_is_nearly_exact(rng, number):
    inputs, outputs = types_pairs(rng, number, 10, 5)
    error = fit_type(number, inputs[:, :2], outputs[:, :2])(inputs[:, 2:]) - outputs[:, 2:]
    assert np.abs(error).mean() < 5e-3 * np.abs(outputs).mean()


def test_a_held_out_type_is_scored_and_never_trained_on(rng):
    suite = Operators.resolve({"family": "icon_suite", "types": [1, 2, 9], "held_out": [2, 12]})
    trained, scored = (set(suite._draw(rng, 8, 2, each).groups) for each in (False, True))
    assert trained == {"type-01", "type-09"}
    assert scored == trained | {"type-02", "type-12"}
