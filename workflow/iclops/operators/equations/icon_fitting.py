"""The baseline for ICON's problems: it knows the type, fits the task's scalars, and solves.

Each function takes one prompt's conditions and QoIs (see `icon.py`), of shape (pairs, points), and
gives the forward map and the inverse one. The forward map also gets u(0), where there is one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.interpolate import make_interp_spline

from iclops.operators.equations.icon import FINE, POINTS, STEP, TIMES, integrate, solve_between_ends
from iclops.operators.tasks import Map

_Maps = tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], Map]
_NEWTON_STEPS = 12
_SPLINE = make_interp_spline(TIMES, np.eye(POINTS), k=5)
_TO_FINE, _TO_SECOND_DERIVATIVE = _SPLINE(FINE).T, _SPLINE(TIMES, 2).T


def fit_type(number: int, inputs: np.ndarray, outputs: np.ndarray) -> Map:
    fit, is_forward = _FITS[(number - 1) // 2], number % 2
    x, y = inputs[..., 0].astype(np.float64), outputs.astype(np.float64)
    maps = list(map(fit, x, y) if is_forward else map(fit, y, x))

    def predict(both: _Maps, query: np.ndarray) -> np.ndarray:
        forward, inverse = both
        return forward(query[..., 0], query[:, :1, 1]) if is_forward else inverse(query[..., 0])

    return lambda query: np.stack(list(map(predict, maps, query.astype(np.float64))))


def _regress(target: np.ndarray, *terms: np.ndarray) -> np.ndarray:
    columns = np.stack([np.broadcast_to(term, target.shape).ravel() for term in terms], axis=1)
    return np.linalg.lstsq(columns, target.ravel())[0]


def _refined(values: np.ndarray) -> np.ndarray:
    return values @ _TO_FINE


def _u_xx(u: np.ndarray) -> np.ndarray:
    return u @ _TO_SECOND_DERIVATIVE


def _ends(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = _refined(u.mean(axis=0))
    return mean[:1], mean[-1:]


def _divided(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator * denominator / (denominator**2 + 1e-10)


def _controlled(multiplies: bool, grows: bool, c: np.ndarray, u: np.ndarray) -> _Maps:
    def factor(u: np.ndarray) -> np.ndarray:
        return u if multiplies else np.ones_like(u)

    before = u[:, :-1]
    terms = c[:, :-1] * factor(before), np.ones(1), before if grows else np.zeros(1)
    gain, drift, growth = _regress(np.diff(u) / STEP, *terms)

    def inverse(u: np.ndarray) -> np.ndarray:
        c = _divided(np.diff(u) / STEP - drift - growth * u[:, :-1], gain * factor(u[:, :-1]))
        return np.column_stack([c, 2 * c[:, -1] - c[:, -2]])  # the last control moves nothing

    return partial(integrate, lambda u, c: gain * c * factor(u) + drift + growth * u), inverse


def _oscillator(first: np.ndarray, second: np.ndarray) -> _Maps:
    """A damped sine obeys u[i + 2] = p · u[i + 1] + q · u[i], so the query alone decides."""

    def continued(wave: np.ndarray) -> list[float]:
        p, q = _regress(wave[2:], wave[1:-1], wave[:-2])
        values = list(wave)
        for _ in range(POINTS):
            values.append(p * values[-1] + q * values[-2])
        return values[POINTS:]

    return (
        lambda waves, _: np.array([continued(wave) for wave in waves]),
        lambda waves: np.array([continued(wave[::-1])[::-1] for wave in waves]),
    )


def _poisson(c: np.ndarray, u: np.ndarray) -> _Maps:
    ends = _ends(u)
    return lambda c, _: solve_between_ends(np.zeros(1), _refined(c), *ends)[:, :-1:2], _u_xx


def _linear_reaction(k: np.ndarray, u: np.ndarray) -> _Maps:
    (scale, source), ends = _regress(_u_xx(u), k * u, np.ones(1)), _ends(u)
    return (
        lambda k, _: solve_between_ends(scale * _refined(k), np.array([source]), *ends)[:, :-1:2],
        lambda u: _divided(_u_xx(u) - source, scale * u),
    )


def _cubic_reaction(c: np.ndarray, u: np.ndarray) -> _Maps:
    (diffusion, reaction), ends = _regress(c, -_u_xx(u), u**3), _ends(u)

    def forward(c: np.ndarray, _: np.ndarray) -> np.ndarray:
        c = _refined(c)
        u = np.cbrt(c / reaction)
        for _step in range(_NEWTON_STEPS):
            slope, source = 3 * reaction * u**2, -2 * reaction * u**3 - c
            u = solve_between_ends(slope / diffusion, source / diffusion, *ends)
        return u[:, :-1:2]

    return forward, lambda u: -diffusion * _u_xx(u) + reaction * u**3


_FITS: list[Callable[[np.ndarray, np.ndarray], _Maps]] = [
    partial(_controlled, False, False),
    partial(_controlled, True, False),
    partial(_controlled, False, True),
    _oscillator,
    _poisson,
    _linear_reaction,
    _cubic_reaction,
]
