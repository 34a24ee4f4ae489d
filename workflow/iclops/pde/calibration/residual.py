"""For accurate solutions, A·state = load is an equation for the coefficients, free of solves."""

from collections.abc import Iterator

import numpy as np

from iclops.pde.calibration.cases import Cases
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.gauss_newton import Misfit
from iclops.pde.solvers import is_factorised


class Residual(Misfit):
    """Each equation is scaled so that its residual is a relative error of the coefficients."""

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
