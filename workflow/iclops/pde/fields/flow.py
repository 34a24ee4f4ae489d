from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from iclops.core.settings import NonNegative
from iclops.pde.field import MOST_MODES, Expansion, RandomField, Values, smooth_boxes, wave_numbers

_PLANES = {1: [], 2: [(0, 1)], 3: [(0, 1), (1, 2), (2, 0)]}


class Flow(RandomField):
    """A divergence-free velocity: the sum of a mean, a random uniform drift and random eddies.

    The eddies are the curl of a Gaussian sine series, so they do not cross the bounding box.
    """

    sentence = (
        "a mean of ({mean}), plus a uniform Gaussian drift of standard deviation {drift}, plus "
        "Gaussian eddies of speed {eddies}"
    )

    is_smooth: ClassVar[bool] = True
    is_vector: ClassVar[bool] = True

    mean: Annotated[tuple[float, ...], Field(max_length=3)] = ()
    """The mean velocity, with one number for each axis, as in `[1, 0]`. By default it is 0."""
    drift: NonNegative = 0
    """The standard deviation of each component of the drift."""
    eddies: NonNegative = 0
    """The root mean square speed of the eddies over the bounding box. There are no eddies in
    1-D."""
    beta: NonNegative = 2
    """The exponent β. An eddy with the wave number k has a speed proportional to k^(−β/2), so a
    smaller β gives a rougher flow."""
    modes: Annotated[int, Field(ge=1, le=1024)] = 16
    """The number of eddies in each coordinate plane."""

    def draw(self, rng: np.random.Generator, count: int, axes: int) -> np.ndarray:
        return rng.standard_normal((count, axes + len(_PLANES[axes]) * self.modes))

    def components(self, extent: np.ndarray) -> list[Values]:
        return [partial(self.values, axis=axis, extent=extent) for axis in range(len(extent))]

    def expansion(self, points: np.ndarray, extent: np.ndarray, component: int) -> Expansion:
        axes = len(extent)
        # The drift comes first, and then the longest eddies of each plane.
        ranks = np.r_[np.full(axes, -1), np.tile(np.arange(self.modes), len(_PLANES[axes]))]
        varies = np.where(ranks < 0, self.drift, self.eddies) > 0
        units = np.eye(len(ranks))[varies & (ranks < MOST_MODES // 3 - 1)]
        modes = self.model_copy(update={"mean": ()}).values(units, points, component, extent)
        return Expansion(np.full(len(points), (self.mean or (0.0,) * axes)[component]), modes.T)

    @property
    def size(self) -> float:
        return float(np.linalg.norm([*self.mean, self.drift, self.eddies]))

    def boxes(self, axes: int) -> int:
        return smooth_boxes(self.modes, axes)

    def values(
        self, draws: np.ndarray, points: np.ndarray, axis: int = 0, extent: np.ndarray | float = 1
    ) -> np.ndarray:
        """The component along one axis."""
        axes = points.shape[1]
        values = np.zeros((len(points), len(draws)))
        values += (self.mean or (0,) * axes)[axis] + self.drift * draws[:, axis]
        numbers = wave_numbers(self.modes, axes)
        sizes = np.linalg.norm(numbers, axis=1) ** (-self.beta / 2)
        sizes *= self.eddies * np.sqrt(2**axes / max(1, len(_PLANES[axes])) / np.sum(sizes**2))
        for index, plane in enumerate(_PLANES[axes]):
            if axis not in plane or not self.eddies:
                continue
            # A stream function ψ in the plane (i, j) gives ∂ψ/∂xⱼ along i, and −∂ψ/∂xᵢ along j.
            other, sign = (plane[1], 1) if axis == plane[0] else (plane[0], -1)
            waves = numbers / extent
            terms = (sign * sizes * waves[:, other] / np.hypot(*waves[:, plane].T))[:, None]
            for each, coordinate in enumerate(points.T):
                phases = np.outer(np.pi * np.arange(1, numbers[:, each].max() + 1), coordinate)
                terms = terms * (np.cos if each == other else np.sin)(phases)[numbers[:, each] - 1]
            values += terms.T @ draws[:, axes + index * self.modes :][:, : self.modes].T
        return values.T
