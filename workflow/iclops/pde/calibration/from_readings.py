"""The fit to sensors or noisy solutions. An adjoint solve for each reading gives the Jacobian."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from iclops.pde.calibration.cases import Cases, rms, row_sizes
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.gauss_newton import Laplace, Misfit, Start, fit
from iclops.pde.calibration.posterior import Posterior
from iclops.pde.calibration.spread import drawn, posterior_of
from iclops.pde.solvers import is_factorised
from iclops.pde.whole_mesh import WholeMesh

_MOST_NOISE = 0.1
"""Noise of over this share that nobody stated is taken for a fault of the equation."""


class Readings(Misfit):
    enough = 1e-12

    def __init__(self, given: Cases, guess: Guess, noise: float | None) -> None:
        cases = given.averaged(128 if is_factorised(given.mesh.elements) else 48)
        if len(cases.loads) > cases.most:
            # The strongest mixtures of the predictions, since those of the readings favour noise.
            loads = cases.loads + cases.shares * guess.system.boundary_load
            mixing = np.linalg.svd(loads @ cases.adjoints(guess).T, full_matrices=False).U
            cases = cases.mixed(mixing.T[: cases.most])
        self.cases, self.unit, self.count = cases, rms(cases.signals) or 1.0, cases.readings.size
        self.noise = noise and noise / self.unit
        self._states = lru_cache(1)(cases.states)

    def residuals(self, guess: Guess) -> np.ndarray:
        return (self.cases.readings - (self.cases.probes @ self._states(guess).T).T) / self.unit

    def jacobians(self, guess: Guess) -> Iterator[np.ndarray]:
        adjoints = self.cases.adjoints(guess) / -self.unit
        return (adjoints @ guess.jacobian(state) for state in self._states(guess))


def from_readings(given: Cases, noise: float | None, start: Start) -> Posterior:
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
