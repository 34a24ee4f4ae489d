"""Other ways to forecast from a few frames, each `(frames, steps, start) -> forecast`.

The answer is None where a method does not apply, and NaN where it diverged. Like ours, they are
told nothing of the equation. Each case picks among the variants by its own prompt. The settings
below were varied one at a time on validation cases alone (111 from ten sets for DMD, 29 from seven
for PySINDy), to lower the geometric mean of the errors. DMD's growth is limited all the same, since
no limit gained 2% overall and lost 40% on APEBench's Kuramoto-Sivashinsky.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy.integrate import solve_ivp

from iclops.operators import dmd as baseline

_FORMS = ("strong", "filtered", "weak")
_WIDTH = 1.0  # half a weak form's window, on a period of 2π
_RIDGE = 1e-6
_THRESHOLDS = (0.001, 0.01, 0.05, 0.15, 0.3, 0.6, 1.0)
_TIME_ORDER = 4
_LOW_MODES = 8
_EVALUATIONS = 600  # for each frame
# (p, q) is uᵖ times the qth derivative of u, or uᵖ alone where q is 0.
_TERMS = ((0, 0), (1, 0), (2, 0), (3, 0), (0, 1), (1, 1), (2, 1), (3, 1), (0, 2), (0, 3), (0, 4))

Forecast = Callable[[np.ndarray, int, np.ndarray | None], np.ndarray | None]


class _DivergedError(Exception):
    pass


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def last_frame(frames: np.ndarray, steps: int, start: np.ndarray | None = None) -> np.ndarray:
    return np.repeat((frames[-1] if start is None else start)[None], steps, axis=0)


def dmd(frames: np.ndarray, steps: int, start: np.ndarray | None = None) -> np.ndarray:
    """The baseline `dmd`. A short first axis of a frame holds channels."""
    if frames.shape[1] > 4:
        return dmd(frames[:, None], steps, None if start is None else start[None])[:, 0]
    return baseline.dmd(frames, steps, start)


def _band(frames: np.ndarray) -> int:
    """How many Fourier modes stand above the noise."""
    power = (abs(np.fft.rfft(frames)) ** 2).mean(0)
    floor, negligible = np.median(power[len(power) // 2 :]), 1e-12 * power[1:].max()
    return int(np.flatnonzero(power > max(4 * floor, negligible)).max(initial=3)) + 1


def _regression(form: str, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """PySINDy's values of `_TERMS`, then of uₓ² (which its weak form lacks), and of uₜ."""
    import pysindy as ps

    u, times = frames.T[..., None], np.arange(len(frames), dtype=float)
    x = np.linspace(0, 2 * np.pi, len(u), endpoint=False)
    shared = {
        "function_library": ps.PolynomialLibrary(3, include_bias=False),
        "derivative_order": 4,
        "include_bias": True,
        "differentiation_method": ps.SpectralDerivative,
    }
    if form != "weak":
        library = ps.PDELibrary(spatial_grid=x, **shared)
        rates = ps.FiniteDifference(_TIME_ORDER, axis=1)(u, times)
    else:
        np.random.seed(0)  # noqa: NPY002 (PySINDy draws its windows from the global generator)
        grid = np.stack(np.meshgrid(x, times, indexing="ij"), axis=-1)
        windows = {"K": 60, "H_xt": [_WIDTH, times[-1] / 2.001]}
        library = ps.WeakPDELibrary(spatiotemporal_grid=grid, **windows, **shared)
        rates = library.convert_u_dot_integral(u)
    values = np.asarray(library.fit_transform(u)).reshape(rates.size, -1)
    names, powers = library.get_feature_names(["u"]), ("", "u", "u^2", "u^3")
    wanted = [powers[p] + ("u_" + "1" * q if q else "") or "1" for p, q in _TERMS]
    values = values[:, [names.index(name) for name in wanted]]
    squared = values[:, _TERMS.index((0, 1))] ** 2 * (form != "weak")
    table = np.column_stack([values, squared, np.asarray(rates).ravel()])
    if form == "filtered":  # differences in time are right only for the slow, low modes
        low = np.fft.rfft(table.reshape(len(x), -1), axis=0)[:_LOW_MODES]
        table = np.concatenate([low.real, low.imag]).reshape(-1, table.shape[1])
    return table[:, :-1], table[:, -1]


def _simulated(weights: np.ndarray, first: np.ndarray, steps: int, modes: int) -> np.ndarray:
    table, left = np.zeros((4, 5)), _EVALUATIONS * steps
    table[tuple(np.transpose(_TERMS))] = weights[:-1]
    along = (1j * np.arange(modes)) ** np.arange(5)[:, None]
    linear = table[1, 0] + table[0, 1:] @ along[1:]
    table[1, 0] = table[0, 1] = 0
    # LSODA is real, so each mode is a block of two in a banded Jacobian.
    bands = np.outer([0, 1, 0], np.repeat(linear.real, 2))
    bands[0, 1::2], bands[2, ::2] = -linear.imag, linear.imag

    def rate(t: float, state: np.ndarray) -> np.ndarray:
        nonlocal left
        v = np.ascontiguousarray(state).view(complex)
        u, slope = np.fft.irfft(v * along[:2], len(first), norm="forward")
        if (left := left - 1) < 0 or not abs(u).max() < 10:
            raise _DivergedError
        reaction, speed = table[:, :2].T @ np.array([np.ones_like(u), u, u * u, u * u * u])
        rest = np.fft.rfft(reaction + (speed + weights[-1] * slope) * slope, norm="forward")
        return (linear * v + rest[:modes]).view(float)

    state = np.fft.rfft(first, norm="forward")[:modes].view(float)
    options = {"jac": lambda *_: bands, "lband": 1, "uband": 1, "rtol": 1e-5, "atol": 1e-7}
    try:
        found = solve_ivp(rate, (0, steps), state, "LSODA", np.arange(1, steps + 1), **options)
    except _DivergedError:
        found = None
    if found is None or not found.success:
        return np.full((steps, len(first)), np.nan)
    return np.fft.irfft(found.y.T.copy().view(complex), len(first), norm="forward")


def sindy(frames: np.ndarray, steps: int, start: np.ndarray | None = None) -> np.ndarray | None:
    """PySINDy (de Silva, Kaptanoglu et al.) for one field in 1-D, which it takes to be periodic.

    Modes under the noise are cut. Each form and threshold gives an equation, and the forecast is by
    the one that best reproduces the prompt from its first frame, among those that do not diverge.
    """
    import pysindy as ps

    if frames.ndim != 2:
        return None
    level, size = frames.mean(dtype=float), np.ptp(frames) / 2
    u = (frames.astype(float) - level) / size
    band = _band(u)
    u = np.fft.irfft(np.fft.rfft(u)[:, :band], u.shape[1])
    modes = min(max(2 * band, 32), u.shape[1] // 2)
    equations = {}
    with _quietly():
        for form in _FORMS:
            values, rates = _regression(form, u)
            scales = (np.linalg.norm(values, axis=0) + 1e-300) / np.linalg.norm(rates)
            for threshold in _THRESHOLDS:
                fit = ps.STLSQ(threshold, alpha=_RIDGE * rates @ rates).fit(values / scales, rates)
                equations[form, tuple(fit.coef_[0] != 0)] = fit.coef_[0] / scales
        tried = [
            (np.linalg.norm(_simulated(weights, u[0], len(u) - 1, modes) - u[1:]), weights)
            for weights in equations.values()
        ]
        first = u[-1] if start is None else (start - level) / size
        ranked = sorted((pair for pair in tried if np.isfinite(pair[0])), key=lambda pair: pair[0])
        for _, weights in ranked:
            if np.isfinite(found := _simulated(weights, first, steps, modes)).all():
                return level + size * found
    return np.full((steps, *frames.shape[1:]), np.nan)
