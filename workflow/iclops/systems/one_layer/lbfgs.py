"""L-BFGS on the logarithm of the one-layer loss, along the valley that `curvature` describes.

Q is kept as a rotation times a shape. Steps and gradients are in the rotating frame, where the
valley is straight. SciPy's L-BFGS can neither bend its steps nor change its preconditioner.
"""

import logging
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from iclops.systems.one_layer.curvature import Curvature
from iclops.systems.one_layer.gradient import LossGradient, Minimum

log = logging.getLogger(__name__)

TOLERANCE = 2e-7
"""A fit has converged when its last steps each gain less than this share of the loss's logarithm.

That is thousands of times less than the d/N of the loss that sampling noise accounts for.
"""
_PATIENCE = 5  # one small gain may be only a short step
_MEMORY = 20
_REFRESH = 10  # steps that one model of the curvature serves, after the first few
_BACKTRACKS = 8
_ROUNDING = 1e-7  # a smaller gain is lost in a float32 loss


Objective = Callable[[np.ndarray], LossGradient]
"""An objective takes Q, and gives the loss and its gradient at the best P."""


class _Point:
    def __init__(self, objective: Objective, rotation: np.ndarray, shape: np.ndarray) -> None:
        self.objective, self.rotation, self.shape = objective, rotation, shape
        self.loss, self.p, grad_q, _ = objective(rotation @ shape)
        self.log_loss = np.log(self.loss + 1e-14)
        self.gradient = rotation.T @ grad_q / (self.loss + 1e-14)

    def moved(self, step: np.ndarray, spin: np.ndarray) -> "_Point":
        identity = np.eye(len(step))
        cayley = np.linalg.solve(identity - spin / 2, identity + spin / 2)  # a rotation
        return _Point(self.objective, self.rotation @ cayley, self.shape + step - spin @ self.shape)


def minimise(
    objective: Objective, q: np.ndarray, moments: np.ndarray, length: float, tasks: int, steps: int
) -> Minimum:
    """`moments` are those of a few prompts of this length, out of so many tasks."""
    point = _Point(objective, np.eye(len(q)), q)
    memory: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
    history: list[float] = []
    stalled = 0
    while len(history) < steps and stalled < _PATIENCE:
        if len(history) < 5 or len(history) % _REFRESH == 0:
            curvature = Curvature(point.p @ moments @ point.rotation, point.shape, length, tasks)
        if found := _line_search(point, -_two_loop(point, memory, curvature), curvature):
            step, trial = found
            if np.vdot(step, change := trial.gradient - point.gradient) > 0:
                memory.append((step, change))
            small = point.log_loss - trial.log_loss < TOLERANCE * max(1, abs(trial.log_loss))
            point, stalled = trial, stalled + 1 if small else 0
        else:
            # If the gradient alone finds nothing lower either, only rounding is left.
            stalled = stalled if memory else _PATIENCE
            memory.clear()
        history.append(point.loss)
        if len(history) % 100 == 0:
            log.info("step %d of at most %d, loss %.6g", len(history), steps, point.loss)
    return Minimum(point.p, point.rotation @ point.shape, history, stalled == _PATIENCE)


def _two_loop(
    point: _Point, memory: Sequence[tuple[np.ndarray, np.ndarray]], curvature: Curvature
) -> np.ndarray:
    """The inverse Hessian times the gradient. With nothing in memory, the step changes Q by 1%."""
    rest, alphas = point.gradient.copy(), []
    for step, change in reversed(memory):
        alphas.append(np.vdot(step, rest) / np.vdot(step, change))
        rest -= alphas[-1] * change
    direction = curvature.solve(rest)
    if not memory:
        return 0.01 * np.linalg.norm(point.shape) * direction / (np.linalg.norm(direction) or 1.0)
    step, change = memory[-1]
    direction *= np.vdot(step, change) / np.vdot(change, curvature.solve(change))
    for (step, change), alpha in zip(memory, reversed(alphas), strict=True):
        direction += (alpha - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction


def _line_search(
    point: _Point, step: np.ndarray, curvature: Curvature
) -> tuple[np.ndarray, _Point] | None:
    """Shorten the step until it gains enough, by Armijo's rule."""
    step = step / max(1, 2 * np.linalg.norm(step) / np.linalg.norm(point.shape))
    for _ in range(_BACKTRACKS):
        if not (slope := np.vdot(step, point.gradient)) < 0:
            break
        trial = point.moved(step, curvature.spin(step))
        if (rise := trial.log_loss - point.log_loss) <= 1e-4 * slope:
            return step, trial
        if -slope < _ROUNDING:
            break
        step = step * np.clip(slope / (2 * (slope - rise)), 0.1, 0.5)
    return None
