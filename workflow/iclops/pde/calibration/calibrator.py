"""From load cases to a posterior, by the fit that suits their accuracy."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.core.streams import stream
from iclops.pde.calibration.cases import Cases, rms, row_sizes
from iclops.pde.calibration.cells import corrected
from iclops.pde.calibration.coefficients import Coefficients
from iclops.pde.calibration.gauss_newton import Laplace, Start, Widening, fit
from iclops.pde.calibration.misfits import Readings, Residual
from iclops.pde.calibration.posterior import (
    NOISY,
    ROUNDING,
    Posterior,
    draw_count,
    drawn,
    posterior_of,
)
from iclops.pde.equation import Equation
from iclops.pde.forms import Matrix
from iclops.pde.whole_mesh import System, WholeMesh

_EXACT, _GOOD = 1e-6, 1e-2
"""Relative errors that need no further fit, and that need no other."""
_MOST_NOISE = 0.1
"""Noise of over this share that nobody stated is taken for a fault of the equation."""


class Calibrator:
    def __init__(self, mesh: WholeMesh, equation: Equation) -> None:
        self.mesh, self.coefficients = mesh, Coefficients(mesh, equation)

    def condition(
        self,
        loads: np.ndarray,
        readings: np.ndarray,
        probes: Matrix | None = None,
        noise: float | None = None,
        rounding: np.ndarray | float = 0.0,
    ) -> Posterior:
        """Without `probes` the readings are solutions, whose `rounding` errors have this size."""
        probes = self.mesh.at_unknowns if probes is None else probes
        cases = Cases(self.coefficients, loads, readings, np.ones((len(loads), 1)), probes)
        cases = cases.at(rows := cases.telling_rows())
        if not cases.are_fields:
            cases = cases.without_copied_sensors()
        start = _start(cases)
        if not cases.are_fields or (noise and noise > NOISY * rms(cases.signals)):
            return _from_readings(cases, noise, start)
        errors = np.broadcast_to(np.hypot(rounding, noise or 0), readings.shape)[rows]
        return replace(_from_fields(cases, noise, errors, start), exact=_determined(cases))


def _start(cases: Cases) -> Start:
    """The typical coefficients, or a multiple of them if they are far off."""
    of, first = cases.of, cases.at(slice(8))
    size = rms(first.signals)
    gain = size / (rms(first.signals - first.misfits(of.typical)) or size or 1.0)
    if not 1e-4 < gain < 1e4:
        raise IclopsError(
            f"its values are {gain:.2g} times those of the typical coefficients; check their "
            "units, and the coefficients in the config"
        )
    if abs(logarithm := np.log(gain)) < 2.5:
        return Start(of.typical, Widening())
    weights = np.zeros(of.count)
    for each, columns in zip(of.unknowns, of.columns, strict=True):
        weights[columns[each.own]] = 0 if each.speed else -logarithm / each.modes[0, each.own]
    return Start(of.at(weights), Widening(3, 3))


def _determined(cases: Cases) -> System | None:
    """More clean pairs than unknowns fix the matrix, whichever equation made them."""
    mesh, (count, size) = cases.mesh, cases.loads.shape
    if count <= size or not mesh.is_homogeneous:
        return None
    matrix, _, rank, _ = np.linalg.lstsq(cases.readings, cases.loads)
    if rank < size:
        return None
    system = System(mesh, sparse.csr_array(matrix.T) @ mesh.at_unknowns)
    misfit = mesh.relative(system.solve(cases.loads), cases.readings).max()
    return system if misfit < ROUNDING else None


def _from_fields(given: Cases, noise: float | None, errors: np.ndarray, start: Start) -> Posterior:
    """The fit to whole solutions: by the modes, and then by cell or as noisy readings if need be.

    `errors` has the standard deviation of each value, from rounding and stated noise.
    """
    # A clean pair says the same at any scale.
    mixing = _some(len(given.loads), given.most) / row_sizes(given.signals)
    cases = given.mixed(mixing)
    laplace = _by_modes(cases, noise, start)
    misfits = cases.misfits(laplace.guess)
    if (misfit := cases.relative(misfits)) < _EXACT:
        return posterior_of(laplace.guess, drawn(laplace), misfit, cases, misfit)
    start = laplace.start if misfit < _GOOD else start
    if _is_white(cases.mesh, misfits):
        return _from_readings(given, noise, start)
    equations = Residual(cases, start.guess)
    variances = start.guess.system.matrix.power(2) @ (mixing**2 @ errors**2).T
    level = rms(equations.scales * np.sqrt(variances.T))
    if rms(equations.residuals(laplace.guess)) < 3 * level:
        return _from_readings(given, noise, start)

    count = draw_count(start.guess)
    guess, draws = corrected(start.guess, equations, level, count, cases.is_scale_free)
    if misfit < _GOOD and len(mixing) < cases.mesh.space.nodes.shape[1]:
        # With fewer cases than axes, the cells hide the modes' errors without removing them.
        draws = [ours + theirs for ours, theirs in zip(draws, drawn(laplace), strict=True)]
    misfit = cases.relative(cases.misfits(guess))
    by_cell = posterior_of(guess, draws, misfit, cases, misfit)
    if by_cell.usual_error < _GOOD:
        return by_cell
    return min(by_cell, _from_readings(given, noise, start), key=lambda each: each.usual_error)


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


def _from_readings(given: Cases, noise: float | None, start: Start) -> Posterior:
    laplace = fit(readings := Readings(given, start.guess, noise), start)
    if noise is None and _is_proportional(given, laplace):
        sizes = row_sizes(given.signals)
        given = given.mixed(sparse.diags_array(rms(sizes) / sizes))
        laplace = fit(readings := Readings(given, laplace.guess, noise), laplace.start)
    found, size = laplace.noise * readings.unit, rms(given.signals)
    misfit = np.sqrt(max(0, found**2 - (noise or _MOST_NOISE * size) ** 2)) / size
    if given.are_fields:
        first = given.at(slice(given.most))
        misfits = first.misfits(laplace.guess)
        misfit = max(misfit, np.sqrt(_structured(given.mesh, misfits)) * first.relative(misfits))
    posterior = posterior_of(laplace.guess, drawn(laplace), misfit, readings.cases, found / size)
    return replace(posterior, noise=found, root=laplace.root)


def _is_proportional(cases: Cases, laplace: Laplace) -> bool:
    """Whether the noise is more likely a share of each case's readings than of one size."""
    first = cases.at(slice(64))
    if (sizes := row_sizes(first.signals)).max() < 2 * sizes.min():
        return False
    left = row_sizes(first.misfits(laplace.guess))
    return rms(left / sizes) * np.exp(np.log(sizes).mean()) < rms(left)


def _structured(mesh: WholeMesh, misfits: np.ndarray) -> float:
    """The share of a misfit that is not white noise, from its products at nearby nodes."""
    pairs = sparse.triu(mesh.space.full_gram[mesh.free][:, mesh.free], 1) != 0
    squares, near = misfits.T**2, (pairs + pairs.T).astype(float)
    products = abs(np.sum(misfits.T * (near @ misfits.T)))
    by_chance = 4 * np.sqrt(2 * np.sum(squares * (near @ squares)))
    return float(np.clip(4 * (products - by_chance) / (np.sum(near @ squares) or 1), 0, 1))
