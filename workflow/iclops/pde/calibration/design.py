"""The load or the sensor that would teach most.

That is the one which lowers the expected squared error on usual loads most. To first order, this
does not depend on what would be measured.
"""

import numpy as np

from iclops.pde.calibration.posterior import Posterior
from iclops.pde.forms import Matrix

_SENSORS_AT_ONCE = 256


def best_load(posterior: Posterior, usual: np.ndarray, candidates: np.ndarray) -> int:
    solutions = posterior.solve(candidates)
    if posterior.root is None:  # an accurate field removes its own error, so take the greatest
        return int(posterior.errors(solutions).estimate.argmax())
    guess, adjoints = posterior.guess, posterior.cases.adjoints(posterior.guess)
    states, risk = posterior.system.mesh.states(solutions), _risk(posterior, usual)
    slopes = (adjoints @ guess.jacobian(state) @ posterior.root for state in states)
    return int(np.argmax([_gains(each, risk, posterior.noise) for each in slopes]))


def best_sensor(posterior: Posterior, usual: np.ndarray, probes: Matrix) -> int:
    """It is read under each of the prompt's loads."""
    mesh, risk = posterior.system.mesh, _risk(posterior, usual)
    states, probes = posterior.cases.states(posterior.guess), probes[:, mesh.free]
    responses = [_responses(posterior, state).T.astype(np.float32) for state in states]
    gains, step = [], _SENSORS_AT_ONCE * mesh.elements.components
    for start in range(0, probes.shape[0], step):
        rows = probes[start : start + step]
        near = np.unique(rows.indices)
        slopes = np.stack([rows[:, near] @ each[near] for each in responses], axis=1)
        slopes = slopes.reshape(-1, mesh.elements.components * len(states), len(risk))
        gains.append(_gains(slopes, risk, posterior.noise))
    return int(np.concatenate(gains).argmax())


def _responses(posterior: Posterior, state: np.ndarray) -> np.ndarray:
    """The solution's change along each of the posterior's axes, one a row."""
    loads = posterior.guess.jacobian(state) @ posterior.root
    return posterior.system.inverse(loads, rough=True).T


def _risk(posterior: Posterior, usual: np.ndarray) -> np.ndarray:
    """The expected relative squared error is the trace of this times the covariance."""
    mesh, solutions, total = posterior.system.mesh, posterior.solve(usual), np.zeros(())
    for state, size in zip(mesh.states(solutions), mesh.squared_sizes(solutions), strict=True):
        responses = mesh.padded(_responses(posterior, state))
        total = total + responses @ (mesh.space.full_gram @ responses.T) / size
    return total


def _gains(slopes: np.ndarray, risk: np.ndarray, noise: float) -> np.ndarray:
    """From the derivatives of new readings along those axes, as (…, readings, axes)."""
    _, values, axes = np.linalg.svd(slopes, full_matrices=False)
    return np.sum(values**2 / (values**2 + noise**2) * np.sum(axes @ risk * axes, axis=-1), axis=-1)
