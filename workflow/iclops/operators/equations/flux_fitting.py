"""The baseline for conservation laws: it knows a flux's terms, and fits their coefficients."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from iclops.core.streams import stream
from iclops.operators.equations.conservation import TRAINING_STEP
from iclops.operators.equations.fluxes import Flux, flux_of, terms_of
from iclops.operators.equations.weno import advance
from iclops.operators.tasks import Map

_CANDIDATES = 16  # for each coefficient
_TRIES = 4
_GOOD_ENOUGH = 0.01
_GREATEST = 1.25  # of any coefficient


@dataclass(frozen=True)
class FluxFit:
    """Least squares through the solver, from the best of some random coefficients."""

    flux: str
    interval: float

    def __call__(self, inputs: np.ndarray, outputs: np.ndarray) -> Map:
        fluxes = [self._fit(*prompt) for prompt in zip(inputs, outputs, strict=True)]
        return lambda query: np.stack(list(map(self._advance, fluxes, query)))

    def _advance(self, flux: Flux, states: np.ndarray, step: float = TRAINING_STEP) -> np.ndarray:
        return advance(states.astype(np.float32), *flux, self.interval, step)

    def _fit(self, inputs: np.ndarray, outputs: np.ndarray) -> Flux:
        def residuals(coefficients: np.ndarray, roughly: bool = False) -> np.ndarray:
            flux = flux_of(self.flux, coefficients)
            if roughly:  # only the speeds that these values have, which allows far longer steps
                flux = Flux.of(flux.table, inputs.min(), inputs.max())
            predicted = self._advance(flux, inputs, np.inf if roughly else TRAINING_STEP)
            return (predicted - outputs).ravel().astype(np.float64)

        def fitted(start: np.ndarray, roughly: bool, most: int) -> np.ndarray:
            # The unknowns are shifted away from 0, since the difference step is relative to them.
            result = least_squares(
                lambda shifted: residuals(shifted - 3, roughly),
                start + 3,
                bounds=(3 - _GREATEST, 3 + _GREATEST),
                diff_step=3e-4,
                xtol=1e-4,
                ftol=1e-2,
                max_nfev=most,
            )
            return result.x - 3

        def size(coefficients: np.ndarray, roughly: bool = False) -> float:
            return float(np.linalg.norm(residuals(coefficients, roughly)))

        count = len(terms_of(self.flux))
        candidates = stream(0, "candidates").uniform(-1, 1, (_CANDIDATES * count, count))
        found = []
        for start in sorted(candidates, key=partial(size, roughly=True))[:_TRIES]:
            coefficients = fitted(fitted(start, True, 10), False, 5)
            found.append((size(coefficients), tuple(coefficients)))
            if found[-1][0] < _GOOD_ENOUGH * np.linalg.norm(outputs - inputs):
                break
        return flux_of(self.flux, np.array(min(found)[1]))
