"""The fit to whole solutions: by the modes, and then by cell or as noisy readings if need be."""

import numpy as np

from iclops.core.streams import stream
from iclops.pde.calibration.cases import Cases, rms, row_sizes
from iclops.pde.calibration.cells import corrected
from iclops.pde.calibration.from_readings import Readings, from_readings
from iclops.pde.calibration.gauss_newton import Laplace, Start, fit
from iclops.pde.calibration.posterior import Posterior
from iclops.pde.calibration.residual import Residual
from iclops.pde.calibration.spread import draw_count, drawn, posterior_of
from iclops.pde.whole_mesh import WholeMesh

_EXACT, _GOOD = 1e-6, 1e-2
"""Relative errors that need no further fit, and that need no other."""


def from_fields(given: Cases, noise: float | None, errors: np.ndarray, start: Start) -> Posterior:
    """`errors` has the standard deviation of each value, from rounding and stated noise."""
    # A clean pair says the same at any scale.
    mixing = _some(len(given.loads), given.most) / row_sizes(given.signals)
    cases = given.mixed(mixing)
    laplace = _by_modes(cases, noise, start)
    misfits = cases.misfits(laplace.guess)
    if (misfit := cases.relative(misfits)) < _EXACT:
        return posterior_of(laplace.guess, drawn(laplace), misfit, cases, misfit)
    start = laplace.start if misfit < _GOOD else start
    if _is_white(cases.mesh, misfits):
        return from_readings(given, noise, start)
    equations = Residual(cases, start.guess)
    variances = start.guess.system.matrix.power(2) @ (mixing**2 @ errors**2).T
    level = rms(equations.scales * np.sqrt(variances.T))
    if rms(equations.residuals(laplace.guess)) < 3 * level:
        return from_readings(given, noise, start)

    count = draw_count(start.guess)
    guess, draws = corrected(start.guess, equations, level, count, cases.is_scale_free)
    if misfit < _GOOD and len(mixing) < cases.mesh.space.nodes.shape[1]:
        # With fewer cases than axes, the cells hide the modes' errors without removing them.
        draws = [ours + theirs for ours, theirs in zip(draws, drawn(laplace), strict=True)]
    misfit = cases.relative(cases.misfits(guess))
    by_cell = posterior_of(guess, draws, misfit, cases, misfit)
    if by_cell.usual_error < _GOOD:
        return by_cell
    return min(by_cell, from_readings(given, noise, start), key=lambda each: each.usual_error)


def _by_modes(cases: Cases, noise: float | None, start: Start) -> Laplace:
    if cases.is_scale_free:  # the residual would fall with the scale
        return fit(Readings(cases, start.guess, noise), start)
    enough = -(-max(3 * cases.of.own, 3 * cases.of.count // 2) // len(cases.mesh.free))
    return fit(Residual(cases.mixed(_some(len(cases.loads), enough)), start.guess), start)


def _is_white(mesh: WholeMesh, misfits: np.ndarray) -> bool:
    """White noise has gradients as large as if each node stood alone."""
    columns, stiffness = mesh.padded(misfits).T, mesh.space.stiffness.matrix()
    return np.sum(columns * (stiffness @ columns)) > np.sum(stiffness.diagonal() @ columns**2) / 2


def _some(count: int, most: int) -> np.ndarray:
    """The matrix that keeps so many rows, or else makes random mixtures of them."""
    if count <= most:
        return np.eye(count)
    return stream(0, "mixtures").standard_normal((most, count)) / np.sqrt(count)
