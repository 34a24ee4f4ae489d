from typing import ClassVar

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.settings import Positive, refuse
from iclops.systems.covariance import Covariates
from iclops.systems.family import Systems

_CHECKED = 64


class Trajectory(Covariates):
    """The prompt is one trajectory xₜ = W xₜ₋₁ + noise from x₀ = 0, where W is the task's map.

    Its T pairs are (xₜ, xₜ₊₁) for t = 1 to T. The query is the last state, and its answer is W
    times that state, without noise. W must be square and stable.
    """

    sentence = (
        "a prompt is one trajectory from 0, in which each y is the next x, and the query is its "
        "last state"
    )
    _is_trajectory: ClassVar[bool] = True

    label_noise: Positive = 1
    """The standard deviation of the Gaussian noise that each step adds to each coordinate."""

    def factor(self, tasks: Systems) -> np.ndarray:
        """The states' covariance depends on the task, so they are not whitened."""
        return np.eye(tasks.size)

    def check_suits(self, tasks: Systems) -> None:
        if tasks._output_size != tasks.size or tasks.norm != "l2":
            refuse(("family", "a trajectory needs square matrices, and no PDE"))
        try:
            self.check_operators(tasks._operators(tasks.sample(np.random.default_rng(0), _CHECKED)))
        except IclopsError as error:
            refuse(("family", str(error)))

    def check_operators(self, operators: np.ndarray) -> np.ndarray:
        if (radius := np.abs(np.linalg.eigvals(operators)).max()) >= 1:
            raise IclopsError(
                f"one of the `tasks` is unstable: its map from x to y has an eigenvalue of modulus "
                f"{radius:.3g}, and a trajectory needs all below 1"
            )
        return operators
