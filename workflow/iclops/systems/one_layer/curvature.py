"""A cheap model of the one-layer loss's curvature in Q, once P has absorbed what it can.

If the tasks barely differ, P undoes any rotation Q → RQ, so the loss has a long, curved valley.
Prompt noise makes its walls, and only the tasks' variation and their finite number give it a slope.
In the right axes, all three couple the entry ij of a step with the entry ji alone. The model only
steers the search: the loss that is minimised is exact.
"""

import numpy as np

from iclops.systems.one_layer.gradient import solve_scaled

_ROUGHNESS = 4  # sampling noise curves the valley's floor by about this over √N of its walls
_FLAT = 10  # a valley is followed until the tasks curve it this many times more than noise does


def sample_size(dim: int) -> int:
    """The moments that suffice for the model."""
    return int(np.clip(2**18 // dim**2, 8, 64))


class Curvature:
    """For a step Z = leftᵀ · δQ · right, the loss changes at second order by about

        Σᵢⱼ floorᵢⱼ Zᵢⱼ² + Σᵢ<ⱼ wallᵢⱼ (normalᵢⱼ Zᵢⱼ + normalⱼᵢ Zⱼᵢ)².

    The walls resist a change of QᵀQ. They are the second derivative of the risk for one fixed task
    T, which is ridge · Tr(TᵀT (QᵀQ + ridge)⁻¹), near its minimum. The floor has three terms:
    sampling noise, the tasks' variation, and the part of a step that P cannot make up for.
    """

    def __init__(self, values: np.ndarray, q: np.ndarray, length: float, tasks: int) -> None:
        """`values` is P · mean(y xᵀ) for a few prompts of this length."""
        stacked = values.reshape(-1, len(q))
        self.left = np.linalg.eigh(stacked.T @ stacked).eigenvectors
        polar = np.linalg.svd(q.T @ self.left)
        self.right = polar.U @ polar.Vh
        keys = q @ self.right
        self.sizes = np.linalg.norm(keys, axis=0)
        # Prompt noise acts as a ridge on Q, and directions below it are switched off.
        self.ridge = np.sum(q**2) / length
        power = self.sizes**2 + self.ridge
        off = self.ridge / power

        rotated = values @ self.left
        steady, varying = (rotated.mean(axis=0) ** 2).sum(axis=0), rotated.var(axis=0).sum(axis=0)
        noise = steady.sum() / length + 1e-30
        self.floor = (
            noise * (_ROUGHNESS / np.sqrt(tasks) + np.outer(off, off))
            + np.maximum(varying - noise, 0)[:, None]
            + np.outer(steady, np.maximum(_unabsorbed(values @ keys) - off, 0))
        )
        self.wall = noise * np.add.outer(power, power) ** 2 / np.outer(power, power)
        self.normal = self.sizes[:, None] / np.sqrt(np.add.outer(*2 * [self.sizes**2]) + 1e-30)
        # Near 1 where a rotation costs nothing, and near 0 where it should not be followed.
        self.flatness = noise / (noise + (self.floor + self.floor.T) / _FLAT)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """Each pair's curvature is diagonal plus rank one, which Sherman and Morrison invert."""
        step, across = self.left.T @ gradient @ self.right / self.floor, self.normal / self.floor
        climb, reach = self.normal * step, self.normal * across
        step -= across * self.wall * (climb + climb.T) / (1 + self.wall * (reach + reach.T))
        return self.left @ step @ self.right.T

    def spin(self, step: np.ndarray) -> np.ndarray:
        """The skew matrix K for which K Q is the part of the step that runs along the valley."""
        moment = self.left.T @ step @ self.right * self.sizes
        inertia = np.add.outer(*2 * [self.sizes**2]) + self.ridge
        return self.left @ (self.flatness * (moment - moment.T) / inertia) @ self.left.T


def _unabsorbed(maps: np.ndarray) -> np.ndarray:
    """For each input direction, the share of a change along it that no P makes up for."""
    wide, mean = np.concatenate(maps, axis=1), maps.mean(axis=0)
    return 1 - np.sum(mean * solve_scaled(wide @ wide.T / len(maps), mean, 1e-12), axis=0)
