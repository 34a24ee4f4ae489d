"""What Gauss-Newton makes small: the misfit of the readings, or that of the equations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from iclops.pde.calibration.cases import Cases, rms
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.solvers import is_factorised


class Misfit(ABC):
    """Data less their predictions, in units in which the data are of size 1 and the noise white."""

    count: int
    noise: float | None
    """The standard deviation that is stated, if any."""
    enough: float
    """A residual as small as this is the solvers' rounding."""

    @abstractmethod
    def residuals(self, guess: Guess) -> np.ndarray:
        """With a row for each load case."""

    @abstractmethod
    def jacobians(self, guess: Guess) -> Iterable[np.ndarray]:
        """Of each case's predictions."""


class Readings(Misfit):
    """For sensors or noisy solutions. An adjoint solve for each reading gives the Jacobian."""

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


class Residual(Misfit):
    """For accurate solutions, A·state = load is an equation for the coefficients, free of solves.

    Each equation is scaled so that its residual is a relative error of the coefficients.
    """

    noise = 0.0

    def __init__(self, cases: Cases, guess: Guess) -> None:
        self.loads, self.count = cases.loads + cases.shares * cases.mesh.flux, cases.loads.size
        self.enough = 1e-13 if is_factorised(cases.mesh.elements) else 1e-8
        self.states = states = cases.given_states
        squares = [sum(p.power(2).sum(axis=0) for p in guess.by_patch(each)) for each in states]
        lengths = np.sqrt(np.array(squares))[:, guess.of.mesh.free]
        # Where the solution is flat or fades away, the equation holds little but rounding.
        terms = (abs(guess.system.rows) @ np.abs(states.T)).T
        self.scales = 1 / (lengths + 1e-3 * terms + 1e-6 * terms.max())

    def residuals(self, guess: Guess) -> np.ndarray:
        return self.scales * (self.loads - (guess.system.rows @ self.states.T).T)

    def jacobians(self, guess: Guess) -> Iterator[np.ndarray]:
        for scales, state in zip(self.scales, self.states, strict=True):
            yield scales[:, None] * guess.jacobian(state)
