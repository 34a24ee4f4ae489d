"""What a form of equation provides, so that its coefficients can be fitted to a prompt."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from iclops.operators.equations.space import Space
from iclops.operators.equations.stepper import Step
from iclops.operators.forecasting.prompt import Prompt
from iclops.operators.forecasting.selection import Posterior, triangle

Runner = Callable[[np.ndarray, Space, float], tuple[np.ndarray, Space]]
"""(a state for each equation, their space, the time) → the next ones, and the space they need."""


class Form(ABC):
    """Equations that differ only in their coefficients, which are scaled to be about 1."""

    prompt: Prompt
    nudge: float
    """The step of the finite differences."""
    accuracy = 0.0
    """How closely it can follow any frames, as a share of their change."""
    needs_whole_grid: bool
    """Whether its solver was fitted on the user's own grid, and so must forecast on that."""

    @abstractmethod
    def step(self, coefficients: np.ndarray, substeps: int) -> Step: ...

    @abstractmethod
    def substeps(self, coefficients: np.ndarray, tolerance: float, before: int) -> tuple[int, int]:
        """Enough of them for the derivatives, and enough for this error."""

    @abstractmethod
    def solve(
        self, matrix: np.ndarray, values: np.ndarray, now: np.ndarray, columns: np.ndarray
    ) -> Posterior:
        """Of these columns' coefficients, if matrix · θ − values is standard normal."""

    @abstractmethod
    def starts(self) -> Iterator[np.ndarray]:
        """Rough coefficients to refine."""

    @abstractmethod
    def runner(self, coefficients: np.ndarray, grid: Space, tolerance: float) -> Runner:
        """For forecasts that are to be given on this grid."""

    @abstractmethod
    def cost(self, coefficients: np.ndarray, substeps: int, values: int) -> float:
        """The effort of one call of a step, on this many values. A second is about 5 million."""

    def solved(
        self,
        matrix: np.ndarray,
        values: np.ndarray,
        now: np.ndarray,
        columns: np.ndarray,
        least: float,
    ) -> tuple[Posterior, float]:
        """`solve` with the variance that its own residuals have, or the `least`; and that."""
        space, channels = self.prompt.space, len(self.prompt.change)
        least = max(least, (self.accuracy * self.prompt.change.max()) ** 2)

        def level_at(coefficients: np.ndarray) -> float:
            left = (values - matrix @ coefficients).reshape(-1, channels, *space.shape)
            return max(self.prompt.level(space.modes(left)), least)

        upper = triangle(np.column_stack([matrix, values]))
        variance = level_at(np.linalg.lstsq(upper[:, :-1], upper[:, -1], rcond=1e-9)[0])
        for _ in range(2):
            scaled = upper / np.sqrt(variance)
            found = self.solve(scaled[:, :-1], scaled[:, -1], now[columns], columns)
            if (after := level_at(found.mean)) < 1.5 * variance:
                break
            variance = after
        return found, variance
