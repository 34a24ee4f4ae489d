"""A prompt, reduced to its independent pairs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_ROUNDING = 1e-13
_GAP = 1e-4


@dataclass(frozen=True)
class Pairs:
    """Orthonormal mixtures of a prompt's pairs, one a row. So they have the same label noise."""

    inputs: np.ndarray
    outputs: np.ndarray
    length: int
    """The number of pairs that were given."""
    misfit: np.ndarray
    """For each given row, the part of its output that no linear map explains."""
    noise: np.ndarray
    """The variance of each coordinate of x and of y, as (2, d), beyond the model's label noise."""

    @classmethod
    def of(cls, inputs: np.ndarray, outputs: np.ndarray, length: int, root: np.ndarray) -> Self:
        """`root` is that of the training covariance, which gives each coordinate its unit."""
        scaled = inputs / np.linalg.norm(root, axis=1)
        mixing, singular, _ = np.linalg.svd(scaled, full_matrices=False)
        # Dependent pairs that were saved with a few digits are only nearly dependent. They show as
        # a sudden fall in the singular values, where those of smooth sources fall by degrees.
        is_kept = singular > np.maximum(_ROUNDING * singular[0], _GAP * np.r_[0, singular[:-1]])
        mixing = mixing[:, np.logical_and.accumulate(is_kept)]
        explained = mixing.T @ outputs
        misfit, noise = outputs - mixing @ explained, np.zeros((2, len(root)))
        return cls(mixing.T @ inputs, explained, length, misfit, noise)

    @property
    def rank(self) -> int:
        return len(self.inputs)

    @property
    def worth(self) -> int:
        """The length of a usual prompt that teaches as much."""
        return self.length if self.rank == self.inputs.shape[1] else self.rank

    @property
    def noise_share(self) -> float:
        """The noise's norm over the pairs', for x or for y, whichever is greater."""
        squares = np.sum(np.array([self.inputs, self.outputs]) ** 2, axis=(1, 2)) / self.length
        return float(np.sqrt(np.max(self.noise.sum(axis=1) / squares)))

    def with_pair(self, x: np.ndarray, y: np.ndarray, root: np.ndarray) -> Self:
        inputs, outputs = np.vstack([self.inputs, x]), np.vstack([self.outputs, y])
        return self.of(inputs, outputs, self.length + 1, root).noisier(self.noise)

    def noisier(self, noise: np.ndarray) -> Self:
        return replace(self, noise=self.noise + noise)

    def kinds_of_noise(self) -> np.ndarray:
        """Noise as large as the values: in proportion to y, even over y, in proportion to x."""
        x, y = (np.mean(side**2, axis=0) for side in (self.inputs, self.outputs))
        none = np.zeros(len(x))
        return np.array([[none, y], [none, none + y.mean()], [x, none]])

    @property
    def scatter(self) -> np.ndarray:
        """The noise on each coordinate of the labels, as far as dependent pairs reveal it."""
        return np.sqrt(np.sum(self.misfit**2, axis=0) / max(1, self.length - self.rank))
