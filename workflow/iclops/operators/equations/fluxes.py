"""The fluxes f of the conservation laws uₜ + f(u)ₓ = 0, as tables for `weno.py`."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import CubicSpline

from iclops.core.errors import IclopsError
from iclops.core.own_code import own_object
from iclops.operators.equations.weno import REACH

BOUND = 3.0
"""Every start has |u| below this, and a solution stays within the range of its start."""

_PIECES = 1024
_EDGES = np.linspace(-REACH, REACH, _PIECES + 1)
_MIDDLES = (_EDGES[1:] + _EDGES[:-1]) / 2
_VALUES = np.linspace(-BOUND, BOUND, round(_PIECES * BOUND / REACH) + 1)
_GREATEST_SPEED = 200

_TERMS: dict[str, dict[Callable[[np.ndarray], np.ndarray], float]] = {
    "sin_cos": {np.sin: 1, np.cos: -1},
    "tanh": {np.tanh: 1},
    "buckley_leverett": {lambda u: u**2 / (u**2 + (1 - u) ** 2): 1},
}
"""Each fixed flux as a sum of terms, with their coefficients."""


class Flux(NamedTuple):
    table: np.ndarray
    speed: float
    """The greatest |f′(u)| for |u| up to the bound."""

    @classmethod
    def of(cls, table: np.ndarray, low: float = -BOUND, high: float = BOUND) -> Self:
        if len(table) == 1:
            slopes = np.polyval(np.polyder(table[0]), np.linspace(low, high, 241))
        else:
            slopes = table[np.abs(_MIDDLES - (low + high) / 2) <= (high - low) / 2 + 0.01, 2]
        return cls(table, float(np.abs(slopes).max()))


@cache
def terms_of(name: str) -> np.ndarray:
    """The tables of the terms that a built-in flux is a weighted sum of."""
    if name == "cubic":
        return np.eye(4)[:3, None]
    return np.stack([_tabulated(term(_VALUES)) for term in _TERMS[name]])


def flux_of(name: str, coefficients: np.ndarray) -> Flux:
    return Flux.of(np.tensordot(coefficients, terms_of(name), 1))


def draw_flux(name: str, rng: np.random.Generator) -> Flux:
    """A built-in flux, or a user's `flux(u)` or `flux(u, rng)`."""
    if name == "cubic":
        return flux_of(name, rng.uniform(-1, 1, 3))
    if name in _TERMS:
        return flux_of(name, np.array(list(_TERMS[name].values())))
    function, u = own_object(name), _VALUES.copy()
    parameters = inspect.signature(function).parameters.values()
    is_random = sum(each.default is each.empty for each in parameters) > 1
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(function(u, rng) if is_random else function(u))
    except Exception as error:
        raise IclopsError(
            f"the flux {name} raised {type(error).__name__} on an array of values u: {error}"
        ) from error
    if values.shape != _VALUES.shape or values.dtype.kind not in "iuf":
        raise IclopsError(f"the flux {name} must return a real number for each value of its u")
    if not np.isfinite(values).all():
        place = _VALUES[~np.isfinite(values)][0]
        raise IclopsError(f"the flux {name} is not finite at u = {place:g}; u ranges over [−3, 3]")
    flux = Flux.of(_tabulated(values))
    if flux.speed > _GREATEST_SPEED:
        raise IclopsError(
            f"the flux {name} is unstable: its speed |f′| reaches {flux.speed:.3g} near u = "
            f"{_VALUES[np.abs(np.diff(values)).argmax()]:.2g}, and the limit is {_GREATEST_SPEED}"
        )
    return flux


def _tabulated(values: np.ndarray) -> np.ndarray:
    """The spline through a flux's values. A constant moves nothing, and would cost digits."""
    spline = CubicSpline(_VALUES, values - values[len(values) // 2])
    return np.stack([spline(_MIDDLES, 3 - k) / (6, 2, 1, 1)[k] for k in range(4)], axis=1)
